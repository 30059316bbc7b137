//! Each lane's time in each category of calls, by intervals that double as the job goes on.

use std::mem;

use crate::category::Category;

/// The least and the most intervals that a lane may be allowed.
const INTERVALS: [usize; 2] = [16, 8192];

pub type Interval = [f64; Category::NAMES.len()];

#[derive(Default)]
pub struct Lane {
    /// The number of its first interval. Number 0 starts at time 0.
    pub first: u64,
    pub intervals: Vec<Interval>,
}

impl Lane {
    fn interval(&mut self, number: u64) -> &mut Interval {
        if self.intervals.is_empty() {
            self.first = number;
        }
        let place = (number - self.first) as usize;
        if place >= self.intervals.len() {
            self.intervals.resize(place + 1, Interval::default());
        }
        &mut self.intervals[place]
    }

    fn halve(&mut self) {
        let Self { first, intervals } = mem::take(self);
        for (number, times) in (first..).zip(intervals) {
            self.interval(number / 2).iter_mut().zip(times).for_each(|(sum, time)| *sum += time);
        }
    }
}

pub struct Shares {
    /// For the intervals of all lanes.
    limit: usize,
    /// The logarithm of an interval's length.
    shift: u32,
    /// From the first start to the last end.
    pub span: Option<[u64; 2]>,
    pub lanes: Vec<Lane>,
}

impl Shares {
    pub fn new(limit: usize) -> Self {
        Self { limit, shift: 0, span: None, lanes: Vec::new() }
    }

    pub fn interval_length(&self) -> u64 {
        1 << self.shift
    }

    /// Spreads `busy` time evenly over a span that is not empty, and begins no sooner than the lane's last.
    pub fn add(&mut self, lane: usize, category: Category, [start, end]: [u64; 2], busy: u64) {
        let [first, last] = self.span.map_or([start, end], |[first, last]| [first.min(start), last.max(end)]);
        self.span = Some([first, last]);
        let allowed = (self.limit / self.lanes.len()).clamp(INTERVALS[0], INTERVALS[1]) as u64;
        while (last >> self.shift) - (first >> self.shift) >= allowed {
            self.shift += 1;
            self.lanes.iter_mut().for_each(Lane::halve);
        }
        let density = busy as f64 / (end - start) as f64;
        for number in start >> self.shift..=(end - 1) >> self.shift {
            let overlap = end.min((number + 1) << self.shift) - start.max(number << self.shift);
            self.lanes[lane].interval(number)[category as usize] += overlap as f64 * density;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_counting_each_nanosecond() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut shares, mut lanes) = (Shares::new(200), Vec::<Vec<Option<Category>>>::new());
            for _ in 0..random.usize(1..150) {
                if lanes.is_empty() || lanes.len() < 12 && random.u8(..10) == 0 {
                    lanes.push(vec![None; random.usize(..300)]);
                    shares.lanes.push(Lane::default());
                }
                let (lane, category) = (random.usize(..lanes.len()), [Category::File, Category::Message]);
                let (category, length) = (category[random.usize(..2)], random.usize(1..40));
                lanes[lane].extend(vec![None; random.usize(..20)]);
                let start = lanes[lane].len();
                lanes[lane].extend(vec![Some(category); length]);
                shares.add(lane, category, [start as u64, (start + length) as u64], length as u64);
                assert!(
                    shares.lanes.iter().map(|it| it.intervals.len()).sum::<usize>() <= 200,
                    "seed {seed}"
                );
            }
            let length = shares.interval_length() as usize;
            for (model, lane) in lanes.iter().zip(&shares.lanes) {
                for (number, moments) in model.chunks(length).enumerate() {
                    let mut expected = Interval::default();
                    moments.iter().flatten().for_each(|&category| expected[category as usize] += 1.0);
                    let got = number.checked_sub(lane.first as usize).and_then(|it| lane.intervals.get(it));
                    assert_eq!(got.copied().unwrap_or_default(), expected, "seed {seed}");
                }
            }
        }
    }
}
