//! The count of the full rings that senders have left behind, so as not to wait for a receiver that is outside MPI.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The bytes in all the full rings that senders have left behind for one receiver.
#[repr(C)]
pub struct Overflow {
    left: AtomicU64,
    read: AtomicU64,
}

impl Overflow {
    /// The bytes that the receiver has yet to read.
    pub fn held(&self) -> u64 {
        self.left.load(Relaxed).saturating_sub(self.read())
    }

    /// The bytes that it has read.
    pub fn read(&self) -> u64 {
        self.read.load(Relaxed)
    }

    pub fn count_left(&self, bytes: u32) {
        self.left.fetch_add(bytes.into(), Relaxed);
    }

    pub fn count_read(&self, bytes: u32) {
        self.read.fetch_add(bytes.into(), Relaxed);
    }
}
