//! A thread that flushes the program's output when this rank crashes, or when the launcher is about to kill it. It also
//! tells where the rank has crashed, and which lines of Python it is running.
//!
//! It sleeps until then. A signal handler could not do the work itself: it may have interrupted `malloc`, or a write
//! to the very stream.

mod crash;

use std::process;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use tutti_deadlock::Answer;
use tutti_pmi::flush::{SIGNAL, STACK_SIGNAL, THREAD_NAME, TIMEOUT};
use tutti_sys::crash::Crash;
use tutti_sys::named_thread::{self, Pthread};
use tutti_sys::signal;

use crate::abort::{print_failure, tell_launcher};
use crate::flush::{WORKER, await_flush, flush_output, start_worker};

const STACK_BYTES: usize = 1 << 20;

/// Finding the source lines of a large program may take so many times as long as a flush.
const LOCATE_TIMEOUTS: u32 = 5;

static THREAD: RwLock<Option<Pthread>> = RwLock::new(None);

/// The id of the process that has the thread, while it is wanted. A fork has copies of the buffers, which must stay
/// unwritten.
static PROCESS: AtomicU32 = AtomicU32::new(0);

static HAS_FLUSHED: AtomicBool = AtomicBool::new(false);

/// Whether the source lines of a crash are being looked up.
static IS_LOCATING: AtomicBool = AtomicBool::new(false);

/// The program's thread that has started this one.
static MAIN_THREAD: AtomicUsize = AtomicUsize::new(0);

/// Starts the thread, unless it runs. If the system has none left, a failure only loses what is not flushed.
pub fn start() {
    let mut thread = THREAD.write().unwrap_or_else(PoisonError::into_inner);
    if thread.is_none()
        && let Some(started) = Pthread::spawn(THREAD_NAME, STACK_BYTES, serve)
    {
        *thread = Some(started);
        PROCESS.store(process::id(), SeqCst);
        MAIN_THREAD.store(tutti_sys::thread::id(), SeqCst);
        tutti_site::prepare_to_give_up_python();
        // SAFETY: the hook allocates nothing and waits for no lock.
        unsafe { tutti_sys::crash::intercept(on_crash) };
    }
}

/// Undoes [`start`]. A process whose last thread calls `pthread_exit` would otherwise never end.
pub fn stop() {
    if let Some(thread) = THREAD.write().unwrap_or_else(PoisonError::into_inner).take()
        && PROCESS.swap(0, SeqCst) == process::id()
    {
        tutti_sys::crash::restore();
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
    loop {
        match signal::take(&[SIGNAL, STACK_SIGNAL], None) {
            Some(SIGNAL) => break,
            Some(_) if tutti_site::has_python() => {
                tell_launcher(&Answer::Script(tutti_site::python_stack(MAIN_THREAD.load(SeqCst))));
            }
            _ => {}
        }
    }
    if is_running() {
        let reporter = crash::has_happened().then(|| start_worker(report_crash)).flatten();
        flush_output();
        // Until the launcher has the lines this rank must live, or a peer that notices its death would get the blame.
        while reporter.as_ref().is_some_and(|thread| !thread.is_finished()) || IS_LOCATING.load(SeqCst) {
            if signal::take(&[STACK_SIGNAL], Some(TIMEOUT / 1000)).is_some() {
                break;
            }
        }
        HAS_FLUSHED.store(true, SeqCst);
    }
}

fn report_crash() {
    let Some(failure) = crash::failure() else { return };
    IS_LOCATING.store(true, SeqCst);
    if !tell_launcher(&Answer::Failure(failure.clone())) {
        print_failure("has crashed", failure);
        IS_LOCATING.store(false, SeqCst);
    }
}

/// Wakes the thread, and waits for the flush and the report.
fn on_crash(crash: Crash) {
    // The process ends for the cause that started the flush, once that has had its time.
    while named_thread::has_name(WORKER) {
        tutti_sys::real_sleep(Duration::from_secs(1));
    }
    if is_running()
        && let Ok(Some(thread)) = THREAD.try_read().as_deref()
    {
        if crash.is_first {
            crash::record(crash);
        }
        // SAFETY: the signal ends the process.
        unsafe { tutti_site::give_up_python() };
        thread.signal(SIGNAL);
        _ = (0..LOCATE_TIMEOUTS)
            .any(|_| await_flush(|| HAS_FLUSHED.load(SeqCst)) || !IS_LOCATING.load(SeqCst));
    }
}
