//! C11's threads. The C library makes them of POSIX's, but by calls that cannot be replaced.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

use libc::{pthread_cond_t, pthread_mutex_t, pthread_t, timespec};

use crate::threads::Start;
use crate::{clocks, threads, waits};

/// An error number as one of `thrd_success`, `thrd_busy`, `thrd_error`, `thrd_nomem` and `thrd_timedout`.
fn status(error: c_int) -> Option<c_int> {
    Some(match error {
        0 => 0,
        libc::EBUSY => 1,
        libc::ENOMEM => 3,
        libc::ETIMEDOUT => 4,
        _ => 2,
    })
}

replace! {
    // Its function gives an `int`, in the register of a pointer. `thrd_join` reads only that part.
    fn thrd_create(id: *mut pthread_t, start: Start, data: *mut c_void) -> c_int {
        status(threads::pthread_create(id, null(), start, data))
    }

    fn thrd_join(id: pthread_t, result: *mut c_int) -> c_int {
        let mut value = null_mut();
        let error = threads::pthread_join(id, &mut value);
        result.as_mut().into_iter().for_each(|result| *result = value.addr() as c_int);
        status(error)
    }

    fn thrd_sleep(span: *const timespec, left: *mut timespec) -> c_int {
        clocks::sleep_virtually(clocks::nanoseconds(span.as_ref()?)? as f64 * 1e-9).then_some(0)
    }

    fn timespec_get(time: *mut timespec, base: c_int) -> c_int {
        const TIME_UTC: c_int = 1;
        (base == TIME_UTC && clocks::clock_gettime(libc::CLOCK_REALTIME, time) == 0).then_some(base)
    }

    fn mtx_lock(lock: *mut pthread_mutex_t) -> c_int {
        status(waits::pthread_mutex_lock(lock))
    }

    fn mtx_timedlock(lock: *mut pthread_mutex_t, end: *const timespec) -> c_int {
        status(waits::pthread_mutex_timedlock(lock, end))
    }

    fn mtx_unlock(lock: *mut pthread_mutex_t) -> c_int {
        status(waits::pthread_mutex_unlock(lock))
    }

    fn cnd_wait(cond: *mut pthread_cond_t, lock: *mut pthread_mutex_t) -> c_int {
        status(waits::pthread_cond_wait(cond, lock))
    }

    fn cnd_timedwait(cond: *mut pthread_cond_t, lock: *mut pthread_mutex_t, end: *const timespec) -> c_int {
        status(waits::pthread_cond_timedwait(cond, lock, end))
    }

    fn cnd_signal(cond: *mut pthread_cond_t) -> c_int {
        status(waits::pthread_cond_signal(cond))
    }

    fn cnd_broadcast(cond: *mut pthread_cond_t) -> c_int {
        status(waits::pthread_cond_broadcast(cond))
    }
}
