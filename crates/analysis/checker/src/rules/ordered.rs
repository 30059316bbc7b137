//! Runs the replay for the rules that need the happens-before order.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use tutti_journal::{CommId, Record};

use super::buffering::Buffering;
use super::conflicts::{Conflicts, Event, Exposures};
use super::wildcards::Wildcards;
use crate::context::Context;
use crate::replay::{Latch, Observer, Replay, Step, StepBuilder, VectorClock};

/// How many steps are gathered before the replay goes on, since it looks at every process each time.
const BATCH: usize = 1024;

#[derive(Default)]
pub struct Ordered {
    pub builder: StepBuilder,
    exposures: Exposures,
    replay: Replay<Event>,
    gathered: usize,
    rules: Rules,
}

#[derive(Default)]
struct Rules {
    buffering: Buffering,
    wildcards: Wildcards,
    conflicts: Conflicts,
}

impl Ordered {
    pub fn record(
        &mut self,
        cx: &mut Context,
        process: usize,
        record: &Record,
        collective: Option<Rc<Latch>>,
    ) {
        // An epoch's accesses are complete before its end is signalled to others.
        let event = self.rules.conflicts.event(cx, process, record).map(Step::Event);
        let mut steps = self.builder.steps((process, &cx.all[process]), record, collective);
        // A buffer is read before others learn of the operation, and written after this process has learnt of them.
        let place = if let Record::Completed(..) = record { steps.len() } else { 0 };
        steps.splice(place..place, self.exposures.uses(cx, process, record).into_iter().map(Step::Event));
        for step in event.into_iter().chain(steps) {
            self.replay.push(process, step);
            self.gathered += 1;
        }
        if self.gathered >= BATCH {
            self.gathered = 0;
            self.replay.run(cx.all, false, &mut (&mut self.rules, cx));
        }
    }

    pub fn finish(&mut self, cx: &mut Context, out_of_step: &FxHashSet<CommId>) {
        self.replay.run(cx.all, true, &mut (&mut self.rules, &mut *cx));
        self.rules.buffering.finish(cx, out_of_step);
        self.rules.conflicts.finish(cx);
    }
}

impl Observer<Event> for (&mut Rules, &mut Context<'_>) {
    fn step(&mut self, process: usize, clock: &mut VectorClock, step: Step<Event>) {
        let (rules, cx) = self;
        match step {
            Step::Start(operation) => rules.wildcards.start(operation),
            Step::Finish(finish) => _ = rules.wildcards.finish(cx, clock, &finish),
            Step::Event(event) => rules.conflicts.apply(cx, process, clock, event),
            Step::Signal(_) | Step::Await(..) => {}
        }
    }

    fn cycle(&mut self, steps: &[&Step<Event>]) {
        self.0.buffering.cycle(self.1, &self.0.wildcards, steps);
    }
}
