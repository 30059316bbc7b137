//! The messages that engines exchange about revocations and agreements. They are eager messages in a context of their own,
//! which no receive is posted for.

use tutti_transport::{Peer, Transport};
use zerocopy::IntoBytes;

use super::consensus::Message;
use super::{AgreementId, Ballot};
use crate::{Context, Engine, Envelope, Mode};

pub(super) enum Control {
    Revoke(Context),
    /// With its sender's place among the members.
    Agreement(AgreementId, u32, Message),
}

const REVOKE: u32 = 0;
const VOTE: u32 = 1;
const ACCEPTED: u32 = 2;
const QUERY: u32 = 3;
const PROPOSE: u32 = 4;
const ACK: u32 = 5;
const COMMIT: u32 = 6;

impl Ballot {
    fn words(&self) -> impl Iterator<Item = u32> {
        let lists = self.failed.iter().chain(&self.acknowledged).copied();
        self.flags.into_iter().chain([self.has_stopped.into(), self.failed.len() as u32]).chain(lists)
    }

    fn from_words(words: &[u32]) -> Option<Self> {
        let (&[first, second, has_stopped, failures], lists) = words.split_first_chunk()?;
        let (failed, acknowledged) = lists.split_at_checked(failures as usize)?;
        let [failed, acknowledged] = [failed, acknowledged].map(|list| list.iter().copied().collect());
        Some(Self { flags: [first, second], failed, acknowledged, has_stopped: has_stopped != 0 })
    }
}

impl Control {
    fn words(&self) -> Vec<u32> {
        let head = |kind, Context(comm), number, member| {
            vec![kind, comm as u32, (comm >> 32) as u32, number, member]
        };
        match *self {
            Self::Revoke(comm) => head(REVOKE, comm, 0, 0),
            Self::Agreement(AgreementId { comm, number }, member, ref message) => {
                let (kind, ballot) = match message {
                    Message::Vote(ballot) => (VOTE, Some(ballot)),
                    Message::Accepted(ballot) => (ACCEPTED, Some(ballot)),
                    Message::Query => (QUERY, None),
                    Message::Propose(ballot) => (PROPOSE, Some(ballot)),
                    Message::Ack => (ACK, None),
                    Message::Commit => (COMMIT, None),
                };
                let mut words = head(kind, comm, number, member);
                words.extend(ballot.into_iter().flat_map(Ballot::words));
                words
            }
        }
    }

    fn from_words(words: &[u32]) -> Option<Self> {
        let (&[kind, low, high, number, member], rest) = words.split_first_chunk()?;
        let comm = Context(u64::from(high) << 32 | u64::from(low));
        let message = match kind {
            REVOKE => return Some(Self::Revoke(comm)),
            VOTE => Message::Vote(Ballot::from_words(rest)?),
            ACCEPTED => Message::Accepted(Ballot::from_words(rest)?),
            QUERY => Message::Query,
            PROPOSE => Message::Propose(Ballot::from_words(rest)?),
            ACK => Message::Ack,
            COMMIT => Message::Commit,
            _ => return None,
        };
        Some(Self::Agreement(AgreementId { comm, number }, member, message))
    }
}

impl<T: Transport> Engine<T> {
    pub(super) fn tell(&mut self, to: Peer, control: &Control) {
        if self.has_died(to) || self.ends.left.contains(&to) {
            return;
        }
        let (envelope, words) = (Envelope { context: Context::CONTROL, source: 0, tag: 0 }, control.words());
        self.transport.simulated_network().into_iter().for_each(|network| network.set_frames_timed(true));
        let sending = self.send_owned(to, envelope, words.as_bytes().into(), Mode::Control);
        self.transport.simulated_network().into_iter().for_each(|network| network.set_frames_timed(false));
        sending.op.inspect(|&op| self.abandon(op));
    }

    #[cold]
    pub(crate) fn on_control(&mut self, from: Peer, bytes: &[u8]) {
        let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect();
        self.queue_control(from, Control::from_words(&words).expect("an engine has made it"));
    }

    pub(super) fn queue_control(&mut self, from: Peer, control: Control) {
        self.faults.inbox.push_back((from, control));
        self.faults.is_polled = true;
    }

    /// Acts on those that have come. Returns whether there were any.
    pub(super) fn take_controls(&mut self) -> bool {
        let has_any = !self.faults.inbox.is_empty();
        while let Some((from, control)) = self.faults.inbox.pop_front() {
            match control {
                Control::Revoke(comm) => self.on_revoke(from, comm),
                Control::Agreement(id, member, message) => self.on_agreement(from, id, member, message),
            }
        }
        has_any
    }
}
