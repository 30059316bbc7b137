//! How many cores a job's ranks have between them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::thread::available_parallelism;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The union of the ranks' affinities, so that ranks pinned to a core each do not look crowded.
#[repr(C)]
pub struct Cores {
    allowed: [AtomicU64; CpuSet::MAX_CPU / 64],
    /// The cgroup's quota in cores, or 0 if it is not the limit.
    quota: AtomicU32,
}

impl Cores {
    /// Adds the caller's cores.
    pub fn contribute(&self) {
        let own = own_cores();
        for &core in &own {
            self.allowed[core / 64].fetch_or(1 << (core % 64), Relaxed);
        }
        if let Ok(usable) = available_parallelism()
            && usable.get() != own.len()
        {
            self.quota.fetch_max(usable.get() as u32, Relaxed);
        }
    }

    /// The count, once every rank has contributed.
    pub fn count(&self) -> u32 {
        match self.quota.load(Relaxed) {
            0 => self.allowed.iter().map(|word| word.load(Relaxed).count_ones()).sum(),
            quota => quota,
        }
    }
}

fn own_cores() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect()
}

/// Moves this thread to the `turn`th of its cores without pinning it there. Ranks that wake one another
/// during start-up gather on one core, and the scheduler is slow to part processes that never sleep.
pub fn spread(turn: usize) {
    let (Ok(allowed), own @ [_, _, ..]) = (sched_getaffinity(None), &own_cores()[..]) else { return };
    let mut one = CpuSet::new();
    one.set(own[turn % own.len()]);
    if sched_setaffinity(None, &one).is_ok() {
        let _ = sched_setaffinity(None, &allowed);
    }
}
