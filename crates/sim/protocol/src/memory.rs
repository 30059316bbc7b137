//! The memory that ranks and coordinator share: a mailbox for each rank, and a count of those that run.
//!
//! A mailbox belongs to its rank while that runs, and else to the coordinator. The last rank to stop wakes the
//! coordinator, so a round of many ranks costs one hand-off for each, and one more.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use memmap2::{MmapOptions, MmapRaw};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tutti_sys::limits::{self, Resource};
use tutti_sys::{fd, futex, process};

use crate::pool::{self, Pool};
use crate::store::CAPACITY;
use crate::{Store, StoredPayload, Waiter};

/// The distance between mailboxes. Only the pages that are used take memory.
const STRIDE: usize = 64 << 10;

/// How long the coordinator waits before it checks on the job.
const TICK: Duration = Duration::from_millis(20);

/// What a rank is doing.
const STOPPED: u32 = 0;
const RUNNING: u32 = 1;
const ASLEEP: u32 = 2;

#[repr(C)]
struct Control {
    ranks: AtomicU32,
    running: AtomicU32,
    coordinator_sleeps: AtomicBool,
    /// How many ranks ask to rejoin.
    rejoining: AtomicU32,
    /// What the monotonic clock shows at virtual time 0, in nanoseconds.
    epoch: AtomicU64,
    store_end: AtomicU64,
    pool: [AtomicU64; pool::WORDS],
}

/// What stands before a mailbox's bytes.
#[repr(C)]
struct Mailbox {
    state: AtomicU32,
    pid: AtomicU32,
    is_rejoining: AtomicBool,
    len: AtomicU64,
    /// Where in the store the bytes are, if they do not fit here. Else 0.
    overflow: AtomicU64,
}

/// A process's view of a simulation's memory.
pub struct SimulationMemory {
    file: File,
    mapping: MmapRaw,
    /// The store's pool, which follows the mailboxes.
    pooled: MmapRaw,
}

impl SimulationMemory {
    /// Makes one, in which every rank counts as running.
    pub fn create(ranks: u32) -> io::Result<Self> {
        if limits::soft(Resource::Fsize) < CAPACITY {
            return Err(io::Error::other("a simulation needs `ulimit -f unlimited`"));
        }
        let file = tutti_sys::memory::file("tutti-simulation")?;
        file.set_len(CAPACITY)?;
        let memory = Self::map(file, ranks)?;
        memory.control().ranks.store(ranks, Relaxed);
        memory.control().running.store(ranks, Relaxed);
        (0..ranks).for_each(|rank| memory.mailbox(rank).state.store(RUNNING, Relaxed));
        memory.control().store_end.store((memory.mapping.len() + memory.pooled.len()) as u64, Relaxed);
        Ok(memory)
    }

    /// What the user's other processes can open it by, while this one lives.
    pub fn path(&self) -> String {
        fd::path_for_others(&self.file)
    }

    /// Opens it, and takes a rank's mailbox for this process.
    pub fn enter(path: &Path, rank: u32, ranks: u32) -> io::Result<Self> {
        let memory = Self::map(File::options().read(true).write(true).open(path)?, ranks)?;
        let take =
            || memory.mailbox(rank).pid.compare_exchange(0, std::process::id(), Relaxed, Relaxed).is_ok();
        if memory.file.metadata()?.len() != CAPACITY
            || memory.control().ranks.load(Relaxed) != ranks
            || !take()
        {
            return Err(io::Error::other("its processes are fixed, with one MPI program for each rank"));
        }
        Ok(memory)
    }

    fn map(file: File, ranks: u32) -> io::Result<Self> {
        let mapping = MmapOptions::new().len((1 + ranks as usize) * STRIDE).map_raw(&file)?;
        let pooled = MmapOptions::new().offset(mapping.len() as u64).len(pool::size(ranks)).map_raw(&file)?;
        Ok(Self { file, mapping, pooled })
    }

    fn control(&self) -> &Control {
        // SAFETY: the mapping starts with it, and it is all atomics.
        unsafe { &*self.mapping.as_ptr().cast() }
    }

    fn place(&self, rank: u32) -> *mut u8 {
        let offset = (1 + rank as usize) * STRIDE;
        assert!(offset < self.mapping.len());
        self.mapping.as_mut_ptr().wrapping_add(offset)
    }

    fn mailbox(&self, rank: u32) -> &Mailbox {
        // SAFETY: it lies within the mapping, and is all atomics.
        unsafe { &*self.place(rank).cast() }
    }

    /// Where long payloads wait.
    pub fn store(&self) -> Store<'_> {
        let (Self { file, pooled, .. }, Control { store_end, pool, .. }) = (self, self.control());
        Store { file, end: store_end, pool: Pool::new(pool, pooled.len()), pooled }
    }

    /// Each rank raises this to what its clock shows as it joins, so that no clock goes back.
    pub fn epoch(&self) -> &AtomicU64 {
        &self.control().epoch
    }

    /// Fills a mailbox, which must be the caller's at present.
    pub fn write(&self, rank: u32, message: &impl Serialize) -> io::Result<()> {
        let bytes = postcard::to_extend(message, Vec::with_capacity(512)).map_err(io::Error::other)?;
        let overflow = if bytes.len() <= STRIDE - size_of::<Mailbox>() {
            // SAFETY: they fit, and nobody else uses the mailbox now.
            unsafe { self.place(rank).add(size_of::<Mailbox>()).copy_from(bytes.as_ptr(), bytes.len()) };
            0
        } else {
            self.store().put_unpooled(&bytes[..])?
        };
        self.mailbox(rank).len.store(bytes.len() as u64, Relaxed);
        self.mailbox(rank).overflow.store(overflow, Relaxed);
        Ok(())
    }

    /// Empties a mailbox, which must be the caller's at present.
    pub fn read<T: DeserializeOwned>(&self, rank: u32) -> io::Result<T> {
        let len = self.mailbox(rank).len.load(Relaxed) as usize;
        let decode = |bytes: &[u8]| postcard::from_bytes(bytes).map_err(io::Error::other);
        match self.mailbox(rank).overflow.load(Relaxed) {
            // SAFETY: the range lies within the mailbox, which nobody else uses now.
            0 => decode(unsafe {
                let bytes = self.place(rank).add(size_of::<Mailbox>());
                std::slice::from_raw_parts(bytes, len.min(STRIDE - size_of::<Mailbox>()))
            }),
            offset => decode(self.store().take(StoredPayload::Stored { offset, len })?.bytes()),
        }
    }
}

/// A rank's side.
impl SimulationMemory {
    /// Gives the mailbox to the coordinator.
    pub fn submit(&self, rank: u32) {
        let Control { running, coordinator_sleeps, .. } = self.control();
        self.mailbox(rank).state.store(STOPPED, Relaxed);
        if running.fetch_sub(1, SeqCst) == 1 && coordinator_sleeps.load(SeqCst) {
            self.wake_coordinator();
        }
    }

    /// Asks to run again, after having left.
    pub fn ask_to_rejoin(&self, rank: u32) {
        self.mailbox(rank).is_rejoining.store(true, Relaxed);
        self.control().rejoining.fetch_add(1, Release);
    }

    /// Sleeps until the mailbox has come back.
    pub fn await_release(&self, rank: u32, waiter: &mut Waiter) {
        let state = &self.mailbox(rank).state;
        let sleep = || {
            while state.compare_exchange(STOPPED, ASLEEP, Acquire, Acquire) != Err(RUNNING) {
                futex::wait(state, ASLEEP, Duration::MAX);
            }
        };
        waiter.wait(|| state.load(Acquire) == RUNNING, sleep);
    }
}

/// The coordinator's side.
impl SimulationMemory {
    /// Begins a round. Each of so many ranks must then be [released](Self::release).
    pub fn begin_round(&self, ranks: u32) {
        self.control().running.store(ranks, Relaxed);
    }

    /// Gives a rank its mailbox back.
    pub fn release(&self, rank: u32) {
        let state = &self.mailbox(rank).state;
        if state.swap(RUNNING, AcqRel) == ASLEEP {
            futex::wake(state);
        }
    }

    /// Waits a moment at most for the round to end, and tells whether it has.
    pub fn await_round(&self, waiter: &mut Waiter) -> bool {
        let Control { running, coordinator_sleeps, .. } = self.control();
        let sleep = || {
            coordinator_sleeps.store(true, SeqCst);
            if let count @ 1.. = running.load(SeqCst) {
                futex::wait(running, count, TICK);
            }
            coordinator_sleeps.store(false, Relaxed);
        };
        waiter.wait(|| running.load(Acquire) == 0, sleep);
        running.load(Acquire) == 0
    }

    /// Ends [`Self::await_round`] early.
    pub fn wake_coordinator(&self) {
        futex::wake(&self.control().running);
    }

    /// The ranks that have asked to rejoin since the last call.
    pub fn take_rejoining(&self) -> Vec<u32> {
        let ranks = if self.control().rejoining.swap(0, Acquire) > 0 {
            self.control().ranks.load(Relaxed)
        } else {
            0
        };
        (0..ranks).filter(|&rank| self.mailbox(rank).is_rejoining.swap(false, Relaxed)).collect()
    }

    /// Submits in place of a rank that should be running but has died, and tells whether it is such a one. The round has
    /// so many `ranks`. Once one of them has submitted, a rank that has not joined never will.
    pub fn submit_for_dead(&self, rank: u32, ranks: u32) -> bool {
        let Mailbox { state, pid, .. } = self.mailbox(rank);
        let is_due = self.control().running.load(Acquire) < ranks || pid.load(Relaxed) != 0;
        let is_dead = is_due && !self.is_alive(rank) && state.load(Acquire) == RUNNING;
        if is_dead {
            self.submit(rank);
        }
        is_dead
    }

    /// Whether a rank has joined, and its process has not ended.
    pub fn is_alive(&self, rank: u32) -> bool {
        process::exists(self.mailbox(rank).pid.load(Relaxed))
    }
}
