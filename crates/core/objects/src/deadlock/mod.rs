//! A rank's part in finding deadlocks: a thread that has waited for long answers the launcher's probes.
//!
//! It does so between two sleeps, so a rank that computes or is stopped gives no answer. `tutti-deadlock` explains why
//! each thread must poll once more between receiving a probe and answering it.

mod polling;
mod single_rank;
mod snapshot;
mod summary;

use std::cell::{Cell, OnceCell, RefCell};
use std::thread;
use std::time::Duration;

use polling::Polling;
use single_rank::SingleRank;
pub use snapshot::{Awaited, Handles};
use summary::Threads;
use tutti_bootstrap::{abort, flush_output};
use tutti_deadlock::{Answer, Probe, Snapshot, Wait, decode, encode};
use tutti_sys::{process, real_sleep};
use tutti_transport::{Doorbell, Transport};

use crate::{Process, lock};

/// How long a thread waits before it takes part.
const MIN_WAIT: Duration = Duration::from_millis(200);

/// The least time between two checks for a probe.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// How long an answer is held back for the other threads, which may be waiting too.
const THREADS_DELAY: Duration = Duration::from_millis(90);

/// How long a rank whose Python script has failed waits for others, which may be ending too.
const AFTER_EXCEPTION: Duration = Duration::from_secs(1);

/// The calls that wait for other processes to open a session.
const SESSION_CALLS: [&str; 2] = ["MPI_Comm_create_from_group", "MPI_Intercomm_create_from_groups"];

#[derive(Default)]
pub(crate) struct DeadlockState {
    handles: OnceCell<&'static dyn Handles>,
    /// Counts what one thread has done that another may wait for.
    pub local_events: Cell<u64>,
    /// How many threads wait for something other than MPI's processes.
    pub outside: Cell<u32>,
    /// How many generalized requests are not complete.
    pub generalized: Cell<u32>,
    /// Whether a session has ever been granted `MPI_THREAD_MULTIPLE`.
    pub has_granted_threads: Cell<bool>,
    /// Whether the launcher has had an answer from this rank since its first open session began.
    pub is_known: Cell<bool>,
    next_check: Cell<Duration>,
    pending: RefCell<Option<PendingAnswer>>,
    single_rank: RefCell<SingleRank>,
    polling: Polling,
}

/// An answer that waits for the other threads.
struct PendingAnswer {
    probe: Probe,
    began: Duration,
    waiters: Vec<Waiter>,
}

/// A waiting thread that has seen the probe.
struct Waiter {
    thread: usize,
    since: Duration,
    has_polled: bool,
    /// Whether it is in a loop of polls, which it may leave at any time.
    only_polls: bool,
    awaits_session: bool,
    wait: Option<Wait>,
}

impl Process {
    /// Gives reports the means to name calls and objects.
    pub fn set_handles(&self, handles: &'static dyn Handles) {
        _ = self.deadlock.handles.set(handles);
    }

    /// Called before each sleep of a wait in which nothing has happened `since`. Returns whether the wait must poll
    /// instead.
    #[cold]
    #[inline(never)]
    pub(crate) fn answer_probes(&self, since: Duration, awaited: &dyn Fn() -> Vec<Awaited>) -> bool {
        if let Some(standstill) = self.with_simulated_network(|network| network.standstill()).flatten() {
            self.stand_still(standstill, awaited);
        }
        self.take_part(since, false, awaited)
    }

    /// The part of that which is also for a thread that `only_polls`.
    fn take_part(&self, since: Duration, only_polls: bool, awaited: &dyn Fn() -> Vec<Awaited>) -> bool {
        let now = self.engine().transport().now();
        if now.saturating_sub(since) < MIN_WAIT {
            return false;
        }
        if let Some(exception) = tutti_site::uncaught_exception().filter(|_| now - since >= AFTER_EXCEPTION) {
            abort(1, &format!("its Python script has ended with an uncaught {exception}"));
        }
        let mut open = self.deadlock.pending.borrow_mut();
        if open.is_none() {
            *open =
                self.next_probe(now).map(|probe| PendingAnswer { probe, began: now, waiters: Vec::new() });
        }
        let Some(PendingAnswer { probe, began, waiters }) = &mut *open else { return false };
        let (probe, thread) = (*probe, lock::thread_id());
        let Some(waiter) = waiters.iter_mut().find(|it| (it.thread, it.since) == (thread, since)) else {
            drop(open);
            self.add_waiter(probe, since, only_polls, awaited);
            return true;
        };
        waiter.has_polled = true;
        let threads = self.threads(waiters.iter().filter(|it| it.has_polled).count());
        if threads.free == 0 || !lock::is_shared() || now - *began >= THREADS_DELAY {
            self.answer(open.take().expect("it is open"), threads);
        }
        false
    }

    fn next_probe(&self, now: Duration) -> Option<Probe> {
        let mut job = self.job.borrow_mut();
        if now < self.deadlock.next_check.get() || !(job.detects_deadlocks() || self.size == 1) {
            return None;
        }
        self.deadlock.next_check.set(now + CHECK_INTERVAL);
        if !self.deadlock.is_known.replace(true) {
            Some(Probe::Summary(None))
        } else if job.detects_deadlocks() {
            decode(&job.take_probe()?)
        } else {
            self.deadlock.single_rank.borrow_mut().next_probe(now)
        }
    }

    /// Makes this thread one of those that answer, and wakes the others to do the same.
    fn add_waiter(
        &self,
        probe: Probe,
        since: Duration,
        only_polls: bool,
        awaited: &dyn Fn() -> Vec<Awaited>,
    ) {
        let awaits_session = self.waiting_call().is_none_or(|call| SESSION_CALLS.contains(&call));
        let wait = (!matches!(probe, Probe::Summary(_)))
            .then(|| Wait { polls: only_polls, ..self.describe_wait(&awaited()) });
        // That may have let in a thread that has answered.
        if let Some(pending) = self.deadlock.pending.borrow_mut().as_mut().filter(|it| it.probe == probe) {
            let thread = lock::thread_id();
            pending.waiters.retain(|other| other.thread != thread);
            pending.waiters.push(Waiter {
                thread,
                since,
                has_polled: false,
                only_polls,
                awaits_session,
                wait,
            });
        }
        if lock::is_shared() {
            self.engine().transport().doorbell().ring();
        }
    }

    fn answer(&self, PendingAnswer { probe, mut waiters, .. }: PendingAnswer, threads: Threads) {
        waiters.retain(|waiter| waiter.has_polled);
        waiters.sort_by_key(|waiter| (waiter.since, waiter.thread));
        let answer = if let Probe::Summary(round) = probe {
            Answer::Summary(self.summary(round, &waiters, threads))
        } else {
            let waits = waiters.into_iter().filter_map(|waiter| waiter.wait).collect();
            Answer::Snapshot(self.snapshot(waits, threads.free).into())
        };
        let mut job = self.job.borrow_mut();
        if job.detects_deadlocks() {
            job.answer_probe(&encode(&answer))
        } else {
            self.deadlock.single_rank.borrow_mut().add(answer)
        }
    }

    /// The simulator knows that nothing can happen, so the snapshot is not asked for. But timers run in real time.
    fn stand_still(&self, standstill: (f64, String), awaited: &dyn Fn() -> Vec<Awaited>) -> ! {
        let snapshot = self.snapshot(vec![self.describe_wait(&awaited())], self.threads(1).free);
        let tell = |has_timer| {
            let snapshot = Snapshot { standstill: Some(standstill.clone()), has_timer, ..snapshot.clone() };
            self.job.borrow_mut().answer_probe(&encode(&Answer::Snapshot(snapshot.into())));
        };
        let has_timer = || process::has_timer(self.threads(1).has_others);
        if has_timer() {
            tell(true);
            while has_timer() {
                real_sleep(MIN_WAIT);
            }
        }
        flush_output();
        tell(false);
        loop {
            thread::park();
        }
    }
}
