//! The control words that each rank of a window has beside its data. All of them start as zero.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

pub use crate::sync::SpinLock;
use crate::sync::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicUsize};

/// What `MPI_Win_lock` can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockType {
    /// `MPI_LOCK_SHARED`
    Shared = 1,
    /// `MPI_LOCK_EXCLUSIVE`
    Exclusive,
}

/// The lock of `MPI_Win_lock`. Its words, and each [`PeerWords::wants`] and [`PeerWords::holds`], change only under its spin lock.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Lock {
    pub spin_lock: SpinLock,
    /// How many share it, or -1 while it is held exclusively.
    pub holders: AtomicI32,
    /// How many wait for it.
    pub waiters: AtomicU32,
}

#[derive(Default)]
#[repr(C)]
pub struct Words {
    /// Held during every accumulate to this rank, which makes those of any size and type atomic to each other.
    pub accumulating: SpinLock,
    pub lock: Lock,
    /// How many origins have called `MPI_Win_complete` in this exposure epoch.
    pub completed: AtomicU32,
    /// Whether this rank has freed the window, in a fault-tolerant job.
    pub is_freed: AtomicBool,
    pub attached: Published,
}

/// Some of the regions that are attached to a dynamic window, so that an origin can check an access itself.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Published {
    spin_lock: SpinLock,
    /// The start and end of each, or zeros.
    regions: [[AtomicUsize; 2]; 15],
}

impl Published {
    /// Replaces the region that starts at an address, if there is one. A vacant place is `0..0`.
    pub fn replace(&self, start: usize, new: Range<usize>) {
        self.spin_lock.hold(|| {
            if let Some([start, end]) = self.regions.iter().find(|it| it[0].load(Relaxed) == start) {
                start.store(new.start, Relaxed);
                end.store(new.end, Relaxed);
            }
        });
    }

    /// Whether one region holds all of some bytes.
    pub fn holds(&self, address: usize, len: usize) -> bool {
        let holds = |[start, end]: &[AtomicUsize; 2]| {
            start.load(Relaxed) <= address && len <= end.load(Relaxed).saturating_sub(address)
        };
        self.spin_lock.hold(|| self.regions.iter().any(holds))
    }
}

/// The words that a rank has for each other rank.
#[derive(Default)]
#[repr(C)]
pub struct PeerWords {
    /// The [`LockType`] that the other waits for here, or 0.
    pub wants: AtomicU8,
    /// The one that it holds, or 0.
    pub holds: AtomicU8,
    /// The other's lock has been given to this rank.
    pub granted: AtomicBool,
    /// The other has called `MPI_Win_post` for this rank.
    pub posted: AtomicBool,
}

/// The address of one rank's [`Words`], which a [`PeerWords`] for each rank follows.
#[derive(Clone, Copy)]
pub struct Control {
    words: NonNull<Words>,
    ranks: u32,
}

impl Control {
    pub const ALIGNMENT: usize = align_of::<Words>();

    /// The bytes of one rank's words.
    pub fn len(ranks: u32) -> usize {
        (size_of::<Words>() + ranks as usize * size_of::<PeerWords>()).next_multiple_of(Self::ALIGNMENT)
    }

    /// # Safety
    /// `address` is aligned, and [`Self::len`] bytes there are zeroed at first and outlive every use.
    pub unsafe fn at(address: *mut u8, ranks: u32) -> Self {
        Self { words: NonNull::new(address.cast()).expect("memory is never at null"), ranks }
    }

    #[inline(always)]
    pub fn words(&self) -> &Words {
        // SAFETY: the maker vouched for the memory, and it holds only atomics.
        unsafe { self.words.as_ref() }
    }

    pub fn peers(&self) -> &[PeerWords] {
        // SAFETY: as for `words`.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().add(1).cast(), self.ranks as usize) }
    }
}
