//! A fabric's own reads, writes and atomics, on memory that stays registered.

use std::sync::{Arc, OnceLock};

use crate::{Peer, RemoteKey};

/// A word of 4 or 8 bytes, as it lies in memory. A shorter one is at the start.
pub type Word = [u8; 8];

/// What is done to an aligned word, whose old value is fetched. It is atomic only to others of its kind and length.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub enum Atomic {
    Read,
    Swap(Word),
    /// As an integer that wraps.
    Add(Word),
    CompareAndSwap {
        new: Word,
        expected: Word,
    },
}

/// What is done to a peer's memory.
#[derive(Clone, Copy)]
pub enum Access {
    /// It is copied to this buffer.
    Read(*mut u8),
    /// This buffer is copied to it.
    Write(*const u8),
    /// It is one word.
    Atomic(Atomic),
}

/// Tells when an access has ended, both here and in the peer's memory.
#[derive(Clone, Default)]
pub struct Completion(Arc<OnceLock<Word>>);

impl Completion {
    /// `None` until then. Only an atomic has a word to give.
    pub fn get(&self) -> Option<Word> {
        self.0.get().copied()
    }

    /// Ends the access.
    pub fn set(&self, fetched: Word) {
        self.0.set(fetched).expect("an access ends once");
    }
}

/// What a fabric can do for windows.
#[derive(Clone, Copy)]
pub struct WindowSupport {
    /// A read or write is better than messages from this length on, which is `usize::MAX` if it never is.
    pub shortest: usize,
    /// Whether there are atomics.
    pub has_atomics: bool,
}

/// Access to the windows of the ranks of this process's job, its own included. Accesses have no order.
pub trait RemoteWindows {
    /// What it can do.
    fn support(&self) -> WindowSupport;

    /// Lets any peer that is told the key access some bytes, if that is possible for these.
    ///
    /// # Safety
    /// They are at least one, and stay mapped until they are deregistered.
    unsafe fn register_window(&mut self, bytes: *mut u8, len: usize) -> Option<RemoteKey>;

    /// Undoes [`Self::register_window`].
    fn deregister_window(&mut self, key: RemoteKey);

    /// Starts an access to the first `len` bytes at a key, which are at least one.
    ///
    /// # Safety
    /// The fabric knows the peer, the bytes lie in its window, and the buffer has as many until the access has ended.
    unsafe fn access(&mut self, peer: Peer, key: RemoteKey, len: usize, access: Access) -> Completion;
}
