//! The primitives under a spin lock. The `loom` models swap this one module for their own.

pub use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{cell, hint, thread};

use tutti_bootstrap::{Deaths, RankId, deaths};
use tutti_sys::real_time;
pub use tutti_sys::sanitizers::{note_acquire, note_release};

/// After so many failures to take a lock, its holder copies something long, or has lost its core.
const SPINS: u32 = 6;
/// After so many, a yield has not let it run, as happens if its priority is lower.
const YIELDS: u32 = 1000;

/// The shortest pause lasts about as long as a cache line takes to move.
const SHORTEST_PAUSE: u32 = 16;
const LONGEST_PAUSE: u32 = 256;

/// A lock that is found taken again within this time is in constant use.
const CONTENDED_FOR: Duration = Duration::from_micros(50);

/// It tells processes apart only in a fault-tolerant job.
static OWN_NAME: AtomicU64 = AtomicU64::new(1);

/// What a lock in shared memory shows of this process as its holder.
#[inline(always)]
pub fn own_name() -> u64 {
    OWN_NAME.load(Relaxed)
}

fn name_of(deaths: &Deaths, RankId { job, rank }: RankId) -> u64 {
    (deaths.launch ^ (u64::from(job) << 32 | u64::from(rank))) | 1 << 63
}

/// To be called before this process can have a window.
pub fn take_own_name() {
    deaths().inspect(|deaths| OWN_NAME.store(name_of(deaths, deaths.me), Relaxed));
}

/// Whether the launcher has called the holder of a lock dead.
pub fn has_died(holder: u64) -> bool {
    deaths().is_some_and(|deaths| deaths.dead().any(|id| name_of(deaths, id) == holder))
}

#[repr(transparent)]
pub struct UnsafeCell<T>(cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, work: impl FnOnce(*mut T) -> R) -> R {
        work(self.0.get())
    }
}

pub fn pause(times: u32) {
    (0..times).for_each(|_| hint::spin_loop());
}

/// Each look at a lock takes the line from its holder, so the pause doubles for as long as this thread keeps finding locks taken.
fn next_pause() -> u32 {
    thread_local!(static LAST: cell::Cell<(Duration, u32)> = const { cell::Cell::new((Duration::ZERO, 0)) });
    let ((then, last), now) = (LAST.get(), real_time());
    let pause = if now - then < CONTENDED_FOR { 2 * last } else { 0 }.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    LAST.set((now, pause));
    pause
}

/// Waits after some failures to take a lock.
pub fn back_off(failures: u32) {
    match failures {
        ..SPINS => pause(next_pause()),
        SPINS..YIELDS => thread::yield_now(),
        _ => tutti_sys::real_sleep(Duration::from_micros(50)),
    }
}
