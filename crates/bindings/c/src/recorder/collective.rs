//! Collectives: which calls are, and what each rank gives and gets in them.

use tutti_io::File;
use tutti_journal::routine::Name::{self, *};
use tutti_journal::routine::{Form, Kind, Row};
use tutti_journal::{Blocks, Collective, Data, Record, Root};
use tutti_objects::Object;
use tutti_rma::Window;

use super::requests::Operation;
use super::{Arguments, RecordedCall, Recorder, checksum};
use crate::handle::Handle;

type Comm = tutti_objects::Comm;

const SEND: [Name; 3] = [Sendbuf, Sendcount, Sendtype];
const RECEIVE: [Name; 3] = [Recvbuf, Recvcount, Recvtype];

/// Whether a row is collective, but has no data to compare. `MPI_Comm_free` is left out: programs with garbage
/// collectors call it in any order, which no library minds. A revocation is recorded like one, since it concerns all members.
#[rustfmt::skip]
fn has_no_data(row: Row) -> bool {
    use Row::*;
    matches!(
        row,
        Barrier
        | CommCreate | CommDup | CommDupWithInfo | CommIdup | CommIdupWithInfo | CommSplit | CommSplitType
        | CommAgree | CommIagree | CommShrink | CommIshrink | CommRevoke
        | CartCreate | CartSub | GraphCreate | DistGraphCreate | DistGraphCreateAdjacent
        | IntercommCreate | IntercommMerge | CommAccept | CommConnect | CommSpawn | CommSpawnMultiple
        | WinAllocate | WinAllocateShared | WinCreate | WinCreateDynamic | WinFence | WinFree
        | FileOpen | FileClose | FileSetView | FileSetSize | FilePreallocate | FileSync | FileSetAtomicity
        | FileReadAll | FileReadAtAll | FileReadOrdered | FileWriteAll | FileWriteAtAll | FileWriteOrdered
        | FileIreadAll | FileIreadAtAll | FileIwriteAll | FileIwriteAtAll | FileSeekShared
    )
}

#[rustfmt::skip]
pub fn moves_data(row: Row) -> bool {
    use Row::*;
    matches!(
        row,
        Bcast | Gather | Gatherv | Scatter | Scatterv | Allgather | Allgatherv | Alltoall | Alltoallv | Alltoallw
        | Reduce | Allreduce | Scan | Exscan | ReduceScatter | ReduceScatterBlock
        | NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv | NeighborAlltoallw
    )
}

/// One of a collective's two buffers.
#[derive(Clone, Default)]
struct Side {
    blocks: Blocks,
    /// The memory that holds them, if it is one buffer.
    whole: Option<Data>,
}

impl Side {
    fn same(block: Data, copies: u32) -> Self {
        let [count, bytes] = [block.count, block.bytes].map(|it| it.saturating_mul(copies.into()));
        Self { blocks: Blocks::Same(block), whole: Some(Data { count, bytes, ..block }) }
    }

    fn memory(&self) -> impl Iterator<Item = &Data> {
        let listed = match &self.blocks {
            Blocks::Each(blocks) if self.whole.is_none() => &blocks[..],
            _ => &[],
        };
        self.whole.iter().chain(listed.iter().map(|(_, data)| data)).filter(|data| data.bytes > 0)
    }
}

/// A call with its communicator.
struct CollectiveCall<'a> {
    args: &'a Arguments<'a>,
    comm: &'a Comm,
}

impl CollectiveCall<'_> {
    fn root(&self) -> Option<Root> {
        self.args.has(Name::Root).then_some(())?;
        match self.args.int(Name::Root) as i32 {
            abi::MPI_ROOT => Some(Root::Here),
            abi::MPI_PROC_NULL => Some(Root::ProcNull),
            rank => Some(Root::Rank(rank as u32)),
        }
    }

    /// Whether this rank is the root, and whether it takes part as the others do.
    fn role(&self) -> (bool, bool) {
        match self.root() {
            Some(Root::Rank(root)) => (self.comm.remote.is_none() && root == self.comm.rank, true),
            Some(Root::Here) => (true, false),
            Some(Root::ProcNull) => (false, false),
            None => (true, true),
        }
    }

    /// A block of the send or the receive buffer, whichever way the row describes it.
    fn block(&self, is_send: bool, index: usize) -> Option<Data> {
        let args = self.args;
        let [buffer, count, datatype] = if is_send { SEND } else { RECEIVE };
        let [counts, displs, types] =
            if is_send { [Sendcounts, Sdispls, Sendtypes] } else { [Recvcounts, Rdispls, Recvtypes] };
        let (count, displacement) = match args.has(counts) {
            true => {
                (args.integer(counts, index)?, args.integer(displs, index).or(args.integer(Displs, index))?)
            }
            false => (args.int(count), args.int(count).wrapping_mul(index as i64)),
        };
        let (datatype, unit) = match count {
            0 => (Handle::NULL, 0),
            _ if args.has(types) => (args.element(types, index)?, 1),
            _ => {
                (args.handle(datatype), args.object::<tutti_objects::Datatype>(datatype)?.map.extent() as i64)
            }
        };
        args.elements(args.word(buffer).wrapping_add_signed(displacement.wrapping_mul(unit)), count, datatype)
    }

    /// Blocks by their peers and their places in the buffer.
    fn listed(&self, is_send: bool, places: impl Iterator<Item = (u32, usize)>) -> Option<Side> {
        let blocks = places.map(|(peer, index)| Some((peer, self.block(is_send, index)?)));
        let mut blocks = blocks.collect::<Option<Vec<_>>>()?;
        blocks.sort_by_key(|&(peer, _)| peer);
        Some(Side { blocks: Blocks::Each(blocks), whole: None })
    }

    /// A buffer with a block for each peer.
    fn for_all(&self, is_send: bool) -> Option<Side> {
        if self.args.has(if is_send { Sendcounts } else { Recvcounts }) {
            return self.listed(is_send, (0..self.comm.peer_count()).zip(0..));
        }
        Some(Side::same(self.block(is_send, 0)?, self.comm.peer_count()))
    }

    /// The send side and the receive side.
    fn sides(&self) -> Option<[Side; 2]> {
        let (args, (is_root, is_leaf)) = (self.args, self.role());
        let when = |exists: bool, side: &dyn Fn() -> Option<Side>| {
            if exists { side() } else { Some(Side::default()) }
        };
        let one = |names| Some(Side::same(args.data(names)?, 1));
        let in_place = args.is_in_place(Sendbuf);
        let input = if in_place { Recvbuf } else { Sendbuf };
        Some(match args.row() {
            Row::Bcast => {
                let side = || one([Buffer, Count, Datatype]);
                [when(is_root, &side)?, when(is_leaf && !is_root, &side)?]
            }
            Row::Gather | Row::Gatherv => {
                [when(is_leaf && !in_place, &|| one(SEND))?, when(is_root, &|| self.for_all(false))?]
            }
            Row::Scatter | Row::Scatterv => {
                let receives = is_leaf && !args.is_in_place(Recvbuf);
                [when(is_root, &|| self.for_all(true))?, when(receives, &|| one(RECEIVE))?]
            }
            Row::Allgather | Row::Allgatherv => {
                let own = if in_place { self.block(false, self.comm.rank as usize) } else { args.data(SEND) };
                [Side::same(own?, 1), self.for_all(false)?]
            }
            Row::Alltoall | Row::Alltoallv | Row::Alltoallw => {
                [self.for_all(!in_place)?, self.for_all(false)?]
            }
            Row::Reduce | Row::Allreduce | Row::Scan | Row::Exscan => {
                let mut result = when(is_root, &|| one([Recvbuf, Count, Datatype]))?;
                result.whole.take_if(|_| args.row() == Row::Exscan && self.comm.rank == 0);
                [when(is_leaf, &|| one([input, Count, Datatype]))?, result]
            }
            Row::ReduceScatter | Row::ReduceScatterBlock => self.scattered_reduction(input)?,
            _ => self.neighborhood()?,
        })
    }

    /// The two groups of an intercommunicator need to agree only on the sum of the counts.
    fn scattered_reduction(&self, input: Name) -> Option<[Side; 2]> {
        let (args, datatype) = (self.args, self.args.handle(Datatype));
        let count = |rank| match args.has(Recvcounts) {
            true => args.integer(Recvcounts, rank as usize),
            false => Some(args.int(Recvcount)),
        };
        let part = |rank| args.elements(args.word(Recvbuf), count(rank)?, datatype);
        let sum = (0..self.comm.size()).try_fold(0_i64, |sum, rank| sum.checked_add(count(rank)?))?;
        let (all, own) = (args.elements(args.word(input), sum, datatype)?, part(self.comm.rank)?);
        let [send, receive] = match self.comm.remote {
            Some(_) => [Blocks::Same(all), Blocks::Same(all)],
            None if args.has(Recvcounts) => {
                let parts = (0..self.comm.size()).map(|rank| Some((rank, part(rank)?)));
                [Blocks::Each(parts.collect::<Option<_>>()?), Blocks::Same(own)]
            }
            None => [Blocks::Same(own), Blocks::Same(own)],
        };
        Some([Side { blocks: send, whole: Some(all) }, Side { blocks: receive, whole: Some(own) }])
    }

    fn neighborhood(&self) -> Option<[Side; 2]> {
        let neighbors = self.comm.neighbors().ok()?;
        let step = usize::from(!matches!(self.args.row(), Row::NeighborAllgather | Row::NeighborAllgatherv));
        let sends = (0..).zip(&neighbors.destinations).filter_map(|(edge, &peer)| Some((peer?, edge * step)));
        // A Cartesian neighbour sends downwards first, and that block arrives from above.
        let edges = (0..neighbors.sources.len()).map(|edge| edge ^ usize::from(neighbors.cartesian));
        let receives = edges.filter_map(|edge| Some((neighbors.sources[edge]?, edge)));
        Some([self.listed(true, sends)?, self.listed(false, receives)?])
    }
}

/// The memory that a collective which moves data reads, and that which it writes.
pub fn memory(args: &Arguments) -> Option<[Vec<Data>; 2]> {
    let sides = CollectiveCall { args, comm: &*args.object::<Comm>(Name::Comm)? }.sides()?;
    Some(sides.map(|side| side.memory().copied().collect()))
}

/// Whether a reduction's result is the same however its operands are grouped.
fn is_exact(args: &Arguments) -> Option<bool> {
    let tutti_objects::Op::Predefined(operation) = *args.object(Op)? else { return None };
    Some(operation.kernel(&args.object::<tutti_objects::Datatype>(Datatype)?.map).ok()?.exact())
}

impl Recorder {
    pub(super) fn collective(&mut self, call: &mut RecordedCall) -> Option<Operation> {
        let args = call.args;
        (has_no_data(args.row()) || moves_data(args.row())).then_some(())?;
        let freed = call.handles.first().copied();
        let (own, window, file);
        let (handle, comm, owner): (_, &Comm, &dyn Object) = if let Some(name) = args.first(Kind::Comm) {
            own = args.object::<Comm>(name)?;
            (args.handle::<Comm>(name).bits(), &own, &*own)
        } else if args.has(Win) {
            let handle = freed.unwrap_or_else(|| args.handle::<Window>(Win).bits());
            window = args.mpi.find::<Window>(Handle::new(handle))?;
            (handle, &window.comm, &*window)
        } else {
            let handle = freed.unwrap_or_else(|| args.handle::<File>(Fh).bits());
            file = args.mpi.find::<File>(Handle::new(handle))?;
            (handle, &file.comm, &*file)
        };
        let collective = CollectiveCall { args: &args, comm };
        let [send, receive] = if moves_data(args.row()) { collective.sides()? } else { Default::default() };

        self.output.describe_comm(handle, comm, owner);
        for data in send.blocks.data().chain(receive.blocks.data()) {
            self.output.describe_type(args.mpi, data);
        }
        let is_read_later =
            args.form() != Form::Blocking && !args.is_in_place(Sendbuf) && self.output.recording.check;
        let sent = send
            .memory()
            .filter(|_| is_read_later)
            .filter_map(|data| checksum::buffer(args.mpi, data))
            .collect();
        let root = collective.root();
        self.perturbation.note_collective();
        let record = Record::Collective(Collective {
            op: 0,
            at: self.output.locate(&mut call.at),
            comm: handle,
            starts: None,
            root,
            operation: args.operation().filter(|_| root != Some(Root::ProcNull)),
            is_exact: self.output.recording.intervals && is_exact(&args) == Some(true),
            in_place: args.is_in_place(Sendbuf) || args.is_in_place(Recvbuf),
            written: receive.memory().filter(|_| self.output.recording.check).copied().collect(),
            send: send.blocks,
            receive: receive.blocks,
        });
        Some(Operation { record, sent })
    }
}
