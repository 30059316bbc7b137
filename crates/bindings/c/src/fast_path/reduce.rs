//! `MPI_Allreduce` and its kin, with a predefined operation on a plain type.

use tutti_coll::Collective;
use tutti_datatype::{Buffer, Operation, Predefined};
use tutti_engine::{Combiner, Schedule};
use tutti_error::Result;
use tutti_objects::{Comm, Op, Series, TypedOp};

use super::{PredefinedTables, RawElements, RequestOut, Type, find, with_new_request};
use crate::args::Operands;
use crate::calls::areas;
use crate::handle::Handle;
use crate::state::Mpi;

pub(crate) type RawOperands = Operands<usize, Type, Handle<Op>>;

/// The operands of a reduction whose input and output are equally long.
struct PlainOperands {
    /// Absent if it is in place.
    input: Option<Buffer>,
    output: Buffer,
    element: Predefined,
    operation: Operation,
}

impl PlainOperands {
    #[inline(always)]
    fn new(
        predefined: &PredefinedTables,
        Operands { send, receive, count, datatype, op }: RawOperands,
    ) -> Option<Self> {
        let at = |address| RawElements { address, count, datatype };
        let (output, element) = predefined.buffer(at(receive)).filter(|_| send.base != receive.base)?;
        let input = if send.is_in_place() { None } else { Some(predefined.buffer(at(send))?.0) };
        Some(Self { input, output, element, operation: predefined.operation(op)? })
    }

    /// Counts as a collective call, unless it gives `None`.
    #[inline(always)]
    fn allreduce<R>(
        self,
        comm: &Comm,
        series: Series,
        run: impl FnOnce(&Collective, &Schedule) -> R,
    ) -> Option<R> {
        let Self { input, output, element, operation } = self;
        let receive = output.contiguous().filter(|_| comm.remote.is_none())?;
        let (len, in_place) = (output.len(), input.is_none());
        let send = input.as_ref().map_or(Some(receive), Buffer::contiguous)?;
        let (reduction, reducer) = TypedOp::predefined(operation, element)?.set_up(send, receive);
        let collective = Collective::Allreduce { len, reduction, in_place };
        Some(run(
            &collective,
            &comm.collectives.schedule(&collective, areas(input), [output].into(), Some(reducer), series),
        ))
    }
}

#[inline(always)]
pub fn allreduce(mpi: &Mpi, operands: RawOperands, comm: Handle<Comm>) -> Option<Result> {
    let operands = PlainOperands::new(&mpi.predefined, operands)?;
    let comm = find(mpi, comm)?;
    if operands.output.is_empty() && comm.remote.is_none() {
        return TypedOp::predefined(operands.operation, operands.element).map(|_| Ok(()));
    }
    let comm = comm.clone();
    operands.allreduce(
        &comm,
        Series::Blocking,
        #[inline(always)]
        |collective, schedule| comm.run_schedule(collective, schedule),
    )
}

#[inline(always)]
pub fn iallreduce(mpi: &Mpi, operands: RawOperands, comm: Handle<Comm>, request: RequestOut) -> Option<()> {
    let comm = find(mpi, comm)?;
    with_new_request(
        mpi,
        comm,
        request,
        #[inline(always)]
        || {
            PlainOperands::new(&mpi.predefined, operands)?.allreduce(
                comm,
                Series::Immediate,
                #[inline(always)]
                |_, schedule| comm.process.start(schedule),
            )
        },
    )
}

#[inline(always)]
pub fn reduce_local(mpi: &Mpi, operands: RawOperands) -> Option<()> {
    reduce_plain(&mpi.predefined, operands)
}

#[inline(always)]
pub(crate) fn reduce_plain(predefined: &PredefinedTables, operands: RawOperands) -> Option<()> {
    let PlainOperands { input, output, element, operation } = PlainOperands::new(predefined, operands)?;
    let Combiner::Kernel(kernel) = TypedOp::predefined(operation, element)?.combiner else { return None };
    let (input, inout) = (input?.contiguous()?, output.contiguous()?);
    // SAFETY: the C caller vouches for `count` elements in each buffer.
    unsafe { kernel.apply(input, inout, inout, operands.count) };
    Some(())
}
