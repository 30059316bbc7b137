//! The coordinator's loop, between the world and the ranks' mailboxes.

use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crate::platform::Platform;
use tutti_sim_protocol::{Hall, Patience, Reply};

use crate::Placement;
use crate::rank::State;
use crate::report::{Report, Seconds};
use crate::world::World;

/// How often to look whether ranks that have finished with MPI have come back or exited.
const LOOK: Duration = Duration::from_millis(2);

/// The least time between two lines of progress.
const PROGRESS: Duration = Duration::from_secs(2);

struct Coordinator<'a> {
    world: World<'a>,
    hall: &'a Hall,
    patience: Patience,
    /// Whether every process of the job is gone.
    has_ended: &'a AtomicBool,
    /// The ranks that run.
    round: Vec<u32>,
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
    hall: &Hall,
    has_ended: &AtomicBool,
) -> Option<Report> {
    let mut coordinator = Coordinator {
        world: World::new(platform, placement),
        hall,
        patience: Patience::default(),
        has_ended,
        round: (0..placement.ranks()).collect(),
        returning: Vec::new(),
        hand_offs: 0,
        began: Instant::now(),
        next_line: stderr().is_terminal().then_some(PROGRESS),
    };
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
            if !self.hall.await_round(&mut self.patience) {
                if had_ended {
                    return Ok(None);
                }
                continue;
            }
            self.round.sort_unstable();
            for rank in self.round.drain(..) {
                self.world.hear(rank, self.hall.read(rank)?);
            }
            self.returning.extend(self.hall.take_knocks());
            self.returning.retain(|&rank| !self.world.readmit(rank));
            let replies = self.world.next_round()?;
            if !replies.is_empty() || !self.returning.is_empty() {
                self.release(replies)?;
                continue;
            }
            let has_left = |rank: u32| matches!(self.world.ranks[rank as usize].state, State::Left);
            let mut ranks = 0..self.world.placement.ranks();
            if had_ended {
                return Ok(ranks.all(has_left).then(|| Report::new(&self.world, self.hand_offs)));
            }
            // A rank that has left may yet come back, and be what the others wait for.
            if !ranks.clone().all(has_left) && !ranks.any(|rank| has_left(rank) && self.hall.is_alive(rank)) {
                // They tell the launcher what they wait for, and that ends the job.
                let replies = self.world.stand_still();
                return self.release(replies).map(|()| None);
            }
            thread::park_timeout(LOOK);
        }
    }

    fn release(&mut self, replies: Vec<(u32, Reply)>) -> Outcome<()> {
        self.hall.begin_round(replies.len() as u32);
        for (rank, reply) in replies {
            self.hall.write(rank, &reply)?;
            self.hall.release(rank);
            self.round.push(rank);
            self.hand_offs += 1;
        }
        Ok(())
    }

    /// Says why the simulation cannot go on, and has a rank end the job.
    fn abort(&mut self, cause: &str) {
        _ = writeln!(stderr(), "mpiexec: {cause}");
        let can_abort = |&rank: &u32| !self.world.ranks[rank as usize].is_leaving && self.hall.is_alive(rank);
        if let Some(rank) = (0..self.world.placement.ranks()).find(can_abort) {
            _ = self.release(vec![(rank, Reply::Abort("the simulation cannot go on".into()))]);
        }
    }

    /// Whole lines, ever more rarely, since the program's own output goes to the same terminal.
    fn show_progress(&mut self) {
        let Some(elapsed) =
            self.next_line.and_then(|next| Some(self.began.elapsed()).filter(|&it| it >= next))
        else {
            return;
        };
        self.next_line = Some(elapsed + PROGRESS.max(elapsed / 4));
        let (real, time, messages) = (elapsed.as_secs(), Seconds(self.world.now), self.world.messages);
        let laggard = match self.round[..] {
            [rank] => format!("; rank {rank} is running"),
            _ => String::new(),
        };
        _ = writeln!(
            stderr(),
            "mpiexec: after {real} s, {time} and {messages} messages are simulated{laggard}"
        );
    }
}
