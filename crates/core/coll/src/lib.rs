//! MPI's collective algorithms, each a pure function from a [`Shape`] and a [`Collective`] to this rank's
//! [`Plan`]. `docs/collectives.md` lists the algorithms.
//!
//! This crate never knows about I/O, datatypes or addresses: only ranks, hosts, and lengths in packed bytes.

#![forbid(unsafe_code)]

// The interface.
mod collective;
mod domains;
mod gpu;
mod levels;
mod mapped;
mod simulated;
mod step;

// What the algorithms share.
mod builder;
mod bundles;
mod butterfly;
mod cube;
mod exchange;
mod forest;
mod publication;
mod slots;
mod span;
mod team;
mod tree;
mod tuning;

// The collectives.
mod allgather;
mod alltoall;
mod barrier;
mod bcast;
mod gather;
mod neighbor;
mod reduce;
mod scan;
mod scatter;

pub use collective::{Collective, Neighbors, Reduction, Root, Shape};
pub use domains::Domains;
pub use gpu::{GpuPlan, Method};
pub use levels::{Home, Levels};
pub use mapped::{Place, Task};
pub use step::{Area, Fold, Part, Parts, Party, Piece, Plan, SlotTransfer, Span, Step};

use builder::Builder;
use scan::Prefix;
use span::Blocks;

/// This rank's steps in a collective.
///
/// # Panics
///
/// May panic on what the caller must have refused: a rank or root outside its group, a `Vec` with the wrong
/// number of lengths, or a scan on an intercommunicator. No value of a length makes it panic.
pub fn plan(shape: &Shape, collective: &Collective) -> Plan {
    use Collective::*;

    let mut builder = Builder::new(shape);
    let b = &mut builder;
    match *collective {
        Barrier => barrier::barrier(b),
        Bcast { root, len } => bcast::bcast(b, root, len),
        Gather { root, send, receive, in_place } => gather::gather(b, root, send, receive, in_place),
        Gatherv { root, send, ref receive, in_place } => gather::gatherv(b, root, send, receive, in_place),
        Scatter { root, send, receive, in_place } => scatter::scatter(b, root, send, receive, in_place),
        Scatterv { root, ref send, receive, in_place } => scatter::scatterv(b, root, send, receive, in_place),
        Allgather { send, receive, in_place } => allgather::allgather(b, send, receive, in_place),
        Allgatherv { send, ref receive, in_place } => allgather::allgatherv(b, send, receive, in_place),
        Alltoall { send, receive, in_place } => alltoall::alltoall(b, send, receive, in_place),
        Alltoallv { ref send, ref receive, in_place } => alltoall::alltoallv(b, send, receive, in_place),
        Reduce { root, len, reduction, in_place } => reduce::reduce(b, reduction, root, len, in_place),
        Allreduce { len, reduction, in_place } => reduce::allreduce(b, reduction, len, in_place),
        ReduceScatterBlock { receive, reduction, in_place } => {
            reduce::reduce_scatter(b, reduction, &Blocks::Equal(receive), in_place);
        }
        ReduceScatter { ref receive, reduction, in_place } => {
            reduce::reduce_scatter(b, reduction, &Blocks::of_lengths(receive), in_place);
        }
        Scan { len, reduction, in_place } => scan::scan(b, reduction, Prefix::Inclusive, len, in_place),
        Exscan { len, reduction, in_place } => scan::scan(b, reduction, Prefix::Exclusive, len, in_place),
        NeighborAllgather { ref neighbors, send, receive } => {
            neighbor::exchange(b, neighbors, |_| Span::send(0, send), |i| Span::receive(0, receive).nth(i));
        }
        NeighborAllgatherv { ref neighbors, send, ref receive } => {
            neighbor::exchange(
                b,
                neighbors,
                |_| Span::send(0, send),
                |i| Span::receive(i, receive[i as usize]),
            );
        }
        NeighborAlltoall { ref neighbors, send, receive } => {
            let (outgoing, incoming) = (Span::send(0, send), Span::receive(0, receive));
            neighbor::exchange(b, neighbors, |i| outgoing.nth(i), |i| incoming.nth(i));
        }
        NeighborAlltoallv { ref neighbors, ref send, ref receive } => {
            let outgoing = |i| Span::send(i, send[i as usize]);
            neighbor::exchange(b, neighbors, outgoing, |i| Span::receive(i, receive[i as usize]));
        }
    }
    let plan = builder.finish();
    if plan.parts.is_empty() {
        return plan;
    }
    let is_broadcasting = matches!(*collective, Bcast { root, .. }
        if root == Root::Here || root == Root::Rank(shape.rank) && shape.remote_size.is_none());
    Plan { agreed_len: collective.agreed_len(shape), is_broadcasting, ..plan }
}
