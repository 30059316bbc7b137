//! What the program does between two calls, for a trace that can be replayed.

use tutti_journal::Record;
use tutti_objects::virtual_clock;
use tutti_sys::{real_time, thread_cpu_time, thread_sleeps};

use super::Recorder;

/// A thread that has been off its core for less than so many seconds is not asked why.
const LEAST_SLEEP: f64 = 20e-6;

/// A thread's clocks, in seconds.
#[derive(Clone, Copy)]
struct Reading {
    elapsed: f64,
    computed: f64,
}

impl Reading {
    fn now() -> Self {
        match virtual_clock() {
            Some(clock) => Self { elapsed: clock.now(), computed: clock.computed() },
            None => Self { elapsed: real_time().as_secs_f64(), computed: thread_cpu_time().as_secs_f64() },
        }
    }
}

pub struct Intervals {
    /// The thread that has last left a call, its clocks then, and how often it had slept.
    start: Option<(u32, Reading, u64)>,
    /// The CPU time that an empty interval takes.
    overhead: f64,
}

impl Intervals {
    pub fn new() -> Self {
        let empty = |_| -Reading::now().computed + Reading::now().computed;
        Self { start: None, overhead: (0..8).map(empty).fold(f64::MAX, f64::min) }
    }

    fn begin(&mut self, thread: u32) {
        let sleeps = thread_sleeps();
        self.start = Some((thread, Reading::now(), sleeps));
    }

    /// The time in which the thread only waited for a core belongs to this machine, and is left out.
    fn end(&mut self, thread: u32) -> Option<Record> {
        let end = Reading::now();
        let (_, start, sleeps) = self.start.take().filter(|start| start.0 == thread)?;
        let computed = end.computed - start.computed;
        let idle = end.elapsed - start.elapsed - computed;
        let has_slept = virtual_clock().is_some() || idle > LEAST_SLEEP && thread_sleeps() > sleeps;
        let slept = if has_slept { idle.max(0.0) } else { 0.0 };
        let computed = virtual_clock().map_or(computed, |clock| clock.at_full_speed(start.elapsed, computed));
        Some(Record::Interval { computed: (computed - self.overhead).max(0.0), slept })
    }
}

impl Recorder {
    /// Comes last in a call.
    pub(super) fn start_stopwatch(&mut self) {
        if let Some(intervals) = &mut self.intervals {
            intervals.begin(self.threads.number());
        }
    }

    /// Comes first in a call.
    pub(super) fn stop_stopwatch(&mut self) {
        if let Some(record) = self.intervals.as_mut().and_then(|it| it.end(self.threads.number())) {
            self.output.write(&record);
        }
    }
}
