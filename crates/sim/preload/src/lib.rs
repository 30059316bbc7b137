//! `libtutti_sim.so`, which `mpiexec --simulate` preloads so that the C library's clocks and sleeps are virtual.
//!
//! Until a rank offers its [`Services`], and on threads that live in real time, each call goes on to the C
//! library's own. This crate never knows MPI.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicI64, AtomicPtr};

use libc::{
    clockid_t, pthread_cond_t, pthread_mutex_t, pthread_rwlock_t, pthread_t, sem_t, time_t, timespec,
    timeval, useconds_t,
};
use tutti_sim_protocol::Services;

const BILLION: i64 = 1_000_000_000;

/// Set by the rank when it joins.
#[unsafe(export_name = "tutti_sim_services")]
pub static SERVICES: AtomicPtr<Services> = AtomicPtr::new(null_mut());

/// A rank's fork is no rank.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_fork() {
        SERVICES.store(null_mut(), Relaxed);
    }
    extern "C" fn on_load() {
        // SAFETY: the handler only stores to a static, and a preloaded library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(on_fork)) };
    }
    on_load
};

fn services() -> Option<&'static Services> {
    // SAFETY: it is null or points to a static.
    unsafe { SERVICES.load(Acquire).as_ref() }
}

fn next_definition(name: &CStr) -> *mut c_void {
    // SAFETY: both are C strings.
    unsafe {
        // On x86-64, `dlsym` may find an older kind of condition variable.
        if cfg!(target_arch = "x86_64") && name == c"pthread_cond_timedwait" {
            return libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.3.2".as_ptr());
        }
        libc::dlsym(libc::RTLD_NEXT, name.as_ptr())
    }
}

/// Exports functions of the C library's. Each has a block that gives its result in virtual time, if it can.
macro_rules! replace {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $virtually:block)+) => {
        /// The C library's own.
        mod real {
            use super::*;
            $(pub unsafe fn $name($($argument: $type),*) -> $result {
                static FOUND: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
                // SAFETY: the C library has this function, with this signature. The caller vouches for the rest.
                unsafe {
                    if FOUND.load(Relaxed).is_null() {
                        let name = concat!(stringify!($name), "\0");
                        FOUND.store(next_definition(CStr::from_bytes_with_nul_unchecked(name.as_bytes())), Relaxed);
                    }
                    type Function = unsafe extern "C" fn($($type),*) -> $result;
                    std::mem::transmute::<*mut c_void, Function>(FOUND.load(Relaxed))($($argument),*)
                }
            })+
        }
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> $result {
                // SAFETY: the pointers are null or what the C library's function requires.
                unsafe {
                    let virtually = || -> Option<$result> { $virtually };
                    virtually().unwrap_or_else(|| real::$name($($argument),*))
                }
            }
        )+
    };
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

    fn pthread_cond_timedwait(cond: *mut pthread_cond_t, lock: *mut pthread_mutex_t, end: *const timespec) -> c_int {
        let end = end.as_ref()?;
        await_thread(clock_of(end)?, end, libc::ETIMEDOUT, |end| real::pthread_cond_timedwait(cond, lock, end))
    }

    fn pthread_cond_clockwait(
        cond: *mut pthread_cond_t, lock: *mut pthread_mutex_t, clock: clockid_t, end: *const timespec
    ) -> c_int {
        await_thread(clock, end.as_ref()?, libc::ETIMEDOUT, |end| real::pthread_cond_clockwait(cond, lock, clock, end))
    }

    fn pthread_mutex_timedlock(lock: *mut pthread_mutex_t, end: *const timespec) -> c_int {
        await_thread(libc::CLOCK_REALTIME, end.as_ref()?, libc::ETIMEDOUT, |end| real::pthread_mutex_timedlock(lock, end))
    }

    fn pthread_mutex_clocklock(lock: *mut pthread_mutex_t, clock: clockid_t, end: *const timespec) -> c_int {
        await_thread(clock, end.as_ref()?, libc::ETIMEDOUT, |end| real::pthread_mutex_clocklock(lock, clock, end))
    }

    fn pthread_rwlock_timedrdlock(lock: *mut pthread_rwlock_t, end: *const timespec) -> c_int {
        await_thread(libc::CLOCK_REALTIME, end.as_ref()?, libc::ETIMEDOUT, |end| real::pthread_rwlock_timedrdlock(lock, end))
    }

    fn pthread_rwlock_clockrdlock(lock: *mut pthread_rwlock_t, clock: clockid_t, end: *const timespec) -> c_int {
        await_thread(clock, end.as_ref()?, libc::ETIMEDOUT, |end| real::pthread_rwlock_clockrdlock(lock, clock, end))
    }

    fn pthread_rwlock_timedwrlock(lock: *mut pthread_rwlock_t, end: *const timespec) -> c_int {
        await_thread(libc::CLOCK_REALTIME, end.as_ref()?, libc::ETIMEDOUT, |end| real::pthread_rwlock_timedwrlock(lock, end))
    }

    fn pthread_rwlock_clockwrlock(lock: *mut pthread_rwlock_t, clock: clockid_t, end: *const timespec) -> c_int {
        await_thread(clock, end.as_ref()?, libc::ETIMEDOUT, |end| real::pthread_rwlock_clockwrlock(lock, clock, end))
    }

    fn pthread_timedjoin_np(id: pthread_t, value: *mut *mut c_void, end: *const timespec) -> c_int {
        await_thread(libc::CLOCK_REALTIME, end.as_ref()?, libc::ETIMEDOUT, |end| real::pthread_timedjoin_np(id, value, end))
    }

    fn pthread_clockjoin_np(id: pthread_t, value: *mut *mut c_void, clock: clockid_t, end: *const timespec) -> c_int {
        await_thread(clock, end.as_ref()?, libc::ETIMEDOUT, |end| real::pthread_clockjoin_np(id, value, clock, end))
    }

    fn sem_timedwait(semaphore: *mut sem_t, end: *const timespec) -> c_int {
        await_thread(libc::CLOCK_REALTIME, end.as_ref()?, -1, |end| real::sem_timedwait(semaphore, end))
    }

    fn sem_clockwait(semaphore: *mut sem_t, clock: clockid_t, end: *const timespec) -> c_int {
        await_thread(clock, end.as_ref()?, -1, |end| real::sem_clockwait(semaphore, clock, end))
    }
}

/// Waits for another thread, which lives in real time, for as long as a virtual deadline is away. A wait that times out
/// has taken that long in virtual time too. It then gives `timed_out`, or -1 and that error.
fn await_thread(
    clock: clockid_t,
    end: &timespec,
    timed_out: c_int,
    wait: impl FnOnce(&timespec) -> c_int,
) -> Option<c_int> {
    let span = nanoseconds(end)?.saturating_sub(now(clock)?).max(0);
    let end = real_now(clock)?.saturating_add(span);
    let result = wait(&timespec { tv_sec: end / BILLION, tv_nsec: end % BILLION });
    // SAFETY: this is the calling thread's `errno`.
    unsafe {
        let error = *libc::__errno_location();
        if result == timed_out && [result, error].contains(&libc::ETIMEDOUT) {
            sleep_virtually(span as f64 * 1e-9);
            *libc::__errno_location() = error;
        }
    }
    Some(result)
}

/// A condition variable does not tell its clock, but the two that it can have are decades apart.
fn clock_of(deadline: &timespec) -> Option<clockid_t> {
    let is_a_date = nanoseconds(deadline)? > now(libc::CLOCK_REALTIME)? / 2;
    Some(if is_a_date { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC })
}

fn sleep_virtually(seconds: f64) -> bool {
    services().is_some_and(|services| (services.sleep)(seconds))
}

/// A time that is not valid is left for the C library to refuse.
fn nanoseconds(time: &timespec) -> Option<i64> {
    let is_valid = time.tv_sec >= 0 && (0..BILLION).contains(&time.tv_nsec);
    is_valid.then(|| time.tv_sec.saturating_mul(BILLION).saturating_add(time.tv_nsec))
}

/// What a clock shows in virtual time, in nanoseconds.
fn now(clock: clockid_t) -> Option<i64> {
    /// How far each clock is ahead of the monotonic one.
    static LEADS: [AtomicI64; 3] = [const { AtomicI64::new(i64::MIN) }; 3];
    let services = services()?;
    let other = match clock {
        libc::CLOCK_MONOTONIC | libc::CLOCK_MONOTONIC_COARSE => None,
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE => Some((libc::CLOCK_REALTIME, &LEADS[0])),
        libc::CLOCK_MONOTONIC_RAW => Some((clock, &LEADS[1])),
        libc::CLOCK_BOOTTIME => Some((clock, &LEADS[2])),
        _ => return None,
    };
    let monotonic = Some((services.monotonic)()).filter(|&now| now >= 0)?;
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
