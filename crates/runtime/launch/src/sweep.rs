//! Reaping, and killing every descendant of a subreaper.

use std::fs;

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process, wait, waitid, waitpid,
};

use crate::process::{Exit, parent};

/// The next child that has ended.
pub(crate) fn reap() -> Option<(Pid, Exit)> {
    let (pid, status) = wait(WaitOptions::NOHANG).ok()??;
    let code = Exit::Code(status.exit_status().unwrap_or_default() as u8);
    Some((pid, status.terminating_signal().map_or(code, Exit::Signal)))
}

/// Kills and reaps children. Their ids cannot have been reused, as nobody else reaps them.
/// Returns those that it was allowed to kill.
pub(crate) fn kill(children: impl IntoIterator<Item = Pid>) -> Vec<Pid> {
    let killed: Vec<_> =
        children.into_iter().filter(|&pid| kill_process(pid, Signal::KILL).is_ok()).collect();
    for &pid in &killed {
        _ = retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
    }
    killed
}

/// Each round makes the next generation our children, wherever its session or process group is.
/// Returns how many were still alive.
pub(crate) fn kill_descendants(spared: &[Pid]) -> usize {
    let mut total = 0;
    loop {
        let children = children(spared);
        let is_alive = |&pid: &Pid| matches!(waitid(WaitId::Pid(pid), PEEK), Ok(None));
        let dead = children.iter().filter(|pid| !is_alive(pid)).count();
        match kill(children).len() {
            0 => return total,
            killed => total += killed.saturating_sub(dead),
        }
    }
}

const PEEK: WaitIdOptions = WaitIdOptions::EXITED.union(WaitIdOptions::NOHANG).union(WaitIdOptions::NOWAIT);

/// All but the `spared`, dead or alive. It reads every process's parent, since many kernels are built
/// without `/proc/*/task/*/children`.
pub(crate) fn children(spared: &[Pid]) -> Vec<Pid> {
    if waitid(WaitId::All, PEEK).is_err() {
        return Vec::new();
    }
    let me = Some(getpid());
    let children = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        (parent(pid) == me).then_some(pid)
    });
    children.filter(|pid| !spared.contains(pid)).collect()
}
