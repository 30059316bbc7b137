//! A host's two clocks.

/// Nanoseconds since some time in the past.
pub fn monotonic() -> u64 {
    tutti_sys::real_time().as_nanos() as u64
}

/// The cheapest clock, in a unit of its own.
#[inline(always)]
pub fn ticks() -> u64 {
    tutti_sys::cpu::ticks().unwrap_or_else(monotonic)
}
