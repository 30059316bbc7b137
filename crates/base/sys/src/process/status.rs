//! What `/proc` says of a process.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{fs, iter};

use super::{Pid, getpid};

/// A process's `/proc/PID/status` at one moment. It is empty if the process is gone.
pub struct Status(String);

impl Status {
    /// That of any process.
    pub fn of(pid: Pid) -> Self {
        Self::read(&format!("/proc/{pid}/status"))
    }

    /// That of this process.
    pub fn own() -> Self {
        Self::read("/proc/self/status")
    }

    fn read(path: &str) -> Self {
        Self(String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned())
    }

    /// The value after a name such as `Threads:`.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()))
    }

    /// Its parent, unless that is in another pid namespace.
    pub fn parent(&self) -> Option<Pid> {
        Pid::from_raw(self.field("PPid:")?.parse().ok()?)
    }

    /// Whether a signal or a debugger has stopped it.
    pub fn is_stopped(&self) -> bool {
        self.field("State:").is_some_and(|state| state.starts_with(['T', 't']))
    }

    /// Whether it has a handler for a signal, as a script has with `trap`.
    pub fn catches(&self, signal: i32) -> bool {
        self.is_in_set("SigCgt:", signal)
    }

    /// Whether it ignores a signal.
    pub fn ignores(&self, signal: i32) -> bool {
        self.is_in_set("SigIgn:", signal)
    }

    /// Whether its main thread blocks a signal, as for `sigwait`.
    pub fn blocks(&self, signal: i32) -> bool {
        self.is_in_set("SigBlk:", signal)
    }

    fn is_in_set(&self, name: &str, signal: i32) -> bool {
        let set = self.field(name).and_then(|set| u64::from_str_radix(set, 16).ok());
        set.is_some_and(|set| set >> (signal - 1) & 1 == 1)
    }
}

/// This process's parent, that one's parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Pid> {
    iter::successors(Status::own().parent(), |&pid| Status::of(pid).parent())
}

/// The variables that a process of this user was started with.
pub fn first_variables(pid: Pid) -> Vec<(OsString, OsString)> {
    let bytes = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let variables = bytes.split(|&byte| byte == 0).filter_map(|entry| {
        let equals = entry.iter().position(|&byte| byte == b'=')?;
        Some((OsStr::from_bytes(&entry[..equals]).into(), OsStr::from_bytes(&entry[equals + 1..]).into()))
    });
    variables.collect()
}

/// A process and its ancestors up to our child, if it is our descendant.
pub fn ancestry(pid: Pid) -> Option<Vec<Pid>> {
    let mut line = vec![pid];
    loop {
        match Status::of(*line.last()?).parent()? {
            parent if parent == getpid() => return Some(line),
            parent => line.push(parent),
        }
    }
}
