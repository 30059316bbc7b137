//! Makes progress for a worker while the program is busy, and closes it when the process exits.
//!
//! Most providers do nothing unless they are called. Without this thread, a rank that computes would accept no
//! connection, serve no read, resend no packet, and could not be told from a dead one.

use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem, process};

use parking_lot::Mutex;

use crate::backoff::LONGEST_SLEEP;
use crate::worker::Worker;

/// How long to wait for a lock at the exit, which may have come from a signal handler while it was held.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

static THREADS: Mutex<Vec<Weak<ProgressThread>>> = Mutex::new(Vec::new());

/// This runs after all `atexit` handlers, which may still call MPI, and before libfabric's own destructor.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = close_all;

extern "C" fn close_all() {
    if let Some(threads) = THREADS.try_lock_for(LOCK_TIMEOUT) {
        threads.iter().filter_map(Weak::upgrade).for_each(|progress| progress.close());
    }
}

pub struct ProgressThread {
    /// It is gone once it has been closed.
    pub worker: Mutex<Option<Worker>>,
    thread: Mutex<Option<JoinHandle<()>>>,
    process: u32,
}

impl ProgressThread {
    pub fn start(worker: Worker) -> io::Result<Arc<Self>> {
        let progress = Arc::new(Self {
            worker: Mutex::new(Some(worker)),
            thread: Mutex::new(None),
            process: process::id(),
        });
        let shared = Arc::clone(&progress);
        *progress.thread.lock() = Some(tutti_sys::thread::spawn("tutti-ofi", move || shared.run())?);
        THREADS.lock().push(Arc::downgrade(&progress));
        Ok(progress)
    }

    fn run(&self) {
        loop {
            let pause = match self.worker.try_lock().as_deref_mut() {
                Some(Some(worker)) => worker.background_progress(),
                Some(None) => return,
                None => LONGEST_SLEEP,
            };
            thread::park_timeout(pause);
        }
    }

    /// Tells the peers, and closes the endpoint, which also removes the shm provider's file.
    pub fn close(&self) {
        // A forked child has no part in its parent's endpoint.
        if process::id() != self.process {
            return;
        }
        let Some(mut worker) = self.worker.try_lock_for(LOCK_TIMEOUT).and_then(|mut worker| worker.take())
        else {
            return;
        };
        worker.send_closes();
        // At the exit, another thread may be reading a frame that it has peeked at.
        worker.slots.leak();
        mem::forget(mem::take(&mut worker.peers));
        drop(worker);
        if let Some(thread) = self.thread.lock().take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}
