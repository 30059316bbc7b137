//! The protocol by which the survivors of a group agree on one ballot. It has no I/O, and tolerates any number of deaths.
//!
//! The *coordinator* is the first member that is not known to be dead. It goes through four steps with all others:
//!
//! | Message | From | Means |
//! |---|---|---|
//! | `Vote`, or `Accepted` | Each member | Its own ballot, or the last proposal of an earlier coordinator |
//! | `Propose` | The coordinator | That earlier proposal if anyone has one, and else all ballots merged |
//! | `Ack` | Each member | It has accepted the proposal |
//! | `Commit` | The coordinator | All survivors have, so the last one that each has accepted is the decision |
//!
//! Once one member has decided, all survivors hold that ballot, and no later coordinator can propose another. A member that has
//! decided keeps nothing, and answers with `Commit` whoever still [asks](Message::is_question). A coordinator that takes over
//! sends all a `Query` for that, since those that have decided vote no more.

use std::collections::BTreeSet;

/// What one member brings to an agreement, or all together. Members go by their places in the group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ballot {
    /// Bits that stay set only if all have set them: a word for each side of an intercommunicator.
    pub flags: [u32; 2],
    /// The members that anyone knows to be dead. In a decision, all others have voted.
    pub failed: BTreeSet<u32>,
    /// The deaths that all have acknowledged.
    pub acknowledged: BTreeSet<u32>,
    /// Whether all have stopped the communicator's collectives for good. The engine fills it in.
    pub has_stopped: bool,
}

impl Ballot {
    fn merge(&mut self, other: &Self) {
        self.flags = [0, 1].map(|side| self.flags[side] & other.flags[side]);
        self.has_stopped &= other.has_stopped;
        self.failed.extend(&other.failed);
        self.acknowledged.retain(|member| other.acknowledged.contains(member));
    }
}

#[derive(Clone, Debug)]
pub enum Message {
    Vote(Ballot),
    Accepted(Ballot),
    Query,
    Propose(Ballot),
    Ack,
    Commit,
}

impl Message {
    /// Whether its sender waits for the decision.
    pub fn is_question(&self) -> bool {
        matches!(self, Self::Vote(_) | Self::Accepted(_) | Self::Query)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// It has not acted yet.
    New,
    /// It has voted to this coordinator.
    Following(u32),
    CollectingVotes,
    CollectingAcks,
    Decided,
}

/// One member's part in one agreement.
pub struct Consensus {
    me: u32,
    size: u32,
    phase: Phase,
    dead: BTreeSet<u32>,
    /// Its own ballot, and those that have been sent to it.
    merged: Ballot,
    accepted: Option<Ballot>,
    /// The survivors that have answered the coordinator's present step.
    answered: BTreeSet<u32>,
    /// Those that must be told of the decision.
    askers: BTreeSet<u32>,
    /// The messages to send, each with its addressee.
    pub outbox: Vec<(u32, Message)>,
}

impl Consensus {
    /// Call [`Self::exclude`] next, even if nobody has died.
    pub fn new(me: u32, size: u32, ballot: Ballot) -> Self {
        let (dead, accepted, answered, askers, outbox) = Default::default();
        Self { me, size, phase: Phase::New, dead, merged: ballot, accepted, answered, askers, outbox }
    }

    pub fn decision(&self) -> Option<&Ballot> {
        self.accepted.as_ref().filter(|_| self.phase == Phase::Decided)
    }

    /// The members that it waits for.
    pub fn awaited(&self) -> Vec<u32> {
        match self.phase {
            Phase::Following(coordinator) => vec![coordinator],
            _ => self.other_survivors().filter(|member| !self.answered.contains(member)).collect(),
        }
    }

    /// Goes on without some members, which have died.
    pub fn exclude(&mut self, dead: impl IntoIterator<Item = u32>) {
        self.dead.extend(dead.into_iter().filter(|&member| member != self.me));
        self.answered.retain(|member| !self.dead.contains(member));
        self.merged.failed.extend(&self.dead);
        self.advance();
    }

    pub fn receive(&mut self, from: u32, message: Message) {
        if self.dead.contains(&from) {
            return;
        }
        if message.is_question() {
            self.askers.insert(from);
        }
        match message {
            // These may come before this member knows that it is the coordinator.
            Message::Vote(ballot) => {
                self.merged.merge(&ballot);
                self.answered.insert(from);
            }
            Message::Accepted(ballot) => {
                self.accepted.get_or_insert(ballot);
                self.answered.insert(from);
            }
            Message::Ack => _ = self.answered.insert(from),
            Message::Propose(ballot) => {
                self.accepted = Some(ballot);
                self.outbox.push((from, Message::Ack));
            }
            Message::Commit if self.accepted.is_some() => self.phase = Phase::Decided,
            Message::Commit | Message::Query => {}
        }
        self.advance();
    }

    fn advance(&mut self) {
        let coordinator = (0..self.me).find(|member| !self.dead.contains(member));
        loop {
            let have_all_answered = self.answered.len() + self.dead.len() + 1 == self.size as usize;
            self.phase = match (self.phase, coordinator) {
                (Phase::Decided, _) => {
                    let askers = std::mem::take(&mut self.askers);
                    return self.outbox.extend(askers.into_iter().map(|asker| (asker, Message::Commit)));
                }
                (phase, Some(coordinator)) if phase != Phase::Following(coordinator) => {
                    let vote = || Message::Vote(self.merged.clone());
                    self.outbox
                        .push((coordinator, self.accepted.clone().map_or_else(vote, Message::Accepted)));
                    Phase::Following(coordinator)
                }
                (Phase::New | Phase::Following(_), None) => {
                    if self.me > 0 {
                        self.send_to_all(&Message::Query);
                    }
                    Phase::CollectingVotes
                }
                (Phase::CollectingVotes, _) if have_all_answered => {
                    let proposal = self.accepted.get_or_insert_with(|| self.merged.clone()).clone();
                    self.send_to_all(&Message::Propose(proposal));
                    self.answered.clear();
                    Phase::CollectingAcks
                }
                (Phase::CollectingAcks, _) if have_all_answered => Phase::Decided,
                _ => return,
            };
        }
    }

    fn other_survivors(&self) -> impl Iterator<Item = u32> {
        (0..self.size).filter(|member| *member != self.me && !self.dead.contains(member))
    }

    fn send_to_all(&mut self, message: &Message) {
        let copies: Vec<_> = self.other_survivors().map(|member| (member, message.clone())).collect();
        self.outbox.extend(copies);
    }
}
