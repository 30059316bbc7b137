//! Long messages: the sender offers, and the receiver decides how the bytes move.
//!
//! Over a network the receiver fetches them, from buffer to buffer. In shared memory the kernel copies them
//! [directly](crate::direct), or the sender streams them through the transport, so that two cores copy. Where either
//! buffer has gaps, they are always streamed.

use std::ops::Range;

use tutti_error::Error;
use tutti_transport::{Peer, Transport};

use crate::direct::Match;
use crate::link::{Full, Stream};
use crate::op::Send;
use crate::unexpected::Body;
use crate::wire::{Packet, Remote, Serial};
use crate::{Engine, Envelope, Mode, OpId};

impl<T: Transport> Engine<T> {
    pub(crate) fn offer(&mut self, op: OpId, invited: bool) -> Result<(), Full> {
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
        self.send_control(to, Packet::Offer { envelope, serial, data, invited })?;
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
        let mut missing = 0..data.len().min(sink.capacity());
        match (data, sink.address()) {
            (Remote::Failure(class), _) => {
                let message =
                    format_args!("the collective has failed on rank {}: {}", envelope.source, class.text());
                self.op(receive).outcome.error = Some(Error::new(class, message));
            }
            (Remote::Parcel(_), _) => return self.claim_parcel(from, serial, receive),
            (Remote::Exposed(len, exposure), Some(into)) if !missing.is_empty() => {
                // SAFETY: the range lies within the receive buffer, which the operation keeps until it is settled.
                if unsafe { self.transport.fetch(from, exposure, into, missing.end, receive.0) } {
                    self.counts.direct_bytes += missing.end as u64;
                    self.fetching.insert(receive.0, Some(serial));
                    return;
                }
                let it = Match { from, serial, exposure, receive, into, len: missing.end };
                missing = self.copy_directly(it, it.len == len);
            }
            _ => {}
        }
        let (offset, len) = (missing.start, missing.len());
        self.reply(
            from,
            if len > 0 { Packet::Pull { serial, receive, offset, len } } else { Packet::Taken { serial } },
        );
        self.op(receive).pending += len;
        self.settle_lap(receive, 1);
    }

    pub(crate) fn stream(&mut self, to: Peer, stream: Stream) {
        self.link(to).streams.push_back(stream);
        self.note_backlog(to);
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

    pub(crate) fn on_pull(&mut self, from: Peer, serial: Serial, receive: OpId, range: Range<usize>) {
        let send = self.awaiting[&serial];
        let offered = self.op(send).send().offered;
        assert!(!range.is_empty() && range.end <= offered, "a peer pulled what was not offered");
        self.settle(send, offered - range.len() + 1);
        self.stream(from, Stream { send, receive, range });
    }

    pub(crate) fn on_data(&mut self, receive: OpId, offset: usize, bytes: &[u8]) {
        self.op(receive).receive().sink.write(offset, bytes);
        if self.op(receive).pending == bytes.len() && self.is_busy() {
            self.time_stream(receive);
        }
        self.settle_lap(receive, bytes.len());
    }

    pub(crate) fn on_taken(&mut self, serial: Serial) {
        let send = self.awaiting[&serial];
        let unsent = std::mem::take(&mut self.op(send).send().offered);
        self.settle(send, unsent + 1);
    }
}
