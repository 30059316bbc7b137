//! The start of a wait in a shard: it spins, then yields. Only the general routine sleeps, so only that meets deadlocks.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::yield_now;
use std::time::Duration;

use tutti_sys::monotonic_time;
use tutti_transport::{Policy, SHARDS, Transport};

use super::sync::pause;
use super::{Shard, ShardState, now};
use crate::lock;

/// So many nanoseconds apart, a thread that waits or tests in a shard makes progress for the rest of the process.
const HELP_INTERVAL: u64 = 50_000;

/// It looks at the clock once in so many spins, and helps once in so many yields whatever the time.
const SPINS_PER_LOOK: u32 = 32;
const YIELDS_PER_HELP: u32 = 8;

/// While spinning is in vain, as with more threads than cores, each wait spins half as long, but no less than this.
const LEAST_SPINS: u32 = 32;

/// A waiter pauses this long for each other one, so that together they take the lock no more often than one would.
const PAUSES_PER_WAITER: u32 = 8;

/// It is longer than a few threads take to have a time slice each.
const LATELY: Duration = Duration::from_millis(20);

/// How long one wait has been in vain.
#[derive(Default)]
struct Idle {
    spins: u32,
    yields: u32,
    /// When the last yield began and ended, until that has been noted.
    last_yield: Option<(Duration, Duration)>,
}

enum Next<R> {
    Spin(u32),
    Yield,
    Return(Option<R>),
}

impl Shard {
    /// Asks `ready`, and once more after making progress.
    #[inline]
    pub fn test<R>(&self, mut ready: impl FnMut(&mut ShardState) -> Option<R>) -> Option<R> {
        self.attend(now());
        let (value, shares_core) = self.with(|state| {
            let value = ready(state).or_else(|| (state.progress(), ready(state)).1);
            (value, state.engine.transport().policy().spins == 0)
        });
        if value.is_none() && shares_core {
            yield_now();
        }
        value
    }

    /// Makes progress until `ready` gives a value, or until it is time to sleep.
    #[inline]
    pub fn wait<R>(&self, mut ready: impl FnMut(&mut ShardState) -> Option<R>) -> Option<R> {
        self.attend(now());
        let at_once = self.with(|state| {
            let value = ready(state);
            state.waiters += u32::from(value.is_none());
            value
        });
        if at_once.is_some() {
            return at_once;
        }
        let (mut idle, mut spins) = (Idle::default(), 0);
        loop {
            match self.with(|state| idle.look(state, &mut ready)) {
                Next::Return(value) => return value,
                Next::Spin(pauses) => {
                    pause(pauses);
                    spins += pauses;
                    if spins >= SPINS_PER_LOOK {
                        spins = 0;
                        self.look_around();
                    }
                }
                Next::Yield => {
                    if !self.look_around() && idle.yields % YIELDS_PER_HELP == 0 {
                        self.help();
                    }
                    let before = monotonic_time();
                    yield_now();
                    idle.last_yield = Some((before, monotonic_time()));
                }
            }
        }
    }

    /// [`Self::attend`], for a thread that has nothing else to do.
    #[inline]
    fn look_around(&self) -> bool {
        let now = now();
        self.serve_others(now);
        self.attend(now)
    }

    /// Tells other threads that this one sees to the shard, and helps the rest of the process if that is due.
    #[inline]
    fn attend(&self, now: u64) -> bool {
        let is_due = now + HELP_INTERVAL >= self.attended_until.load(Relaxed);
        if is_due {
            self.attended_until.store(now + 2 * HELP_INTERVAL, Relaxed);
            self.help();
        }
        is_due
    }

    #[inline(never)]
    fn help(&self) {
        lock::if_free(|| self.process.get().progress_for(self));
    }
}

/// At least so many threads have lately waited or tested in shards.
#[cold]
fn busy_threads(state: &ShardState, now: Duration) -> u32 {
    let since = now.saturating_sub(LATELY).as_nanos() as u64;
    let attended = (1..=SHARDS).filter_map(Shard::get).filter(|it| it.attended_until.load(Relaxed) > since);
    attended.count() as u32 + state.waiters - 1
}

impl Idle {
    #[inline]
    fn look<R>(
        &mut self,
        state: &mut ShardState,
        ready: impl FnOnce(&mut ShardState) -> Option<R>,
    ) -> Next<R> {
        self.last_yield.take().inspect(|&(before, after)| state.yields.note(before, after));
        // With other waiters, what has moved may be theirs.
        if state.progress() && state.waiters == 1 {
            *self = Self::default();
        }
        let Policy { spins: most_spins, yields, .. } = *state.engine.transport().policy();
        let (value, spins) = (ready(state), state.spins.min(most_spins));
        let may_yield = || {
            let now = monotonic_time();
            // Where ranks or threads outnumber the cores, those that keep one are the job's own, and soon wait again.
            self.yields < yields
                && (most_spins == 0 || state.yields.allows(now) || busy_threads(state, now) > lock::cores())
        };
        if value.is_some() || self.spins >= spins && !may_yield() {
            state.waiters -= 1;
            state.spins =
                if value.is_some() && self.yields == 0 { most_spins } else { LEAST_SPINS.max(spins / 2) };
            Next::Return(value)
        } else if self.spins < spins {
            let pauses = 1 + (state.waiters - 1) * PAUSES_PER_WAITER;
            self.spins += pauses;
            Next::Spin(pauses)
        } else {
            self.yields += 1;
            Next::Yield
        }
    }
}
