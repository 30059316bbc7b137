//! Keeping a job's ranks apart on their CPUs, without pinning them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tutti_topology::move_to;

use crate::cores::Cores;

/// An oversubscribed rank goes back to its CPU after so many yields: often enough to undo chance, and too seldom to keep the
/// scheduler from balancing ranks that compute.
const YIELDS_PER_RETURN: u32 = 512;

struct Preference {
    rank: u32,
    cpu: usize,
    /// Absent if the ranks must share them.
    cores: Option<&'static Cores>,
    yields: AtomicU32,
}

static PREFERENCE: OnceLock<Preference> = OnceLock::new();

/// Moves to a real CPU, to which the rank goes back as it waits. Ranks that wake one another gather on one CPU, and the
/// scheduler is slow to part processes that never sleep.
pub fn prefer(rank: u32, cpu: usize, cores: Option<&'static Cores>) {
    move_to(cpu);
    _ = PREFERENCE.set(Preference { rank, cpu, cores, yields: AtomicU32::new(0) });
}

/// Offers the CPU to another process.
pub fn yield_now() {
    let Some(Preference { rank, cpu, cores, yields }) = PREFERENCE.get() else {
        return std::thread::yield_now();
    };
    let goes_back = match cores {
        Some(cores) => cores.yield_finds_another(*rank),
        None => {
            std::thread::yield_now();
            yields.fetch_add(1, Relaxed).is_multiple_of(YIELDS_PER_RETURN)
        }
    };
    if goes_back {
        move_to(*cpu);
    }
}
