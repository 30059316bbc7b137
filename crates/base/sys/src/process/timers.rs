//! Whether a timer of this process is set that will make its code run.

use std::ffi::c_int;
use std::{fs, mem};

use super::{Status, descriptors_to};

/// Where the kernel does not list a process's POSIX timers, this many ids are tried. It gives them out in order.
const UNLISTED_TIMERS: c_int = 64;

/// Whether one is set that the process will notice. Only another thread can wait for a `timerfd`.
pub fn has_timer(has_other_threads: bool) -> bool {
    let status = Status::own();
    let is_noticed =
        |signal| status.field("SigCgt:").is_none() || status.catches(signal) || status.blocks(signal);
    let interval_timers = [
        (libc::ITIMER_REAL, libc::SIGALRM),
        (libc::ITIMER_VIRTUAL, libc::SIGVTALRM),
        (libc::ITIMER_PROF, libc::SIGPROF),
    ];
    interval_timers.into_iter().any(|(timer, signal)| is_noticed(signal) && interval_timer_runs(timer))
        || posix_timers(is_noticed).into_iter().any(posix_timer_runs)
        || has_other_threads && timerfd_runs()
}

/// `alarm` sets one of these too.
fn interval_timer_runs(timer: c_int) -> bool {
    // SAFETY: zeros are a valid record, and the call writes only that.
    let left = unsafe {
        let mut setting: libc::itimerval = mem::zeroed();
        libc::syscall(libc::SYS_getitimer, timer, &raw mut setting);
        setting.it_value
    };
    (left.tv_sec, left.tv_usec) != (0, 0)
}

/// The kernel's ids of those that notify the process when they expire.
fn posix_timers(is_noticed: impl Fn(c_int) -> bool) -> Vec<c_int> {
    let Ok(list) = fs::read_to_string("/proc/self/timers") else { return (0..UNLISTED_TIMERS).collect() };
    let noticed_id = |entry: &str| {
        let field = |name| entry.lines().find_map(|line| line.strip_prefix(name));
        let (signal, notify) = (field("signal: ")?.split('/').next()?.parse().ok()?, field("notify: ")?);
        // A signal for one thread is how the C library serves `SIGEV_THREAD`.
        let notifies = !notify.starts_with("none") && (notify.contains("/tid.") || is_noticed(signal));
        entry.lines().next()?.parse::<c_int>().ok().filter(|_| notifies)
    };
    list.split("ID: ").filter_map(noticed_id).collect()
}

fn posix_timer_runs(id: c_int) -> bool {
    // SAFETY: zeros are a valid record, the call writes only that, and the kernel checks the id.
    let left = unsafe {
        let mut setting: libc::itimerspec = mem::zeroed();
        libc::syscall(libc::SYS_timer_gettime, id, &raw mut setting);
        setting.it_value
    };
    (left.tv_sec, left.tv_nsec) != (0, 0)
}

fn timerfd_runs() -> bool {
    descriptors_to("anon_inode:[timerfd]", "self")
        .filter_map(|fd| fs::read_to_string(format!("/proc/self/fdinfo/{}", fd.display())).ok())
        .any(|state| !state.contains("it_value: (0, 0)"))
}
