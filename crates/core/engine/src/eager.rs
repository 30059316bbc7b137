//! The eager protocol: the data leaves at once, in one frame or several, and the receiver keeps it until a receive wants it.
//!
//! A message of one frame usually takes the fast path in [`Engine::send_now`].

use std::ptr;

use tutti_transport::{Frame, Header, Peer, Transport};

use crate::backlog::{Full, Ordered};
use crate::op::Send;
use crate::unexpected::Body;
use crate::wire::{Packet, Serial};
use crate::{Engine, Envelope, Mode, OpId, spares};

/// What the first frame of an eager message tells.
#[derive(Clone, Copy)]
pub struct Eager {
    pub envelope: Envelope,
    pub serial: Serial,
    pub len: usize,
    pub synchronous: bool,
}

/// An eager message of several frames, while it arrives.
pub enum Incoming {
    Matched { receive: OpId, offset: usize, len: usize },
    Unmatched { message: Eager, bytes: Vec<u8> },
}

impl<T: Transport> Engine<T> {
    /// Sends a message's first frame, and gives what remains to be sent.
    pub(crate) fn send_eager(&mut self, to: Peer, op: OpId) -> Result<Option<Ordered>, Full> {
        let &mut Send { envelope, serial, mode, ref data, .. } = self.op(op).send();
        let (len, synchronous) = (data.len(), mode == Mode::Synchronous);
        let packet = Packet::Eager { envelope, serial, len: len as u32, synchronous };
        let rest = self.send_eager_part(to, op, packet, 0)?;
        self.counts.eager_messages += 1;
        self.counts.eager_bytes += len as u64;
        if synchronous {
            self.awaiting.insert(serial, op);
        } else {
            self.settle(op, 1);
        }
        Ok(rest)
    }

    pub(crate) fn send_eager_part(
        &mut self,
        to: Peer,
        op: OpId,
        packet: Packet,
        offset: usize,
    ) -> Result<Option<Ordered>, Full> {
        let rest = offset..self.op(op).send().data.len();
        let len = self.send_fragment(to, packet.header(), op, rest.clone()).ok_or(Full)?;
        self.settle(op, len);
        Ok((rest.len() > len).then_some(Ordered::Rest(op, offset + len)))
    }

    /// Gives a receive the `first` bytes of an eager message.
    #[inline(always)]
    pub(crate) fn accept_eager(&mut self, from: Peer, receive: OpId, message: &Eager, first: &[u8]) {
        self.matched(from, receive, &message.envelope, message.len);
        self.store(receive, 0, first);
        self.go_on_with_eager(from, receive, message, first.len());
    }

    /// What follows once a receive has been given the bytes of an eager message up to an offset.
    #[inline(always)]
    pub(crate) fn go_on_with_eager(&mut self, from: Peer, receive: OpId, message: &Eager, offset: usize) {
        if message.synchronous {
            self.reply(from, Packet::Fin { serial: message.serial });
        }
        if offset == message.len {
            self.settle(receive, 1);
        } else {
            self.peer(from).incoming = Some(Incoming::Matched { receive, offset, len: message.len });
        }
    }

    #[inline(always)]
    pub(crate) fn on_eager(&mut self, from: Peer, message: Eager, part: &[u8]) {
        match self.posted.take(&message.envelope) {
            Some(receive) => self.accept_eager(from, receive, &message, part),
            None if part.len() == message.len && part.len() <= spares::SHORTEST => {
                self.keep(from, message.envelope, message.serial, Body::eager(part, message.synchronous));
            }
            None => {
                let room = self.spares.take(message.len);
                self.reassemble(from, message, room, part);
            }
        }
    }

    pub(crate) fn on_more(&mut self, from: Peer, part: &[u8]) {
        match self.peer(from).incoming.take().expect("a message goes on that never began") {
            Incoming::Matched { receive, offset, len } => {
                self.store(receive, offset, part);
                match offset + part.len() {
                    offset if offset < len => {
                        self.peer(from).incoming = Some(Incoming::Matched { receive, offset, len })
                    }
                    _ => self.settle(receive, 1),
                }
            }
            // A receive may have been posted since the last frame.
            Incoming::Unmatched { message, bytes } => match self.posted.take(&message.envelope) {
                Some(receive) => {
                    self.accept_eager(from, receive, &message, &bytes);
                    self.on_more(from, part);
                }
                None => self.reassemble(from, message, bytes, part),
            },
        }
    }

    /// Collects a frame of a message that no receive wants yet.
    fn reassemble(&mut self, from: Peer, message: Eager, mut bytes: Vec<u8>, part: &[u8]) {
        bytes.extend_from_slice(part);
        if bytes.len() < message.len {
            self.peer(from).incoming = Some(Incoming::Unmatched { message, bytes });
        } else {
            let body = Body::Large { synchronous: message.synchronous, bytes: bytes.into() };
            self.keep(from, message.envelope, message.serial, body);
        }
    }

    /// Decides on a frame of which only the start has come. A network saves a copy if it receives that in place.
    #[inline(never)]
    pub(crate) fn on_header(&mut self, from: Peer, header: Header, len: usize) {
        let to = if self.has_died(from) { None } else { self.match_early(from, header, len) };
        // SAFETY: the message fits the buffer, which its operation keeps until it is settled.
        unsafe { self.transport.receive_in_place(from, to) };
    }

    /// Matches a frame that is a whole message, if its receive is posted and has no gaps. Gives its buffer and number.
    fn match_early(&mut self, from: Peer, header: Header, len: usize) -> Option<(*mut u8, u32)> {
        let packet = Packet::decode(&Frame { header, payload: ptr::null(), len: 0 });
        let Packet::Eager { envelope, len: whole, synchronous: false, .. } = packet else { return None };
        let sink = &self.ops[self.posted.foresee(&envelope)?].receive().sink;
        let into = sink.address().filter(|_| whole as usize == len && sink.fits(len))?;
        let receive = self.posted.take(&envelope)?;
        self.matched(from, receive, &envelope, len);
        self.gets.insert(receive.0, None);
        Some((into, receive.0))
    }
}
