//! Closing a context: nothing more starts in it, and what is under way ends without waiting for a partner's next call.
//!
//! A message that has been matched still goes to its end, and the sender of one that has left first asks its receiver to drop
//! it. So once an operation has ended, no peer has an address within its buffer.

use std::rc::Rc;

use tutti_coll::{Party, Plan, Step};
use tutti_datatype::Buffer;
use tutti_error::{Class, Error, error};
use tutti_transport::{Peer, Transport};

use super::control::Control;
use super::membership::GRACE;
use crate::backlog::Ordered;
use crate::op::{Owner, Send, Work};
use crate::wire::{Packet, Serial};
use crate::{Arrival, Context, Engine, Envelope, FINAL_TAG, Mode, OpId, Schedule, Team};

/// No collective has it.
const UNMATCHED_TAG: u32 = u32::MAX - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It closes only the contexts of collectives.
    Death,
    Revocation,
}

/// Why a context is closed.
#[derive(Clone, Copy, Debug)]
pub struct Closure {
    pub cause: Cause,
    /// The communicator that it has happened to.
    pub comm: Context,
}

impl Closure {
    pub fn error(self) -> Error {
        match self.cause {
            Cause::Death => error!(ProcFailed, "a member of the communicator has died"),
            Cause::Revocation => error!(Revoked, "a member has called MPIX_Comm_revoke on the communicator"),
        }
    }
}

/// Whether a closed context refuses a tag. `MPI_Finalize` needs its barrier even if the world has been revoked.
fn is_refused(tag: Option<u32>) -> bool {
    tag != Some(FINAL_TAG)
}

impl<T: Transport> Engine<T> {
    pub(super) fn closure_of(&self, context: Context) -> Option<Closure> {
        let closed = self.faults.may_be_closed(context).then(|| self.faults.closed.get(&context.in_shard(0)));
        closed.flatten().map(|&(closure, _)| closure)
    }

    /// Why a message with a context and a tag is refused, if it is.
    pub(crate) fn closure_for(&self, context: Context, tag: Option<u32>) -> Option<Closure> {
        self.closure_of(context).filter(|_| is_refused(tag))
    }

    pub(super) fn close(&mut self, context: Context, closure: Closure) {
        let before = self.closure_of(context).map(|it| it.cause);
        if before != Some(Cause::Revocation) && before != Some(closure.cause) {
            self.faults.closed.insert(context, (closure, self.transport.now()));
            self.faults.filter.add(context);
        }
        if before.is_some() {
            return;
        }
        self.gpu.finish_work_in(context);
        let is_hit = |other: Context, tag| other.in_shard(0) == context && is_refused(tag);
        let is_in_it = |it: &Envelope| is_hit(it.context, Some(it.tag));
        self.withdraw_sends(closure, is_in_it);
        for id in self.ops.pending() {
            match &self.ops[id].work {
                Work::Receive(receive) if receive.pattern.is_some_and(|it| is_hit(it.context, it.tag())) => {
                    self.fail_receive(id, closure.error());
                }
                Work::Run(Some(run)) if is_hit(run.schedule.team.local.1, Some(run.schedule.tag)) => {
                    self.stop_run(id, closure);
                }
                _ => {}
            }
        }
        for arrival in self.unexpected.take_all(|arrival| is_in_it(&arrival.envelope)) {
            self.refuse(&arrival, closure);
        }
        self.resume_senders();
    }

    fn withdraw_sends(&mut self, closure: Closure, is_in_it: impl Fn(&Envelope) -> bool) {
        let is_hit = |send: &Send| is_in_it(&send.envelope) && !matches!(send.mode, Mode::Failure(_));
        for to in self.backlogged.clone() {
            let mut unsent = Vec::new();
            let Some(state) = self.peers.get(to) else { continue };
            state.ordered.retain(|item| match *item {
                Ordered::Message(send) if is_hit(self.ops[send].send()) => (unsent.push(send), false).1,
                _ => true,
            });
            for send in unsent {
                let envelope = self.op(send).send().envelope;
                self.fail(send, closure.error());
                self.pass_on_failure(to, envelope, closure);
            }
        }
        for (serial, send) in self.awaiting.clone() {
            let send = self.op(send).send();
            if is_hit(send) {
                let to = send.to;
                self.enqueue(to, Ordered::Withdraw(serial, closure));
            }
        }
    }

    /// Leaves a run nothing to do but to wait for its transfers, which may be using its memory.
    fn stop_run(&mut self, id: OpId, closure: Closure) {
        let Work::Run(Some(run)) = &mut self.op(id).work else { unreachable!("it is a run") };
        let schedule = run.schedule.clone();
        let next = run.restart_with(Rc::new(Plan { steps: vec![Step::Wait], ..Plan::default() }));
        run.cursor.fail(Some(closure.error()));
        self.skip_steps(&schedule, next, closure);
    }

    /// Tells those who would wait for a plan's steps, from one on, that these will not be taken.
    pub(super) fn skip_steps(&mut self, schedule: &Schedule, first: usize, closure: Closure) {
        let (Schedule { plan, team, tag, .. }, mut told) = (schedule, Vec::new());
        for step in &plan.steps[first..] {
            match step {
                Step::Send { to, .. } => told.push(*to),
                Step::Publish(to) => {
                    told.extend(plan.parts_of(to).iter().map(|part| Party::Local(part.rank)))
                }
                _ => {}
            }
        }
        let mut told =
            Vec::from_iter(told.into_iter().filter(|&it| it != Party::Local(team.rank)).map(|party| {
                let (peer, context, _) = team.locate(party);
                (peer, context)
            }));
        told.sort_unstable_by_key(|&(peer, _)| peer);
        told.dedup();
        for (to, context) in told {
            self.pass_on_failure(to, Envelope { context, source: team.rank, tag: *tag }, closure);
        }
    }

    /// Sends a failure in place of a collective's message, so that its receiver need not wait out its grace. Of a revocation
    /// the receiver hears anyway.
    fn pass_on_failure(&mut self, to: Peer, envelope: Envelope, closure: Closure) {
        let closed_at = self.faults.closed.get(&envelope.context.in_shard(0)).map(|&(_, time)| time);
        if closure.cause == Cause::Revocation || closed_at.is_some_and(|it| self.transport.now() > it + GRACE)
        {
            return;
        }
        match self.defers(envelope.context) {
            true => self.defer_failure(to, envelope),
            false => self.send_failure(to, envelope, Class::ProcFailed),
        }
    }

    /// An operation that ends once all of a team have closed its context too. Each is sent a message that it can only refuse.
    pub(crate) fn await_closure(&mut self, team: &Team) -> OpId {
        let (all, (members, context)) = (self.begin(Work::Run(None), 1), &team.local);
        let envelope = Envelope { context: *context, source: team.rank, tag: UNMATCHED_TAG };
        for (to, rank) in members.peers().zip(0..) {
            if rank != team.rank && !self.has_died(to) {
                let send = Send::new(to, envelope, self.new_serial(), Mode::Synchronous, Buffer::EMPTY);
                let send = self.begin(Work::Send(send), 1);
                self.op(send).owner = Owner::Run(all);
                self.op(all).pending += 1;
                self.enqueue(to, Ordered::Message(send));
            }
        }
        self.leave_tail(all, None);
        all
    }

    /// Makes the receive of a message fail.
    pub(crate) fn send_failure(&mut self, to: Peer, envelope: Envelope, class: Class) {
        self.send(to, envelope, &Buffer::EMPTY, Mode::Failure(class)).op.inspect(|&op| self.abandon(op));
    }

    /// Drops a message that has not been matched, and tells its sender if that waits.
    pub(crate) fn refuse(&mut self, arrival: &Arrival, closure: Closure) {
        if arrival.body.is_awaited() {
            self.reply(arrival.peer, Packet::Refuse { serial: arrival.serial, closure });
        }
    }

    /// Unless the message has been matched, a failure takes its place, so that no later one is taken for it.
    #[cold]
    pub(crate) fn on_withdraw(&mut self, from: Peer, serial: Serial, closure: Closure) {
        if let Some(place) = self.unexpected.find_sent(from, serial) {
            self.unexpected.fail(place, closure.error().class());
            self.reply(from, Packet::Refuse { serial, closure });
        }
        self.hear_of(from, closure);
    }

    #[cold]
    pub(crate) fn on_refuse(&mut self, from: Peer, serial: Serial, closure: Closure) {
        if let Some(send) = self.awaited_send(from, serial) {
            self.fail(send, closure.error());
        }
        self.hear_of(from, closure);
    }

    /// A call must not fail for a revocation that its process does not know of.
    fn hear_of(&mut self, from: Peer, closure: Closure) {
        if closure.cause == Cause::Revocation {
            self.queue_control(from, Control::Revoke(closure.comm));
        }
    }
}
