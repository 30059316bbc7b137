//! When a full ring is continued in a new one, so that a sender need not wait for a receiver that is outside MPI.
//!
//! New rings cost page faults on both sides. So a sender first waits a moment, and goes on waiting for as long as its
//! receiver takes frames.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// It is shorter than the first sleep of a wait, so a sender finds it over when it wakes.
const PATIENCE: Duration = Duration::from_micros(900);

/// The bytes in all the full rings that senders have left behind for one receiver.
#[repr(C)]
pub struct Overflow {
    left: AtomicU64,
    read: AtomicU64,
}

impl Overflow {
    /// The bytes that the receiver has yet to read.
    pub fn held(&self) -> u64 {
        self.left.load(Relaxed).saturating_sub(self.read.load(Relaxed))
    }

    pub fn count_left(&self, bytes: u32) {
        self.left.fetch_add(bytes.into(), Relaxed);
    }

    pub fn count_read(&self, bytes: u32) {
        self.read.fetch_add(bytes.into(), Relaxed);
    }
}

/// How far a receiver had come when its sender last found no room, and since when it had been there.
#[derive(Default)]
pub struct Stall(Option<([u64; 2], Instant)>);

impl Stall {
    /// Whether the receiver has stopped taking frames. `credits` are those of the present ring.
    pub fn lasts(&mut self, credits: u64, overflow: &Overflow) -> bool {
        let progress = [credits, overflow.read.load(Relaxed)];
        self.0.take_if(|(earlier, _)| *earlier != progress);
        self.0.get_or_insert_with(|| (progress, Instant::now())).1.elapsed() > PATIENCE
    }

    /// Carries it over to a new ring, which has no credits yet.
    pub fn continue_in_new_ring(&mut self) {
        if let Some(([credits, _], _)) = &mut self.0 {
            *credits = 0;
        }
    }
}
