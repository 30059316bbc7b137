//! The primitives under a window's words. The `loom` models swap this one module for their own.

pub use std::hint::spin_loop;
pub use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, fence};
pub use std::thread::yield_now;
