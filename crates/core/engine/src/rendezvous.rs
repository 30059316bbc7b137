//! What both kinds of rendezvous share. The sender announces a message with an RTS (request to send), and once a receive has
//! matched it, the receiver decides how the bytes move. A FIN tells the sender that its buffer is free.

use tutti_transport::{Peer, Placement, Transport};

use crate::backlog::Full;
use crate::op::Send;
use crate::unexpected::Body;
use crate::wire::{Packet, Serial, Source};
use crate::{Engine, Envelope, Mode, OpId};

impl<T: Transport> Engine<T> {
    pub(crate) fn send_rts(&mut self, op: OpId) -> Result<(), Full> {
        let &mut Send { to, envelope, serial, mode, key, ref data, .. } = self.op(op).send();
        let (len, bytes) = (data.len(), data.contiguous().filter(|_| !data.is_empty()));
        let is_mappable = data.is_on_device() && self.transport.path(to).0 != Placement::Network;
        // SAFETY: the operation keeps the buffer, and deregisters it when it ends.
        let register = |bytes: *mut u8| unsafe { self.transport.remote_memory(to)?.register(to, bytes, len) };
        let key = key.or_else(|| bytes.and_then(register));
        self.op(op).send().key = key;
        let data = match (mode, key) {
            (Mode::Failure(class), _) => Source::Failure(class),
            (_, Some(key)) => Source::Registered(len, key),
            (_, None) if is_mappable => Source::OnGpu(len),
            (_, None) => Source::Unregistered(len),
        };
        self.send_control(to, Packet::Rts { envelope, serial, data })?;
        if let Source::Failure(_) = data {
            self.settle(op, 1);
        } else {
            self.op(op).send().unsent = len;
            self.awaiting.insert(serial, op);
        }
        self.counts.rendezvous_messages += 1;
        self.counts.rendezvous_bytes += len as u64;
        Ok(())
    }

    pub(crate) fn on_rts(&mut self, from: Peer, envelope: Envelope, serial: Serial, data: Source) {
        match self.posted.take(&envelope) {
            Some(receive) => self.accept_rts(from, receive, &envelope, serial, data),
            None => self.keep(from, envelope, serial, Body::Rts(data.into())),
        }
    }

    pub(crate) fn accept_rts(
        &mut self,
        from: Peer,
        receive: OpId,
        envelope: &Envelope,
        serial: Serial,
        data: Source,
    ) {
        let sink = self.matched(from, receive, envelope, data.len());
        let (len, is_contiguous, flow) =
            (data.len().min(sink.capacity()), sink.address().is_some(), sink.flow);
        let is_on_gpu = sink.buffer().gpu().is_some();
        match data {
            Source::Simulated(_) => self.claim_simulated(from, serial, receive),
            Source::Failure(class) => {
                self.op(receive).outcome.fail_with_sender(class);
                self.conclude(from, None, receive);
            }
            _ if len == 0 => self.conclude(from, Some(serial), receive),
            _ if self.faults.any && self.has_died(from) => self.fail(receive, self.death_of("the sender")),
            Source::OnGpu(_) if is_on_gpu => self.fetch(from, serial, receive),
            Source::Registered(..)
                if is_contiguous
                    && self.prefers_put(from, flow)
                    && self.request_put(from, serial, receive, len) => {}
            Source::Registered(_, key)
                if is_contiguous && self.try_detach_get(from, serial, receive, len, key) => {}
            Source::Registered(_, key) if is_contiguous => match self.prefers_get(from, len, flow) {
                true => self.get_message(from, serial, receive, len, key),
                false => self.send_cts(from, serial, receive, len, Some(key)),
            },
            _ => self.send_cts(from, serial, receive, len, None),
        }
    }

    /// Ends a receive that has all its bytes. If its sender waits to hear that, `fin` is the message's serial.
    pub(crate) fn conclude(&mut self, from: Peer, fin: Option<Serial>, receive: OpId) {
        if let Some(serial) = fin {
            self.reply(from, Packet::Fin { serial });
        }
        self.settle(receive, 1);
    }

    pub(crate) fn on_fin(&mut self, from: Peer, serial: Serial) {
        let Some(send) = self.awaited_send(from, serial) else { return };
        let (unsent, streams) =
            (std::mem::take(&mut self.op(send).send().unsent), &mut self.peer(from).streams);
        if unsent > 0
            && let Some(place) = streams.iter().position(|it| it.send == send)
        {
            streams.remove(place);
        }
        self.settle(send, unsent + 1);
    }
}
