//! The coordinator's loop, between the model and the ranks' mailboxes.

use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crate::platform::Platform;
use rustc_hash::FxHashSet;
use tutti_sim_protocol::{Reply, SimulationMemory, Waiter};

use crate::model::Model;
use crate::rank::State;
use crate::report::{Report, Seconds};
use crate::{Placement, Tolerance};

/// How often to check whether ranks that have finished with MPI have come back or exited.
const CHECK_INTERVAL: Duration = Duration::from_millis(2);

/// The least time between two lines of progress.
const PROGRESS: Duration = Duration::from_secs(2);

struct Coordinator<'a> {
    model: Model<'a>,
    memory: &'a SimulationMemory,
    waiter: Waiter,
    /// Whether every process of the job is gone.
    has_ended: &'a AtomicBool,
    /// The ranks that run.
    round: Vec<u32>,
    /// Those of them whose processes have ended, in a job that goes on.
    dead: FxHashSet<u32>,
    /// The ranks that want to start another session.
    returning: Vec<u32>,
    hand_offs: u64,
    began: Instant,
    /// When to show progress next, if on a terminal.
    next_line: Option<Duration>,
}

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Runs until the job has ended.
pub fn coordinate(
    platform: &Platform,
    placement: &Placement,
    tolerance: Tolerance,
    memory: &SimulationMemory,
    has_ended: &AtomicBool,
) -> Option<Report> {
    let mut coordinator = Coordinator {
        model: Model::new(platform, placement),
        memory,
        waiter: Waiter::default(),
        has_ended,
        round: (0..placement.ranks()).collect(),
        dead: FxHashSet::default(),
        returning: Vec::new(),
        hand_offs: 0,
        began: Instant::now(),
        next_line: stderr().is_terminal().then_some(PROGRESS),
    };
    coordinator.model.failures.tolerance = tolerance;
    coordinator.run().unwrap_or_else(|cause| {
        coordinator.abort(&cause.to_string());
        None
    })
}

impl Coordinator<'_> {
    fn run(&mut self) -> Outcome<Option<Report>> {
        loop {
            let had_ended = self.has_ended.load(Relaxed);
            self.show_progress();
            if !self.memory.await_round(&mut self.waiter) {
                if !self.excuse_dead() && had_ended {
                    return Ok(None);
                }
                continue;
            }
            self.round.sort_unstable();
            for rank in self.round.drain(..) {
                match self.dead.remove(&rank) {
                    true => self.model.kill(rank, None, 0.0),
                    false => self.model.add_requests(rank, self.memory.read(rank)?),
                }
            }
            self.returning.extend(self.memory.take_rejoining());
            self.returning.retain(|&rank| !self.model.rejoin(rank));
            let replies = self.model.next_round()?;
            if !replies.is_empty() || !self.returning.is_empty() {
                self.release(replies)?;
                continue;
            }
            if self.kill_waiting_dead() {
                continue;
            }
            let has_left = |rank: u32| matches!(self.model.ranks[rank as usize].state, State::Left);
            let mut ranks = (0..self.model.placement.ranks()).filter(|&rank| !self.model.is_dead(rank));
            if had_ended {
                let has_finished = ranks.clone().next().is_some() && ranks.all(has_left);
                return Ok(has_finished.then(|| Report::new(&self.model, self.hand_offs)));
            }
            // A rank that has left may yet come back, and be what the others wait for.
            if !ranks.clone().all(has_left) && !ranks.any(|rank| has_left(rank) && self.memory.is_alive(rank))
            {
                // They tell the launcher what they wait for, and that ends the job.
                let replies = self.model.stand_still();
                return self.release(replies).map(|()| None);
            }
            thread::park_timeout(CHECK_INTERVAL);
        }
    }

    /// Has the round end without the ranks that have died in it, if the job goes on. Returns whether there are any.
    fn excuse_dead(&mut self) -> bool {
        let (before, ranks) = (self.dead.len(), self.round.len() as u32);
        if self.model.failures.tolerance.survives_deaths {
            self.dead.extend(self.round.iter().filter(|&&rank| self.memory.submit_for_dead(rank, ranks)));
        }
        self.dead.len() > before
    }

    /// The same for the ranks that have been killed while they waited, once nothing else can happen.
    fn kill_waiting_dead(&mut self) -> bool {
        let is_dead = |&rank: &u32| {
            self.model.failures.tolerance.survives_deaths
                && matches!(self.model.ranks[rank as usize].state, State::Paused(_))
                && !self.memory.is_alive(rank)
        };
        let dead = Vec::from_iter((0..self.model.placement.ranks()).filter(is_dead));
        dead.iter().for_each(|&rank| self.model.kill(rank, None, 0.0));
        !dead.is_empty()
    }

    fn release(&mut self, replies: Vec<(u32, Reply)>) -> Outcome<()> {
        self.memory.begin_round(replies.len() as u32);
        for (rank, reply) in replies {
            self.memory.write(rank, &reply)?;
            self.memory.release(rank);
            self.round.push(rank);
            self.hand_offs += 1;
        }
        Ok(())
    }

    /// Says why the simulation cannot go on, and has a rank end the job.
    fn abort(&mut self, cause: &str) {
        _ = writeln!(stderr(), "mpiexec: {cause}");
        let can_abort =
            |&rank: &u32| !self.model.ranks[rank as usize].is_leaving && self.memory.is_alive(rank);
        if let Some(rank) = (0..self.model.placement.ranks()).find(can_abort) {
            _ = self.release(vec![(rank, Reply::Abort("the simulation cannot go on".into()))]);
        }
    }

    /// Whole lines, ever more rarely, since the program's own output goes to the same terminal.
    fn show_progress(&mut self) {
        let elapsed = self.next_line.and_then(|next| Some(self.began.elapsed()).filter(|&it| it >= next));
        let Some(elapsed) = elapsed else { return };
        self.next_line = Some(elapsed + PROGRESS.max(elapsed / 4));
        let (real, time, messages) = (elapsed.as_secs(), Seconds(self.model.now), self.model.messages);
        let running = match self.round[..] {
            [rank] => format!("; rank {rank} is running"),
            _ => String::new(),
        };
        let line = format!("after {real} s, {time} and {messages} messages are simulated{running}");
        _ = writeln!(stderr(), "mpiexec: {line}");
    }
}
