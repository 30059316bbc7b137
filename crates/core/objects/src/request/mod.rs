//! Requests: operations that have been started, or that can be started again and again.

pub(crate) mod generalized;
pub(crate) mod status;

use std::any::Any;
use std::rc::Rc;

use tutti_engine::{Engine, OpId, Sending};
use tutti_error::{Class, Error, Result, bail};
use tutti_router::Router;

use crate::{Awaited, Key, Object, Process, Shard, Status};

/// An operation that is more than one transfer or plan of the engine.
///
/// Only the first three methods are called while requests are borrowed; the others may call a user's code.
pub trait Task: Any {
    /// Whether it is complete. Must neither wait nor release the lock.
    fn is_done(&self) -> bool;

    /// What an incomplete task waits for, for a report on a deadlock. The same limits hold.
    fn awaited(&self) -> Vec<Awaited> {
        vec![Awaited::Anything]
    }

    /// As [`Activity::is_interrupted`]. The same limits hold.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// The status of a complete task.
    fn status(&self) -> Status;

    /// The status of a complete task, for the last time.
    fn finish(&self) -> Status {
        self.status()
    }

    /// `MPI_Cancel`
    fn cancel(&self) -> Result {
        bail!(Request, "this kind of request cannot be cancelled")
    }

    /// Its request has been freed before it was finished.
    fn abandon(&self) -> Result {
        Ok(())
    }
}

/// The error of a wildcard receive that is interrupted.
pub fn interruption(class: Class) -> Error {
    Error::new(
        class,
        format_args!(
            "source is MPI_ANY_SOURCE, and a possible sender has died; call MPIX_Comm_ack_failed to go on"
        ),
    )
}

/// One start of an operation.
#[derive(Clone)]
pub enum Activity {
    /// Complete from the start. `None` is the empty status.
    Done(Option<Box<Status>>),
    /// A send.
    Send(Sending),
    /// A receive.
    Receive(OpId),
    /// A collective.
    Run(OpId),
    /// Anything else.
    Task(Rc<dyn Task>),
}

impl Activity {
    /// Complete from the start.
    pub fn done(status: Status) -> Self {
        Self::Done(Some(Box::new(status)))
    }

    /// Its operation in the engine, if it is no more than that.
    #[inline]
    pub fn op(&self) -> Option<OpId> {
        match *self {
            Self::Send(Sending { op, .. }) => op,
            Self::Receive(op) | Self::Run(op) => Some(op),
            Self::Done(_) | Self::Task(_) => None,
        }
    }

    /// Whether it is complete.
    #[inline(always)]
    pub fn is_done(&self, process: &Process) -> bool {
        match self {
            Self::Task(task) => task.is_done(),
            _ => self.op().is_none_or(|op| process.engine().is_done(op)),
        }
    }

    /// Whether it is a wildcard receive, and a possible sender has died without that being acknowledged.
    #[inline(always)]
    pub fn is_interrupted(&self, process: &Process) -> bool {
        let has_any = process.engine().has_interruptions();
        has_any
            && match self {
                Self::Receive(op) => process.engine().is_interrupted(*op),
                Self::Task(task) => task.is_interrupted(),
                Self::Done(_) | Self::Send(_) | Self::Run(_) => false,
            }
    }

    /// What it still waits for.
    pub fn awaited(&self) -> Vec<Awaited> {
        match self {
            Self::Task(task) if !task.is_done() => task.awaited(),
            _ => self.op().map(Awaited::Op).into_iter().collect(),
        }
    }

    /// The status of a complete activity, which goes on existing.
    pub fn status(&self, process: &Process) -> Status {
        let outcome = self.op().and_then(|op| process.engine().outcome(op).cloned()).unwrap_or_default();
        match self {
            Self::Done(status) => status.as_deref().cloned().unwrap_or(Status::EMPTY),
            Self::Task(task) => task.status(),
            Self::Receive(_) => Status::received(outcome),
            Self::Send(..) | Self::Run(_) => Status::ended(outcome),
        }
    }

    /// The status of a complete activity, which ends.
    #[inline(always)]
    pub fn finish(self, process: &Process) -> Status {
        match self {
            Self::Done(Some(status)) => *status,
            Self::Done(None) | Self::Send(Sending { op: None, .. }) => Status::EMPTY,
            Self::Send(Sending { op: Some(op), .. }) | Self::Run(op) => Status::ended(process.finish(op)),
            Self::Receive(op) => Status::received(process.finish(op)),
            Self::Task(task) => task.finish(),
        }
    }

    /// Waits for it, and finishes it. If it is interrupted, it fails.
    #[inline(always)]
    pub fn wait(self, process: &Process) -> Status {
        if !self.is_done(process) {
            return self.await_end(process);
        }
        self.finish(process)
    }

    #[inline(never)]
    fn await_end(self, process: &Process) -> Status {
        let look = || {
            self.is_done(process).then_some(true).or_else(|| self.is_interrupted(process).then_some(false))
        };
        if process.wait_for(|| self.awaited(), look) { self.finish(process) } else { self.give_up(process) }
    }

    /// Ends a receive that is interrupted, unless a message has come for it.
    #[cold]
    fn give_up(mut self, process: &Process) -> Status {
        process.progress();
        _ = self.cancel(process);
        process.wait_for(|| self.awaited(), || self.is_done(process).then_some(()));
        match self.finish(process) {
            Status { cancelled: true, .. } => {
                Status { error: Some(interruption(Class::ProcFailed)), ..Status::EMPTY }
            }
            status => status,
        }
    }

    /// `MPI_Cancel`. A task may call a user's code, so cancel a clone of that outside any borrow.
    pub fn cancel(&mut self, process: &Process) -> Result {
        match self {
            Self::Done(_) => {}
            Self::Send(sending) => process.engine().cancel_send(sending),
            Self::Receive(op) => process.cancel_receive(*op),
            Self::Run(_) => bail!(Request, "a collective cannot be cancelled"),
            Self::Task(task) => task.cancel()?,
        }
        Ok(())
    }

    /// Lets it go on with nobody to finish it.
    pub fn abandon(self, process: &Process) -> Result {
        match (&self, self.op()) {
            (Self::Task(task), _) => task.abandon()?,
            (_, Some(op)) => process.engine().abandon(op),
            (_, None) => {}
        }
        Ok(())
    }
}

/// An operation that can be started many times.
pub trait Persistent: Any {
    /// Starts it. Must neither wait nor release the lock.
    fn start(self: Rc<Self>) -> Result<Activity>;

    /// The number of the shard that can take it.
    fn shard(&self) -> Option<u8> {
        None
    }

    /// Starts it in that shard, if it can be. It can then be started there again, until it is [taken back](Shard::take_back).
    fn start_in(&self, _shard: &Shard) -> Option<Key> {
        None
    }
}

impl<F: Fn() -> Result<Activity> + 'static> Persistent for F {
    fn start(self: Rc<Self>) -> Result<Activity> {
        self()
    }
}

/// What a request handle stands for.
pub struct Request {
    /// Absent while a persistent request is inactive.
    pub activity: Option<Activity>,
    /// How to start it, if it is persistent.
    pub persistent: Option<Rc<dyn Persistent>>,
    /// The object that its errors are raised on.
    pub owner: Option<Rc<dyn Object>>,
}

impl Request {
    /// For an operation that has been started.
    #[inline(always)]
    pub fn active(activity: Activity, owner: Rc<dyn Object>) -> Self {
        Self { activity: Some(activity), persistent: None, owner: Some(owner) }
    }

    /// For an operation that has been started on no object.
    pub fn ownerless(activity: Activity) -> Self {
        Self { activity: Some(activity), persistent: None, owner: None }
    }

    /// For an operation that is to be started later.
    pub fn inactive(persistent: Rc<dyn Persistent>, owner: Rc<dyn Object>) -> Self {
        Self { activity: None, persistent: Some(persistent), owner: Some(owner) }
    }

    /// The status of a request that is used once, has succeeded, and can be dropped without running any other code.
    /// It must then be dropped.
    #[inline(always)]
    pub fn finish_if_plain(&self, engine: &mut Engine<Router>) -> Option<Status> {
        if self.persistent.is_some() || Rc::strong_count(self.owner.as_ref()?) == 1 {
            return None;
        }
        match *self.activity.as_ref()? {
            Activity::Receive(op) => engine.finish_if_ok(op).map(Status::received),
            Activity::Send(Sending { op: None, .. }) | Activity::Done(None) => Some(Status::EMPTY),
            Activity::Send(Sending { op: Some(op), .. }) | Activity::Run(op) => {
                engine.finish_if_ok(op).map(Status::ended)
            }
            Activity::Done(_) | Activity::Task(_) => None,
        }
    }

    /// Its task, if it is active with one of this type.
    pub fn task<T: Task>(&self) -> Option<&T> {
        let Some(Activity::Task(task)) = &self.activity else { return None };
        (&**task as &dyn Any).downcast_ref()
    }

    /// What it starts, if that is of this type.
    pub fn persistent_as<T: Persistent>(&self) -> Option<Rc<T>> {
        (self.persistent.clone()? as Rc<dyn Any>).downcast().ok()
    }

    /// `MPI_Start`
    pub fn start(&mut self) -> Result {
        match (&self.persistent, &self.activity) {
            (None, _) => bail!(Request, "the request is not persistent"),
            (_, Some(_)) => {
                bail!(Request, "the request is still active; complete it before it is started again")
            }
            (Some(persistent), None) => self.activity = Some(persistent.clone().start()?),
        }
        Ok(())
    }
}
