//! The call sites of a profile. To find one takes as long as dozens of short calls, so those are sampled by their time.

use rustc_hash::FxHashMap;
use tutti_journal::{At, Routine};
use tutti_site::{Place, Site};
use tutti_transport::Transport;

use super::Recorder;

/// The ticks that a long call takes at least, and that one sample of short ones stands for: some 20 µs.
const INTERVAL: u64 = 50_000;

/// How many of the first calls are located however short they are, so that a small job's profile is exact.
const FIRST_CALLS: u32 = 1000;

pub struct Sampler {
    is_on: bool,
    first_calls: u32,
    /// By routine, the ticks of the short calls since the last sample.
    pending: Vec<u64>,
    /// The journal's counter for each site and routine.
    counters: FxHashMap<(u32, Routine), usize>,
}

impl Sampler {
    pub fn new(is_on: bool) -> Self {
        Self {
            is_on,
            first_calls: FIRST_CALLS,
            pending: vec![0; Routine::COUNT],
            counters: FxHashMap::default(),
        }
    }

    /// The ticks that a call's site is to be charged with, if any.
    #[inline(always)]
    pub fn sample(&mut self, routine: Routine, ticks: u64) -> Option<u64> {
        if ticks >= INTERVAL || self.first_calls > 0 {
            self.first_calls = self.first_calls.saturating_sub(1);
            return (self.is_on && ticks > 0).then_some(ticks);
        }
        let pending = &mut self.pending[usize::from(routine.0)];
        *pending += ticks;
        (*pending >= INTERVAL).then(|| std::mem::take(pending)).filter(|_| self.is_on)
    }
}

impl Recorder {
    /// Charges the site of the call that this thread is in, which it fills in.
    pub(super) fn charge_site(&mut self, at: &mut At, script: Option<Place>, ticks: u64) {
        at.site = match script {
            _ if at.site > 0 => at.site,
            Some(place) => self.output.locate_in_script(place),
            None => self.output.number_site(Site::here()),
        };
        let next = self.sampler.counters.len();
        let counter = *self.sampler.counters.entry((at.site, at.routine)).or_insert(next);
        self.output.writer.charge_site(counter, at, ticks);
        if !self.process.is_simulated && self.process.engine().transport().policy().spins == 0 {
            self.output.writer.note_shared_cores();
        }
    }
}
