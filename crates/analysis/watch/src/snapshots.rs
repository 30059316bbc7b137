//! Copies of windows in a fence's epoch, which show stores to any byte.
//!
//! A copy cannot tell a store from another rank's put, unless that put is issued later. So the first puts are late.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tutti_journal::routine::Row;
use tutti_journal::{Exposure, Handle, Record, Sync};
use tutti_sys::memory::heap::read_words;
use zerocopy::IntoBytes;

use crate::Observed;

/// How many bytes a copy has at most.
const MAX_BYTES: u64 = 64 << 10;

/// How many stretches of changed bytes are recorded for one copy.
const MAX_CHANGES: usize = 16;

/// In how many epochs the first put is late.
const MAX_LATE_PUTS: u32 = 16;

/// The first bytes of some memory. The kernel reads them, so that no watchpoint is hit, and memory that is gone does no harm.
pub fn copy(memory: &Range<u64>) -> Option<Vec<u8>> {
    const WORD: usize = size_of::<usize>();
    let (start, len) = (memory.start as usize, (memory.end - memory.start).min(MAX_BYTES) as usize);
    let mut words = vec![0; (start % WORD + len).div_ceil(WORD)];
    read_words(start - start % WORD, &mut words).then(|| words.as_bytes()[start % WORD..][..len].into())
}

#[derive(Default)]
pub struct Epochs {
    /// The windows whose last synchronization was a fence, each with whether this rank has put since.
    fenced: FxHashMap<Handle, bool>,
    late_puts: u32,
}

impl Epochs {
    pub fn note(&mut self, record: &Record) {
        match record {
            Record::Sync(_, window, Sync::Fence) => _ = self.fenced.insert(*window, false),
            Record::Sync(_, window, _) | Record::Freed(window) => _ = self.fenced.remove(window),
            _ => {}
        }
    }

    /// Counts a put that is about to be issued, and tells whether that should wait a moment.
    pub fn is_put_late(&mut self, window: Handle) -> bool {
        let is_first = self.fenced.get_mut(&window).is_some_and(|has_put| !std::mem::replace(has_put, true));
        let is_late = is_first && self.late_puts < MAX_LATE_PUTS;
        self.late_puts += u32::from(is_late);
        is_late
    }

    /// Other ranks may store to a shared window, in an order that the journals do not show.
    pub fn snapshot(&self, exposure: &Exposure) -> Option<Snapshot> {
        let Exposure { at, window, memory, base } = exposure.clone();
        (self.fenced.contains_key(&window) && at.routine.row() != Row::WinAllocateShared).then_some(())?;
        Some(Snapshot { window, displacement: memory.start - base, bytes: copy(&memory)?, memory })
    }
}

/// A window at the start of an interval.
pub struct Snapshot {
    window: Handle,
    memory: Range<u64>,
    displacement: u64,
    bytes: Vec<u8>,
}

impl Snapshot {
    pub fn changes(self) -> Vec<Observed> {
        let Some(now) = copy(&self.memory).filter(|now| *now != self.bytes) else { return Vec::new() };
        let next =
            |from: usize, differs: bool| (from..now.len()).find(|&it| (now[it] != self.bytes[it]) == differs);
        let stretch = |from| next(from, true).map(|start| start..next(start, false).unwrap_or(now.len()));
        let changes = std::iter::successors(stretch(0), |last| stretch(last.end)).take(MAX_CHANGES);
        let shifted =
            |it: Range<usize>| self.displacement + it.start as u64..self.displacement + it.end as u64;
        changes.map(|it| Observed::Change { window: self.window, bytes: shifted(it) }).collect()
    }
}
