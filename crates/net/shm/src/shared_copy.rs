//! How a receiver and its sender share one copy by the kernel.
//!
//! The receiver claims pieces from the front, and the sender from the back if it comes in time. Each copies a piece as
//! soon as it has claimed it, so the receiver waits for one piece at most, and never for a call that its sender has yet to make.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicU32, AtomicU64};

/// Longer pieces would save little on system calls, and leave one core idle for longer at the end.
const LONGEST: usize = 256 << 10;

/// The sender starts later, so its piece is this much shorter.
const HEAD_START: usize = 4 << 10;

/// The words in a receiver's inbox. It receives one message at a time in this way.
#[derive(Default)]
#[repr(C)]
pub struct SharedCopy {
    /// The number of the copy, above the count of its pieces that nobody has claimed.
    unclaimed: AtomicU64,
    /// The pieces that the sender has claimed and is done with, and [`REFUSED`].
    returned: AtomicU32,
}

/// The sender has given a piece back unwritten.
const REFUSED: u32 = 1 << 31;

/// The bytes of each piece of a copy.
fn cut(len: usize) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
    let step = (len / 2 + HEAD_START).next_multiple_of(HEAD_START).min(LONGEST);
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}

impl SharedCopy {
    /// The receiver begins a copy of `len` bytes. Gives its number, which the sender needs.
    pub fn begin(&self, len: usize) -> u32 {
        let number = ((self.unclaimed.load(Relaxed) >> 32) as u32).wrapping_add(1);
        self.returned.store(0, Relaxed);
        self.unclaimed.store(u64::from(number) << 32 | cut(len).len() as u64, Release);
        number
    }

    fn claim(&self, number: u32) -> bool {
        let take_one = |word: u64| ((word >> 32) as u32 == number && word as u32 > 0).then(|| word - 1);
        self.unclaimed.fetch_update(Acquire, Relaxed, take_one).is_ok()
    }

    /// The sender's part. It `write`s pieces until none is left, or one is refused.
    pub fn help(&self, number: u32, len: usize, mut write: impl FnMut(Range<usize>) -> bool) {
        for piece in cut(len).rev().take_while(|_| self.claim(number)) {
            let is_written = write(piece);
            self.returned.fetch_add(if is_written { 1 } else { 1 + REFUSED }, Release);
            if !is_written {
                return;
            }
        }
    }

    /// The receiver's part. Returns whether all bytes have come; either way, the sender writes no more.
    ///
    /// `pause` is called while the sender is at its last piece, and returns `false` if the sender has died.
    pub fn finish(
        &self,
        number: u32,
        len: usize,
        mut read: impl FnMut(Range<usize>) -> bool,
        mut pause: impl FnMut() -> bool,
    ) -> bool {
        let (mut senders, mut end, mut is_ok) = (cut(len).len() as u32, 0, true);
        for piece in cut(len).take_while(|_| self.claim(number)) {
            (senders, end) = (senders - 1, piece.end);
            is_ok = is_ok && read(piece);
        }
        loop {
            match self.returned.load(Acquire) {
                returned if returned == senders => return is_ok,
                returned if returned == senders + REFUSED => return is_ok && read(end..len),
                _ if pause() => {}
                _ => return false,
            }
        }
    }
}
