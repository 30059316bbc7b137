//! A queue of events by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use slab::Slab;

/// Events less than this many seconds after the earliest happen together with it.
const RESOLUTION: f64 = 1e-9;

pub fn has_come(time: f64, now: f64) -> bool {
    time <= now || time - now < RESOLUTION
}

/// Items of equal time leave it in the order in which they came.
#[derive(Clone)]
pub struct EventQueue<T> {
    /// Each item's time, its serial number and its key. Times are never negative, so their bits are in their order.
    heap: BinaryHeap<Reverse<(u64, u64, usize)>>,
    items: Slab<T>,
    added: u64,
}

impl<T> EventQueue<T> {
    pub fn add(&mut self, time: f64, item: T) {
        self.added += 1;
        self.heap.push(Reverse((time.to_bits(), self.added, self.items.insert(item))));
    }

    /// The earliest item, and its time.
    pub fn first(&self) -> Option<(f64, &T)> {
        self.heap.peek().map(|&Reverse((time, _, key))| (f64::from_bits(time), &self.items[key]))
    }

    /// Takes the earliest item, if its time has come by `now`.
    pub fn take_due(&mut self, now: f64) -> Option<(f64, T)> {
        self.first().filter(|&(time, _)| has_come(time, now))?;
        self.heap.pop().map(|Reverse((time, _, key))| (f64::from_bits(time), self.items.remove(key)))
    }

    /// Takes the items that are chosen, in their order, each with its time.
    pub fn take_all(&mut self, mut is_chosen: impl FnMut(&T) -> bool) -> Vec<(f64, T)> {
        let mut entries = std::mem::take(&mut self.heap).into_vec();
        let mut chosen: Vec<_> = entries.extract_if(.., |entry| is_chosen(&self.items[entry.0.2])).collect();
        self.heap = entries.into();
        chosen.sort_unstable_by_key(|entry| entry.0);
        chosen
            .into_iter()
            .map(|Reverse((time, _, key))| (f64::from_bits(time), self.items.remove(key)))
            .collect()
    }

    pub fn len(&self) -> usize {
        self.heap.len()
    }
}

impl<T> Default for EventQueue<T> {
    fn default() -> Self {
        Self { heap: BinaryHeap::new(), items: Slab::new(), added: 0 }
    }
}
