//! What the coordinator knows of one rank.

use tutti_sim_protocol::{Notice, Pause};
use tutti_transport::simulated::MatchKey;

use crate::collective::CollectiveState;
use crate::cores::Core;

#[derive(Default)]
pub enum State {
    /// It runs, is about to, or has run ahead of the present.
    #[default]
    Running,
    Paused(Pause),
    /// It has finished with MPI, though it may start another session.
    Left,
    /// It has died, in a job that goes on.
    Dead,
}

/// A message that a rank has not seen yet.
pub struct Announced {
    pub from: u32,
    pub serial: u32,
    pub key: MatchKey,
}

#[derive(Default)]
pub struct Rank {
    pub state: State,
    /// Whether its last request was to leave, which may still lie ahead. It then awaits no reply.
    pub is_leaving: bool,
    pub notices: Vec<Notice>,
    /// The messages among the notices that have not been compared with its receives.
    pub announced: Vec<Announced>,
    /// Whether something has come that it must handle.
    pub must_wake: bool,
    /// How many messages and FINs are among the notices.
    pub completions: usize,
    /// The latest, by its number, of the expected messages that have come. It waits for any earlier quiet one.
    pub last_expected: u64,
    pub collective: CollectiveState,
    /// How often it has been woken, which tells a stale alarm.
    pub wakeups: u64,
    /// How many times in a row it has polled a window, with no message in between.
    pub window_polls: u32,
    /// How many transfers from it or to it are under way.
    pub transfers: u32,
    /// The seconds that it has computed, and has waited with a transfer under way.
    pub computed: f64,
    pub transferred: f64,
    /// The seconds that it has waited in all.
    pub idle: f64,
    pub core: Core,
    /// When `transferred` and `idle` were last brought up to date.
    counted: f64,
}

impl Rank {
    /// Call this before `state` or `transfers` changes.
    pub fn count_time(&mut self, now: f64) {
        if let State::Paused(pause) = &self.state {
            let waited = (now - self.counted.max(pause.busy_until)).max(0.0);
            self.idle += waited;
            self.transferred += if self.transfers > 0 { waited } else { 0.0 };
        }
        self.counted = now;
    }
}
