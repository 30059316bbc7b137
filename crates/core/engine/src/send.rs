//! Starting sends, and the eager protocol's sending side.

use tutti_datatype::Buffer;
use tutti_error::Class;
use tutti_transport::{Bytes, Payload, Peer, Transport};

use crate::link::{Full, Ordered, Piece, fragment};
use crate::op::{Send, Work};
use crate::wire::{Packet, Serial};
use crate::{Engine, Envelope, OpId};

/// What an eager message is taken to cost its receiver beyond its bytes.
const OVERHEAD: usize = 64;

/// When a send is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Once its buffer may be reused.
    Standard,
    /// The same, but it may always wait for its receiver: a step of a collective that only moves data.
    Collective,
    /// The same again, for a step of a reduction.
    Reduction,
    /// Once a receive has matched it, too.
    Synchronous,
    /// It carries no data, and makes its receive fail: a collective passes on in this way that it has failed.
    Failure(Class),
}

impl Mode {
    pub(crate) fn is_point_to_point(self) -> bool {
        matches!(self, Self::Standard | Self::Synchronous)
    }
}

/// A send that has been started.
#[derive(Clone, Copy, Debug)]
pub struct Sending {
    /// What to wait for. `None` if it was complete at once.
    pub op: Option<OpId>,
    pub(crate) to: Peer,
    pub(crate) serial: Serial,
    pub(crate) is_cancelling: bool,
}

impl Sending {
    #[inline(always)]
    pub(crate) fn new(op: Option<OpId>, to: Peer, serial: Serial) -> Self {
        Self { op, to, serial, is_cancelling: false }
    }
}

impl<T: Transport> Engine<T> {
    /// Starts a send. A short one usually leaves at once, and then nothing is allocated.
    #[inline(always)]
    pub fn send(&mut self, to: Peer, envelope: Envelope, data: &Buffer, mode: Mode) -> Sending {
        match mode {
            Mode::Standard | Mode::Collective | Mode::Reduction
                if let Some(sent) = self.send_now(to, envelope, data) =>
            {
                sent
            }
            _ => self.send_later(to, envelope, data.clone(), mode, None),
        }
    }

    /// Starts a send whose buffer may be reused at once, because the engine copies what cannot leave now.
    pub fn send_copy(&mut self, to: Peer, envelope: Envelope, data: &Buffer) -> Sending {
        self.send_now(to, envelope, data).unwrap_or_else(|| {
            let mut copy = Vec::with_capacity(data.len());
            // SAFETY: the vector has the room, and the operation keeps it for as long as the buffer.
            let packed = unsafe {
                data.pack(0, data.len(), copy.as_mut_ptr());
                Buffer::bytes(copy.as_mut_ptr(), data.len())
            };
            self.send_later(to, envelope, packed, Mode::Standard, Some(copy))
        })
    }

    /// A standard send, if it is short and can leave at once.
    #[inline(always)]
    pub fn send_now(&mut self, to: Peer, envelope: Envelope, data: &Buffer) -> Option<Sending> {
        match data.contiguous() {
            // SAFETY: the buffer's maker vouches for its bytes.
            Some(first) => self.send_short(to, envelope, &unsafe { Bytes::new(first, data.len()) }),
            None => self.send_packed(to, envelope, data),
        }
    }

    #[inline(never)]
    fn send_packed(&mut self, to: Peer, envelope: Envelope, data: &Buffer) -> Option<Sending> {
        self.send_short(to, envelope, &Piece { buffer: data, offset: 0, len: data.len() })
    }

    #[inline(always)]
    fn send_short(&mut self, to: Peer, envelope: Envelope, payload: &impl Payload) -> Option<Sending> {
        let (link, len) = (self.links.get(to)?, payload.size());
        if len > self.transport.policy().short || len + OVERHEAD > link.credit {
            return None;
        }
        let serial = Serial(self.last_serial.0.wrapping_add(1));
        let packet = Packet::Eager { envelope, serial, len: len as u32, synchronous: false };
        self.transport.send(to, packet.header(), payload).then(|| {
            link.credit -= len + OVERHEAD;
            self.last_serial = serial;
            self.counts.eager_messages += 1;
            self.counts.eager_bytes += len as u64;
            Sending::new(None, to, serial)
        })
    }

    #[inline(never)]
    fn send_later(
        &mut self,
        to: Peer,
        envelope: Envelope,
        data: Buffer,
        mode: Mode,
        copy: Option<Vec<u8>>,
    ) -> Sending {
        if self.transport.simulated_network().is_some() && !matches!(mode, Mode::Failure(_)) {
            return self.send_simulated(to, envelope, data, mode);
        }
        let len = data.len();
        if len <= self.transport.eager_limit(to) {
            match self.link(to).credit.checked_sub(len + OVERHEAD) {
                Some(left) => self.link(to).credit = left,
                None => self.renew_credit(to),
            }
        }
        let serial = self.new_serial();
        // It waits for its bytes to go, and for one thing more: its first frame to go, or the receiver's word.
        let op =
            self.begin(Work::Send(Send { copy, ..Send::new(to, envelope, serial, mode, data) }), len + 1);
        self.enqueue(to, Ordered::Message(op));
        Sending::new(Some(op), to, serial)
    }

    #[inline]
    pub(crate) fn new_serial(&mut self) -> Serial {
        loop {
            self.last_serial.0 = self.last_serial.0.wrapping_add(1);
            if !self.awaiting.contains_key(&self.last_serial) {
                return self.last_serial;
            }
        }
    }

    /// Sends a message's first frame, and gives what remains to be sent.
    pub(crate) fn begin_message(&mut self, to: Peer, op: OpId) -> Result<Option<Ordered>, Full> {
        let &mut Send { envelope, serial, mode, ref data, .. } = self.op(op).send();
        let (len, is_plain, synchronous) =
            (data.len(), data.contiguous().is_some(), mode == Mode::Synchronous);
        let limit = self.transport.eager_limit(to);
        // Where ranks take turns, the kernel's one copy costs less than two through a ring.
        let is_better_read =
            mode == Mode::Collective && is_plain && len > limit / 2 && self.transport.can_read_in_turn(to);
        if len > limit || is_better_read || self.link(to).paused || matches!(mode, Mode::Failure(_)) {
            return self.offer(op).map(|()| None);
        }
        let rest = self.send_eager_part(
            to,
            op,
            Packet::Eager { envelope, serial, len: len as u32, synchronous },
            0,
        )?;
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
        let buffer = &self.ops[op].send().data;
        let (left, fragment) = (buffer.len() - offset, fragment(&mut self.transport, to, buffer));
        let len = left.min(fragment);
        Full::unless(self.transport.send(to, packet.header(), &Piece { buffer, offset, len }))?;
        self.settle(op, len);
        Ok((left > len).then_some(Ordered::Rest(op, offset + len)))
    }
}
