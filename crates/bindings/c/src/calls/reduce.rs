//! Reductions, and the operations that they use.

use std::rc::Rc;
use std::sync::Arc;

use tutti_coll::{Collective, Reduction, Root};
use tutti_datatype::Buffer;
use tutti_engine::{Combiner, Scratch};
use tutti_error::{Result, error};
use tutti_gpu::Way;
use tutti_objects::{Binder, Datatype, Object, Op, lock};

use super::collective::{Role, areas, is_in_place, may_leave_out, require_apart, take_no_part};
use super::{Caller, Communicator};
use crate::args::{Address, Callback, Form, Integers, Lazy, Operands, Out};
use crate::entry::Call;
use crate::extra_state::ExtraState;
use crate::handle::Handle;
use crate::state::Guarded;

impl<Count> Operands<Count> {
    /// Runs a reduction with no root, whose input has `count` elements and whose output has `results`.
    #[inline(always)]
    fn run<C: Caller>(
        &self,
        cx: &C,
        comm: C::Comm,
        form: Form,
        [count, results]: [usize; 2],
        collective: impl FnOnce(Reduction, bool) -> Collective,
    ) -> Result {
        let counts =
            if is_in_place(&comm, self.send)? { [None, Some(count)] } else { [count, results].map(Some) };
        self.run_on(cx, comm, form, counts, collective)
    }

    /// Each buffer has a count if it exists on this rank. `collective` is given what a plan may assume of the
    /// operation, and whether the call is in place.
    #[inline(always)]
    fn run_on<C: Caller>(
        &self,
        cx: &C,
        comm: C::Comm,
        form: Form,
        [sent, received]: [Option<usize>; 2],
        collective: impl FnOnce(Reduction, bool) -> Collective,
    ) -> Result {
        let (input, output) = (self.buffer(self.send, sent)?, self.buffer(self.receive, received)?);
        let has_input = input.as_ref().is_some_and(|input| !input.is_empty());
        require_apart(has_input.then_some(self.send.base), received.map(|_| self.receive.base))?;
        if !has_input && output.as_ref().is_none_or(Buffer::is_empty) && may_leave_out(&comm, form) {
            return self.op.on(&self.datatype).map(drop);
        }
        let (reduction, reducer) = self.op.on(&self.datatype)?.set_up(self.send.base, self.receive.base);
        let in_place = sent.is_none() && received.is_some() && !comm.is_inter();
        cx.run(comm, form, collective(reduction, in_place), areas(input), areas(output), Some(reducer))
    }

    #[inline(always)]
    fn buffer(&self, address: Address, count: Option<usize>) -> Result<Option<Buffer>> {
        let Some(count) = count else { return Ok(None) };
        Ok(Some(address.buffer(count, &self.datatype)?))
    }
}

/// A rank whose root is `MPI_PROC_NULL` may pass anything.
type LazyOperands<'a> = Operands<Lazy<'a, usize>, Lazy<'a, Rc<Datatype>>, Lazy<'a, Rc<Op>>>;

#[inline(always)]
pub fn reduce<C: Caller>(cx: &C, args: LazyOperands, root: Root, comm: C::Comm, form: Form) -> Result {
    let role = Role::of(&comm, root, Some(args.send))?;
    if root == Root::ProcNull {
        return take_no_part(cx, comm, form);
    }
    let Operands { send, receive, count, datatype, op } = args;
    let args = Operands { send, receive, count: count()?, datatype: datatype()?, op: op()? };
    let len = args.datatype.packed_len(args.count)?;
    let counts = [role.is_leaf, role.is_root].map(|exists| exists.then_some(args.count));
    let collective = |reduction, in_place| Collective::Reduce { root, len, reduction, in_place };
    args.run_on(cx, comm, form, counts, collective)
}

#[inline(never)]
pub fn allreduce<C: Caller>(cx: &C, args: Operands, comm: C::Comm, form: Form) -> Result {
    let (len, counts) = (args.datatype.packed_len(args.count)?, [args.count; 2]);
    args.run(cx, comm, form, counts, |reduction, in_place| Collective::Allreduce { len, reduction, in_place })
}

#[inline(always)]
pub fn reduce_scatter_block<C: Caller>(cx: &C, args: Operands, comm: C::Comm, form: Form) -> Result {
    let receive = args.datatype.packed_len(args.count)?;
    let counts = [args.count.saturating_mul(comm.size() as usize), args.count];
    let collective = |reduction, in_place| Collective::ReduceScatterBlock { receive, reduction, in_place };
    args.run(cx, comm, form, counts, collective)
}

pub fn reduce_scatter<C: Caller>(cx: &C, args: Operands<Integers>, comm: C::Comm, form: Form) -> Result {
    let (size, each) = (comm.size() as usize, args.count);
    let (count, checked) = (each.count_reader(size)?, each.reader(size)?);
    let total =
        (0..size).try_fold(0, |sum: usize, rank| count(rank).map(|count| sum.saturating_add(count)))?;
    let counts = [total, count(comm.rank() as usize)?];
    let collective = |reduction: Reduction, in_place| {
        let receive = (0..size).map(|rank| checked(rank) as usize * reduction.unit).collect();
        Collective::ReduceScatter { receive, reduction, in_place }
    };
    args.run(cx, comm, form, counts, collective)
}

#[inline(always)]
pub fn scan<C: Caller>(cx: &C, args: Operands, comm: C::Comm, form: Form) -> Result {
    comm.collectives().require_intra()?;
    let (len, counts) = (args.datatype.packed_len(args.count)?, [args.count; 2]);
    args.run(cx, comm, form, counts, |reduction, in_place| Collective::Scan { len, reduction, in_place })
}

pub fn exscan<C: Caller>(cx: &C, args: Operands, comm: C::Comm, form: Form) -> Result {
    comm.collectives().require_intra()?;
    let len = args.datatype.packed_len(args.count)?;
    let counts = [args.count, if comm.rank() == 0 { 0 } else { args.count }];
    args.run(cx, comm, form, counts, |reduction, in_place| Collective::Exscan { len, reduction, in_place })
}

pub fn reduce_local(_: &Call, operands: Operands) -> Result {
    let Operands { send: inbuf, receive: inoutbuf, count, datatype, op } = operands;
    let (input, output) = (inbuf.buffer(count, &datatype)?, inoutbuf.buffer(count, &datatype)?);
    require_apart((!input.is_empty()).then_some(inbuf.base), Some(inoutbuf.base))?;
    let combiner = op.on(&datatype)?.combiner;
    if let (Combiner::Kernel(kernel), Some(gpu)) = (&combiner, output.gpu())
        && input.gpu() == Some(gpu)
        && kernel.runs_on_device()
    {
        let stream = gpu.stream()?;
        Way::ReducedOnDevice.count(output.len());
        // SAFETY: the C caller vouches for `count` elements in each buffer, and the stream is done when this returns.
        unsafe { kernel.apply_on(&stream, &[inbuf.base, inoutbuf.base], false, &[inoutbuf.base], count) }?;
        return stream.wait();
    }
    let on_host =
        |data: &Buffer| data.is_on_device().then(|| Scratch::copy_of(data, &datatype.map)).transpose();
    let (left, right) = (on_host(&input)?, on_host(&output)?);
    let input = left.as_ref().map_or(inbuf.base, |copy| copy.base);
    let inout = right.as_ref().map_or(inoutbuf.base, |copy| copy.base);
    match combiner {
        // SAFETY: the C caller vouches for `count` elements in each buffer, and a copy has as many.
        Combiner::Kernel(kernel) => unsafe { kernel.apply(input, inout, inout, count) },
        Combiner::User(function) => {
            let (function, input, inout) = (&*function, input as usize, inout as usize);
            lock::unlocked(|| function(input as *const u8, inout as *mut u8, count));
        }
    }
    let Some(result) = right else { return Ok(()) };
    Way::ReducedOnHost.count(output.len());
    // SAFETY: the C caller vouches for the buffer, and the copy is this function's alone.
    unsafe { output.try_copy_from(&result.buffer) }
}

pub fn op_create(cx: &Call, user_fn: Callback, commutative: bool, op: Out<Handle<Op>>) -> Result {
    let bind = if cx.routine.large {
        standard_binder(user_fn, i64::MAX)
    } else {
        standard_binder(user_fn, i32::MAX)
    };
    let bind = bind.ok_or_else(|| error!(Arg, "user_fn is null, but must be a function"))?;
    op.give(cx, Rc::new(Op::User { commutative, bind }))
}

pub fn op_create_x(
    cx: &Call,
    user_fn_x: Callback,
    destructor: Callback,
    commutative: bool,
    extra_state: usize,
    op: Out<Handle<Op>>,
) -> Result {
    type Function = unsafe extern "C" fn(*const u8, *mut u8, i64, Handle<Datatype>, usize);
    // SAFETY: this is the type that the header gives the argument.
    let function = unsafe { user_fn_x.function::<Function>() };
    let function = function.ok_or_else(|| error!(Arg, "user_fn_x is null, but must be a function"))?;
    ExtraState::lend(extra_state, destructor, |state| {
        // SAFETY: both addresses hold `len` elements of the datatype.
        let call = move |input, inout, len, datatype| unsafe {
            function(input, inout, len, datatype, state.pointer)
        };
        op.give(cx, Rc::new(Op::User { commutative, bind: binder(call, i64::MAX) }))
    })
}

/// For an `MPI_User_function` or its twin, whose counts are `i32` and `i64`.
fn standard_binder<N: Copy + Into<i64> + TryFrom<usize> + Send + Sync + 'static>(
    callback: Callback,
    most: N,
) -> Option<Binder> {
    type Function<N> = unsafe extern "C" fn(*const u8, *mut u8, *mut N, *mut Handle<Datatype>);
    // SAFETY: this is the type that the standard gives the argument.
    let function = unsafe { callback.function::<Function<N>>() }?;
    // SAFETY: both addresses hold `len` elements of the datatype.
    let call =
        move |input, inout, mut len, mut datatype| unsafe { function(input, inout, &mut len, &mut datatype) };
    Some(binder(call, most))
}

/// Wraps a user's function that takes at most `most` elements at a time.
fn binder<N: Copy + Into<i64> + TryFrom<usize> + Send + Sync + 'static>(
    function: impl Fn(*const u8, *mut u8, N, Handle<Datatype>) + Clone + Send + Sync + 'static,
    most: N,
) -> Binder {
    Arc::new(move |datatype| {
        let (handle, extent, function) =
            (datatype.metadata().handle.get(), datatype.map.extent(), function.clone());
        // The user may free the datatype once the reduction has begun. Its handle works for as long as it is kept.
        let kept = Guarded::new(datatype.clone());
        Rc::new(move |input, inout, count| {
            let (_kept, handle) = (&kept, Handle::new(handle));
            for first in (0..count).step_by(most.into() as usize) {
                let (len, offset) = (N::try_from(count - first).unwrap_or(most), first as isize * extent);
                function(input.wrapping_offset(offset), inout.wrapping_offset(offset), len, handle);
            }
        })
    })
}

pub fn op_commutative(_: &Call, op: Rc<Op>, commute: Out<i32>) -> Result {
    commute.set(op.is_commutative())
}

pub fn op_free(cx: &Call, op: Out<Handle<Op>>) -> Result {
    cx.get_freeable(op.get(), "op")?;
    op.free(cx)
}
