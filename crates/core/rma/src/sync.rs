//! The primitives under a window's words. The `loom` models swap this one module for their own.

pub use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicUsize, fence};

pub use tutti_objects::SpinLock;
