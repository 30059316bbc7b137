//! The innermost loops, which copy short runs with moves of a fixed size.

use std::mem::MaybeUninit;
use std::ptr::copy_nonoverlapping;

use super::nth;

/// The processor's own prefetcher is of little help from this stride on.
const FAR_STRIDE: usize = 256;
const RUNS_AHEAD: usize = 16;

/// Stores that miss wait for one another, so they gain already from a line for each run, if there are so many runs.
const LINE: usize = 64;
const MANY_RUNS: usize = 256;

/// A place in the user's memory and the place of the same byte in the packed stream. `PACK` tells which
/// of them is read.
///
/// Its unsafe methods need the bytes that they name to be readable at one place and writable at the other,
/// and the two not to overlap.
#[derive(Clone, Copy)]
pub(super) struct Cursor<const PACK: bool> {
    pub memory: *mut u8,
    pub packed: *mut u8,
}

/// How far a [`Cursor`] moves in memory and in the packed stream.
pub(super) type Step = (isize, usize);

impl<const PACK: bool> Cursor<PACK> {
    #[inline(always)]
    pub fn moved(self, (memory, packed): Step) -> Self {
        Self { memory: self.memory.wrapping_offset(memory), packed: self.packed.wrapping_add(packed) }
    }

    #[inline(always)]
    pub fn stepped(self, times: usize, (memory, packed): Step) -> Self {
        self.moved((nth(times, memory), times * packed))
    }

    /// Copies `len` bytes: by moves if that is a small constant, and otherwise by `memcpy`.
    #[inline(always)]
    pub unsafe fn copy(self, len: usize) {
        let (from, to) = if PACK { (self.memory, self.packed) } else { (self.packed, self.memory) };
        // SAFETY: the caller vouches for both places.
        unsafe { copy_nonoverlapping(from, to, len) }
    }

    /// Copies `N` bytes as one value.
    #[inline(always)]
    pub unsafe fn one_move<const N: usize>(self) {
        let (from, to) = if PACK { (self.memory, self.packed) } else { (self.packed, self.memory) };
        // SAFETY: the caller vouches for both places.
        unsafe { *to.cast::<MaybeUninit<[u8; N]>>() = *from.cast() }
    }

    /// Copies from `N` to `2 * N` bytes, as two moves that may overlap.
    #[inline(always)]
    unsafe fn ends<const N: usize>(self, len: usize) {
        // SAFETY: both moves lie within the run.
        unsafe {
            self.copy(N);
            self.moved(((len - N) as isize, len - N)).copy(N);
        }
    }

    /// Copies a run that is not empty, and probably short.
    #[inline(always)]
    pub unsafe fn run(self, len: usize) {
        // SAFETY: each arm copies exactly `len` bytes.
        unsafe {
            match len {
                65.. => self.copy(len),
                32.. => self.ends::<32>(len),
                16.. => self.ends::<16>(len),
                8.. => self.ends::<8>(len),
                4.. => self.ends::<4>(len),
                2.. => self.ends::<2>(len),
                _ => self.copy(1),
            }
        }
    }

    /// Copies `count` runs of `len` bytes, a `step` apart.
    #[inline(never)]
    pub unsafe fn strided(self, len: usize, count: usize, step: Step) {
        // SAFETY: these are the runs that the caller names.
        unsafe { runs(len, count, |index, _| self.stepped(index, step)) }
    }

    /// As [`strided`](Self::strided), for runs that follow each other in the packed stream.
    #[inline(never)]
    pub unsafe fn column(self, len: usize, count: usize, stride: isize) {
        let place = |index, len| self.stepped(index, (stride, len));
        let looking_ahead = |index, len| {
            let ahead = place(index + RUNS_AHEAD, len).memory;
            if PACK {
                tutti_sys::cpu::prefetch(ahead)
            } else {
                tutti_sys::cpu::prefetch_for_write(ahead)
            }
            place(index, len)
        };
        let far = if !PACK && count >= MANY_RUNS { LINE } else { FAR_STRIDE };
        // SAFETY: these are the runs that the caller names.
        unsafe {
            if stride.unsigned_abs() >= far && count > RUNS_AHEAD {
                runs(len, count, looking_ahead)
            } else {
                runs(len, count, place)
            }
        }
    }

    /// Copies a run of `len` bytes at each of the offsets.
    #[inline(never)]
    pub unsafe fn gathered(self, len: usize, offsets: &[i32]) {
        // SAFETY: these are the runs that the caller names, and `runs` keeps `index` below the count.
        unsafe {
            runs(len, offsets.len(), |index, len| {
                self.moved((*offsets.get_unchecked(index) as isize, index * len))
            })
        }
    }
}

/// Copies `count` runs of `len` bytes, choosing the moves once. `place` gets a run's index, and `len` as a
/// constant where it is one.
#[inline(always)]
unsafe fn runs<const PACK: bool>(len: usize, count: usize, place: impl Fn(usize, usize) -> Cursor<PACK>) {
    macro_rules! by_length {
        (exact: $($exact:literal)*; ends: $($ends:literal)*) => {
            match len {
                $($exact => unrolled(count, |index| place(index, $exact).copy($exact)),)*
                129.. => (0..count).for_each(|index| place(index, len).copy(len)),
                $($ends.. => (0..count).for_each(|index| place(index, len).ends::<$ends>(len)),)*
                0 => {}
            }
        };
    }
    // SAFETY: each arm copies exactly `len` bytes at each place, for which the caller vouches.
    unsafe { by_length!(exact: 1 2 4 8 12 16 24 32 48 64; ends: 64 32 16 8 4 2) }
}

#[inline(always)]
fn unrolled(count: usize, copy: impl Fn(usize)) {
    for four in 0..count / 4 {
        (0..4).for_each(|within| copy(4 * four + within));
    }
    (count / 4 * 4..count).for_each(copy);
}
