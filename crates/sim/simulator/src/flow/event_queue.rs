//! A queue of events by time.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// Events less than this many seconds after the earliest happen together with it.
const RESOLUTION: f64 = 1e-9;

pub fn has_come(time: f64, now: f64) -> bool {
    time <= now || time - now < RESOLUTION
}

/// Items of equal time leave it in the order in which they came.
pub struct EventQueue<T> {
    heap: BinaryHeap<Entry<T>>,
    added: u64,
}

struct Entry<T> {
    time: f64,
    serial: u64,
    item: T,
}

impl<T> EventQueue<T> {
    pub fn add(&mut self, time: f64, item: T) {
        self.added += 1;
        self.heap.push(Entry { time, serial: self.added, item });
    }

    /// The earliest item, and its time.
    pub fn first(&self) -> Option<(f64, &T)> {
        self.heap.peek().map(|entry| (entry.time, &entry.item))
    }

    /// Takes the earliest item, if its time has come by `now`.
    pub fn take_due(&mut self, now: f64) -> Option<(f64, T)> {
        self.first().filter(|&(time, _)| has_come(time, now))?;
        self.heap.pop().map(|entry| (entry.time, entry.item))
    }

    pub fn len(&self) -> usize {
        self.heap.len()
    }
}

impl<T> Default for EventQueue<T> {
    fn default() -> Self {
        Self { heap: BinaryHeap::new(), added: 0 }
    }
}

impl<T> FromIterator<(f64, T)> for EventQueue<T> {
    fn from_iter<I: IntoIterator<Item = (f64, T)>>(items: I) -> Self {
        let entry = |(serial, (time, item))| Entry { time, serial, item };
        let heap: BinaryHeap<_> = (1..).zip(items).map(entry).collect();
        Self { added: heap.len() as u64, heap }
    }
}

impl<T> Ord for Entry<T> {
    /// The earliest is the greatest.
    fn cmp(&self, other: &Self) -> Ordering {
        other.time.total_cmp(&self.time).then(other.serial.cmp(&self.serial))
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.serial == other.serial
    }
}

impl<T> Eq for Entry<T> {}
