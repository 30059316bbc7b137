//! The lock of a shard, and those of a window, which lie in memory that processes share. It is held for less time than the kernel takes to wake a thread, so a release wakes nobody.
//!
//! It is unfair on purpose: those who want it look seldom, so a thread that makes a run of calls keeps the
//! cache lines for all of them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicBool, UnsafeCell, back_off};

/// With no value, it is free when zeroed.
#[repr(C)]
pub struct SpinLock<T = ()> {
    is_taken: AtomicBool,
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
    /// Runs something with the lock held.
    #[inline(always)]
    pub fn hold<R>(&self, work: impl FnOnce() -> R) -> R {
        self.with(
            #[inline(always)]
            |()| work(),
        )
    }
}

impl<T> SpinLock<T> {
    /// A free lock.
    pub fn new(value: T) -> Self {
        Self { is_taken: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    /// Lends the value. The lock is not re-entrant.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        if !self.take() {
            self.contend();
        }
        self.lend(work)
    }

    /// Lends the value, unless another thread has it.
    #[inline]
    pub fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.try_take().then(|| self.lend(work))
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
    fn take(&self) -> bool {
        self.is_taken.compare_exchange(false, true, Acquire, Relaxed).is_ok()
    }

    /// It only reads the lock's cache line while another thread holds it.
    #[inline]
    fn try_take(&self) -> bool {
        !self.is_taken.load(Relaxed) && self.take()
    }

    #[cold]
    fn contend(&self) {
        let mut failures = 0;
        while !self.try_take() {
            back_off(failures);
            failures += 1;
        }
    }

    #[inline(always)]
    fn lend<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the caller has taken the lock.
        let result = self.value.with_mut(|value| work(unsafe { &mut *value }));
        self.is_taken.store(false, Release);
        result
    }
}
