//! Bytes on their way between processes. A few travel inside a message, and more wait in a large sparse file.
//!
//! What fits goes into the file's `pool`. No other place is used twice, so that the reader just gives the pages back.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{MmapOptions, MmapRaw};
use serde::{Deserialize, Serialize};
use tutti_sys::memory::{page_size, punch_hole};
use tutti_transport::Payload;

use crate::pool::Pool;

/// Up to here, copying bytes about costs less than mapping them.
const INLINE: usize = 32 << 10;

/// The size of the file. Its upper half is for the allocations that a program shares.
pub(crate) const CAPACITY: u64 = 1 << 60;

/// The room for each of those.
const SHARED_ALLOCATION: u64 = 1 << 40;

/// A payload, or where it is in the store. It can be taken once.
#[derive(Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum StoredPayload {
    Inline(#[serde(with = "serde_bytes")] Vec<u8>),
    Pooled { offset: usize, len: usize },
    Stored { offset: u64, len: usize },
}

impl StoredPayload {
    /// How many bytes there are.
    pub fn size(&self) -> usize {
        match self {
            Self::Inline(bytes) => bytes.len(),
            Self::Pooled { len, .. } | Self::Stored { len, .. } => *len,
        }
    }
}

/// The file.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub(crate) file: &'a File,
    /// Where its unused part begins.
    pub(crate) end: &'a AtomicU64,
    pub(crate) pool: Pool<'a>,
    pub(crate) pooled: &'a MmapRaw,
}

/// A payload that has been taken from the store.
pub struct PayloadBytes<'a> {
    payload: StoredPayload,
    mapping: Option<MmapRaw>,
    store: Store<'a>,
}

impl<'a> Store<'a> {
    fn map(self, offset: u64, len: usize) -> io::Result<MmapRaw> {
        MmapOptions::new().offset(offset).len(len).populate().map_raw(self.file)
    }

    /// Takes a copy of some bytes.
    pub fn put(self, bytes: &(impl Payload + ?Sized)) -> io::Result<StoredPayload> {
        let len = bytes.size();
        if len <= INLINE {
            let mut copy = vec![0; len];
            // SAFETY: the vector has the room.
            unsafe { bytes.write(copy.as_mut_ptr()) };
            return Ok(StoredPayload::Inline(copy));
        }
        if let Some(offset) = self.pool.take(len) {
            // SAFETY: the place lies within the pool's mapping, and nobody else has it.
            unsafe { bytes.write(self.pooled.as_mut_ptr().add(offset)) };
            return Ok(StoredPayload::Pooled { offset, len });
        }
        self.put_unpooled(bytes).map(|offset| StoredPayload::Stored { offset, len })
    }

    /// Copies some bytes to a place of their own, and gives its offset.
    pub(crate) fn put_unpooled(self, bytes: &(impl Payload + ?Sized)) -> io::Result<u64> {
        let len = bytes.size();
        let offset = self.end.fetch_add(len.next_multiple_of(page_size()) as u64, Relaxed);
        let mapping = self.map(offset, len)?;
        // SAFETY: the mapping has the room.
        unsafe { bytes.write(mapping.as_mut_ptr()) };
        Ok(offset)
    }

    /// Gets at the bytes, which are gone for good when the result is dropped.
    pub fn take(self, payload: StoredPayload) -> io::Result<PayloadBytes<'a>> {
        let mapping = match payload {
            StoredPayload::Inline(_) => None,
            StoredPayload::Pooled { offset, len } if offset.saturating_add(len) <= self.pooled.len() => None,
            StoredPayload::Pooled { .. } => return Err(io::ErrorKind::InvalidData.into()),
            StoredPayload::Stored { offset, len } => Some(self.map(offset, len)?),
        };
        Ok(PayloadBytes { payload, mapping, store: self })
    }

    /// Maps memory that is the same for all who give the same number.
    pub fn shared(self, number: usize, len: usize) -> io::Result<MmapRaw> {
        let offset = CAPACITY / 2 + number as u64 * SHARED_ALLOCATION;
        if offset >= CAPACITY || len as u64 > SHARED_ALLOCATION {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        MmapOptions::new().offset(offset).len(len).map_raw(self.file)
    }
}

impl PayloadBytes<'_> {
    /// The bytes.
    pub fn bytes(&self) -> &[u8] {
        match (&self.payload, &self.mapping) {
            (StoredPayload::Inline(bytes), _) => bytes,
            // SAFETY: `take` found the place within the pool's mapping, and it is not given back while this lives.
            (&StoredPayload::Pooled { offset, len }, _) => unsafe {
                std::slice::from_raw_parts(self.store.pooled.as_ptr().add(offset), len)
            },
            // SAFETY: their writer has finished, and they have no other reader.
            (_, Some(mapping)) => unsafe { std::slice::from_raw_parts(mapping.as_ptr(), mapping.len()) },
            (_, None) => unreachable!("what is stored is mapped"),
        }
    }
}

impl Drop for PayloadBytes<'_> {
    fn drop(&mut self) {
        self.mapping = None;
        match self.payload {
            StoredPayload::Inline(_) => {}
            StoredPayload::Pooled { offset, len } => self.store.pool.give_back(offset, len),
            StoredPayload::Stored { offset, len } => {
                // If this fails the memory merely stays until the job ends.
                _ = punch_hole(self.store.file, offset, len.next_multiple_of(page_size()) as u64);
            }
        }
    }
}
