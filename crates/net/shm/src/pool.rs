//! What bounds a rank's memory where its job has many ranks on the host: it has rings of full size for only a few of them.
//!
//! Each of the others writes to a small ring, which has entries only, and puts its payloads in [cells](crate::cells) that
//! they all share. A rank's small rings and cells are its pool. That belongs to the receiver, so one that is outside MPI
//! holds up no send to another. A sender that is [frequent](Usage) is promoted to a ring of full size, while there are any.

use std::io;

use tutti_sys::memory::{self, Mapping, page_size};
use tutti_transport::SHORT;

use crate::cells::CELL_BYTES;
use crate::channel::SMALL_RING_LEN;
use crate::segment::Segment;

/// The most rings of full size that a rank, or one of its shards, has for the ranks of its own job.
pub const FULL_RINGS: u32 = 32;

/// The pools of a job's ranks on this host, in one mapping.
pub struct Pools {
    memory: Mapping,
    offset: u64,
    local_ranks: Vec<u32>,
}

/// What one sender uses of one pool.
#[derive(Clone, Copy)]
pub struct Share {
    /// The sender's place among the local ranks.
    pub sender: usize,
    pub ring: *mut u8,
    /// Where that lies in the segment.
    pub offset: u64,
    pub cells: *mut u8,
}

fn pool_len(local_ranks: usize) -> usize {
    (CELL_BYTES + local_ranks * SMALL_RING_LEN).next_multiple_of(page_size())
}

impl Pools {
    /// The bytes of them all, if so many ranks need any.
    pub fn len(local_ranks: u32) -> Option<usize> {
        (local_ranks > FULL_RINGS).then(|| local_ranks as usize * pool_len(local_ranks as usize))
    }

    /// Maps those of a shard, or with 0 of the main engine, whose pools lie at `first`.
    pub fn map(segment: &Segment, first: u64, shard: u8, local_ranks: Vec<u32>) -> io::Result<Self> {
        let len = local_ranks.len() * pool_len(local_ranks.len());
        let offset = first + u64::from(shard) * len as u64;
        let memory = segment.map(offset, len)?;
        Ok(Self { memory, offset, local_ranks })
    }

    /// A local rank's share in the pool of another.
    pub fn share(&self, segment: &Segment, from: u32, to: u32) -> io::Result<Share> {
        let [sender, receiver] = [from, to].map(|rank| self.local_ranks.partition_point(|&it| it < rank));
        let len = pool_len(self.local_ranks.len());
        let (cells, ring) = (receiver * len, receiver * len + CELL_BYTES + sender * SMALL_RING_LEN);
        memory::commit(segment.file(), self.offset + cells as u64, len as u64)?;
        let at = |offset| self.memory.base().wrapping_add(offset);
        Ok(Share { sender, ring: at(ring), offset: self.offset + ring as u64, cells: at(cells) })
    }

    /// The share whose ring lies at this offset of the segment, if it is one.
    pub fn share_at(&self, offset: u64) -> Option<Share> {
        let (ring, len) = (offset.checked_sub(self.offset)? as usize, pool_len(self.local_ranks.len()));
        let at = |offset| self.memory.base().wrapping_add(offset);
        let sender = (ring % len).checked_sub(CELL_BYTES)? / SMALL_RING_LEN;
        (ring / len < self.local_ranks.len()).then(|| Share {
            sender,
            ring: at(ring),
            offset,
            cells: at(ring - ring % len),
        })
    }
}

/// What a sender has lately put in one small ring. An exchange among all ranks makes none of them frequent.
#[derive(Default)]
pub struct Usage {
    weight: u64,
    /// The weight of all that the sender had put in small rings before that.
    total_before: u64,
}

impl Usage {
    /// That of a message. A full fragment weighs 1, so that a few long messages do not make a sender frequent.
    const MESSAGE: u64 = 8;
    /// A ring's page faults are paid for after about so much.
    const SAMPLE: u64 = 128 * Self::MESSAGE;

    /// Counts a frame. Returns whether it ends a sample in which this ring had at least its part of the `total`.
    pub fn count(&mut self, len: usize, total: &mut u64) -> bool {
        let weight = if len < SHORT { Self::MESSAGE } else { 1 };
        if self.weight == 0 {
            self.total_before = *total;
        }
        self.weight += weight;
        *total += weight;
        self.weight >= Self::SAMPLE
            && *total - self.total_before <= std::mem::take(&mut self.weight) * u64::from(FULL_RINGS)
    }
}
