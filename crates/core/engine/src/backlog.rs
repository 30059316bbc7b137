//! What the engine keeps for each peer, and the queues of frames that found no room.

use std::collections::VecDeque;

use tutti_datatype::Buffer;
use tutti_transport::{Payload, Peer, Transport};
use zerocopy::IntoBytes;

use crate::eager::Incoming;
use crate::faults::Closure;
use crate::streamed::{IncomingStream, Stream};
use crate::wire::{Packet, Serial};
use crate::{Engine, OpId};

/// The bytes that may be sent eagerly before the sender must look whether it has been asked to pause.
const ALLOWANCE: usize = 512 << 10;

#[derive(Default)]
pub struct PeerState {
    /// What is left of [`ALLOWANCE`]. It is 0 whenever a send may not go straight out.
    pub allowance: usize,
    /// Whether the peer wants only RTSs.
    pub paused: bool,
    pub backlogged: bool,
    pub lost: bool,
    /// Replies, which overtake everything so that they never wait for a long message.
    pub replies: VecDeque<Packet>,
    /// What MPI's ordering rule applies to.
    pub ordered: VecDeque<Ordered>,
    /// The messages that are being streamed to the peer.
    pub streams: VecDeque<Stream>,
    /// The messages that the peer is to stream.
    pub incoming_streams: VecDeque<IncomingStream>,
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
    Withdraw(Serial, Closure),
    /// What comes before a shard's first message.
    Hold,
}

/// The transport has no room for a frame yet.
pub struct Full;

impl Full {
    pub fn unless(has_sent: bool) -> Result<(), Self> {
        if has_sent { Ok(()) } else { Err(Self) }
    }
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

impl<T: Transport> Engine<T> {
    /// Gives a peer whose allowance has run out a new one, unless sends must queue or go by rendezvous.
    pub(crate) fn renew_allowance(&mut self, peer: Peer) {
        if self.peer(peer).ordered.is_empty() {
            self.drain(peer);
            self.finish_gets();
            let state = self.peer(peer);
            state.allowance =
                if state.paused || state.lost || !state.ordered.is_empty() { 0 } else { ALLOWANCE };
        }
    }

    pub(crate) fn send_control(&mut self, to: Peer, packet: Packet) -> Result<(), Full> {
        Full::unless(self.transport.send(to, packet.header(), packet.trailer().as_bytes()))
    }

    pub(crate) fn reply(&mut self, to: Peer, packet: Packet) {
        let state = self.peer(to);
        if state.lost || state.replies.is_empty() && self.send_control(to, packet).is_ok() {
            return;
        }
        self.peer(to).replies.push_back(packet);
        // A transfer is complete only once it has one of these, and the program may be about to leave MPI.
        self.flush_replies(
            to,
            matches!(
                packet,
                Packet::Fin { .. }
                    | Packet::Refuse { .. }
                    | Packet::CancelReply { .. }
                    | Packet::PutReply { .. }
            ),
        );
        if !self.peer(to).replies.is_empty() {
            self.note_backlog(to);
        }
    }

    pub(crate) fn enqueue(&mut self, to: Peer, item: Ordered) {
        let state = self.peer(to);
        state.ordered.push_back(item);
        if state.ordered.len() == 1 || self.is_urgent(to) {
            self.flush_ordered(to);
        }
        let state = self.peer(to);
        if !state.ordered.is_empty() {
            state.allowance = 0;
            self.note_backlog(to);
        }
    }

    pub(crate) fn note_backlog(&mut self, peer: Peer) {
        if !std::mem::replace(&mut self.peer(peer).backlogged, true) {
            self.backlogged.push(peer);
        }
    }

    /// Sends what there is room for now. Returns whether there was any.
    pub(crate) fn flush_backlog(&mut self) -> bool {
        let mut moved = false;
        for place in (0..self.backlogged.len()).rev() {
            let to = self.backlogged[place];
            moved |= self.flush_replies(to, false) | self.flush_ordered(to) | self.flush_streams(to);
            let state = self.peer(to);
            if state.replies.is_empty() && state.ordered.is_empty() && state.streams.is_empty() {
                state.backlogged = false;
                self.backlogged.swap_remove(place);
            }
        }
        moved
    }

    fn flush_replies(&mut self, to: Peer, is_urgent: bool) -> bool {
        let mut moved = false;
        while let Some(&packet) = self.peer(to).replies.front()
            && (self.send_control(to, packet).is_ok()
                || is_urgent
                    && self.transport.make_room(to, self.buffer_limit, true)
                    && self.send_control(to, packet).is_ok())
        {
            self.peer(to).replies.pop_front();
            moved = true;
        }
        moved
    }

    fn flush_ordered(&mut self, to: Peer) -> bool {
        let mut moved = false;
        while let Some(&item) = self.peer(to).ordered.front() {
            let rest = match item {
                Ordered::Message(send) if self.is_eager(to, send) => self.send_eager(to, send),
                Ordered::Message(send) => self.send_rts(send).map(|()| None),
                Ordered::Rest(send, offset) => self.send_eager_part(to, send, Packet::More, offset),
                Ordered::Cancel(serial) => self.send_control(to, Packet::Cancel { serial }).map(|()| None),
                Ordered::Withdraw(serial, closure) => {
                    self.send_control(to, Packet::Withdraw { serial, closure }).map(|()| None)
                }
                Ordered::Hold => self.send_control(to, Packet::Hold).map(|()| None),
            };
            match rest {
                Err(Full) if self.make_room(to) => {}
                Err(Full) => break,
                Ok(None) => _ = self.peer(to).ordered.pop_front(),
                Ok(Some(rest)) => self.peer(to).ordered[0] = rest,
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
            Ordered::Cancel(_) | Ordered::Withdraw(..) | Ordered::Hold => false,
        };
        self.peers.get(to).is_some_and(|state| state.ordered.iter().any(needs_room))
            && self.transport.make_room(to, self.buffer_limit, is_urgent)
    }

    /// Whether the last in the queue is an urgent message.
    fn is_urgent(&mut self, to: Peer) -> bool {
        let Some(&Ordered::Message(send)) = self.peer(to).ordered.back() else { return false };
        self.op(send).send().is_urgent
    }

    /// Whether a send waits for room, or for an answer from its receiver.
    pub fn has_open_sends(&self) -> bool {
        !(self.awaiting.is_empty() && self.backlogged.is_empty())
    }

    /// Whether every message has left this process or, if it is long, has sent its RTS, and no peer still
    /// waits for an answer.
    pub fn is_flushed(&mut self) -> bool {
        // Nobody waits for these, and their addressee may have ended already.
        let is_awaited = |reply: &Packet| !matches!(reply, Packet::Pause { .. });
        let is_pending = |it: &PeerState| {
            !it.lost
                && (!it.ordered.is_empty() || !it.streams.is_empty() || it.replies.iter().any(is_awaited))
        };
        self.backlogged.iter().all(|&to| self.peers.get(to).is_none_or(|state| !is_pending(state)))
            && self.transport.is_flushed()
    }
}
