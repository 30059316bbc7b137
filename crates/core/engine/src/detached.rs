//! Copies that the engine's owner carries out with its lock released, so that threads which share an engine copy, pack and reduce at once.
//!
//! Matching, and the order of frames, are settled under the lock. A transfer is complete only once its copies are, whatever else ends it.

use std::collections::VecDeque;
use std::ops::Range;
use std::slice;

use tutti_datatype::Buffer;
use tutti_transport::{Doorbell, Header, Lease, Peer, Placement, Reader, RemoteKey, Transport};

use crate::op::Work;
use crate::wire::Serial;
use crate::{Engine, OpId, Sink};

/// Up to so many bytes that lie together are copied sooner than the lock is taken once more.
pub const COPIED_UNDER_LOCK: usize = 4 << 10;

/// The same for bytes with gaps.
pub(crate) const PACKED_UNDER_LOCK: usize = 1 << 10;

/// The copy of a message, or of one frame of it.
pub struct DetachedCopy(Kind);

enum Kind {
    Get(Get),
    /// Into a frame.
    Pack {
        send: OpId,
        to: Peer,
        data: Buffer,
        frame: Lease,
    },
    /// Out of one.
    Unpack {
        receive: OpId,
        from: Peer,
        sink: Sink,
        part: Range<usize>,
        frame: Lease,
    },
    /// Out of a message that was unexpected.
    Kept {
        receive: OpId,
        sink: Sink,
        bytes: Box<[u8]>,
    },
    /// From this process to itself.
    Own {
        send: OpId,
        receive: OpId,
        data: Buffer,
        sink: Sink,
    },
}

/// From the sender's buffer.
struct Get {
    reader: Reader,
    key: RemoteKey,
    into: *mut u8,
    len: usize,
    from: Peer,
    serial: Serial,
    receive: OpId,
    is_done: bool,
}

impl DetachedCopy {
    /// Copies the bytes. Then hand it to [`Engine::finish_detached_copy`].
    pub fn perform(&mut self) {
        // SAFETY: the transfers keep their buffers, and a lease its payload, until this is finished. Nothing else fills these bytes.
        unsafe {
            match &mut self.0 {
                Kind::Get(get) => get.is_done = get.reader.read(get.key, get.into, get.len),
                Kind::Pack { data, frame, .. } => data.pack(0, data.len(), frame.payload),
                Kind::Unpack { sink, part, frame, .. } => {
                    sink.write(part.start, slice::from_raw_parts(frame.payload, part.len()));
                }
                Kind::Kept { sink, bytes, .. } => sink.write(0, bytes),
                Kind::Own { data, sink, .. } => sink.buffer().copy_from(data),
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct DetachedCopies {
    is_wanted: bool,
    waiting: VecDeque<DetachedCopy>,
    /// A transfer is here once for each copy that it waits for. A get's receive is delegated instead.
    holds: VecDeque<OpId>,
}

impl DetachedCopies {
    /// Whether a copy of so many bytes to or from a buffer is to be detached.
    #[inline(always)]
    pub fn wants(&self, buffer: &Buffer, len: usize) -> bool {
        let most = || if buffer.contiguous().is_some() { COPIED_UNDER_LOCK } else { PACKED_UNDER_LOCK };
        self.is_wanted && len > most() && !buffer.is_on_device()
    }

    /// How many copies a transfer waits for.
    pub fn holds_on(&self, transfer: OpId) -> usize {
        self.holds.iter().filter(|&&it| it == transfer).count()
    }
}

impl<T: Transport> Engine<T> {
    /// Sets whether copies are left to the caller. Whoever sets it must go on to take them until there are none.
    #[inline]
    pub fn detach_copies(&mut self, is_wanted: bool) {
        self.detached.is_wanted = is_wanted;
    }

    /// Whether a message that fills a buffer would have its copies detached, unless it takes a fast path.
    #[inline(always)]
    pub fn detaches(&self, buffer: &Buffer) -> bool {
        self.detached.wants(buffer, buffer.len())
    }

    /// Whether [`Self::take_detached_copy`] has any.
    #[inline]
    pub fn has_detached_copies(&self) -> bool {
        !self.detached.waiting.is_empty()
    }

    /// The oldest copy that waits to be performed.
    #[inline]
    pub fn take_detached_copy(&mut self) -> Option<DetachedCopy> {
        self.detached.waiting.pop_front()
    }

    /// Lets the transfers of a copy that has been performed go on.
    pub fn finish_detached_copy(&mut self, copy: DetachedCopy) {
        match copy.0 {
            Kind::Get(get) => self.finish_get(&get),
            Kind::Pack { send: transfer, to: peer, frame, .. }
            | Kind::Unpack { receive: transfer, from: peer, frame, .. } => {
                self.transport.end_lease(peer, frame);
                self.release_hold(transfer);
            }
            Kind::Kept { receive, bytes, .. } => {
                self.spares.give(bytes);
                self.release_hold(receive);
            }
            Kind::Own { send, receive, .. } => {
                [send, receive].into_iter().for_each(|it| self.release_hold(it))
            }
        }
        // Another thread may sleep for the transfer.
        self.transport.doorbell().ring();
    }

    /// Whether a transfer still depends on its peer: it waits for more than its detached copies.
    pub(crate) fn needs_peer(&self, transfer: OpId) -> bool {
        self.ops[transfer].pending > self.detached.holds_on(transfer)
    }

    fn detach(&mut self, copy: Kind, transfers: &[OpId]) {
        transfers.iter().for_each(|&transfer| self.op(transfer).pending += 1);
        self.detached.holds.extend(transfers);
        self.detached.waiting.push_back(DetachedCopy(copy));
    }

    fn release_hold(&mut self, transfer: OpId) {
        let place = self.detached.holds.iter().position(|&it| it == transfer);
        self.detached.holds.remove(place.expect("its copy has held it"));
        self.settle(transfer, 1);
    }

    /// The sink of a receive, if a copy of so many bytes into it is to be detached.
    fn sink_to_detach(&mut self, receive: OpId, len: usize) -> Option<Sink> {
        let sink = &self.ops[receive].receive().sink;
        self.detached.wants(sink.buffer(), len).then(|| sink.clone())
    }

    /// Sends a frame with the start of the `rest` of a message, which the caller is to pack, if that is possible. Gives its length.
    /// Threads overlap whole messages, so it is as long as can be.
    #[inline(never)]
    pub(crate) fn try_detach_pack(
        &mut self,
        to: Peer,
        header: Header,
        send: OpId,
        rest: Range<usize>,
    ) -> Option<usize> {
        let (placement, limits) = self.transport.path(to);
        // A message that goes straight into its receive must find all earlier ones to this process.
        (placement != Placement::OwnProcess).then_some(())?;
        let len = rest.len().min(limits.fragment);
        let (frame, data) = (
            self.transport.lease_outgoing(to, header, len)?,
            self.op(send).send().data.slice(rest.start, len),
        );
        self.detach(Kind::Pack { send, to, data, frame }, &[send]);
        Some(len)
    }

    /// Leaves bytes of a message to the caller to unpack, if that is wanted, and they are a frame that can stay where it is.
    #[inline(never)]
    pub(crate) fn try_detach_unpack(&mut self, receive: OpId, offset: usize, bytes: &[u8]) -> Option<()> {
        let (sink, from) = (self.sink_to_detach(receive, bytes.len())?, self.op(receive).receive().from?);
        let (frame, part) =
            (self.transport.lease_incoming(from, bytes.as_ptr())?, offset..offset + bytes.len());
        self.detach(Kind::Unpack { receive, from, sink, part, frame }, &[receive]);
        Some(())
    }

    /// Likewise for all of an unexpected message, which is then taken.
    pub(crate) fn try_detach_kept(&mut self, receive: OpId, bytes: &mut Box<[u8]>) -> Option<()> {
        let sink = self.sink_to_detach(receive, bytes.len())?;
        self.detach(Kind::Kept { receive, sink, bytes: std::mem::take(bytes) }, &[receive]);
        Some(())
    }

    /// Whether the copy of a message from this process to one of its receives is to be detached.
    pub(crate) fn detaches_own(&mut self, data: &Buffer, receive: OpId) -> bool {
        let room = self.ops[receive].receive().sink.buffer();
        [data, room].iter().any(|it| self.detached.wants(it, data.len()))
            && !(data.is_on_device() || room.is_on_device())
    }

    /// Begins a send that has nothing left but that copy.
    pub(crate) fn detach_own(&mut self, send: Work, receive: OpId) -> OpId {
        let send = self.begin(send, 0);
        let (data, sink) = (self.op(send).send().data.clone(), self.op(receive).receive().sink.clone());
        self.detach(Kind::Own { send, receive, data, sink }, &[send, receive]);
        send
    }

    /// Leaves the get of a message to the caller, if that is wanted and possible. The receive buffer has no gaps.
    pub(crate) fn try_detach_get(
        &mut self,
        from: Peer,
        serial: Serial,
        receive: OpId,
        len: usize,
        key: RemoteKey,
    ) -> bool {
        let reader = self.detached.is_wanted.then(|| self.transport.remote_memory(from)?.reader(from));
        let Some(reader) = reader.flatten() else { return false };
        let into = self.op(receive).receive().sink.address().expect("it has no gaps");
        self.detach(Kind::Get(Get { reader, key, into, len, from, serial, receive, is_done: false }), &[]);
        self.gets.insert(receive.0, Some(serial));
        self.ends.delegated.insert(receive);
        true
    }

    /// If the get has failed, its bytes are streamed.
    fn finish_get(&mut self, &Get { from, serial, receive, len, is_done, .. }: &Get) {
        self.gets.remove(&receive.0);
        self.ends.delegated.remove(&receive);
        if is_done {
            self.counts.single_copy_bytes += len as u64;
            self.conclude(from, Some(serial), receive);
        } else if self.has_died(from) {
            self.fail(receive, self.death_of("the sender"));
        } else {
            self.send_cts(from, serial, receive, len, None);
        }
    }
}
