//! The protocol between two processes: order, credit and confirmation. It has no network and no clock.
//!
//! Messages are reliable but may overtake each other. So each has a number, and takes effect in that order.

use std::collections::VecDeque;

use tutti_transport::{Frame, Header};
use zerocopy::IntoBytes;

use crate::slots::Slot;
use crate::wire::{
    ACK_REQUEST, BATCH, CLOSE, Envelope, FINISHED, FRAME, HELLO, PULL, Pull, RECORD, Record, record_len,
};

/// How many messages with frames a peer may have been sent and not have given the credit back for.
pub const WINDOW: u16 = 64;

/// A receiver gives credit back as messages arrive, until so many bytes of them wait. Its progress thread thus takes as
/// much for a busy program as a socket would.
pub const BACKLOG: usize = 4 << 20;

const FRAMES: u16 = FRAME | BATCH;

/// How far ahead of its turn a message may be. A gap soon stops a sender, since no credit passes it.
const MAX_AHEAD: u16 = 16 * WINDOW;

/// Where a payload lies.
enum Body {
    /// In the buffer that it was received in.
    InSlot(Slot, *const u8),
    /// In words that are aligned as a frame's payload must be.
    Copied(Box<[u128]>),
}

struct Message {
    envelope: Envelope,
    body: Body,
    len: usize,
}

impl Message {
    /// What it takes to keep it.
    fn cost(&self) -> usize {
        size_of::<Self>() + self.len
    }

    /// The frame that starts at an offset of the payload.
    #[inline]
    fn frame(&self, offset: usize) -> Frame {
        let payload = match &self.body {
            Body::InSlot(_, payload) => *payload,
            Body::Copied(words) => words.as_ptr().cast(),
        };
        if self.envelope.flags & BATCH == 0 {
            return Frame { header: self.envelope.header, payload, len: self.len };
        }
        let room = self.len - offset - RECORD;
        // SAFETY: a batch is kept only while a record's worth of it is left, and each record is aligned.
        let Record { header, len } = unsafe { payload.add(offset).cast::<Record>().read() };
        Frame { header, payload: payload.wrapping_add(offset + RECORD), len: room.min(len as usize) }
    }
}

/// One process's view of both directions.
#[derive(Default)]
pub struct Stream {
    /// Counts of messages: those sent, those known to have arrived, those that must before this process may
    /// exit, and those up to the last that asked for an ack.
    sent: u64,
    confirmed: u64,
    required: u64,
    asked: u64,
    /// Counts of messages with frames: those sent, and those that the peer has given the credit back for.
    frames_sent: u16,
    credited: u16,

    arrived: u16,
    /// Counts of messages with frames: those that have arrived, those whose credit goes back, and what the peer was last told of that.
    frames_arrived: u16,
    granted: u16,
    reported: u16,
    out_of_order: Vec<Message>,
    frames: VecDeque<Message>,
    /// What those cost, and where the oldest frame starts in the first.
    backlog: usize,
    offset: usize,
    /// What the peer has asked for.
    pub pulls: VecDeque<Pull>,

    /// The flags of an ack that is due.
    ack_due: Option<u16>,
    /// The flags of the peer's latest message.
    latest: u16,
    /// The address in the peer's hello, until it is taken.
    pub hello: Option<Box<[u8]>>,
    /// Whether a message has taken effect since this was cleared.
    pub has_received: bool,
}

impl Stream {
    /// Whether nothing has been sent, so that a hello comes next.
    pub fn is_new(&self) -> bool {
        self.sent == 0
    }

    pub fn has_credit(&self) -> bool {
        self.frames_sent.wrapping_sub(self.credited) < WINDOW
    }

    /// The next message's envelope, but for the sender's name and signature.
    pub fn envelope(&self, flags: u16, header: Header) -> Envelope {
        Envelope {
            number: self.sent as u16,
            arrived: self.arrived,
            credited: self.granted,
            flags: flags | self.ack_due.unwrap_or(0) & ACK_REQUEST,
            header,
            ..Envelope::default()
        }
    }

    /// Notes that a message with that envelope has gone. Any message tells all that an ack would.
    pub fn has_sent(&mut self, envelope: &Envelope) {
        self.sent += 1;
        self.reported = envelope.credited;
        self.ack_due = self.ack_due.filter(|flags| flags & !envelope.flags != 0);
        if envelope.flags & ACK_REQUEST != 0 {
            self.asked = self.sent;
        }
        if envelope.flags & FRAMES != 0 {
            self.frames_sent = self.frames_sent.wrapping_add(1);
            self.required = self.sent;
        }
    }

    pub fn schedule_ack(&mut self, flags: u16) {
        *self.ack_due.get_or_insert(0) |= flags;
    }

    pub fn ack_due(&self) -> Option<u16> {
        self.ack_due
    }

    /// Has an ack sent that must arrive, as a frame must.
    pub fn require_ack(&mut self) {
        self.schedule_ack(ACK_REQUEST);
        self.required = self.sent + 1;
    }

    /// Whether all that must arrive is known to have. If not, the peer is asked.
    pub fn confirm(&mut self) -> bool {
        let is_confirmed = self.confirmed >= self.required;
        if !is_confirmed && self.asked < self.required {
            self.schedule_ack(ACK_REQUEST);
        }
        is_confirmed
    }

    pub fn is_peer_finished(&self) -> bool {
        self.latest & FINISHED != 0
    }

    pub fn has_peer_gone(&self) -> bool {
        self.latest & CLOSE != 0
    }

    /// Takes a message, and tells whether it keeps the slot that the payload may be left in.
    #[inline]
    pub fn arrive(&mut self, envelope: Envelope, payload: &[u8], slot: Option<Slot>) -> bool {
        let ahead = envelope.number.wrapping_sub(self.arrived);
        let waiting = usize::from(self.frames_arrived.wrapping_sub(self.granted))
            + if ahead == 0 { 0 } else { self.out_of_order.len() };
        // A peer that keeps to the protocol meets none of these.
        if ahead >= MAX_AHEAD
            || waiting >= MAX_AHEAD.into()
            || envelope.flags & BATCH != 0 && payload.len() < RECORD
        {
            return false;
        }
        let slot = slot.filter(|_| ahead == 0 && envelope.flags & FRAMES != 0);
        let body = slot.map_or_else(|| copy(payload), |slot| Body::InSlot(slot, payload.as_ptr()));
        let message = Message { envelope, body, len: payload.len() };
        if ahead > 0 {
            self.out_of_order.push(message);
            return false;
        }
        self.apply(message);
        while let Some(index) =
            self.out_of_order.iter().position(|early| early.envelope.number == self.arrived)
        {
            let message = self.out_of_order.swap_remove(index);
            self.apply(message);
        }
        slot.is_some()
    }

    #[inline]
    fn apply(&mut self, message: Message) {
        let Envelope { arrived, credited, flags, header, .. } = message.envelope;
        self.arrived = self.arrived.wrapping_add(1);
        self.confirmed = self.sent.saturating_sub((self.sent as u16).wrapping_sub(arrived).into());
        (self.credited, self.latest, self.has_received) = (credited, flags, true);
        if flags & ACK_REQUEST != 0 {
            self.schedule_ack(0);
        }
        if flags & FRAMES != 0 {
            self.frames_arrived = self.frames_arrived.wrapping_add(1);
            self.backlog += message.cost();
            self.frames.push_back(message);
            self.grant();
        } else if flags & PULL != 0 {
            self.pulls.push_back(zerocopy::transmute!(header));
        } else if let (HELLO, Body::Copied(words)) = (flags & HELLO, &message.body) {
            self.hello = Some(words.as_bytes()[..message.len].into());
        }
    }

    #[inline]
    fn grant(&mut self) {
        if self.backlog <= BACKLOG {
            self.granted = self.frames_arrived;
            if self.granted.wrapping_sub(self.reported) >= WINDOW / 2 {
                self.schedule_ack(0);
            }
        }
    }

    #[inline]
    pub fn has_frame(&self) -> bool {
        !self.frames.is_empty()
    }

    /// The oldest frame.
    #[inline]
    pub fn peek(&self) -> Option<Frame> {
        Some(self.frames.front()?.frame(self.offset))
    }

    /// Drops the oldest frame, and gives back its slot if it was the last there.
    #[inline]
    pub fn consume(&mut self) -> Option<Slot> {
        let first = self.frames.front()?;
        if first.envelope.flags & BATCH != 0 {
            self.offset += record_len(first.frame(self.offset).len);
            if self.offset + RECORD <= first.len {
                return None;
            }
        }
        let message = self.frames.pop_front()?;
        (self.offset, self.backlog) = (0, self.backlog - message.cost());
        self.grant();
        match message.body {
            Body::InSlot(slot, _) => Some(slot),
            Body::Copied(_) => None,
        }
    }
}

#[cold]
fn copy(payload: &[u8]) -> Body {
    let mut words = vec![0u128; payload.len().div_ceil(16)].into_boxed_slice();
    words.as_mut_bytes()[..payload.len()].copy_from_slice(payload);
    Body::Copied(words)
}
