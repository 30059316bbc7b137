//! The sleep and wake protocol: one futex word for each process.
//!
//! The low bit says that someone may be asleep, and the other bits count rings. While nobody sleeps the word
//! never changes, so a sender's look at it is a cache hit.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::time::Duration;

use crate::sync::{AtomicU32, futex_wait, futex_wake, ringer_fence, sleeper_fence};

const ARMED: u32 = 1;

#[derive(Default)]
#[repr(transparent)]
pub struct DoorbellWord(AtomicU32);

impl DoorbellWord {
    pub fn arm(&self) -> u32 {
        let ticket = self.0.fetch_or(ARMED, AcqRel) | ARMED;
        sleeper_fence();
        ticket
    }

    pub fn sleep(&self, ticket: u32, limit: Duration) {
        futex_wait(&self.0, ticket, limit);
    }

    pub fn alarm_has_expired(&self, ticket: u32) -> bool {
        self.0.load(SeqCst) != ticket
    }

    /// Call after the store that a sleeper should see. Returns whether this was the ring that wakes it.
    #[inline(always)]
    pub fn ring(&self) -> bool {
        ringer_fence();
        let word = self.0.load(Relaxed);
        word & ARMED != 0 && self.wake(word)
    }

    #[cold]
    fn wake(&self, word: u32) -> bool {
        // Adding one both disarms and counts. Of several ringers, one pays for the system call.
        let rung = self.0.compare_exchange(word, word.wrapping_add(1), SeqCst, Relaxed);
        rung.inspect(|_| futex_wake(&self.0)).is_ok()
    }
}
