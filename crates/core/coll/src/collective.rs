//! What a plan is asked for: the communicator's shape and the call's arguments.

use std::rc::Rc;

use crate::{Domains, Levels};

/// A communicator, as far as a plan depends on it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// This process's rank in its own group.
    pub rank: u32,
    /// The size of its own group.
    pub size: u32,
    /// The size of the remote group, if this is an intercommunicator.
    pub remote_size: Option<u32>,
    /// Whether ranks outnumber cores, so that total work matters more than the critical path.
    /// Must be equal on all ranks of the group. Ignored if the group spans hosts.
    pub oversubscribed: bool,
    /// Where the ranks of its own group are, unless on one host. Must be equal on all ranks of the group.
    pub hosts: Option<Rc<Domains>>,
    /// Present if the ranks of its own group on this host have slots in shared memory. Those must agree on this.
    pub slots: Option<Levels>,
}

/// An operation on a datatype. All but `fusable` must be equal on all ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    /// The packed bytes of one element. Lengths and spans are multiples of it.
    pub unit: usize,
    /// Whether operands may swap sides.
    pub commutative: bool,
    /// Whether the result is the same however the operands are grouped, unlike a floating-point sum's.
    pub exact: bool,
    /// Whether the executor can run [`Step::ReceiveReduce`](crate::Step::ReceiveReduce). Changes no message.
    pub fusable: bool,
}

impl Reduction {
    /// Even a commutative floating-point operation tells its operands apart, by a zero's sign or a NaN's bits.
    pub(crate) fn takes_any_order(self) -> bool {
        self.commutative && self.exact
    }
}

/// The `root` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// A rank of the group or, on an intercommunicator, of the remote group.
    Rank(u32),
    /// `MPI_ROOT`: this process is the root on an intercommunicator.
    Here,
    /// `MPI_PROC_NULL`: another process of this group is the root on an intercommunicator. No area exists.
    ProcNull,
}

/// A rank's neighbours in a virtual topology, in the order of its buffers' blocks. `None` is `MPI_PROC_NULL`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Neighbors {
    /// The ranks that it receives from.
    pub sources: Vec<Option<u32>>,
    /// The ranks that it sends to.
    pub destinations: Vec<Option<u32>>,
    /// Whether both lists are a Cartesian topology's: for each dimension, the neighbour below, then the one
    /// above. A block sent upwards then arrives as the block from below, even if both are one rank.
    /// Otherwise a rank's k-th edge to a peer meets that peer's k-th edge from it.
    pub cartesian: bool,
}

/// A collective call on one rank, and the key under which its plan is cached.
///
/// All lengths are packed bytes. `send` and `receive` are the length of one block or, as a `Vec`, of each
/// peer's block. The *peers* are the ranks of the group or, on an intercommunicator, of the remote group.
/// A uniform side is the one area `Send(0)` or `Receive(0)`, with peer `i`'s block at `i` times the block's
/// length. A `Vec` side has the area `Send(i)` or `Receive(i)` for each peer `i`, used from offset 0.
///
/// A length whose area does not exist on this rank is ignored: pass 0 or an empty `Vec`. `in_place` is this
/// rank's own use of `MPI_IN_PLACE`, and is false on an intercommunicator.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant describes its fields together")]
pub enum Collective {
    /// No areas.
    Barrier,
    /// `Receive(0)` holds `len` bytes on every rank, the root included.
    Bcast { root: Root, len: usize },
    /// `Send(0)` holds one block, except on a root that is in place or [`Root::Here`].
    /// On the root, `Receive(0)` holds a block for each peer.
    Gather { root: Root, send: usize, receive: usize, in_place: bool },
    /// As `Gather`, but the root has `Receive(i)` for each peer.
    Gatherv { root: Root, send: usize, receive: Vec<usize>, in_place: bool },
    /// On the root, `Send(0)` holds a block for each peer.
    /// `Receive(0)` holds one block, except on a root that is in place or [`Root::Here`].
    Scatter { root: Root, send: usize, receive: usize, in_place: bool },
    /// As `Scatter`, but the root has `Send(i)` for each peer.
    Scatterv { root: Root, send: Vec<usize>, receive: usize, in_place: bool },
    /// `Send(0)` holds one block, unless in place. `Receive(0)` holds a block for each peer.
    Allgather { send: usize, receive: usize, in_place: bool },
    /// As `Allgather`, but with `Receive(i)` for each peer.
    Allgatherv { send: usize, receive: Vec<usize>, in_place: bool },
    /// `Send(0)`, unless in place, and `Receive(0)` each hold a block for each peer.
    Alltoall { send: usize, receive: usize, in_place: bool },
    /// `Send(i)`, unless in place, and `Receive(i)` for each peer. Serves `MPI_Alltoallw` too.
    Alltoallv { send: Vec<usize>, receive: Vec<usize>, in_place: bool },
    /// `Send(0)` holds `len` bytes, except on a root that is in place or [`Root::Here`].
    /// On the root, `Receive(0)` holds `len` bytes.
    Reduce { root: Root, len: usize, reduction: Reduction, in_place: bool },
    /// `Send(0)`, unless in place, and `Receive(0)` each hold `len` bytes.
    Allreduce { len: usize, reduction: Reduction, in_place: bool },
    /// `Send(0)` holds a block for each rank of this rank's *own* group, and `Receive(0)` holds one block.
    /// In place, `Receive(0)` holds the whole input instead, and the result goes to its start.
    ReduceScatterBlock { receive: usize, reduction: Reduction, in_place: bool },
    /// As `ReduceScatterBlock`, with the same two areas: the input is one area with the blocks end to end.
    /// `receive` has a length for each rank of this rank's *own* group.
    ReduceScatter { receive: Vec<usize>, reduction: Reduction, in_place: bool },
    /// Areas as for `Allreduce`. Not on intercommunicators.
    Scan { len: usize, reduction: Reduction, in_place: bool },
    /// As `Scan`, but rank 0 has `Receive(0)` only if in place, and never writes it.
    Exscan { len: usize, reduction: Reduction, in_place: bool },
    /// `Send(0)` holds one block, and `Receive(0)` a block for each source.
    NeighborAllgather { neighbors: Rc<Neighbors>, send: usize, receive: usize },
    /// `Send(0)` holds one block. `Receive(i)` for the `i`-th source.
    NeighborAllgatherv { neighbors: Rc<Neighbors>, send: usize, receive: Vec<usize> },
    /// `Send(0)` holds a block for each destination, and `Receive(0)` a block for each source.
    NeighborAlltoall { neighbors: Rc<Neighbors>, send: usize, receive: usize },
    /// `Send(i)` for the `i`-th destination, and `Receive(i)` for the `i`-th source. Serves the w form too.
    NeighborAlltoallv { neighbors: Rc<Neighbors>, send: Vec<usize>, receive: Vec<usize> },
}

impl Collective {
    /// A length that all ranks of a group pass alike.
    pub(crate) fn agreed_len(&self, shape: &Shape) -> usize {
        use Collective::*;
        match *self {
            Bcast { len, .. } | Reduce { len, .. } | Allreduce { len, .. } => len,
            Scan { len, .. } | Exscan { len, .. } => len,
            Scatter { root, send, .. } if root == Root::Rank(shape.rank) && shape.remote_size.is_none() => {
                send
            }
            Scatter { receive, .. } | Allgather { receive, .. } | Alltoall { receive, .. } => receive,
            ReduceScatterBlock { receive, .. } => receive,
            Allgatherv { ref receive, .. } | ReduceScatter { ref receive, .. } => {
                receive.iter().fold(0, |sum, &len| sum.saturating_add(len))
            }
            _ => 0,
        }
    }

    /// Whether some rank of an intracommunicator may have nothing to send or receive in it. All ranks agree on this.
    #[inline(always)]
    pub fn may_have_idle_ranks(&self) -> bool {
        use Collective::*;
        match self {
            Barrier => false,
            Bcast { len, .. } | Reduce { len, .. } | Allreduce { len, .. } => *len == 0,
            Scan { len, .. } | Exscan { len, .. } | ReduceScatterBlock { receive: len, .. } => *len == 0,
            Gather { send, receive, .. } | Scatter { send, receive, .. } => (*send, *receive) == (0, 0),
            Allgather { receive, .. } | Alltoall { receive, .. } => *receive == 0,
            Allgatherv { receive, .. } | ReduceScatter { receive, .. } => receive.iter().all(|&len| len == 0),
            Gatherv { .. } | Scatterv { .. } | Alltoallv { .. } => true,
            NeighborAllgather { .. } | NeighborAllgatherv { .. } => true,
            NeighborAlltoall { .. } | NeighborAlltoallv { .. } => true,
        }
    }
}
