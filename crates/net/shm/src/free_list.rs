//! The ranges of a segment that this process has given back, and may allocate again.

use std::ops::Range;

/// No two of them touch.
#[derive(Default)]
pub struct FreeList(Vec<Range<u64>>);

impl FreeList {
    /// The offset of `len` bytes, cut from the smallest range that has so many.
    pub fn take(&mut self, len: u64) -> Option<u64> {
        let size = |range: &Range<u64>| range.end - range.start;
        let best = self.0.iter_mut().filter(|range| size(range) >= len).min_by_key(|range| size(range))?;
        let offset = best.start;
        best.start += len;
        self.0.retain(|range| !range.is_empty());
        Some(offset)
    }

    /// Joins a range to those beside it, and keeps the whole unless `give_back` takes it.
    pub fn add(&mut self, range: Range<u64>, give_back: impl FnOnce(&Range<u64>) -> bool) {
        let adjacent = self.0.extract_if(.., |it| it.end == range.start || it.start == range.end);
        let whole = adjacent.fold(range.clone(), |a, b| a.start.min(b.start)..a.end.max(b.end));
        if !give_back(&whole) {
            self.0.push(whole);
        }
    }
}
