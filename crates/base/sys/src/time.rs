//! Clocks.

use std::time::Duration;

use rustix::time::{ClockId, clock_getres, clock_gettime};

/// The host's clock that is never set.
pub fn monotonic_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value, and every Linux has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The step of [`monotonic_time`].
pub fn monotonic_resolution() -> Duration {
    clock_getres(ClockId::Monotonic).try_into().unwrap_or_default()
}

/// [`monotonic_time`] from the kernel itself, where a preloaded library may have replaced the C library's.
#[inline]
pub fn real_time() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default()
}

/// Sleeps by [`real_time`], or until a signal comes. In a simulation, the C library's sleep would take virtual time.
pub fn real_sleep(span: Duration) {
    _ = span.try_into().map(|span| rustix::thread::nanosleep(&span));
}

/// How long this thread has run.
pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
