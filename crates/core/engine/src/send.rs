//! Starting sends, and the fast path of a short one.

use std::ops::Range;

use tutti_datatype::Buffer;
use tutti_error::{Class, Error, Result, error};
use tutti_transport::{Bytes, Doorbell, Header, Payload, Peer, Placement, Transport};

use crate::backlog::{Ordered, Piece};
use crate::op::{Send, Work};
use crate::protocol::fragment;
use crate::wire::{Packet, Serial};
use crate::{Engine, Envelope, Flow, OpId};

/// What an eager message is taken to cost its receiver beyond its bytes.
const OVERHEAD: usize = 64;

/// When a send is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Once its buffer may be reused.
    Standard,
    /// The same, for a copy that the engine has made, and that nobody waits for.
    Buffered,
    /// As a standard send, but it may always wait for its receiver: a step of a collective that only moves data.
    Collective(Flow),
    /// The same, for a step of a reduction.
    Reduction,
    /// Once a receive has matched it, too.
    Synchronous,
    /// It carries no data, and makes its receive fail: a call passes on in this way that it has failed.
    Failure(Class),
    /// It is one of the engine's own. It is eager whatever its length, and nobody waits for it.
    Control,
}

impl Mode {
    pub(crate) fn is_point_to_point(self) -> bool {
        matches!(self, Self::Standard | Self::Buffered | Self::Synchronous | Self::Control)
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
    /// Whether another of the same engine is about the same message.
    pub fn is_of(&self, other: &Self) -> bool {
        (self.to, self.serial) == (other.to, other.serial)
    }

    #[inline(always)]
    pub(crate) fn new(op: Option<OpId>, to: Peer, serial: Serial) -> Self {
        Self { op, to, serial, is_cancelling: false }
    }
}

/// What a send of a plan carries.
pub(crate) enum Outgoing {
    Lent(Buffer, Mode),
    Copied(Vec<u8>),
}

/// A buffer's packed stream, in the host's memory.
pub(crate) fn host_copy(data: &Buffer) -> Result<Vec<u8>> {
    let (mut copy, len) = (Vec::new(), data.len());
    copy.try_reserve_exact(len)
        .map_err(|_| error!(NoMem, "cannot allocate the {len} bytes that the call needs"))?;
    // SAFETY: the vector has the room, and all of that is written.
    unsafe {
        data.try_pack(0, len, copy.as_mut_ptr())?;
        copy.set_len(len);
    }
    Ok(copy)
}

impl<T: Transport> Engine<T> {
    /// Starts a send. A short one usually leaves at once, and then nothing is allocated.
    #[inline(always)]
    pub fn send(&mut self, to: Peer, envelope: Envelope, data: &Buffer, mode: Mode) -> Sending {
        match mode {
            Mode::Standard | Mode::Collective(_) | Mode::Reduction
                if let Some(sent) = self.send_now(to, envelope, data) =>
            {
                sent
            }
            _ => self.send_later(to, envelope, data.clone(), mode, None),
        }
    }

    /// The same, but a short message that is worth [detaching](Self::detach_copies) does not leave at once.
    #[inline(always)]
    pub fn send_or_detach(&mut self, to: Peer, envelope: Envelope, data: &Buffer, mode: Mode) -> Sending {
        if self.detaches(data) {
            return self.send_later(to, envelope, data.clone(), mode, None);
        }
        self.send(to, envelope, data, mode)
    }

    /// Starts a send whose buffer may be reused at once, because the engine copies what cannot leave now.
    /// The program will not wait for it, so it does not wait for room either.
    pub fn send_copy(&mut self, to: Peer, envelope: Envelope, data: &Buffer) -> Result<Sending> {
        if let Some(sent) = self.send_now(to, envelope, data) {
            return Ok(sent);
        }
        Ok(self.send_owned(to, envelope, host_copy(data)?, Mode::Buffered))
    }

    /// The same for a caller that goes on making progress, so that the message may wait for room.
    pub fn send_bytes(&mut self, to: Peer, envelope: Envelope, bytes: &[u8]) -> Sending {
        // SAFETY: the bytes are used only during the call.
        let sent = self.send_short(to, envelope, &unsafe { Bytes::new(bytes.as_ptr(), bytes.len()) });
        sent.unwrap_or_else(|| self.send_owned(to, envelope, bytes.to_vec(), Mode::Standard))
    }

    pub(crate) fn send_outgoing(&mut self, to: Peer, envelope: Envelope, data: Outgoing) -> Sending {
        match data {
            Outgoing::Lent(data, mode) => self.send(to, envelope, &data, mode),
            Outgoing::Copied(copy) => self.send_owned(to, envelope, copy, Mode::Buffered),
        }
    }

    pub(crate) fn send_owned(
        &mut self,
        to: Peer,
        envelope: Envelope,
        mut copy: Vec<u8>,
        mode: Mode,
    ) -> Sending {
        // SAFETY: the vector holds so many bytes, and the operation keeps it for as long as the buffer.
        let data = unsafe { Buffer::bytes(copy.as_mut_ptr(), copy.len()) };
        self.send_later(to, envelope, data, mode, Some(copy))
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
        if data.is_on_device() {
            return None;
        }
        self.send_short(to, envelope, &Piece { buffer: data, offset: 0, len: data.len() })
    }

    #[inline(always)]
    fn send_short(&mut self, to: Peer, envelope: Envelope, payload: &impl Payload) -> Option<Sending> {
        let (state, len) = (self.peers.get(to)?, payload.size());
        if len > self.transport.policy().short
            || len + OVERHEAD > state.allowance
            || self.faults.may_be_closed(envelope.context)
        {
            return None;
        }
        let serial = Serial(self.last_serial.0.wrapping_add(1));
        let packet = Packet::Eager { envelope, serial, len: len as u32, synchronous: false };
        self.transport.send(to, packet.header(), payload).then(|| {
            state.allowance -= len + OVERHEAD;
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
        if self.faults.any
            && let Some(error) = self.obstacle_to_send(to, &envelope, mode)
        {
            return self.failed_send(to, envelope, error);
        }
        if data.is_on_device()
            && let Some(sending) = self.send_host_copy(to, envelope, &data, mode)
        {
            return sending;
        }
        let has_data = !matches!(mode, Mode::Failure(_) | Mode::Control);
        if self.transport.simulated_network().is_some() && has_data {
            return self.send_simulated(to, envelope, data, mode);
        }
        let len = data.len();
        let (placement, limits) = self.transport.path(to);
        if placement == Placement::OwnProcess
            && has_data
            && let Some(receive) = self.match_own(to, &envelope)
        {
            let serial = self.new_serial();
            let send = Send { _copy: copy, ..Send::new(to, envelope, serial, mode, data) };
            return Sending::new(self.deliver_to_self(send, receive), to, serial);
        }
        let is_long = len > limits.eager;
        let is_urgent = matches!(mode, Mode::Buffered | Mode::Control)
            || mode.is_point_to_point() && is_long && data.contiguous().is_some();
        if !is_long {
            match self.peer(to).allowance.checked_sub(len + OVERHEAD) {
                Some(left) => self.peer(to).allowance = left,
                None => self.renew_allowance(to),
            }
        }
        let serial = self.new_serial();
        // It waits for its bytes to go, and for one thing more: its first frame to go, or the receiver's answer.
        let op = self.begin(
            Work::Send(Send { _copy: copy, is_urgent, ..Send::new(to, envelope, serial, mode, data) }),
            len + 1,
        );
        self.enqueue(to, Ordered::Message(op));
        Sending::new(Some(op), to, serial)
    }

    /// Sends a frame with the start of the `rest` of a message, if there is room. Gives its length.
    #[inline(always)]
    pub(crate) fn send_fragment(
        &mut self,
        to: Peer,
        header: Header,
        send: OpId,
        rest: Range<usize>,
    ) -> Option<usize> {
        if self.detached.wants(&self.ops[send].send().data, rest.len())
            && let sent @ Some(_) = self.try_detach_pack(to, header, send, rest.clone())
        {
            return sent;
        }
        let buffer = &self.ops[send].send().data;
        let (offset, len) = (rest.start, rest.len().min(fragment(&mut self.transport, to, buffer)));
        self.transport.send(to, header, &Piece { buffer, offset, len }).then_some(len)
    }

    #[cold]
    fn obstacle_to_send(&mut self, to: Peer, envelope: &Envelope, mode: Mode) -> Option<Error> {
        match self.closure_for(envelope.context, Some(envelope.tag)) {
            Some(closure) if !matches!(mode, Mode::Failure(_)) => Some(closure.error()),
            _ => self.has_died(to).then(|| self.death_of("the receiver")),
        }
    }

    /// A send that has failed before it began.
    #[cold]
    pub(crate) fn failed_send(&mut self, to: Peer, envelope: Envelope, error: Error) -> Sending {
        let serial = self.new_serial();
        let op = self.begin(Work::Send(Send::new(to, envelope, serial, Mode::Standard, Buffer::EMPTY)), 1);
        self.fail(op, error);
        Sending::new(Some(op), to, serial)
    }

    /// The posted receive of a message to this process, if there is one that no earlier message takes.
    fn match_own(&mut self, me: Peer, envelope: &Envelope) -> Option<OpId> {
        let is_first = self.posted.len() > 0 && self.peer(me).ordered.is_empty() && self.drain_all(me);
        is_first.then(|| self.posted.take(envelope))?
    }

    /// Copies such a message straight into its receive. Gives the send's operation, if that copy is detached.
    fn deliver_to_self(&mut self, send: Send, receive: OpId) -> Option<OpId> {
        self.matched(send.to, receive, &send.envelope, send.data.len());
        self.counts.eager_messages += 1;
        self.counts.eager_bytes += send.data.len() as u64;
        let mut op = None;
        if self.detaches_own(&send.data, receive) {
            op = Some(self.detach_own(Work::Send(send), receive));
        } else if let Err(error) = self.op(receive).receive().sink.copy_from(&send.data) {
            self.op(receive).outcome.error = Some(error);
        }
        self.settle(receive, 1);
        // Another thread may sleep for the receive.
        self.transport.doorbell().ring();
        op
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
}
