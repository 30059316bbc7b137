//! Waits for file descriptors. With none, they are sleeps.

use std::ffi::c_int;

use libc::{epoll_event, fd_set, nfds_t, pollfd, sigset_t, timespec, timeval};
use tutti_sim_threads::wait_outside;

use crate::clocks::{nanoseconds, sleep_virtually};
use crate::interpose::{errno, set_errno};

replace! {
    fn poll(files: *mut pollfd, count: nfds_t, milliseconds: c_int) -> c_int {
        await_files(count > 0, f64::from(milliseconds) * 1e-3, || real::poll(files, count, milliseconds))
    }

    fn ppoll(files: *mut pollfd, count: nfds_t, limit: *const timespec, mask: *const sigset_t) -> c_int {
        let seconds = nanoseconds(limit.as_ref()?)? as f64 * 1e-9;
        await_files(count > 0 || !mask.is_null(), seconds, || real::ppoll(files, count, limit, mask))
    }

    fn select(count: c_int, read: *mut fd_set, write: *mut fd_set, other: *mut fd_set, limit: *mut timeval) -> c_int {
        let timeval { tv_sec, tv_usec } = *limit.as_ref().filter(|it| it.tv_sec >= 0 && it.tv_usec >= 0)?;
        let seconds = tv_sec as f64 + tv_usec as f64 * 1e-6;
        let ready = await_files(count != 0, seconds, || real::select(count, read, write, other, limit))?;
        if ready == 0 {
            *limit = timeval { tv_sec: 0, tv_usec: 0 };
        }
        Some(ready)
    }

    fn pselect(
        count: c_int, read: *mut fd_set, write: *mut fd_set, other: *mut fd_set, limit: *const timespec, mask: *const sigset_t
    ) -> c_int {
        let seconds = nanoseconds(limit.as_ref()?)? as f64 * 1e-9;
        await_files(count != 0 || !mask.is_null(), seconds, || real::pselect(count, read, write, other, limit, mask))
    }

    fn epoll_wait(epoll: c_int, events: *mut epoll_event, room: c_int, milliseconds: c_int) -> c_int {
        await_files(true, f64::from(milliseconds) * 1e-3, || real::epoll_wait(epoll, events, room, milliseconds))
    }
}

/// `call` gives how many are ready. One that has no limit, or does not wait, is left alone.
fn await_files(has_files: bool, seconds: f64, call: impl FnOnce() -> c_int) -> Option<c_int> {
    if seconds <= 0.0 {
        return None;
    } else if !has_files {
        return sleep_virtually(seconds).then_some(0);
    }
    let outcome = wait_outside(seconds, || Some((call(), errno())).filter(|it| it.0 != 0));
    Some(outcome.map_or(0, |(ready, error)| (set_errno(error), ready).1))
}
