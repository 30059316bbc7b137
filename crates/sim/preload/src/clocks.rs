//! Clocks and sleeps.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use libc::{clockid_t, time_t, timespec, timeval, useconds_t};

const BILLION: i64 = 1_000_000_000;
const PTHREAD_CANCEL_DEFERRED: c_int = 0;

unsafe extern "C" {
    safe fn pthread_testcancel();
    safe fn pthread_setcanceltype(kind: c_int, old: &mut c_int) -> c_int;
}

replace! {
    fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
        let (time, now) = (time.as_mut()?, now(clock)?);
        (time.tv_sec, time.tv_nsec) = (now / BILLION, now % BILLION);
        Some(0)
    }

    fn gettimeofday(time: *mut timeval, zone: *mut c_void) -> c_int {
        let (time, now) = (time.as_mut()?, now(libc::CLOCK_REALTIME)?);
        let result = real::gettimeofday(time, zone);
        (time.tv_sec, time.tv_usec) = (now / BILLION, now % BILLION / 1000);
        Some(result)
    }

    fn time(copy: *mut time_t) -> time_t {
        let seconds = now(libc::CLOCK_REALTIME)? / BILLION;
        if let Some(copy) = copy.as_mut() {
            *copy = seconds;
        }
        Some(seconds)
    }

    fn sleep(seconds: c_uint) -> c_uint {
        sleep_virtually(seconds.into()).then_some(0)
    }

    fn usleep(microseconds: useconds_t) -> c_int {
        sleep_virtually(f64::from(microseconds) * 1e-6).then_some(0)
    }

    fn nanosleep(span: *const timespec, left: *mut timespec) -> c_int {
        sleep_virtually(nanoseconds(span.as_ref()?)? as f64 * 1e-9).then_some(0)
    }

    fn clock_nanosleep(clock: clockid_t, flags: c_int, end: *const timespec, left: *mut timespec) -> c_int {
        let (end, now) = (nanoseconds(end.as_ref()?)?, now(clock)?);
        let span = if flags & libc::TIMER_ABSTIME == 0 { end } else { (end - now).max(0) };
        sleep_virtually(span as f64 * 1e-9).then_some(0)
    }
}

/// Returns `false` if the caller must sleep in real time.
pub fn sleep_virtually(mut seconds: f64) -> bool {
    // An asynchronous cancellation would end the thread in the middle of the schedule's code.
    let mut kind = 0;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &mut kind);
    let has_slept = loop {
        pthread_testcancel();
        match tutti_sim_threads::sleep(seconds) {
            Some(left) if left > 0.0 => seconds = left,
            left => break left.is_some(),
        }
    };
    pthread_setcanceltype(kind, &mut 0);
    has_slept
}

/// A time that is not valid is left for the C library to refuse.
pub fn nanoseconds(time: &timespec) -> Option<i64> {
    let is_valid = time.tv_sec >= 0 && (0..BILLION).contains(&time.tv_nsec);
    is_valid.then(|| time.tv_sec.saturating_mul(BILLION).saturating_add(time.tv_nsec))
}

/// The seconds until a clock shows a deadline, in virtual time if the calling thread lives in that.
pub fn seconds_until(clock: clockid_t, deadline: &timespec) -> Option<f64> {
    Some(nanoseconds(deadline)?.saturating_sub(now(clock).or_else(|| real_now(clock))?).max(0) as f64 * 1e-9)
}

/// A condition variable does not tell its clock, but the two that it can have are decades apart.
pub fn clock_of(deadline: &timespec) -> Option<clockid_t> {
    let is_a_date = nanoseconds(deadline)? > real_now(libc::CLOCK_REALTIME)? / 2;
    Some(if is_a_date { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC })
}

pub fn to_timespec(span: Duration) -> timespec {
    timespec {
        tv_sec: span.as_secs().min(i64::MAX as u64 / 2) as time_t,
        tv_nsec: span.subsec_nanos().into(),
    }
}

/// What a real clock will show after a span.
pub fn real_deadline(clock: clockid_t, span: Duration) -> timespec {
    to_timespec(Duration::from_nanos(real_now(clock).unwrap_or(0) as u64).saturating_add(span))
}

/// What a clock shows in virtual time, in nanoseconds.
fn now(clock: clockid_t) -> Option<i64> {
    /// How far each clock is ahead of the monotonic one.
    static LEADS: [AtomicI64; 3] = [const { AtomicI64::new(i64::MIN) }; 3];
    let other = match clock {
        libc::CLOCK_MONOTONIC | libc::CLOCK_MONOTONIC_COARSE => None,
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE => Some((libc::CLOCK_REALTIME, &LEADS[0])),
        libc::CLOCK_MONOTONIC_RAW => Some((clock, &LEADS[1])),
        libc::CLOCK_BOOTTIME => Some((clock, &LEADS[2])),
        _ => return None,
    };
    let monotonic = tutti_sim_threads::monotonic()?;
    let Some((clock, lead)) = other else { return Some(monotonic) };
    if lead.load(Relaxed) == i64::MIN {
        // In whole microseconds, like the epoch, so that `gettimeofday` rounds alike in every run.
        lead.store((-real_now(libc::CLOCK_MONOTONIC)? + real_now(clock)?) / 1000 * 1000, Relaxed);
    }
    Some(monotonic.saturating_add(lead.load(Relaxed)))
}

fn real_now(clock: clockid_t) -> Option<i64> {
    let mut time = timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value.
    unsafe { real::clock_gettime(clock, &mut time) };
    nanoseconds(&time)
}
