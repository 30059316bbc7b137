//! Making communicators within one that exists, or from a group.
//!
//! Most contexts need no message. Still each constructor that a program calls holds a rank until all have entered it,
//! as in MPICH and Open MPI: programs rely on that to keep the messages of two phases apart.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use tutti_datatype::Operation;
use tutti_engine::Context;
use tutti_error::{Result, ensure, error};
use tutti_sys::random;
use tutti_transport::Peer;

use super::Subcontext;
use crate::{Comm, Errhandler, Group, Process, Session, ShardRule};

/// A number that all processes compute alike for the same members, in the same order, and the same label.
pub(super) fn fingerprint(process: &Process, groups: &[&Group], label: impl Hash) -> u64 {
    let (mut hasher, mut engine) = (DefaultHasher::new(), process.engine());
    label.hash(&mut hasher);
    groups
        .iter()
        .flat_map(|group| group.peers())
        .for_each(|peer| engine.transport().identify(peer).hash(&mut hasher));
    hasher.finish()
}

impl Comm {
    /// The context of the next communicator that all members create together. No message is needed, as they
    /// all count alike; communicators made by one call share it, but have no member in common. Each has
    /// the next shard.
    fn next_child(&self) -> Context {
        let number = self.children.replace(self.children.get() + 1);
        self.subcontext(Subcontext::Children)
            .derive(number)
            .in_shard(ShardRule::after(self.first_shard, number + 1))
    }

    pub(super) fn child(&self, context: Context, group: Rc<Group>, remote: Option<Rc<Group>>) -> Self {
        let errhandler = self.metadata.errhandler.borrow().clone();
        Self { origin: self.origin, ..Self::new(context, group, remote, errhandler) }
    }

    /// Makes it the origin of its children.
    pub(super) fn into_origin(self) -> Self {
        Self { origin: self.context, ..self }
    }

    /// A communicator with the same processes and topology, but no attributes or hints. It waits for nobody.
    pub fn dup(&self) -> Self {
        let mut dup = self.child(self.next_child(), self.group.clone(), self.remote.clone());
        (dup.collectives.plans, dup.topology) = (self.collectives.plans.clone(), self.topology.clone());
        dup
    }

    /// An intercommunicator's own side, as an intracommunicator. Collective over both sides; sends nothing.
    pub fn local(&self) -> Self {
        let mut local = self.child(self.next_child(), self.group.clone(), None);
        // A rank that knows of a death on either side may never come.
        if let Some(remote) = &self.remote {
            local.membership =
                Self::watch(self.process, local.context, &[&self.group.rank_map, &remote.rank_map]);
        }
        local.serving(self)
    }

    /// The duplicate that a window or file keeps for itself. In a fault-tolerant job it is revoked with this one.
    pub fn dup_for_object(&self) -> Self {
        if self.process.is_fault_tolerant() { self.dup().serving(self) } else { self.dup() }
    }

    /// Makes it a constructor's own communicator, which is revoked with the one that this was called on.
    fn serving(self, parent: &Self) -> Self {
        Self { _tie: Some(self.tied_to(parent)), ..self }
    }

    /// `MPI_Comm_split`. A `color` of `None` is `MPI_UNDEFINED`.
    pub fn split(&self, color: Option<u32>, key: i32) -> Result<Option<Self>> {
        let (context, mine) = (self.next_child(), [color.map_or(-1, |color| color as i32), key]);
        let like_me = |group: &Group, all: Vec<[i32; 2]>| {
            let mut chosen: Vec<_> = all.iter().zip(0..).filter(|(theirs, _)| theirs[0] == mine[0]).collect();
            chosen.sort_by_key(|(theirs, _)| theirs[1]);
            Group::of(Some(&self.session), chosen.into_iter().map(|(_, rank)| group.peer(rank)))
        };
        let (group, remote) = match &self.remote {
            None => (like_me(&self.group, self.allgather(mine)?), None),
            Some(remote) => (
                like_me(&self.group, self.local().allgather(mine)?),
                Some(like_me(remote, self.allgather(mine)?)),
            ),
        };
        let exists = color.is_some() && remote.as_ref().is_none_or(|remote| remote.size() > 0);
        Ok(exists.then(|| self.child(context, group, remote)))
    }

    /// `MPI_Comm_create`
    pub fn create(&self, group: &Rc<Group>) -> Result<Option<Self>> {
        self.require_subgroup(group)?;
        if self.remote.is_some() {
            return self.split(group.rank().map(|_| 0), group.rank().unwrap_or(0) as i32);
        }
        let context = self.next_child();
        self.barrier()?;
        Ok(group.rank().map(|_| self.child(context, group.clone(), None)))
    }

    /// `MPI_Comm_create_group`
    pub fn create_group(&self, group: &Rc<Group>, tag: u32) -> Result<Option<Self>> {
        self.require_intra()?;
        self.require_subgroup(group)?;
        let temporary =
            self.subcontext(Subcontext::Construction).derive(fingerprint(self.process, &[group], tag));
        group
            .rank()
            .map(|_| {
                self.child(temporary, group.clone(), None)
                    .into_temporary()
                    .serving(self)
                    .with_random_context()
            })
            .transpose()
    }

    /// `MPI_Comm_create_from_group`
    pub fn from_group(group: &Rc<Group>, stringtag: &[u8], errhandler: Rc<Errhandler>) -> Result<Self> {
        let session = group.session.as_ref().filter(|_| group.rank().is_some());
        let session = session.ok_or_else(|| error!(Group, "the calling process is not in the group"))?;
        session.process.reach(group.peers())?;
        let temporary = Context(fingerprint(session.process, &[group], stringtag));
        Self::new(temporary, group.clone(), None, Some(errhandler))
            .into_temporary()
            .with_random_context()
            .map(Self::into_origin)
    }

    /// A communicator of this process and another, which both make without a message from the same label.
    pub(super) fn pair(session: &Rc<Session>, other: Peer, label: impl Hash) -> Self {
        let (process, mut members) = (session.process, [session.process.me(), other]);
        members.sort_by_key(|&peer| process.engine().transport().identify(peer));
        let group = Group::of(Some(session), members);
        Self::new(Context(fingerprint(process, &[&group], label)), group, None, None).into_temporary()
    }

    /// Marks a communicator whose context may be used again. Its messages still match in order, but a slot would be
    /// mistaken for an earlier communicator's.
    fn into_temporary(mut self) -> Self {
        self.collectives.plans = Rc::new(self.collectives.plans.without_slots());
        self
    }

    /// Replaces such a communicator by one whose context is its own.
    fn with_random_context(self) -> Result<Self> {
        let mut context = [random() as i64];
        self.allreduce(&mut context, Operation::Bxor)?;
        Ok(self.child(Context(context[0] as u64), self.group.clone(), None))
    }

    /// `MPI_Intercomm_merge`
    pub fn merge(&self, high: bool) -> Result<Self> {
        let remote = self.require_remote()?;
        // The exchange waits only for the other group.
        self.local().barrier()?;
        let they_are_high = self.allgather(u8::from(high))?[0] != 0;
        let leader = |group: &Group| self.process.engine().transport().identify(group.peer(0));
        let we_come_first = (high, leader(&self.group)) < (they_are_high, leader(remote));
        let group = if we_come_first { self.group.union(remote) } else { remote.union(&self.group) };
        Ok(self.child(self.next_child(), group, None))
    }

    fn require_subgroup(&self, group: &Group) -> Result {
        ensure!(group.is_within(&self.group), Group, "group has members that are not in the communicator");
        Ok(())
    }
}
