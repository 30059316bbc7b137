//! How many bytes a rank gives in a collective. A profile asks that of every call, so no block is described for it.

use tutti_journal::routine::Name::{self, *};
use tutti_journal::routine::Row;
use tutti_objects::Comm;

use super::Arguments;

/// The parameters that can describe a buffer's blocks: one count or several, and one type or several.
type Buffer = [Name; 4];

const SEND: Buffer = [Sendcount, Sendcounts, Sendtype, Sendtypes];
const RECEIVE: Buffer = [Recvcount, Recvcounts, Recvtype, Recvtypes];

/// The size of the send buffer of a collective that has succeeded, or with `MPI_IN_PLACE` of what stands for it.
#[inline(always)]
pub fn bytes(args: &Arguments) -> Option<u64> {
    let comm = || args.object::<Comm>(Name::Comm);
    let in_place = || args.is_in_place(Sendbuf);
    let is_root = |comm: &Comm| match args.int(Root) {
        root if comm.remote.is_some() => root == abi::MPI_ROOT.into(),
        root => root == comm.rank.into(),
    };
    match args.row() {
        Row::Allreduce | Row::Scan | Row::Exscan => block(args, Count, Datatype),
        Row::Reduce if args.int(Root) >= 0 => block(args, Count, Datatype),
        Row::Bcast if is_root(&*comm()?) => block(args, Count, Datatype),
        Row::Gather | Row::Gatherv if args.int(Root) >= 0 && !in_place() => block(args, Sendcount, Sendtype),
        Row::Allgather | Row::Allgatherv if !in_place() => block(args, Sendcount, Sendtype),
        Row::Allgather | Row::Allgatherv => blocks(args, RECEIVE, [comm()?.rank as usize].into_iter()),
        Row::Scatter | Row::Scatterv => {
            blocks(args, SEND, 0..comm().filter(|comm| is_root(comm))?.peer_count() as usize)
        }
        Row::Alltoall | Row::Alltoallv | Row::Alltoallw => {
            blocks(args, if in_place() { RECEIVE } else { SEND }, 0..comm()?.peer_count() as usize)
        }
        Row::ReduceScatter | Row::ReduceScatterBlock => {
            blocks(args, [Recvcount, Recvcounts, Datatype, Recvtypes], 0..comm()?.size() as usize)
        }
        Row::NeighborAllgather
        | Row::NeighborAllgatherv
        | Row::NeighborAlltoall
        | Row::NeighborAlltoallv
        | Row::NeighborAlltoallw => {
            let neighbors = comm()?.neighbors().ok()?;
            let edges = neighbors.destinations.iter().enumerate();
            blocks(args, SEND, edges.filter_map(|(edge, peer)| peer.and(Some(edge))))
        }
        _ => None,
    }
}

#[inline(always)]
fn block(args: &Arguments, count: Name, datatype: Name) -> Option<u64> {
    Some(args.elements(0, args.int(count), args.handle(datatype))?.bytes)
}

/// The sum of the blocks at some places in a buffer.
#[inline(always)]
fn blocks(
    args: &Arguments,
    [count, counts, datatype, types]: Buffer,
    places: impl Iterator<Item = usize>,
) -> Option<u64> {
    let size = |count, datatype| Some(args.elements(0, count, datatype)?.bytes);
    let elements = match (args.place(count), args.place(datatype)) {
        (Some(count), _) => (args.words[count] as i64).saturating_mul(places.count() as i64),
        (None, Some(_)) => places.map(args.integers(counts)).sum::<Option<_>>()?,
        (None, None) => {
            let count = args.integers(counts);
            return places.map(|place| size(count(place)?, args.element(types, place)?)).sum();
        }
    };
    size(elements, args.handle(datatype))
}
