//! Locks, condition variables, semaphores and futexes.

use std::ffi::{c_int, c_long};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use libc::{CLOCK_MONOTONIC, CLOCK_REALTIME, ETIMEDOUT};
use libc::{clockid_t, pthread_cond_t, pthread_mutex_t, pthread_rwlock_t, sem_t, timespec};
use tutti_sim_threads::{self as threads, Awaited, has_threads, is_foreign};

use crate::clocks::{clock_of, nanoseconds, real_deadline, seconds_until, to_timespec};
use crate::interpose::{errno, error_of, fail_with, set_errno};

const ALL: Option<usize> = Some(usize::MAX);

replace! {
    fn pthread_mutex_lock(lock: *mut pthread_mutex_t) -> c_int {
        mutex(lock).untimed(|| real::pthread_mutex_lock(lock))
    }

    fn pthread_mutex_trylock(lock: *mut pthread_mutex_t) -> c_int {
        Wait::new(Awaited::Lock(lock.addr()), || Some(real::pthread_mutex_trylock(lock))).untimed(|| real::pthread_mutex_trylock(lock))
    }

    fn pthread_mutex_timedlock(lock: *mut pthread_mutex_t, end: *const timespec) -> c_int {
        mutex(lock).until(CLOCK_REALTIME, end.as_ref()?, |end| real::pthread_mutex_timedlock(lock, end))
    }

    fn pthread_mutex_clocklock(lock: *mut pthread_mutex_t, clock: clockid_t, end: *const timespec) -> c_int {
        mutex(lock).until(clock, end.as_ref()?, |end| real::pthread_mutex_clocklock(lock, clock, end))
    }

    fn pthread_mutex_unlock(lock: *mut pthread_mutex_t) -> c_int {
        release(lock.addr(), None, || real::pthread_mutex_unlock(lock))
    }

    fn pthread_rwlock_rdlock(lock: *mut pthread_rwlock_t) -> c_int {
        rwlock(lock, libc::pthread_rwlock_tryrdlock).untimed(|| real::pthread_rwlock_rdlock(lock))
    }

    fn pthread_rwlock_timedrdlock(lock: *mut pthread_rwlock_t, end: *const timespec) -> c_int {
        pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, end).into()
    }

    fn pthread_rwlock_clockrdlock(lock: *mut pthread_rwlock_t, clock: clockid_t, end: *const timespec) -> c_int {
        rwlock(lock, libc::pthread_rwlock_tryrdlock).until(clock, end.as_ref()?, |end| match clock {
            CLOCK_REALTIME => real::pthread_rwlock_timedrdlock(lock, end),
            _ => real::pthread_rwlock_clockrdlock(lock, clock, end),
        })
    }

    fn pthread_rwlock_wrlock(lock: *mut pthread_rwlock_t) -> c_int {
        rwlock(lock, libc::pthread_rwlock_trywrlock).untimed(|| real::pthread_rwlock_wrlock(lock))
    }

    fn pthread_rwlock_timedwrlock(lock: *mut pthread_rwlock_t, end: *const timespec) -> c_int {
        pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, end).into()
    }

    fn pthread_rwlock_clockwrlock(lock: *mut pthread_rwlock_t, clock: clockid_t, end: *const timespec) -> c_int {
        rwlock(lock, libc::pthread_rwlock_trywrlock).until(clock, end.as_ref()?, |end| match clock {
            CLOCK_REALTIME => real::pthread_rwlock_timedwrlock(lock, end),
            _ => real::pthread_rwlock_clockwrlock(lock, clock, end),
        })
    }

    fn pthread_rwlock_unlock(lock: *mut pthread_rwlock_t) -> c_int {
        release(lock.addr(), ALL, || real::pthread_rwlock_unlock(lock))
    }

    fn pthread_cond_wait(cond: *mut pthread_cond_t, lock: *mut pthread_mutex_t) -> c_int {
        condition(cond, lock).untimed(|| real::pthread_cond_wait(cond, lock))
    }

    fn pthread_cond_timedwait(cond: *mut pthread_cond_t, lock: *mut pthread_mutex_t, end: *const timespec) -> c_int {
        let end = end.as_ref()?;
        condition(cond, lock).until(clock_of(end)?, end, |end| real::pthread_cond_timedwait(cond, lock, end))
    }

    fn pthread_cond_clockwait(
        cond: *mut pthread_cond_t, lock: *mut pthread_mutex_t, clock: clockid_t, end: *const timespec
    ) -> c_int {
        condition(cond, lock).until(clock, end.as_ref()?, |end| real::pthread_cond_clockwait(cond, lock, clock, end))
    }

    fn pthread_cond_signal(cond: *mut pthread_cond_t) -> c_int {
        release(cond.addr(), Some(1), || real::pthread_cond_signal(cond))
    }

    fn pthread_cond_broadcast(cond: *mut pthread_cond_t) -> c_int {
        release(cond.addr(), ALL, || real::pthread_cond_broadcast(cond))
    }

    fn sem_wait(sem: *mut sem_t) -> c_int {
        semaphore(sem).untimed(|| error_of(real::sem_wait(sem).into())).map(fail_with)
    }

    fn sem_timedwait(sem: *mut sem_t, end: *const timespec) -> c_int {
        let call = |end: &_| error_of(real::sem_timedwait(sem, end).into());
        semaphore(sem).until(CLOCK_REALTIME, end.as_ref()?, call).map(fail_with)
    }

    fn sem_clockwait(sem: *mut sem_t, clock: clockid_t, end: *const timespec) -> c_int {
        let call = |end: &_| error_of(real::sem_clockwait(sem, clock, end).into());
        semaphore(sem).until(clock, end.as_ref()?, call).map(fail_with)
    }

    fn sem_post(sem: *mut sem_t) -> c_int {
        release(sem.addr(), Some(1), || error_of(real::sem_post(sem).into())).map(fail_with)
    }

    // C++'s futures and atomic waits, and Rust's standard library, come this way. Linux passes the variadic
    // arguments like any others.
    fn syscall(number: c_long, word: usize, operation: c_long, value: c_long, time: usize, other: usize, mask: c_long) -> c_long {
        (number == libc::SYS_futex && word != 0).then_some(())?;
        let call = |time: usize| {
            let result = real::syscall(number, word, operation, value, time, other, mask);
            (result, error_of(result))
        };
        futex(word, operation as c_int, value as u32, time, call).map(|(result, error)| (fail_with(error), result).1)
    }
}

/// A wait whose result is an error number.
pub struct Wait<A> {
    awaited: Awaited,
    attempt: A,
    /// What it gives for a wake-up that leaves no other trace.
    notified: Option<c_int>,
    /// Whether another process may end it.
    is_shared: bool,
}

impl<A: FnOnce() -> Option<c_int>> Wait<A> {
    pub fn new(awaited: Awaited, attempt: A) -> Self {
        Self { awaited, attempt, notified: None, is_shared: false }
    }

    pub fn untimed(self, call: impl Fn() -> c_int) -> Option<c_int> {
        has_threads().then_some(())?;
        let awaited = if self.is_shared { Awaited::Outside } else { self.awaited };
        keeping_errno(|| threads::wait(awaited, None, self.attempt, None, |_| Some(call())))
    }

    pub fn until(self, clock: clockid_t, end: &timespec, call: impl Fn(&timespec) -> c_int) -> Option<c_int> {
        self.for_seconds(seconds_until(clock, end)?, |span| call(&real_deadline(clock, span)))
    }

    fn for_seconds(self, seconds: f64, call: impl Fn(Duration) -> c_int) -> Option<c_int> {
        (!is_foreign()).then_some(())?;
        let block = |span: Option<Duration>| Some(call(span?)).filter(|&error| error != ETIMEDOUT);
        let result = keeping_errno(|| match self.is_shared {
            true => threads::wait_outside(seconds, || block(Duration::try_from_secs_f64(seconds).ok())),
            false => threads::wait(self.awaited, Some(seconds), self.attempt, self.notified, block),
        });
        Some(result.unwrap_or(ETIMEDOUT))
    }
}

/// Programs count on a lock leaving `errno` alone.
fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    let (error, result) = (errno(), work());
    set_errno(error);
    result
}

fn release<R>(key: usize, count: Option<usize>, call: impl FnOnce() -> R) -> Option<R> {
    has_threads().then(|| keeping_errno(|| threads::release(key, count, call)))
}

pub fn unless_busy(error: c_int) -> Option<c_int> {
    (error != libc::EBUSY).then_some(error)
}

/// Whether an object has the bits by which the C library marks those that processes share. `make` makes one of each kind.
///
/// # Safety
/// The object has been initialized, and `make` initializes one.
unsafe fn is_shared<T>(object: *mut T, make: impl Fn(*mut T, c_int)) -> bool {
    let [private, shared] = [libc::PTHREAD_PROCESS_PRIVATE, libc::PTHREAD_PROCESS_SHARED].map(|kind| {
        let mut model = MaybeUninit::<T>::zeroed();
        make(model.as_mut_ptr(), kind);
        model
    });
    // SAFETY: each of the three is made of aligned words, which other threads change only atomically.
    let word = |object: *const T, index| unsafe { (*object.cast::<AtomicU32>().add(index)).load(SeqCst) };
    (0..size_of::<T>() / 4).any(|index| {
        let (private, shared) = (word(private.as_ptr(), index), word(shared.as_ptr(), index));
        (word(object, index) ^ private) & (private ^ shared) != 0
    })
}

/// # Safety
/// These four take what the C library's functions take.
unsafe fn mutex(lock: *mut pthread_mutex_t) -> Wait<impl FnOnce() -> Option<c_int>> {
    // SAFETY: the caller vouches for it.
    Wait::new(Awaited::Lock(lock.addr()), move || unless_busy(unsafe { real::pthread_mutex_trylock(lock) }))
}

unsafe fn rwlock(
    lock: *mut pthread_rwlock_t,
    attempt: unsafe extern "C" fn(*mut pthread_rwlock_t) -> c_int,
) -> Wait<impl FnOnce() -> Option<c_int>> {
    // SAFETY: the caller vouches for it.
    Wait::new(Awaited::Release(lock.addr()), move || unless_busy(unsafe { attempt(lock) }))
}

unsafe fn condition(
    cond: *mut pthread_cond_t,
    lock: *mut pthread_mutex_t,
) -> Wait<impl FnOnce() -> Option<c_int>> {
    // SAFETY: the caller vouches for it, and the attributes are initialized before they are used.
    let is_shared = unsafe {
        is_shared(cond, |model, kind| {
            let mut attributes = MaybeUninit::uninit();
            libc::pthread_condattr_init(attributes.as_mut_ptr());
            libc::pthread_condattr_setpshared(attributes.as_mut_ptr(), kind);
            libc::pthread_cond_init(model, attributes.as_ptr());
        })
    };
    Wait { is_shared, notified: Some(0), ..Wait::new(Awaited::Condition(cond.addr(), lock.addr()), || None) }
}

unsafe fn semaphore(sem: *mut sem_t) -> Wait<impl FnOnce() -> Option<c_int>> {
    // SAFETY: the caller vouches for it.
    unsafe {
        let attempt = move || (libc::sem_trywait(sem) == 0).then_some(0);
        let is_shared = is_shared(sem, |model, kind| _ = libc::sem_init(model, kind, 0));
        Wait { is_shared, ..Wait::new(Awaited::Release(sem.addr()), attempt) }
    }
}

/// `call` makes the system call with another time, and gives its result and its error.
///
/// # Safety
/// The word and the time are what the operation needs.
unsafe fn futex(
    word: usize,
    operation: c_int,
    value: u32,
    time: usize,
    call: impl Fn(usize) -> (c_long, c_int),
) -> Option<(c_long, c_int)> {
    let clock = if operation & libc::FUTEX_CLOCK_REALTIME == 0 { CLOCK_MONOTONIC } else { CLOCK_REALTIME };
    let is_absolute = match operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET => {
            return release(word, Some(value as usize), || call(time));
        }
        libc::FUTEX_WAIT => false,
        libc::FUTEX_WAIT_BITSET => true,
        _ => return None,
    };
    // SAFETY: the caller vouches for both.
    let (current, limit) = unsafe { (&*(word as *const AtomicU32), (time as *const timespec).as_ref()) };
    let attempt = || (current.load(SeqCst) != value).then_some(libc::EAGAIN);
    // libstdc++ does not mark its futexes as private, so the flag says nothing about other processes.
    let wait = Wait { notified: Some(0), ..Wait::new(Awaited::Release(word), attempt) };
    let call_with = |time: &timespec| call(std::ptr::from_ref(time).expose_provenance()).1;
    let error = match limit {
        None => wait.untimed(|| call(0).1),
        Some(end) if is_absolute => wait.until(clock, end, call_with),
        Some(span) => {
            wait.for_seconds(nanoseconds(span)? as f64 * 1e-9, |span| call_with(&to_timespec(span)))
        }
    }?;
    Some((-c_long::from(error != 0), error))
}
