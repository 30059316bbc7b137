//! Keeping the beginning and the end of a job in full, whatever order its events come in.

/// Holds every item that starts before its gap or ends after it, and at most `limit` in the end.
pub struct HeadAndTail<T> {
    limit: usize,
    /// With their starts and ends.
    items: Vec<([u64; 2], T)>,
    gap: Option<[u64; 2]>,
}

fn is_outside(gap: Option<[u64; 2]>, [start, end]: [u64; 2]) -> bool {
    gap.is_none_or(|[from, to]| start < from || end > to)
}

impl<T> HeadAndTail<T> {
    pub fn new(limit: usize) -> Self {
        Self { limit, items: Vec::new(), gap: None }
    }

    pub fn add(&mut self, span: [u64; 2], item: impl FnOnce() -> T) {
        if is_outside(self.gap, span) {
            self.items.push((span, item()));
        }
        if self.items.len() > self.limit + self.limit / 4 {
            self.widen();
        }
    }

    /// The items in the order of their starts, and the gap if any are missing.
    pub fn finish(mut self) -> (impl Iterator<Item = T>, Option<[u64; 2]>) {
        if self.items.len() > self.limit {
            self.widen();
        }
        self.items.sort_unstable_by_key(|(span, _)| *span);
        (self.items.into_iter().map(|(_, item)| item), self.gap)
    }

    /// Leaves half of the limit on each side.
    fn widen(&mut self) {
        let nth = |side: usize, place: usize| {
            *Vec::from_iter(self.items.iter().map(|(span, _)| span[side])).select_nth_unstable(place).1
        };
        let (from, to) = (nth(0, self.limit / 2), nth(1, self.items.len() - 1 - self.limit / 2));
        let gap = Some(self.gap.map_or([from, to], |old| [old[0].min(from), old[1].max(to)]));
        self.items.retain(|(span, _)| is_outside(gap, *span));
        self.gap = gap;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_exactly_what_lies_outside_its_gap() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (limit, period, longest) = (random.usize(2..60), random.u64(1..2000), random.u64(1..50));
            let mut spans = Vec::from_iter((0..random.usize(..400)).map(|_| {
                let start = random.u64(..period);
                [start, start + random.u64(..longest)]
            }));
            if random.bool() {
                spans.sort();
            }
            let mut ends = HeadAndTail::new(limit);
            for &span in &spans {
                ends.add(span, || span);
                assert!(ends.items.len() <= limit + limit / 4, "seed {seed}");
            }
            let (kept, gap) = ends.finish();
            assert_eq!(gap.is_some(), spans.len() > limit, "seed {seed}");
            spans.retain(|&span| is_outside(gap, span));
            spans.sort();
            assert_eq!(Vec::from_iter(kept), spans, "seed {seed}");
            assert!(spans.len() <= limit, "seed {seed}");
        }
    }
}
