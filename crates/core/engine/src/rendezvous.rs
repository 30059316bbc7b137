//! Long messages: the sender offers, and the receiver decides how the bytes move.
//!
//! Over a network the receiver fetches them, from buffer to buffer. In shared memory the [kernel](crate::single_copy)
//! copies them, or the sender [streams](crate::streams) them, as the transport prefers for their size. Where either
//! buffer has gaps, or the kernel refuses, they are always streamed.

use tutti_error::Error;
use tutti_transport::{Peer, Transport};

use crate::link::{Full, Stream};
use crate::op::Send;
use crate::unexpected::Body;
use crate::wire::{Packet, Remote, Serial};
use crate::{Engine, Envelope, Mode, OpId};

impl<T: Transport> Engine<T> {
    pub(crate) fn offer(&mut self, op: OpId) -> Result<(), Full> {
        let &mut Send { to, envelope, serial, mode, exposure, ref data, .. } = self.op(op).send();
        let (len, bytes) = (data.len(), data.contiguous().filter(|_| !data.is_empty()));
        // SAFETY: the operation keeps the buffer, and conceals it when it ends.
        let exposure = exposure.or_else(|| unsafe { self.transport.expose(to, bytes?, len) });
        self.op(op).send().exposure = exposure;
        let data = match (mode, exposure) {
            (Mode::Failure(class), _) => Remote::Failure(class),
            (_, Some(exposure)) => Remote::Exposed(len, exposure),
            (_, None) => Remote::Hidden(len),
        };
        self.send_control(to, Packet::Offer { envelope, serial, data })?;
        self.op(op).send().offered = len;
        self.awaiting.insert(serial, op);
        self.counts.offered_messages += 1;
        self.counts.offered_bytes += len as u64;
        Ok(())
    }

    pub(crate) fn on_offer(&mut self, from: Peer, envelope: Envelope, serial: Serial, data: Remote) {
        match self.posted.take(&envelope) {
            Some(receive) => self.accept_offer(from, receive, &envelope, serial, data),
            None => self.keep(from, envelope, serial, Body::Offered(data.into())),
        }
    }

    pub(crate) fn accept_offer(
        &mut self,
        from: Peer,
        receive: OpId,
        envelope: &Envelope,
        serial: Serial,
        data: Remote,
    ) {
        let sink = self.matched(from, receive, envelope, data.len());
        let (len, mut readable) = (data.len().min(sink.capacity()), None);
        match (data, sink.address()) {
            (Remote::Failure(class), _) => {
                let message =
                    format_args!("the collective has failed on rank {}: {}", envelope.source, class.text());
                self.op(receive).outcome.error = Some(Error::new(class, message));
            }
            (Remote::Simulated(_), _) => return self.claim_simulated(from, serial, receive),
            (Remote::Exposed(_, exposure), Some(into)) if len > 0 => {
                // SAFETY: the bytes fit the receive buffer, which the operation keeps until it is settled.
                if unsafe { self.transport.fetch(from, exposure, into, len, receive.0) } {
                    self.counts.direct_bytes += len as u64;
                    self.fetching.insert(receive.0, Some(serial));
                    return;
                }
                if !self.transport.prefers_read(from, len) {
                    readable = Some(exposure);
                // SAFETY: as above.
                } else if unsafe { self.copy_once(from, serial, exposure, into, len) } {
                    self.counts.direct_bytes += len as u64;
                    return self.conclude(from, serial, receive);
                }
            }
            _ => {}
        }
        if len > 0 {
            self.pull(from, serial, receive, len, readable)
        } else {
            self.conclude(from, serial, receive)
        }
    }

    /// Ends a receive that needs nothing from its sender.
    fn conclude(&mut self, from: Peer, serial: Serial, receive: OpId) {
        self.reply(from, Packet::Taken { serial });
        self.settle(receive, 1);
    }

    /// Completes the receives whose bytes have been fetched. Returns whether there were any.
    pub(crate) fn finish_fetches(&mut self) -> bool {
        let before = self.fetching.len();
        while let Some(token) = self.transport.take_fetched() {
            if let Some(serial) = self.fetching.remove(&token).expect("it was asked for") {
                let from = self.op(OpId(token)).receive().from.expect("it is matched");
                self.reply(from, Packet::Taken { serial });
            }
            self.settle(OpId(token), 1);
        }
        self.fetching.len() < before
    }

    pub(crate) fn on_pull(&mut self, from: Peer, serial: Serial, len: usize, is_held: bool) {
        let send = self.awaiting[&serial];
        let offered = std::mem::replace(&mut self.op(send).send().offered, len);
        assert!(0 < len && len <= offered, "a peer pulled what was not offered");
        self.settle(send, offered - len + usize::from(!is_held));
        self.link(from).streams.push_back(Stream { send, range: 0..len });
        self.note_backlog(from);
    }

    pub(crate) fn on_taken(&mut self, from: Peer, serial: Serial) {
        let send = self.awaiting[&serial];
        let (unsent, streams) =
            (std::mem::take(&mut self.op(send).send().offered), &mut self.link(from).streams);
        if unsent > 0
            && let Some(place) = streams.iter().position(|it| it.send == send)
        {
            streams.remove(place);
        }
        self.settle(send, unsent + 1);
    }
}
