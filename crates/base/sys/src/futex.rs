//! Sleeping on a word of memory, which processes may share.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::thread::futex::{self, Flags, Timespec};

/// Sleeps if `word` holds `expected`. A wake, a signal and the time limit all end that, so the caller must look again.
pub fn wait(word: &AtomicU32, expected: u32, limit: Duration) {
    _ = futex::wait(word, Flags::empty(), expected, Timespec::try_from(limit).ok().as_ref());
}

/// Wakes all who sleep on `word`.
pub fn wake(word: &AtomicU32) {
    _ = futex::wake(word, Flags::empty(), i32::MAX as u32);
}
