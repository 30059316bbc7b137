//! What is left to do when a process that has finished with MPI exits.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, Once, PoisonError};
use std::thread::JoinHandle;

use crate::connection::Connection;
use crate::flush::{flush_output, flush_standard_streams};
use crate::identity::{Identity, Launcher};
use crate::pmix;

/// The id of this process while its exit is clean, else 0. Its forks run its exit handlers too.
static CLEAN: AtomicU32 = AtomicU32::new(0);

/// The threads that wait for the jobs that this process owns.
static CHILD_JOBS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

pub(crate) fn set_clean(clean: bool) {
    CLEAN.store(if clean { process::id() } else { 0 }, Ordering::Relaxed);
    if clean && !CHILD_JOBS.lock().unwrap_or_else(PoisonError::into_inner).is_empty() {
        register();
    }
}

pub(crate) fn join_at_exit(child_job: JoinHandle<()>) {
    let mut jobs = CHILD_JOBS.lock().unwrap_or_else(PoisonError::into_inner);
    jobs.retain(|job| !job.is_finished());
    jobs.push(child_job);
}

/// Ends a process that has no `mpiexec` to do so, such as the parent of a job that has failed.
pub fn end_alone(status: u8) {
    flush_output();
    // Exit handlers must not run: they may call MPI.
    tutti_sys::process::exit_at_once(status)
}

/// Called on finishing, not before, so that the handler runs after one that finalizes MPI.
pub(crate) fn register() {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| tutti_sys::process::at_exit(at_exit));
}

extern "C" fn at_exit() {
    if CLEAN.load(Ordering::Relaxed) != process::id() {
        return;
    }
    for job in CHILD_JOBS.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
        _ = job.join();
    }
    // A launcher that is gone need not be told.
    if let Some(client) = pmix::Client::connected() {
        flush_standard_streams();
        client.finalize();
    } else if let Launcher::Pmi(Identity { socket, native: false, .. }) = Launcher::peek() {
        _ = Connection::new(socket).finalize();
    }
}
