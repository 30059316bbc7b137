//! Which places are taken in the part of the store that every process keeps mapped. Its pages are used again and
//! again, which costs a fraction of having the kernel clear, map and free them for each message.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The bytes that one bit stands for, and one word. No place spans words.
const GRAIN: usize = 64 << 10;
const WORD: usize = 64 * GRAIN;

/// The pool's size is at most this many words.
pub const WORDS: usize = 128;

/// Any rank may come to need page tables for the whole pool. They take a 512th of this at most.
const MAPPED_BY_ALL: usize = 32 << 30;

/// The bytes in the pool of a job.
pub fn size(ranks: u32) -> usize {
    (MAPPED_BY_ALL / WORD / ranks as usize).clamp(1, WORDS) * WORD
}

/// A bit for each grain, set while it is taken.
#[derive(Clone, Copy)]
pub struct Pool<'a>(&'a [AtomicU64]);

/// The bits for a length of 1 to [`WORD`].
fn bits(len: usize) -> u64 {
    u64::MAX >> (64 - len.div_ceil(GRAIN))
}

impl<'a> Pool<'a> {
    pub fn new(words: &'a [AtomicU64; WORDS], size: usize) -> Self {
        Self(&words[..size / WORD])
    }

    /// The offset of the first free place, which is the likeliest to be in a cache.
    pub fn take(self, len: usize) -> Option<usize> {
        let bits = (1..=WORD).contains(&len).then(|| bits(len))?;
        let gap = |taken: u64| {
            (taken.trailing_ones()..=bits.leading_zeros()).find(|shift| taken & bits << shift == 0)
        };
        self.0.iter().enumerate().find_map(|(index, word)| {
            let before = word.fetch_update(Acquire, Relaxed, |taken| Some(taken | bits << gap(taken)?));
            Some(index * WORD + gap(before.ok()?)? as usize * GRAIN)
        })
    }

    pub fn give_back(self, offset: usize, len: usize) {
        self.0[offset / WORD].fetch_and(!(bits(len) << (offset % WORD / GRAIN)), Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_never_overlap_and_all_come_back() {
        let (words, mut random) = ([const { AtomicU64::new(0) }; WORDS], fastrand::Rng::with_seed(1));
        let (pool, mut taken) = (Pool::new(&words, 3 * WORD), Vec::<(usize, usize)>::new());
        for _ in 0..10_000 {
            let len = 1 + (random.usize(..WORD) >> random.u32(..6));
            match pool.take(len) {
                Some(offset) => {
                    assert!(offset + len <= 3 * WORD);
                    assert!(taken.iter().all(|&(other, its)| other + its <= offset || offset + len <= other));
                    taken.push((offset, len));
                }
                None => {
                    let (offset, len) = taken.swap_remove(random.usize(..taken.len()));
                    pool.give_back(offset, len);
                }
            }
        }
        taken.into_iter().for_each(|(offset, len)| pool.give_back(offset, len));
        let places = [WORD + 1, WORD, WORD, WORD, 1].map(|len| pool.take(len));
        assert_eq!(places, [None, Some(0), Some(WORD), Some(2 * WORD), None]);
    }
}
