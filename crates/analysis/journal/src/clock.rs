//! A host's two clocks.

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds since some time in the past.
pub fn monotonic() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The cheapest clock, in a unit of its own.
#[inline(always)]
pub fn ticks() -> u64 {
    tutti_sys::cpu::ticks().unwrap_or_else(monotonic)
}
