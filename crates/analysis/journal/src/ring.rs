//! The memory that a rank shares with its host's agent: counters, and a ring of encoded records.

use std::cell::UnsafeCell;
use std::fs::File;
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU16, AtomicU32, AtomicU64};
use std::time::Duration;
use std::{io, mem, thread};

use memmap2::MmapRaw;
use serde::{Deserialize, Serialize};
use tutti_gpu::Way;

use crate::routine::Row;
use crate::{At, Record, Routine, monotonic, ticks};

const RING: usize = 256 << 10;

/// How many call sites of a process have their time counted.
const SITES: usize = 4096;

/// About what a record costs its rank, in nanoseconds.
const RECORD_COST: u64 = 250;

/// How long a rank waits for room before it looks again.
const PAUSE: Duration = Duration::from_micros(200);

/// What the ranks record for the tools, beyond the totals that they always get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// The time at each call site.
    pub profile: bool,
    /// Calls and operations.
    pub trace: bool,
    /// With `trace`, what the program does between calls.
    pub intervals: bool,
    /// Operations, and all that the checker needs.
    pub check: bool,
    /// What to vary the order of matching by.
    pub seed: Option<u64>,
}

impl Recording {
    /// Whether a tool needs every operation. A profile takes only as many as cost little.
    #[inline]
    pub fn needs_all(&self) -> bool {
        self.trace || self.check
    }
}

/// What a process has spent on one routine.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Total {
    pub routine: Routine,
    pub calls: u64,
    pub nanoseconds: u64,
    pub bytes: u64,
}

/// What it has spent on one routine at one call site. For short calls, that is an estimate from samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct SiteTotal {
    pub site: u32,
    pub routine: Routine,
    pub nanoseconds: u64,
}

/// The totals of a process, however it has ended. It includes a call that never returned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// From [`Record::Hello`] to the end of its last call or, if it never finalized MPI, to its own.
    pub nanoseconds: u64,
    /// For each routine that it has called.
    pub routines: Vec<Total>,
    /// For its call sites, under `profile`.
    pub sites: Vec<SiteTotal>,
    /// Whether its host had fewer cores than ranks.
    pub shares_cores: bool,
    /// The bytes in a GPU's memory that have gone each [`Way`].
    pub gpu_bytes: [u64; Way::ALL.len()],
}

#[repr(C)]
struct Counter {
    calls: AtomicU64,
    ticks: AtomicU64,
    bytes: AtomicU64,
}

#[repr(C)]
struct SiteCounter {
    /// 0 if it is not in use.
    site: AtomicU32,
    routine: AtomicU16,
    ticks: AtomicU64,
}

#[repr(C, align(128))]
struct CacheAligned<T>(T);

/// All zeros at first. The agent writes the recording options, `zero` and `taken`, and the rank all else.
#[repr(C)]
struct Shared {
    profile: AtomicBool,
    trace: AtomicBool,
    intervals: AtomicBool,
    check: AtomicBool,
    has_seed: AtomicBool,
    seed: AtomicU64,
    /// What this host's monotonic clock read at the launch.
    zero: AtomicI64,
    /// Not 0 if ticks are virtual nanoseconds.
    is_virtual: AtomicU64,
    first_tick: AtomicU64,
    /// When a call last began or ended.
    last_tick: AtomicU64,
    /// If it began, 1 more than the number of its routine.
    open: AtomicU64,
    counters: [Counter; Routine::COUNT],
    gpu_bytes: [AtomicU64; Way::ALL.len()],
    shares_cores: AtomicBool,
    sites: [SiteCounter; SITES],
    written: CacheAligned<AtomicU64>,
    taken: CacheAligned<AtomicU64>,
    ring: UnsafeCell<[u8; RING]>,
}

struct Mapping(MmapRaw);

impl Mapping {
    fn new(file: &File) -> io::Result<Self> {
        let map = MmapRaw::map_raw(file)?;
        let fits = map.len() == size_of::<Shared>();
        if fits { Ok(Self(map)) } else { Err(io::Error::other("the journal is of another version of Tutti")) }
    }
}

impl Deref for Mapping {
    type Target = Shared;

    #[inline(always)]
    fn deref(&self) -> &Shared {
        // SAFETY: the mapping is as large as a `Shared` and more aligned, and all of its fields are cells.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl Shared {
    /// The address of a position in the ring, and how much of `len` bytes lies there before the ring wraps.
    fn contiguous(&self, position: u64, len: usize) -> (*mut u8, usize) {
        let offset = position as usize % RING;
        (self.ring.get().cast::<u8>().wrapping_add(offset), len.min(RING - offset))
    }
}

/// A rank's end. Only one thread may use it at a time.
pub struct Writer {
    shared: Mapping,
    encoded: Vec<u8>,
    cost: u64,
}

impl Writer {
    /// A new journal, and the descriptor from which the agent makes its [`Drain`].
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let file = tutti_sys::memory::file("tutti-journal")?;
        file.set_len(size_of::<Shared>() as u64)?;
        Ok((Self { shared: Mapping::new(&file)?, encoded: Vec::new(), cost: 0 }, file.into()))
    }

    /// Starts the counting at a tick, once there is a drain, and gives the recording options.
    pub fn start(&self, tick: u64, is_virtual: bool) -> Recording {
        let shared = &*self.shared;
        shared.is_virtual.store(is_virtual.into(), Relaxed);
        [&shared.first_tick, &shared.last_tick].into_iter().for_each(|it| it.store(tick, Relaxed));
        let [profile, trace, intervals, check, has_seed] =
            [&shared.profile, &shared.trace, &shared.intervals, &shared.check, &shared.has_seed]
                .map(|it| it.load(Relaxed));
        Recording { profile, trace, intervals, check, seed: has_seed.then(|| shared.seed.load(Relaxed)) }
    }

    /// The real time, as records have it.
    pub fn now(&self) -> u64 {
        monotonic().saturating_add_signed(-self.shared.zero.load(Relaxed))
    }

    /// Notes the start of a call, in case it never returns.
    #[inline(always)]
    pub fn enter(&self, routine: Routine, tick: u64) {
        self.shared.open.store(u64::from(routine.0) + 1, Relaxed);
        self.shared.last_tick.store(tick, Relaxed);
    }

    /// Counts a call.
    #[inline(always)]
    pub fn leave(&self, routine: Routine, [start, end]: [u64; 2], bytes: u64) {
        let add = |sum: &AtomicU64, more| sum.store(sum.load(Relaxed).saturating_add(more), Relaxed);
        let counter = &self.shared.counters[usize::from(routine.0)];
        self.shared.open.store(0, Relaxed);
        self.shared.last_tick.store(end, Relaxed);
        add(&counter.calls, 1);
        add(&counter.ticks, end.saturating_sub(start));
        add(&counter.bytes, bytes);
        if tutti_gpu::is_loaded() {
            self.shared
                .gpu_bytes
                .iter()
                .zip(Way::ALL)
                .for_each(|(total, way)| total.store(way.bytes(), Relaxed));
        }
    }

    /// Adds to the time of a call's site. Its counter is the next that is free, or that which it had before.
    pub fn charge_site(&self, counter: usize, at: &At, ticks: u64) {
        if let Some(counter) = self.shared.sites.get(counter) {
            counter.routine.store(at.routine.0, Relaxed);
            counter.site.store(at.site, Relaxed);
            counter.ticks.fetch_add(ticks, Relaxed);
        }
    }

    /// Notes that the host has fewer cores than ranks.
    pub fn note_shared_cores(&self) {
        self.shared.shares_cores.store(true, Relaxed);
    }

    /// About how many nanoseconds the records have cost so far, with the waits for room.
    pub fn cost(&self) -> u64 {
        self.cost
    }

    /// Adds a record, and waits for room if it must.
    pub fn write(&mut self, record: &Record) {
        self.cost += RECORD_COST;
        self.encoded.clear();
        self.encoded = postcard::to_extend(record, mem::take(&mut self.encoded)).expect("a vector takes it");
        let (shared, mut rest) = (&*self.shared, &self.encoded[..]);
        while !rest.is_empty() {
            let written = shared.written.0.load(Relaxed);
            let room = RING - (written - shared.taken.0.load(Acquire)) as usize;
            let (to, len) = shared.contiguous(written, rest.len().min(room));
            if len == 0 {
                thread::sleep(PAUSE);
                self.cost += PAUSE.as_nanos() as u64;
            }
            // SAFETY: this range is in the ring, and the agent has taken what was there.
            unsafe { to.copy_from_nonoverlapping(rest.as_ptr(), len) };
            shared.written.0.store(written + len as u64, Release);
            rest = &rest[len..];
        }
    }
}

/// The agent's end.
pub struct Drain {
    shared: Mapping,
    taken: u64,
    /// Both clocks at the start, to learn the length of a tick from.
    since: (u64, u64),
}

impl Drain {
    /// What one call of [`Self::take`] gives at most.
    pub const CAPACITY: usize = RING;

    /// `zero` is what this host's monotonic clock read at the launch.
    pub fn new(descriptor: OwnedFd, recording: Recording, zero: i64) -> io::Result<Self> {
        let shared = Mapping::new(&descriptor.into())?;
        shared.profile.store(recording.profile, Relaxed);
        shared.trace.store(recording.trace, Relaxed);
        shared.intervals.store(recording.intervals, Relaxed);
        shared.check.store(recording.check, Relaxed);
        shared.has_seed.store(recording.seed.is_some(), Relaxed);
        shared.seed.store(recording.seed.unwrap_or(0), Relaxed);
        shared.zero.store(zero, Relaxed);
        Ok(Self { shared, taken: 0, since: (ticks(), monotonic()) })
    }

    /// The bytes that have been written since the last call. They may end within a record.
    pub fn take(&mut self) -> Vec<u8> {
        let total = (self.shared.written.0.load(Acquire).saturating_sub(self.taken) as usize).min(RING);
        let mut bytes = Vec::with_capacity(total);
        while bytes.len() < total {
            let (from, len) = self.shared.contiguous(self.taken, total - bytes.len());
            // SAFETY: this range is in the ring, and the rank leaves it alone until it is taken.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(from, len) });
            self.taken += len as u64;
        }
        if total > 0 {
            self.shared.taken.0.store(self.taken, Release);
        }
        bytes
    }

    /// The counters, once the rank has ended.
    pub fn totals(&self) -> Totals {
        let (shared, now) = (&*self.shared, ticks());
        let (open, last) = (shared.open.load(Relaxed), shared.last_tick.load(Relaxed));
        let (tick_length, end) = match shared.is_virtual.load(Relaxed) {
            0 => {
                let length = (monotonic() - self.since.1) as f64 / now.saturating_sub(self.since.0) as f64;
                let has_finalized = (0..).zip(&shared.counters).any(|(number, counter)| {
                    matches!(Routine(number).row(), Row::Finalize | Row::SessionFinalize)
                        && counter.calls.load(Relaxed) > 0
                });
                (length, if open == 0 && has_finalized { last } else { now })
            }
            _ => (1.0, last),
        };
        let nanoseconds = |ticks: u64| (ticks as f64 * tick_length) as u64;
        let routines = (0..).zip(&shared.counters).map(|(number, counter)| {
            let is_open = u64::from(open == u64::from(number) + 1);
            let ticks = counter.ticks.load(Relaxed).saturating_add(is_open * end.saturating_sub(last));
            Total {
                routine: Routine(number),
                calls: counter.calls.load(Relaxed).saturating_add(is_open),
                nanoseconds: nanoseconds(ticks),
                bytes: counter.bytes.load(Relaxed),
            }
        });
        let sites = shared.sites.iter().map(|counter| SiteTotal {
            site: counter.site.load(Relaxed),
            routine: Routine(counter.routine.load(Relaxed)),
            nanoseconds: nanoseconds(counter.ticks.load(Relaxed)),
        });
        Totals {
            sites: sites.take_while(|total| total.site > 0).collect(),
            shares_cores: shared.shares_cores.load(Relaxed),
            nanoseconds: nanoseconds(end.saturating_sub(shared.first_tick.load(Relaxed))),
            routines: routines.filter(|total| total.calls > 0).collect(),
            gpu_bytes: shared.gpu_bytes.each_ref().map(|total| total.load(Relaxed)),
        }
    }
}
