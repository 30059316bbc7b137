//! Communicators, as all processes name them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A process, as every other names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    /// The random number of the job that it was started in.
    pub job: u64,
    /// Its rank in that job.
    pub rank: u32,
}

/// Evenly spaced ranks of one job, from a position in a group until the next run begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    position: u32,
    first: ProcessId,
    stride: u32,
}

impl Run {
    fn at(&self, position: u32) -> ProcessId {
        let distance = self.stride.wrapping_mul(position - self.position);
        ProcessId { rank: self.first.rank.wrapping_add(distance), ..self.first }
    }
}

/// The processes of a group, which is not empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Members {
    runs: Vec<Run>,
    size: u32,
}

impl Members {
    /// How many there are.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The process with a rank below [`Self::size`].
    pub fn get(&self, rank: u32) -> ProcessId {
        self.runs[self.runs.partition_point(|run| run.position <= rank) - 1].at(rank)
    }

    /// All, in the order of their ranks.
    pub fn iter(&self) -> impl Iterator<Item = ProcessId> {
        (0..self.size).map(|rank| self.get(rank))
    }
}

impl FromIterator<ProcessId> for Members {
    fn from_iter<I: IntoIterator<Item = ProcessId>>(processes: I) -> Self {
        let (mut runs, mut size) = (Vec::<Run>::new(), 0);
        for process in processes {
            match runs.last_mut().filter(|last| last.first.job == process.job) {
                Some(last) if last.position + 1 == size => {
                    last.stride = process.rank.wrapping_sub(last.first.rank)
                }
                Some(last) if last.at(size) == process => {}
                _ => runs.push(Run { position: size, first: process, stride: 0 }),
            }
            size += 1;
        }
        Self { runs, size }
    }
}

/// What tells a communicator from all others. Those of one split share a context, but no process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommId {
    context: u64,
    lowest_member: ProcessId,
}

/// A communicator, or the private one of a window or file, as one process sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comm {
    /// The context of its messages.
    pub context: u64,
    /// Its name, which may be empty.
    pub name: String,
    /// The process's rank in `local`.
    pub rank: u32,
    /// The process's own group.
    pub local: Members,
    /// An intercommunicator's other group.
    pub remote: Option<Members>,
}

impl Comm {
    /// The same for all of its members.
    pub fn id(&self) -> CommId {
        CommId { context: self.context, lowest_member: self.local.get(0).min(self.peers().get(0)) }
    }

    /// The process that sees it.
    pub fn own(&self) -> ProcessId {
        self.local.get(self.rank)
    }

    /// The group that sources, destinations and roots are in.
    pub fn peers(&self) -> &Members {
        self.remote.as_ref().unwrap_or(&self.local)
    }

    /// The members of both groups.
    pub fn all_members(&self) -> impl Iterator<Item = ProcessId> {
        self.local.iter().chain(self.remote.iter().flat_map(Members::iter))
    }

    /// The size of both groups together.
    pub fn total_size(&self) -> usize {
        (self.local.size + self.remote.as_ref().map_or(0, Members::size)) as usize
    }
}

impl fmt::Display for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&*self.name, self.local.size, &self.remote) {
            ("", size, None) => write!(f, "a communicator of size {size}"),
            ("", size, Some(remote)) => write!(f, "an intercommunicator of sizes {size} and {}", remote.size),
            (name, ..) => write!(f, "{}", name.escape_debug()),
        }
    }
}
