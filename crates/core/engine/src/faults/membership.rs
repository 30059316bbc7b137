//! What a member's death means for a communicator: for its wildcard receives, and for its collectives.
//!
//! No collective starts once a member is known to be dead. Those that are running may still finish, since a rank that dies
//! just after a collective has done its part. They stop as soon as one needs the dead rank, or else after [`GRACE`].

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use tutti_error::{Class, Error, Result, error};
use tutti_transport::{Peer, Transport};

use super::{Cause, Closure, Fault};
use crate::op::{Op, Receive, Work};
use crate::{Context, Engine, OpId, Pattern, RankMap, Schedule, Subcontext};

/// A running collective waits this long for survivors, which may have learned of the death and never enter it.
pub(super) const GRACE: Duration = Duration::from_millis(500);

/// The processes of a communicator.
pub struct Membership {
    pub(super) comm: Context,
    /// The first is that of the senders.
    pub(super) groups: Vec<RankMap>,
    /// The dead members, in the order in which that became known.
    failed: Cell<Vec<Peer>>,
    /// How many of the first of them the program has acknowledged.
    acknowledged: Cell<usize>,
}

impl Membership {
    /// The members that are known to be dead. Later deaths are added at the end.
    pub fn failed(&self) -> Vec<Peer> {
        let failed = self.failed.take();
        self.failed.set(failed.clone());
        failed
    }

    /// Those of them that the program has acknowledged.
    pub fn acknowledged(&self) -> Vec<Peer> {
        self.failed()[..self.acknowledged.get()].into()
    }
}

fn collective_contexts(comm: Context) -> [Context; 2] {
    [Subcontext::LocalCollective, Subcontext::RemoteCollective].map(|it| comm.sub(it))
}

impl<T: Transport> Engine<T> {
    /// For as long as the result is kept, deaths in some groups affect a communicator. The first group is that of its senders.
    pub fn watch(&mut self, comm: Context, groups: Vec<RankMap>) -> Rc<Membership> {
        let (failed, acknowledged) = Default::default();
        let membership = Rc::new(Membership { comm, groups, failed, acknowledged });
        let watched = &mut self.faults.memberships;
        if watched.len() == watched.capacity() {
            watched.retain(|_, membership| membership.strong_count() > 0);
            self.faults.unacknowledged.retain(|comm| watched.contains_key(comm));
        }
        watched.insert(comm, Rc::downgrade(&membership));
        if self.faults.any {
            self.review(&membership);
            self.prepare_relay(&membership);
        }
        membership
    }

    /// The senders of all watched communicators.
    pub(crate) fn watched_senders(&self) -> Vec<Peer> {
        let memberships = self.faults.memberships.values().filter_map(Weak::upgrade);
        memberships.flat_map(|it| Vec::from_iter(it.groups[0].peers())).collect()
    }

    /// Acknowledges the first deaths in a communicator, so that wildcard receives go on. Gives how many are by now.
    pub fn acknowledge(&mut self, membership: &Membership, deaths: usize) -> usize {
        membership.acknowledged.update(|before| before.max(deaths.min(membership.failed().len())));
        self.review_wildcards(membership);
        membership.acknowledged.get()
    }

    /// Brings a communicator up to date with the deaths.
    pub(super) fn review(&mut self, membership: &Membership) {
        let members = || membership.groups.iter().flat_map(RankMap::peers);
        let mut failed = membership.failed.take();
        let (before, dead) = (failed.len(), Vec::from_iter(members().filter(|&peer| self.has_died(peer))));
        let is_new = |peer: &&Peer| dead.contains(peer) && !failed.contains(peer);
        failed.extend(Vec::from_iter(self.ends.dead.iter().filter(is_new)));
        let has_grown = failed.len() > before;
        membership.failed.set(failed);
        if has_grown {
            self.review_wildcards(membership);
            if before == 0 && self.transport.is_fault_tolerant() {
                self.spread(Fault::Doomed(membership.comm));
            }
        }
    }

    fn review_wildcards(&mut self, membership: &Membership) {
        let recent = membership.failed().split_off(membership.acknowledged.get());
        let has_any = !recent.is_empty() && membership.groups[0].peers().any(|peer| recent.contains(&peer));
        if has_any != self.faults.unacknowledged.contains(&membership.comm) {
            self.spread(Fault::Unacknowledged(membership.comm, has_any));
        }
    }

    /// Whether a sender of the context has died, and the program has not acknowledged that.
    pub(crate) fn has_unacknowledged(&self, context: Context) -> bool {
        self.faults.unacknowledged.contains(&context.in_shard(0))
    }

    /// Whether [`Self::is_interrupted`] can hold for any operation.
    #[inline]
    pub fn has_interruptions(&self) -> bool {
        !self.faults.unacknowledged.is_empty()
    }

    /// Whether an operation is a wildcard receive that may be waiting for a dead sender. It stays posted all the same.
    #[cold]
    pub fn is_interrupted(&self, op: OpId) -> bool {
        let Op {
            pending: 1.., work: Work::Receive(Receive { from: None, pattern: Some(pattern), .. }), ..
        } = &self.ops[op]
        else {
            return false;
        };
        self.has_unacknowledged(pattern.context) && self.transport.is_fault_tolerant()
    }

    /// Fails if a probe that has found nothing must not wait. `from` is as for a receive.
    #[inline]
    pub fn require_senders(&mut self, from: Option<Peer>, pattern: Pattern) -> Result {
        if self.faults.any { self.obstacle_to_probe(from, pattern).map_or(Ok(()), Err) } else { Ok(()) }
    }

    #[cold]
    fn obstacle_to_probe(&mut self, from: Option<Peer>, pattern: Pattern) -> Option<Error> {
        let is_dead = match from {
            Some(peer) => self.has_died(peer),
            None => self.has_unacknowledged(pattern.context),
        };
        self.closure_of(pattern.context).map(Closure::error).or(is_dead.then(|| self.death_of("a sender")))
    }

    /// The error of a call that needs a process which has died.
    pub fn death_of(&self, role: &str) -> Error {
        match self.transport.is_fault_tolerant() {
            true => error!(ProcFailed, "{role} has died"),
            false => error!(ProcAborted, "a process of a connected job has ended without finalizing MPI"),
        }
    }

    pub(super) fn doom(&mut self, comm: Context) {
        self.faults.doomed.push((comm, self.transport.now() + GRACE));
        self.transport.simulated_network().into_iter().for_each(|network| network.wake_after(GRACE));
        self.faults.is_polled = true;
    }

    /// Stops the collectives of the doomed communicators that have no hope left. Returns whether there were any.
    pub(super) fn stop_doomed(&mut self) -> bool {
        let (doomed, now) = (std::mem::take(&mut self.faults.doomed), self.transport.now());
        let (hopeful, over): (Vec<_>, _) =
            doomed.into_iter().partition(|&(comm, deadline)| now < deadline && self.may_finish(comm));
        self.faults.doomed = hopeful;
        over.iter().for_each(|&(comm, _)| self.stop_collectives(comm));
        !over.is_empty()
    }

    /// Ends a communicator's collectives now, if a member is known to be dead.
    pub(super) fn stop_if_doomed(&mut self, comm: Context) {
        if self.faults.doomed.extract_if(.., |&mut (other, _)| other == comm).count() > 0 {
            self.stop_collectives(comm);
        }
    }

    fn stop_collectives(&mut self, comm: Context) {
        for context in collective_contexts(comm) {
            let fault = Fault::Closed(context, Closure { cause: Cause::Death, comm });
            // A shard's own runs have their own grace, but it may hold transfers of this engine's.
            if self.awaited_shards() == 0 { self.apply(fault) } else { self.spread(fault) }
        }
    }

    /// Whether a communicator has collectives under way, none of which is known to need a dead member.
    fn may_finish(&mut self, comm: Context) -> bool {
        let contexts = collective_contexts(comm);
        let mut is_running = false;
        for id in self.ops.pending() {
            if !self.ops[id].context().is_some_and(|context| contexts.contains(&context.in_shard(0))) {
                continue;
            }
            let run = self.ops[id].run().unwrap_or(id);
            if self.error_of_run(run) == Some(Class::ProcFailed) || self.waits_for_dead_in_slots(id) {
                return false;
            }
            is_running = true;
        }
        // A receive that has been matched no longer knows its context, and ends by itself.
        is_running
    }

    /// The error of a plan that must not start, if it is one. Its partners are told.
    #[cold]
    pub(crate) fn refuse_run(&mut self, schedule: &Schedule) -> Option<Error> {
        let context = schedule.team.local.1;
        let is_its = |&(comm, _): &(Context, _)| collective_contexts(comm)[0] == context.in_shard(0);
        if let Some((comm, _)) = self.faults.doomed.iter().copied().find(is_its) {
            self.stop_if_doomed(comm);
        }
        let closure = self.closure_for(context, Some(schedule.tag))?;
        self.skip_steps(schedule, 0, closure);
        Some(closure.error())
    }
}
