//! A thread that flushes the program's output when this rank crashes, or when the launcher is about to kill it.
//!
//! It sleeps until then. A signal handler could not do the work itself: it may have interrupted `malloc`, or a write
//! to the very stream.

use std::process;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use tutti_pmi::flush::{SIGNAL, THREAD_NAME};
use tutti_sys::named_thread::{self, Pthread};
use tutti_sys::{crash, signal};

use crate::flush::{WORKER, await_flush, flush_output};

const STACK_BYTES: usize = 1 << 20;

static THREAD: RwLock<Option<Pthread>> = RwLock::new(None);

/// The id of the process that has the thread, while it is wanted. A fork has copies of the buffers, which must stay
/// unwritten.
static PROCESS: AtomicU32 = AtomicU32::new(0);

static HAS_FLUSHED: AtomicBool = AtomicBool::new(false);

/// Starts the thread, unless it runs. If the system has none left, a failure only loses what is not flushed.
pub fn start() {
    let mut thread = THREAD.write().unwrap_or_else(PoisonError::into_inner);
    if thread.is_none()
        && let Some(started) = Pthread::spawn(THREAD_NAME, STACK_BYTES, serve)
    {
        *thread = Some(started);
        PROCESS.store(process::id(), SeqCst);
        tutti_site::prepare_to_give_up_python();
        // SAFETY: the hook allocates nothing and waits for no lock.
        unsafe { crash::intercept(on_crash) };
    }
}

/// Undoes [`start`]. A process whose last thread calls `pthread_exit` would otherwise never end.
pub fn stop() {
    if let Some(thread) = THREAD.write().unwrap_or_else(PoisonError::into_inner).take()
        && PROCESS.swap(0, SeqCst) == process::id()
    {
        crash::restore();
        thread.signal(SIGNAL);
        thread.join();
    }
}

/// Whether one of the process's threads is this one.
pub fn is_running() -> bool {
    PROCESS.load(SeqCst) == process::id() && !HAS_FLUSHED.load(SeqCst)
}

/// The launcher takes the end of the thread as the answer.
fn serve() {
    signal::wait_for(SIGNAL);
    if is_running() {
        flush_output();
        HAS_FLUSHED.store(true, SeqCst);
    }
}

/// Wakes the thread, and waits for the flush.
fn on_crash() {
    // The process ends for the cause that started the flush, once that has had its time.
    while named_thread::has_name(WORKER) {
        tutti_sys::real_sleep(Duration::from_secs(1));
    }
    if is_running()
        && let Ok(Some(thread)) = THREAD.try_read().as_deref()
    {
        // SAFETY: the signal ends the process.
        unsafe { tutti_site::give_up_python() };
        thread.signal(SIGNAL);
        await_flush(|| HAS_FLUSHED.load(SeqCst));
    }
}
