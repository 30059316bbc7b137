//! Sending commands, and waiting for their completion.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;

use smallvec::SmallVec;
use tutti_datatype::{Buffer, Predefined, TypeMap};
use tutti_engine::{Context, Envelope, Mode};
use tutti_error::{Error, Result, error};
use tutti_objects::{Activity, Field, Process, Source, Status, Task};
use zerocopy::IntoBytes;

use super::Messaging;
use super::command::{self, Failure, Header, LONGEST};
use crate::epoch::Epoch;
use crate::signal::Signal;
use crate::{Action, Flavor, RmaTransfer, Window};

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
pub type ErrorSlot = Rc<OnceCell<Error>>;

fn refused(rank: u32, failure: Failure) -> Error {
    match failure {
        Failure::OutOfRange => {
            error!(RmaRange, "rank {rank} refused an access to memory that it has not attached")
        }
        Failure::NoMemory => error!(NoMem, "rank {rank} refused an access that it has no memory to stage"),
        Failure::Driver => error!(Other, "the GPU's driver has failed in an access to rank {rank}"),
    }
}

/// What an origin has outstanding at one target.
#[derive(Default)]
pub struct TargetState {
    /// The sends and the replies, oldest first.
    pending: VecDeque<(Activity, Option<ErrorSlot>)>,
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

    fn track(&mut self, win: &Window, rank: u32, slot: Option<&ErrorSlot>, activity: Activity) {
        self.pending.push_back((activity, slot.cloned()));
        self.retire(win.comm.process, rank);
    }

    fn expect_reply(&mut self, win: &Window, rank: u32, slot: Option<&ErrorSlot>, result: Buffer) -> Result {
        self.pending.push_back((win.comm.start_receive(result, Source::Rank(rank), None)?, slot.cloned()));
        self.unconfirmed = false;
        Ok(())
    }

    fn retire(&mut self, process: &Process, rank: u32) {
        while let Some((activity, slot)) =
            self.pending.pop_front_if(|(activity, _)| activity.is_done(process))
        {
            let status = activity.finish(process);
            let tag = if let Field::Value(tag) = status.tag { tag as u32 } else { 0 };
            let [own, earlier] = command::failures(tag).map(|failure| Some(refused(rank, failure?)));
            self.error = self.error.take().or(earlier);
            if let Some(own) = status.error.or(own) {
                match slot {
                    Some(slot) => _ = slot.set(own),
                    None => _ = self.error.get_or_insert(own),
                }
            }
            self.retired += 1;
        }
    }
}

impl Messaging {
    fn with_target<R>(&self, rank: u32, work: impl FnOnce(&mut TargetState) -> R) -> R {
        work(self.targets.borrow_mut().entry(rank).or_default())
    }

    fn has_reached(&self, rank: u32, mark: u64) -> bool {
        self.with_target(rank, |state| {
            state.retire(self.payloads.process, rank);
            state.retired >= mark
        })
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

/// Bytes as a buffer for a call that copies them.
fn borrowed(bytes: &[u8]) -> Buffer {
    // SAFETY: the callers only have it read, and drop it before the borrow ends.
    unsafe { Buffer::bytes(bytes.as_ptr().cast_mut(), bytes.len()) }
}

impl Window {
    fn send_command(&self, rank: u32, command: &[u8]) -> Activity {
        let envelope =
            Envelope { context: Context::RMA, source: self.comm.rank, tag: self.targets[rank as usize].id };
        Activity::Send(self.comm.process.engine().send_bytes(self.comm.group.peer(rank), envelope, command))
    }

    /// Keeps track of an access by the fabric, which is complete at both ends at once.
    pub(crate) fn track_direct(&self, rank: u32, slot: Option<&ErrorSlot>, activity: Activity) {
        self.messaging().with_target(rank, |state| {
            state.track(self, rank, slot, activity);
            state.direct_mark = state.mark();
        });
    }

    pub(crate) fn send_signal(&self, rank: u32, signal: Signal) {
        if matches!(signal, Signal::Unlock | Signal::Completed) {
            let mark = self.messaging().with_target(rank, |state| state.direct_mark);
            self.comm.process.wait_until(|| self.messaging().has_reached(rank, mark));
        }
        let sent = self.send_command(rank, Header::signal(signal).as_bytes());
        self.messaging().with_target(rank, |state| state.track(self, rank, None, sent));
    }

    /// Issues a transfer that has been checked.
    pub(crate) fn send_transfer(
        &self,
        rank: u32,
        slot: Option<&ErrorSlot>,
        transfer: &RmaTransfer,
        offset: isize,
        count: usize,
        map: &TypeMap,
    ) -> Result {
        let (messaging, RmaTransfer { operand, result, .. }) = (self.messaging(), transfer);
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
            && self.flavor != Flavor::Dynamic
            && result.is_none()
            && command.len() <= LONGEST
            && (transfer.action == Action::Put || !header.has_payload);
        command[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        messaging.balance.update(|balance| balance + i64::from(header.is_counted));
        let backlog = messaging.with_target(rank, |state| {
            let mut track = |activity| state.track(self, rank, slot, activity);
            if command.len() <= LONGEST {
                let sent = self.send_command(rank, &command);
                if self.comm.process.is_simulated && !header.has_payload && result.is_none() {
                    self.comm.process.with_simulated_network(|network| network.make_quiet());
                }
                track(sent);
            } else {
                track(self.send_command(rank, header.announcement(command.len()).as_bytes()));
                track(messaging.payloads.start_send_copy(&borrowed(&command), Some(rank), 0)?);
            }
            if header.has_payload {
                track(messaging.payloads.start_send(operand, Some(rank), 0, Mode::Standard)?);
            }
            state.unconfirmed |= !header.is_counted;
            result.clone().map_or(Ok(()), |result| state.expect_reply(self, rank, slot, result))?;
            Ok((state.pending.len() > OUTSTANDING).then(|| state.mark() - OUTSTANDING as u64 / 2))
        })?;
        if let Some(mark) = backlog {
            self.comm.process.wait_until(|| messaging.has_reached(rank, mark));
        }
        Ok(())
    }

    /// Completes what has been issued to these ranks so far, and reports what went wrong there.
    #[inline(never)]
    pub(crate) fn complete_messages(&self, ranks: &[u32], completion: Completion) -> Result {
        let messaging = self.messaging();
        self.short_copies.set(0);
        let ask = |&rank: &u32| {
            messaging.with_target(rank, |state| {
                if completion == Completion::Remote && state.unconfirmed {
                    state.track(self, rank, None, self.send_command(rank, Header::flush().as_bytes()));
                    state.expect_reply(self, rank, None, Buffer::EMPTY)?;
                }
                Ok((rank, state.mark()))
            })
        };
        let others = ranks.iter().filter(|&&rank| rank != self.comm.rank);
        let mut failure = None;
        for (rank, mark) in others.map(ask).collect::<Result<SmallVec<[_; 4]>>>()? {
            self.comm.process.wait_until(|| messaging.has_reached(rank, mark));
            failure = failure.or(messaging.with_target(rank, |state| state.error.take()));
        }
        failure.map_or(Ok(()), Err)
    }

    /// The local completion of what has been issued to a rank so far, unless that has come and all is well.
    pub(crate) fn outstanding(self: &Rc<Self>, rank: u32, slot: ErrorSlot) -> Option<Activity> {
        let is_open = |state: &&TargetState| !state.pending.is_empty() || slot.get().is_some();
        let mark = self.messaging().targets.borrow().get(&rank).filter(is_open)?.mark();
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
        self.window.messaging().has_reached(self.rank, self.mark)
    }

    fn status(&self) -> Status {
        Status { error: self.slot.get().cloned(), ..Status::EMPTY }
    }
}
