//! One rank's account of its waits. It names a process by the random name of its job, and its rank there.

use std::mem;

use serde::{Deserialize, Serialize};
use tutti_site::{CallStack, Place};

/// All that a report needs from one rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The name of its job.
    pub job: u64,
    /// One for each thread that waits.
    pub waits: Vec<Wait>,
    /// How many other threads it has that may call MPI.
    pub free_threads: u32,
    /// Some of the messages that no receive has matched, the closest matches first.
    pub unmatched: Vec<Message>,
    /// How many there are in all.
    pub unmatched_count: usize,
    /// For the context of each communicator, the tag that the next collective of each series would have.
    pub next_collectives: Vec<(u64, [u32; 3])>,
    /// The context of each window in which it holds a lock, and whose memory that is.
    pub locks: Vec<(u64, Span)>,
    /// If a simulation has come to a standstill: the time, and the rank's host.
    pub standstill: Option<(f64, String)>,
    /// Whether a timer may yet end that standstill. If it runs out and does not, another snapshot follows.
    pub has_timer: bool,
}

impl Snapshot {
    /// Turns each wait's call stack into the user's place, given the means to find those of all frames.
    pub fn locate(&mut self, locate: impl Fn(&CallStack) -> Vec<Place>) {
        for wait in &mut self.waits {
            let compiled = Place::of_user(locate(&mem::take(&mut wait.call_stack)));
            wait.place = compiled.or_script(mem::take(&mut wait.place));
        }
    }
}

/// A call that waits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// Such as `MPI_Recv`.
    pub call: Option<String>,
    /// Where it was called, until the launcher has turned that into `place`.
    pub call_stack: CallStack,
    /// Where it was called. The rank itself knows that only of a script.
    pub place: Place,
    /// The first things that it lacks.
    pub needs: Vec<Need>,
    /// How many others it lacks.
    pub more_needs: usize,
    /// Whether it returns at once, and is made again and again.
    pub polls: bool,
}

/// What a call may wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A message from a peer.
    Message,
    /// A peer's receive.
    Receive,
    /// The other members' part in a collective.
    Collective,
    /// The other ranks' `MPI_Finalize`.
    Finalize,
    /// The lock on a peer's memory.
    Lock,
    /// A peer's `MPI_Win_post`.
    Post,
    /// The `MPI_Win_complete` of some peers.
    Complete,
    /// The partitions that a peer sends.
    Partitions,
    /// Its own `MPI_Pready`.
    Pready,
    /// Its own `MPI_Grequest_complete`.
    GeneralizedRequest,
    /// A connection with another job.
    Connection,
}

/// One thing that a call lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    /// What it is.
    pub kind: Kind,
    /// Whom it would come from. For a message, nobody means anybody.
    pub peers: Vec<Span>,
    /// The rank in the object of an only peer.
    pub rank: Option<u32>,
    /// Absent for `MPI_ANY_TAG`. That of a collective tells its series and number.
    pub tag: Option<u32>,
    /// Where it would happen, if that still has a handle.
    pub object: Option<Object>,
    /// The length of a message that is to be received by a peer.
    pub bytes: Option<usize>,
    /// All that take part in a collective, unless they are too scattered to list.
    pub members: Vec<Span>,
}

/// A message that has come, and that no receive has matched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Message {
    pub from: Span,
    pub tag: u32,
    pub object: Object,
    pub bytes: usize,
}

/// A communicator, window or file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    /// The same on all its ranks.
    pub context: u64,
    /// What its user knows it by.
    pub label: Label,
}

/// A kind of object, and a name, which may be empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Label {
    Communicator(String),
    Window(String),
    File(String),
}

/// Consecutive ranks of one job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Span<Job = u64> {
    pub job: Job,
    pub first: u32,
    pub last: u32,
}

impl<Job: Copy + PartialEq> Span<Job> {
    /// One rank.
    pub fn one(job: Job, rank: u32) -> Self {
        Self { job, first: rank, last: rank }
    }

    /// As few as hold these ranks in this order.
    pub fn cover(ranks: impl IntoIterator<Item = (Job, u32)>) -> Vec<Self> {
        let mut spans: Vec<Self> = Vec::new();
        for (job, rank) in ranks {
            match spans.last_mut() {
                Some(span) if span.job == job && span.last.checked_add(1) == Some(rank) => span.last = rank,
                _ => spans.push(Self::one(job, rank)),
            }
        }
        spans
    }

    pub(crate) fn ranks(&self) -> impl Iterator<Item = (Job, u32)> {
        (self.first..=self.last).map(|rank| (self.job, rank))
    }
}

impl Need {
    /// The ways in which a message fails to be this one: by sender, by tag and by communicator.
    pub fn mismatches(&self, message: &Message) -> Option<[bool; 3]> {
        let object = self.object.as_ref().filter(|_| self.kind == Kind::Message)?;
        Some([
            self.peers.first().is_some_and(|&peer| peer != message.from),
            self.tag.is_some_and(|tag| tag != message.tag),
            object.context != message.object.context,
        ])
    }
}
