//! What a shard's lock guards, and the calls that need nothing else.
//!
//! Communicators and datatypes go by the numbers that the user knows them by. Whatever is unusual or wrong gives `None`,
//! and is left to the general path.

use std::rc::Rc;

use tutti_datatype::{Buffer, Operation};
use tutti_engine::{Arrival, Engine, Mode, Patience, Pattern, Sending, YieldHistory};
use tutti_router::Router;
use tutti_transport::Peer;

use super::buffered::ShardBuffers;
use super::tables::{Copies, Keyed};
use super::{CommCopy, Key, ReceiveFrom, Route, SendTo, ServiceSlot, Transfer};
use crate::comm::Repeated;
use crate::datatype::elements;
use crate::process::needs_sender;
use crate::{Datatype, Op, Source, Status, lock};

/// A thread that has taken the lock so many times in a row has the shard to itself.
const TURNS_ALONE: u32 = 64;

/// What a persistent request starts.
pub(crate) enum Start {
    Send(SendTo, Buffer, Mode),
    Receive(ReceiveFrom, Buffer),
    Run(Repeated),
}

/// How far a request has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestState {
    /// It is persistent, and has not been started.
    Inactive,
    /// It is under way.
    Pending,
    /// It has succeeded.
    Done,
    /// It has failed or is interrupted, or is no longer here.
    Unusual,
}

/// What a key stands for.
pub(super) enum Item {
    /// A request, and its communicator.
    Transfer(Transfer, u32),
    /// The request of a receive and a send together, and its communicator.
    Both(Box<[Transfer; 2]>, u32),
    /// A persistent request, and its transfer while it is active. It is absent only while it is being started.
    Persistent(Option<Box<Start>>, Option<Transfer>),
    /// A matched message, and its communicator.
    Message(Box<Arrival>, u32),
    /// A request or message that has been [handed over](super::Shard::hand_over), and has got this handle.
    Alias(u32),
}

/// The state of a shard.
pub struct ShardState {
    pub(crate) number: u8,
    pub(crate) engine: Engine<Router>,
    pub(crate) routes: Copies<Route>,
    /// Only committed ones.
    pub(crate) datatypes: Copies<Rc<Datatype>>,
    pub(crate) comms: Copies<Rc<CommCopy>>,
    pub(super) ops: [Option<Rc<Op>>; Operation::ALL.len()],
    pub(crate) user_ops: Copies<Rc<Op>>,
    pub(super) items: Keyed<Item>,
    pub(crate) buffers: ShardBuffers,
    pub(crate) service: ServiceSlot,
    /// Whether a send has just begun that its receiver cannot finish alone.
    pub(super) needs_thread: bool,
    /// Whether it has had work since a thread last prepared to sleep.
    pub(crate) has_moved: bool,
    /// How many threads wait in it, and how long they spin before they yield.
    pub(super) waiters: u32,
    pub(super) spins: u32,
    pub(super) yields: YieldHistory,
    /// The thread that has last taken the lock, and how many times in a row it has done so.
    last_thread: (usize, u32),
}

// SAFETY: whatever it shares with the rest of the process is behind an `Arc`. Its router and its copies are made so, and its
// engine watches no other jobs. Its own `Rc`s change their counts only under its lock. The addresses
// in its buffers are the program's, for any thread.
unsafe impl Send for ShardState {}

impl ShardState {
    pub(super) fn new(number: u8, engine: Engine<Router>, service: ServiceSlot) -> Self {
        let (routes, datatypes, comms, ops, user_ops, needs_thread, has_moved, waiters, last_thread) =
            Default::default();
        let items = Keyed::new(number);
        Self {
            number,
            engine,
            routes,
            datatypes,
            comms,
            ops,
            user_ops,
            items,
            buffers: ShardBuffers::default(),
            service,
            needs_thread,
            has_moved,
            waiters,
            yields: YieldHistory::default(),
            spins: u32::MAX,
            last_thread,
        }
    }

    /// Notes that this thread has taken the lock, and tells whether others are using the shard too.
    #[inline(always)]
    pub(super) fn is_crowded(&mut self) -> bool {
        let (me, (last, turns)) = (lock::thread_id(), self.last_thread);
        self.last_thread = (me, if me == last { TURNS_ALONE.min(turns + 1) } else { 0 });
        self.last_thread.1 < TURNS_ALONE || self.waiters > 1
    }

    /// Whether it has been [told](crate::Comm::introduce) of a communicator and of some datatypes.
    #[inline]
    pub fn knows(&mut self, comm: u32, datatypes: &[u32]) -> bool {
        self.routes.get(comm).is_some() && datatypes.iter().all(|&it| self.datatypes.get(it).is_some())
    }

    /// As [`Datatype::buffer`](crate::Datatype::buffer).
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    pub unsafe fn buffer(&mut self, base: *mut u8, count: usize, datatype: u32) -> Option<Buffer> {
        // SAFETY: passed on from the caller.
        unsafe { elements(base, count, &self.datatypes.get(datatype)?.map) }.ok()
    }

    /// Where a message goes, if it can take this shard and there is room for its request.
    #[inline(always)]
    pub fn send_to(&mut self, comm: u32, dest: Option<u32>, tag: u32) -> Option<SendTo> {
        let to = self.routes.get(comm)?.send_to(dest, tag)?;
        (self.can_send(to) && self.items.make_room()).then_some(to)
    }

    #[inline(always)]
    fn can_send(&mut self, to: SendTo) -> bool {
        to.0.is_none_or(|(peer, _)| self.engine.has_switched(peer))
    }

    /// What a receive or probe asks for, if only this shard can have it and there is room for a request.
    #[inline(always)]
    pub fn receive_from(&mut self, comm: u32, source: Source, tag: Option<u32>) -> Option<ReceiveFrom> {
        let from = self.routes.get(comm)?.receive_from(source, tag)?;
        (!self.engine.has_leftovers() && self.items.make_room()).then_some(from)
    }

    /// The pattern of a probe, under the same conditions and if its message can still come.
    #[inline(always)]
    pub fn probe_for(&mut self, comm: u32, source: Source, tag: Option<u32>) -> Option<Pattern> {
        let (from, pattern) = self.receive_from(comm, source, tag)?.0?;
        self.engine.require_senders(from, pattern).ok().map(|()| pattern)
    }

    /// A standard send, if it is short and can leave at once.
    #[inline(always)]
    pub fn send_now(&mut self, to: SendTo, data: &Buffer) -> Option<Transfer> {
        let (to, envelope) = to.0?;
        Some(Transfer::Send(self.engine.send_now(to, envelope, data)?))
    }

    /// Starts a send.
    #[inline(always)]
    pub fn send(&mut self, to: SendTo, data: &Buffer, mode: Mode) -> Transfer {
        let Some((to, envelope)) = to.0 else { return Transfer::NullSend };
        let sending = self.engine.send_or_detach(to, envelope, data, mode);
        self.note_send(to, &sending);
        Transfer::Send(sending)
    }

    /// Starts a send whose buffer may be reused at once, if there is memory for a copy.
    pub fn send_copy(&mut self, to: SendTo, data: &Buffer) -> Option<Transfer> {
        let Some((to, envelope)) = to.0 else { return Some(Transfer::NullSend) };
        let sending = self.engine.send_copy(to, envelope, data).ok()?;
        self.note_send(to, &sending);
        Some(Transfer::Send(sending))
    }

    #[inline(always)]
    pub(crate) fn note_send(&mut self, to: Peer, sending: &Sending) {
        self.needs_thread |= sending.op.is_some()
            && (self.engine.has_open_sends() || self.engine.transport().has_overflow())
            && needs_sender(&mut self.engine, to);
    }

    /// Starts a receive.
    #[inline(always)]
    pub fn receive(&mut self, from: ReceiveFrom, room: Buffer) -> Transfer {
        let Some((from, pattern)) = from.0 else { return Transfer::NullReceive };
        Transfer::Receive(self.engine.receive(from, pattern, room.into()))
    }

    /// Makes a request for a transfer on a communicator.
    #[inline(always)]
    pub fn add_request(&mut self, comm: u32, transfer: Transfer) -> Key {
        self.items.add(Item::Transfer(transfer, comm))
    }

    /// Makes one request for a receive and a send.
    pub fn add_both(&mut self, comm: u32, transfers: [Transfer; 2]) -> Key {
        self.items.add(Item::Both(Box::new(transfers), comm))
    }

    /// Makes a persistent request, if it can be started.
    pub(crate) fn add_persistent(&mut self, start: Start) -> Option<Key> {
        let transfer = self.items.make_room().then(|| self.try_start(&start))??;
        Some(self.items.add(Item::Persistent(Some(Box::new(start)), Some(transfer))))
    }

    /// `MPI_Start`
    pub fn start(&mut self, key: Key) -> Option<()> {
        let Item::Persistent(start, None) = self.items.get_mut(key)? else { return None };
        let start = start.take()?;
        let started = self.try_start(&start);
        *self.items.get_mut(key)? = Item::Persistent(Some(start), started);
        started.map(drop)
    }

    fn try_start(&mut self, start: &Start) -> Option<Transfer> {
        match *start {
            Start::Send(to, ref data, mode) => self.can_send(to).then(|| self.send(to, data, mode)),
            Start::Receive(from, ref room) => {
                (!self.engine.has_leftovers()).then(|| self.receive(from, room.clone()))
            }
            Start::Run(ref run) => {
                let can_run = self.engine.can_run(&run.schedule.team, &run.schedule.plan);
                can_run.then(|| self.start_run(run.next()))
            }
        }
    }

    /// A whole receive, if its message is short and has just come.
    #[inline(always)]
    pub fn receive_now(&mut self, from: ReceiveFrom, room: &Buffer) -> Option<Status> {
        let (from, pattern) = from.0.filter(|_| !self.engine.detaches(room))?;
        let outcome = self.engine.receive_now(from?, pattern, &room.clone().into(), Patience::Once)?;
        self.has_moved = true;
        Some(Status::received(outcome))
    }

    /// The status of the message that a receive would match now.
    pub fn probe(&mut self, pattern: Pattern) -> Option<Status> {
        self.engine.probe(pattern).map(Status::probed)
    }

    /// Matches that message.
    pub fn probe_matched(&mut self, comm: u32, pattern: Pattern) -> Option<(Key, Status)> {
        let arrival = self.engine.take_arrival(pattern)?;
        let status = Status::probed(&arrival);
        Some((self.items.add(Item::Message(Box::new(arrival), comm)), status))
    }

    /// The communicator of a matched message.
    pub fn comm_of_message(&self, key: Key) -> Option<u32> {
        if let Item::Message(_, comm) = *self.items.get(key)? { Some(comm) } else { None }
    }

    /// Starts to receive a matched message. Its key then names the request.
    pub fn receive_matched(&mut self, key: Key, room: Buffer) -> Option<()> {
        let item = self.items.get_mut(key).filter(|it| matches!(it, Item::Message(..)))?;
        if let Item::Message(arrival, comm) = std::mem::replace(item, Item::Alias(0)) {
            *item =
                Item::Transfer(Transfer::Receive(self.engine.receive_arrival(*arrival, room.into())), comm);
        }
        Some(())
    }

    /// How far a request has come.
    #[inline(always)]
    pub fn request_state(&self, key: Key) -> RequestState {
        match self.items.get(key) {
            Some(Item::Transfer(transfer, _) | Item::Persistent(_, Some(transfer))) => {
                self.state_of(transfer)
            }
            Some(Item::Both(transfers, _)) => self.state_of_both(transfers),
            Some(Item::Persistent(_, None)) => RequestState::Inactive,
            _ => RequestState::Unusual,
        }
    }

    #[inline(never)]
    fn state_of_both(&self, [receive, send]: &[Transfer; 2]) -> RequestState {
        match self.state_of(receive) {
            RequestState::Done => self.state_of(send),
            state => state,
        }
    }

    #[inline(always)]
    fn state_of(&self, transfer: &Transfer) -> RequestState {
        let Some(op) = transfer.op() else { return RequestState::Done };
        match self.engine.outcome(op) {
            None if self.engine.has_interruptions() && self.engine.is_interrupted(op) => {
                RequestState::Unusual
            }
            None => RequestState::Pending,
            Some(outcome) if outcome.error.is_some() => RequestState::Unusual,
            Some(_) => RequestState::Done,
        }
    }

    /// The status of a request that is done, which ends or becomes inactive. An inactive one has none, nor has one the
    /// second time that a call names it.
    #[inline(always)]
    pub fn finish(&mut self, key: Key) -> Option<Status> {
        let transfer = match *self.items.get_mut(key)? {
            Item::Persistent(_, ref mut transfer) => transfer.take()?,
            Item::Transfer(transfer, _) => (self.items.discard(key), transfer).1,
            Item::Both(..) => self.finish_send(key)?,
            Item::Message(..) | Item::Alias(_) => return None,
        };
        Some(transfer.finish(&mut self.engine))
    }

    /// [`Self::request_state`], and [`Self::finish`] if that is done, where nobody wants the status.
    #[inline(always)]
    pub fn finish_if_done(&mut self, key: Key) -> RequestState {
        let has_ended = match self.items.get(key) {
            Some(Item::Transfer(Transfer::Send(sending), _)) => sending.op.is_none(),
            Some(&Item::Transfer(Transfer::Receive(op), _)) => self.engine.finish_if_ok(op).is_some(),
            _ => false,
        };
        if !has_ended {
            return self.finish_any_if_done(key);
        }
        self.items.discard(key);
        RequestState::Done
    }

    #[inline(never)]
    fn finish_any_if_done(&mut self, key: Key) -> RequestState {
        let state = self.request_state(key);
        if state == RequestState::Done {
            self.finish(key);
        }
        state
    }

    /// Ends the request of a receive and a send, and gives the receive.
    #[inline(never)]
    fn finish_send(&mut self, key: Key) -> Option<Transfer> {
        let Item::Both(transfers, _) = self.items.remove(key)? else { return None };
        let [receive, send] = *transfers;
        send.finish(&mut self.engine);
        Some(receive)
    }

    /// Does whatever can be done now. Returns whether there was anything.
    #[inline]
    pub fn progress(&mut self) -> bool {
        let moved = self.engine.progress();
        self.has_moved |= moved;
        moved | (self.service.is_some() && self.serve(None))
    }
}
