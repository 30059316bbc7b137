//! Starting receives, probing, and keeping unexpected messages.

use std::hint;

use tutti_transport::{Peer, Policy, Transport};

use crate::detached::PACKED_UNDER_LOCK;
use crate::eager::Eager;
use crate::op::{Receive, Work};
use crate::unexpected::Body;
use crate::wire::{Packet, Serial};
use crate::{Arrival, Context, Engine, Envelope, OpId, Outcome, Pattern, Sink};

/// How long a receive may poll its peer before it is posted.
#[derive(Clone, Copy)]
pub enum Patience {
    /// It looks once.
    Once,
    /// For half as long as a wait may spin, since a fast path and then the call itself may each try.
    Spin,
}

impl Patience {
    #[inline(always)]
    pub(crate) fn spins(self, policy: &Policy) -> u32 {
        match self {
            Self::Once => 0,
            Self::Spin => policy.spins / 2,
        }
    }
}

impl<T: Transport> Engine<T> {
    /// The fast path for a receive from one peer, when the engine has nothing else to do: watches that
    /// peer for a moment, and takes a short message that fits straight from the transport. Else use [`Self::receive`].
    #[inline(always)]
    pub fn receive_now(
        &mut self,
        from: Peer,
        pattern: Pattern,
        sink: &Sink,
        patience: Patience,
    ) -> Option<Outcome> {
        if self.unfinished + self.unexpected.len() + self.backlogged.len() > 0
            || sink.buffer().is_on_device()
            || self.faults.may_be_closed(pattern.context)
        {
            return None;
        }
        let mut spins = patience.spins(self.transport.policy());
        let frame = loop {
            match self.transport.peek(from) {
                None if spins > 0 && self.transport.peek_header(from).is_none() => spins -= 1,
                frame => break frame,
            }
            hint::spin_loop();
        }?;
        let Packet::Eager { envelope, len, synchronous: false, .. } = Packet::decode(&frame) else {
            return None;
        };
        if len as usize != frame.len || !pattern.accepts(&envelope) || !sink.fits(frame.len) {
            return None;
        }
        // SAFETY: the frame is consumed only after this.
        sink.write(0, unsafe { frame.bytes() });
        self.transport.consume(from);
        Some(Outcome::received(&envelope, frame.len, sink))
    }

    /// Starts a receive. `from` is the peer that the pattern's source stands for, unless that is a wildcard.
    #[inline(always)]
    pub fn receive(&mut self, from: Option<Peer>, pattern: Pattern, sink: Sink) -> OpId {
        let receive = self.begin_receive(from, pattern, sink);
        self.post(pattern, receive);
        receive
    }

    #[inline(always)]
    pub(crate) fn begin_receive(&mut self, from: Option<Peer>, pattern: Pattern, sink: Sink) -> OpId {
        self.begin(Work::Receive(Receive { from, pattern: Some(pattern), sink }), 1)
    }

    #[inline(always)]
    pub(crate) fn post(&mut self, pattern: Pattern, receive: OpId) {
        if self.unexpected.len() > 0 && self.match_unexpected(pattern, receive) {
            return;
        }
        if !(self.faults.any && self.refuse_receive(pattern, receive)) {
            self.posted.push(pattern, receive);
        }
    }

    /// Makes a new receive fail if no message can come for it. Returns whether it has.
    #[cold]
    fn refuse_receive(&mut self, pattern: Pattern, receive: OpId) -> bool {
        let from = self.op(receive).receive().from;
        let error = match self.closure_for(pattern.context, pattern.tag()) {
            Some(closure) => closure.error(),
            None if self.needs_dead_sender(from, Some(pattern)) => self.death_of("the sender"),
            None => return false,
        };
        self.fail(receive, error);
        true
    }

    /// The message that a receive would match now.
    pub fn probe(&mut self, pattern: Pattern) -> Option<&Arrival> {
        self.has_probed = true;
        let place = self.unexpected.find(&pattern)?;
        Some(self.unexpected.get(place))
    }

    /// Matches a message now, to be received later by [`Self::receive_arrival`].
    #[inline]
    pub fn take_arrival(&mut self, pattern: Pattern) -> Option<Arrival> {
        self.has_probed = true;
        let place = self.unexpected.find(&pattern)?;
        Some(self.take_unexpected(place))
    }

    /// Starts to receive a message that has been matched.
    pub fn receive_arrival(&mut self, arrival: Arrival, sink: Sink) -> OpId {
        let receive = self.begin(Work::Receive(Receive { from: None, pattern: None, sink }), 1);
        self.accept_arrival(arrival, receive);
        receive
    }

    /// Gives a new receive the oldest message that it accepts, if one has come.
    #[inline(never)]
    pub(crate) fn match_unexpected(&mut self, pattern: Pattern, receive: OpId) -> bool {
        let Some(place) = self.unexpected.find(&pattern) else { return false };
        let arrival = self.take_unexpected(place);
        self.accept_arrival(arrival, receive);
        true
    }

    #[inline(always)]
    fn accept_arrival(&mut self, mut arrival: Arrival, receive: OpId) {
        let Arrival { envelope, peer, serial, ref mut body } = arrival;
        if let Body::Large { synchronous, ref mut bytes } = *body
            && let len = bytes.len()
            && len > PACKED_UNDER_LOCK
            && self.try_detach_kept(receive, bytes).is_some()
        {
            self.matched(peer, receive, &envelope, len);
            return self.go_on_with_eager(peer, receive, &Eager { envelope, serial, len, synchronous }, len);
        }
        let (bytes, synchronous) = match body.contents() {
            Ok(eager) => eager,
            Err(data) => return self.accept_rts(peer, receive, &envelope, serial, data),
        };
        self.accept_eager(peer, receive, &Eager { envelope, serial, len: bytes.len(), synchronous }, bytes);
        if let Body::Large { bytes, .. } = arrival.body {
            self.spares.give(bytes);
        }
    }

    /// Records the match of a receive with a message of `len` bytes.
    #[inline(always)]
    pub(crate) fn matched(
        &mut self,
        from: Peer,
        receive: OpId,
        envelope: &Envelope,
        len: usize,
    ) -> &mut Sink {
        let op = self.op(receive);
        op.outcome = Outcome::received(envelope, len, &op.receive().sink);
        let receive = op.receive();
        (receive.from, receive.pattern) = (Some(from), None);
        &mut receive.sink
    }

    /// Gives a matched receive the bytes of its message that begin at `offset`.
    #[inline(always)]
    pub(crate) fn store(&mut self, receive: OpId, offset: usize, bytes: &[u8]) {
        if bytes.len() > PACKED_UNDER_LOCK && self.try_detach_unpack(receive, offset, bytes).is_some() {
            return;
        }
        match &self.op(receive).receive().sink {
            sink if sink.buffer().is_on_device() => self.store_on_gpu(receive, offset, bytes),
            sink => sink.write(offset, bytes),
        }
    }

    /// Queues an unexpected message. Past the limit its sender is asked to keep further ones to itself; the
    /// transport is still drained, since a receive may be waiting for a message behind these.
    pub(crate) fn keep(&mut self, peer: Peer, envelope: Envelope, serial: Serial, body: Body) {
        let arrival = Arrival { envelope, peer, serial, body };
        if envelope.context == Context::CONTROL {
            return self.on_control(peer, arrival.body.contents().expect("it is sent eagerly").0);
        } else if self.faults.any
            && let Some(closure) = self.closure_for(envelope.context, Some(envelope.tag))
        {
            return self.refuse(&arrival, closure);
        }
        let len = arrival.size();
        self.unexpected.push(arrival);
        self.note_unexpected(envelope, len);
        self.note_kept(peer, serial, envelope);
        if self.unexpected.bytes() > self.buffer_limit && !self.paused.contains(&peer) {
            self.paused.push(peer);
            self.note_pause(peer);
            self.reply(peer, Packet::Pause { paused: true });
        }
    }

    pub(crate) fn take_unexpected(&mut self, place: usize) -> Arrival {
        let arrival = self.unexpected.take(place);
        self.resume_senders();
        arrival
    }

    #[inline]
    pub(crate) fn resume_senders(&mut self) {
        if !self.paused.is_empty() && self.unexpected.bytes() <= self.buffer_limit / 2 {
            for peer in std::mem::take(&mut self.paused) {
                self.reply(peer, Packet::Pause { paused: false });
            }
        }
    }
}
