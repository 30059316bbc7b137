//! What the launcher does with each signal.

use tutti_sys::signal::{
    SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGTSTP, SIGURG, SIGUSR1, SIGUSR2,
    is_ignored,
};

/// The signals that ask a job to end.
pub(crate) const ENDING: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Those that a job depends on, so that they may not stay ignored.
pub(crate) const NEEDED: [i32; 5] = [SIGCHLD, SIGPIPE, SIGINT, SIGQUIT, SIGTERM];

/// Asks what the ranks are doing. Its default is to be ignored, so it is harmless to a whole process group.
pub(crate) const STATUS: i32 = SIGURG;

/// The signals that go on to the ranks. Under `nohup`, SIGHUP stays ignored.
pub(crate) fn passed_on() -> Vec<i32> {
    let all = ENDING.into_iter().chain([SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT]);
    all.filter(|&signal| signal != SIGHUP || !is_ignored(signal)).collect()
}
