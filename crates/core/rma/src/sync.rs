//! The primitives under a window's words. The `loom` models swap this one module for their own.

pub use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicUsize, fence};
pub use std::thread::yield_now;

/// Pauses for about as long as a cache line takes to move. Each look at a lock takes the line from its holder.
pub fn back_off() {
    (0..16).for_each(|_| std::hint::spin_loop());
}
