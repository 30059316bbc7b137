//! Keeping a job's ranks apart on their cores.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::cores::{Cores, members};

/// An oversubscribed rank goes back to its core after so many yields: often enough to undo chance, and too seldom to keep the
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
    let Some(Seat { turn, cores, yields }) = SEAT.get() else { return std::thread::yield_now() };
    let goes_back = match cores {
        Some(cores) => cores.yield_finds_company(*turn),
        None => {
            std::thread::yield_now();
            yields.fetch_add(1, Relaxed).is_multiple_of(YIELDS_PER_RETURN)
        }
    };
    if goes_back {
        visit(*turn);
    }
}

/// Moves this thread to the `turn`th of its cores without pinning it there.
fn visit(turn: u32) {
    let Ok(allowed) = sched_getaffinity(None) else { return };
    let core = members(&allowed).nth(turn.checked_rem(allowed.count()).unwrap_or(0) as usize);
    if let Some(core) = core.filter(|&core| core != sched_getcpu()) {
        let mut one = CpuSet::new();
        one.set(core);
        if sched_setaffinity(None, &one).is_ok() {
            let _ = sched_setaffinity(None, &allowed);
        }
    }
}
