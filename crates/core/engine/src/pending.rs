//! What the engine still waits for, as finalizing and a report on a deadlock need it. Nothing here is on a message's way.

use rustc_hash::FxHashSet;
use tutti_transport::{Peer, Transport};

use crate::op::{Op, Owner, Work};
use crate::slots::Round;
use crate::{Arrival, Context, Engine, OpId, Pattern};

/// A send or a receive that is not complete.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The length of a send.
    pub sent: Option<usize>,
    /// Absent for a wildcard.
    pub peer: Option<Peer>,
    /// Its context and tag. Absent for a receive that has been matched.
    pub pattern: Option<Pattern>,
    /// Whether it is a step of a plan.
    pub is_collective: bool,
}

fn transfer(op: &Op) -> Option<Transfer> {
    let (sent, peer, pattern) = match &op.work {
        Work::Send(send) => {
            let pattern = Pattern::new(send.envelope.context, None, Some(send.envelope.tag));
            (Some(send.data.len()), Some(send.to), Some(pattern))
        }
        Work::Receive(receive) => (None, receive.from, receive.pattern),
        Work::Run(_) | Work::Tail => return None,
    };
    (op.pending > 0 && !matches!(op.owner, Owner::Relay { .. })).then_some(Transfer {
        sent,
        peer,
        pattern,
        is_collective: matches!(op.owner, Owner::Run(_)),
    })
}

impl<T: Transport> Engine<T> {
    /// The transfers that an operation waits for: itself, or the present steps of its plan.
    pub fn transfers_of(&self, id: OpId) -> Vec<Transfer> {
        let id = self.gpu.run_of(id).unwrap_or(id);
        match &self.ops[id] {
            Op { work: Work::Run(_) | Work::Tail, .. } => {
                let steps =
                    self.ops.iter().filter(|(_, op)| matches!(op.owner, Owner::Run(run) if run == id));
                steps.filter_map(|(_, op)| transfer(op)).chain(self.in_slots(id)).collect()
            }
            op => transfer(op).into_iter().collect(),
        }
    }

    /// All transfers, except the standing receive of windows' commands.
    pub fn transfers(&self) -> Vec<Transfer> {
        let is_standing = |it: &Transfer| {
            it.peer.is_none() && it.pattern.is_some_and(|it| it.context.in_shard(0) == Context::RMA)
        };
        let in_slots = self.polled.iter().flat_map(|&run| self.in_slots(run));
        self.ops
            .iter()
            .filter_map(|(_, op)| transfer(op))
            .filter(|it| !is_standing(it))
            .chain(in_slots)
            .collect()
    }

    /// The other ranks of the step in slots that a plan waits in.
    fn in_slots(&self, id: OpId) -> Vec<Transfer> {
        let Work::Run(Some(run)) = &self.ops[id].work else { return Vec::new() };
        let transfer = |(peer, pattern)| Transfer {
            sent: None,
            peer: Some(peer),
            pattern: Some(pattern),
            is_collective: true,
        };
        run.round()
            .filter(|_| self.polled.contains(&id))
            .into_iter()
            .flat_map(Round::partners)
            .map(transfer)
            .collect()
    }

    /// The transfers whose requests have been freed.
    pub fn abandoned(&self) -> impl Iterator<Item = Transfer> {
        self.ops.iter().filter(|(_, op)| matches!(op.owner, Owner::Nobody)).filter_map(|(_, op)| transfer(op))
    }

    /// The messages that no receive has matched, oldest first, each with its sender.
    pub fn unmatched(&self) -> impl Iterator<Item = (Peer, &Arrival)> {
        self.unexpected.iter().map(|arrival| (arrival.peer, arrival))
    }

    /// The peers from number `first` on that are alive, and in a watched context or a transfer.
    pub fn partners(&mut self, first: Peer) -> Vec<Peer> {
        let mut peers: Vec<Peer> = self.ops.iter().filter_map(|(_, op)| transfer(op)?.peer).collect();
        peers.extend(self.watched_senders());
        peers.retain(|&peer| peer >= first);
        peers.sort_unstable();
        peers.dedup();
        peers.retain(|&peer| !(self.has_died(peer) || self.transport.has_left(peer)));
        peers
    }

    /// The peers that a transfer, a running plan or an unmatched message refers to.
    pub fn peers_in_use(&self) -> FxHashSet<Peer> {
        let mut peers: FxHashSet<Peer> = self.unmatched().map(|(peer, _)| peer).collect();
        peers.extend(self.faults.peers_in_use());
        for (_, op) in self.ops.iter() {
            match &op.work {
                Work::Run(Some(run)) => peers.extend(run.peers()),
                _ => peers.extend(transfer(op).and_then(|it| it.peer)),
            }
        }
        peers
    }

    /// Whether bytes are on their way that no count of frames would show, or a call is about to fail by itself.
    pub fn is_moving(&mut self) -> bool {
        self.faults.is_polled || self.transport.has_suspects() || !(self.gets.is_empty() && self.is_flushed())
    }

    /// A number that grows whenever a message or a publication leaves, or a message has to be kept.
    pub fn activity(&self) -> u64 {
        self.counts.eager_messages
            + self.counts.rendezvous_messages
            + self.counts.unexpected_messages
            + self.counts.publications
    }
}
