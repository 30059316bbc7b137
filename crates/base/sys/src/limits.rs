//! Resource limits, and naming the `ulimit` that may be behind a failure.

use std::fmt::Display;
use std::io;

pub use rustix::process::Resource;
use rustix::process::{Rlimit, getrlimit, setrlimit};

/// The limit in force, or `u64::MAX` if there is none.
pub fn soft(resource: Resource) -> u64 {
    getrlimit(resource).current.unwrap_or(u64::MAX)
}

/// How far this process may raise that.
pub fn hard(resource: Resource) -> u64 {
    getrlimit(resource).maximum.unwrap_or(u64::MAX)
}

/// Sets the limit in force to `value`, or as near to it as this process may.
pub fn set_soft(resource: Resource, value: u64) -> io::Result<()> {
    let maximum = getrlimit(resource).maximum;
    Ok(setrlimit(resource, Rlimit { current: Some(value.min(maximum.unwrap_or(u64::MAX))), maximum })?)
}

/// A limit, its flag for the shell's `ulimit`, and whether it counts bytes.
type Limit = (Resource, char, bool);

const FILES: Limit = (Resource::Nofile, 'n', false);
const PROCESSES: Limit = (Resource::Nproc, 'u', false);
const CPU_SECONDS: Limit = (Resource::Cpu, 't', false);
const ADDRESSES: Limit = (Resource::As, 'v', true);
const DATA: Limit = (Resource::Data, 'd', true);
const FILE_SIZE: Limit = (Resource::Fsize, 'f', true);
const STACK: Limit = (Resource::Stack, 's', true);
const LOCKED: Limit = (Resource::Memlock, 'l', true);

/// A limit, which may be the cause of a failure if it is below this bound.
type Suspect = (Limit, u64);

const ANY: u64 = u64::MAX;

/// The system's errors, and the limits that cause each. A thread whose stack cannot be mapped fails in the same way as
/// one too many.
const ERRORS: [(i32, &[Suspect]); 6] = [
    (libc::EMFILE, &[(FILES, ANY)]),
    (libc::ETOOMANYREFS, &[(FILES, ANY)]),
    (libc::EAGAIN, &[(PROCESSES, ANY), (ADDRESSES, ANY), (DATA, ANY)]),
    (libc::ENOMEM, &[(ADDRESSES, ANY), (DATA, ANY)]),
    (libc::EFBIG, &[(FILE_SIZE, ANY)]),
    (libc::E2BIG, &[(STACK, ANY)]),
];

/// The stack that Linux gives by default.
const USUAL_STACK: u64 = 8 << 20;

/// A message with those limits added that are set, and could have caused the system's error in it.
///
/// The error is known by its text, since that is all that a message keeps of it, and libfabric's are worded the same.
pub fn explain(message: impl Display) -> String {
    let mut message = message.to_string();
    let mentions = |code| {
        let text = io::Error::from_raw_os_error(code).to_string();
        message.contains(text.split(" (").next().unwrap_or(&text))
    };
    if let Some((code, suspects)) = ERRORS.into_iter().find(|&(code, _)| mentions(code))
        && !message.contains("ulimit -")
    {
        // Only a fabric pins memory.
        let pins = code == libc::ENOMEM && message.contains("libfabric");
        message += &(note(suspects) + &note(if pins { &[(LOCKED, ANY)] } else { &[] }));
    }
    message
}

/// What to add to the message about a death by this signal, in a process that has our limits. It is often empty.
pub fn behind_signal(signal: i32) -> String {
    note(match signal {
        libc::SIGXFSZ => &[(FILE_SIZE, ANY)],
        libc::SIGXCPU => &[(CPU_SECONDS, ANY)],
        // A stack that cannot grow ends in the one, and a failed allocation in the other.
        libc::SIGSEGV => &[(STACK, USUAL_STACK), (ADDRESSES, ANY)],
        libc::SIGABRT => &[(ADDRESSES, ANY), (DATA, ANY)],
        _ => &[],
    })
}

/// Each limit that is below its bound, such as `; ulimit -n is 20`.
fn note(suspects: &[Suspect]) -> String {
    let describe = |&((resource, flag, is_size), bound): &Suspect| {
        let value = Some(soft(resource)).filter(|&value| value < bound)?;
        let value = if is_size { format!("{} KiB", value >> 10) } else { value.to_string() };
        Some(format!("; ulimit -{flag} is {value}"))
    };
    suspects.iter().filter_map(describe).collect()
}
