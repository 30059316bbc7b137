//! Access to a window in shared memory.

use tutti_datatype::Operation;
use tutti_objects::Op;
use tutti_rma::Window;

use super::Type;
use crate::args::Address;
use crate::handle::Handle;
use crate::mpi::Mpi;

type Win = Handle<Window>;

#[inline(always)]
fn window(mpi: &Mpi, win: Win) -> Option<&Window> {
    // SAFETY: a window's fast paths neither wait nor know of handles, so the table stays as it is.
    Some(unsafe { mpi.windows.try_borrow_unguarded() }.ok()?.get_made(win.bits())?)
}

#[inline(always)]
pub fn put(
    mpi: &Mpi,
    origin: Address,
    count: usize,
    datatype: Type,
    rank: i32,
    disp: i64,
    target_count: i64,
    target_datatype: Type,
    win: Win,
) -> Option<()> {
    (count as i64 == target_count && datatype == target_datatype).then_some(())?;
    let (data, _) = mpi.plain.at(origin, count, datatype)?;
    window(mpi, win)?.put_now(&data, rank as u32, disp)
}

#[inline(always)]
pub fn get(
    mpi: &Mpi,
    origin: Address,
    count: usize,
    datatype: Type,
    rank: i32,
    disp: i64,
    target_count: i64,
    target_datatype: Type,
    win: Win,
) -> Option<()> {
    (count as i64 == target_count && datatype == target_datatype).then_some(())?;
    let (room, _) = mpi.plain.at(origin, count, datatype)?;
    window(mpi, win)?.get_now(&room, rank as u32, disp)
}

#[inline(always)]
pub fn accumulate(
    mpi: &Mpi,
    origin: Address,
    count: usize,
    datatype: Type,
    rank: i32,
    disp: i64,
    target_count: i64,
    target_datatype: Type,
    op: Handle<Op>,
    win: Win,
) -> Option<()> {
    (count == 1 && target_count == 1 && datatype == target_datatype).then_some(())?;
    let (data, element) = mpi.plain.at(origin, 1, datatype)?;
    let operation = mpi.plain.operation(op).filter(|&it| it != Operation::NoOp)?;
    window(mpi, win)?.accumulate_now((operation, element), &data, None, rank as u32, disp)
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
    let ((room, element), operation) = (mpi.plain.at(result, 1, datatype)?, mpi.plain.operation(op)?);
    let (data, _) = mpi.plain.at(if operation == Operation::NoOp { result } else { origin }, 1, datatype)?;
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
