//! Long messages: the sender offers, and the receiver decides how the bytes move.
//!
//! Over a network the receiver fetches them, from buffer to buffer. In shared memory, a sender that is waiting
//! anyway streams them through the transport, so that two cores copy. One that is busy elsewhere is not needed if
//! the kernel will copy. That is slower, so the receiver keeps looking whether the sender has become free. Where
//! either buffer has gaps, the bytes are always streamed.

use std::ops::Range;

use tutti_error::Error;
use tutti_transport::{Frame, Peer, Transport};

use crate::link::Stream;
use crate::op::Send;
use crate::unexpected::Body;
use crate::wire::{Packet, Remote, Serial};
use crate::{Engine, Envelope, Mode, OpId};

/// A receiver that copies alone looks this often whether the sender has become free to help.
const STRIDE: usize = 256 << 10;

impl<T: Transport> Engine<T> {
    /// Offers a message, unless there is no room for the frame.
    pub(crate) fn offer(&mut self, op: OpId) -> bool {
        let &mut Send { to, envelope, serial, mode, ref data, .. } = self.op(op).send();
        let (len, bytes) = (data.len(), data.contiguous().filter(|_| !data.is_empty()));
        let exposure = self.exposed.get(&serial).copied().or_else(|| {
            // SAFETY: the operation keeps the buffer, and conceals it when it ends.
            let exposure = unsafe { self.transport.expose(to, bytes?, len) }?;
            self.exposed.insert(serial, exposure);
            Some(exposure)
        });
        let data = match (mode, exposure) {
            (Mode::Failure(class), _) => Remote::Failure(class),
            (_, Some(exposure)) => Remote::Exposed(len, exposure),
            (_, None) => Remote::Hidden(len),
        };
        let sent = self.send_control(to, Packet::Offer { envelope, serial, data });
        if sent {
            self.op(op).send().offered = len;
            self.awaiting.insert(serial, op);
            self.counts.offered_messages += 1;
            self.counts.offered_bytes += len as u64;
        }
        sent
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
        let (wanted, mut done) = (data.len().min(sink.capacity()), 0);
        match (data, sink.address()) {
            (Remote::Failure(class), _) => {
                let message =
                    format_args!("the collective has failed on rank {}: {}", envelope.source, class.text());
                self.op(receive).outcome.error = Some(Error::new(class, message));
            }
            (Remote::Parcel(_), _) => return self.claim_parcel(from, serial, receive),
            (Remote::Exposed(_, exposure), Some(into)) if wanted > 0 => {
                // SAFETY: the range lies within the receive buffer, which the operation keeps until it is settled.
                if unsafe { self.transport.fetch(from, exposure, into, wanted, receive.0) } {
                    self.counts.direct_bytes += wanted as u64;
                    self.fetching.insert(receive.0, serial);
                    return;
                }
                while done < wanted && !self.transport.is_attentive(from) {
                    let len = STRIDE.min(wanted - done);
                    // SAFETY: the range lies within the receive buffer.
                    if !unsafe { self.transport.read(from, exposure, done, into.add(done), len) } {
                        break;
                    }
                    done += len;
                    self.counts.direct_bytes += len as u64;
                }
            }
            _ => {}
        }
        let len = wanted - done;
        self.reply(
            from,
            if len > 0 {
                Packet::Pull { serial, receive, offset: done, len }
            } else {
                Packet::Taken { serial }
            },
        );
        self.op(receive).pending += len;
        self.settle(receive, 1);
    }

    /// Completes the receives whose bytes have been fetched. Returns whether there were any.
    pub(crate) fn finish_fetches(&mut self) -> bool {
        let before = self.fetching.len();
        while let Some(token) = self.transport.take_fetched() {
            let serial = self.fetching.remove(&token).expect("it was asked for");
            let from = self.op(OpId(token)).receive().from.expect("it is matched");
            self.reply(from, Packet::Taken { serial });
            self.settle(OpId(token), 1);
        }
        self.fetching.len() < before
    }

    pub(crate) fn on_pull(&mut self, from: Peer, serial: Serial, receive: OpId, range: Range<usize>) {
        let send = self.awaiting[&serial];
        let offered = self.op(send).send().offered;
        assert!(!range.is_empty() && range.end <= offered, "a peer pulled what was not offered");
        self.settle(send, offered - range.len() + 1);
        self.link(from).streams.push_back(Stream { send, receive, range });
        self.note_backlog(from);
    }

    pub(crate) fn on_data(&mut self, receive: OpId, offset: usize, frame: &Frame) {
        // SAFETY: the frame's payload is that long.
        unsafe { self.op(receive).receive().sink.write(offset, frame.payload, frame.len) };
        self.settle(receive, frame.len);
    }

    pub(crate) fn on_taken(&mut self, serial: Serial) {
        let send = self.awaiting[&serial];
        let unsent = self.op(send).send().offered;
        self.settle(send, unsent + 1);
    }
}
