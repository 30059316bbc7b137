//! The launcher: it starts ranks, serves them PMI-1, carries their output and cleans up after them.
//!
//! On each host the work is done by a forked *agent* process, the parent of that host's ranks. Its *owner* is
//! `mpiexec`, or a program that spawns without one. Each watches the other through a socket, so whichever is
//! killed, the other ends the job. The agent is a process, not a thread, because it must outlive a
//! SIGKILL, adopt orphans and take signals, none of which a library may do inside a user's program.
//!
//! Agents form a tree, whose links are the standard streams of `ssh` or `srun`. Above its root, in the same
//! process, is the *head*, which makes every decision. Orders go down and reports come up. A job on one host
//! is a tree of one agent, whose messages never become bytes.
//!
//! | Module | Job |
//! |---|---|
//! | `owner` | Forks the agent, passes signals to it and waits for it |
//! | `root`, `remote` | The event loop of the owner's host, and that of any other |
//! | `protocol`, `frames`, `link`, `heartbeat` | Orders and reports; as bytes; on a channel; which never falls silent |
//! | `head`, `ending`, `names` | Every job's course; when the ranks are killed, and who is blamed; published names |
//! | `deadlock`, `places` | Asking the ranks whether they are deadlocked; the source lines of their calls |
//! | `tree`, `mapping`, `reach` | Which ranks go where; how they learn it; the command that reaches a host |
//! | `agent`, `branches` | One host's part; the agents below it |
//! | `ranks`, `job`, `store` | The running processes and their PMI sockets; the answers to their requests |
//! | `start`, `search`, `binding`, `process` | From a [`Launch`] to running processes |
//! | [`libraries`] | Which MPI a program was built for, and putting Tutti in its place |
//! | [`hints`], [`hosts`], [`slurm`], [`text_file`] | The values that options and spawn's info keys share |
//! | `sources`, `lines`, `flow`, `output` | Standard output and error, from a rank's pipe to ours |
//! | [`flush`], `detached` | The ranks' buffers when a job fails; what they leave running when it does not |
//! | `journals` | What the ranks record for tools, which goes the same way |
//! | `input` | Standard input for a rank 0 on another host |
//! | `poll`, `signals`, `sweep`, [`limits`] | Waiting; signals; killing every descendant; naming a `ulimit` |
//!
//! This crate never knows MPI's calls, nor the syntax of a command line.

#![deny(unsafe_code)]

mod agent;
mod binding;
mod branches;
mod deadlock;
mod detached;
mod ending;
mod flow;
pub mod flush;
mod frames;
mod head;
mod heartbeat;
pub mod hints;
pub mod hosts;
mod input;
mod job;
mod journals;
pub mod libraries;
pub mod limits;
mod lines;
mod link;
mod mapping;
mod names;
mod output;
#[expect(unsafe_code)]
mod owner;
mod places;
mod poll;
#[expect(unsafe_code)]
mod process;
mod protocol;
mod ranks;
#[expect(unsafe_code)]
mod reach;
mod remote;
mod root;
mod search;
#[expect(unsafe_code)]
mod signals;
pub mod slurm;
mod sources;
#[expect(unsafe_code)]
mod start;
mod store;
mod sweep;
pub mod text_file;
mod tree;

use std::ffi::OsString;
use std::io::PipeWriter;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use binding::Binding;
pub use deadlock::ReportFile;
pub use lines::Tag;
pub use owner::{run, run_agent, spawn};
pub use places::{LOCATE_FLAG, locate, locate_for_library, set_locator};
pub use tutti_pmi::{Host, Launch, MAX_WORDS, Program, Tally};

/// The one argument with which `mpiexec` must call [`run_agent`].
pub const AGENT_FLAG: &str = "--agent";

/// What applies to a job and to every job that it spawns.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// What each rank is pinned to, if anything.
    pub binding: Option<Binding>,
    /// Whether to say on standard error where each rank is pinned.
    pub report_bindings: bool,
    /// The libraries to load in place of those that programs were built with, if any.
    pub drop_in: Option<libraries::DropIn>,
    /// What goes before each line of output, if anything.
    pub tag: Option<Tag>,
    /// When to end jobs that still run.
    pub timeout: Option<Duration>,
    /// `MPI_UNIVERSE_SIZE`, if not the number of slots or ranks, whichever is greater.
    pub universe_size: Option<u32>,
    /// Where programs run that name no hosts. With none, they run here, with a slot for each CPU.
    pub hosts: Arc<[Host]>,
    /// Whether hosts take one rank each in turn, and not as many as they have slots.
    pub by_node: bool,
    /// The command that reaches a host, if not `srun` inside a Slurm allocation and `ssh` outside.
    pub ssh: Option<Vec<OsString>>,
    /// How many agents each agent starts at most, if not 32.
    pub fan_out: Option<u32>,
    /// Tutti's `mpiexec` on the other hosts, if not the one that is installed with this library or on their `PATH`.
    pub mpiexec: Option<PathBuf>,
    /// What the ranks are to record, if anything, and the pipe that takes it to [`tutti_journal::read`].
    pub journals: Option<(tutti_journal::Recording, Arc<PipeWriter>)>,
    /// Where to leave the last report on what the ranks wait for, besides printing it.
    pub deadlock_report: Option<ReportFile>,
}

/// Property tests that do the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
