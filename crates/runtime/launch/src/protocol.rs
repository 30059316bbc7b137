//! What goes down and up the tree of agents. No I/O.
//!
//! A new message is a variant here, and an arm where it ends. An agent passes up every report that it has no
//! use for, and `Agent::next_hops` says where an order goes.

use std::ffi::{CString, OsString};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tutti_deadlock::{Probe, RankState, Summary};
use tutti_journal::Recording;
use tutti_pmi::{Launch, Message};
use tutti_site::{Backtrace, Place};

use crate::head::names;
use crate::placement::Placement;
use crate::placement::hosts::Capacity;
use crate::scheduler::Scheduler;
use crate::start::host_variables::HostVariables;
use crate::start::libraries::DropIn;
use crate::stdio::input::Readers;

/// A host's number in the head's table.
pub(crate) type HostId = u32;

/// The host of the head, whose agent is the root of the tree.
pub(crate) const ROOT: HostId = 0;

/// A job's number in its launch.
pub(crate) type JobId = u32;

/// A rank of one job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RankId {
    /// The job of the command line is 0, and spawned jobs count from 1.
    pub job: JobId,
    /// Its rank there.
    pub rank: u32,
}

/// What an agent is told first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub host: HostId,
    pub name: String,
    pub report_bindings: bool,
    pub drop_in: Option<DropIn>,
    pub readers: Readers,
    pub merges_streams: bool,
    /// The rows and columns of the front end's standard output, if that is a terminal.
    pub terminal: Option<(u16, u16)>,
    pub host_variables: HostVariables,
    pub link_timeout: Duration,
    /// Whether no request of a rank is answered until the front end sends SIGCONT, since a debugger is attaching.
    pub holds_ranks: bool,
    /// Present if the launch is fault tolerant: a random number that tells it from others.
    pub fault_tolerance: Option<u64>,
    /// What the ranks are to record, if anything, and the time of the launch by the head's monotonic clock.
    pub journals: Option<(Recording, u64)>,
}

/// From the head, or from the agent above.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Order {
    Setup(Setup),
    /// The agent of `parent` runs `command`, which starts an agent on `host`.
    Connect {
        parent: HostId,
        host: HostId,
        name: String,
        command: Vec<OsString>,
    },
    /// The root's agent runs a scheduler's `command`, which starts an agent on each of these hosts.
    Submit {
        scheduler: Scheduler,
        hosts: Vec<(HostId, String)>,
        command: Vec<OsString>,
    },
    /// Every host answers [`Report::Capacity`], for the real hardware or that which `topology` presents.
    Survey {
        placement: Placement,
        topology: Option<OsString>,
    },
    /// Check that a job can start. Each host with a rank of it answers [`Report::Ready`].
    Prepare(JobSpec),
    /// Start a prepared job, and answer again.
    Start(JobId),
    /// A job could not start somewhere.
    Cancel(JobId),
    /// The answer to [`Report::Spawn`] or [`Report::Name`].
    Reply {
        host: HostId,
        rank: RankId,
        message: Message,
    },
    /// The answer to [`Report::Fetch`].
    Value {
        job: JobId,
        key: String,
        value: Option<String>,
    },
    /// Every rank is in the fence.
    Release(JobId),
    /// A rank has exited, so no fence can complete.
    Departed(JobId),
    /// The jobs go on without these ranks. If they `are_lost` with their hosts, no exit of theirs will be reported.
    Died {
        ranks: Vec<RankId>,
        are_lost: bool,
    },
    /// These ranks of a fault-tolerant launch have finalized and exited.
    Left(Vec<RankId>),
    /// Kill these ranks alone.
    Expel(Vec<RankId>),
    /// A terminal may have `delivered` it to the ranks on the root's host already.
    Signal {
        number: i32,
        delivered: bool,
    },
    /// Standard input for the ranks of a host that read it, which ends with no bytes.
    Input {
        host: HostId,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// The answer to [`Report::Time`].
    Time {
        host: HostId,
        asked: u64,
        time: u64,
    },
    /// For the ranks that wait.
    Probe(Probe),
    /// There is room for more output.
    Credit,
    /// Every rank has exited. End once what they started has, or if the job `is_success`, leave that running.
    Finish {
        is_success: bool,
    },
    /// End as soon as the ranks have flushed their output.
    Kill,
}

/// To the agent above, or to the head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Report {
    Capacity(HostId, Capacity),
    Ready {
        job: JobId,
        result: Result<(), StartFailure>,
    },
    /// Of the front end's job. It comes before the report that they have started.
    Processes(Processes),
    Spawn {
        parent: RankId,
        launch: Launch,
    },
    Name {
        rank: RankId,
        service: String,
        request: names::Request,
    },
    /// Some of what the ranks at and below the sender have put. It comes just before their fence, unless it
    /// `is_posted`, for all to find without one.
    Put {
        job: JobId,
        entries: Vec<(String, String)>,
        is_posted: bool,
    },
    /// All living ranks of this job at and below the sender are in the fence.
    Fence(JobId),
    Fetch {
        job: JobId,
        key: String,
    },
    /// A rank waits in a fence that cannot complete.
    FenceBlocked(JobId),
    Failed(RankId, Failure),
    /// As that, for a rank that has ended in a fault-tolerant launch.
    Died(RankId, Failure),
    /// A rank of a fault-tolerant launch asks for the end of some, which may include itself.
    Expel {
        by: RankId,
        ranks: Vec<RankId>,
        failure: Failure,
    },
    /// With its exit code, unless it has just been reported to have failed.
    Exited(RankId, Option<u8>),
    Output(Piece),
    /// What does the head's monotonic clock read? The host's own read `asked`.
    Time {
        host: HostId,
        asked: u64,
    },
    /// What a waiting rank says in each round.
    Summary(RankId, Summary),
    /// What its agent knows of a rank when a snapshot is asked for, and later perhaps that snapshot.
    RankState(RankId, RankState),
    /// Where in its program a rank is.
    Stack(RankId, Stack),
    /// A rank has taken this many of [`Order::Input`], which is all that its host has got.
    InputTaken(u64),
    /// An agent or its front end got this signal, which asks the job to end.
    Signalled(i32),
    /// An agent is gone, with all below it. One that never `was_connected` has started nothing.
    Lost {
        host: HostId,
        was_connected: bool,
        cause: String,
    },
    /// The ranks had left these processes running.
    KilledLeftovers {
        host: HostId,
        processes: usize,
    },
    /// Nothing runs at or below the sender, and all output has been sent.
    Done,
    /// The sender has failed. Its channel may stay open all the same, held by what a login script left running.
    Quit,
}

/// The ranks of one program on one host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Processes {
    /// The host's name.
    pub host: String,
    /// The program's path.
    pub file: CString,
    /// Each rank and its process id.
    pub ranks: Vec<(u32, i32)>,
}

/// What is known of a rank's stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stack {
    /// The answer to [`Probe::Stack`].
    Compiled(Vec<Place>),
    /// The answer to [`Probe::Script`].
    Script(Vec<Place>),
    /// Where it has crashed or aborted, and the lines that say so. The report of its end follows.
    Failure(Box<Backtrace>, String),
}

/// Who asked for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    CommandLine,
    Spawn,
}

/// A job, and where its ranks go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobSpec {
    pub job: JobId,
    /// That of its key-value store, which no other job on any host has.
    pub name: String,
    pub origin: Origin,
    /// Without its lists of hosts.
    pub launch: Launch,
    /// The host of each rank.
    pub hosts: Vec<HostId>,
    pub placement: Placement,
    pub universe_size: u32,
    /// Whether its one rank is the only one that there has been.
    pub is_only_rank: bool,
}

/// Why a rank cannot start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StartFailure {
    pub rank: u32,
    pub cause: String,
}

/// What a rank did that ends every job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub status: u8,
    /// Follows "rank R on HOST".
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum FailureKind {
    /// Its MPI program is gone, and its wrapper may yet tell why.
    Vanished {
        has_trap: bool,
    },
    /// It left early, perhaps because it was asked to.
    Left,
    /// It asked for the end, perhaps because another rank has gone.
    Aborted,
    Crashed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
    /// Each piece is a whole frame for the tools.
    Journal,
    /// Each piece is a message of the launcher's own about a rank.
    Notice,
}

/// Output that is ready to be written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub from: RankId,
    pub stream: Stream,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}
