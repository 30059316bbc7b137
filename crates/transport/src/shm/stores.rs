//! The choice between ordinary and streaming stores for large payloads.
//!
//! Between cores that share a cache, ordinary stores are fastest. Between cores that do not, each must first
//! take its line back from the reader, and streaming through memory is more than twice as fast. Ranks move,
//! and a virtual machine hides where they are, so the choice is measured again and again.

use std::mem::MaybeUninit;

use super::channel::LONG_FRAGMENT;
use crate::{Payload, arch};

/// Below this size the latency of memory outweighs what streaming saves.
pub const WORTH_CHOOSING: usize = 4096;
const FRAGMENTS_BETWEEN_TRIALS: u32 = 61;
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
        Self { until_trial: FRAGMENTS_BETWEEN_TRIALS, votes: 0 }
    }
}

impl Stores {
    /// Writes a payload of [`WORTH_CHOOSING`] to [`LONG_FRAGMENT`] bytes.
    ///
    /// # Safety
    /// `to` is aligned to a cache line and has room for the payload.
    #[inline(never)]
    pub unsafe fn write<P: Payload + ?Sized>(&mut self, payload: &P, to: *mut u8) {
        let len = payload.size();
        assert!(len <= LONG_FRAGMENT);
        self.until_trial = self.until_trial.checked_sub(1).unwrap_or(FRAGMENTS_BETWEEN_TRIALS);
        let trial = arch::CAN_STREAM && self.until_trial == 0;
        let mut stage = Stage(MaybeUninit::uninit());
        let stage = stage.0.as_mut_ptr().cast::<u8>();
        // SAFETY: the stage and `to` both have room for the payload.
        unsafe {
            match payload.address() {
                _ if trial => {
                    payload.write(stage);
                    self.try_both(stage, to, len);
                }
                _ if self.votes <= 0 => payload.write(to),
                Some(from) => arch::stream(from, to, len),
                None => {
                    payload.write(stage);
                    arch::stream(stage, to, len);
                }
            }
        }
    }

    /// Copies half each way, and counts a vote for the faster.
    unsafe fn try_both(&mut self, from: *const u8, to: *mut u8, len: usize) {
        let half = (len / 2) & !63;
        let start = arch::settled_ticks();
        // SAFETY: the caller vouches for `len` bytes at both ends, and `half` keeps the alignment.
        let (middle, end) = unsafe {
            to.copy_from_nonoverlapping(from, half);
            let middle = arch::settled_ticks();
            arch::stream(from.add(half), to.add(half), len - half);
            (middle, arch::settled_ticks())
        };
        // Streaming must win clearly, since it also makes the reader go to memory.
        let streaming_won = end.wrapping_sub(middle) / 2 < middle.wrapping_sub(start) / 3;
        self.votes = (self.votes + if streaming_won { 1 } else { -1 }).clamp(1 - FIRM, FIRM);
    }
}
