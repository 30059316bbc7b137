//! The thread that makes progress while the program computes: for windows that are reached by messages, and for sends
//! that their receivers could not finish alone.
//!
//! It never spins and never runs a user's code. While the program's own calls make progress it keeps away from
//! the lock and the doorbell, so that they are not slowed and senders do not pay to wake it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::thread::{JoinHandle, park, park_timeout};
use std::time::Duration;

use tutti_error::{Result, error};
use tutti_transport::{Doorbell, Peer, Transport};

use crate::{Process, Service, lock};

/// How long the program must have made no progress before the thread takes over a window. It is also the first sleep on
/// a bell, which a sender may just have missed as it was armed.
const NAP: Duration = Duration::from_millis(1);

/// The same for a send. It is longer, since the lock costs every call a little more once the thread has taken it.
const NAP_FOR_SENDS: Duration = Duration::from_millis(10);

const SLEEP: Duration = Duration::from_millis(100);

/// How many of the program's threads have offered their core or gone to sleep in a wait. Each will move the sends itself.
static WAITERS: AtomicU32 = AtomicU32::new(0);

/// Runs the part of a wait in which the lock is released.
#[inline]
pub(crate) fn as_waiter<R>(work: impl FnOnce() -> R + Send) -> R {
    // Both counts are made under the lock.
    WAITERS.store(WAITERS.load(Relaxed) + 1, Relaxed);
    let result = lock::unlocked(work);
    WAITERS.store(WAITERS.load(Relaxed) - 1, Relaxed);
    result
}

/// What the thread reads without the lock.
#[derive(Default)]
struct Flags {
    /// How many milliseconds it naps, or 0 while it is not needed.
    nap: AtomicU64,
    /// Whether the program has been in MPI since the last nap.
    visited: AtomicBool,
    /// Whether it sleeps until it is needed.
    is_parked: AtomicBool,
    stop: AtomicBool,
}

#[derive(Default)]
pub(crate) struct ProgressThread {
    /// How many windows need it.
    windows: Cell<usize>,
    has_sends: Cell<bool>,
    running: RefCell<Option<(JoinHandle<()>, Rc<Visits>)>>,
}

/// A service while the thread is needed, so that it hears of the program's own progress.
struct Visits {
    process: &'static Process,
    flags: Arc<Flags>,
}

impl Service for Visits {
    fn serve(&self) -> bool {
        self.flags.visited.store(true, Relaxed);
        self.serve_in_background()
    }

    fn serve_in_background(&self) -> bool {
        if self.process.progress_thread.has_sends.get() && !self.process.has_open_sends() {
            self.process.progress_thread.has_sends.set(false);
            self.process.review_progress_thread();
        }
        false
    }
}

struct Lent(&'static Process);

// SAFETY: the thread touches the process only under the lock.
unsafe impl Send for Lent {}

impl Process {
    /// Has the thread serve one more window.
    pub fn retain_progress_thread(&'static self) -> Result {
        self.start_progress_thread()?;
        self.progress_thread.windows.update(|windows| windows + 1);
        self.review_progress_thread();
        Ok(())
    }

    /// Takes that back.
    pub fn release_progress_thread(&self) {
        self.progress_thread.windows.update(|windows| windows - 1);
        self.review_progress_thread();
        if !self.progress_thread.has_sends.get() {
            self.stop_progress_thread();
        }
    }

    /// Sees to it that what has been sent to a peer arrives, though the program may now leave MPI.
    #[inline(never)]
    pub(crate) fn keep_sending(&'static self, to: Peer) {
        let is_needed =
            || to != self.me() && self.has_open_sends() && self.engine().transport().needs_progress_for(to);
        // Without the thread, the program's next call moves the message.
        if !self.progress_thread.has_sends.get()
            && !self.is_simulated
            && is_needed()
            && self.start_progress_thread().is_ok()
        {
            self.progress_thread.has_sends.set(true);
            self.review_progress_thread();
        }
    }

    fn has_open_sends(&self) -> bool {
        let mut engine = self.engine();
        engine.has_open_sends() || engine.transport().has_overflow()
    }

    fn start_progress_thread(&'static self) -> Result {
        let mut running = self.progress_thread.running.borrow_mut();
        if running.is_none() {
            let (flags, process) = (Arc::<Flags>::default(), Lent(self));
            let visits = Rc::new(Visits { process: self, flags: flags.clone() });
            let thread = tutti_sys::thread::spawn("tutti-progress", move || run(&process, &flags));
            let thread = thread
                .map_err(|cause| error!(Other, "cannot start the thread that makes progress: {cause}"))?;
            *running = Some((thread, visits));
        }
        Ok(())
    }

    /// Tells the thread what it is now needed for.
    fn review_progress_thread(&self) {
        let ProgressThread { windows, has_sends, running } = &self.progress_thread;
        let Some((thread, visits)) = &*running.borrow() else { return };
        let nap = match (windows.get(), has_sends.get()) {
            (0, false) => Duration::ZERO,
            (0, true) => NAP_FOR_SENDS,
            _ => NAP,
        };
        visits.flags.visited.store(true, Relaxed);
        match (visits.flags.nap.swap(nap.as_millis() as u64, SeqCst), nap.is_zero()) {
            (0, false) => self.add_service(visits.clone()),
            (1.., true) => self.remove_service(&**visits),
            _ => {}
        }
        if !nap.is_zero() && visits.flags.is_parked.load(SeqCst) {
            thread.thread().unpark();
        }
    }

    /// Ends the thread, unless a window needs it.
    pub(crate) fn stop_progress_thread(&self) {
        if self.progress_thread.windows.get() > 0 {
            return;
        }
        self.progress_thread.has_sends.set(false);
        self.review_progress_thread();
        if let Some((thread, visits)) = self.progress_thread.running.take() {
            visits.flags.stop.store(true, SeqCst);
            drop(visits);
            thread.thread().unpark();
            self.wake_threads();
            lock::unlocked(|| thread.join()).expect("a panic ends the process");
        }
    }
}

fn run(process: &Lent, flags: &Flags) {
    let mut last_ticket = None;
    while !flags.stop.load(SeqCst) {
        match (flags.visited.swap(false, Relaxed), flags.nap.load(SeqCst)) {
            // One that has just been needed may soon be again, and a nap spares the program from waking it.
            (true, 0) => park_timeout(NAP_FOR_SENDS),
            (true, nap) => park_timeout(Duration::from_millis(nap)),
            (false, 0) => {
                flags.is_parked.store(true, SeqCst);
                if flags.nap.load(SeqCst) == 0 {
                    park();
                }
                flags.is_parked.store(false, SeqCst);
            }
            (false, nap) if nap > NAP.as_millis() as u64 && WAITERS.load(Relaxed) > 0 => {
                park_timeout(NAP_FOR_SENDS)
            }
            (false, _) => take_over(process.0, flags, &mut last_ticket),
        }
    }
}

/// Makes progress, or else sleeps until there may be some to make.
fn take_over(process: &Process, flags: &Flags, last_ticket: &mut Option<u32>) {
    let idle = lock::locked(|| {
        let work = || {
            let moved = process.engine().progress();
            let moved = process.serve_in_background() | moved;
            if moved {
                // A thread of the program's may be asleep, waiting for what has just been done for it.
                process.wake_threads();
            }
            moved
        };
        if flags.stop.load(SeqCst) || work() {
            return None;
        }
        let bell = process.engine().transport().doorbell();
        let ticket = bell.arm();
        work();
        Some((bell, ticket, process.engine().transport().before_sleep()))
    });
    if let Some((bell, ticket, longest)) = idle {
        let limit = if last_ticket.replace(ticket) == Some(ticket) { SLEEP } else { NAP };
        bell.sleep(ticket, limit.min(longest));
    }
}
