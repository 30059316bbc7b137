//! Starting, ending and joining threads, and their barriers.

use std::ffi::{c_int, c_void};
use std::ptr::null;
use std::sync::OnceLock;

use libc::{clockid_t, pthread_attr_t, pthread_barrier_t, pthread_key_t, pthread_t, timespec};
use tutti_sim_threads::{self as threads, Awaited, NewThread, has_threads};

use crate::waits::{Wait, unless_busy};

pub type Start = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

replace! {
    fn pthread_create(id: *mut pthread_t, attributes: *const pthread_attr_t, start: Start, data: *mut c_void) -> c_int {
        let thread = NewThread::announce();
        let boxed = Box::into_raw(Box::new((thread, start, data)));
        let error = real::pthread_create(id, attributes, run, boxed.cast());
        if error != 0 {
            drop(Box::from_raw(boxed));
            thread.withdraw();
        }
        Some(error)
    }

    fn pthread_join(id: pthread_t, value: *mut *mut c_void) -> c_int {
        join(id, value).untimed(|| real::pthread_join(id, value))
    }

    fn pthread_timedjoin_np(id: pthread_t, value: *mut *mut c_void, end: *const timespec) -> c_int {
        join(id, value).until(libc::CLOCK_REALTIME, end.as_ref()?, |end| real::pthread_timedjoin_np(id, value, end))
    }

    fn pthread_clockjoin_np(id: pthread_t, value: *mut *mut c_void, clock: clockid_t, end: *const timespec) -> c_int {
        join(id, value).until(clock, end.as_ref()?, |end| real::pthread_clockjoin_np(id, value, clock, end))
    }

    fn pthread_cancel(id: pthread_t) -> c_int {
        Some(threads::interrupt(id as usize, || real::pthread_cancel(id)))
    }

    fn pthread_barrier_wait(barrier: *mut pthread_barrier_t) -> c_int {
        threads::reach_barrier(barrier.addr(), None);
        let result = real::pthread_barrier_wait(barrier);
        threads::leave_barrier(barrier.addr());
        Some(result)
    }

    fn sched_yield() -> c_int {
        // A thread that spins must not get ahead of the one that it waits for.
        has_threads().then(threads::await_turn);
        None
    }
}

/// # Safety
/// As for `pthread_tryjoin_np`.
unsafe fn join(id: pthread_t, value: *mut *mut c_void) -> Wait<impl FnOnce() -> Option<c_int>> {
    Wait::new(Awaited::Thread(id as usize), move || {
        // SAFETY: the caller vouches for it.
        unless_busy(unsafe { libc::pthread_tryjoin_np(id, value) })
    })
}

fn own_id() -> usize {
    // SAFETY: it has no conditions.
    unsafe { libc::pthread_self() as usize }
}

/// What every thread starts in. Nothing here needs dropping when `pthread_exit` unwinds it.
unsafe extern "C" fn run(boxed: *mut c_void) -> *mut c_void {
    /// A key's destructor runs however the thread ends.
    static KEY: OnceLock<Option<pthread_key_t>> = OnceLock::new();
    unsafe extern "C" fn end(_: *mut c_void) {
        threads::end_thread();
    }
    // SAFETY: `pthread_create` has made the box, and its caller vouches for the function and its data.
    unsafe {
        let (thread, start, data) = *boxed.cast::<(NewThread, Start, *mut c_void)>();
        thread.begin(own_id());
        drop(Box::from_raw(boxed.cast::<(NewThread, Start, *mut c_void)>()));
        let mut key = 0;
        if let Some(key) =
            KEY.get_or_init(|| (libc::pthread_key_create(&mut key, Some(end)) == 0).then_some(key))
        {
            libc::pthread_setspecific(*key, null::<c_void>().wrapping_add(1));
        }
        start(data)
    }
}
