//! The thread that makes progress while the program computes: for windows that are reached by messages, and for sends
//! that their receivers could not finish alone.
//!
//! It never spins and never runs a user's code. While the program's own calls make progress it keeps away from
//! the lock and the doorbell, so that they are not slowed and senders do not pay to wake it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::thread::{JoinHandle, park, park_timeout};
use std::time::Duration;

use tutti_engine::Engine;
use tutti_error::{Result, error};
use tutti_router::Router;
use tutti_transport::{Doorbell, Frames, Peer, Transport};

use crate::{Process, Service, Shard, lock};

/// How long the program must have made no progress before the thread takes over a window.
const WINDOW_DELAY: Duration = Duration::from_millis(1);

/// The same for a send. It is longer, since the lock costs every call a little more once the thread has taken it.
const SEND_DELAY: Duration = Duration::from_millis(10);

/// The first sleep on the doorbell is short, since a sender may just have missed that it was armed.
const FIRST_SLEEP: Duration = Duration::from_millis(1);
const LATER_SLEEP: Duration = Duration::from_millis(100);

// These four change under the lock, and the thread reads them without it.

/// How many windows need the thread.
static WINDOWS: AtomicI32 = AtomicI32::new(0);
/// Whether any send needs it.
static HAS_SENDS: AtomicBool = AtomicBool::new(false);
/// Whether the program has been in MPI since the thread last cleared this.
static WAS_IN_MPI: AtomicBool = AtomicBool::new(false);
/// How many of the program's threads have yielded or gone to sleep in a wait. Each will move the sends itself.
static WAITERS: AtomicU32 = AtomicU32::new(0);

fn has_windows() -> bool {
    WINDOWS.load(SeqCst) > 0
}

/// Whether the thread sees to the open sends. The end of the last session stops that, whatever the shards have noted.
pub(crate) fn watches_sends() -> bool {
    HAS_SENDS.load(SeqCst)
}

fn is_needed() -> bool {
    has_windows() || watches_sends()
}

/// Whether an engine's open sends to a peer may depend on this process making progress.
pub(crate) fn needs_sender(engine: &mut Engine<Router>, to: Peer) -> bool {
    engine.sends_from_gpu() || engine.transport().needs_progress_for(to)
}

/// Runs the part of a wait in which the lock is released.
#[inline]
pub(crate) fn as_waiter<R>(work: impl FnOnce() -> R + Send) -> R {
    WAITERS.store(WAITERS.load(Relaxed) + 1, Relaxed);
    let result = lock::unlocked(work);
    WAITERS.store(WAITERS.load(Relaxed) - 1, Relaxed);
    result
}

/// Each thread has its own, since a new one may start while the old one is being joined.
#[derive(Default)]
pub(crate) struct Flags {
    /// Whether it sleeps until it is needed.
    is_parked: AtomicBool,
    stop: AtomicBool,
}

pub(crate) type ProgressThread = RefCell<Option<(JoinHandle<()>, Arc<Flags>)>>;

/// A service while the thread is needed. It notes the program's own progress, and the end of the sends.
struct Monitor(&'static Process);

impl Service for Monitor {
    fn serve(&self) -> bool {
        WAS_IN_MPI.store(true, Relaxed);
        self.serve_in_background()
    }

    fn serve_in_background(&self) -> bool {
        if HAS_SENDS.load(Relaxed) && !self.0.has_open_sends() {
            self.0.set_has_sends(false);
        }
        false
    }
}

/// The process, for a thread that may not hold the lock.
pub(crate) struct SharedProcess(&'static Process);

// SAFETY: a thread touches the process only under the lock.
unsafe impl Send for SharedProcess {}
// SAFETY: likewise.
unsafe impl Sync for SharedProcess {}

impl SharedProcess {
    pub fn new(process: &'static Process) -> Self {
        Self(process)
    }

    /// The caller holds the lock.
    pub fn get(&self) -> &'static Process {
        self.0
    }
}

impl Process {
    /// Has the thread serve one window more, or one less, which cannot fail.
    pub fn count_window_for_progress(&'static self, is_added: bool) -> Result {
        if is_added {
            self.start_progress_thread()?;
        }
        WINDOWS.fetch_add(if is_added { 1 } else { -1 }, SeqCst);
        self.update_progress_thread();
        if !is_needed() {
            self.stop_progress_thread();
        }
        Ok(())
    }

    /// Makes sure that what has been sent to a peer arrives, though the program may now leave MPI.
    #[inline(never)]
    pub(crate) fn keep_sending(&'static self, to: Peer) {
        let is_needed = || to != self.me() && self.has_open_sends() && needs_sender(&mut self.engine(), to);
        if !HAS_SENDS.load(Relaxed) && !self.is_simulated && is_needed() {
            self.watch_sends();
        }
    }

    /// Has the thread move the open sends. If it cannot start, the program's next call moves them.
    pub(crate) fn watch_sends(&'static self) {
        if !HAS_SENDS.load(Relaxed) && self.start_progress_thread().is_ok() {
            self.set_has_sends(true);
        }
    }

    fn has_open_sends(&self) -> bool {
        let mut engine = self.engine();
        engine.has_open_sends()
            || engine.transport().has_overflow()
            || self.shards().any(Shard::has_open_sends)
    }

    fn set_has_sends(&'static self, has_sends: bool) {
        HAS_SENDS.store(has_sends, SeqCst);
        self.update_progress_thread();
    }

    fn start_progress_thread(&'static self) -> Result {
        let mut running = self.progress_thread.borrow_mut();
        if running.is_none() {
            let flags = Arc::<Flags>::default();
            let (process, its_flags) = (SharedProcess(self), flags.clone());
            let thread = tutti_sys::thread::spawn("tutti-progress", move || run(&process, &its_flags))
                .map_err(|cause| error!(Other, "cannot start the thread that makes progress: {cause}"))?;
            *running = Some((thread, flags));
        }
        Ok(())
    }

    /// Follows a change in what the thread is needed for.
    fn update_progress_thread(&'static self) {
        WAS_IN_MPI.store(true, Relaxed);
        match (is_needed(), self.service::<Monitor>()) {
            (true, None) => self.add_service(Rc::new(Monitor(self))),
            (false, Some(monitor)) => self.remove_service(&*monitor),
            _ => {}
        }
        if let Some((thread, flags)) = &*self.progress_thread.borrow()
            && is_needed()
            && flags.is_parked.load(SeqCst)
        {
            thread.thread().unpark();
        }
    }

    /// Ends the thread, unless a window needs it.
    pub(crate) fn stop_progress_thread(&'static self) {
        if !has_windows()
            && let Some((thread, flags)) = self.progress_thread.take()
        {
            self.set_has_sends(false);
            flags.stop.store(true, SeqCst);
            thread.thread().unpark();
            self.wake_threads();
            lock::unlocked(|| thread.join()).expect("a panic ends the process");
        }
    }
}

fn run(process: &SharedProcess, flags: &Flags) {
    let mut last_ticket = None;
    while !flags.stop.load(SeqCst) {
        if WAS_IN_MPI.swap(false, Relaxed) {
            // This also holds while it is not needed: it may soon be again, and then needs no wake-up.
            park_timeout(if has_windows() { WINDOW_DELAY } else { SEND_DELAY });
        } else if !is_needed() {
            flags.is_parked.store(true, SeqCst);
            if !is_needed() {
                park();
            }
            flags.is_parked.store(false, SeqCst);
        } else if !has_windows() && WAITERS.load(Relaxed) > 0 {
            park_timeout(SEND_DELAY);
        } else {
            take_over(process.0, flags, &mut last_ticket);
        }
    }
}

/// Makes progress, or else sleeps until there may be some to make.
fn take_over(process: &Process, flags: &Flags, last_ticket: &mut Option<u32>) {
    let idle = lock::locked(|| {
        let work = || {
            let moved = process.engine().notice_deaths();
            let moved = process.engine().progress() | moved;
            let moved = process.sweep_shards() | process.serve_in_background() | moved;
            if moved {
                // A thread of the program's may be asleep, waiting for what has just been done for it.
                process.wake_threads();
            }
            moved
        };
        if flags.stop.load(SeqCst) || work() {
            return None;
        }
        let doorbell = process.engine().transport().doorbell();
        let ticket = doorbell.arm();
        work();
        let longest = process.engine().transport().before_sleep();
        Some((doorbell, ticket, longest.min(process.longest_sleep_of_shards())))
    });
    if let Some((doorbell, ticket, longest)) = idle {
        let limit = if last_ticket.replace(ticket) == Some(ticket) { LATER_SLEEP } else { FIRST_SLEEP };
        doorbell.sleep(ticket, limit.min(longest));
    }
}
