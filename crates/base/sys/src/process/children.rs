//! Reaping children, and killing every descendant of a subreaper.

use std::{fmt, fs, io};

use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus, getpid, waitid};

use super::Status;
use crate::{limits, signal};

const PEEK: WaitIdOptions = WaitIdOptions::EXITED.union(WaitIdOptions::NOHANG).union(WaitIdOptions::NOWAIT);

/// How a process ended. It displays as what follows the name of the process.
#[derive(Clone, Copy)]
pub enum Exit {
    /// It exited with this code.
    Code(u8),
    /// This signal killed it.
    Signal(i32),
}

impl Exit {
    fn of(status: WaitStatus) -> Self {
        status.terminating_signal().map_or(Self::Code(status.exit_status().unwrap_or(0) as u8), Self::Signal)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(number) => {
                write!(f, "was killed by {}{}", signal::describe(number), limits::behind_signal(number))
            }
        }
    }
}

/// Makes the orphans among this process's descendants its children.
pub fn become_subreaper() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(getpid()))?)
}

/// The next child that has ended, without waiting.
pub fn reap() -> Option<(Pid, Exit)> {
    process::wait(WaitOptions::NOHANG).ok()?.map(|(pid, status)| (pid, Exit::of(status)))
}

/// Waits for a child to end. It fails if other code has reaped the child, or if SIGCHLD is ignored.
pub fn wait_for(child: Pid) -> Option<Exit> {
    retry_on_intr(|| process::waitpid(Some(child), WaitOptions::empty())).ok()?.map(|it| Exit::of(it.1))
}

/// Kills and reaps children, which nobody else may reap. Returns how many it was allowed to kill.
pub fn kill_children(children: impl IntoIterator<Item = Pid>) -> usize {
    let is_killed = |&pid: &Pid| process::kill_process(pid, Signal::KILL).is_ok();
    let killed: Vec<_> = children.into_iter().filter(is_killed).collect();
    killed.iter().for_each(|&pid| _ = wait_for(pid));
    killed.len()
}

/// Kills all of a subreaper's descendants, except the `spared` children and theirs. Returns how many were still alive.
///
/// Each round makes the next generation our children, wherever its session or process group is.
pub fn kill_descendants(spared: &[Pid]) -> usize {
    let mut total = 0;
    loop {
        let children = children(spared);
        let dead =
            children.iter().filter(|&&pid| !matches!(waitid(WaitId::Pid(pid), PEEK), Ok(None))).count();
        match kill_children(children) {
            0 => return total,
            killed => total += killed.saturating_sub(dead),
        }
    }
}

/// All children but the `spared`, dead or alive.
pub fn children(spared: &[Pid]) -> Vec<Pid> {
    if waitid(WaitId::All, PEEK).is_err() {
        return Vec::new();
    }
    children_of(getpid()).filter(|pid| !spared.contains(pid)).collect()
}

/// Those of any process, in the order of their ids. It reads every process's parent, since many kernels are built without
/// `/proc/*/task/*/children`.
pub fn children_of(parent: Pid) -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    all.filter(move |&pid| Status::of(pid).parent() == Some(parent))
}
