//! Rendezvous between two GPU buffers of one host.
//!
//! The receiver asks for a chunk, the sender exports memory that holds it, and the receiver maps that and copies. The memory is
//! the send buffer itself, as one chunk, if that has no gaps and the driver can share it. Else it is a bounce buffer on
//! the device. If either end cannot go on, the receiver has the message streamed instead.
//!
//! What is read from the memory of a process that has died may be anything. So in a fault-tolerant job the receiver ends by asking
//! for an empty chunk, whose answer shows that the sender has outlived the copy.
//!
//! Processes that share a GPU take turns on it, for copies within its memory too, but not for copies to and from the host. So a
//! message between them that fits a [`SharedBlock`] goes through one.

use std::collections::VecDeque;
use std::mem;

use rustc_hash::FxHashMap;
use tutti_datatype::Buffer;
use tutti_error::Result;
use tutti_gpu::{Block, Export, Mapping, SharedBlock, Stream, Uuid, Way};
use tutti_transport::{Peer, Transport};
use zerocopy::{FromBytes, IntoBytes};

use super::export;
use crate::wire::{Packet, Serial};
use crate::{Engine, OpId};

/// The most bytes in a bounce buffer. Each chunk may cost both processes a turn on the GPU.
const LONGEST_BOUNCE: usize = 64 << 20;

/// How many messages are fetched from one sender at a time, which bounds its bounce buffers.
const MOST_FETCHED: usize = 8;

#[derive(Default)]
pub(super) struct Chunks {
    /// The chunks that are being filled, or wait for room to be announced.
    offers: Vec<Offer>,
    /// What holds the present chunk of a send, by the send's number.
    bounces: FxHashMap<u32, Bounce>,
    fetches: Vec<Fetch>,
    /// The receives that wait until fewer messages are fetched from their senders.
    waiting: FxHashMap<Peer, VecDeque<Fetch>>,
}

#[expect(dead_code, reason = "they are only kept")]
enum Bounce {
    Device(Block),
    Host(SharedBlock),
}

struct Offer {
    send: OpId,
    /// Absent if the sender has none to give.
    chunk: Option<Chunk>,
}

struct Chunk {
    export: Export,
    len: usize,
    filling: Option<Stream>,
}

/// A matched receive.
struct Fetch {
    from: Peer,
    serial: Serial,
    receive: OpId,
    /// The bytes that are in its buffer, or on their way there.
    offset: usize,
    copying: Option<(Stream, Mapping)>,
}

impl Chunks {
    pub fn forget(&mut self, transfer: OpId) {
        self.offers.retain(|offer| offer.send != transfer);
        self.bounces.remove(&transfer.0);
        // A receive is cut short only together with all others from its sender.
        if let Some(place) = self.fetches.iter().position(|fetch| fetch.receive == transfer) {
            self.waiting.remove(&self.fetches.swap_remove(place).from);
        }
    }

    pub fn is_polled(&self) -> bool {
        !self.offers.is_empty() || self.fetches.iter().any(|fetch| fetch.copying.is_some())
    }

    /// Finds a place for the start of `data` that a receiver on the GPU `theirs` can map, and starts to fill it.
    fn prepare(&mut self, send: OpId, data: &Buffer, theirs: Uuid) -> Result<Option<Chunk>> {
        if data.is_empty() {
            return Ok(None);
        }
        let gpu = data.gpu().expect("its RTS has said so");
        let len = data.len().min(LONGEST_BOUNCE);
        let (address, export, bounce) = if theirs == gpu.uuid()
            && len <= SharedBlock::LEN
            && let Some(block) = gpu.shared_block()
        {
            Way::ToHost.count(len);
            (block.address(), block.export(), Bounce::Host(block))
        } else if let Some(export) = export(data) {
            return Ok(Some(Chunk { export, len: data.len(), filling: None }));
        } else if let Ok(block) = gpu.memory(len)
            && let Some(export) = block.export()
        {
            Way::OnDevice.count(len);
            (block.address(), export, Bounce::Device(block))
        } else {
            return Ok(None);
        };
        self.bounces.insert(send.0, bounce);
        let stream = gpu.stream()?;
        // SAFETY: the block has the room, and both it and the buffer are kept for longer than the stream.
        unsafe { data.enqueue_pack(&stream, 0, len, address) }?;
        Ok(Some(Chunk { export, len, filling: Some(stream) }))
    }
}

impl<T: Transport> Engine<T> {
    /// Starts to fetch a message from a GPU of this host, for a receive that is on one too.
    #[cold]
    pub(crate) fn fetch(&mut self, from: Peer, serial: Serial, receive: OpId) {
        let (chunks, fetch) =
            (&mut self.gpu.chunks, Fetch { from, serial, receive, offset: 0, copying: None });
        if chunks.fetches.iter().filter(|other| other.from == from).count() < MOST_FETCHED {
            self.request_chunk(fetch);
        } else {
            chunks.waiting.entry(from).or_default().push_back(fetch);
        }
    }

    fn request_chunk(&mut self, fetch: Fetch) {
        let Fetch { from, serial, receive, offset, .. } = fetch;
        let op = self.op(receive);
        let (len, gpu) = (op.outcome.len - offset, op.receive().sink.buffer().gpu().expect("it is fetched"));
        self.reply(from, Packet::ChunkRequest { serial, offset, len, gpu: gpu.uuid() });
        self.gpu.chunks.fetches.push(fetch);
    }

    /// The receiver has done with the last chunk, if there was one.
    #[cold]
    pub(crate) fn on_chunk_request(
        &mut self,
        from: Peer,
        serial: Serial,
        offset: usize,
        len: usize,
        gpu: Uuid,
    ) {
        let Some(send) = self.awaited_send(from, serial) else { return };
        let chunks = &mut self.gpu.chunks;
        chunks.bounces.remove(&send.0);
        let op = &mut self.ops[send];
        // A send that has failed gives no chunk, and reports its failure when it is asked for a stream.
        let chunk = chunks.prepare(send, &op.send().data.slice(offset, len), gpu).unwrap_or_else(|error| {
            op.outcome.error = Some(error);
            None
        });
        chunks.offers.push(Offer { send, chunk });
        self.gpu.is_polled = true;
    }

    /// The payload is the chunk's export, or nothing if there is no chunk.
    #[cold]
    pub(crate) fn on_chunk(&mut self, from: Peer, serial: Serial, len: usize, payload: &[u8]) {
        let fetches = &mut self.gpu.chunks.fetches;
        let place = fetches.iter().position(|it| (it.from, it.serial) == (from, serial));
        let mut fetch = fetches.swap_remove(place.expect("a chunk comes only on request"));
        let op = &mut self.ops[fetch.receive];
        if fetch.offset == op.outcome.len {
            return self.end_fetch(&fetch);
        }
        let (whole, into) = (op.outcome.len, op.receive().sink.buffer().slice(fetch.offset, len));
        let gpu = op.receive().sink.buffer().gpu().expect("it is fetched");
        let mapped = Export::read_from_bytes(payload).ok().and_then(|it| Some((gpu.import(&it).ok()?, it)));
        let Some((mapping, export)) = mapped else {
            self.send_cts(from, serial, fetch.receive, whole, None);
            return self.fetch_next(from);
        };
        // SAFETY: the sender keeps the chunk until it hears from this rank, and the operation keeps the buffer.
        let copy =
            |stream| unsafe { into.enqueue_unpack(&stream, 0, len, mapping.address()) }.map(|()| stream);
        match gpu.stream().and_then(copy) {
            Ok(stream) => {
                if export.is_on_host() { Way::FromHost } else { Way::Mapped }.count(len);
                (fetch.offset, fetch.copying) = (fetch.offset + len, Some((stream, mapping)));
                self.gpu.chunks.fetches.push(fetch);
                self.gpu.is_polled = true;
            }
            Err(error) => self.after_copy(fetch, Err(error)),
        }
    }

    fn after_copy(&mut self, mut fetch: Fetch, result: Result) {
        fetch.copying = None;
        let outcome = &mut self.ops[fetch.receive].outcome;
        if let Err(error) = result {
            (outcome.error, fetch.offset) = (Some(error), outcome.len);
        }
        if fetch.offset < outcome.len || self.transport.is_fault_tolerant() {
            self.request_chunk(fetch);
        } else {
            self.end_fetch(&fetch);
        }
    }

    fn end_fetch(&mut self, fetch: &Fetch) {
        self.conclude(fetch.from, Some(fetch.serial), fetch.receive);
        self.fetch_next(fetch.from);
    }

    fn fetch_next(&mut self, from: Peer) {
        if let Some(next) = self.gpu.chunks.waiting.get_mut(&from).and_then(VecDeque::pop_front) {
            self.request_chunk(next);
        }
    }

    /// Returns whether a GPU is at work, or anything has gone on.
    pub(super) fn poll_chunks(&mut self) -> bool {
        let (mut offers, mut moved) = (mem::take(&mut self.gpu.chunks.offers), false);
        offers.retain_mut(|offer| {
            let is_filling = self.is_filling(offer);
            let is_sent = !is_filling && self.announce(offer);
            moved |= is_filling || is_sent;
            !is_sent
        });
        self.gpu.chunks.offers = offers;
        for place in (0..self.gpu.chunks.fetches.len()).rev() {
            let Some((stream, _)) = &self.gpu.chunks.fetches[place].copying else { continue };
            moved = true;
            let is_done = stream.is_done();
            if is_done != Ok(false) {
                let fetch = self.gpu.chunks.fetches.swap_remove(place);
                self.after_copy(fetch, is_done.map(drop));
            }
        }
        moved
    }

    fn is_filling(&mut self, offer: &mut Offer) -> bool {
        let Some(Chunk { filling: Some(stream), .. }) = &offer.chunk else { return false };
        !stream.is_done().unwrap_or_else(|error| {
            (self.op(offer.send).outcome.error, offer.chunk) = (Some(error), None);
            true
        })
    }

    /// Returns whether there was room.
    fn announce(&mut self, offer: &Offer) -> bool {
        let send = self.ops[offer.send].send();
        let (len, payload) = offer.chunk.as_ref().map_or((0, &[][..]), |it| (it.len, it.export.as_bytes()));
        self.transport.send(send.to, Packet::Chunk { serial: send.serial, len }.header(), payload)
    }
}
