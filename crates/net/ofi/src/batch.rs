//! Short frames that follow each other closely to one peer, which go together in one message.

use std::mem;
use std::time::Duration;

use tutti_sys::monotonic_time;
use tutti_transport::{Header, Payload, Peer};

use crate::wire::{BATCH, RECORD, Record, record_len};
use crate::worker::Worker;

/// When frames are held back.
#[derive(Clone, Copy, Debug)]
pub struct BatchRule {
    /// So many in a row go alone.
    pub after: u32,
    /// A frame that comes later than this after the one before begins no batch.
    pub gap: Duration,
    /// The longest payload of a frame, and of a batch.
    pub frame: usize,
    pub len: usize,
}

#[derive(Default)]
pub struct Batch {
    /// The peer of the last frames, and how many it has been sent since the program last made progress.
    to: Option<Peer>,
    in_a_row: u32,
    /// When the last of those went, if the next may begin a batch.
    last: Duration,
    records: Vec<u8>,
}

impl Batch {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    fn push(&mut self, header: Header, payload: &dyn Payload) {
        let (start, len) = (self.records.len(), payload.size());
        self.records.resize(start + record_len(len), 0);
        // SAFETY: the vector has just grown by the room for both.
        unsafe {
            let record = self.records.as_mut_ptr().add(start);
            record.cast::<Record>().write_unaligned(Record { header, len: len as u32 });
            payload.write(record.add(RECORD));
        }
    }
}

impl Worker {
    /// Sends a frame or holds it back, and tells whether it has been taken.
    #[inline]
    pub fn send(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        let (rule, len) = (self.endpoint.attributes().batches, payload.size());
        if self.batch.to != Some(to) {
            if !self.send_batch() {
                return self.send_alone(to, header, payload);
            }
            (self.batch.to, self.batch.in_a_row) = (Some(to), 0);
        }
        let is_streaming =
            |batch: &Batch| batch.in_a_row >= rule.after && monotonic_time() - batch.last < rule.gap;
        if len <= rule.frame && (!self.batch.is_empty() || is_streaming(&self.batch)) {
            if self.batch.records.len() + record_len(len) > rule.len.min(self.limits().fragment)
                && !self.send_batch()
            {
                return false;
            }
            if self.batch.is_empty() {
                self.activity.note_batch();
            }
            self.batch.push(header, payload);
            return true;
        }
        let is_sent = self.send_batch() && self.send_alone(to, header, payload);
        self.batch.in_a_row = if is_sent { self.batch.in_a_row.saturating_add(1) } else { 0 };
        if self.batch.in_a_row >= rule.after {
            self.batch.last = monotonic_time();
        }
        is_sent
    }

    /// Tells whether no frame is held back any more.
    #[inline]
    pub fn send_batch(&mut self) -> bool {
        let Some(to) = self.batch.to.filter(|_| !self.batch.is_empty()) else { return true };
        let mut records = mem::take(&mut self.batch.records);
        if self.send_frames(to, BATCH, Header::default(), &records.as_slice()) {
            records.clear();
        }
        self.batch.records = records;
        self.batch.is_empty()
    }

    /// The program has gone on to wait, perhaps for an answer to what is held back, or to compute.
    #[inline]
    pub fn end_batch(&mut self) {
        self.batch.in_a_row = 0;
        self.send_batch();
    }
}
