//! Whether to yield for a moment before sleeping. Among a few ranks that makes a hand-off several times cheaper.

use std::thread::yield_now;

use rustix::time::{ClockId, clock_gettime};

/// How long to yield at most, in seconds. It is tried only if the last wait took less than twice that.
const MOMENT: f64 = 50e-6;

/// A yield that takes this long has lost the core to a process that keeps it.
const TIME_SLICE: f64 = 1e-3;

/// How long to go without yields after that.
const SULK: f64 = 50e-3;

/// The monotonic clock in seconds, past the C library, whose own is virtual in a rank.
pub fn real_time() -> f64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// What a waiter has learnt from its last waits.
#[derive(Default)]
pub struct Patience {
    was_brief: bool,
    sulks_until: f64,
}

impl Patience {
    /// Calls `sleep`, unless `is_ready` soon holds.
    pub(crate) fn wait(&mut self, is_ready: impl Fn() -> bool, sleep: impl FnOnce()) {
        let began = real_time();
        let mut waited = 0.0;
        while self.was_brief && began > self.sulks_until && waited < MOMENT && !is_ready() {
            yield_now();
            waited = real_time() - began;
        }
        if waited > TIME_SLICE {
            self.sulks_until = began + waited + SULK;
        }
        if !is_ready() {
            sleep();
            waited = real_time() - began;
        }
        self.was_brief = waited < 2.0 * MOMENT;
    }
}
