//! This process's place in its job, and its engine. It lasts from the first session until the process ends.

pub(crate) mod ports;
#[expect(unsafe_code)]
mod progress_thread;
mod shards;
mod wire_up;
pub(crate) mod worker;

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

use ports::Ports;
use progress_thread::ProgressThread;
pub(crate) use progress_thread::{SharedProcess, needs_sender, watches_sends};
use shards::Shards;
pub(crate) use shards::shards_in;
use tutti_bootstrap::{Job, buffer_by_lines, flusher};
use tutti_engine::{Context, Engine, EngineOwner, OpId, Outcome, Patience, Schedule, Started};
use tutti_error::{Error, Result};
use tutti_router::Router;
use tutti_settings::Settings;
use tutti_sys::limits;
use tutti_transport::{Doorbell, Peer, Transport};

use crate::deadlock::DeadlockState;
use crate::{Activity, Awaited, BufferSlot, Poll, Status, lock, virtual_clock};

/// In a simulation of more ranks, a thread for each would come near the host's limit of tasks.
const SIMULATED_FLUSHERS: u32 = 4096;

/// Work that goes on in the background of every call that waits or tests.
pub trait Service: Any {
    /// Does what it can without waiting for another process's call. Returns whether there was anything.
    /// It may release the lock, and may then be called again before it has returned.
    fn serve(&self) -> bool {
        self.serve_in_background()
    }

    /// The part of that which the library's own thread may do. It neither runs a user's code nor releases the lock.
    fn serve_in_background(&self) -> bool {
        false
    }
}

/// Whether a receive may spin. The engine does so with the lock held, which would keep other threads out.
#[inline(always)]
pub(crate) fn patience() -> Patience {
    if lock::is_shared() { Patience::Once } else { Patience::Spin }
}

/// What all sessions of a process share.
pub struct Process {
    engine: RefCell<Engine<Router>>,
    pub(crate) shards: Shards,
    itself: OnceCell<&'static Self>,
    /// The connection to the launcher.
    pub job: Rc<RefCell<Job>>,
    /// The `TUTTI_*` variables as they were at the start.
    pub settings: Settings,
    /// Its rank in its job.
    pub rank: u32,
    /// The size of its job.
    pub size: u32,
    /// Its buffer for buffered sends.
    pub buffer: BufferSlot,
    /// Whether it is a rank of a simulation.
    pub is_simulated: bool,
    /// The root of the contexts that need no agreement.
    pub(crate) context: Context,
    open_sessions: Cell<usize>,
    /// Whether the launcher has been told that an exit would be clean.
    has_finished: Cell<bool>,
    ports: RefCell<Ports>,
    services: RefCell<Vec<Rc<dyn Service>>>,
    progress_thread: ProgressThread,
    pub(crate) deadlock: DeadlockState,
}

impl Process {
    /// Joins the job, once. It waits for no other rank.
    pub fn join(settings: Settings) -> Result<&'static Self> {
        buffer_by_lines();
        tutti_site::watch_for_uncaught_exception();
        tutti_sys::sanitizers::suppress_possible_leaks();
        Self::new(settings)
            .map_err(|cause| Error::new(cause.class(), format_args!("{}", limits::explain(&cause))))
    }

    fn new(settings: Settings) -> Result<&'static Self> {
        let job = Job::join()?;
        let (rank, size, job) = (job.rank(), job.size(), Rc::new(RefCell::new(job)));
        let router = Router::join(&job, &settings)?;
        let is_simulated = virtual_clock().is_some();
        let process: &Self = Box::leak(Box::new(Self {
            rank,
            size,
            is_simulated,
            context: Context(router.identify(Peer(0)).job.0),
            engine: RefCell::new(Engine::new(router, settings.buffer_limit)),
            shards: Shards::default(),
            itself: OnceCell::new(),
            job,
            settings,
            buffer: BufferSlot::default(),
            open_sessions: Cell::new(0),
            has_finished: Cell::new(false),
            ports: RefCell::default(),
            services: RefCell::default(),
            progress_thread: ProgressThread::default(),
            deadlock: DeadlockState::default(),
        }));
        _ = process.itself.set(process);
        process.follow_virtual_clock();
        Ok(process)
    }

    /// Whether any of its sessions has been granted `MPI_THREAD_MULTIPLE`.
    #[inline]
    pub fn has_granted_threads(&self) -> bool {
        self.deadlock.has_granted_threads.get()
    }

    /// This process as a peer.
    pub fn me(&self) -> Peer {
        Peer(self.rank)
    }

    /// The main engine. Release it before waiting.
    #[inline(always)]
    pub fn engine(&self) -> RefMut<'_, Engine<Router>> {
        self.engine.borrow_mut()
    }

    /// Makes progress until `ready` gives a value.
    #[inline]
    pub fn wait<R>(&self, ready: impl FnMut() -> Option<R>) -> R {
        self.wait_for(|| vec![Awaited::Anything], ready)
    }

    /// As [`Self::wait`], with the means to say in a report on a deadlock what is `awaited`.
    #[inline]
    pub fn wait_for<R>(
        &self,
        awaited: impl Fn() -> Vec<Awaited> + Copy,
        ready: impl FnMut() -> Option<R>,
    ) -> R {
        tutti_engine::wait(self, ready, move |since| self.answer_probes(since, &awaited))
    }

    /// Makes progress until `ready` holds.
    #[inline]
    pub fn wait_until(&self, mut ready: impl FnMut() -> bool) {
        self.wait(|| ready().then_some(()));
    }

    /// Does whatever can be done now.
    pub fn progress(&self) {
        tutti_engine::progress(self);
    }

    /// Makes progress once, for a call that must not wait, and asks `ready`.
    #[inline]
    pub fn test<R>(&self, poll: Poll, ready: impl FnMut() -> Option<R>) -> Option<R> {
        self.test_for(poll, || vec![Awaited::Anything], ready)
    }

    /// As [`Self::test`], with the means to say in a warning what is `awaited`.
    #[inline]
    pub fn test_for<R>(
        &self,
        poll: Poll,
        awaited: impl Fn() -> Vec<Awaited>,
        ready: impl FnMut() -> Option<R>,
    ) -> Option<R> {
        if self.is_simulated {
            return self.poll_virtually(poll, ready);
        }
        let value = tutti_engine::test(self, ready);
        // A window in shared memory may be busy with no message at all.
        if value.is_none() && !matches!(poll, Poll::Window) {
            self.count_poll(awaited);
        }
        value
    }

    /// As [`Self::test`], but makes no progress if `ready` has a value already.
    #[inline(always)]
    pub fn test_lazily<R>(&self, mut ready: impl FnMut() -> Option<R>) -> Option<R> {
        if self.is_simulated {
            return self.poll_virtually(Poll::Test, ready);
        }
        ready().or_else(|| self.test(Poll::Test, ready))
    }

    /// Waits for an operation of the engine.
    #[inline]
    pub fn complete(&self, op: OpId) -> Outcome {
        self.wait_for(move || vec![Awaited::Op(op)], || self.engine().is_done(op).then_some(()));
        self.finish(op)
    }

    /// Forgets an operation that is complete.
    #[inline(always)]
    pub(crate) fn finish(&self, op: OpId) -> Outcome {
        self.engine().finish(op).expect("it is complete")
    }

    /// Tells this process's other threads that something they may wait for has happened.
    pub fn wake_threads(&self) {
        self.deadlock.local_events.update(|count| count + 1);
        self.engine().transport().doorbell().ring();
    }

    /// Runs a collective to its end.
    #[inline(always)]
    pub fn run(&self, schedule: &Schedule) -> Result {
        let started = self.engine().start(schedule, patience());
        match started {
            Started::Done(result) => result,
            Started::Pending(op) => self.complete(op).error.map_or(Ok(()), Err),
        }
    }

    /// Starts a collective.
    pub fn start(&self, schedule: &Schedule) -> Activity {
        let started = self.engine().start(schedule, Patience::Once);
        match started {
            Started::Done(Ok(())) => Activity::Done(None),
            Started::Done(Err(error)) => Activity::done(Status { error: Some(error), ..Status::EMPTY }),
            Started::Pending(op) => {
                // Its first transfers may wait for that.
                _ = self.has_shards() && self.pass_notices();
                Activity::Run(op)
            }
        }
    }

    /// Adds background work, until [`Self::remove_service`].
    pub fn add_service(&self, service: Rc<dyn Service>) {
        self.services.borrow_mut().push(service);
    }

    /// Its first service of a type.
    pub fn service<S: Service>(&self) -> Option<Rc<S>> {
        self.services.borrow().iter().find_map(|service| (service.clone() as Rc<dyn Any>).downcast().ok())
    }

    /// Ends background work.
    pub fn remove_service(&self, service: &dyn Service) {
        self.services.borrow_mut().retain(|other| !std::ptr::addr_eq(Rc::as_ptr(other), service));
    }

    #[inline]
    pub(crate) fn has_services(&self) -> bool {
        !self.services.borrow().is_empty()
    }

    /// Waits until nothing that has been sent depends on this process staying alive.
    pub fn flush(&self) {
        self.wait_until(|| !self.any_engine(|engine| !engine.is_flushed() || engine.has_abandoned_sends()));
    }

    /// How many sessions have not been finalized, that of the world model included.
    pub fn open_sessions(&self) -> usize {
        self.open_sessions.get()
    }

    pub(crate) fn session_opened(&self) -> Result {
        if self.has_finished.take() {
            self.job.borrow_mut().resume()?;
            self.deadlock.is_known.set(false);
        }
        if self.open_sessions.replace(self.open_sessions() + 1) == 0 {
            self.for_each_engine(|engine| engine.transport().set_finished(false));
            if !self.is_simulated || self.size <= SIMULATED_FLUSHERS {
                flusher::start();
            }
        }
        Ok(())
    }

    /// Each step that waits lets another thread open a session.
    pub(crate) fn session_closed(&'static self) -> Result {
        if self.open_sessions() == 1 {
            self.buffer.close(self)?;
            // A write whose request was freed may still be under way.
            self.wait_until(|| self.deadlock.outside.get() == 0);
            self.flush();
            self.stop_progress_thread();
        }
        if self.open_sessions.replace(self.open_sessions() - 1) == 1 {
            self.for_each_engine(|engine| engine.transport().set_finished(true));
            self.flush();
        }
        if self.open_sessions() == 0 && !self.has_finished.replace(true) {
            flusher::stop();
            self.job.borrow_mut().finish()?;
        }
        Ok(())
    }

    pub(crate) fn serve_in_background(&self) -> bool {
        self.serve_each(|service| service.serve_in_background())
    }

    #[inline(never)]
    fn serve_all(&self) -> bool {
        self.serve_each(|service| service.serve())
    }

    #[inline(always)]
    fn serve_each(&self, serve: impl Fn(&dyn Service) -> bool) -> bool {
        let service = |index| self.services.borrow().get(index).cloned();
        (0..).map_while(service).fold(false, |moved, service: Rc<dyn Service>| serve(&*service) | moved)
    }
}

impl EngineOwner for Process {
    type Transport = Router;

    #[inline(always)]
    fn with_engine<R>(&self, work: impl FnOnce(&mut Engine<Router>) -> R) -> R {
        work(&mut self.engine())
    }

    #[inline]
    fn unlocked<R>(&self, work: impl FnOnce() -> R + Send) -> R {
        progress_thread::as_waiter(work)
    }

    #[inline]
    fn pass_lock(&self) -> bool {
        lock::pass()
    }

    #[inline]
    fn serve(&self) -> bool {
        let needs_shards = self.has_shards() || self.engine().has_notices();
        (needs_shards && self.serve_shards()) | (self.has_services() && self.serve_all())
    }

    fn before_sleep(&self) -> Option<Duration> {
        (!self.sweep_shards()).then(|| self.longest_sleep_of_shards())
    }
}
