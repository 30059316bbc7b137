//! How many cores a job's ranks have between them, and keeping the ranks apart on those.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::thread::available_parallelism;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The union of the ranks' affinities, so that ranks pinned to a core each do not look crowded.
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

/// This rank's job and turn, if the job has a core for each rank.
static SEAT: OnceLock<(&Cores, u32)> = OnceLock::new();

/// Takes the core whose turn it is. Ranks that wake one another gather on one core, and the scheduler is slow to
/// part processes that never sleep. Given `cores`, the rank goes back there whenever it finds that it shares another.
pub fn sit_down(turn: u32, cores: Option<&'static Cores>) {
    visit(turn as usize);
    cores.into_iter().for_each(|cores| _ = SEAT.set((cores, turn)));
}

/// Offers the core to another process.
pub fn yield_now() {
    let Some(&(cores, turn)) = SEAT.get() else { return std::thread::yield_now() };
    let core = sched_getcpu();
    let last = &cores.last_to_yield[core % CpuSet::MAX_CPU];
    if last.load(Relaxed) != turn {
        last.store(turn, Relaxed);
    }
    std::thread::yield_now();
    if last.load(Relaxed) != turn && sched_getcpu() == core {
        visit(turn as usize);
    }
}

/// Moves this thread to the `turn`th of its cores without pinning it there.
fn visit(turn: usize) {
    let (Ok(allowed), own @ [_, _, ..]) = (sched_getaffinity(None), &own_cores()[..]) else { return };
    let mut one = CpuSet::new();
    one.set(own[turn % own.len()]);
    if sched_setaffinity(None, &one).is_ok() {
        let _ = sched_setaffinity(None, &allowed);
    }
}
