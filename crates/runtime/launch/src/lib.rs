//! The launcher: it starts ranks, serves them PMI-1, carries their output and cleans up after them.
//!
//! On each host the work is done by a forked *agent* process, the parent of that host's ranks. Its *front end* is
//! `mpiexec`, or a program that spawns without one. Each watches the other through a socket, so whichever is
//! killed, the other ends the job. The agent is a process, not a thread, because it must outlive a
//! SIGKILL, adopt orphans and take signals, none of which a library may do inside a user's program.
//!
//! Agents form a tree, whose channels are the standard streams of `ssh`, or under a scheduler TCP. Above its root,
//! in the same process, is the *head*, which makes every decision. Orders go down and reports come up. A job on one host
//! is a tree of one agent, whose messages never become bytes.
//!
//! | Module | Job |
//! |---|---|
//! | `frontend` | Forks the agent, passes signals to it and waits for it |
//! | `protocol` | Orders and reports |
//! | `head` | Every job's course: where ranks go, when they are killed and who is blamed; deadlocks; published names |
//! | `agent` | One host's part: its ranks, their PMI requests, and the agents below it |
//! | `death_log` | How an agent tells its ranks who has died, in a fault-tolerant launch |
//! | `channel` | Orders and reports as bytes between two agents, with heartbeats |
//! | [`placement`] | Which host each rank goes to, and which CPUs |
//! | `start` | From a [`Launch`] to running processes: finding programs, pinning, and replacing their [`libraries`] |
//! | `stdio` | The ranks' standard streams |
//! | `options` | The values that options and spawn's info keys share: [`hints`], [`hosts`] |
//! | [`scheduler`] | The allocation of Slurm, PBS, LSF, Grid Engine or Flux that the front end is in |
//! | `places`, `signals` | The source lines of the ranks' calls; which signals mean what |
//!
//! This crate never knows MPI's calls, nor the syntax of a command line.

#![deny(unsafe_code)]

mod agent;
mod channel;
#[expect(unsafe_code)]
mod death_log;
#[expect(unsafe_code)]
mod frontend;
mod head;
mod options;
pub mod placement;
mod places;
mod protocol;
pub mod scheduler;
mod signals;
mod start;
mod stdio;

use std::ffi::OsString;
use std::io::PipeWriter;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use death_log::{DeathLog, Fate};
pub use frontend::{link_timeout, own_host, run, run_agent, spawn};
pub use head::deadlock::ReportFile;
pub use options::{hints, hosts, text_file};
pub use places::{LOCATE_FLAG, locate, locate_for_library, set_locator};
pub use protocol::{Processes, RankId};
pub use start::libraries;
pub use start::search::find_program;
pub use stdio::input::Readers;
pub use stdio::pattern::{Part, Pattern, parse_pattern};
pub use stdio::sinks::Output;
pub use tutti_pmi::{Host, Launch, Program};

/// The first argument with which `mpiexec` must call [`run_agent`], which takes the others.
pub const AGENT_FLAG: &str = "--agent";

/// What applies to a job and to every job that it spawns.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Where ranks go on their hosts.
    pub placement: placement::Placement,
    /// Whether to say on standard error where each rank is pinned.
    pub report_bindings: bool,
    /// The libraries to load in place of those that programs were built with, if any.
    pub drop_in: Option<libraries::DropIn>,
    /// The ranks of the first job that get standard input.
    pub readers: Readers,
    /// Whether a rank's standard error is the same stream as its standard output.
    pub merges_streams: bool,
    /// Where the ranks' output goes.
    pub output: Output,
    /// Whether the other ranks go on when one dies.
    pub is_fault_tolerant: bool,
    /// When to end jobs that still run.
    pub timeout: Option<Duration>,
    /// `MPI_UNIVERSE_SIZE`, if not the number of slots or ranks, whichever is greater.
    pub universe_size: Option<u32>,
    /// Where programs run that name no hosts. With none, they run here, with a slot for each CPU.
    pub hosts: Arc<[Host]>,
    /// The command that reaches a host, if not the scheduler's inside an allocation and `ssh` outside.
    pub ssh: Option<Vec<OsString>>,
    /// The variables that the user has set for all ranks by name. No host has its own say on these.
    pub explicit: Vec<OsString>,
    /// How many agents each agent starts at most. By default that is 32, or all if the launch is fault tolerant.
    pub fan_out: Option<u32>,
    /// Tutti's `mpiexec` on the other hosts, if not the one that is installed with this library or on their `PATH`.
    pub mpiexec: Option<PathBuf>,
    /// What the ranks are to record, if anything, and the pipe that takes it to [`tutti_journal::read`].
    pub journals: Option<(tutti_journal::Recording, Arc<PipeWriter>)>,
    /// Where to leave the last report on what the ranks wait for, besides printing it.
    pub deadlock_report: Option<ReportFile>,
    /// Who hears of the first job's processes.
    pub debugger: Option<Debugger>,
}

/// What the front end calls for a parallel debugger.
#[derive(Clone, Copy, Debug)]
pub struct Debugger {
    /// Whether the ranks wait in `MPI_Init` until `started` has returned.
    pub holds_ranks: bool,
    /// All ranks have started.
    pub started: fn(Vec<Processes>),
    /// The job has been cut short, with this status.
    pub failed: fn(u8),
}

/// Property tests that do the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
