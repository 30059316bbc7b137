//! What the engine keeps for each peer, and the queues of frames that found no room.

use std::collections::VecDeque;
use std::ops::Range;

use tutti_datatype::Buffer;
use tutti_transport::{Payload, Peer, Transport};
use zerocopy::IntoBytes;

use crate::op::Send;
use crate::receive::Incoming;
use crate::streams::Pulled;
use crate::wire::{Packet, Serial};
use crate::{Context, Engine, OpId};

/// The bytes that may be sent eagerly before the sender must look whether it has been asked to pause.
const ALLOWANCE: usize = 512 << 10;

/// The fragments sent in one go, so that a long message does not keep a process from receiving.
const BURST: usize = 16;

#[derive(Default)]
pub struct Link {
    /// What is left of the allowance. It is 0 whenever a send may not go straight out.
    pub credit: usize,
    /// Whether the peer wants only offers.
    pub paused: bool,
    pub backlogged: bool,
    pub lost: bool,
    /// Replies, which overtake everything so that they never wait for a long message.
    pub replies: VecDeque<Packet>,
    /// What MPI's ordering rule applies to.
    pub ordered: VecDeque<Ordered>,
    /// The pulled parts of offered messages.
    pub streams: VecDeque<Stream>,
    /// The offered messages that the peer is to stream.
    pub pulled: VecDeque<Pulled>,
    /// The eager message of which only a part has come.
    pub incoming: Option<Incoming>,
}

#[derive(Clone, Copy)]
pub enum Ordered {
    /// A send that has not begun.
    Message(OpId),
    /// An eager send, from this offset on.
    Rest(OpId, usize),
    Cancel(Serial),
}

/// The transport has no room for a frame yet.
pub struct Full;

impl Full {
    pub fn unless(has_sent: bool) -> Result<(), Self> {
        if has_sent { Ok(()) } else { Err(Self) }
    }
}

pub struct Stream {
    pub send: OpId,
    pub range: Range<usize>,
}

/// Part of a buffer, packed straight into a frame.
pub struct Piece<'a> {
    pub buffer: &'a Buffer,
    pub offset: usize,
    pub len: usize,
}

impl Payload for Piece<'_> {
    #[inline]
    fn size(&self) -> usize {
        self.len
    }

    #[inline]
    fn address(&self) -> Option<*const u8> {
        Some(self.buffer.contiguous()?.wrapping_add(self.offset))
    }

    #[inline]
    unsafe fn write(&self, to: *mut u8) {
        // SAFETY: pieces are cut from within their buffer, and the caller gives the room.
        unsafe { self.buffer.pack(self.offset, self.len, to) }
    }
}

/// The most of a message that one frame is to carry.
pub fn fragment(transport: &mut impl Transport, to: Peer, data: &Buffer) -> usize {
    transport.fragment(to, data.len(), data.contiguous().is_none())
}

impl<T: Transport> Engine<T> {
    /// Gives a link whose allowance has run out a new one, unless sends must queue or be offered.
    pub(crate) fn renew_credit(&mut self, peer: Peer) {
        if self.link(peer).ordered.is_empty() {
            self.drain(peer);
            self.finish_fetches();
            let link = self.link(peer);
            link.credit = if link.paused || link.lost || !link.ordered.is_empty() { 0 } else { ALLOWANCE };
        }
    }

    pub(crate) fn send_control(&mut self, to: Peer, packet: Packet) -> Result<(), Full> {
        Full::unless(self.transport.send_control(to, packet.header(), packet.trailer().as_bytes()))
    }

    pub(crate) fn reply(&mut self, to: Peer, packet: Packet) {
        if self.link(to).replies.is_empty() && self.send_control(to, packet).is_ok() {
            return;
        }
        self.link(to).replies.push_back(packet);
        // A send is complete only once it has this word, and the program may be about to leave MPI.
        if matches!(packet, Packet::Taken { .. } | Packet::CancelReply { .. }) {
            self.flush_replies(to);
            while !self.link(to).replies.is_empty()
                && self.transport.make_room(to, self.buffer_limit, true)
                && self.flush_replies(to)
            {}
        }
        if !self.link(to).replies.is_empty() {
            self.note_backlog(to);
        }
    }

    pub(crate) fn enqueue(&mut self, to: Peer, item: Ordered) {
        let link = self.link(to);
        link.ordered.push_back(item);
        if link.ordered.len() == 1 || self.is_urgent(to) {
            self.flush_ordered(to);
        }
        let link = self.link(to);
        if !link.ordered.is_empty() {
            link.credit = 0;
            self.note_backlog(to);
        }
    }

    pub(crate) fn note_backlog(&mut self, peer: Peer) {
        if !std::mem::replace(&mut self.link(peer).backlogged, true) {
            self.backlogged.push(peer);
        }
    }

    /// Sends what there is room for now. Returns whether there was any.
    pub(crate) fn flush_backlog(&mut self) -> bool {
        let mut moved = false;
        for place in (0..self.backlogged.len()).rev() {
            let to = self.backlogged[place];
            moved |= self.flush_replies(to) | self.flush_ordered(to) | self.flush_streams(to);
            let link = self.link(to);
            if link.replies.is_empty() && link.ordered.is_empty() && link.streams.is_empty() {
                link.backlogged = false;
                self.backlogged.swap_remove(place);
            }
        }
        moved
    }

    fn flush_replies(&mut self, to: Peer) -> bool {
        let mut moved = false;
        while let Some(&packet) = self.link(to).replies.front()
            && self.send_control(to, packet).is_ok()
        {
            self.link(to).replies.pop_front();
            moved = true;
        }
        moved
    }

    fn flush_ordered(&mut self, to: Peer) -> bool {
        let mut moved = false;
        while let Some(&item) = self.link(to).ordered.front() {
            let rest = match item {
                Ordered::Message(send) => self.begin_message(to, send),
                Ordered::Rest(send, offset) => self.send_eager_part(to, send, Packet::More, offset),
                Ordered::Cancel(serial) => self.send_control(to, Packet::Cancel { serial }).map(|()| None),
            };
            match rest {
                Err(Full) if self.make_room(to) => {}
                Err(Full) => break,
                Ok(None) => _ = self.link(to).ordered.pop_front(),
                Ok(Some(rest)) => self.link(to).ordered[0] = rest,
            }
            moved = true;
        }
        moved
    }

    /// Asks the transport for more room, if point-to-point messages are waiting for it. A collective's may wait.
    #[cold]
    fn make_room(&mut self, to: Peer) -> bool {
        let is_urgent = self.is_urgent(to);
        let needs_room = |item: &Ordered| match *item {
            Ordered::Message(send) | Ordered::Rest(send, _) => self.ops[send].send().mode.is_point_to_point(),
            Ordered::Cancel(_) => false,
        };
        self.links.get(to).is_some_and(|link| link.ordered.iter().any(needs_room))
            && self.transport.make_room(to, self.buffer_limit, is_urgent)
    }

    /// Whether the last in the queue is a message that is to arrive with no further call here: a long one that its
    /// receiver could take alone, or a copy, for which the program will not wait. Windows have a thread for their orders.
    fn is_urgent(&mut self, to: Peer) -> bool {
        let Some(&Ordered::Message(send)) = self.link(to).ordered.back() else { return false };
        let limit = self.transport.eager_limit(to);
        let Send { mode, data, copy, envelope, .. } = self.op(send).send();
        copy.is_some() && envelope.context != Context::ORDERS
            || mode.is_point_to_point() && data.len() > limit && data.contiguous().is_some()
    }

    fn flush_streams(&mut self, to: Peer) -> bool {
        if self.transport.has_stalled(to) {
            return false;
        }
        for sent in 0..BURST {
            let Some(Link { streams, .. }) = self.links.get(to) else { return false };
            let Some(&mut Stream { send, ref mut range }) = streams.front_mut() else {
                return sent > 0;
            };
            let Send { data: buffer, serial, offered, .. } = self.ops[send].send();
            let (offset, len) = (range.start, range.len().min(fragment(&mut self.transport, to, buffer)));
            let piece = Piece { buffer, offset, len };
            if !self.transport.send(to, Packet::Data { serial: *serial, offset }.header(), &piece) {
                return sent > 0;
            }
            range.start += len;
            *offered -= len;
            if range.start == range.end {
                streams.pop_front();
            }
            self.settle(send, len);
        }
        true
    }

    /// Whether a send waits for room, or for a word from its receiver.
    pub fn has_open_sends(&self) -> bool {
        !(self.awaiting.is_empty() && self.backlogged.is_empty())
    }

    /// Whether every message has left this process or, if it is long, has been offered, and no peer still
    /// waits for an answer.
    pub fn is_flushed(&mut self) -> bool {
        // Nobody waits for these, and their addressee may have ended already.
        let is_awaited = |reply: &Packet| !matches!(reply, Packet::Pause { .. });
        let owes = |it: &Link| {
            !it.lost
                && (!it.ordered.is_empty() || !it.streams.is_empty() || it.replies.iter().any(is_awaited))
        };
        self.backlogged.iter().all(|&to| self.links.get(to).is_none_or(|link| !owes(link)))
            && self.transport.is_flushed()
    }
}
