//! Point-to-point communication: from ranks and tags to the engine's peers and envelopes.

use std::rc::Rc;

use tutti_datatype::Buffer;
use tutti_engine::{Arrival, Engine, Envelope, Mode, OpId, Pattern, Sending, Sink};
use tutti_error::{Error, Result, ensure, error};
use tutti_router::Router;
use tutti_transport::Peer;
use tutti_transport::simulated::ReceiveCall;

use super::sharded::Sent;
use crate::process::patience;
use crate::shard::{ShardTask, Transfer};
use crate::{Activity, Awaited, Comm, Process, Shard, Status, Task};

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
    /// Absent for the main engine.
    shard: Option<&'static Shard>,
}

impl Message {
    pub(crate) fn new(comm: Rc<Comm>, arrival: Arrival, shard: Option<&'static Shard>) -> Self {
        Self { comm, arrival, shard }
    }

    /// Starts to receive it.
    pub fn receive(self, buffer: Buffer) -> Activity {
        let start = |engine: &mut Engine<Router>| engine.receive_arrival(self.arrival, buffer.into());
        receive_activity((self.comm.process.with_engine_of(self.shard, start), self.shard))
    }
}

fn receive_activity((op, shard): (OpId, Option<&'static Shard>)) -> Activity {
    shard.map_or(Activity::Receive(op), |shard| ShardTask::activity(shard, Transfer::Receive(op)))
}

impl Comm {
    /// Whether the group that this communicator sends to has a rank.
    #[inline(always)]
    pub fn has_peer(&self, rank: u32) -> bool {
        rank < self.peers.size()
    }

    /// The process with a rank, if the main engine has all messages to and from it.
    #[inline(always)]
    fn find_peer(&self, rank: u32) -> Option<Peer> {
        if self.has_peer(rank) && !self.is_sharded() { Some(self.peers.peer(rank)) } else { None }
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
        Envelope { context: self.messages, source: self.rank, tag }
    }

    /// What to ask the engine for, unless the source is `MPI_PROC_NULL`.
    #[inline(always)]
    fn pattern(&self, source: Source, tag: Option<u32>) -> Result<Option<(Option<Peer>, Pattern)>> {
        Ok(match source {
            Source::Rank(rank) => {
                Some((Some(self.peer("source", rank)?), Pattern::new(self.messages, Some(rank), tag)))
            }
            Source::Any => Some((None, Pattern::new(self.messages, None, tag))),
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
        if self.is_sharded() {
            return self.start_sharded_send(data, to, tag, mode);
        }
        let sending = self.process.engine().send(to, self.envelope(tag), data, mode);
        Ok(self.send_activity(to, (sending, None)))
    }

    #[cold]
    fn start_sharded_send(&self, data: &Buffer, to: Peer, tag: u32, mode: Mode) -> Result<Activity> {
        let sent =
            self.send_sharded(to, tag, &|engine, envelope| Ok(engine.send(to, envelope, data, mode)))?;
        Ok(self.send_activity(to, sent))
    }

    /// The activity of a send that the program need not wait for at once.
    #[inline(always)]
    pub(super) fn send_activity(&self, to: Peer, (sending, shard): Sent) -> Activity {
        if let Some(shard) = shard {
            return ShardTask::activity(shard, Transfer::Send(sending));
        }
        if sending.op.is_some() {
            self.process.keep_sending(to);
        }
        Activity::Send(sending)
    }

    /// Starts a send whose buffer may be reused at once.
    pub fn start_send_copy(&self, data: &Buffer, dest: Option<u32>, tag: u32) -> Result<Activity> {
        let Some(dest) = dest else { return Ok(Activity::Done(None)) };
        let to = self.peer("dest", dest)?;
        Ok(self.send_activity(to, self.send_copy(data, to, tag)?))
    }

    pub(super) fn send_copy(&self, data: &Buffer, to: Peer, tag: u32) -> Result<Sent> {
        if self.is_sharded() {
            return self.send_sharded(to, tag, &|engine, envelope| engine.send_copy(to, envelope, data));
        }
        Ok((self.process.engine().send_copy(to, self.envelope(tag), data)?, None))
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
        let Some(dest) = dest else { return self.require_unrevoked() };
        let to = self.peer("dest", dest)?;
        if self.is_sharded() {
            return self.send_sharded_and_wait(data, to, tag, mode);
        }
        if self.process.is_simulated {
            self.process.note_blocking_send(mode);
        }
        let Some(op) = self.process.engine().send(to, self.envelope(tag), data, mode).op else {
            return Ok(());
        };
        let outcome = self.process.complete(op);
        self.process.keep_sending(to);
        outcome.error.map_or(Ok(()), Err)
    }

    #[cold]
    fn send_sharded_and_wait(&self, data: &Buffer, to: Peer, tag: u32, mode: Mode) -> Result {
        let status = self.start_sharded_send(data, to, tag, mode)?.wait(self.process);
        self.process.keep_sending(to);
        status.error.map_or(Ok(()), Err)
    }

    /// Starts a receive. A `tag` of `None` is `MPI_ANY_TAG`.
    #[inline(always)]
    pub fn start_receive(&self, buffer: Buffer, source: Source, tag: Option<u32>) -> Result<Activity> {
        let Some((from, pattern)) = self.pattern(source, tag)? else {
            return Ok(Activity::done(Status::PROC_NULL));
        };
        if self.is_sharded() {
            return self.start_sharded_receive(buffer, from, pattern);
        }
        Ok(Activity::Receive(self.process.engine().receive(from, pattern, buffer.into())))
    }

    #[cold]
    fn start_sharded_receive(
        &self,
        buffer: Buffer,
        from: Option<Peer>,
        pattern: Pattern,
    ) -> Result<Activity> {
        self.match_sharded(pattern, |engine, pattern| engine.receive(from, pattern, buffer.into()))
            .map(receive_activity)
    }

    /// A receive, if the rank exists and its next message is short, fits and comes within a moment.
    #[inline(always)]
    pub fn receive_now(&self, buffer: Buffer, source: u32, tag: u32) -> Option<Status> {
        let from = self.find_peer(source)?;
        let pattern = Pattern::new(self.messages, Some(source), Some(tag));
        self.process.engine().receive_now(from, pattern, &buffer.into(), patience()).map(Status::received)
    }

    /// A blocking receive.
    #[inline(always)]
    pub fn receive(&self, buffer: Buffer, source: Source, tag: Option<u32>) -> Result<Status> {
        let Some((from, pattern)) = self.pattern(source, tag)? else {
            return self.require_unrevoked().map(|()| Status::PROC_NULL);
        };
        if self.is_sharded() {
            return Ok(self.start_sharded_receive(buffer, from, pattern)?.wait(self.process));
        }
        let (sink, mut engine) = (Sink::from(buffer), self.process.engine());
        if let Some(outcome) = from.and_then(|from| engine.receive_now(from, pattern, &sink, patience())) {
            return Ok(Status::received(outcome));
        }
        let receive = engine.receive(from, pattern, sink);
        drop(engine);
        if self.process.is_simulated {
            let call = if from.is_some() { ReceiveCall::Blocking } else { ReceiveCall::Wildcard };
            self.process.with_simulated_network(|network| network.set_receive_call(call));
        }
        if from.is_none() {
            return Ok(Activity::Receive(receive).wait(self.process));
        }
        Ok(Status::received(self.process.complete(receive)))
    }

    /// The status of the message that a receive would match now.
    pub fn probe(&self, source: Source, tag: Option<u32>) -> Result<Option<Status>> {
        let Some((from, pattern)) = self.pattern(source, tag)? else { return Ok(Some(Status::PROC_NULL)) };
        Ok(self.search(from, pattern, |engine, pattern| engine.probe(pattern).map(Status::probed))?.0)
    }

    /// Has `find` look for a message in the engine that would have it, and gives that engine's shard too.
    #[inline]
    fn search<R>(
        &self,
        from: Option<Peer>,
        pattern: Pattern,
        find: impl FnOnce(&mut Engine<Router>, Pattern) -> Option<R>,
    ) -> Result<(Option<R>, Option<&'static Shard>)> {
        let search = |engine: &mut Engine<Router>, pattern| match find(engine, pattern) {
            None => engine.require_senders(from, pattern).map(|()| None),
            found => Ok(found),
        };
        if self.is_sharded() {
            let (found, shard) = self.match_sharded(pattern, search)?;
            return Ok((found?, shard));
        }
        Ok((search(&mut self.process.engine(), pattern)?, None))
    }

    /// Makes progress until a probe for a message gives something.
    #[inline]
    pub fn await_probe<R>(
        &self,
        source: Source,
        tag: Option<u32>,
        mut probe: impl FnMut() -> Result<Option<R>>,
    ) -> Result<R> {
        let awaited = move || self.awaited_message(source, tag);
        self.process.wait_for(awaited, || probe().transpose())
    }

    /// Makes progress once, and asks a `probe` for this source and tag.
    #[inline]
    pub fn test_probe<R>(
        &self,
        source: Source,
        tag: Option<u32>,
        mut probe: impl FnMut() -> Result<Option<R>>,
    ) -> Result<Option<R>> {
        let awaited = || self.awaited_message(source, tag);
        self.process.test_for(crate::Poll::Probe, awaited, || probe().transpose()).transpose()
    }

    fn awaited_message(&self, source: Source, tag: Option<u32>) -> Vec<Awaited> {
        let pattern = self.pattern(source, tag).into_iter().flatten();
        pattern.map(|(from, pattern)| Awaited::Message(from, pattern)).collect()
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
        let (found, shard) = self.search(from, pattern, Engine::take_arrival)?;
        Ok(found.map(|arrival| {
            let status = Status::probed(&arrival);
            (Some(Message::new(self.clone(), arrival, shard)), status)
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

    fn is_interrupted(&self) -> bool {
        self.receive.is_interrupted(self.process)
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

    /// A program must have a way out of a receive that is interrupted.
    fn cancel(&self) -> Result {
        ensure!(self.is_interrupted(), Request, "this kind of request cannot be cancelled");
        self.receive.clone().cancel(self.process)
    }

    fn abandon(&self) -> Result {
        self.send.clone().abandon(self.process)?;
        self.receive.clone().abandon(self.process)
    }
}
