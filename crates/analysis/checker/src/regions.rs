//! A set of buffers that can be searched by address.

use std::collections::BTreeMap;

use crate::elements::{Elements, Span};

/// How many buffers one search looks at.
const MAX_CANDIDATES: usize = 256;

/// Buffers are sorted by the logarithm of their length and then by their start, so that of each class only those need
/// be looked at that start a little before an address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    class: u32,
    start: i64,
    serial: u64,
}

pub struct Regions<T> {
    entries: BTreeMap<Key, (Span, Elements, T)>,
    serial: u64,
}

impl<T> Default for Regions<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), serial: 0 }
    }
}

impl<T> Regions<T> {
    /// An empty buffer is not kept.
    pub fn insert(&mut self, elements: Elements, value: T) -> Option<Key> {
        let span = elements.span()?;
        self.serial += 1;
        let class = span.end.abs_diff(span.start).checked_ilog2()?;
        let key = Key { class, start: span.start, serial: self.serial };
        self.entries.insert(key, (span, elements, value));
        Some(key)
    }

    /// It may be gone already.
    pub fn remove(&mut self, key: Key) {
        self.entries.remove(&key);
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Those whose spans meet that of `elements`, though their data may interleave.
    pub fn near(&self, elements: &Elements) -> impl Iterator<Item = (Key, &Elements, &T)> {
        let class_from = |class| {
            let (key, _) = self.entries.range(Key { class, start: i64::MIN, serial: 0 }..).next()?;
            Some(key.class)
        };
        let candidates = elements.span().into_iter().flat_map(move |Span { start, end }| {
            let classes = std::iter::successors(class_from(0), move |class| class_from(class + 1));
            let entries = classes.flat_map(move |class| {
                let earliest = start.saturating_sub_unsigned(u64::MAX >> (63 - class));
                self.entries
                    .range(Key { class, start: earliest, serial: 0 }..Key { class, start: end, serial: 0 })
            });
            entries.take(MAX_CANDIDATES).filter(move |(_, (span, ..))| span.end > start)
        });
        candidates.map(|(key, (_, elements, value))| (*key, elements, value))
    }
}
