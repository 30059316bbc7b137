//! `MPI_Allreduce` and its kin, with a predefined operation on a plain type.

use tutti_datatype::{Buffer, Kernel, Operation, Predefined, TypeMap};
use tutti_engine::{Areas, Combiner, Reducer, Schedule};
use tutti_error::Result;
use tutti_objects::{Comm, Op, Series};
use tutti_plan::Collective;

use super::{RequestOut, Type, find, give};
use crate::args::Address;
use crate::handle::Handle;
use crate::mpi::Mpi;

/// The arguments of a reduction whose input and output are equally long.
struct Operands {
    /// Absent if it is in place.
    input: Option<Buffer>,
    output: Buffer,
    element: Predefined,
    kernel: Kernel,
}

impl Operands {
    #[inline(always)]
    fn new(
        mpi: &Mpi,
        [send, receive]: [Address; 2],
        count: usize,
        datatype: Type,
        op: Handle<Op>,
    ) -> Option<Self> {
        let (output, element) =
            mpi.plain.at(receive, count, datatype).filter(|_| send.base != receive.base)?;
        let input = if send.is_in_place() { None } else { Some(mpi.plain.at(send, count, datatype)?.0) };
        let operation =
            mpi.plain.operation(op).filter(|it| !matches!(it, Operation::Replace | Operation::NoOp))?;
        Some(Self { input, output, element, kernel: operation.kernel_of(element)? })
    }

    /// Counts as a collective call, unless it gives `None`.
    #[inline(always)]
    fn allreduce(self, comm: &Comm, series: Series) -> Option<(Collective, Schedule)> {
        let Self { input, output, element, kernel } = self;
        let (map, receive) =
            (TypeMap::predefined(element), output.contiguous().filter(|_| comm.remote.is_none())?);
        let reduction = Op::by_kernel(kernel, map.size(), map.size() as isize);
        let collective = Collective::Allreduce { len: output.len(), reduction, in_place: input.is_none() };
        let (send, inputs) = match input {
            Some(input) => (input.contiguous()?, Areas::from([input])),
            None => (receive, Areas::new()),
        };
        let reducer = Reducer { combiner: Combiner::Kernel(kernel), map, send, receive };
        let schedule = comm.schedule(&collective, inputs, [output].into(), Some(reducer), series);
        Some((collective, schedule))
    }
}

#[inline(always)]
pub fn allreduce(
    mpi: &Mpi,
    sendbuf: Address,
    recvbuf: Address,
    count: usize,
    datatype: Type,
    op: Handle<Op>,
    comm: Handle<Comm>,
) -> Option<Result> {
    let operands = Operands::new(mpi, [sendbuf, recvbuf], count, datatype, op)?;
    let comm = find(mpi, comm)?.clone();
    let (collective, schedule) = &operands.allreduce(&comm, Series::Blocking)?;
    Some(comm.run_schedule(collective, schedule))
}

#[inline(always)]
pub fn iallreduce(
    mpi: &Mpi,
    sendbuf: Address,
    recvbuf: Address,
    count: usize,
    datatype: Type,
    op: Handle<Op>,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<()> {
    let (operands, comm) = (Operands::new(mpi, [sendbuf, recvbuf], count, datatype, op)?, find(mpi, comm)?);
    give(
        mpi,
        comm,
        request,
        #[inline(always)]
        || Some(comm.process.start(&operands.allreduce(comm, Series::Immediate)?.1)),
    )
}

#[inline(always)]
pub fn reduce_local(
    mpi: &Mpi,
    inbuf: Address,
    inoutbuf: Address,
    count: usize,
    datatype: Type,
    op: Handle<Op>,
) -> Option<()> {
    let Operands { input, output, kernel, .. } = Operands::new(mpi, [inbuf, inoutbuf], count, datatype, op)?;
    let (input, inout) = (input?.contiguous()?, output.contiguous()?);
    // SAFETY: the C caller vouches for `count` elements in each buffer.
    unsafe { kernel.apply(input, inout, inout, count) };
    Some(())
}
