//! Deciding that a job is deadlocked, in a way that rests on no timing.
//!
//! A round ends when every living rank has given a summary, however long that takes, and only then is the next one
//! asked for. A rank that is asked polls once more before it answers. So if two rounds in a row
//! are the same, there was a moment between them when all ranks waited, and each has since seen all that was in
//! shared memory by then. If the counts of frames also show the network to have been empty, nothing can ever happen.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The pause between two rounds.
const ROUND_PAUSE: Duration = Duration::from_millis(200);

/// How long a job may look deadlocked, despite an exemption, before a warning.
pub(crate) const WARN_AFTER: Duration = Duration::from_secs(10);

/// Why a job in which no rank can help another is not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exemption {
    /// Its user wants only a warning.
    Setting,
    /// A rank is being traced.
    Debugger,
    /// A rank has set a timer, whose handler may do anything.
    Timer,
    /// A rank has a generalized request, which even a signal handler may complete.
    GeneralizedRequest,
    /// A rank has threads that may call MPI.
    Threads,
    /// A rank does not wait but polls, and may stop when it likes.
    Polling,
}

/// A waiting rank's answer in each round.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The round that it answers. A rank's first summary is not asked for.
    pub round: Option<u64>,
    /// The name of its job.
    pub job: u64,
    /// A number that is the same in two summaries only if the rank has waited in between, and nothing has happened.
    pub state: u64,
    /// Whether its wait may end with no other rank's help, or detection is off.
    pub may_progress: bool,
    /// Its strongest exemption.
    pub exemption: Option<Exemption>,
    /// Whether it has threads that do not wait in MPI. At any thread level, each may open a session of its own.
    pub has_threads: bool,
    /// Whether it waits in a call that a new session of another rank could end.
    pub awaits_session: bool,
    /// The other jobs that may send to it.
    pub partners: Vec<u64>,
    /// For each job that it reaches over a network: the frames sent less those received, each times its [`weight`].
    pub balances: Vec<(u64, u64)>,
}

/// What a frame from one job and rank to another counts. Since that differs from pair to pair, one sum over all
/// ranks tells whether every pair's counts agree.
pub fn weight(from: (u64, u32), to: (u64, u32)) -> u64 {
    let mut hasher = DefaultHasher::new();
    (from, to).hash(&mut hasher);
    hasher.finish() | 1
}

/// What to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Ask every rank that has ever given a summary for that of this round.
    Ask(u64),
    /// Warn that the job has looked deadlocked for long.
    Warn(Exemption),
    /// No rank can ever go on.
    End,
}

/// Takes the summaries of ranks, which it knows by keys.
pub struct Detector<K> {
    round: u64,
    summaries: BTreeMap<K, Summary>,
    /// Those of the round before.
    earlier: BTreeMap<K, Summary>,
    next_round: Option<Duration>,
    /// Since when the rounds have been the same, and whether a warning has been given.
    stalled: Option<(Duration, bool)>,
}

impl<K> Default for Detector<K> {
    fn default() -> Self {
        Self {
            round: 0,
            summaries: BTreeMap::new(),
            earlier: BTreeMap::new(),
            next_round: None,
            stalled: None,
        }
    }
}

impl<K: Ord> Detector<K> {
    /// Takes a rank's summary.
    pub fn add(&mut self, rank: K, summary: Summary) {
        if summary.round.is_none_or(|round| round == self.round && self.next_round.is_none()) {
            self.summaries.insert(rank, summary);
        }
    }

    /// A rank has exited.
    pub fn forget(&mut self, rank: &K) {
        self.summaries.remove(rank);
    }

    /// When to call [`Self::step`] even if no summary comes.
    pub fn deadline(&self) -> Option<Duration> {
        self.next_round
    }

    /// What is due now, given how many ranks have not exited.
    pub fn step(&mut self, living: usize, now: Duration) -> Option<Step> {
        if let Some(due) = self.next_round {
            return (due <= now).then(|| {
                (self.round, self.next_round) = (self.round + 1, None);
                Step::Ask(self.round)
            });
        }
        if living == 0 || self.summaries.len() < living {
            return None;
        }
        self.next_round = Some(now + ROUND_PAUSE);
        let is_stalled = self.is_unchanged() && self.is_closed();
        self.earlier = mem::take(&mut self.summaries);
        if !is_stalled {
            self.stalled = None;
            return None;
        }
        let Some(exemption) = self.strongest_exemption() else {
            return Some(Step::End);
        };
        let (since, has_warned) = self.stalled.get_or_insert((now, false));
        (now - *since >= WARN_AFTER && !mem::replace(has_warned, true)).then_some(Step::Warn(exemption))
    }

    fn strongest_exemption(&self) -> Option<Exemption> {
        let summaries = || self.earlier.values();
        let may_join = summaries().any(|summary| summary.awaits_session)
            && summaries().any(|summary| summary.has_threads);
        summaries()
            .filter_map(|summary| summary.exemption)
            .chain(may_join.then_some(Exemption::Threads))
            .max()
    }

    fn is_unchanged(&self) -> bool {
        let repeats =
            |(new, old): (&Summary, &Summary)| *new == Summary { round: Some(self.round), ..old.clone() };
        self.summaries.keys().eq(self.earlier.keys())
            && self.summaries.values().zip(self.earlier.values()).all(repeats)
    }

    /// Whether nothing is under way, and nothing can come from outside.
    fn is_closed(&self) -> bool {
        let jobs: BTreeSet<u64> = self.summaries.values().map(|summary| summary.job).collect();
        let balances =
            self.summaries.values().flat_map(|summary| &summary.balances).filter(|it| jobs.contains(&it.0));
        self.summaries.values().all(|it| !it.may_progress && it.partners.iter().all(|job| jobs.contains(job)))
            && balances.fold(0, |sum: u64, &(_, balance)| sum.wrapping_add(balance)) == 0
    }
}
