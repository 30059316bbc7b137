//! Rendezvous by remote memory: the receiver gets the bytes from buffer to buffer, and then sends a FIN.
//! The root of a gather asks its senders to put them instead, so that all copy at once.

use std::ops::Range;

use tutti_transport::{GetRequest, GetStatus, Peer, RemoteKey, Transport};

use crate::wire::{Packet, Serial};
use crate::{Engine, OpId};

impl<T: Transport> Engine<T> {
    /// Gets the first `len` bytes of a message. If that is refused, they are streamed.
    pub(crate) fn get_message(
        &mut self,
        from: Peer,
        serial: Serial,
        receive: OpId,
        len: usize,
        key: RemoteKey,
    ) {
        // If bytes go both ways, both cores have work already.
        match self.get(from, receive, key, 0..len, self.awaiting.is_empty()) {
            GetStatus::Done => self.conclude(from, Some(serial), receive),
            GetStatus::Started => _ = self.gets.insert(receive.0, Some(serial)),
            GetStatus::Refused => self.send_cts(from, serial, receive, len, None),
        }
    }

    /// Gets a part of a message into the same part of a receive buffer that has no gaps.
    pub(crate) fn get(
        &mut self,
        from: Peer,
        receive: OpId,
        key: RemoteKey,
        part: Range<usize>,
        wants_help: bool,
    ) -> GetStatus {
        let into =
            self.op(receive).receive().sink.address().expect("it has no gaps").wrapping_add(part.start);
        let request =
            GetRequest { key: key.skip(part.start), into, len: part.len(), token: receive.0, wants_help };
        let Some(memory) = self.transport.remote_memory(from) else { return GetStatus::Refused };
        // SAFETY: the part lies within the receive buffer, which the operation keeps until it is settled.
        let status = unsafe { memory.get(from, request) };
        if status != GetStatus::Refused {
            self.counts.single_copy_bytes += part.len() as u64;
        }
        status
    }

    /// Asks the sender to put the first `len` bytes of a message. Returns `false` if it could not.
    pub(crate) fn request_put(&mut self, from: Peer, serial: Serial, receive: OpId, len: usize) -> bool {
        let into = self.op(receive).receive().sink.address().expect("it has no gaps");
        let key = self.transport.remote_memory(from).and_then(|memory| memory.expect_put(into, len));
        key.map(|key| self.reply(from, Packet::PutRequest { serial, receive, len, key })).is_some()
    }

    pub(crate) fn on_put_request(
        &mut self,
        to: Peer,
        serial: Serial,
        receive: OpId,
        len: usize,
        key: RemoteKey,
    ) {
        let Some(send) = self.awaited_send(to, serial) else { return };
        let data = &self.ops[send].send().data;
        let bytes = data.contiguous().filter(|_| len <= data.len()).expect("its RTS has announced them");
        // SAFETY: the operation keeps the buffer, and the receiver keeps its own until it has the reply.
        let is_done =
            self.transport.remote_memory(to).is_some_and(|memory| unsafe { memory.put(to, key, bytes, len) });
        self.reply(to, Packet::PutReply { serial, receive, is_done });
        if is_done {
            self.on_fin(to, serial);
        }
    }

    pub(crate) fn on_put_reply(&mut self, from: Peer, serial: Serial, receive: OpId, is_done: bool) {
        let len = self.op(receive).outcome.len;
        if is_done {
            self.counts.single_copy_bytes += len as u64;
            self.conclude(from, None, receive);
        } else {
            self.send_cts(from, serial, receive, len, None);
        }
    }

    /// Completes the receives that the transport has filled. Returns whether there were any.
    pub(crate) fn finish_gets(&mut self) -> bool {
        let before = self.gets.len();
        while let Some(token) = self.transport.take_completed() {
            // Its peer may have died since.
            let Some(fin) = self.gets.remove(&token) else { continue };
            let from = self.op(OpId(token)).receive().from.expect("it is matched");
            self.conclude(from, fin, OpId(token));
        }
        self.gets.len() < before
    }
}
