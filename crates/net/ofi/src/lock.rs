//! The lock around a worker. The program takes it several times for each message, and other threads seldom, so it costs
//! the program only plain stores until another thread has wanted it.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tutti_sys::thread::{can_fence_all, fence_all};

pub struct BiasedLock<T> {
    value: UnsafeCell<T>,
    /// Whether the owner may do without the mutex, which changes only under that, and whether it now does.
    is_biased: AtomicBool,
    owner_is_inside: AtomicBool,
    mutex: Mutex<()>,
    can_bias: bool,
}

// SAFETY: it lends the value to one thread at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

impl<T> BiasedLock<T> {
    pub fn new(value: T) -> Self {
        let (is_biased, owner_is_inside, mutex) = Default::default();
        Self { value: UnsafeCell::new(value), is_biased, owner_is_inside, mutex, can_bias: can_fence_all() }
    }

    /// # Safety
    /// No other call of this is under way.
    #[inline(always)]
    pub unsafe fn as_owner<R>(&self, act: impl FnOnce(&mut T) -> R) -> R {
        self.owner_is_inside.store(true, Relaxed);
        // Whoever ends the bias makes a full barrier of this.
        compiler_fence(SeqCst);
        let is_biased = self.is_biased.load(Acquire) || self.wait_for_mutex();
        // SAFETY: another thread first takes the mutex, ends the bias, and sees the owner outside.
        let result = act(unsafe { &mut *self.value.get() });
        if is_biased {
            self.owner_is_inside.store(false, Release);
        } else {
            // SAFETY: `wait_for_mutex` has kept it.
            unsafe { self.mutex.force_unlock() };
        }
        result
    }

    /// Tells whether the bias is back. If not, the mutex stays locked.
    #[cold]
    fn wait_for_mutex(&self) -> bool {
        self.owner_is_inside.store(false, Release);
        let guard = self.mutex.lock();
        if self.can_bias {
            self.owner_is_inside.store(true, Relaxed);
            self.is_biased.store(true, Relaxed);
        } else {
            std::mem::forget(guard);
        }
        self.can_bias
    }

    /// For any thread. Gives `None` if the lock is not free within the time.
    pub fn try_for<R>(&self, time: Duration, act: impl FnOnce(&mut T) -> R) -> Option<R> {
        let end = Instant::now() + time;
        let _guard = self.mutex.try_lock_until(end)?;
        if self.is_biased.swap(false, SeqCst) {
            fence_all().expect("the kernel offered membarrier, and then refused it");
        }
        while self.owner_is_inside.load(Acquire) {
            (Instant::now() < end).then(thread::yield_now)?;
        }
        // SAFETY: the owner is outside, and will wait for the mutex.
        Some(act(unsafe { &mut *self.value.get() }))
    }
}
