//! Point-to-point communication: from ranks and tags to the engine's peers and envelopes.

use std::rc::Rc;

use tutti_datatype::Buffer;
use tutti_engine::{Arrival, Envelope, Mode, Pattern, Sending, Sink};
use tutti_error::{Error, Result, error};
use tutti_transport::Peer;

use crate::process::patience;
use crate::{Activity, Awaited, Comm, Process, Status, Task};

/// Whom a receive is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// One rank.
    Rank(u32),
    /// `MPI_ANY_SOURCE`
    Any,
    /// `MPI_PROC_NULL`
    ProcNull,
}

/// A message that a probe has matched.
pub struct Message {
    /// The communicator that it came on.
    pub comm: Rc<Comm>,
    arrival: Arrival,
}

impl Message {
    /// Starts to receive it.
    pub fn receive(self, buffer: Buffer) -> Activity {
        Activity::Receive(self.comm.process.engine().receive_arrival(self.arrival, buffer.into()))
    }
}

impl Comm {
    /// Whether the group that this communicator sends to has a rank.
    #[inline(always)]
    pub fn has_peer(&self, rank: u32) -> bool {
        rank < self.peers.size()
    }

    #[inline(always)]
    fn find_peer(&self, rank: u32) -> Option<Peer> {
        if self.has_peer(rank) { Some(self.peers.peer(rank)) } else { None }
    }

    /// The process with a rank in the group that this communicator sends to. `role` is the argument's name.
    #[inline(always)]
    pub fn peer(&self, role: &str, rank: u32) -> Result<Peer> {
        if self.has_peer(rank) { Ok(self.peers.peer(rank)) } else { Err(self.no_such_rank(role, rank)) }
    }

    #[cold]
    fn no_such_rank(&self, role: &str, rank: u32) -> Error {
        error!(Rank, "{role} is {rank}, but the communicator's ranks are 0 to {}", self.peers.size() - 1)
    }

    #[inline(always)]
    fn envelope(&self, tag: u32) -> Envelope {
        Envelope { context: self.context, source: self.rank, tag }
    }

    /// What to ask the engine for, unless the source is `MPI_PROC_NULL`.
    #[inline(always)]
    fn pattern(&self, source: Source, tag: Option<u32>) -> Result<Option<(Option<Peer>, Pattern)>> {
        Ok(match source {
            Source::Rank(rank) => {
                Some((Some(self.peer("source", rank)?), Pattern::new(self.context, Some(rank), tag)))
            }
            Source::Any => Some((None, Pattern::new(self.context, None, tag))),
            Source::ProcNull => None,
        })
    }

    /// Checks the ranks of a call before any part of it starts. A `dest` of `None` is `MPI_PROC_NULL`.
    pub fn check_ranks(&self, dest: Option<u32>, source: Source) -> Result {
        dest.map(|dest| self.peer("dest", dest)).transpose()?;
        self.pattern(source, None).map(drop)
    }

    /// Starts a send.
    #[inline(always)]
    pub fn start_send(&self, data: &Buffer, dest: Option<u32>, tag: u32, mode: Mode) -> Result<Activity> {
        let Some(dest) = dest else { return Ok(Activity::Done(None)) };
        let to = self.peer("dest", dest)?;
        let sending = self.process.engine().send(to, self.envelope(tag), data, mode);
        Ok(self.send_activity(to, sending))
    }

    /// The activity of a send that the program need not wait for at once.
    #[inline(always)]
    fn send_activity(&self, to: Peer, sending: Sending) -> Activity {
        if sending.op.is_some() {
            self.process.keep_sending(to);
        }
        Activity::Send(sending)
    }

    /// Starts a send whose buffer may be reused at once.
    pub fn start_send_copy(&self, data: &Buffer, dest: Option<u32>, tag: u32) -> Result<Activity> {
        let Some(dest) = dest else { return Ok(Activity::Done(None)) };
        let to = self.peer("dest", dest)?;
        let sending = self.process.engine().send_copy(to, self.envelope(tag), data)?;
        Ok(self.send_activity(to, sending))
    }

    /// A standard send, if the rank exists and the message can leave at once.
    #[inline(always)]
    pub fn send_now(&self, data: &Buffer, dest: u32, tag: u32) -> Option<Sending> {
        let to = self.find_peer(dest)?;
        self.process.engine().send_now(to, self.envelope(tag), data)
    }

    /// A blocking send.
    #[inline(always)]
    pub fn send(&self, data: &Buffer, dest: Option<u32>, tag: u32, mode: Mode) -> Result {
        let Some(dest) = dest else { return Ok(()) };
        let to = self.peer("dest", dest)?;
        let Some(op) = self.process.engine().send(to, self.envelope(tag), data, mode).op else {
            return Ok(());
        };
        let outcome = self.process.complete(op);
        self.process.keep_sending(to);
        outcome.error.map_or(Ok(()), Err)
    }

    /// Starts a receive. A `tag` of `None` is `MPI_ANY_TAG`.
    #[inline(always)]
    pub fn start_receive(&self, buffer: Buffer, source: Source, tag: Option<u32>) -> Result<Activity> {
        let Some((from, pattern)) = self.pattern(source, tag)? else {
            return Ok(Activity::done(Status::PROC_NULL));
        };
        Ok(Activity::Receive(self.process.engine().receive(from, pattern, buffer.into())))
    }

    /// A receive, if the rank exists and its next message is short, fits and comes within a moment.
    #[inline(always)]
    pub fn receive_now(&self, buffer: Buffer, source: u32, tag: u32) -> Option<Status> {
        let from = self.find_peer(source)?;
        let pattern = Pattern::new(self.context, Some(source), Some(tag));
        self.process.engine().receive_now(from, pattern, &buffer.into(), patience()).map(Status::received)
    }

    /// A blocking receive.
    #[inline(always)]
    pub fn receive(&self, buffer: Buffer, source: Source, tag: Option<u32>) -> Result<Status> {
        let Some((from, pattern)) = self.pattern(source, tag)? else { return Ok(Status::PROC_NULL) };
        let (sink, mut engine) = (Sink::from(buffer), self.process.engine());
        if let Some(outcome) = from.and_then(|from| engine.receive_now(from, pattern, &sink, patience())) {
            return Ok(Status::received(outcome));
        }
        let receive = engine.receive(from, pattern, sink);
        drop(engine);
        Ok(Status::received(self.process.complete(receive)))
    }

    /// The status of the message that a receive would match now. This makes no progress.
    pub fn probe(&self, source: Source, tag: Option<u32>) -> Result<Option<Status>> {
        let Some((from, pattern)) = self.pattern(source, tag)? else { return Ok(Some(Status::PROC_NULL)) };
        let mut engine = self.process.engine();
        let found = engine.probe(pattern).map(Status::probed);
        if found.is_none() {
            engine.require_alive(from, pattern)?;
        }
        Ok(found)
    }

    /// Makes progress until a probe for a message gives something.
    #[inline]
    pub fn await_probe<R>(
        &self,
        source: Source,
        tag: Option<u32>,
        mut probe: impl FnMut() -> Result<Option<R>>,
    ) -> Result<R> {
        let pattern = move || self.pattern(source, tag).into_iter().flatten();
        let awaited = move || pattern().map(|(from, pattern)| Awaited::Message(from, pattern)).collect();
        self.process.wait_for(awaited, || probe().transpose())
    }

    /// As [`Self::probe`], but takes the message too. From `MPI_PROC_NULL` there is none to take.
    pub fn probe_matched(
        self: &Rc<Self>,
        source: Source,
        tag: Option<u32>,
    ) -> Result<Option<(Option<Message>, Status)>> {
        let Some((from, pattern)) = self.pattern(source, tag)? else {
            return Ok(Some((None, Status::PROC_NULL)));
        };
        let mut engine = self.process.engine();
        let found = engine.take_arrival(pattern);
        if found.is_none() {
            engine.require_alive(from, pattern)?;
        }
        Ok(found.map(|arrival| {
            let status = Status::probed(&arrival);
            (Some(Message { comm: self.clone(), arrival }), status)
        }))
    }

    /// A send and a receive as one activity, with the receive's status.
    pub fn both(&self, send: Activity, receive: Activity) -> Activity {
        Activity::Task(Rc::new(SendReceive { process: self.process, send, receive }))
    }
}

struct SendReceive {
    process: &'static Process,
    send: Activity,
    receive: Activity,
}

impl Task for SendReceive {
    fn awaited(&self) -> Vec<Awaited> {
        [&self.receive, &self.send].into_iter().flat_map(Activity::awaited).collect()
    }

    fn is_done(&self) -> bool {
        self.send.is_done(self.process) && self.receive.is_done(self.process)
    }

    fn status(&self) -> Status {
        let received = self.receive.status(self.process);
        Status { error: received.error.clone().or(self.send.status(self.process).error), ..received }
    }

    fn finish(&self) -> Status {
        let status = self.status();
        self.send.clone().finish(self.process);
        self.receive.clone().finish(self.process);
        status
    }

    fn abandon(&self) -> Result {
        self.send.clone().abandon(self.process)?;
        self.receive.clone().abandon(self.process)
    }
}
