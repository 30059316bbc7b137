//! Streamed rendezvous: the receiver answers an RTS with a CTS (clear to send), and the sender packs the data into frames.
//!
//! A stream needs its sender to be in MPI. If one stops, and the kernel can copy that message, its receiver gets the
//! rest from the back, for as long as no frame comes. So a receiver can always finish such a message alone.

use std::ops::Range;
use std::time::Duration;

use tutti_error::Class;
use tutti_transport::{GetStatus, Peer, Placement, RemoteKey, STALL_TIME, Transport};

use crate::backlog::PeerState;
use crate::op::Send;
use crate::wire::{Packet, Serial};
use crate::{Engine, OpId};

/// A sender that is in MPI sends its next frame well within this time.
const PATIENCE: Duration = Duration::from_micros(5);

/// The same if bytes go both ways, so that the sender may first have a whole ring to read.
const PATIENCE_IN_EXCHANGE: Duration = Duration::from_micros(100);

/// A receiver that reads alone looks after so many bytes whether the sender is back.
const STRIDE: usize = 128 << 10;

/// The fragments sent in one go, so that a long message does not keep a process from receiving.
const BURST: usize = 16;

/// What is left to send of a message.
#[derive(Clone)]
pub struct Stream {
    pub send: OpId,
    range: Range<usize>,
}

/// A message that has not come whole. Its sender streams them in the order of the CTSs.
pub struct IncomingStream {
    serial: Serial,
    receive: OpId,
    missing: Range<usize>,
    /// Present while the receiver could get the message itself.
    key: Option<RemoteKey>,
    /// Whether the sender keeps its buffer until it has a FIN.
    awaits_fin: bool,
}

/// A sender with streams that could go on without it.
pub struct Streamer {
    peer: Peer,
    /// When a look first found nothing from it, after its last frame.
    quiet_since: Option<Duration>,
}

impl<T: Transport> Engine<T> {
    /// Asks for the first `len` bytes of a message. With a `key`, the receive has no gaps.
    pub(crate) fn send_cts(
        &mut self,
        from: Peer,
        serial: Serial,
        receive: OpId,
        len: usize,
        key: Option<RemoteKey>,
    ) {
        let awaits_fin = key.is_some();
        self.reply(from, Packet::Cts { serial, len, awaits_fin });
        self.peer(from).incoming_streams.push_back(IncomingStream {
            serial,
            receive,
            missing: 0..len,
            key,
            awaits_fin,
        });
        if awaits_fin && self.streamers.iter().all(|it| it.peer != from) {
            self.streamers.push(Streamer { peer: from, quiet_since: None });
        }
    }

    pub(crate) fn on_cts(&mut self, from: Peer, serial: Serial, len: usize, awaits_fin: bool) {
        let Some(send) = self.awaited_send(from, serial) else { return };
        let announced = std::mem::replace(&mut self.op(send).send().unsent, len);
        assert!(0 < len && len <= announced, "a CTS asks for more than its RTS has announced");
        self.settle(send, announced - len + usize::from(!awaits_fin));
        self.peer(from).streams.push_back(Stream { send, range: 0..len });
        self.note_backlog(from);
    }

    pub(crate) fn flush_streams(&mut self, to: Peer) -> bool {
        if self.transport.has_stalled(to) {
            return false;
        }
        for sent in 0..BURST {
            let Some(PeerState { streams, .. }) = self.peers.get(to) else { return false };
            let Some(Stream { send, range }) = streams.front().cloned() else { return sent > 0 };
            let Some(len) = self.stream_frame(to, send, range.clone()) else { return sent > 0 };
            let streams = &mut self.peer(to).streams;
            streams[0].range.start += len;
            if len == range.len() {
                streams.pop_front();
            }
            self.op(send).send().unsent -= len;
            self.settle(send, len);
        }
        true
    }

    /// Sends the start of the `rest` of a message, if there is room. Gives its length.
    fn stream_frame(&mut self, to: Peer, send: OpId, rest: Range<usize>) -> Option<usize> {
        let &mut Send { data: ref buffer, serial, .. } = self.ops[send].send();
        if buffer.is_on_device() {
            return self.stream_from_gpu(to, send, rest);
        }
        self.send_fragment(to, Packet::Data { serial, offset: rest.start }.header(), send, rest)
    }

    #[cold]
    pub(crate) fn on_abort(&mut self, from: Peer, class: Class) {
        let stream = self.peer(from).incoming_streams.pop_front().expect("a stream ends that never began");
        self.gpu.forget(stream.receive);
        self.op(stream.receive).outcome.fail_with_sender(class);
        self.conclude(from, None, stream.receive);
    }

    pub(crate) fn on_data(&mut self, from: Peer, serial: Serial, offset: usize, bytes: &[u8]) {
        self.streamers.iter_mut().filter(|it| it.peer == from).for_each(|it| it.quiet_since = None);
        // Frames may still come for a message that has been finished without them.
        let Some(stream) = self.peer(from).incoming_streams.front_mut().filter(|it| it.serial == serial)
        else {
            return;
        };
        let (receive, len) = (stream.receive, bytes.len().min(stream.missing.len()));
        stream.missing.start += len;
        self.store(receive, offset, &bytes[..len]);
        self.finish_if_whole(from, 0);
    }

    fn finish_if_whole(&mut self, from: Peer, place: usize) -> bool {
        let queue = &mut self.peer(from).incoming_streams;
        let Some(stream) = queue[place].missing.is_empty().then(|| queue.remove(place)).flatten() else {
            return false;
        };
        self.conclude(from, stream.awaits_fin.then_some(stream.serial), stream.receive);
        true
    }

    /// Gets what quiet senders have left. Call this when there is nothing else to do. Returns whether there was any.
    #[inline(never)]
    pub(crate) fn take_over_streams(&mut self) -> bool {
        self.streamers
            .retain(|it| self.peers.get(it.peer).is_some_and(|state| !state.incoming_streams.is_empty()));
        let (patience, mut moved) =
            (if self.awaiting.is_empty() { PATIENCE } else { PATIENCE_IN_EXCHANGE }, false);
        for place in (0..self.streamers.len()).rev() {
            let (now, Streamer { peer, quiet_since }) = (self.transport.now(), &mut self.streamers[place]);
            let (from, quiet) = (*peer, now - *quiet_since.get_or_insert(now));
            // A sender that shares its core must first get its turn.
            if quiet <= patience
                || quiet <= STALL_TIME && matches!(self.transport.path(from).0, Placement::SharedCore { .. })
            {
                continue;
            }
            match self.peer(from).incoming_streams.iter().position(|it| it.key.is_some()) {
                Some(first) => self.get_rest(from, first),
                None => _ = self.streamers.swap_remove(place),
            }
            moved = true;
        }
        moved
    }

    fn get_rest(&mut self, from: Peer, place: usize) {
        while let IncomingStream { receive, ref missing, key: Some(key), .. } =
            self.peer(from).incoming_streams[place]
        {
            let part = missing.start.max(missing.end.saturating_sub(STRIDE))..missing.end;
            if self.get(from, receive, key, part.clone(), false) == GetStatus::Refused {
                self.peer(from).incoming_streams[place].key = None;
                return;
            }
            self.peer(from).incoming_streams[place].missing.end = part.start;
            if self.finish_if_whole(from, place) || self.transport.peek(from).is_some() {
                return;
            }
        }
    }
}
