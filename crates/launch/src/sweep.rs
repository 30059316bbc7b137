//! Killing every descendant of a subreaper.

use std::fs;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait, waitpid};

/// Kills and reaps children. Their ids cannot have been reused, as nobody else reaps them.
/// Returns how many there were that it was allowed to kill.
pub(crate) fn kill(children: impl IntoIterator<Item = Pid>) -> usize {
    let killed: Vec<_> =
        children.into_iter().filter(|&pid| kill_process(pid, Signal::KILL).is_ok()).collect();
    for &pid in &killed {
        _ = retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
    }
    killed.len()
}

/// Each round makes the next generation our children, wherever its session or process group is.
/// Returns how many it killed.
pub(crate) fn kill_descendants() -> usize {
    std::iter::from_fn(|| has_children().then(|| kill(children()))).take_while(|&killed| killed > 0).sum()
}

/// Reaps the dead on the way.
pub(crate) fn has_children() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Reads every process's parent, since many kernels are built without `/proc/*/task/*/children`.
fn children() -> impl Iterator<Item = Pid> {
    let me = getpid().as_raw_pid();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        (after_name.split_whitespace().nth(1)?.parse() == Ok(me)).then_some(pid)
    })
}
