//! How a slot passes from its writer to its readers, and back.
//!
//! The writer stores the stamp last, and a reader that sees it may read the rest. The reader then flips the slot's bit in
//! its *receipts* for that writer, a word in the reader's own memory. So releasing moves no cache line, and one look at a
//! reader's receipts frees many slots at once.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicU64, UnsafeCell};

/// The start of a slot.
#[repr(C)]
pub struct Header<T> {
    pub stamp: AtomicU64,
    pub contents: UnsafeCell<T>,
}

impl<T: Copy> Header<T> {
    /// # Safety
    /// The caller is the slot's writer, and all readers of the last publication in it have released that.
    #[inline(always)]
    pub unsafe fn publish(&self, stamp: u64, contents: T) {
        // SAFETY: nobody reads before the stamp is stored.
        self.contents.with_mut(|place| unsafe { place.write(contents) });
        self.stamp.store(stamp, Release);
    }

    #[inline(always)]
    pub fn has(&self, stamp: u64) -> bool {
        self.stamp.load(Acquire) == stamp
    }

    /// # Safety
    /// The caller has seen the stamp of a publication that is for it, and has not released that.
    #[inline(always)]
    pub unsafe fn read(&self) -> T {
        // SAFETY: the writer leaves it alone until then.
        self.contents.with(|place| unsafe { place.read() })
    }
}

/// What one reader has released of one writer's slots. A slot's bit is the exclusive or of its bits in the two words.
#[derive(Default)]
#[repr(C)]
pub struct Receipts {
    /// Only the reader's engine with the same number as the writer's writes this.
    own: AtomicU64,
    /// Its other engines write this.
    guests: AtomicU64,
}

impl Receipts {
    #[inline(always)]
    pub fn release(&self, slot: u32) {
        self.own.store(self.own.load(Relaxed) ^ 1 << slot, Release);
    }

    pub fn release_as_guest(&self, slot: u32) {
        self.guests.fetch_xor(1 << slot, Release);
    }
}

/// A writer's own account of one reader.
#[derive(Default)]
pub struct Unreleased {
    /// A bit for each slot that the reader may still be reading.
    slots: u64,
    /// Its receipts, as they were last seen.
    seen: u64,
}

impl Unreleased {
    #[inline(always)]
    pub fn add(&mut self, slot: u32) {
        self.slots |= 1 << slot;
    }

    /// The reader has not released the slot by the last [update](Self::update), and never will.
    pub fn remove(&mut self, slot: u32) {
        self.slots &= !(1 << slot);
    }

    /// Looks at the reader's receipts, and gives the slots that it still has.
    #[inline]
    pub fn update(&mut self, receipts: &Receipts) -> u64 {
        if self.slots != 0 {
            let now = receipts.own.load(Acquire) ^ receipts.guests.load(Acquire);
            self.slots &= !(now ^ std::mem::replace(&mut self.seen, now));
        }
        self.slots
    }
}
