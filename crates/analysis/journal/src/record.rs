//! What a process writes.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tutti_site::{CallStack, Place, Storage};

use crate::{Comm, ProcessId, Routine};

/// One process's handle for an object, which an earlier record has described.
pub type Handle = u32;

/// The number of a send, receive or collective. A process counts them as it starts them.
pub type OpId = u64;

/// One entry of a process's journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Record {
    /// The first record. In a simulation, the host is the simulated one. The size is that of the process's job.
    Hello { id: ProcessId, size: u32, host: String, is_simulated: bool, time: u64 },
    /// The next call site. They count from 1.
    Site(CallSite),
    /// What a handle of a communicator, window or file stands for from now on.
    Comm(Handle, Comm),
    /// The same for a datatype, as `TypeMap::to_bytes` gives it.
    Datatype(Handle, #[serde(with = "serde_bytes")] Vec<u8>),
    /// No later record has this handle, unless it is described again.
    Freed(Handle),
    /// A call has given the program a handle that it must free. One that it gets twice, it must free twice.
    Made(At, ObjectKind, Handle),
    /// The program has freed a handle. No record has told of those from before `MPI_Init`.
    Released(Handle),
    /// A call is about to use a buffer that its site has not used lately.
    Buffer(BufferUse),
    /// The process records no more operations, since only a profile wants them and they cost too much.
    CountsOnly { time: u64 },
    /// For so many seconds, the thread whose call begins next has computed and slept since its last.
    Interval { computed: f64, slept: f64 },
    /// A call begins.
    Enter(At),
    /// The thread's innermost call returns.
    Leave { thread: u32, time: u64, bytes: u64 },
    /// A send is about to start.
    Send(Transfer),
    /// A receive is about to be posted, or a matching probe has taken a message.
    Receive(Transfer),
    /// The message of a matching probe is about to be received.
    Claim { op: OpId, at: At, data: Data },
    /// A collective is about to start.
    Collective(Collective),
    /// The program has learnt of the end of one of those.
    Completed(OpId, Completion),
    /// The persistent collective that this operation made has been freed.
    Retired(OpId),
    /// A one-sided operation has been issued.
    Access(Access),
    /// A synchronization call on a window has returned.
    Sync(At, Handle, Sync),
    /// A fence is about to start.
    Asserted(At, Handle, Assertions),
    /// A window has been given memory of this process.
    Exposed(Exposure),
    /// A dynamic window no longer has the memory at this address.
    Detached(Handle, u64),
    /// The program has touched a byte of its window. `at` is the call before, but with the site of the instruction.
    Touch { at: At, window: Handle, displacement: u64, is_store: bool },
    /// The call finds that bytes of its window have changed, at some time since the last. A put may have done that.
    Change { at: At, window: Handle, bytes: Range<u64>, times: Range<u64> },
    /// The process has found a fault of the program.
    Fault(At, Fault),
    /// The process is about to end its last use of MPI.
    Finishing(At),
    /// It has done so.
    Finished,
}

/// What a handle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum ObjectKind {
    Communicator,
    Datatype,
    ErrorHandler,
    File,
    Group,
    Info,
    Keyval,
    Operation,
    PersistentRequest,
    Session,
    Window,
}

/// Where the program makes a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CallSite {
    /// Its debug information has the line.
    Compiled(CallStack),
    /// Its interpreter knows the line.
    Script(Place),
}

/// A moment in a call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct At {
    /// The function. For a persistent operation it is the one that made the request.
    pub routine: Routine,
    /// The number of its call site, or 0.
    pub site: u32,
    /// Threads count from 0, in the order of their first calls.
    pub thread: u32,
    /// When the call that starts something began, or the call that completes something ended.
    pub time: u64,
}

/// Elements of a datatype.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Data {
    /// Where they lie in the process or, as the target of an access, in the window.
    pub address: u64,
    /// How many there are.
    pub count: u64,
    /// Their type, unless there are none.
    pub datatype: Handle,
    /// Their packed size.
    pub bytes: u64,
}

/// A buffer, and what holds its lowest byte.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct BufferUse {
    pub at: At,
    /// Such as `recvbuf`.
    pub parameter: String,
    pub data: Data,
    /// Whether its datatype has no displacements in bytes, by which it could join several variables.
    pub is_one_object: bool,
    pub storage: Storage,
}

/// A send or a receive. There is none for `MPI_PROC_NULL`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Transfer {
    pub op: OpId,
    pub at: At,
    pub comm: Handle,
    /// The destination or source. `None` is `MPI_ANY_SOURCE`.
    pub peer: Option<u32>,
    /// `None` is `MPI_ANY_TAG`.
    pub tag: Option<u32>,
    /// Partitioned requests pair up as they are made, and the nth pair has n. All else has 0.
    pub pair: u32,
    /// Whether a probe chose the source or tag, by what happened to have arrived.
    pub chosen: Option<Choice>,
    pub data: Data,
}

/// What a probe asked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Choice {
    pub at: At,
    pub source: Option<u32>,
    pub tag: Option<u32>,
}

/// One process's part in a collective, such as a reduction, a constructor or a fence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Collective {
    pub op: OpId,
    pub at: At,
    pub comm: Handle,
    /// If this starts a persistent collective: the `op` that made it.
    pub starts: Option<OpId>,
    pub root: Option<Root>,
    /// The name of a reduction's operation.
    pub operation: Option<String>,
    /// Whether that gives the same result however its operands are grouped.
    pub is_exact: bool,
    /// Whether it has passed `MPI_IN_PLACE`.
    pub in_place: bool,
    /// What it sends to each rank of the other side, or of its own if there is one only. `MPI_IN_PLACE` is spelt out.
    pub send: Blocks,
    /// What it receives from each.
    pub receive: Blocks,
    /// The memory that it writes.
    pub written: Vec<Data>,
}

/// A collective's argument `root`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Root {
    Rank(u32),
    /// `MPI_ROOT`
    Here,
    ProcNull,
}

/// The data that a process exchanges with its peers in a collective.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Blocks<D = Data> {
    /// It has no buffer on this side.
    #[default]
    None,
    /// As much for each peer that has the opposite buffer.
    Same(D),
    /// For the listed ranks, in ascending order. Several edges to one neighbour come in the order of matching.
    Each(Vec<(u32, D)>),
}

impl<D> Blocks<D> {
    /// The block that is the same for all peers.
    pub fn same(&self) -> Option<&D> {
        if let Self::Same(data) = self { Some(data) } else { None }
    }

    /// The blocks that are listed by rank.
    pub fn listed(&self) -> &[(u32, D)] {
        if let Self::Each(blocks) = self { blocks } else { &[] }
    }

    /// Each block that it describes.
    pub fn data(&self) -> impl Iterator<Item = &D> {
        self.same().into_iter().chain(self.listed().iter().map(|(_, data)| data))
    }

    /// Converts each block.
    pub fn map<T>(&self, convert: impl Fn(&D) -> T) -> Blocks<T> {
        let listed = self.listed().iter().map(|(rank, data)| (*rank, convert(data)));
        self.same().map_or_else(|| Blocks::Each(listed.collect()), |data| Blocks::Same(convert(data)))
    }
}

/// How the program has learnt of an operation's end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Completion {
    pub at: At,
    /// When the call began in which it did.
    pub began: u64,
    pub outcome: Outcome,
    /// Whether the call could not have returned without it, as `MPI_Wait` cannot and `MPI_Waitany` can.
    pub was_awaited: bool,
}

/// How an operation has ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Outcome {
    Done,
    Received {
        source: u32,
        tag: u32,
        bytes: u64,
    },
    /// It was cancelled, or its call failed.
    Withdrawn,
    /// Its request was freed, and it goes on unobserved.
    Abandoned,
    /// The same, but after a cancel that may have succeeded.
    Unknown,
}

/// A one-sided operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Access {
    /// If it has a request whose completion is recorded.
    pub op: Option<OpId>,
    pub at: At,
    pub window: Handle,
    pub rank: u32,
    /// The name of an accumulation's operation.
    pub operation: Option<String>,
    pub target: Data,
    /// What goes to the target.
    pub origin: Option<Data>,
    /// What the target's data is compared with, unless the result replaces it.
    pub compare: Option<Data>,
    /// Where the target's data goes.
    pub result: Option<Data>,
}

/// Some memory in a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Exposure {
    pub at: At,
    pub window: Handle,
    /// Its addresses, which are some.
    pub memory: Range<u64>,
    /// The address of displacement 0.
    pub base: u64,
}

/// The argument `assert` of a fence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Assertions {
    pub no_store: bool,
    pub no_put: bool,
    pub no_precede: bool,
    pub no_succeed: bool,
}

/// A synchronization call. Ranks are the window's, and `None` is all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Sync {
    Fence,
    Post(Vec<u32>),
    Start(Vec<u32>),
    Complete,
    /// The exposure epoch has ended.
    Wait,
    Lock {
        rank: Option<u32>,
        is_exclusive: bool,
    },
    Unlock(Option<u32>),
    Flush(Option<u32>),
    FlushLocal(Option<u32>),
    /// `MPI_Win_sync`
    Memory,
}

impl Sync {
    /// The targets, if any, of the accesses whose buffers the origin may use again.
    pub fn completes_locally(&self) -> Option<Option<u32>> {
        match *self {
            Self::Fence | Self::Complete => Some(None),
            Self::Unlock(rank) | Self::Flush(rank) | Self::FlushLocal(rank) => Some(rank),
            _ => None,
        }
    }
}

/// How a program has given memory up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Loss {
    /// It was on the stack of a function that has returned.
    Returned,
    /// It has been freed or unmapped.
    Freed,
}

/// What only the process itself can find.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Fault {
    /// The data that an earlier call began to send is no longer the same.
    Changed { sent: At },
    /// The program has touched a buffer that a pending operation writes. If a watchpoint has seen that, there is the
    /// offset of a byte in its data, and the site is the instruction's. Else a checksum has, at the start of the call.
    Touched { writer: At, offset: Option<u64>, has_changed: bool },
    /// The call's window no longer has the memory that it was made with.
    Gone { made: At, loss: Loss },
    /// The call has made a request that was still active at the end.
    Incomplete,
    /// It has failed with a class of error, such as `MPI_ERR_RANK`, that only a wrong program gets.
    Failed { class: String, message: String },
    /// It has objects of two sessions, one of which may be that of `MPI_Init`.
    TwoSessions { has_world: bool },
    /// It has failed with `MPI_ERR_RMA_SYNC`, and this message.
    Epoch(String),
    /// It is on another thread than `init`, which only `MPI_THREAD_SERIALIZED` allows, or it is `MPI_Finalize`.
    NotMain { level: String, init: At },
    /// Another thread was in a call, which only `MPI_THREAD_MULTIPLE` allows.
    Concurrent { level: String, other: At },
}
