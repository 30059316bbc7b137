//! A quantity that changes in steps as time passes: a host's speed, a link's bandwidth or latency, or whether one is on.

use serde::{Deserialize, Serialize};

/// Times are in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// Each time, in rising order, with the value that holds from then on.
    pub changes: Vec<(f64, f64)>,
    /// Each change comes again this much later. It is above 0, and no less than the last time.
    pub period: Option<f64>,
}

impl Profile {
    /// The value at a time, unless that is before the first change, and the later time of the next change.
    pub fn at(&self, time: f64) -> (Option<f64>, f64) {
        let first = self.changes.first().map_or(f64::INFINITY, |change| change.0);
        if time < first {
            return (None, first);
        }
        let (shift, next_round) = self.period.map_or((0.0, f64::INFINITY), |period| {
            // The quotient may have been rounded across a whole number.
            let guess = ((time - first) / period).floor();
            let has_begun = |round: &f64| first + round * period <= time;
            let round = [guess + 1.0, guess].into_iter().find(has_begun).unwrap_or(guess - 1.0);
            (round * period, first + (round + 1.0) * period)
        });
        let next = self.changes.partition_point(|change| change.0 + shift <= time).max(1);
        let until = self.changes.get(next).map_or(next_round, |change| change.0 + shift);
        (Some(self.changes[next - 1].1), until.max(time.next_up()))
    }

    /// The spans from a time on, each as its start, its end and its value, which is `initial` before the first change.
    pub fn spans(&self, start: f64, initial: f64) -> impl Iterator<Item = (f64, f64, f64)> {
        let span = move |start: f64| {
            let (value, end) = start.is_finite().then(|| self.at(start))?;
            Some((start, end, value.unwrap_or(initial)))
        };
        std::iter::successors(span(start), move |&(_, end, _)| span(end))
    }

    /// The mean value between two times. It is that at the first if they are the same.
    pub fn mean(&self, start: f64, end: f64, initial: f64) -> f64 {
        if end <= start {
            return self.at(start).0.unwrap_or(initial);
        }
        let spans = self.spans(start, initial).take_while(|span| span.0 < end);
        spans.map(|(from, to, value)| value * (to.min(end) - from)).sum::<f64>() / (end - start)
    }

    /// Of a state: whether it is on at a time.
    pub fn is_on(&self, time: f64) -> bool {
        self.at(time).0 != Some(0.0)
    }

    /// Of a state: when it is first off, from a time on.
    pub fn next_off(&self, time: f64) -> Option<f64> {
        self.spans(time, 1.0).take(self.changes.len() + 2).find(|span| span.2 == 0.0).map(|span| span.0)
    }

    /// Of a speed: when work ends that would take so many seconds at the factor 1. That is infinite if it never does.
    pub fn finish(&self, mut start: f64, mut seconds: f64) -> f64 {
        while seconds > 0.0 && start.is_finite() {
            for (from, end, factor) in self.spans(start, 1.0).take(self.changes.len() + 1) {
                let done = if factor > 0.0 { factor * (end - from) } else { 0.0 };
                if done >= seconds {
                    return from + seconds / factor;
                }
                (start, seconds) = (end, seconds - done);
            }
            if let Some(period) = self.period {
                // One round is left to the loop, so that work which ends with a round does not wait out its idle end.
                let each = self.sum_over_period(period);
                let rounds = ((seconds / each).ceil() - 1.0).max(0.0);
                (start, seconds) = (start + rounds * period, seconds - rounds * each);
            }
        }
        start
    }

    fn sum_over_period(&self, period: f64) -> f64 {
        let again = self.changes.first().map(|change| change.0 + period);
        let ends = self.changes.iter().skip(1).map(|change| change.0).chain(again);
        self.changes.iter().zip(ends).map(|(&(start, value), end)| value * (end - start)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::Profile;

    /// Against a table of the value in each whole second.
    #[test]
    fn values_and_ends_are_those_of_a_table() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut times: Vec<usize> = (0..random.usize(1..5)).map(|_| random.usize(..9)).collect();
            times.sort_unstable();
            let changes: Vec<_> = times.iter().map(|&time| (time, f64::from(random.u8(..3)))).collect();
            let period = random.bool().then(|| (times[times.len() - 1] + random.usize(..3)).max(1));
            let mut table = [1.0; 1000];
            for shift in (0..1000).step_by(period.unwrap_or(1000)) {
                changes.iter().for_each(|&(time, value)| table[(time + shift).min(1000)..].fill(value));
            }
            let profile = Profile {
                changes: changes.iter().map(|&(time, value)| (time as f64, value)).collect(),
                period: period.map(|period| period as f64),
            };
            let (start, work) = (random.usize(..40), f64::from(random.u8(1..60)));
            assert_eq!(profile.at(start as f64).0.unwrap_or(1.0), table[start], "seed {seed}");
            let off = (start..1000).find(|&time| table[time] == 0.0);
            assert_eq!(profile.next_off(start as f64), off.map(|time| time as f64), "seed {seed}");
            let mean = table[start..start + 8].iter().sum::<f64>() / 8.0;
            assert_eq!(profile.mean(start as f64, start as f64 + 8.0, 1.0), mean, "seed {seed}");
            let mut left = work;
            let end = (start..1000).find_map(|time| {
                left -= table[time];
                (left <= 0.0).then(|| time as f64 + 1.0 + left / table[time])
            });
            assert_eq!(profile.finish(start as f64, work), end.unwrap_or(f64::INFINITY), "seed {seed}");
        }
    }

    #[test]
    fn rounding_neither_repeats_nor_skips_a_change() {
        let profile = Profile { changes: vec![(0.1, 0.0), (0.2, 1.0)], period: Some(0.3) };
        let values = profile.spans(0.1, 1.0).map(|span| span.2);
        assert!(values.take(10_000).eq([0.0, 1.0].into_iter().cycle().take(10_000)));
    }
}
