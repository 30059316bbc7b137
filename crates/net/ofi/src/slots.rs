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
}

/// They are made as traffic calls for them, and must outlive their endpoint.
pub struct Slots {
    stride: usize,
    /// It never moves: only the provider writes there, and a completion points into it.
    contexts: Vec<MaybeUninit<fi_context2>>,
    slots: Vec<(Local, Option<Operation>)>,
    free: Vec<Slot>,
    /// Whole pages, since a forked child loses every page that holds registered bytes.
    blocks: Vec<Mapping>,
}

impl Slots {
    /// Prepares for at most `count`, each for a message of `len` bytes.
    pub fn new(count: usize, len: usize) -> Self {
        let contexts = Box::new_uninit_slice(count.next_multiple_of(BLOCK)).into_vec();
        Self {
            stride: len.next_multiple_of(64),
            contexts,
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
        assert!(first < self.contexts.len(), "more slots are in use than were planned");
        let block = Mapping::private(len)?;
        let start = block.base();
        // SAFETY: the block outlives the endpoint.
        let region = unsafe { endpoint.register_local(start, len, FI_SEND | FI_RECV | FI_READ | FI_WRITE)? };
        let descriptor = Region::descriptor(region.as_ref());
        endpoint.keep(region);
        self.blocks.push(block);
        for index in 0..BLOCK {
            let bytes = start.wrapping_add(index * self.stride);
            let context = self.contexts.as_mut_ptr().wrapping_add(first + index).cast();
            self.slots.push((Local { bytes, descriptor, context }, None));
            self.free.push(Slot(first + index));
        }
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
        let index = context.addr().wrapping_sub(self.contexts.as_ptr().addr()) / size_of::<fi_context2>();
        Some((Slot(index), self.slots.get_mut(index)?.1.take()?))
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
