//! Long messages: the sender offers, and the receiver decides how the bytes move.
//!
//! Over a network the receiver fetches them, from buffer to buffer. In shared memory, a sender that is waiting
//! anyway helps, so that two cores copy: it streams them through the transport or, if that has [proved
//! slower](crate::race), each side has the kernel copy half. A sender that is busy elsewhere is not needed if the
//! kernel will copy, but the receiver keeps looking whether it has become free. Where either buffer has gaps, the
//! bytes are streamed, unless the message was invited.

use std::ops::Range;

use tutti_error::Error;
use tutti_transport::{Exposure, Peer, Transport};

use crate::link::Stream;
use crate::op::Send;
use crate::race::Way;
use crate::unexpected::Body;
use crate::wire::{Packet, Remote, Serial};
use crate::{Engine, Envelope, Mode, OpId};

/// A receiver that copies alone looks this often whether the sender has become free to help.
const STRIDE: usize = 256 << 10;

impl<T: Transport> Engine<T> {
    /// Offers a message, unless there is no room for the frame.
    pub(crate) fn offer(&mut self, op: OpId, invited: bool) -> bool {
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
        let sent = self.send_control(to, Packet::Offer { envelope, serial, data, invited });
        if sent {
            self.op(op).send().offered = len;
            self.awaiting.insert(serial, op);
            self.counts.offered_messages += 1;
            self.counts.offered_bytes += len as u64;
        }
        sent
    }

    pub(crate) fn on_offer(
        &mut self,
        from: Peer,
        envelope: Envelope,
        serial: Serial,
        data: Remote,
        invited: bool,
    ) {
        if let Some(receive) = self.posted.take(&envelope) {
            // Streaming would need the sender, who may compute after what it takes for an eager send.
            let would_stream = self.op(receive).receive().sink.address().is_none();
            if invited
                && would_stream
                && let Some(bytes) = self.read_whole(from, data)
            {
                self.reply(from, Packet::Taken { serial });
                self.matched(from, receive, &envelope, bytes.len()).write(0, &bytes);
                return self.settle(receive, 1);
            }
            self.accept_offer(from, receive, &envelope, serial, data);
        } else if invited && let Some(bytes) = self.read_whole(from, data) {
            self.reply(from, Packet::Taken { serial });
            self.keep(from, envelope, serial, Body::Large { synchronous: false, bytes });
        } else {
            self.keep(from, envelope, serial, Body::Offered(data.into()));
        }
    }

    fn read_whole(&mut self, from: Peer, data: Remote) -> Option<Box<[u8]>> {
        let Remote::Exposed(len, exposure) = data else { return None };
        let mut bytes = vec![0; len];
        // SAFETY: the vector has the room.
        unsafe { self.transport.read(from, exposure, 0, bytes.as_mut_ptr(), len) }.then(|| bytes.into())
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
                    self.fetching.insert(receive.0, serial);
                    return;
                }
                let read = |engine: &mut Self, missing: &mut Range<usize>, most: usize| {
                    let (at, len) = (missing.start, most.min(missing.len()));
                    // SAFETY: the range lies within the receive buffer.
                    let has_read = unsafe { engine.transport.read(from, exposure, at, into.add(at), len) };
                    if has_read {
                        missing.start += len;
                        engine.counts.direct_bytes += len as u64;
                    }
                    has_read
                };
                while !missing.is_empty()
                    && !self.transport.is_attentive(from)
                    && read(self, &mut missing, STRIDE)
                {}
                if missing == (0..len) && self.start_lap(from, receive, len, true) == Way::Direct {
                    // If bytes go both ways, both cores have work already.
                    if self.unfinished == 1 {
                        missing.end = self.ask_for_help(from, serial, receive, into, len);
                    }
                    read(self, &mut missing, usize::MAX);
                }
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

    /// Leaves the second half of a message to its sender. Tells where that begins.
    fn ask_for_help(
        &mut self,
        from: Peer,
        serial: Serial,
        receive: OpId,
        into: *mut u8,
        whole: usize,
    ) -> usize {
        let (offset, len) = (whole / 2, whole - whole / 2);
        // SAFETY: the range lies within the receive buffer, which the operation keeps until those bytes are settled.
        let room = unsafe { self.transport.lend(into.add(offset), len) };
        self.reply(from, Packet::Help { serial, receive, offset, len, room });
        self.op(receive).pending += len;
        offset
    }

    pub(crate) fn on_help(
        &mut self,
        from: Peer,
        serial: Serial,
        receive: OpId,
        range: Range<usize>,
        room: Exposure,
    ) {
        let (send, len) = (self.awaiting[&serial], range.len());
        let Send { data, offered, .. } = self.op(send).send();
        assert!(len > 0 && range.end == *offered, "a peer asked for what was not offered");
        *offered = range.start;
        let bytes = data.contiguous().expect("it is exposed").wrapping_add(range.start);
        // SAFETY: the range lies within the send buffer.
        if unsafe { self.transport.write(from, room, bytes, len) } {
            self.reply(from, Packet::Written { receive, len });
            self.settle(send, len);
        } else {
            self.stream(from, Stream { send, receive, range });
        }
    }

    fn stream(&mut self, to: Peer, stream: Stream) {
        self.link(to).streams.push_back(stream);
        self.note_backlog(to);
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
        self.stream(from, Stream { send, receive, range });
    }

    pub(crate) fn on_data(&mut self, receive: OpId, offset: usize, bytes: &[u8]) {
        self.op(receive).receive().sink.write(offset, bytes);
        self.settle_lap(receive, bytes.len());
    }

    pub(crate) fn on_taken(&mut self, serial: Serial) {
        let send = self.awaiting[&serial];
        let unsent = self.op(send).send().offered;
        self.settle(send, unsent + 1);
    }
}
