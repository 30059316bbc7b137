//! The choice between ordinary and streaming stores for large payloads.
//!
//! Between cores that share a cache, ordinary stores are fastest. Between cores that do not, each must first
//! take its line back from the reader, and streaming through memory is more than twice as fast. Ranks move,
//! and a virtual machine hides where they are, so the choice is measured again and again.

use std::mem::MaybeUninit;

use tutti_sys::cpu as arch;

use crate::channel::LONG_FRAGMENT;
use tutti_transport::Payload;

/// Below this size the latency of memory outweighs what streaming saves.
const WORTH_CHOOSING: usize = 8192;
const FRAGMENTS_BETWEEN_TRIALS: u32 = 127;
const FIRM: i8 = 2;

#[repr(align(64))]
struct Stage(MaybeUninit<[u8; LONG_FRAGMENT]>);

pub struct Stores {
    until_trial: u32,
    /// Recent trials won by streaming, less those lost.
    votes: i8,
}

impl Default for Stores {
    fn default() -> Self {
        // The first lap of a ring would time page faults.
        Self { until_trial: FRAGMENTS_BETWEEN_TRIALS / 2, votes: 0 }
    }
}

impl Stores {
    /// Writes a payload of up to [`LONG_FRAGMENT`] bytes.
    ///
    /// # Safety
    /// `to` is aligned to a cache line and has room for the payload.
    #[inline]
    pub unsafe fn write<P: Payload + ?Sized>(&mut self, payload: &P, to: *mut u8) {
        let (len, streams) = (payload.size(), self.votes > 0);
        let is_large = arch::CAN_STREAM && len >= WORTH_CHOOSING;
        if is_large {
            self.until_trial = self.until_trial.checked_sub(1).unwrap_or(FRAGMENTS_BETWEEN_TRIALS);
        }
        // SAFETY: passed on from the caller.
        unsafe {
            match payload.address() {
                _ if !is_large => payload.write(to),
                _ if self.until_trial == 0 => staged(payload, |from| self.try_both(from, to, len)),
                _ if !streams => payload.write(to),
                Some(from) => arch::stream(from, to, len),
                None => staged(payload, |from| arch::stream(from, to, len)),
            }
        }
    }

    /// Copies half each way, and counts a vote for the faster.
    unsafe fn try_both(&mut self, from: *const u8, to: *mut u8, len: usize) {
        let half = (len / 2) & !63;
        let start = arch::settled_ticks();
        // SAFETY: the caller vouches for `len` bytes at both ends, and `half` keeps the alignment.
        let (middle, end) = unsafe {
            arch::copy_out(from, to, half);
            let middle = arch::settled_ticks();
            arch::stream(from.add(half), to.add(half), len - half);
            (middle, arch::settled_ticks())
        };
        // Streaming must win by a margin, since it also makes the reader go to memory.
        let streaming_won = end.wrapping_sub(middle) / 7 < middle.wrapping_sub(start) / 8;
        self.votes = (self.votes + if streaming_won { 1 } else { -1 }).clamp(1 - FIRM, FIRM);
    }
}

/// Lends a copy of a payload that lies together, and in the cache.
#[inline(never)]
fn staged<P: Payload + ?Sized>(payload: &P, read: impl FnOnce(*const u8)) {
    assert!(payload.size() <= LONG_FRAGMENT);
    let mut stage = Stage(MaybeUninit::uninit());
    // SAFETY: the stage has room for it.
    unsafe { payload.write(stage.0.as_mut_ptr().cast()) };
    read(stage.0.as_ptr().cast());
}
