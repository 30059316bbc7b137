//! Reductions, and the operations that they use.

use std::ffi::c_void;
use std::rc::Rc;

use tutti_coll::{Collective, Reduction, Root};
use tutti_engine::{Areas, Combiner};
use tutti_error::{Result, error};
use tutti_objects::{Binder, Comm, Datatype, Op, lock};

use super::collective::{Role, is_in_place, require_apart, run, stand_by};
use crate::args::{Address, Callback, Form, Integers, Out};
use crate::call::Call;
use crate::handle::Handle;
use crate::mpi::{Guarded, Mpi};

type Type = Rc<Datatype>;

/// A reduction's arguments. Each buffer comes with its count if it exists on this rank.
struct Operands {
    send: (Address, Option<usize>),
    receive: (Address, Option<usize>),
    datatype: Type,
    op: Rc<Op>,
}

impl Operands {
    /// The input has `count` elements, and the output `results`.
    #[inline(always)]
    fn rootless(
        comm: &Comm,
        [sendbuf, recvbuf]: [Address; 2],
        [count, results]: [usize; 2],
        datatype: Type,
        op: Rc<Op>,
    ) -> Result<Self> {
        let (send, receive) =
            if is_in_place(comm, sendbuf)? { (None, count) } else { (Some(count), results) };
        Ok(Self { send: (sendbuf, send), receive: (recvbuf, Some(receive)), datatype, op })
    }

    /// `collective` is given what a plan may assume of the operation, and whether the call is in place.
    #[inline(always)]
    fn run(
        self,
        cx: &Call,
        comm: Rc<Comm>,
        form: Form,
        collective: impl FnOnce(Reduction, bool) -> Collective,
    ) -> Result {
        let areas = |(buf, count): (Address, Option<usize>)| match count {
            Some(count) => Ok(Areas::from([buf.buffer(count, &self.datatype)?])),
            None => Result::Ok(Areas::new()),
        };
        let (send, receive) = (areas(self.send)?, areas(self.receive)?);
        let has_input = send.first().is_some_and(|input| !input.is_empty());
        require_apart(has_input.then_some(self.send.0.base), self.receive.1.map(|_| self.receive.0.base))?;
        let (reduction, reducer) = self.op.on(&self.datatype)?.set_up(self.send.0.base, self.receive.0.base);
        let in_place = self.send.1.is_none() && self.receive.1.is_some() && comm.remote.is_none();
        run(cx, comm, form, collective(reduction, in_place), send, receive, Some(reducer))
    }
}

pub fn reduce(
    cx: &Call,
    sendbuf: Address,
    recvbuf: Address,
    count: Result<usize>,
    datatype: Result<Type>,
    op: Result<Rc<Op>>,
    root: Root,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let role = Role::of(&comm, root, Some(sendbuf))?;
    if root == Root::ProcNull {
        return stand_by(cx, comm, form);
    }
    let (count, datatype, op) = (count?, datatype?, op?);
    let len = datatype.packed_len(count)?;
    let (send, receive) =
        ((sendbuf, role.is_leaf.then_some(count)), (recvbuf, role.is_root.then_some(count)));
    Operands { send, receive, datatype, op }.run(cx, comm, form, |reduction, in_place| Collective::Reduce {
        root,
        len,
        reduction,
        in_place,
    })
}

#[inline(never)]
pub fn allreduce(
    cx: &Call,
    sendbuf: Address,
    recvbuf: Address,
    count: usize,
    datatype: Type,
    op: Rc<Op>,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let len = datatype.packed_len(count)?;
    let operands = Operands::rootless(&comm, [sendbuf, recvbuf], [count; 2], datatype, op)?;
    operands.run(cx, comm, form, |reduction, in_place| Collective::Allreduce { len, reduction, in_place })
}

pub fn reduce_scatter_block(
    cx: &Call,
    sendbuf: Address,
    recvbuf: Address,
    recvcount: usize,
    datatype: Type,
    op: Rc<Op>,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let (receive, count) = (datatype.packed_len(recvcount)?, recvcount.saturating_mul(comm.size() as usize));
    let operands = Operands::rootless(&comm, [sendbuf, recvbuf], [count, recvcount], datatype, op)?;
    operands.run(cx, comm, form, |reduction, in_place| Collective::ReduceScatterBlock {
        receive,
        reduction,
        in_place,
    })
}

pub fn reduce_scatter(
    cx: &Call,
    sendbuf: Address,
    recvbuf: Address,
    recvcounts: Integers,
    datatype: Type,
    op: Rc<Op>,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let counts = recvcounts.counts(comm.size() as usize)?;
    let receive = counts.iter().map(|&count| datatype.packed_len(count)).collect::<Result<_>>()?;
    let (count, results) =
        (counts.iter().copied().fold(0, usize::saturating_add), counts[comm.rank as usize]);
    let operands = Operands::rootless(&comm, [sendbuf, recvbuf], [count, results], datatype, op)?;
    operands.run(cx, comm, form, |reduction, in_place| Collective::ReduceScatter {
        receive,
        reduction,
        in_place,
    })
}

pub fn scan(
    cx: &Call,
    sendbuf: Address,
    recvbuf: Address,
    count: usize,
    datatype: Type,
    op: Rc<Op>,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    comm.require_intra()?;
    let len = datatype.packed_len(count)?;
    let operands = Operands::rootless(&comm, [sendbuf, recvbuf], [count; 2], datatype, op)?;
    operands.run(cx, comm, form, |reduction, in_place| Collective::Scan { len, reduction, in_place })
}

pub fn exscan(
    cx: &Call,
    sendbuf: Address,
    recvbuf: Address,
    count: usize,
    datatype: Type,
    op: Rc<Op>,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    comm.require_intra()?;
    let (len, results) = (datatype.packed_len(count)?, if comm.rank == 0 { 0 } else { count });
    let operands = Operands::rootless(&comm, [sendbuf, recvbuf], [count, results], datatype, op)?;
    operands.run(cx, comm, form, |reduction, in_place| Collective::Exscan { len, reduction, in_place })
}

pub fn reduce_local(
    _: &Call,
    inbuf: Address,
    inoutbuf: Address,
    count: usize,
    datatype: Type,
    op: Rc<Op>,
) -> Result {
    let (input, _) = (inbuf.buffer(count, &datatype)?, inoutbuf.buffer(count, &datatype)?);
    require_apart((!input.is_empty()).then_some(inbuf.base), Some(inoutbuf.base))?;
    match op.on(&datatype)?.combiner {
        // SAFETY: the C caller vouches for `count` elements in each buffer.
        Combiner::Kernel(kernel) => unsafe { kernel.apply(inbuf.base, inoutbuf.base, inoutbuf.base, count) },
        Combiner::User(function) => {
            let (function, input, inout) = (&*function, inbuf.base as usize, inoutbuf.base as usize);
            lock::unlocked(|| function(input as *const u8, inout as *mut u8, count));
        }
    }
    Ok(())
}

/// `MPI_User_function` and its twin, whose counts are `i32` and `i64`.
type UserFn<N> = unsafe extern "C" fn(*const c_void, *mut c_void, *mut N, *mut Handle<Datatype>);

pub fn op_create(cx: &Call, user_fn: Callback, commutative: bool, op: Out<Handle<Op>>) -> Result {
    let bind = if cx.routine.large { binder(user_fn, i64::MAX) } else { binder(user_fn, i32::MAX) };
    let bind = bind.ok_or_else(|| error!(Arg, "user_fn is null, but must be a function"))?;
    op.give(cx, Rc::new(Op::User { commutative, bind }))
}

/// Wraps a user's function that takes at most `most` elements at a time.
fn binder<N: Copy + Into<i64> + TryFrom<usize> + Sync + 'static>(
    callback: Callback,
    most: N,
) -> Option<Binder> {
    // SAFETY: this is the type that the standard gives the argument.
    let function = unsafe { callback.function::<UserFn<N>>() }?;
    Some(Box::new(move |datatype| {
        let (datatype, extent) = (Guarded::new(datatype.clone()), datatype.map.extent());
        Rc::new(move |input, inout, count| {
            // The user may have freed the datatype since the reduction began, but may still ask about it here.
            let handle = Mpi::with(|mpi| mpi.register(datatype.get(mpi).clone()).unwrap_or(Handle::NULL));
            for first in (0..count).step_by(most.into() as usize) {
                let (mut len, offset) = (N::try_from(count - first).unwrap_or(most), first as isize * extent);
                let (input, inout) = (input.wrapping_offset(offset), inout.wrapping_offset(offset));
                // SAFETY: both addresses hold `len` elements of the datatype.
                unsafe { function(input.cast(), inout.cast(), &mut len, &mut { handle }) };
            }
            Mpi::with(|mpi| mpi.release(handle));
        })
    }))
}

pub fn op_commutative(_: &Call, op: Rc<Op>, commute: Out<i32>) -> Result {
    commute.set(op.is_commutative())
}

pub fn op_free(cx: &Call, op: Out<Handle<Op>>) -> Result {
    cx.get_freeable(op.get(), "op")?;
    op.free(cx)
}
