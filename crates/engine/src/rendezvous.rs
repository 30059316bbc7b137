//! Long messages: the sender offers, and the receiver decides how the bytes move.
//!
//! Over a network the receiver fetches them, from buffer to buffer. In shared memory the [kernel](crate::single_copy)
//! copies them. Where either buffer has gaps, or the kernel refuses, the sender streams them through the transport.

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
        let mut missing = data.len().min(sink.capacity());
        match (data, sink.address()) {
            (Remote::Failure(class), _) => {
                let message =
                    format_args!("the collective has failed on rank {}: {}", envelope.source, class.text());
                self.op(receive).outcome.error = Some(Error::new(class, message));
            }
            (Remote::Parcel(_), _) => return self.claim_parcel(from, serial, receive),
            (Remote::Exposed(_, exposure), Some(into)) if missing > 0 => {
                // SAFETY: the bytes fit the receive buffer, which the operation keeps until it is settled.
                unsafe {
                    if self.transport.fetch(from, exposure, into, missing, receive.0) {
                        self.counts.direct_bytes += missing as u64;
                        self.fetching.insert(receive.0, Some(serial));
                        return;
                    }
                    if self.copy_once(from, serial, exposure, into, missing) {
                        self.counts.direct_bytes += std::mem::take(&mut missing) as u64;
                    }
                }
            }
            _ => {}
        }
        let pull = Packet::Pull { serial, receive, len: missing };
        self.reply(from, if missing > 0 { pull } else { Packet::Taken { serial } });
        self.op(receive).pending += missing;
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

    pub(crate) fn on_pull(&mut self, from: Peer, serial: Serial, receive: OpId, len: usize) {
        let send = self.awaiting[&serial];
        let offered = self.op(send).send().offered;
        assert!(0 < len && len <= offered, "a peer pulled what was not offered");
        self.settle(send, offered - len + 1);
        self.link(from).streams.push_back(Stream { send, receive, range: 0..len });
        self.note_backlog(from);
    }

    pub(crate) fn on_data(&mut self, receive: OpId, offset: usize, bytes: &[u8]) {
        self.op(receive).receive().sink.write(offset, bytes);
        self.settle(receive, bytes.len());
    }

    pub(crate) fn on_taken(&mut self, serial: Serial) {
        let send = self.awaiting[&serial];
        let unsent = std::mem::take(&mut self.op(send).send().offered);
        self.settle(send, unsent + 1);
    }
}
