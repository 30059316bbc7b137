//! Telling a thread that does nothing but poll. It answers probes as if it waited, so that a job which is stuck in polls gets a
//! warning.

use std::cell::Cell;
use std::time::Duration;

use tutti_sys::{process_cpu_time, thread_cpu_time};
use tutti_transport::Transport;

use super::{Awaited, CHECK_INTERVAL};
use crate::{Process, lock};

/// So many polls go by between two looks at the clock, unless each takes longer than [`SLOW`].
const UNTIMED: u32 = 63;
const SLOW: Duration = Duration::from_millis(5);

/// A thread that uses more CPU time than this for each poll computes in between.
const BUSY_LOOP: Duration = Duration::from_micros(20);
/// One that sleeps for nine tenths of the time may use more, since waking up takes some.
const SLEEPING_LOOP: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(crate) struct Polling {
    /// How many more polls go by until the next look at the clock.
    untimed: Cell<u32>,
    /// How many there will have been by then, since the last sample.
    count: Cell<u32>,
    last: Cell<Sample>,
    /// Since when nothing else has happened.
    since: Cell<Duration>,
}

#[derive(Clone, Copy, Default)]
struct Sample {
    time: Duration,
    thread: usize,
    cpu_time: Duration,
    /// That of the other threads, which may be computing what this one waits for.
    others_cpu_time: Duration,
    activity: u64,
}

impl Process {
    /// Counts a poll that has found nothing.
    #[inline(always)]
    pub(crate) fn count_poll(&self, awaited: impl Fn() -> Vec<Awaited>) {
        let untimed = &self.deadlock.polling.untimed;
        match untimed.get().checked_sub(1) {
            Some(left) => untimed.set(left),
            None => self.time_polls(&awaited),
        }
    }

    #[cold]
    #[inline(never)]
    fn time_polls(&self, awaited: &dyn Fn() -> Vec<Awaited>) {
        let (polling, time) = (&self.deadlock.polling, self.engine().transport().now());
        let (last, polls) = (polling.last.get(), polling.count.get().max(1));
        let elapsed = time.saturating_sub(last.time);
        let untimed = if elapsed < SLOW * polls { UNTIMED } else { 1 };
        polling.untimed.set(untimed);
        if elapsed < CHECK_INTERVAL {
            return polling.count.set(polls + untimed + 1);
        }
        polling.count.set(untimed + 1);
        let activity = self.engines(|engine| engine.activity()).sum();
        let cpu_time = thread_cpu_time();
        let others_cpu_time = process_cpu_time().saturating_sub(cpu_time);
        let now = Sample { time, thread: lock::thread_id(), cpu_time, others_cpu_time, activity };
        polling.last.set(now);
        let used = now.cpu_time.saturating_sub(last.cpu_time);
        let only_polls = used < BUSY_LOOP * polls || used < (SLEEPING_LOOP * polls).min(elapsed / 10);
        let others_idle = now.others_cpu_time.saturating_sub(last.others_cpu_time) < elapsed / 10;
        if only_polls && others_idle && (now.thread, now.activity) == (last.thread, last.activity) {
            self.take_part(polling.since.get(), true, awaited);
        } else {
            polling.since.set(time);
        }
    }
}
