//! What follows when another process ends, so that nothing waits for it for ever.

use std::time::Duration;

use rustc_hash::FxHashSet;
use tutti_error::{Error, error};
use tutti_transport::{Doorbell, End, Peer, Transport};

use crate::backlog::PeerState;
use crate::op::{Receive, Send, Work};
use crate::{Engine, Mode, OpId, Outcome, Pattern};

/// A process that only tests, or is kept busy, never sleeps. It looks for ends once in this many turns.
const TURNS_PER_LOOK: u32 = 256;

/// How often the sends that wait for their receivers are gone through.
const SEND_CHECKS: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Ends {
    /// The peers that have died, in the order in which that became known.
    pub dead: Vec<Peer>,
    /// Those that were awaited, and have been found to have finalized and exited.
    pub left: FxHashSet<Peer>,
    /// The receives that another thread or another engine is filling. Only that may end them.
    pub delegated: FxHashSet<OpId>,
    turns: u32,
    next_send_check: Duration,
}

/// Nobody can say any more whether an eager message was received, so a cancel of one counts as too late.
fn stranded_outcome(send: &Send) -> Outcome {
    let unmatched = send.unsent > 0 || send.mode == Mode::Synchronous;
    let error = error!(Other, "the receiver has finalized MPI and exited without receiving this message");
    Outcome {
        cancelled: send.cancelling && unmatched,
        error: (!send.cancelling).then_some(error),
        ..Outcome::default()
    }
}

impl<T: Transport> Engine<T> {
    /// [`Self::notice_ends`] on one of many calls, for a loop that never sleeps.
    #[inline]
    pub fn notice_ends_sometimes(&mut self) {
        self.ends.turns = (self.ends.turns + 1) % TURNS_PER_LOOK;
        if self.ends.turns == 0 || self.transport.has_new_deaths() {
            self.notice_ends();
        }
    }

    /// [`Self::notice_ends`], if the transport has been told of a death.
    #[inline]
    pub fn notice_deaths(&mut self) -> bool {
        self.transport.has_new_deaths() && self.notice_ends()
    }

    /// Forgets peers that have ended, and fails the transfers with those that died. Returns whether anything
    /// has changed.
    #[cold]
    pub fn notice_ends(&mut self) -> bool {
        let (dead, clean): (Vec<_>, _) =
            self.transport.take_ended().into_iter().partition(|&(_, end)| end == End::Aborted);
        for &(peer, _) in &clean {
            self.take_last_frames(peer);
            if !self.peer(peer).backlogged {
                self.peers.remove(peer);
            }
        }
        self.note_deaths(&Vec::from_iter(dead.iter().map(|&(peer, _)| peer)));
        self.end_stranded() | !dead.is_empty() | !clean.is_empty()
    }

    /// What a peer sent before it ended still counts.
    fn take_last_frames(&mut self, peer: Peer) {
        self.drain_all(peer);
        self.transport.forget(peer);
    }

    /// Ends all that waits for some peers, which have died. From now on, nothing that needs one of them starts.
    pub(crate) fn note_deaths(&mut self, peers: &[Peer]) {
        let before = self.ends.dead.len();
        for &peer in peers {
            if !self.has_died(peer) {
                self.take_last_frames(peer);
                // No queue may refer to a transfer that is cut short.
                let state = self.peer(peer);
                *state = PeerState { lost: true, backlogged: state.backlogged, ..PeerState::default() };
                self.ends.dead.push(peer);
            }
        }
        if self.ends.dead.len() > before {
            self.faults.any = true;
            self.fail_transfers_with_dead();
            self.follow_deaths();
            // Which wildcard receives are affected is known only now.
            self.fail_transfers_with_dead();
            // Another thread may sleep for what has just failed.
            self.transport.doorbell().ring();
        }
    }

    /// Whether a peer has been seen to end without finalizing.
    pub fn has_died(&mut self, peer: Peer) -> bool {
        self.peers.get(peer).is_some_and(|state| state.lost)
    }

    /// All such peers, in the order in which that was seen.
    pub fn dead_peers(&self) -> &[Peer] {
        &self.ends.dead
    }

    /// Drops all that is kept for a peer that has ended and is not [in use](Self::peers_in_use), so that its number
    /// can be another process's.
    pub fn reset_peer(&mut self, peer: Peer) {
        self.peers.remove(peer);
        self.ends.dead.retain(|&other| other != peer);
        self.ends.left.remove(&peer);
        self.paused.retain(|&other| other != peer);
        self.backlogged.retain(|&other| other != peer);
    }

    /// Takes all that has come from a peer, and returns whether it could. A look that completes a get may stop short of the
    /// frames behind it.
    pub(crate) fn drain_all(&mut self, from: Peer) -> bool {
        while self.transport.peek(from).is_some()
            || self.transport.peek_header(from).is_some()
            || self.finish_gets()
        {
            if !self.drain(from) {
                return false;
            }
        }
        true
    }

    /// Ends the waits of sends and agreements for peers that have finalized and gone without answering.
    fn end_stranded(&mut self) -> bool {
        let now = self.transport.now();
        if self.unfinished == 0 && !self.is_agreeing() || now < self.ends.next_send_check {
            return false;
        }
        self.ends.next_send_check = now + SEND_CHECKS;
        let mut gone: Vec<Peer> = self.pending_sends().map(|(_, send)| send.to).collect();
        gone.extend(self.awaited_in_agreements());
        gone.sort_unstable();
        gone.dedup();
        gone.retain(|&peer| !self.peer(peer).lost && self.transport.has_left(peer) && self.drain_all(peer));
        for &peer in &gone {
            let state = self.peer(peer);
            *state = PeerState { backlogged: state.backlogged, ..PeerState::default() };
        }
        let stranded = self.pending_sends().filter(|(_, send)| gone.contains(&send.to));
        let fates: Vec<_> = stranded.map(|(op, send)| (op, stranded_outcome(send))).collect();
        fates.into_iter().for_each(|(op, outcome)| self.cut_short(op, outcome));
        self.ends.left.extend(&gone);
        self.agree_without(&gone);
        !gone.is_empty()
    }

    fn pending_sends(&self) -> impl Iterator<Item = (OpId, &Send)> {
        self.ops.iter().filter_map(|(id, op)| match &op.work {
            Work::Send(send) if self.needs_peer(id) => Some((id, send)),
            _ => None,
        })
    }

    fn fail_transfers_with_dead(&mut self) {
        for id in self.ops.pending() {
            match self.ops[id].work {
                _ if !self.needs_peer(id) => {}
                Work::Send(Send { to, .. }) => {
                    if self.has_died(to) {
                        self.fail(id, self.death_of("the receiver"));
                    }
                }
                Work::Receive(Receive { from, pattern, .. }) => {
                    if self.needs_dead_sender(from, pattern) {
                        self.fail_receive(id, self.death_of("the sender"));
                    }
                }
                Work::Run(_) | Work::Tail => {}
            }
        }
    }

    /// In a fault-tolerant job, a wildcard receive is only [interrupted](Self::is_interrupted).
    pub(crate) fn needs_dead_sender(&mut self, from: Option<Peer>, pattern: Option<Pattern>) -> bool {
        match (from, pattern) {
            (Some(peer), _) => self.has_died(peer),
            (None, pattern) => {
                pattern.is_some_and(|it| self.has_unacknowledged(it.context))
                    && !self.transport.is_fault_tolerant()
            }
        }
    }

    /// Ends a receive that is posted, or whose sender has died, unless a shard or another thread has it.
    pub(crate) fn fail_receive(&mut self, receive: OpId, error: Error) {
        let pattern = self.op(receive).receive().pattern;
        if self.ends.delegated.contains(&receive) || pattern.is_some_and(|it| self.defers(it.context)) {
            return;
        }
        if let Some(pattern) = pattern {
            self.posted.remove(pattern, receive);
        }
        self.gets.remove(&receive.0);
        self.fail(receive, error);
    }
}
