//! Whether to yield for a moment before sleeping. Among a few ranks that makes a hand-off several times cheaper.

use std::thread::yield_now;
use std::time::Duration;

use tutti_sys::real_time;

/// How long to yield at most. It is tried only if the last wait took less than twice that.
const YIELD_LIMIT: Duration = Duration::from_micros(50);

/// A yield that takes this long has lost the core to a process that keeps it.
const TIME_SLICE: Duration = Duration::from_millis(1);

/// How long to go without yields after that.
const BACKOFF: Duration = Duration::from_millis(50);

/// What a waiter remembers of its last waits.
#[derive(Default)]
pub struct Waiter {
    was_brief: bool,
    backoff_until: Duration,
}

impl Waiter {
    /// Calls `sleep`, unless `is_ready` soon holds.
    pub(crate) fn wait(&mut self, is_ready: impl Fn() -> bool, sleep: impl FnOnce()) {
        let began = real_time();
        let mut waited = Duration::ZERO;
        while self.was_brief && began > self.backoff_until && waited < YIELD_LIMIT && !is_ready() {
            yield_now();
            waited = real_time() - began;
        }
        if waited > TIME_SLICE {
            self.backoff_until = began + waited + BACKOFF;
        }
        if !is_ready() {
            sleep();
            waited = real_time() - began;
        }
        self.was_brief = waited < 2 * YIELD_LIMIT;
    }
}
