//! What the ring and the doorbell stand on, as a model.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

pub use loom::cell::UnsafeCell;
use loom::sync::atomic::fence;
pub use loom::sync::atomic::{AtomicU32, AtomicU64};
use loom::sync::{Condvar, Mutex};

// All of a model's threads run on the thread of its test, and so share these.
thread_local! {
    /// Whether a ringer has a real fence. The library's has none.
    pub static RINGER_IS_FENCED: Cell<bool> = const { Cell::new(false) };
    /// The sleeps that only their time limit has ended, over all schedules.
    pub static TIMEOUTS: Cell<u32> = const { Cell::new(0) };
}

loom::lazy_static! {
    /// The kernel's queue of sleepers.
    static ref FUTEX: (Mutex<Queue>, Condvar) = Default::default();
}

#[derive(Default)]
struct Queue {
    wakes: u32,
    time_is_up: bool,
}

pub fn ringer_fence() {
    if RINGER_IS_FENCED.get() {
        fence(SeqCst);
    }
}

pub fn sleeper_fence() {
    fence(SeqCst);
}

pub fn futex_wait(word: &AtomicU32, expected: u32, _: Duration) {
    let mut queue = FUTEX.0.lock().unwrap();
    if word.load(Relaxed) != expected {
        return;
    }
    let wakes = queue.wakes;
    while queue.wakes == wakes && !queue.time_is_up {
        queue = FUTEX.1.wait(queue).unwrap();
    }
    TIMEOUTS.set(TIMEOUTS.get() + u32::from(queue.wakes == wakes));
}

pub fn futex_wake(_: &AtomicU32) {
    FUTEX.0.lock().unwrap().wakes += 1;
    FUTEX.1.notify_all();
}

/// Ends all sleeps, as their time limit does. By then the caller's stores, and all that it has seen, are visible.
pub fn let_time_pass() {
    FUTEX.0.lock().unwrap().time_is_up = true;
    FUTEX.1.notify_all();
}
