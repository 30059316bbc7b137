//! A job's shared memory on one host: an inbox for each rank, and then whatever anyone allocates.
//!
//! The file is sparse and vast, so allocation mostly just moves a counter. But `ulimit -f` can make it small, so
//! the offsets of regions are used again.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tutti_sys::limits::{self, Resource};
use tutti_sys::memory::{self, Mapping, page_size};

use crate::cells::Cells;
use crate::cores::Cores;
use crate::doorbell::DoorbellWord;
use crate::endpoint::ChannelList;
use crate::free_list::FreeList;
use crate::home::RankEntry;
use crate::overflow::Overflow;
use crate::pool::Pools;
use crate::shared_copy::SharedCopy;
use crate::slots::Layout;
use tutti_sys::machine;
use tutti_transport::SHARDS;

const CAPACITY: u64 = 1 << 60;

#[repr(C, align(128))]
struct Preamble {
    ranks: AtomicU32,
    local_ranks: AtomicU32,
    /// How many of the local ranks have come.
    arrivals: AtomicU32,
    is_oversubscribed: FirstAnswer,
    has_gpu: FirstAnswer,
    /// That of the local rank that made it, and whether any has another, for want of a common network namespace.
    machine: AtomicU64,
    is_partitioned: AtomicBool,
    job_words: [AtomicU64; 2],
    /// The offset of the pools, or 0 if there are none.
    pools: AtomicU64,
    allocated: AtomicU64,
    /// The bytes of the regions that the program has been promised.
    reserved: AtomicU64,
    /// The offset of the slots, or 0 if there are none.
    slots: AtomicU64,
    cores: Cores,
}

/// The answer of the first rank to ask a question, which all others then take. It is 0 until then, 1 for no and 2 for yes.
#[repr(transparent)]
struct FirstAnswer(AtomicU32);

impl FirstAnswer {
    fn get_or(&self, answer: impl FnOnce() -> bool) -> bool {
        if self.0.load(Relaxed) == 0 {
            _ = self.0.compare_exchange(0, 1 + u32::from(answer()), Relaxed, Relaxed);
        }
        self.0.load(Relaxed) == 2
    }
}

/// What the others need to know about one process.
#[repr(C, align(128))]
pub struct Inbox {
    pub doorbell: DoorbellWord,
    pub channels: ChannelList,
    /// The name of the socket that must be woken as well, or 0.
    pub wake_socket: AtomicU64,
    /// In its own namespace. It is 0 until the process has come.
    pub pid: AtomicU32,
    /// Whether its end would now be a clean one.
    pub finished: AtomicBool,
    /// Whether it may never release some publications.
    pub has_abandoned: AtomicBool,
    /// Whether some survivor knows it to have died, so that it releases none.
    pub is_dead: AtomicBool,
    /// A random word, and where a copy lies in the process's private memory. Finding it there proves that `pid`
    /// means the same process to the reader, and that its memory can be read.
    pub proof: AtomicU64,
    pub proof_address: AtomicU64,
    pub overflow: Overflow,
    pub cpus: RankEntry,
    pub shared_copy: CachePadded<SharedCopy>,
    pub cells: CachePadded<Cells>,
    /// Whether it has given up its core inside MPI, and so will take frames when it runs again.
    pub is_waiting: CachePadded<AtomicBool>,
}

/// Kept off the lines that senders read, because it is written often.
#[repr(C, align(128))]
pub struct CachePadded<T>(pub T);

pub struct Segment {
    file: File,
    capacity: u64,
    front: Mapping,
    free_list: Mutex<FreeList>,
}

impl Segment {
    pub fn create(ranks: u32, local_ranks: u32, job_words: [u64; 2]) -> io::Result<Self> {
        let file = memory::file("tutti")?;
        file.set_len(CAPACITY.min(limits::soft(Resource::Fsize)))?;
        let segment = Self::map_front(file, ranks)?;
        segment.preamble().ranks.store(ranks, Relaxed);
        segment.preamble().local_ranks.store(local_ranks, Relaxed);
        segment.preamble().machine.store(machine(), Relaxed);
        segment
            .preamble()
            .job_words
            .iter()
            .zip(job_words)
            .for_each(|(word, value)| word.store(value, Relaxed));
        segment.allocate(Self::front_len(ranks))?;
        // Each shard has pools and slots of its own, behind the main engine's.
        let engines = if segment.is_limited() { 1 } else { 1 + u64::from(SHARDS) };
        if let Some(len) = Pools::len(local_ranks)
            && len as u64 <= segment.capacity.min(limits::soft(Resource::As)) / 4
        {
            segment.preamble().pools.store(segment.take_offset(engines * len as u64)?, Relaxed);
        }
        // They are sparse, but must not take the addresses or offsets that a small `ulimit` leaves for the program and the rings.
        let len = Layout { ranks: local_ranks as usize }.len() as u64;
        if local_ranks > 2 && len <= segment.capacity.min(limits::soft(Resource::As)) / 16 {
            segment.preamble().slots.store(segment.take_offset(engines * len)?, Relaxed);
        }
        Ok(segment)
    }

    pub fn open(file: OwnedFd) -> io::Result<Self> {
        let preamble_only = Self::map_front(file.into(), 0)?;
        let ranks = preamble_only.ranks();
        Self::map_front(preamble_only.file, ranks)
    }

    fn map_front(file: File, ranks: u32) -> io::Result<Self> {
        let (capacity, len) = (file.metadata()?.len(), Self::front_len(ranks));
        fits(len as u64, capacity)?;
        Ok(Self { front: Mapping::new(&file, 0, len)?, file, capacity, free_list: Mutex::default() })
    }

    fn front_len(ranks: u32) -> usize {
        size_of::<Preamble>() + ranks as usize * size_of::<Inbox>()
    }

    fn preamble(&self) -> &Preamble {
        // SAFETY: the mapping starts with a preamble, which is all atomics and valid when zeroed.
        unsafe { &*self.front.base().cast() }
    }

    pub fn ranks(&self) -> u32 {
        self.preamble().ranks.load(Relaxed)
    }

    /// How many of the ranks are on this host. The inboxes of the others are never touched.
    pub fn local_ranks(&self) -> u32 {
        self.preamble().local_ranks.load(Relaxed)
    }

    /// The words that it was created with.
    pub fn job_words(&self) -> [u64; 2] {
        self.preamble().job_words.each_ref().map(|word| word.load(Relaxed))
    }

    /// Counts this process among the local ranks that have come.
    pub fn arrive(&self) {
        let preamble = self.preamble();
        preamble.is_partitioned.fetch_or(preamble.machine.load(Relaxed) != machine(), Relaxed);
        preamble.arrivals.fetch_add(1, AcqRel);
    }

    /// Whether all local ranks have come.
    pub fn is_full(&self) -> bool {
        self.preamble().arrivals.load(Acquire) >= self.local_ranks()
    }

    /// Whether some local ranks cannot reach each other's abstract sockets.
    pub fn is_partitioned(&self) -> bool {
        self.preamble().is_partitioned.load(Relaxed)
    }

    /// Whether the local ranks outnumber their cores. All must agree on this, so the first answer stands.
    pub fn is_oversubscribed(&self) -> bool {
        self.preamble().is_oversubscribed.get_or(|| {
            if !self.is_full() {
                self.cores().contribute_for_absent();
            }
            self.local_ranks() > self.cores().count()
        })
    }

    /// As [`SharedMemory::has_gpu`](crate::SharedMemory::has_gpu).
    pub fn has_gpu(&self, look: fn() -> bool) -> bool {
        self.preamble().has_gpu.get_or(look)
    }

    /// Whether `ulimit -f` has made it smaller.
    pub fn is_limited(&self) -> bool {
        self.capacity < CAPACITY
    }

    /// The offset of the local ranks' slots, if they have any.
    pub fn slots(&self) -> Option<u64> {
        Some(self.preamble().slots.load(Relaxed)).filter(|&offset| offset != 0)
    }

    pub fn cores(&self) -> &Cores {
        &self.preamble().cores
    }

    /// The offset of the local ranks' pools, unless they are few, or a `ulimit` leaves too little room for them.
    pub fn pools(&self) -> Option<u64> {
        Some(self.preamble().pools.load(Relaxed)).filter(|&offset| offset != 0)
    }

    pub fn inbox(&self, rank: u32) -> &Inbox {
        assert!(rank < self.ranks());
        // SAFETY: the mapping holds an inbox for each rank; they are all atomics and valid when zeroed.
        unsafe { &*self.front.base().add(Self::front_len(rank)).cast() }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn reserved(&self) -> &AtomicU64 {
        &self.preamble().reserved
    }

    /// The offset of `len` fresh, zeroed bytes, which usually take no memory until they are touched.
    pub fn allocate(&self, len: usize) -> io::Result<u64> {
        let whole_pages = len.next_multiple_of(page_size()) as u64;
        let offset = self.take_offset(whole_pages)?;
        memory::commit(self.file(), offset, whole_pages).inspect_err(|_| self.recycle(offset, len))?;
        Ok(offset)
    }

    fn free_list(&self) -> MutexGuard<'_, FreeList> {
        self.free_list.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_offset(&self, len: u64) -> io::Result<u64> {
        if let Some(offset) = self.free_list().take(len) {
            return Ok(offset);
        }
        let end = |offset: u64| offset.checked_add(len).filter(|&end| end <= self.capacity);
        self.preamble().allocated.fetch_update(Acquire, Relaxed, end).map_err(|_| exhausted(self.capacity))
    }

    pub fn map(&self, offset: u64, len: usize) -> io::Result<Mapping> {
        fits(offset.saturating_add(len as u64), self.capacity)?;
        Mapping::new(self.file(), offset, len)
    }

    /// Gives an allocation's memory back to the system, but not its offset, which for a channel must stay unique.
    pub fn release(&self, offset: u64, len: usize) {
        // If this fails the memory merely stays until the job ends.
        let _ = self.erase(offset, len);
    }

    /// Gives back an allocation's memory and its offset.
    pub fn recycle(&self, offset: u64, len: usize) {
        let Ok(end) = self.erase(offset, len) else { return };
        // At the very end it can go back to the counter, where any process finds it.
        self.free_list().add(offset..end, |whole| {
            self.preamble().allocated.compare_exchange(whole.end, whole.start, Release, Relaxed).is_ok()
        });
    }

    /// Makes an allocation fresh again, and tells where it ends.
    fn erase(&self, offset: u64, len: usize) -> io::Result<u64> {
        let len = len.next_multiple_of(page_size()) as u64;
        memory::punch_hole(&self.file, offset, len)?;
        Ok(offset + len)
    }
}

fn fits(end: u64, capacity: u64) -> io::Result<()> {
    if end <= capacity { Ok(()) } else { Err(exhausted(capacity)) }
}

fn exhausted(capacity: u64) -> io::Error {
    io::Error::other(format!("the job's shared memory is limited to {capacity} bytes; see `ulimit -f`"))
}
