//! The ranks that have died or left in a fault-tolerant launch, in memory that an agent shares with the ranks of its host.
//!
//! Only the agent writes, and only at the end. So a rank learns of a death by one load, and can sleep until the next.

use std::fs::File;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use tutti_sys::futex;
use tutti_sys::memory::{self, Mapping};

use crate::RankId;

/// The most entries in one launch.
pub(crate) const MAX_ENTRIES: usize = 1 << 21;

/// How a rank has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It had not finalized MPI, or a signal has killed it.
    Died,
    /// It has finalized and exited.
    Left,
}

const LEFT: u32 = 1 << 31;

#[repr(C)]
struct Words {
    len: AtomicU32,
    /// A job's number above a rank, and [`LEFT`].
    entries: [AtomicU64; MAX_ENTRIES],
}

/// One process's view of its host's log.
pub struct DeathLog(Mapping);

impl DeathLog {
    /// An empty one, and the file that ranks [open](Self::open).
    pub(crate) fn create() -> io::Result<(Self, File)> {
        let file = memory::file("tutti-deaths")?;
        file.set_len(size_of::<Words>() as u64)?;
        Ok((Self::open(&file)?, file))
    }

    /// Maps the one that an agent has sent.
    pub fn open(file: &File) -> io::Result<Self> {
        if file.metadata()?.len() != size_of::<Words>() as u64 {
            return Err(io::Error::other("it is of another version of Tutti"));
        }
        Mapping::new(file, 0, size_of::<Words>()).map(Self)
    }

    #[inline]
    fn words(&self) -> &Words {
        // SAFETY: the mapping is so long, and holds only atomics.
        unsafe { &*self.0.base().cast() }
    }

    /// How many entries it has.
    #[inline]
    pub fn count(&self) -> u32 {
        self.words().len.load(Acquire)
    }

    /// Its entries, but for the first so many.
    pub fn since(&self, count: u32) -> impl ExactSizeIterator<Item = (RankId, Fate)> {
        let words = self.words().entries[count as usize..self.count() as usize].iter();
        words.map(|word| word.load(Relaxed)).map(|word| {
            let fate = if word as u32 & LEFT == 0 { Fate::Died } else { Fate::Left };
            (RankId { job: (word >> 32) as u32, rank: word as u32 & !LEFT }, fate)
        })
    }

    /// Sleeps while [`Self::count`] gives this number.
    pub fn await_more(&self, count: u32) {
        while self.count() == count {
            futex::wait(&self.words().len, count, Duration::MAX);
        }
    }

    /// The head sees to it that there is room.
    pub(crate) fn append(&self, ranks: &[RankId], fate: Fate) {
        let (words, count) = (self.words(), self.count());
        for (word, &RankId { job, rank }) in words.entries[count as usize..].iter().zip(ranks) {
            word.store(
                u64::from(job) << 32 | u64::from(if fate == Fate::Left { rank | LEFT } else { rank }),
                Relaxed,
            );
        }
        words.len.store(count + ranks.len() as u32, Release);
        futex::wake(&words.len);
    }
}
