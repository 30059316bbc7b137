//! The library's lock, which costs two plain stores for as long as only one thread calls MPI.
//!
//! The first thread to come owns the lock, and merely marks when it is inside. When a second thread comes, it
//! ends that privilege for good and has the kernel fence the owner, which spares the owner a fence on every
//! call. From then on this is an ordinary mutex. So every call is thread-safe at every thread level.
//!
//! A simulated rank has no owner. So all its calls take the slow path, which tells the virtual clock of them.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, compiler_fence};

use parking_lot::RawMutex;
use parking_lot::lock_api::{RawMutex as _, RawMutexFair};
use tutti_sys::sanitizers::{detect_thread_sanitizer, note_acquire, note_release};
pub use tutti_sys::thread::id as thread_id;
use tutti_sys::thread::{can_fence_all, fence_all};

use crate::shard::{back_off, pause};
use crate::simulated::{self, virtual_clock};

const NOBODY_YET: usize = 0;
const EVERYONE: usize = 1;

static OWNER: AtomicUsize = AtomicUsize::new(NOBODY_YET);
static OWNER_IS_INSIDE: AtomicBool = AtomicBool::new(false);
/// Whether the holder came through the mutex. Only a holder touches this.
static THROUGH_MUTEX: AtomicBool = AtomicBool::new(false);
static MUTEX: RawMutex = RawMutex::INIT;
/// How many threads try for the mutex, and do not sleep on it yet.
static SPINNERS: AtomicU32 = AtomicU32::new(0);

static CORES: AtomicU32 = AtomicU32::new(1);

/// How often a thread tries for the mutex before it sleeps on it.
const TRIES: u32 = 24;
/// A waiter that lets others in stays away for so many pauses.
const PASS: u32 = 32;

/// Runs something with the lock held. The lock is not re-entrant.
#[inline(always)]
pub fn locked<R>(work: impl FnOnce() -> R) -> R {
    acquire();
    let result = work();
    release();
    result
}

/// As [`locked`], but the virtual clock stands still, and the engine does not catch up with it.
#[inline(always)]
pub fn locked_aside<R>(work: impl FnOnce() -> R) -> R {
    if !enter_as_owner(thread_id()) {
        acquire_mutex_aside();
    }
    let result = work();
    release();
    result
}

#[inline(never)]
fn acquire_mutex_aside() {
    let Some(clock) = virtual_clock() else { return acquire_mutex(thread_id()) };
    clock.enter();
    MUTEX.lock();
    note_acquire();
}

/// Runs something with the lock held, if this thread is its owner. It must not release the lock.
#[inline(always)]
pub fn if_owned<R>(work: impl FnOnce() -> Option<R>) -> Option<R> {
    if !enter_as_owner(thread_id()) {
        return None;
    }
    let result = work();
    OWNER_IS_INSIDE.store(false, Release);
    result
}

/// Runs something with the lock held, if it [is shared](is_shared) and no thread has it just now.
pub fn if_free(work: impl FnOnce()) {
    if is_shared() && MUTEX.try_lock() {
        note_acquire();
        work();
        release();
    }
}

/// Runs something with the lock, which the caller holds, released. What the lock guards is in `Rc`s and cells, so `Send`
/// keeps `work` from taking any of it along:
///
/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(0);
/// tutti_objects::lock::unlocked(|| drop(shared));
/// ```
#[inline]
pub fn unlocked<R>(work: impl FnOnce() -> R + Send) -> R {
    release();
    let result = work();
    acquire();
    result
}

/// Makes it an ordinary mutex. The caller holds it, but another thread may get it in between.
pub(crate) fn disown() {
    if !THROUGH_MUTEX.load(Relaxed) {
        OWNER_IS_INSIDE.store(false, Release);
        MUTEX.lock();
        OWNER.store(EVERYONE, Relaxed);
        THROUGH_MUTEX.store(true, Relaxed);
    }
}

/// Whether a second thread has come for it, or it has had no owner.
#[inline(always)]
pub fn is_shared() -> bool {
    OWNER.load(Relaxed) == EVERYONE
}

/// Whether any thread holds it just now.
pub fn is_taken() -> bool {
    OWNER_IS_INSIDE.load(Relaxed) || MUTEX.is_locked()
}

/// Lets in any thread that waits for the lock, which the caller holds. Returns whether that has taken time.
#[inline]
pub fn pass() -> bool {
    is_shared() && pass_shared()
}

fn pass_shared() -> bool {
    if THROUGH_MUTEX.load(Relaxed) && SPINNERS.load(Relaxed) == 0 {
        note_release();
        // SAFETY: the caller holds the mutex.
        unsafe { MUTEX.bump() };
        note_acquire();
        return false;
    }
    unlocked(|| pause(PASS));
    true
}

/// This rank's share of its host's cores, and so the number of its threads that may spin.
pub(crate) fn cores() -> u32 {
    CORES.load(Relaxed)
}

pub(crate) fn set_cores(cores: u32) {
    CORES.store(cores, Relaxed);
}

/// Takes the mutex from other threads. Most hold it for less time than a sleep and a wake-up take.
#[cold]
fn contend() {
    let has_core = SPINNERS.fetch_add(1, Relaxed) + 1 < cores();
    let has_it = has_core && (0..TRIES).any(|failures| (back_off(failures), MUTEX.try_lock()).1);
    SPINNERS.fetch_sub(1, Relaxed);
    if !has_it {
        MUTEX.lock();
    }
}

#[inline(always)]
fn acquire() {
    let me = thread_id();
    if !enter_as_owner(me) {
        acquire_mutex(me);
    }
}

#[inline(always)]
fn enter_as_owner(me: usize) -> bool {
    if OWNER.load(Relaxed) == me {
        OWNER_IS_INSIDE.store(true, Relaxed);
        compiler_fence(SeqCst);
        if OWNER.load(Acquire) == me {
            return true;
        }
        OWNER_IS_INSIDE.store(false, Release);
    }
    std::hint::cold_path();
    false
}

#[inline(always)]
fn release() {
    if THROUGH_MUTEX.load(Relaxed) { release_mutex() } else { OWNER_IS_INSIDE.store(false, Release) }
}

#[inline(never)]
fn release_mutex() {
    let clock = virtual_clock().inspect(|_| simulated::end_call());
    note_release();
    // SAFETY: the caller came through the mutex.
    unsafe { MUTEX.unlock() };
    clock.inspect(|clock| clock.leave());
}

#[inline(never)]
fn acquire_mutex(me: usize) {
    if let Some(clock) = virtual_clock() {
        clock.enter();
        MUTEX.lock();
        note_acquire();
        return simulated::begin_call();
    }
    if !MUTEX.try_lock() {
        contend();
    }
    note_acquire();
    match OWNER.load(Relaxed) {
        EVERYONE => return,
        // ThreadSanitizer hears only of the mutex.
        NOBODY_YET if !detect_thread_sanitizer() && can_fence_all() => {
            OWNER_IS_INSIDE.store(true, Relaxed);
            OWNER.store(me, Relaxed);
            return release_mutex();
        }
        NOBODY_YET => OWNER.store(EVERYONE, Relaxed),
        _ => revoke_ownership(),
    }
    THROUGH_MUTEX.store(true, Relaxed);
}

#[cold]
fn revoke_ownership() {
    OWNER.store(EVERYONE, Relaxed);
    fence_all().expect("the kernel offered membarrier, and then refused it");
    while OWNER_IS_INSIDE.load(Acquire) {
        std::thread::yield_now();
    }
}
