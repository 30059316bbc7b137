//! The launcher: it starts ranks, serves them PMI-1, carries their output and cleans up after them.
//!
//! The work is done by a forked *agent* process, the parent of every rank. Its *owner* is `mpiexec`,
//! or a program that spawns without one. Each watches the other through a socket, so whichever is
//! killed, the other ends the job. The agent is a process, not a thread, because it must outlive a
//! SIGKILL, adopt orphans and take signals, none of which a library may do inside a user's program.
//!
//! | Module | Job |
//! |---|---|
//! | `owner` | Forks the agent, passes signals to it and waits for it |
//! | `agent`, `ending` | The event loop; when the ranks are killed, and who is blamed |
//! | `ranks` | The running processes and their PMI sockets |
//! | `job` | The state of one job's ranks, and the answers to their requests; no I/O |
//! | `start`, `search`, `binding`, `process` | From a [`Launch`] to running processes |
//! | [`libraries`] | Which MPI a program was built for, and putting Tutti in its place |
//! | [`hints`] | The values that options and spawn's info keys share |
//! | `output`, `lines` | Standard output and error |
//! | `poll`, `signals`, `sweep` | Waiting; signals; killing every descendant |
//!
//! This crate never knows MPI's calls, nor the syntax of a command line.

mod agent;
mod binding;
mod ending;
pub mod hints;
mod job;
pub mod libraries;
mod lines;
mod output;
mod owner;
mod poll;
mod process;
mod ranks;
mod search;
mod signals;
mod start;
mod sweep;

use std::time::Duration;

pub use binding::Binding;
pub use lines::Tag;
pub use owner::{run, spawn};
pub use tutti_pmi::{Launch, Program};

/// What applies to a job and to every job that it spawns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
    /// `MPI_UNIVERSE_SIZE`, if not the number of CPUs or ranks, whichever is greater.
    pub universe_size: Option<u32>,
}

/// The name of this host.
pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
