//! The part of a window that threads may use without the lock: its targets, and its epochs.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use tutti_engine::RankMap;
use tutti_error::{Error, Result, error};
use tutti_objects::{Comm, SpinLock};
use tutti_transport::Peer;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use crate::attached::Attached;
use crate::control::Control;
use crate::epoch::{Epoch, TargetEpoch};
use crate::message::Messaging;
use crate::signal::Signal;
use crate::{Flavor, Part};

/// A cell for a value of one byte. It orders nothing: a program must order its accesses and their synchronization calls.
pub struct AtomicCell<T>(AtomicU8, PhantomData<T>);

impl<T: IntoBytes + TryFromBytes + Immutable> AtomicCell<T> {
    pub fn new(value: T) -> Self {
        Self(AtomicU8::new(value.as_bytes()[0]), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        T::try_read_from_bytes(&[self.0.load(Relaxed)]).expect("it has been set to such a value")
    }

    /// This spares the check that [`Self::get`] makes.
    #[inline(always)]
    pub fn is(&self, value: T) -> bool {
        self.0.load(Relaxed) == value.as_bytes()[0]
    }

    #[inline(always)]
    pub fn set(&self, value: T) {
        self.0.store(value.as_bytes()[0], Relaxed);
    }
}

/// What this process knows of one rank.
pub struct Target {
    pub part: Part,
    /// The bytes that it exposes, mapped or not.
    pub size: usize,
    /// Where the user's memory starts in its own address space.
    pub address: u64,
    pub is_mapped: bool,
    /// Its control words, if they are mapped. They can be though its data is not.
    pub control: Option<Control>,
    pub access: AtomicCell<TargetEpoch>,
    /// The number that its dispatcher knows the window by.
    pub id: u32,
}

// SAFETY: its addresses are of memory that other processes use at the same time, as other threads then may.
#[expect(unsafe_code)]
unsafe impl Sync for Target {}

/// The ranks of a window. It has cache lines of its own, which only synchronization calls and an epoch's first access write.
#[repr(align(128))]
pub struct Targets {
    ranks: Box<[Target]>,
    /// The access epoch that this process is in.
    pub(crate) epoch: AtomicCell<Epoch>,
    /// Whether anything has been issued since the last fence.
    pub(crate) issued: AtomicCell<bool>,
    /// Whether accumulates go by the fabric's atomics, even to this rank.
    pub(crate) has_fabric_atomics: AtomicCell<bool>,
    /// The shortest put or get that the fabric may do itself.
    pub(crate) shortest_by_fabric: AtomicUsize,
    /// The call that made the window.
    pub flavor: Flavor,
    /// Present if the other ranks are reached by messages.
    pub(crate) messaging: Option<Messaging>,
    /// This process's rank.
    pub(crate) me: u32,
    peers: RankMap,
    /// The number of the shard that threads may wait in, and that takes its messages.
    pub shard: Option<u8>,
    /// Whether threads may open and close epochs without the library's lock. Until then `open` needs no lock of its own.
    has_threads: AtomicBool,
    open: SpinLock<OpenEpochs>,
    attached: SpinLock<Attached>,
}

/// What is left to do for a rank once a signal has been delivered.
#[derive(Clone, Copy)]
pub(crate) enum Notify {
    /// Its words are not mapped here, so it needs this signal as a message.
    Send(Signal),
    /// It may be asleep.
    Ring,
}

/// What else there is to know of the epochs that are open.
#[derive(Default)]
pub(crate) struct OpenEpochs {
    /// How many ranks `MPI_Win_lock` has locked.
    pub locks: u32,
    /// The targets of `MPI_Win_start`.
    pub started: Vec<u32>,
    /// The origins of `MPI_Win_post`, until the exposure epoch ends.
    pub origins: Option<Vec<u32>>,
}

impl Targets {
    pub(crate) fn new(
        ranks: Box<[Target]>,
        comm: &Comm,
        flavor: Flavor,
        shard: Option<u8>,
        messaging: Option<Messaging>,
    ) -> Self {
        Self {
            ranks,
            epoch: AtomicCell::new(Epoch::Closed),
            issued: AtomicCell::new(false),
            has_fabric_atomics: AtomicCell::new(false),
            shortest_by_fabric: AtomicUsize::new(usize::MAX),
            flavor,
            messaging,
            me: comm.rank,
            peers: comm.group.rank_map.clone(),
            shard,
            has_threads: AtomicBool::new(false),
            open: SpinLock::default(),
            attached: SpinLock::default(),
        }
    }

    /// The process with a rank.
    pub fn peer(&self, rank: u32) -> Peer {
        self.peers.peer(rank)
    }

    /// This rank's memory.
    pub(crate) fn own(&self) -> &Part {
        &self[self.me as usize].part
    }

    /// Gives a rank a signal. `from` is this rank or, where all words are mapped, a rank whose lock this one is passing on.
    pub(crate) fn deliver(&self, from: u32, to: u32, signal: Signal, notify: &mut impl FnMut(u32, Notify)) {
        let Some(control) = self[to as usize].control else { return notify(to, Notify::Send(signal)) };
        for &rank in &control.apply(from, signal) {
            if rank == self.me && rank == from && signal != Signal::Unlock {
                // This very thread has asked for the lock, so nobody need be woken.
                self.control().apply(to, Signal::Granted);
            } else {
                self.deliver(to, rank, Signal::Granted, notify);
            }
        }
        if signal.is_awaited() {
            notify(to, Notify::Ring);
        }
    }

    /// Lends what is attached to a dynamic window.
    #[expect(unsafe_code)]
    pub(crate) fn with_attached<R>(&self, work: impl FnOnce(&mut Attached) -> R) -> R {
        match self.shard {
            Some(_) => self.attached.with(work),
            // SAFETY: only the holder of the library's lock comes here for a window that has no shard.
            None => unsafe { self.attached.with_unlocked(work) },
        }
    }

    /// This rank's control words.
    pub(crate) fn control(&self) -> Control {
        self[self.me as usize].control.expect("a process's own part is mapped")
    }

    /// Whether [`Window::admit_threads`](crate::Window::admit_threads) has been called.
    #[inline(always)]
    pub fn has_threads(&self) -> bool {
        self.has_threads.load(Acquire)
    }

    pub(crate) fn admit_threads(&self) {
        self.has_threads.store(true, Release);
    }

    /// Lends the open epochs, for a step that neither waits nor takes a lock.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub(crate) fn with_open<R>(&self, work: impl FnOnce(&mut OpenEpochs) -> R) -> R {
        // SAFETY: until threads are admitted, which takes the library's lock, every caller holds that.
        if self.has_threads() { self.open.with(work) } else { unsafe { self.open.with_unlocked(work) } }
    }

    #[inline(always)]
    pub(crate) fn of(&self, rank: u32) -> Result<&Target> {
        self.get(rank as usize).ok_or_else(|| self.no_such_rank(rank))
    }

    #[cold]
    fn no_such_rank(&self, rank: u32) -> Error {
        error!(Rank, "the target's rank is {rank}, but the window's ranks are 0 to {}", self.len() - 1)
    }

    #[inline(always)]
    pub(crate) fn is_open(&self, target: &Target) -> bool {
        !target.access.is(TargetEpoch::Closed) || self.epoch.is(Epoch::Fence)
    }

    /// Whether this process has locked a rank.
    #[inline(always)]
    pub fn has_locked(&self, rank: u32) -> bool {
        matches!(self.get(rank as usize), Some(target) if target.access.get().is_passive())
    }

    /// Whether it has locked any.
    pub fn has_locked_any(&self) -> bool {
        matches!(self.epoch.get(), Epoch::Locks | Epoch::LockAll)
    }

    #[inline(always)]
    pub(crate) fn note_issued(&self) {
        if self.issued.is(false) {
            self.issued.set(true);
        }
    }
}

impl Deref for Targets {
    type Target = [Target];

    #[inline(always)]
    fn deref(&self) -> &[Target] {
        &self.ranks
    }
}
