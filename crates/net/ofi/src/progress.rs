//! Makes progress for a worker while the program is busy, and closes it when the process exits.
//!
//! Most providers do nothing unless they are called. Without this thread, a rank that computes would accept no
//! connection, serve no read, resend no packet, and could not be told from a dead one.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;
use std::{io, mem, process};

use parking_lot::Mutex;
use tutti_tcp::PingListener;

use crate::backoff::LONGEST_SLEEP;
use crate::lock::BiasedLock;
use crate::worker::Worker;

/// How long to wait for a lock at the exit, which may have come from a signal handler while it was held.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

/// How often the thread looks while the program begins batches. One that it leaves behind is sent at the second look.
const BATCH_INTERVAL: Duration = Duration::from_micros(500);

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

/// What the thread knows of the program without the lock, which it thus leaves alone while the program makes progress.
#[derive(Default)]
pub struct Activity {
    /// Whether the program has made progress since the thread's last look.
    has_progress: AtomicBool,
    /// For how many more looks a batch may be open.
    short_looks: AtomicU8,
    is_closed: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Activity {
    #[inline]
    pub fn note_progress(&self) {
        self.has_progress.store(true, Relaxed);
    }

    pub fn note_batch(&self) {
        if self.short_looks.swap(2, SeqCst) == 0 {
            self.wake();
        }
    }

    fn wake(&self) {
        self.thread.get().into_iter().for_each(Thread::unpark);
    }
}

pub struct ProgressThread {
    /// It is gone once it has been closed.
    pub worker: BiasedLock<Option<Worker>>,
    activity: Arc<Activity>,
    thread: Mutex<Option<JoinHandle<()>>>,
    process: u32,
}

impl ProgressThread {
    pub fn start(worker: Worker, pings: PingListener) -> io::Result<Arc<Self>> {
        let progress = Arc::new(Self {
            activity: worker.activity.clone(),
            worker: BiasedLock::new(Some(worker)),
            thread: Mutex::new(None),
            process: process::id(),
        });
        let shared = Arc::clone(&progress);
        let thread = tutti_sys::thread::spawn("tutti-ofi", move || shared.run(&pings))?;
        progress.activity.thread.get_or_init(|| thread.thread().clone());
        *progress.thread.lock() = Some(thread);
        THREADS.lock().push(Arc::downgrade(&progress));
        Ok(progress)
    }

    fn run(&self, pings: &PingListener) {
        let Activity { has_progress, short_looks, is_closed, .. } = &*self.activity;
        while !is_closed.load(SeqCst) {
            let looks = short_looks.fetch_update(SeqCst, SeqCst, |looks| looks.checked_sub(1));
            let longest = if looks.is_ok_and(|looks| looks > 1) { BATCH_INTERVAL } else { LONGEST_SLEEP };
            pings.respond();
            let pause = if has_progress.swap(false, Relaxed) {
                longest
            } else {
                let pause =
                    self.worker.try_for(Duration::ZERO, |it| it.as_mut().map(Worker::background_progress));
                // A program that is in a call now may leave a batch behind.
                pause.flatten().unwrap_or(BATCH_INTERVAL)
            };
            thread::park_timeout(pause.min(longest));
        }
    }

    /// Tells the peers, and closes the endpoint, which also removes the shm provider's file.
    pub fn close(&self) {
        // A forked child has no part in its parent's endpoint.
        if process::id() != self.process {
            return;
        }
        let Some(mut worker) = self.worker.try_for(LOCK_TIMEOUT, Option::take).flatten() else { return };
        worker.send_closes();
        // At the exit, another thread may be reading a frame that it has peeked at.
        worker.slots.leak();
        mem::forget(mem::take(&mut worker.peers));
        drop(worker);
        self.activity.is_closed.store(true, SeqCst);
        self.activity.wake();
        if let Some(thread) = self.thread.lock().take() {
            let _ = thread.join();
        }
    }
}
