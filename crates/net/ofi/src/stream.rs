//! The protocol between two processes: order, credit and confirmation. It has no network and no clock.
//!
//! Messages are reliable but may overtake each other. So each has a number, and takes effect in that order.

use std::collections::VecDeque;

use tutti_transport::{Frame, Header};
use zerocopy::IntoBytes;

use crate::slots::Slot;
use crate::wire::{ASKS, Envelope, FAREWELL, FINISHED, FRAME, HELLO};

/// How many frames a peer may have been sent and not have consumed.
pub const WINDOW: u16 = 64;

/// How far ahead of its turn a message may be. A gap soon stops a sender, since no credit passes it.
const HORIZON: u16 = 16 * WINDOW;

/// Where a payload lies.
enum Body {
    /// In the buffer that it was received in.
    Lent(Slot, *const u8),
    /// In words that are aligned as a frame's payload must be.
    Copied(Box<[u128]>),
}

struct Message {
    envelope: Envelope,
    body: Body,
    len: usize,
}

/// One process's view of both directions.
#[derive(Default)]
pub struct Stream {
    /// Counts of messages: those sent, those known to have arrived, those that must before this process may
    /// exit, and those up to the last that asked for an answer.
    sent: u64,
    confirmed: u64,
    vital: u64,
    asked: u64,
    /// Counts of frames: those sent, and those that the peer has consumed.
    frames_sent: u16,
    credited: u16,

    arrived: u16,
    consumed: u16,
    /// What the peer was last told of `consumed`.
    reported: u16,
    early: Vec<Message>,
    frames: VecDeque<Message>,

    /// The flags of a note that is due.
    owed: Option<u16>,
    /// The flags of the peer's latest message.
    latest: u16,
    /// The address in the peer's hello, until it is taken.
    pub hello: Option<Box<[u8]>>,
    /// Whether a message has taken effect since this was cleared.
    pub is_heard: bool,
}

impl Stream {
    /// Whether nothing has been sent, so that a hello comes next.
    pub fn is_new(&self) -> bool {
        self.sent == 0
    }

    pub fn has_credit(&self) -> bool {
        self.frames_sent.wrapping_sub(self.credited) < WINDOW
    }

    /// The next message's envelope, but for the sender's name and proof.
    pub fn envelope(&self, flags: u16, header: Header) -> Envelope {
        Envelope {
            number: self.sent as u16,
            arrived: self.arrived,
            consumed: self.consumed,
            flags: flags | self.owed.unwrap_or(0) & ASKS,
            header,
            ..Envelope::default()
        }
    }

    /// Notes that a message with that envelope has gone. Any message tells all that a note would.
    pub fn has_sent(&mut self, envelope: &Envelope) {
        self.sent += 1;
        self.reported = envelope.consumed;
        self.owed = self.owed.filter(|owed| owed & !envelope.flags != 0);
        if envelope.flags & ASKS != 0 {
            self.asked = self.sent;
        }
        if envelope.flags & FRAME != 0 {
            self.frames_sent = self.frames_sent.wrapping_add(1);
            self.vital = self.sent;
        }
    }

    pub fn owe(&mut self, flags: u16) {
        *self.owed.get_or_insert(0) |= flags;
    }

    pub fn owed(&self) -> Option<u16> {
        self.owed
    }

    /// Has a note sent that must arrive, as a frame must.
    pub fn announce(&mut self) {
        self.owe(ASKS);
        self.vital = self.sent + 1;
    }

    /// Whether all that must arrive is known to have. If not, the peer is asked.
    pub fn confirm(&mut self) -> bool {
        let is_confirmed = self.confirmed >= self.vital;
        if !is_confirmed && self.asked < self.vital {
            self.owe(ASKS);
        }
        is_confirmed
    }

    pub fn is_peer_finished(&self) -> bool {
        self.latest & FINISHED != 0
    }

    pub fn has_peer_gone(&self) -> bool {
        self.latest & FAREWELL != 0
    }

    /// Takes a message, and tells whether it keeps the slot that the payload may be left in.
    pub fn arrive(&mut self, envelope: Envelope, payload: &[u8], slot: Option<Slot>) -> bool {
        let ahead = envelope.number.wrapping_sub(self.arrived);
        let waiting = if ahead == 0 { self.frames.len() } else { self.frames.len() + self.early.len() };
        // A peer that keeps to the protocol meets neither limit.
        if ahead >= HORIZON || waiting >= HORIZON.into() {
            return false;
        }
        let slot = slot.filter(|_| ahead == 0 && envelope.flags & FRAME != 0);
        let body = slot.map_or_else(|| copy(payload), |slot| Body::Lent(slot, payload.as_ptr()));
        let message = Message { envelope, body, len: payload.len() };
        if ahead > 0 {
            self.early.push(message);
            return false;
        }
        self.apply(message);
        while let Some(index) = self.early.iter().position(|early| early.envelope.number == self.arrived) {
            let message = self.early.swap_remove(index);
            self.apply(message);
        }
        slot.is_some()
    }

    fn apply(&mut self, message: Message) {
        let Envelope { arrived, consumed, flags, .. } = message.envelope;
        self.arrived = self.arrived.wrapping_add(1);
        self.confirmed = self.sent.saturating_sub((self.sent as u16).wrapping_sub(arrived).into());
        (self.credited, self.latest, self.is_heard) = (consumed, flags, true);
        if flags & ASKS != 0 {
            self.owe(0);
        }
        if flags & FRAME != 0 {
            self.frames.push_back(message);
        } else if let (HELLO, Body::Copied(words)) = (flags & HELLO, &message.body) {
            self.hello = Some(words.as_bytes()[..message.len].into());
        }
    }

    /// The oldest frame.
    pub fn peek(&self) -> Option<Frame> {
        let Message { envelope, body, len } = self.frames.front()?;
        let payload = match body {
            Body::Lent(_, payload) => *payload,
            Body::Copied(words) => words.as_ptr().cast(),
        };
        Some(Frame { header: envelope.header, payload, len: *len })
    }

    /// Drops the oldest frame, and gives back its slot if it had one.
    pub fn consume(&mut self) -> Option<Slot> {
        let message = self.frames.pop_front()?;
        self.consumed = self.consumed.wrapping_add(1);
        if self.consumed.wrapping_sub(self.reported) >= WINDOW / 2 {
            self.owe(0);
        }
        match message.body {
            Body::Lent(slot, _) => Some(slot),
            Body::Copied(_) => None,
        }
    }
}

fn copy(payload: &[u8]) -> Body {
    let mut words = vec![0u128; payload.len().div_ceil(16)].into_boxed_slice();
    words.as_mut_bytes()[..payload.len()].copy_from_slice(payload);
    Body::Copied(words)
}
