//! Sending commands, and waiting for their completion.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use tutti_datatype::{Buffer, Predefined, TypeMap};
use tutti_engine::{Context, Envelope, Mode, Outcome, Pattern};
use tutti_error::{Error, Result, error};
use tutti_objects::{Activity, Engines, ServiceSlot, ServiceTransfer, Status, Task};
use tutti_transport::Frames;
use zerocopy::IntoBytes;

use super::command::{self, Failure, Header, LONGEST};
use super::dispatcher::Dispatcher;
use super::{ByMessages, Messenger};
use crate::epoch::Epoch;
use crate::signal::Signal;
use crate::{Action, Flavor, RmaTransfer, Synchronizer, Window};

/// With more sends and replies than this outstanding at one target, an origin waits for it to catch up.
const OUTSTANDING: usize = 4096;

/// How far an operation must have got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    /// The origin's buffers are free.
    Local,
    /// The target's memory has changed, too.
    Remote,
}

/// Where the failure of a request's own operation goes. Any other waits for a flush.
pub type ErrorSlot = Arc<OnceLock<Error>>;

fn refused(rank: u32, failure: Failure) -> Error {
    match failure {
        Failure::OutOfRange => {
            error!(RmaRange, "rank {rank} refused an access to memory that it has not attached")
        }
        Failure::NoMemory => error!(NoMem, "rank {rank} refused an access that it has no memory to stage"),
        Failure::Driver => error!(Other, "the GPU's driver has failed in an access to rank {rank}"),
    }
}

enum Pending {
    Message(ServiceTransfer),
    /// An access by the fabric.
    Direct(tutti_transport::Completion),
}

impl Pending {
    fn finish(&self, engines: &mut Engines) -> Option<Outcome> {
        match self {
            Self::Message(transfer) => engines.finish(*transfer),
            Self::Direct(completion) => {
                (engines.await_main(), completion.get().map(|_| Outcome::default())).1
            }
        }
    }
}

/// What an origin has outstanding at one target.
#[derive(Default)]
pub struct TargetState {
    /// The sends and the replies, oldest first.
    pending: VecDeque<(Pending, Option<ErrorSlot>)>,
    /// How many have left `pending`.
    retired: u64,
    /// What that will be when the fabric's own accesses have ended, which a command could overtake.
    direct_mark: u64,
    /// Whether a transfer has gone since the last command that gets a reply.
    pub unconfirmed: bool,
    /// The first failure that no call has reported yet.
    error: Option<Error>,
}

impl TargetState {
    pub fn is_idle(&self) -> bool {
        self.pending.is_empty() && !self.unconfirmed && self.error.is_none()
    }

    /// What `retired` will be when all that is pending now has ended.
    fn mark(&self) -> u64 {
        self.retired + self.pending.len() as u64
    }

    fn retire(&mut self, engines: &mut Engines, rank: u32) {
        while let Some(outcome) = self.pending.front().and_then(|(first, _)| first.finish(engines)) {
            let slot = self.pending.pop_front().and_then(|(_, slot)| slot);
            let [own, earlier] = command::failures(outcome.tag).map(|failure| Some(refused(rank, failure?)));
            self.error = self.error.take().or(earlier);
            if let Some(own) = outcome.error.or(own) {
                match slot {
                    Some(slot) => _ = slot.set(own),
                    None => _ = self.error.get_or_insert(own),
                }
            }
            self.retired += 1;
        }
    }
}

/// How to name a target's elements most briefly.
fn simplify(offset: isize, count: usize, map: &TypeMap) -> (isize, usize, Option<Predefined>) {
    match map.uniform().unwrap_or(Predefined::Byte) {
        _ if map.as_predefined().is_some() => (offset, count, map.as_predefined()),
        element if map.is_contiguous(count) && TypeMap::from(element).is_contiguous(2) => {
            (offset.wrapping_add(map.true_lb()), count * map.size() / element.size(), Some(element))
        }
        _ => (offset, count, None),
    }
}

impl Messenger<'_, '_> {
    /// Whether messages can be started to a rank and from it.
    pub(super) fn reaches(&mut self, rank: u32) -> bool {
        self.engines.reach(self.targets.peer(rank))
    }

    fn envelope(&self, context: Context, tag: u32) -> Envelope {
        Envelope { context, source: self.targets.me, tag }
    }

    pub(super) fn send(&mut self, rank: u32, context: Context, tag: u32, data: &Buffer) -> ServiceTransfer {
        let (to, envelope) = (self.targets.peer(rank), self.envelope(context, tag));
        self.engines.send(to, |engine| engine.send(to, envelope, data, Mode::Standard))
    }

    fn send_bytes(&mut self, rank: u32, context: Context, tag: u32, bytes: &[u8]) -> ServiceTransfer {
        let (to, envelope) = (self.targets.peer(rank), self.envelope(context, tag));
        self.engines.send(to, |engine| engine.send_bytes(to, envelope, bytes))
    }

    pub(super) fn receive(
        &mut self,
        rank: u32,
        context: Context,
        tag: Option<u32>,
        room: Buffer,
    ) -> ServiceTransfer {
        self.engines.receive(Some(self.targets.peer(rank)), Pattern::new(context, Some(rank), tag), room)
    }

    fn target(&mut self, rank: u32) -> &mut TargetState {
        self.state.outstanding.entry(rank).or_default()
    }

    fn track(&mut self, rank: u32, slot: Option<&ErrorSlot>, pending: Pending) -> &mut TargetState {
        let state = self.state.outstanding.entry(rank).or_default();
        state.pending.push_back((pending, slot.cloned()));
        state.retire(self.engines, rank);
        state
    }

    fn send_command(&mut self, rank: u32, slot: Option<&ErrorSlot>, command: &[u8]) -> &mut TargetState {
        let commands = Context::RMA.in_shard(self.targets.messaging().shard);
        let sent = self.send_bytes(rank, commands, self.targets[rank as usize].id, command);
        self.track(rank, slot, Pending::Message(sent))
    }

    fn expect_reply(&mut self, rank: u32, slot: Option<&ErrorSlot>, result: Buffer) {
        let reply = self.receive(rank, self.targets.messaging().replies, None, result);
        let state = self.target(rank);
        state.pending.push_back((Pending::Message(reply), slot.cloned()));
        state.unconfirmed = false;
    }

    fn has_reached(&mut self, rank: u32, mark: u64) -> bool {
        let state = self.state.outstanding.entry(rank).or_default();
        state.retire(self.engines, rank);
        state.retired >= mark
    }

    /// Keeps track of an access by the fabric, which is complete at both ends at once.
    pub fn track_direct(&mut self, rank: u32, slot: Option<&ErrorSlot>, access: tutti_transport::Completion) {
        let state = self.track(rank, slot, Pending::Direct(access));
        state.direct_mark = state.mark();
    }

    /// Tells the ranks that have got this rank's lock. Returns whether all could be told.
    pub(super) fn send_grants(&mut self) -> bool {
        for rank in std::mem::take(&mut self.state.granted) {
            match self.reaches(rank) {
                true => _ = self.send_command(rank, None, Header::signal(Signal::Granted).as_bytes()),
                false => self.state.granted.push(rank),
            }
        }
        self.state.granted.is_empty()
    }

    /// Issues a transfer that has been checked. Gives a mark to wait for, if too much is outstanding.
    pub fn send_transfer(
        &mut self,
        rank: u32,
        slot: Option<&ErrorSlot>,
        transfer: &RmaTransfer,
        offset: isize,
        count: usize,
        map: &TypeMap,
    ) -> Result<Option<u64>> {
        let (messaging, RmaTransfer { operand, result, .. }) = (self.targets.messaging(), transfer);
        let (offset, count, element) = simplify(offset, count, map);
        let mut header = Header::transfer(transfer, offset, count, element);
        let mut command = SmallVec::<[u8; 256]>::from_slice(header.as_bytes());
        if element.is_none() {
            let description = map.to_bytes();
            command.extend_from_slice(description.len().as_bytes());
            command.extend_from_slice(&description);
        }
        if !header.has_payload && !operand.is_empty() {
            let start = command.len();
            command.resize(start + operand.len(), 0);
            // SAFETY: the command has just grown by that much.
            unsafe { operand.try_pack(0, operand.len(), command[start..].as_mut_ptr()) }?;
        }
        // Only a reply could tell of a failure, so a counted command is one that needs no range check and no staging.
        header.is_counted = messaging.shares_words
            && self.targets.epoch.get() == Epoch::Fence
            && self.targets.flavor != Flavor::Dynamic
            && result.is_none()
            && command.len() <= LONGEST
            && (transfer.action == Action::Put || !header.has_payload);
        command[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        self.state.balance += i64::from(header.is_counted);
        if command.len() <= LONGEST {
            self.send_command(rank, slot, &command).unconfirmed |= !header.is_counted;
            if !header.has_payload && result.is_none() {
                self.engines.with_any(|it| it.transport().simulated_network().map(|it| it.make_quiet()));
            }
        } else {
            self.send_command(rank, slot, header.announcement(command.len()).as_bytes()).unconfirmed = true;
            let sent = self.send_bytes(rank, messaging.payloads, 0, &command);
            self.track(rank, slot, Pending::Message(sent));
        }
        if header.has_payload {
            let sent = self.send(rank, messaging.payloads, 0, operand);
            self.track(rank, slot, Pending::Message(sent));
        }
        result.iter().for_each(|result| self.expect_reply(rank, slot, result.clone()));
        let state = self.target(rank);
        Ok((state.pending.len() > OUTSTANDING).then(|| state.mark() - OUTSTANDING as u64 / 2))
    }
}

impl ByMessages<'_> {
    /// Whether so many of a target's transfers have ended. All have once the window is freed, which a request may outlive.
    fn has_reached(self, service: &mut ServiceSlot, engines: &mut Engines, rank: u32, mark: u64) -> bool {
        let window = Dispatcher::of(service).and_then(|it| it.messenger(self.targets.id(), engines));
        window.is_none_or(|mut it| it.has_reached(rank, mark))
    }

    pub(crate) fn await_mark(self, rank: u32, mark: u64) {
        self.access.wait_until(&mut |service, engines| self.has_reached(service, engines, rank, mark));
    }

    pub(crate) fn send_signal(self, rank: u32, signal: Signal) {
        if matches!(signal, Signal::Unlock | Signal::Completed)
            && let Some(mark) = self.with(None, |it| {
                Some(it.target(rank)).filter(|it| it.retired < it.direct_mark).map(|it| it.direct_mark)
            })
        {
            self.await_mark(rank, mark);
        }
        self.with(Some(rank), |it| _ = it.send_command(rank, None, Header::signal(signal).as_bytes()));
    }

    /// Completes what has been issued to these ranks so far, and reports what went wrong there.
    #[inline(never)]
    pub(crate) fn complete_messages(self, ranks: &[u32], completion: Completion) -> Result {
        self.targets.messaging().forget_short_copies();
        let ask = |&rank: &u32| {
            self.with(Some(rank), |it| {
                if completion == Completion::Remote && it.target(rank).unconfirmed {
                    it.send_command(rank, None, Header::flush().as_bytes());
                    it.expect_reply(rank, None, Buffer::EMPTY);
                }
                let state = it.target(rank);
                (!state.pending.is_empty() || state.error.is_some()).then(|| (rank, state.mark()))
            })
        };
        let others = ranks.iter().filter(|&&rank| rank != self.targets.me);
        let mut failure = None;
        for (rank, mark) in others.filter_map(ask).collect::<SmallVec<[_; 4]>>() {
            self.await_mark(rank, mark);
            failure = failure.or(self.with(None, |it| it.target(rank).error.take()));
        }
        failure.map_or(Ok(()), Err)
    }
}

impl Window {
    /// The local completion of what has been issued to a rank so far, unless that has come and all is well.
    pub(crate) fn outstanding(self: &Rc<Self>, rank: u32, slot: ErrorSlot) -> Option<Activity> {
        let is_open = |state: &&TargetState| !state.pending.is_empty() || slot.get().is_some();
        let mark = self
            .by_messages()?
            .with(None, |it| it.state.outstanding.get(&rank).filter(is_open).map(TargetState::mark))?;
        Some(Activity::Task(Rc::new(Outstanding { window: self.clone(), rank, mark, slot })))
    }
}

struct Outstanding {
    window: Rc<Window>,
    rank: u32,
    mark: u64,
    slot: ErrorSlot,
}

impl Task for Outstanding {
    fn is_done(&self) -> bool {
        self.window.by_messages().is_none_or(|it| {
            it.access.lend(None, |service, engines| it.has_reached(service, engines, self.rank, self.mark))
        })
    }

    fn status(&self) -> Status {
        Status { error: self.slot.get().cloned(), ..Status::EMPTY }
    }
}
