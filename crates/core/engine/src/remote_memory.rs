//! Rendezvous by remote memory: the receiver gets the bytes from buffer to buffer, and then sends a FIN.

use std::ops::Range;

use tutti_transport::{GetRequest, GetStatus, Peer, RemoteKey, Transport};

use crate::wire::Serial;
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

    /// Completes the receives that the transport has filled. Returns whether there were any.
    pub(crate) fn finish_gets(&mut self) -> bool {
        let before = self.gets.len();
        while let Some(token) = self.transport.take_completed() {
            let fin = self.gets.remove(&token).expect("it was asked for");
            let from = self.op(OpId(token)).receive().from.expect("it is matched");
            self.conclude(from, fin, OpId(token));
        }
        self.gets.len() < before
    }
}
