//! Offered messages that the kernel copies from buffer to buffer.
//!
//! A sender that is busy elsewhere is then not needed. One that is waiting copies half, if this way [leads](crate::race).

use std::ops::Range;

use tutti_transport::{Exposure, Peer, Transport};

use crate::link::Stream;
use crate::op::Send;
use crate::race::Way;
use crate::wire::{Packet, Serial};
use crate::{Engine, OpId};

/// A receiver that copies alone looks this often whether the sender has become free to help.
const STRIDE: usize = 256 << 10;

/// A receiver can copy about twice this much while its request for help and the answer are on their way.
const HEAD_START: usize = 8 << 10;

/// An exposed message, and a receive with no gaps that has matched it.
#[derive(Clone, Copy)]
pub struct Match {
    pub from: Peer,
    pub serial: Serial,
    pub exposure: Exposure,
    pub receive: OpId,
    /// The receive's buffer, which the operation keeps until it is settled.
    pub into: *mut u8,
    /// The bytes that both have.
    pub len: usize,
}

impl<T: Transport> Engine<T> {
    /// Copies what is best copied so, and gives the part that must still be streamed.
    pub(crate) fn copy_directly(&mut self, it: Match, is_whole: bool) -> Range<usize> {
        let mut missing = 0..it.len;
        while !missing.is_empty()
            && !self.transport.is_attentive(it.from)
            && self.read(it, &mut missing, STRIDE)
        {}
        if !is_whole || missing.start > 0 {
            return missing;
        }
        let in_relay = self.relay(it.from, it.len).map(|race| race.wanted());
        if in_relay.unwrap_or_else(|| self.start_lap(it.from, it.receive, it.len, 0)) == Way::Direct {
            let since = in_relay.map(|_| self.transport.now());
            // If bytes go both ways, both cores have work already.
            if self.awaiting.is_empty() {
                missing.end = self.ask_for_help(it);
            }
            if let (true, Some(since)) = (self.read(it, &mut missing, usize::MAX), since) {
                self.time_leg(it.from, it.len, Way::Direct, since);
            }
        }
        missing
    }

    /// Takes the start of what is missing. Returns `false` if the kernel refuses.
    fn read(&mut self, it: Match, missing: &mut Range<usize>, most: usize) -> bool {
        let (at, len) = (missing.start, most.min(missing.len()));
        // SAFETY: the range lies within the receive buffer.
        let has_read = unsafe { self.transport.read(it.from, it.exposure, at, it.into.add(at), len) };
        if has_read {
            missing.start += len;
            self.counts.direct_bytes += len as u64;
        }
        has_read
    }

    /// Leaves nearly half of a message to its sender. Tells where that begins.
    fn ask_for_help(&mut self, Match { from, serial, receive, into, len, .. }: Match) -> usize {
        let offset = len / 2 + HEAD_START.min(len / 8);
        let len = len - offset;
        // SAFETY: the range lies within the receive buffer, and is counted as pending until it has been written.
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
}
