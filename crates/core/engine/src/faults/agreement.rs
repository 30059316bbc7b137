//! The agreements that this process takes part in: each is a [`Consensus`], fed with messages and deaths.

use rustc_hash::FxHashMap;
use tutti_transport::{Doorbell, Peer, Transport};

use super::Ballot;
use super::consensus::{Consensus, Message};
use super::control::Control;
use crate::{Context, Engine, RankMap, Subcontext};

/// An agreement, as all its members name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AgreementId {
    pub(super) comm: Context,
    /// How many the communicator has had before it.
    pub number: u32,
}

struct Running {
    consensus: Consensus,
    members: RankMap,
    me: u32,
}

#[derive(Default)]
pub(super) struct Agreements {
    /// How many each communicator has begun. It outlives the communicator, since a member may still ask for a decision.
    begun: FxHashMap<Context, u32>,
    running: FxHashMap<AgreementId, Running>,
    /// The messages for those that have not begun here, each with its sender's place.
    early: FxHashMap<AgreementId, Vec<(u32, Message)>>,
    decided: FxHashMap<AgreementId, Ballot>,
}

impl Agreements {
    pub fn peers(&self) -> impl Iterator<Item = Peer> {
        self.running.values().flat_map(|running| running.members.peers())
    }
}

impl<T: Transport> Engine<T> {
    /// Begins a communicator's next agreement, in which this process is the member at place `me`. All list the members alike.
    /// Neither deaths nor a revocation make it fail.
    pub fn agree(&mut self, comm: Context, members: RankMap, me: u32, ballot: Ballot) -> AgreementId {
        let begun = self.faults.agreements.begun.entry(comm).or_default();
        let id = AgreementId { comm, number: *begun };
        *begun += 1;
        self.stop_if_doomed(comm);
        let has_stopped =
            self.closure_of(comm.sub(Subcontext::LocalCollective)).is_some() && !self.is_one_of_several();
        let mut consensus = Consensus::new(me, members.size(), Ballot { has_stopped, ..ballot });
        let is_gone = |&member: &u32| {
            let peer = members.peer(member);
            self.has_died(peer) || self.ends.left.contains(&peer)
        };
        consensus.exclude((0..members.size()).filter(is_gone));
        for (member, message) in self.faults.agreements.early.remove(&id).unwrap_or_default() {
            consensus.receive(member, message);
        }
        self.carry_on(id, Running { consensus, members, me });
        id
    }

    /// If an agreement has been decided, forgets it and gives the decision. Its dead are known to be dead by then.
    pub fn take_decision(&mut self, id: AgreementId) -> Option<Ballot> {
        self.faults.agreements.decided.remove(&id)
    }

    /// The peers that an agreement waits for.
    pub fn awaited_in(&self, id: AgreementId) -> Vec<Peer> {
        let Some(Running { consensus, members, .. }) = self.faults.agreements.running.get(&id) else {
            return Vec::new();
        };
        consensus.awaited().into_iter().map(|member| members.peer(member)).collect()
    }

    /// The peers that any agreement waits for.
    pub(crate) fn awaited_in_agreements(&self) -> Vec<Peer> {
        self.faults.agreements.running.keys().flat_map(|&id| self.awaited_in(id)).collect()
    }

    pub(crate) fn is_agreeing(&self) -> bool {
        !self.faults.agreements.running.is_empty()
    }

    /// Has the agreements go on without peers that have finalized and exited, and whose frames have all been taken. If one
    /// of them had decided, all survivors hold its ballot.
    pub(crate) fn agree_without(&mut self, gone: &[Peer]) {
        self.take_controls();
        self.exclude_from_agreements(|_, peer| gone.contains(&peer));
    }

    pub(super) fn exclude_from_agreements(&mut self, is_gone: impl Fn(&mut Self, Peer) -> bool) {
        for id in Vec::from_iter(self.faults.agreements.running.keys().copied()) {
            // One decision may tell of a death that leads to another.
            let Some(mut running) = self.faults.agreements.running.remove(&id) else { continue };
            let Running { consensus, members, .. } = &mut running;
            consensus.exclude((0..members.size()).filter(|&member| is_gone(self, members.peer(member))));
            self.carry_on(id, running);
        }
    }

    pub(super) fn on_agreement(&mut self, from: Peer, id: AgreementId, member: u32, message: Message) {
        let agreements = &mut self.faults.agreements;
        if let Some(mut running) = agreements.running.remove(&id) {
            running.consensus.receive(member, message);
            self.carry_on(id, running);
        } else if agreements.begun.get(&id.comm).is_none_or(|&begun| begun <= id.number) {
            agreements.early.entry(id).or_default().push((member, message));
        } else if message.is_question() {
            // Its own place is long forgotten, and a decision holds whoever tells of it.
            self.tell(from, &Control::Agreement(id, u32::MAX, Message::Commit));
        }
    }

    /// Sends what an agreement has to say, and keeps it or its decision.
    fn carry_on(&mut self, id: AgreementId, mut running: Running) {
        for (member, message) in running.consensus.outbox.drain(..) {
            self.tell(running.members.peer(member), &Control::Agreement(id, running.me, message));
        }
        let Some(decision) = running.consensus.decision().cloned() else {
            self.faults.agreements.running.insert(id, running);
            return;
        };
        if decision.has_stopped {
            self.transport.reclaim_slots(id.comm.sub(Subcontext::LocalCollective).0);
        }
        let others = decision.failed.iter().filter(|&&member| member != running.me);
        let mut dead: Vec<Peer> = others.map(|&member| running.members.peer(member)).collect();
        dead.retain(|&peer| !(self.has_died(peer) || self.transport.has_left(peer)));
        self.faults.agreements.decided.insert(id, decision);
        self.note_deaths(&dead);
        // Another thread may sleep for it.
        self.transport.doorbell().ring();
    }
}
