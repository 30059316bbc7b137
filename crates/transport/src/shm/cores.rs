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

    /// Yields, and tells whether another rank has waited on this core meanwhile.
    fn yield_finds_company(&self, turn: u32) -> bool {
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

fn own_cores() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect()
}

/// A crowded rank goes back to its core after so many yields: often enough to undo chance, and too seldom to keep the
/// scheduler from balancing ranks that compute.
const YIELDS_PER_RETURN: u32 = 512;

struct Seat {
    turn: u32,
    /// Absent if the ranks must share them.
    cores: Option<&'static Cores>,
    yields: AtomicU32,
}

static SEAT: OnceLock<Seat> = OnceLock::new();

/// Takes the core whose turn it is, to which the rank goes back as it waits. Ranks that wake one another gather on one
/// core, and the scheduler is slow to part processes that never sleep.
pub fn sit_down(turn: u32, cores: Option<&'static Cores>) {
    visit(turn);
    _ = SEAT.set(Seat { turn, cores, yields: AtomicU32::new(0) });
}

/// Offers the core to another process.
pub fn yield_now() {
    match SEAT.get() {
        Some(&Seat { turn, cores: Some(cores), .. }) if cores.yield_finds_company(turn) => visit(turn),
        Some(Seat { cores: Some(_), .. }) => {}
        Some(seat) if seat.yields.fetch_add(1, Relaxed).is_multiple_of(YIELDS_PER_RETURN) => visit(seat.turn),
        _ => std::thread::yield_now(),
    }
}

/// Moves this thread to the `turn`th of its cores without pinning it there.
fn visit(turn: u32) {
    let Ok(allowed) = sched_getaffinity(None) else { return };
    let place = turn.checked_rem(allowed.count()).unwrap_or(0);
    let core = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).nth(place as usize);
    if let Some(core) = core.filter(|&core| core != sched_getcpu()) {
        let mut one = CpuSet::new();
        one.set(core);
        if sched_setaffinity(None, &one).is_ok() {
            let _ = sched_setaffinity(None, &allowed);
        }
    }
}
