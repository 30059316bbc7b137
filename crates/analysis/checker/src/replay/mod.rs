//! The job once more, with the same matches, but on a library that buffers no send and lets nobody leave a collective
//! early. If processes then wait for each other in a circle, one of them is let go, as it must have been in the real run.
//!
//! The replay lags behind the journals, since a wait cannot be judged before the other side has told its part.

mod clock;
mod gate;
mod script;
mod step;

use std::collections::VecDeque;
use std::iter;

pub use clock::Clock;
pub use gate::Gate;
pub use script::Script;
pub use step::{Envelope, Finish, Operation, Partner, Role, Step};
use tutti_journal::Processes;

/// How many steps of one process may wait. Beyond that, whatever holds them up is let go.
const MAX_BACKLOG: usize = 1 << 17;

pub trait Observer<E> {
    /// A process has taken a step. All that it follows has been shown before.
    fn step(&mut self, process: usize, clock: &mut Clock, step: Step<E>);

    /// Each of these waits for the process of the next.
    fn circle(&mut self, steps: &[&Step<E>]);
}

struct Lane<E> {
    steps: VecDeque<Step<E>>,
    clock: Clock,
}

pub struct Replay<E> {
    /// By process.
    lanes: Vec<Lane<E>>,
}

impl<E> Default for Replay<E> {
    fn default() -> Self {
        Self { lanes: Vec::new() }
    }
}

impl<E> Replay<E> {
    pub fn push(&mut self, process: usize, step: Step<E>) {
        let lane = |owner| Lane { steps: VecDeque::new(), clock: Clock::new(owner) };
        self.lanes.extend((self.lanes.len()..=process).map(lane));
        self.lanes[process].steps.push_back(step);
    }

    /// Goes as far as the steps so far allow. If they are all that there will be, it takes every one.
    pub fn run(&mut self, all: &Processes, is_over: bool, observer: &mut impl Observer<E>) {
        let limit = if is_over { 0 } else { MAX_BACKLOG };
        loop {
            self.take_ready(all, observer);
            let holders = Vec::from_iter((0..self.lanes.len()).map(|process| self.holder(all, process)));
            let let_go = if let Some(circle) = circle(&holders) {
                let next = |process: usize| &self.lanes[process].steps[0];
                observer.circle(&Vec::from_iter(circle.iter().copied().map(next)));
                circle.into_iter().min_by_key(|&process| next(process).news())
            } else {
                let behind = self.lanes.iter().position(|lane| lane.steps.len() > limit);
                iter::successors(behind, |&process| holders[process]).last()
            };
            let Some(process) = let_go else { return };
            self.take(all, process, observer);
        }
    }

    fn take_ready(&mut self, all: &Processes, observer: &mut impl Observer<E>) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for process in 0..self.lanes.len() {
                while self.lanes[process].steps.front().is_some_and(Step::is_ready) {
                    self.take(all, process, observer);
                    has_moved = true;
                }
            }
        }
    }

    /// The process that one waits for, if that waits too.
    fn holder(&self, all: &Processes, process: usize) -> Option<usize> {
        let holder = all.find(self.lanes[process].steps.front()?.gate()?.awaited()?)?;
        self.lanes.get(holder)?.steps.front().map(|_| holder)
    }

    fn take(&mut self, all: &Processes, process: usize, observer: &mut impl Observer<E>) {
        let Lane { steps, clock } = &mut self.lanes[process];
        let step = steps.pop_front().expect("the process waits");
        clock.advance();
        match &step {
            Step::Start(operation) => operation.gate.arrive(all[process].id, clock),
            Step::Signal(gate) => gate.arrive(all[process].id, clock),
            _ => {}
        }
        if let Some(time) = step.news() {
            step.gate().and_then(Gate::clock).inspect(|known| clock.join(known));
            let is_untraceable =
                matches!(&step, Step::Finish(it) if matches!(it.partner.get(), Some(Partner::Untraceable)));
            if is_untraceable || !step.is_ready() {
                clock.overhear(time);
            }
        }
        observer.step(process, clock, step);
    }
}

/// Some processes of which each is held by the next.
fn circle(holders: &[Option<usize>]) -> Option<Vec<usize>> {
    let chain = |start| iter::successors(Some(start), |&process: &usize| holders[process]);
    let mut reached_from = vec![None; holders.len()];
    let member = (0..holders.len()).find_map(|start| {
        let known = chain(start).find(|&process| {
            let is_known = reached_from[process].is_some();
            reached_from[process].get_or_insert(start);
            is_known
        })?;
        (reached_from[known] == Some(start)).then_some(known)
    })?;
    Some(iter::once(member).chain(chain(member).skip(1).take_while(|&process| process != member)).collect())
}
