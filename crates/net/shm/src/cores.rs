//! How many cores a job's ranks have between them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::thread::available_parallelism;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu};

/// The union of the ranks' affinities, so that ranks pinned to a core each do not look oversubscribed.
#[repr(C)]
pub struct Cores {
    allowed: [AtomicU64; CpuSet::MAX_CPU / 64],
    /// The cgroup's quota in cores, or 0 if it is not the limit.
    quota: AtomicU32,
    /// The turn of the rank that has last offered each core to others.
    last_to_yield: [AtomicU32; CpuSet::MAX_CPU],
}

impl Cores {
    /// Adds the caller's cores.
    pub fn contribute(&self) {
        let own = sched_getaffinity(None).unwrap_or_default();
        self.add(&own);
        if let Ok(usable) = available_parallelism()
            && usable.get() != own.count() as usize
        {
            self.quota.fetch_max(usable.get() as u32, Relaxed);
        }
    }

    /// Adds the cores of the caller's launcher, which stand for those of ranks that have not come.
    pub fn contribute_for_absent(&self) {
        self.add(&sched_getaffinity(rustix::process::getppid()).unwrap_or_default());
    }

    fn add(&self, cores: &CpuSet) {
        for core in members(cores) {
            self.allowed[core / 64].fetch_or(1 << (core % 64), Relaxed);
        }
    }

    /// Yields, and tells whether another rank has waited on this core meanwhile.
    pub fn yield_finds_company(&self, turn: u32) -> bool {
        let core = sched_getcpu();
        let last = &self.last_to_yield[core % CpuSet::MAX_CPU];
        if last.load(Relaxed) != turn {
            last.store(turn, Relaxed);
        }
        std::thread::yield_now();
        last.load(Relaxed) != turn && sched_getcpu() == core
    }

    /// The count, once every rank has contributed.
    pub fn count(&self) -> u32 {
        match self.quota.load(Relaxed) {
            0 => self.allowed.iter().map(|word| word.load(Relaxed).count_ones()).sum(),
            quota => quota,
        }
    }
}

pub fn members(set: &CpuSet) -> impl Iterator<Item = usize> {
    (0..CpuSet::MAX_CPU).filter(|&core| set.is_set(core))
}
