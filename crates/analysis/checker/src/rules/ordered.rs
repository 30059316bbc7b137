//! Runs the replay for the rules that must know what had to happen before what.

use std::rc::Rc;

use tutti_journal::Record;

use super::buffering::Buffering;
use super::conflicts::{Conflicts, Event};
use super::wildcards::Wildcards;
use crate::context::Context;
use crate::replay::{Clock, Gate, Observer, Replay, Script, Step};

/// How many steps are gathered before the replay goes on, since it looks at every process each time.
const BATCH: usize = 1024;

#[derive(Default)]
pub struct Ordered {
    pub script: Script,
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
    pub fn record(&mut self, cx: &mut Context, process: usize, record: &Record, meeting: Option<Rc<Gate>>) {
        // An epoch's accesses are complete before others hear of its end.
        let event = self.rules.conflicts.event(cx, process, record).map(Step::Event);
        for step in event.into_iter().chain(self.script.steps((process, &cx.all[process]), record, meeting)) {
            self.replay.push(process, step);
            self.gathered += 1;
        }
        if self.gathered >= BATCH {
            self.gathered = 0;
            self.replay.run(cx.all, false, &mut (&mut self.rules, cx));
        }
    }

    pub fn finish(&mut self, cx: &mut Context) {
        self.replay.run(cx.all, true, &mut (&mut self.rules, &mut *cx));
        self.rules.buffering.finish(cx);
    }
}

impl Observer<Event> for (&mut Rules, &mut Context<'_>) {
    fn step(&mut self, process: usize, clock: &mut Clock, step: Step<Event>) {
        let (rules, cx) = self;
        match step {
            Step::Start(operation) => rules.wildcards.start(operation),
            Step::Finish(finish) => _ = rules.wildcards.finish(cx, clock, &finish),
            Step::Event(event) => rules.conflicts.happen(cx, process, clock, event),
            Step::Signal(_) | Step::Await(..) => {}
        }
    }

    fn circle(&mut self, steps: &[&Step<Event>]) {
        self.0.buffering.circle(self.1, &self.0.wildcards, steps);
    }
}
