//! Starting one process, and what `/proc` tells of one.
//!
//! `std::process::Command` would need a full fork for these settings, which copies the page tables
//! of a large spawning program once for each rank, and it takes the environment's lock.

use std::convert::Infallible;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::marker::PhantomData;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::{fmt, fs, io, ptr};

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::thread::{CpuSet, sched_setaffinity};
use tutti_error::{Result, error};

use crate::{limits, signals, sweep};

const STACK_BYTES: usize = 64 << 10;

/// How a process ended. It displays as what follows the name of the process.
#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Code(u8),
    Signal(i32),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => {
                write!(f, "was killed by {}{}", signals::describe(signal), limits::behind_signal(signal))
            }
        }
    }
}

/// A number above every descriptor that a new process is to inherit.
///
/// Otherwise it gets a copy of all the agent's, three for each earlier rank, only to close them again. So starting
/// a job would take time in the square of its size.
#[derive(Clone, Copy)]
pub(crate) struct Ceiling(RawFd);

impl Ceiling {
    /// Leaves room for the descriptors that one process is started with. `None` if the kernel cannot make use of it.
    pub fn above_all_open() -> Option<Self> {
        close_from(RawFd::MAX, 0).ok()?;
        Some(Self(open_descriptors()?.into_iter().max()? + 16))
    }

    /// Moves a descriptor of the agent's own above it, if there is room.
    pub fn lift(self, descriptor: OwnedFd) -> OwnedFd {
        fcntl_dupfd_cloexec(&descriptor, self.0).unwrap_or(descriptor)
    }
}

/// Those of this process, and the one with which they were listed.
pub(crate) fn open_descriptors() -> Option<Vec<RawFd>> {
    let number = |entry: io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse().ok();
    fs::read_dir("/proc/self/fd").ok()?.map(number).collect()
}

/// The fields of `/proc/PID/stat` after the name, which may hold any bytes: the state, the parent and so on.
pub(crate) fn stat(pid: Pid) -> Option<String> {
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let fields = line.rsplit(|&byte| byte == b')').next()?;
    Some(str::from_utf8(fields).ok()?.trim_start().to_owned())
}

/// The process that a field of [`stat`] names.
fn relative(pid: Pid, field: usize) -> Option<Pid> {
    Pid::from_raw(stat(pid)?.split_whitespace().nth(field)?.parse::<i32>().ok()?.max(0))
}

pub(crate) fn parent(pid: Pid) -> Option<Pid> {
    relative(pid, 1)
}

pub(crate) fn session(pid: Pid) -> Option<Pid> {
    relative(pid, 3)
}

/// A process and its ancestors up to our child, if it is our descendant.
pub(crate) fn lineage(pid: Pid) -> Option<Vec<Pid>> {
    let mut lineage = vec![pid];
    while let Some(above) = Some(parent(*lineage.last()?)?).filter(|&above| above != process::getpid()) {
        lineage.push(above);
    }
    Some(lineage)
}

/// Whether a process has a handler for a signal, as a script has with `trap`.
pub(crate) fn catches(pid: Pid, signal: i32) -> bool {
    is_in_set(pid, "SigCgt:", signal)
}

pub(crate) fn ignores(pid: Pid, signal: i32) -> bool {
    is_in_set(pid, "SigIgn:", signal)
}

/// Whether a process handles or ignores a signal, or blocks it as for `sigwait`.
pub(crate) fn survives(pid: Pid, signal: i32) -> bool {
    catches(pid, signal) || ignores(pid, signal) || is_in_set(pid, "SigBlk:", signal)
}

fn is_in_set(pid: Pid, name: &str, signal: i32) -> bool {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let parse = |line: &str| u64::from_str_radix(line.strip_prefix(name)?.trim(), 16).ok();
    String::from_utf8_lossy(&status).lines().find_map(parse).is_some_and(|set| set >> (signal - 1) & 1 == 1)
}

fn close_from(first: RawFd, flags: c_uint) -> rustix::io::Result<()> {
    // SAFETY: one caller names no open descriptor, and the other has a table of its own made first.
    let result = unsafe { libc::syscall(libc::SYS_close_range, first, c_uint::MAX, flags) };
    if result == 0 { Ok(()) } else { Err(last_error()) }
}

fn last_error() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL)
}

/// How a process starts.
pub(crate) struct Exec<'a> {
    pub file: &'a CStr,
    pub argv: &'a Pointers<'a>,
    pub env: &'a Pointers<'a>,
    pub directory: &'a CStr,
    /// Each descriptor and its number in the process. None of the former is among the latter.
    pub descriptors: &'a [(BorrowedFd<'a>, RawFd)],
    pub ceiling: Option<Ceiling>,
    pub cpus: Option<&'a CpuSet>,
    pub group: Option<Pid>,
    pub file_limit: Rlimit,
}

pub(crate) fn c_string(text: &OsStr) -> Result<CString> {
    CString::new(text.as_encoded_bytes())
        .map_err(|_| error!(Spawn, "{text:?} holds a null byte, which no argument or variable can"))
}

pub(crate) fn c_variable(name: &OsStr, value: &OsStr) -> Result<CString> {
    c_string(&[name, value].join(OsStr::new("=")))
}

/// The null-terminated array that `execve` takes. It borrows its strings.
pub(crate) struct Pointers<'a>(Vec<*const c_char>, PhantomData<&'a CStr>);

pub(crate) fn pointers<'a>(strings: impl IntoIterator<Item = &'a CString>) -> Pointers<'a> {
    Pointers(strings.into_iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect(), PhantomData)
}

struct Shared<'a> {
    exec: &'a Exec<'a>,
    parent: Pid,
    failure: Option<Errno>,
}

impl Exec<'_> {
    /// Returns once the program is loaded. The caller has every signal blocked and none handled.
    pub fn start(&self) -> io::Result<Pid> {
        extern "C" fn child(shared: *mut c_void) -> c_int {
            // SAFETY: `start` passes its `Shared`, and is suspended until this process execs or exits.
            let shared = unsafe { &mut *shared.cast::<Shared>() };
            shared.failure = shared.exec.exec(shared.parent).err();
            127
        }
        let mut shared = Shared { exec: self, parent: process::getpid(), failure: None };
        let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let files = if self.ceiling.is_some() { libc::CLONE_FILES } else { 0 };
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | files | libc::SIGCHLD;
        // SAFETY: the child has a stack of its own, and only makes system calls while this thread waits.
        let pid = unsafe { libc::clone(child, top.cast(), flags, (&raw mut shared).cast()) };
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
        match shared.failure {
            None => Ok(pid),
            Some(cause) => {
                sweep::kill([pid]);
                Err(cause.into())
            }
        }
    }

    fn exec(&self, parent: Pid) -> rustix::io::Result<Infallible> {
        if let Some(Ceiling(ceiling)) = self.ceiling {
            let needed = self.descriptors.iter().map(|(descriptor, _)| descriptor.as_raw_fd() + 1);
            close_from(needed.fold(ceiling, RawFd::max), libc::CLOSE_RANGE_UNSHARE)?;
        }
        // The last line of defence, for when owner and agent are killed together.
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if process::getppid() != Some(parent) {
            return Err(Errno::SRCH);
        }
        if self.group.is_some() {
            process::setpgid(None, self.group)?;
        }
        for (descriptor, number) in self.descriptors {
            // SAFETY: this only changes the child's own table of descriptors.
            if unsafe { libc::dup2(descriptor.as_raw_fd(), *number) } < 0 {
                return Err(last_error());
            }
        }
        if let Some(cpus) = self.cpus {
            sched_setaffinity(None, cpus)?;
        }
        process::setrlimit(Resource::Nofile, self.file_limit)?;
        process::chdir(self.directory)?;
        signals::unblock_all();
        // SAFETY: both arrays end in null, and borrow their strings.
        unsafe { libc::execve(self.file.as_ptr(), self.argv.0.as_ptr(), self.env.0.as_ptr()) };
        Err(last_error())
    }
}
