//! Fault tolerance (ULFM): revoking a communicator, acknowledging deaths, agreeing and shrinking.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use tutti_bootstrap::RankId;
use tutti_engine::{AgreementId, Ballot, Context, Membership, RankMap, Subcontext};
use tutti_error::{Class, Result, ensure, error};
use tutti_transport::{Peer, Transport};

use crate::{Awaited, Comm, Group, NeedKind, Process, ShardRule};

impl Process {
    /// Whether its job goes on when a rank dies.
    pub fn is_fault_tolerant(&self) -> bool {
        self.engine().transport().is_fault_tolerant()
    }

    /// The class of the error that another process's death causes.
    pub(crate) fn class_of_deaths(&self) -> Class {
        if self.is_fault_tolerant() { Class::ProcFailed } else { Class::ProcAborted }
    }

    /// Takes in the deaths and revocations that have been reported by now.
    pub fn notice_faults(&self) {
        self.engine().notice_deaths();
        self.progress();
    }
}

impl Comm {
    /// The processes of both its groups.
    fn members(&self) -> impl Iterator<Item = Peer> {
        self.remote.iter().chain([&self.group]).flat_map(|group| group.peers())
    }

    /// The other members of its own group, as the launcher of a fault-tolerant job knows them.
    pub fn other_rank_ids(&self) -> Vec<RankId> {
        let others = self.group.peers().filter(|&peer| peer != self.process.me());
        others.filter_map(|peer| self.process.engine().transport().rank_id(peer)).collect()
    }

    /// `MPIX_Comm_revoke`
    pub fn revoke(&self) {
        // If another member has done so already, this one need tell nobody.
        self.process.notice_faults();
        let others = || self.members().filter(|&peer| peer != self.process.me());
        self.process.engine().revoke(self.context, others());
        self.process.pass_notices();
        others().for_each(|peer| self.process.keep_sending(peer));
    }

    /// Whether this process knows that it has been revoked. This makes no progress.
    pub fn is_revoked(&self) -> bool {
        self.process.engine().is_revoked(self.context)
    }

    #[inline(never)]
    pub(super) fn require_unrevoked(&self) -> Result {
        ensure!(!self.is_revoked(), Revoked, "the communicator has been revoked");
        Ok(())
    }

    /// Fails if it is known to have been revoked or, in a fault-tolerant job, to have a dead member.
    pub fn require_healthy(&self) -> Result {
        self.require_unrevoked()?;
        let has_dead = self.membership.as_ref().is_some_and(|it| !it.failed().is_empty());
        ensure!(
            !(has_dead && self.process.is_fault_tolerant()),
            ProcFailed,
            "a member of the communicator has died"
        );
        Ok(())
    }

    /// For as long as the result is kept, it is revoked together with another communicator.
    pub fn tied_to(&self, parent: &Self) -> Rc<Context> {
        let tie = self.process.engine().tie(self.context, parent.context);
        self.process.pass_notices();
        tie
    }

    fn group_of(&self, peers: impl Fn(&Membership) -> Vec<Peer>) -> Rc<Group> {
        Group::of(Some(&self.session), self.membership.iter().flat_map(|it| peers(it)))
    }

    /// `MPIX_Comm_get_failed`
    pub fn failed(&self) -> Rc<Group> {
        self.process.notice_faults();
        self.group_of(Membership::failed)
    }

    /// `MPIX_Comm_failure_get_acked`
    pub fn acknowledged(&self) -> Rc<Group> {
        self.group_of(Membership::acknowledged)
    }

    /// `MPIX_Comm_ack_failed`
    pub fn acknowledge(&self, deaths: usize) -> usize {
        self.process.notice_faults();
        let count = self.membership.as_ref().map_or(0, |it| self.process.engine().acknowledge(it, deaths));
        self.process.pass_notices();
        count
    }

    /// Begins its next agreement. Only the bits of `flag` that all have set stay so.
    pub fn start_agreement(&self, flag: u32) -> Agreement {
        self.agreement_in(self.context, flag)
    }

    /// What `MPI_Finalize` has in place of a barrier, if ranks may die.
    pub(crate) fn final_agreement(&self) {
        let agreement = self.agreement_in(self.subcontext(Subcontext::Final), 0);
        let awaited = || Awaited::plain(NeedKind::Finalize);
        self.process.wait_for(awaited, || agreement.is_decided().then_some(()));
    }

    fn agreement_in(&self, context: Context, flag: u32) -> Agreement {
        let process = self.process;
        process.engine().notice_deaths();
        let leader = |group: &Group| process.engine().transport().identify(group.peer(0));
        let (side, members) = match &self.remote {
            None => (0, self.group.clone()),
            Some(remote) if leader(&self.group) < leader(remote) => (0, self.group.union(remote)),
            Some(remote) => (1, remote.union(&self.group)),
        };
        let mut ballot = Ballot { flags: [u32::MAX; 2], ..Ballot::default() };
        ballot.flags[side] = flag;
        ballot.acknowledged = self.acknowledged().peers().filter_map(|peer| members.rank_of(peer)).collect();
        let me = members.rank().expect("this process is a member");
        let id = process.engine().agree(context, members.rank_map.clone(), me, ballot);
        let side = if self.remote.is_some() { 1 - side } else { side };
        Agreement { process, id, members, side, decision: OnceCell::new() }
    }

    /// `MPIX_Comm_agree`. The flag counts even if the result is an error.
    pub fn agree_on_flag(&self, flag: u32) -> (u32, Result) {
        let agreement = self.start_agreement(flag);
        agreement.wait();
        (agreement.flag(), agreement.result())
    }

    /// `MPIX_Comm_shrink`. There is none if an intercommunicator's other group has died.
    pub fn shrink(&self) -> Option<Self> {
        let agreement = self.start_shrink();
        agreement.wait();
        self.survivors(&agreement)
    }

    /// Begins the agreement on who has survived.
    pub fn start_shrink(&self) -> Agreement {
        self.start_agreement(0)
    }

    /// The communicator of the members that have survived one of its agreements.
    pub fn survivors(&self, agreement: &Agreement) -> Option<Self> {
        let failed = agreement.failed();
        let alive = |group: &Rc<Group>| match failed.is_empty() {
            true => group.clone(),
            false => Group::of(Some(&self.session), group.peers().filter(|peer| !failed.contains(peer))),
        };
        let (group, remote) = (alive(&self.group), self.remote.as_ref().map(alive));
        let number = u64::from(agreement.id.number);
        let context = self
            .subcontext(Subcontext::Shrunk)
            .derive(number)
            .in_shard(ShardRule::after(self.first_shard, number));
        remote.as_ref().is_none_or(|it| it.size() > 0).then(|| self.child(context, group, remote))
    }

    /// What a handle stands for until [`Self::survivors`] can be made. Nothing can be sent on it.
    pub fn placeholder(&self) -> Self {
        let placeholder = self.child(Context(tutti_sys::random()), self.group.clone(), self.remote.clone());
        self.process.engine().revoke(placeholder.context, []);
        placeholder
    }

    /// Lets deaths affect a new communicator, if any can be survived. The first group is that of its senders.
    pub(super) fn watch(process: &Process, context: Context, groups: &[&RankMap]) -> Option<Rc<Membership>> {
        let may_survive = process.is_fault_tolerant() || groups.iter().any(|it| !it.is_below(process.size));
        may_survive.then(|| process.engine().watch(context, groups.iter().copied().cloned().collect()))
    }
}

/// An agreement among the survivors of a communicator, which has begun.
pub struct Agreement {
    process: &'static Process,
    id: AgreementId,
    /// Those of both groups, in the same order on all.
    members: Rc<Group>,
    /// The one whose flags this process gets.
    side: usize,
    decision: OnceCell<Ballot>,
}

impl Agreement {
    /// Whether it has come to its end. The methods below are for then.
    pub fn is_decided(&self) -> bool {
        let taken =
            || self.process.engine().take_decision(self.id).map(|it| self.decision.get_or_init(|| it));
        self.decision.get().or_else(taken).is_some()
    }

    /// What it waits for.
    pub fn awaited(&self) -> Vec<Awaited> {
        let peers = self.process.engine().awaited_in(self.id);
        vec![Awaited::Other { kind: NeedKind::Message, peers, context: None, tag: None }]
    }

    fn wait(&self) {
        self.process.wait_for(|| self.awaited(), || self.is_decided().then_some(()));
        self.members.peers().for_each(|peer| self.process.keep_sending(peer));
    }

    fn decision(&self) -> &Ballot {
        self.decision.get().expect("it is decided")
    }

    /// The bits that all have set: on an intercommunicator, all of the other group.
    pub fn flag(&self) -> u32 {
        self.decision().flags[self.side]
    }

    /// It fails on all survivors alike, if a member has died and any of them had not acknowledged that.
    pub fn result(&self) -> Result {
        let Ballot { failed, acknowledged, .. } = self.decision();
        match failed.is_subset(acknowledged) {
            true => Ok(()),
            false => {
                Err(error!(ProcFailed, "a member has died, and not all survivors had acknowledged that"))
            }
        }
    }

    fn failed(&self) -> BTreeSet<Peer> {
        self.decision().failed.iter().map(|&member| self.members.peer(member)).collect()
    }
}
