//! Clocks.

use std::time::Duration;

/// The host's clock that is never set.
pub fn monotonic_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value, and every Linux has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The step of [`monotonic_time`].
pub fn monotonic_resolution() -> Duration {
    rustix::time::clock_getres(rustix::time::ClockId::Monotonic).try_into().unwrap_or_default()
}
