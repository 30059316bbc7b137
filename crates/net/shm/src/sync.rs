//! The primitives under the ring and the doorbell. The `loom` models swap this one module for their own.

pub use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::atomic::{Ordering, compiler_fence, fence};

pub use tutti_sys::futex::{wait as futex_wait, wake as futex_wake};

/// A cell with the interface of `loom`'s.
#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Stands between a store and the look at the doorbell that follows it.
///
/// A real fence would stall every send until its cache line arrives. Without one, a sender can miss a doorbell
/// that is armed in the instant while its store is still in flight. That costs time, never progress: the
/// first sleep of a wait is short, and the store is visible long before it ends.
#[inline]
pub fn ringer_fence() {
    compiler_fence(Ordering::SeqCst);
}

/// Stands between arming the doorbell and the last look for frames.
pub fn sleeper_fence() {
    fence(Ordering::SeqCst);
}
