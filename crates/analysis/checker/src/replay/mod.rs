//! A replay of the job with the same matches, but on a library that buffers no send and lets nobody leave a collective
//! early. If processes then wait for each other in a cycle, one of them is released, as it must have been in the real run.
//!
//! The replay lags behind the journals, since a wait cannot be checked before the other side has been read.

mod builder;
mod clock;
mod latch;
mod step;

use std::collections::VecDeque;
use std::iter;

pub use builder::StepBuilder;
pub use clock::VectorClock;
pub use latch::Latch;
pub use step::{Envelope, Finish, Operation, Partner, Role, Step};
use tutti_journal::Processes;

/// How many steps of one process may wait. Beyond that, whatever blocks them is released.
const MAX_BACKLOG: usize = 1 << 17;

pub trait Observer<E> {
    /// A process has taken a step. All that it follows has been shown before.
    fn step(&mut self, process: usize, clock: &mut VectorClock, step: Step<E>);

    /// Each of these waits for the process of the next.
    fn cycle(&mut self, steps: &[&Step<E>]);
}

struct Backlog<E> {
    steps: VecDeque<Step<E>>,
    clock: VectorClock,
}

pub struct Replay<E> {
    /// By process.
    backlogs: Vec<Backlog<E>>,
}

impl<E> Default for Replay<E> {
    fn default() -> Self {
        Self { backlogs: Vec::new() }
    }
}

impl<E> Replay<E> {
    pub fn push(&mut self, process: usize, step: Step<E>) {
        let backlog = |owner| Backlog { steps: VecDeque::new(), clock: VectorClock::new(owner) };
        self.backlogs.extend((self.backlogs.len()..=process).map(backlog));
        self.backlogs[process].steps.push_back(step);
    }

    /// Goes as far as the steps so far allow. If they are all that there will be, it takes every one.
    pub fn run(&mut self, all: &Processes, is_over: bool, observer: &mut impl Observer<E>) {
        let limit = if is_over { 0 } else { MAX_BACKLOG };
        loop {
            self.take_ready(all, observer);
            let blockers = Vec::from_iter((0..self.backlogs.len()).map(|process| self.blocker(all, process)));
            let released = if let Some(cycle) = cycle(&blockers) {
                let next = |process: usize| &self.backlogs[process].steps[0];
                observer.cycle(&Vec::from_iter(cycle.iter().copied().map(next)));
                cycle.into_iter().min_by_key(|&process| next(process).sync_time())
            } else {
                let behind = self.backlogs.iter().position(|backlog| backlog.steps.len() > limit);
                iter::successors(behind, |&process| blockers[process]).last()
            };
            let Some(process) = released else { return };
            self.take(all, process, observer);
        }
    }

    fn take_ready(&mut self, all: &Processes, observer: &mut impl Observer<E>) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for process in 0..self.backlogs.len() {
                while self.backlogs[process].steps.front().is_some_and(Step::is_ready) {
                    self.take(all, process, observer);
                    has_moved = true;
                }
            }
        }
    }

    /// The process that one waits for, if that waits too.
    fn blocker(&self, all: &Processes, process: usize) -> Option<usize> {
        let blocker = all.find(self.backlogs[process].steps.front()?.latch()?.awaited()?)?;
        self.backlogs.get(blocker)?.steps.front().map(|_| blocker)
    }

    fn take(&mut self, all: &Processes, process: usize, observer: &mut impl Observer<E>) {
        let Backlog { steps, clock } = &mut self.backlogs[process];
        let step = steps.pop_front().expect("the process waits");
        clock.advance();
        match &step {
            Step::Start(operation) => operation.latch.arrive(all[process].id, clock),
            Step::Signal(latch) => latch.arrive(all[process].id, clock),
            _ => {}
        }
        if let Some(time) = step.sync_time() {
            step.latch().and_then(Latch::clock).inspect(|known| clock.join(known));
            let is_untraceable =
                matches!(&step, Step::Finish(it) if matches!(it.partner.get(), Some(Partner::Untraceable)));
            if is_untraceable || !step.is_ready() {
                clock.observe(time);
            }
        }
        observer.step(process, clock, step);
    }
}

/// Some processes of which each is blocked by the next.
fn cycle(blockers: &[Option<usize>]) -> Option<Vec<usize>> {
    let chain = |start| iter::successors(Some(start), |&process: &usize| blockers[process]);
    let mut reached_from = vec![None; blockers.len()];
    let member = (0..blockers.len()).find_map(|start| {
        let known = chain(start).find(|&process| {
            let is_known = reached_from[process].is_some();
            reached_from[process].get_or_insert(start);
            is_known
        })?;
        (reached_from[known] == Some(start)).then_some(known)
    })?;
    Some(iter::once(member).chain(chain(member).skip(1).take_while(|&process| process != member)).collect())
}
