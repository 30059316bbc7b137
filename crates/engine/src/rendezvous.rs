//! Long messages: the sender offers, and the receiver decides how the bytes move.
//!
//! Between contiguous buffers the kernel can copy once where the transport copies twice. One core does that
//! more slowly than two cores do through a ring, so a sender that is merely waiting is given half to write.
//! A sender that is busy elsewhere is not needed at all. Everything else is streamed through the transport,
//! as is whatever the kernel refuses.

use tutti_transport::{Frame, Peer, Transport};

use crate::link::Stream;
use crate::op::Send;
use crate::unexpected::Body;
use crate::wire::{Packet, Remote, Serial};
use crate::{Engine, Envelope, OpId};

/// A receiver that copies alone looks this often whether the sender has become free to help.
const STRIDE: usize = 256 << 10;

/// Less than this is not worth a second core's system call.
const WORTH_SHARING: usize = 32 << 10;

impl<T: Transport> Engine<T> {
    /// Offers a message, unless there is no room for the frame.
    pub(crate) fn offer(&mut self, op: OpId) -> bool {
        let &mut Send { to, envelope, serial, ref data, .. } = self.op(op).send();
        let data = Remote { len: data.len(), address: data.contiguous().map_or(0, |address| address as u64) };
        let sent = self.send_control(to, Packet::Offer { envelope, serial, data });
        if sent {
            self.awaiting.insert(serial, op);
            self.counts.offered_messages += 1;
            self.counts.offered_bytes += data.len as u64;
        }
        sent
    }

    pub(crate) fn on_offer(&mut self, from: Peer, envelope: Envelope, serial: Serial, data: Remote) {
        match self.posted.take(&envelope) {
            Some(receive) => self.accept_offer(from, receive, &envelope, serial, data),
            None => self.keep(from, envelope, serial, Body::Offered(data)),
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
        let sink = self.matched(from, receive, envelope, data.len);
        let (wanted, local) = (data.len.min(sink.capacity()), sink.address());
        let mut pulled = 0;
        let mut pull = |engine: &mut Self, offset: usize, end: usize, address: u64| {
            pulled += end - offset;
            engine.reply(
                from,
                Packet::Pull { serial, receive, offset, room: Remote { len: end - offset, address } },
            );
        };

        // The part from `done` to `end` is this process's to fetch.
        let (mut done, mut end) = (0, wanted);
        if let Some(local) = local.filter(|_| data.address != 0 && self.transport.can_reach_memory(from)) {
            while done < end {
                if end == wanted && end - done >= WORTH_SHARING && self.transport.is_attentive(from) {
                    end = done + ((end - done) / 2).next_multiple_of(64);
                    pull(self, end, wanted, local as u64 + end as u64);
                }
                let len = if end == wanted { STRIDE.min(end - done) } else { end - done };
                // SAFETY: the range lies within the receive buffer.
                if !unsafe { self.transport.read(from, data.address + done as u64, local.add(done), len) } {
                    break;
                }
                done += len;
                self.counts.direct_bytes += len as u64;
            }
        }
        if done < end {
            pull(self, done, end, 0);
        }
        self.reply(from, Packet::Taken { serial, len: data.len - pulled });
        self.op(receive).pending += pulled;
        self.settle(receive, 1);
    }

    pub(crate) fn on_pull(&mut self, from: Peer, serial: Serial, receive: OpId, offset: usize, room: Remote) {
        let send = self.awaiting[&serial];
        let data = &self.op(send).send().data;
        assert!(offset + room.len <= data.len(), "a peer pulled more than was offered");
        let local = data.contiguous().filter(|_| room.address != 0);
        // SAFETY: the range lies within the send buffer, and the peer has asked for it at that address.
        if local.is_some_and(|local| unsafe {
            self.transport.write(from, local.add(offset), room.address, room.len)
        }) {
            self.counts.direct_bytes += room.len as u64;
            self.reply(from, Packet::Written { receive, len: room.len });
            self.settle(send, room.len);
        } else {
            self.link(from).streams.push_back(Stream { send, receive, range: offset..offset + room.len });
            self.note_backlog(from);
        }
    }

    pub(crate) fn on_data(&mut self, receive: OpId, offset: usize, frame: &Frame) {
        // SAFETY: the frame's payload is that long.
        unsafe { self.op(receive).receive().sink.write(offset, frame.payload, frame.len) };
        self.settle(receive, frame.len);
    }

    pub(crate) fn on_taken(&mut self, serial: Serial, len: usize) {
        self.settle(self.awaiting[&serial], len + 1);
    }
}
