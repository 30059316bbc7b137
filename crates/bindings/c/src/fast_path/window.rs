//! Access to a window in shared memory.

use tutti_datatype::Operation;
use tutti_objects::Op;
use tutti_rma::Window;

use super::{RawElements, Type};
use crate::args::{Address, Target};
use crate::handle::Handle;
use crate::state::Mpi;

type RawTarget = Target<i32, i64, Type>;
type Win = Handle<Window>;

#[inline(always)]
fn window(mpi: &Mpi, win: Win) -> Option<&Window> {
    // SAFETY: a window's fast paths neither wait nor know of handles, so the table stays as it is.
    Some(unsafe { mpi.windows.try_borrow_unguarded() }.ok()?.get_made(win.bits())?)
}

#[inline(always)]
pub fn put(mpi: &Mpi, origin: RawElements, at: RawTarget, win: Win) -> Option<()> {
    (origin.count as i64 == at.count && origin.datatype == at.datatype).then_some(())?;
    let (data, _) = mpi.predefined.buffer(origin)?;
    window(mpi, win)?.put_now(&data, at.rank as u32, at.disp)
}

#[inline(always)]
pub fn get(mpi: &Mpi, origin: RawElements, at: RawTarget, win: Win) -> Option<()> {
    (origin.count as i64 == at.count && origin.datatype == at.datatype).then_some(())?;
    let (room, _) = mpi.predefined.buffer(origin)?;
    window(mpi, win)?.get_now(&room, at.rank as u32, at.disp)
}

#[inline(always)]
pub fn accumulate(mpi: &Mpi, origin: RawElements, at: RawTarget, op: Handle<Op>, win: Win) -> Option<()> {
    (origin.count == 1 && at.count == 1 && origin.datatype == at.datatype).then_some(())?;
    let (data, element) = mpi.predefined.buffer(origin)?;
    let operation = mpi.predefined.operation(op).filter(|&it| it != Operation::NoOp)?;
    window(mpi, win)?.accumulate_now((operation, element), &data, None, at.rank as u32, at.disp)
}

#[inline(always)]
pub fn fetch_and_op(
    mpi: &Mpi,
    origin: Address,
    result: Address,
    datatype: Type,
    rank: i32,
    disp: i64,
    op: Handle<Op>,
    win: Win,
) -> Option<()> {
    let one = |address| RawElements { address, count: 1, datatype };
    let ((room, element), operation) = (mpi.predefined.buffer(one(result))?, mpi.predefined.operation(op)?);
    let (data, _) = mpi.predefined.buffer(one(if operation == Operation::NoOp { result } else { origin }))?;
    window(mpi, win)?.accumulate_now((operation, element), &data, Some(&room), rank as u32, disp)
}

#[inline(always)]
pub fn win_flush(mpi: &Mpi, rank: i32, win: Win) -> Option<()> {
    window(mpi, win)?.flush_now(rank as u32)
}

#[inline(always)]
pub fn win_flush_local(mpi: &Mpi, rank: i32, win: Win) -> Option<()> {
    win_flush(mpi, rank, win)
}
