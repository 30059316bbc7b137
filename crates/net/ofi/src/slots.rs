//! The buffers and contexts of operations, which all peers share.

use std::io;
use std::mem::{self, MaybeUninit};

use tutti_sys::memory::Mapping;
use tutti_transport::Peer;

use crate::endpoint::{Endpoint, Local, Region};
use crate::ffi::{FI_READ, FI_RECV, FI_SEND, FI_WRITE, Opaque, fi_context2};
use crate::transfers::Piece;

/// How many slots are mapped, and registered, at a time.
const BLOCK: usize = 32;

/// A context, and a buffer for one message.
#[derive(Clone, Copy)]
pub struct Slot(usize);

/// The operation that a slot is posted for.
pub enum Operation {
    Receive,
    Send(Peer),
    /// A piece of a transfer.
    Piece(Peer, Piece),
    /// One with a peer that has died, which the provider may never complete.
    WrittenOff {
        send_to: Option<Peer>,
    },
}

impl Operation {
    pub fn is_pull(&self) -> bool {
        matches!(self, Self::Piece(_, piece) if piece.is_pull)
    }
}

/// Only the provider writes it, and a completion points to it.
type Context = MaybeUninit<fi_context2>;

/// They are made as traffic calls for them, and must outlive their endpoint.
pub struct Slots {
    stride: usize,
    /// Those of each block.
    contexts: Vec<Vec<Context>>,
    slots: Vec<(Local, Option<Operation>)>,
    free: Vec<Slot>,
    /// Whole pages, since a forked child loses every page that holds registered bytes.
    blocks: Vec<Mapping>,
}

impl Slots {
    /// Each is for a message of `len` bytes.
    pub fn new(len: usize) -> Self {
        Self {
            stride: len.next_multiple_of(64),
            contexts: Vec::new(),
            slots: Vec::new(),
            free: Vec::new(),
            blocks: Vec::new(),
        }
    }

    /// The slot that was used last, since its buffer is in the cache.
    #[inline]
    pub fn take(&mut self, endpoint: &mut Endpoint) -> io::Result<Slot> {
        loop {
            match self.free.pop() {
                Some(slot) => return Ok(slot),
                None => self.grow(endpoint)?,
            }
        }
    }

    #[cold]
    fn grow(&mut self, endpoint: &mut Endpoint) -> io::Result<()> {
        let (first, len) = (self.slots.len(), BLOCK * self.stride);
        let block = Mapping::private(len)?;
        let start = block.base();
        // SAFETY: the block outlives the endpoint.
        let region = unsafe { endpoint.register_local(start, len, FI_SEND | FI_RECV | FI_READ | FI_WRITE)? };
        let descriptor = Region::descriptor(region.as_ref());
        endpoint.keep(region);
        self.blocks.push(block);
        let mut contexts = Box::<[fi_context2]>::new_uninit_slice(BLOCK).into_vec();
        for index in 0..BLOCK {
            let bytes = start.wrapping_add(index * self.stride);
            let context = contexts.as_mut_ptr().wrapping_add(index).cast();
            self.slots.push((Local { bytes, descriptor, context }, None));
            self.free.push(Slot(first + index));
        }
        self.contexts.push(contexts);
        Ok(())
    }

    pub fn release(&mut self, slot: Slot) {
        self.free.push(slot);
    }

    pub fn local(&self, slot: Slot) -> Local {
        self.slots[slot.0].0
    }

    /// Notes that the provider has taken a slot.
    pub fn posted(&mut self, slot: Slot, operation: Operation) {
        self.slots[slot.0].1 = Some(operation);
    }

    /// The slot that a completion's context stands for, if it is one that was posted.
    pub fn completed(&mut self, context: Opaque) -> Option<(Slot, Operation)> {
        let find = |(block, contexts): (usize, &Vec<Context>)| {
            let index = context.addr().wrapping_sub(contexts.as_ptr().addr()) / size_of::<Context>();
            (index < BLOCK).then_some(block * BLOCK + index)
        };
        let index = self.contexts.iter().enumerate().find_map(find)?;
        Some((Slot(index), self.slots[index].1.take()?))
    }

    /// The slots that are posted for sends to a peer, or for transfers with it.
    pub fn in_use_for(&self, peer: Peer) -> impl Iterator<Item = (Slot, &Operation)> {
        let posted =
            self.slots.iter().enumerate().filter_map(|(index, (_, it))| Some((Slot(index), it.as_ref()?)));
        posted
            .filter(move |(_, it)| matches!(it, Operation::Send(to) | Operation::Piece(to, _) if *to == peer))
    }

    /// Gives what a slot was posted for. It stays the provider's.
    pub fn write_off(&mut self, slot: Slot) -> Operation {
        let operation = self.slots[slot.0].1.take().expect("it is posted");
        let send_to = if let Operation::Send(to) = operation { Some(to) } else { None };
        self.posted(slot, Operation::WrittenOff { send_to });
        operation
    }

    /// Leaves the buffers mapped for good.
    pub fn leak(&mut self) {
        mem::forget(mem::take(&mut self.blocks));
    }

    /// Takes away the registrations of the pieces in flight.
    pub fn deregister_pieces(&mut self) {
        for (_, operation) in &mut self.slots {
            if let Some(Operation::Piece(_, piece)) = operation {
                piece.region = None;
            }
        }
    }
}
