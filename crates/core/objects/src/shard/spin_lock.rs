//! The lock of a shard, and those of a window, which lie in memory that processes share. It is held for less time than the kernel takes to wake a thread, so a release wakes nobody.
//!
//! It is unfair on purpose: those who want it look seldom, so a thread that makes a run of calls keeps the
//! cache lines for all of them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicU64, UnsafeCell, back_off, has_died, note_acquire, note_release, own_name};

const FREE: u64 = 0;

/// The holder of a lock that no other process takes.
const ANY_THREAD: u64 = 1;

/// With no value, it is free when zeroed.
#[repr(C)]
pub struct SpinLock<T = ()> {
    holder: AtomicU64,
    value: UnsafeCell<T>,
}

// SAFETY: the value is lent to one thread at a time.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T: Default> Default for SpinLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl SpinLock {
    /// Runs something with the lock held. A process that dies with it, in a fault-tolerant job, loses it.
    #[inline(always)]
    pub fn hold<R>(&self, work: impl FnOnce() -> R) -> R {
        self.hold_or_repair(|| (), work)
    }

    /// The same, but if the lock is taken from a dead holder, `repair` comes first.
    #[inline(always)]
    pub fn hold_or_repair<R>(&self, repair: impl FnOnce(), work: impl FnOnce() -> R) -> R {
        if !self.take(own_name()) && self.contend(own_name()) {
            repair();
        }
        self.lend(
            #[inline(always)]
            |()| work(),
        )
    }
}

impl<T> SpinLock<T> {
    /// A free lock.
    pub fn new(value: T) -> Self {
        Self { holder: AtomicU64::new(FREE), value: UnsafeCell::new(value) }
    }

    /// Lends the value. The lock is not re-entrant.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        if !self.take(ANY_THREAD) {
            self.contend(ANY_THREAD);
        }
        self.lend(work)
    }

    /// Lends the value, unless another thread has it.
    #[inline]
    pub fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.try_take(ANY_THREAD).then(|| self.lend(work))
    }

    /// Lends the value without taking the lock.
    ///
    /// # Safety
    /// Something else keeps all other threads from it meanwhile, and `work` does not ask for it again.
    #[inline(always)]
    pub unsafe fn with_unlocked<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: passed on from the caller.
        self.value.with_mut(|value| work(unsafe { &mut *value }))
    }

    #[inline(always)]
    fn take(&self, taker: u64) -> bool {
        self.holder.compare_exchange(FREE, taker, Acquire, Relaxed).is_ok()
    }

    /// It only reads the lock's cache line while another thread holds it.
    #[inline]
    fn try_take(&self, taker: u64) -> bool {
        self.holder.load(Relaxed) == FREE && self.take(taker)
    }

    /// Returns whether the lock has been taken from a dead holder.
    #[cold]
    fn contend(&self, taker: u64) -> bool {
        let mut failures = 0;
        while !self.try_take(taker) {
            let holder = self.holder.load(Relaxed);
            if has_died(holder) && self.holder.compare_exchange(holder, taker, Acquire, Relaxed).is_ok() {
                return true;
            }
            back_off(failures);
            failures += 1;
        }
        false
    }

    #[inline(always)]
    fn lend<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        note_acquire();
        // SAFETY: the caller has taken the lock.
        let result = self.value.with_mut(|value| work(unsafe { &mut *value }));
        note_release();
        self.holder.store(FREE, Release);
        result
    }
}
