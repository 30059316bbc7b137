//! MPI's rules for matching, checked against the history of one receiving rank. They know no protocol.

use tutti_engine::{Envelope, Outcome, Pattern};
use tutti_error::Class;

use crate::memory::BLANK;

/// The number of a step of the program.
pub type Time = usize;

#[derive(Clone, Copy, Debug)]
pub struct Wish {
    pub like: Envelope,
    pub any_source: bool,
    pub any_tag: bool,
}

impl Wish {
    pub fn exactly(like: Envelope) -> Self {
        Self { like, any_source: false, any_tag: false }
    }

    pub fn source(&self) -> Option<u32> {
        (!self.any_source).then_some(self.like.source)
    }

    pub fn pattern(&self) -> Pattern {
        Pattern::new(self.like.context, self.source(), (!self.any_tag).then_some(self.like.tag))
    }

    fn accepts(&self, message: &Message) -> bool {
        let Envelope { context, source, tag } = message.envelope;
        context == self.like.context
            && (self.any_source || source == self.like.source)
            && (self.any_tag || tag == self.like.tag)
    }
}

pub struct Message {
    pub envelope: Envelope,
    pub data: Vec<u8>,
    pub sent: Time,
    pub cancelled: bool,
    /// When its send was seen to be complete, if that is synchronous.
    pub acknowledged: Option<Time>,
}

/// A receive, or a matched probe with its receive.
pub struct Receipt {
    pub wish: Wish,
    pub posted: Time,
    /// The length that a probe announced.
    pub probed: Option<usize>,
    /// `None` if it was abandoned. Then its wish has no wildcard.
    pub outcome: Option<Outcome>,
    /// The last time that it was still unmatched with all frames delivered.
    pub starved: Option<Time>,
    pub data: Vec<u8>,
}

impl Receipt {
    fn envelope(&self) -> Option<Envelope> {
        match self.outcome {
            None => Some(self.wish.like),
            Some(Outcome { cancelled: true, .. }) => None,
            Some(Outcome { source, tag, .. }) => Some(Envelope { source, tag, ..self.wish.like }),
        }
    }

    fn check_contents(&self, message: &Message) {
        let len = message.data.len().min(self.data.len());
        assert!(
            self.data[..len] == message.data[..len],
            "wrong bytes in the receive of step {}",
            self.posted
        );
        assert!(self.data[len..].iter().all(|&byte| byte == BLANK), "bytes past the message were written");
        assert!(self.probed.is_none_or(|probed| probed == message.data.len()));
        if let Some(outcome) = &self.outcome {
            assert_eq!(outcome.len, len);
            let expected = (len < message.data.len()).then_some(Class::Truncate);
            assert_eq!(outcome.error.as_ref().map(|error| error.class()), expected);
        }
    }
}

/// Both lists are in the order of the calls, and every message has been received or cancelled.
pub fn check(messages: &[Message], receipts: &[Receipt]) {
    // Messages with one envelope cannot overtake each other, which settles who got which.
    let mut unclaimed: Vec<&Message> = messages.iter().filter(|message| !message.cancelled).collect();
    for receipt in receipts {
        let claim = |envelope| {
            let place = unclaimed.iter().position(|message| message.envelope == envelope);
            unclaimed.remove(place.expect("a message was received that nobody sent, or that was cancelled"))
        };
        let got = receipt.envelope().map(claim);
        // What is unclaimed now went to later receives.
        for passed in unclaimed.iter().filter(|message| receipt.wish.accepts(message)) {
            let overtaken =
                |got: &Message| got.envelope.source == passed.envelope.source && got.sent > passed.sent;
            assert!(!got.is_some_and(overtaken), "the message of step {} was overtaken", passed.sent);
            let missed = receipt.starved.is_some_and(|time| time > passed.sent);
            assert!(
                !missed,
                "the receive of step {} missed the message of step {}",
                receipt.posted, passed.sent
            );
        }
        let Some(message) = got else {
            assert!(receipt.data.iter().all(|&byte| byte == BLANK), "a cancelled receive was written to");
            continue;
        };
        assert!(receipt.wish.accepts(message));
        assert!(receipt.starved.is_none_or(|time| time < message.sent), "a matched transfer stalled");
        assert!(
            message.acknowledged.is_none_or(|time| time >= receipt.posted),
            "a synchronous send was early"
        );
        receipt.check_contents(message);
    }
    assert!(unclaimed.is_empty(), "the message of step {} was lost", unclaimed[0].sent);
}
