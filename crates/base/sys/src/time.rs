//! Clocks.

use std::ffi::CStr;
use std::mem::MaybeUninit;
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

/// How often this thread has given up its core to wait for something.
pub fn thread_sleeps() -> u64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is to a live value, of which all zeros are valid too.
    unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init().ru_nvcsw as u64
    }
}

/// The CPU time that all threads of this process have used.
pub fn process_cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// The date and time in this host's zone, in a format of `strftime`'s. It is empty if that takes 128 bytes or more.
pub fn local_time(format: &CStr) -> String {
    let now = clock_gettime(ClockId::Realtime).tv_sec as libc::time_t;
    let (mut fields, mut text) = (MaybeUninit::uninit(), [0u8; 128]);
    // SAFETY: the pointers are to live values, `fields` is read only once it has been filled, and `text` has the size given.
    let length = unsafe {
        if libc::localtime_r(&now, fields.as_mut_ptr()).is_null() {
            return String::new();
        }
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), fields.as_ptr())
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
