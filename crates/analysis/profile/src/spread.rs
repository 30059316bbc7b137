//! How a time differs between the ranks.

use std::fmt;

use serde::Serialize;
use tutti_journal::Process;

/// A process, as a report names it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Rank {
    job: u32,
    rank: u32,
}

impl From<&Process> for Rank {
    fn from(process: &Process) -> Self {
        Self { job: process.job, rank: process.id.rank }
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { job: 0, rank } => write!(f, "{rank}"),
            Self { job, rank } => write!(f, "{job}:{rank}"),
        }
    }
}

/// Accumulates one time from each process.
#[derive(Default)]
pub struct Accumulator {
    processes: usize,
    sum: u128,
    least: Option<u64>,
    most: (u64, Rank),
}

impl Accumulator {
    pub fn add(&mut self, rank: Rank, time: u64) {
        // Of equals the lowest rank is named, whichever has ended first.
        if self.processes == 0 || time > self.most.0 || time == self.most.0 && rank < self.most.1 {
            self.most = (time, rank);
        }
        self.least = Some(self.least.map_or(time, |least| least.min(time)));
        self.processes += 1;
        self.sum += u128::from(time);
    }

    /// Those of all `processes` that have added nothing count as 0.
    pub fn spread(&self, processes: usize) -> Spread {
        let (mean, most) = (self.sum as f64 / processes as f64, self.most.0 as f64);
        Spread {
            mean_seconds: mean / 1e9,
            least_seconds: self.least.filter(|_| self.processes == processes).unwrap_or(0) as f64 / 1e9,
            most_seconds: most / 1e9,
            most_in: self.most.1,
            imbalance: if self.sum == 0 { 1.0 } else { most / mean },
        }
    }
}

/// How a time differs between the ranks.
#[derive(Serialize)]
pub struct Spread {
    pub mean_seconds: f64,
    pub least_seconds: f64,
    pub most_seconds: f64,
    pub most_in: Rank,
    /// The most over the mean.
    pub imbalance: f64,
}
