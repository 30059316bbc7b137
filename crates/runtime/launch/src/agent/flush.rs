//! Having the ranks flush their output before they are killed.
//!
//! An MPI program has a thread for that, which waits for a signal and ends when it is done. The signal goes to that
//! thread alone, so the program never notices it, and no rank needs another descriptor.

use std::ffi::CStr;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use crate::signals;

/// The name by which the thread is found.
pub const THREAD_NAME: &CStr = c"tutti-flush";

/// What it waits for. Linux makes no use of this one.
pub const SIGNAL: i32 = libc::SIGSTKFLT;

/// How long a flush may take.
pub const PATIENCE: Duration = Duration::from_secs(2);

/// The flushes that are under way on this host.
pub(crate) struct Flushes {
    /// Each thread's folder in `/proc`.
    threads: Vec<PathBuf>,
    deadline: Instant,
}

impl Flushes {
    /// Asks each of these processes that has the thread.
    pub fn start(programs: impl IntoIterator<Item = Pid>) -> Self {
        let ask = |pid| {
            let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?;
            let is_it = |name: Vec<u8>| name.trim_ascii_end() == THREAD_NAME.to_bytes();
            let thread = threads.flatten().find(|it| fs::read(it.path().join("comm")).is_ok_and(is_it))?;
            signals::send_to_thread(pid, thread.file_name().to_str()?.parse().ok()?, SIGNAL);
            Some(thread.path())
        };
        let threads = programs.into_iter().filter_map(ask).collect();
        Self { threads, deadline: Instant::now() + PATIENCE }
    }

    /// Whether all are done, or have had their time.
    pub fn are_over(&mut self) -> bool {
        while self.threads.pop_if(|thread| !thread.exists()).is_some() {}
        self.threads.is_empty() || self.deadline <= Instant::now()
    }
}
