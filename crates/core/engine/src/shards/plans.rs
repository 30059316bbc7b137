//! Plans in a context that a shard has taken over. Each rank picks an engine for each run by itself.
//!
//! A run in the shard needs nothing of the main engine, so it may start only [once all its partners have
//! switched](Engine::can_run). A run in the main engine may start at any time, and may be under way when the shard opens. It
//! *defers* each transfer until both engines are at hand, and that then goes as a point-to-point message does.
//!
//! Each engine publishes in its own slots, and reads those of both.

use std::ptr;

use tutti_coll::{Plan, Step};
use tutti_datatype::Buffer;
use tutti_transport::{Peer, Transport};

use super::{Event, Notice};
use crate::op::{Owner, Work};
use crate::run::{Cursor, Run};
use crate::send::Outgoing;
use crate::slots::Round;
use crate::{Context, Engine, Envelope, OpId, Outcome, Pattern, Team};

impl Team {
    /// The processes that this rank exchanges anything with in a plan. Some come more than once.
    pub fn partners(&self, plan: &Plan) -> impl Iterator<Item = Peer> {
        let plans = plan.on_gpus.iter().flat_map(|it| it.plans()).map(|it| &**it).chain([plan]);
        plans.flat_map(|plan| {
            let parties = plan.steps.iter().filter_map(|step| match *step {
                Step::Send { to, .. } => Some(to),
                Step::Receive { from, .. } | Step::ReceiveReduce { from, .. } => Some(from),
                _ => None,
            });
            let in_slots = plan.parts.iter().filter(|part| part.rank != self.rank);
            parties.map(|party| self.locate(party).0).chain(in_slots.map(|part| self.local.0.peer(part.rank)))
        })
    }
}

/// A shard's part.
impl<T: Transport> Engine<T> {
    /// Whether a plan may start in this shard.
    #[inline]
    pub fn can_run(&mut self, team: &Team, plan: &Plan) -> bool {
        let has_both_switched =
            |peer| self.shard.handshakes.get(peer).is_some_and(|it| it.has_switched && it.peer_has_switched);
        !self.shard.has_leftovers && team.partners(plan).all(has_both_switched)
    }
}

/// The main engine's part.
impl<T: Transport> Engine<T> {
    /// Takes the next step towards running plans with some partners in a shard. There must be no notices.
    pub fn switch_all(&mut self, shard: &mut Self, partners: impl IntoIterator<Item = Peer>) {
        partners.into_iter().for_each(|peer| _ = self.switch(shard, peer));
        shard.shard.has_leftovers = shard.shard.has_leftovers && self.keeps_messages_of(shard.shard.number);
    }

    /// A bit for each shard that a run of this engine may be waiting for.
    #[inline]
    pub fn awaited_shards(&self) -> u32 {
        self.main.awaited
    }

    /// Lets those runs go on that wait in slots, and whose writers have used a shard. Returns whether any has.
    pub fn poll_with(&mut self, shard: &mut Self) -> bool {
        let number = shard.shard.number;
        // A message that a notice is about may belong to an earlier step.
        if self.main.awaited >> number & 1 == 0 || self.has_notices() || !self.main.deferred.is_empty() {
            return false;
        }
        let mut is_awaited = shard.shard.steps > 0;
        for index in 0..self.polled.len() {
            let id = self.polled[index];
            let Work::Run(place) = &mut self.op(id).work else { unreachable!("only a run is polled") };
            let run = place.take();
            if let Some(round) = run.as_deref().and_then(Run::collection)
                && round.context().shard() == number
            {
                is_awaited = true;
                if round.partners().all(|(peer, pattern)| {
                    self.has_come(round, peer, pattern) || shard.unexpected.find(&pattern).is_some()
                }) {
                    self.main.complete_rounds.push(round.id());
                }
            }
            self.op(id).work = Work::Run(run);
        }
        self.main.awaited &= !(u32::from(!is_awaited) << number);
        let moved = !self.main.complete_rounds.is_empty() && (self.poll_runs(), true).1;
        self.main.complete_rounds.clear();
        moved
    }

    /// Whether a run's transfers in a context must wait until its shard is at hand.
    #[inline(always)]
    pub(crate) fn defers(&self, context: Context) -> bool {
        self.main.open != 0 && self.is_open(context.shard())
    }

    /// Whether [`Self::poll_with`] has just found all that a round waits for.
    pub(crate) fn is_found_complete(&mut self, round: Round) -> bool {
        self.main.awaited |= 1 << round.context().shard();
        self.main.complete_rounds.contains(&round.id())
    }

    /// Whether this process has another engine that a plan may run in.
    #[inline(always)]
    pub(crate) fn is_one_of_several(&self) -> bool {
        self.main.open != 0 || self.shard.number != 0
    }

    /// The number of the other engine in which a writer may run a plan that this one reads.
    pub(crate) fn other_engine(&self, context: Context) -> Option<u8> {
        if self.shard.number != 0 { Some(0) } else { self.defers(context).then(|| context.shard()) }
    }

    /// Until it is complete, it looks like a receive from the same peer, which serves a report on a deadlock as well.
    #[cold]
    pub(crate) fn defer_send(&mut self, cursor: &mut Cursor, to: Peer, envelope: Envelope, data: Outgoing) {
        let pattern = Pattern::new(envelope.context, None, Some(envelope.tag));
        let op = self.begin_receive(Some(to), pattern, Buffer::EMPTY.into());
        self.adopt(cursor, op);
        let event = Event::Send { op, to, envelope, data };
        self.main.deferred.push_back(Notice { shard: envelope.context.shard(), event });
    }

    /// A message that has come by the main channel may be taken at once instead, if this engine has nothing else to do.
    #[cold]
    pub(crate) fn defer_receive(&mut self, receive: OpId) {
        let pattern = self.op(receive).receive().pattern.expect("it is not matched");
        let event = Event::Receive(receive, pattern);
        self.main.deferred.push_back(Notice { shard: pattern.context.shard(), event });
    }

    /// Has a failure follow the sends that have been deferred.
    pub(crate) fn defer_failure(&mut self, to: Peer, envelope: Envelope) {
        self.main
            .deferred
            .push_back(Notice { shard: envelope.context.shard(), event: Event::Failure(to, envelope) });
    }

    pub(super) fn send_deferred(
        &mut self,
        shard: &mut Self,
        op: OpId,
        to: Peer,
        envelope: Envelope,
        data: Outgoing,
    ) {
        let is_in_shard = shard.has_switched(to);
        let engine = if is_in_shard { &mut *shard } else { &mut *self };
        match engine.send_outgoing(to, envelope, data).op {
            Some(send) if is_in_shard => self.delegate(shard, op, send),
            Some(send) => {
                let Owner::Run(run) = self.op(op).owner else { unreachable!("only a run defers") };
                let outcome = self.finish(send).unwrap_or_else(|| {
                    self.op(send).owner = Owner::Run(run);
                    self.op(run).pending += 1;
                    Outcome::default()
                });
                self.cut_short(op, outcome);
            }
            None => self.cut_short(op, Outcome::default()),
        }
    }
}

impl Round<'_> {
    /// What tells it from all others that are under way.
    fn id(self) -> RoundId {
        (self.stamp.number, ptr::from_ref(self.transfer).addr())
    }
}

pub(super) type RoundId = (u64, usize);
