//! A queue of events by time.
//!
//! Most events are added in the order of their times, or in a few such sequences, as when each is a route's latency ahead.
//! Those are kept in sorted runs, which cost no search and lie together in memory. The rest go into a heap.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use slab::Slab;

/// Events less than this many seconds after the earliest happen together with it.
const RESOLUTION: f64 = 1e-9;

const MAX_RUNS: usize = 8;

/// An item's time, and its serial number. Times are never negative, so their bits are in their order.
type Key = (u64, u64);

pub fn has_come(time: f64, now: f64) -> bool {
    time <= now || time - now < RESOLUTION
}

/// Items of equal time leave it in the order in which they came.
#[derive(Clone)]
pub struct EventQueue<T> {
    runs: Vec<VecDeque<(Key, T)>>,
    /// The other items' keys, with their places in `items`.
    heap: BinaryHeap<Reverse<(Key, usize)>>,
    items: Slab<T>,
    added: u64,
}

impl<T> EventQueue<T> {
    pub fn add(&mut self, time: f64, item: T) {
        self.added += 1;
        let key = (time.to_bits(), self.added);
        let last = |run: &VecDeque<(Key, T)>| run.back().map(|it| it.0);
        let count = self.runs.len();
        match self.runs.iter_mut().filter(|run| last(run) < Some(key)).max_by_key(|run| last(run)) {
            Some(run) => run.push_back((key, item)),
            None if count < MAX_RUNS => self.runs.push([(key, item)].into()),
            None => self.heap.push(Reverse((key, self.items.insert(item)))),
        }
    }

    /// The earliest item's key, and its run if it is in one.
    fn find_first(&self) -> Option<(Key, Option<usize>)> {
        let fronts = (0..).zip(&self.runs).filter_map(|(number, run)| Some((run.front()?.0, Some(number))));
        fronts.chain(self.heap.peek().map(|&Reverse((key, _))| (key, None))).min_by_key(|it| it.0)
    }

    /// The earliest item, and its time.
    pub fn first(&self) -> Option<(f64, &T)> {
        let ((time, _), run) = self.find_first()?;
        let item = match run {
            Some(run) => &self.runs[run][0].1,
            None => &self.items[self.heap.peek()?.0.1],
        };
        Some((f64::from_bits(time), item))
    }

    /// Takes the earliest item, if its time has come by `now`.
    pub fn take_due(&mut self, now: f64) -> Option<(f64, T)> {
        let ((time, _), run) = self.find_first().filter(|it| has_come(f64::from_bits(it.0.0), now))?;
        let item = match run {
            Some(run) => self.runs[run].pop_front()?.1,
            None => self.items.remove(self.heap.pop()?.0.1),
        };
        Some((f64::from_bits(time), item))
    }

    /// Takes the items that are chosen, in their order, each with its time.
    pub fn take_all(&mut self, mut is_chosen: impl FnMut(&T) -> bool) -> Vec<(f64, T)> {
        let in_heap = self.heap.drain().map(|Reverse((key, place))| (key, self.items.remove(place)));
        let mut all = Vec::from_iter(self.runs.drain(..).flatten().chain(in_heap));
        all.sort_by_key(|it| it.0);
        let chosen = all.extract_if(.., |it| is_chosen(&it.1));
        let chosen = chosen.map(|((time, _), item)| (f64::from_bits(time), item)).collect();
        self.runs.push(all.into());
        chosen
    }

    pub fn len(&self) -> usize {
        self.heap.len() + self.runs.iter().map(VecDeque::len).sum::<usize>()
    }
}

impl<T> Default for EventQueue<T> {
    fn default() -> Self {
        Self { runs: Vec::new(), heap: BinaryHeap::new(), items: Slab::new(), added: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::EventQueue;

    #[test]
    fn items_leave_as_from_a_sorted_list() {
        let (mut random, mut queue, mut list) =
            (fastrand::Rng::with_seed(1), EventQueue::default(), Vec::new());
        for item in 0..5000 {
            let time = f64::from(random.u8(..50));
            queue.add(time, item);
            list.insert(list.partition_point(|it: &(f64, u32)| it.0 <= time), (time, item));
            match random.u8(..100) {
                0 => assert_eq!(
                    queue.take_all(|it| it % 3 == 0),
                    Vec::from_iter(list.extract_if(.., |it| it.1 % 3 == 0))
                ),
                1..80 => assert_eq!(queue.take_due(f64::INFINITY), Some(list.remove(0))),
                _ => assert_eq!((queue.len(), queue.first()), (list.len(), Some((list[0].0, &list[0].1)))),
            }
        }
    }
}
