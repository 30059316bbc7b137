//! Access to a window in shared memory.

use tutti_datatype::Operation;
use tutti_objects::Op;
use tutti_rma::{Targets, Window};

use super::{PredefinedTables, RawElements, Type};
use crate::args::{Address, Target};
use crate::handle::Handle;
use crate::state::Mpi;

pub(crate) type RawTarget = Target<i32, i64, Type>;
pub(crate) type Win = Handle<Window>;

/// All that an access of a plain type needs. Threads use it without the lock too.
#[derive(Clone, Copy)]
pub(crate) struct Plain<'a> {
    pub targets: &'a Targets,
    pub predefined: &'a PredefinedTables,
}

impl Plain<'_> {
    #[inline(always)]
    pub fn put(self, origin: RawElements, at: RawTarget) -> Option<()> {
        (origin.count as i64 == at.count && origin.datatype == at.datatype).then_some(())?;
        let (data, _) = self.predefined.buffer(origin)?;
        self.targets.put_now(&data, at.rank as u32, at.disp)
    }

    #[inline(always)]
    pub fn get(self, origin: RawElements, at: RawTarget) -> Option<()> {
        (origin.count as i64 == at.count && origin.datatype == at.datatype).then_some(())?;
        let (room, _) = self.predefined.buffer(origin)?;
        self.targets.get_now(&room, at.rank as u32, at.disp)
    }

    #[inline(always)]
    pub fn accumulate(self, origin: RawElements, at: RawTarget, op: Handle<Op>) -> Option<()> {
        (origin.count == 1 && at.count == 1 && origin.datatype == at.datatype).then_some(())?;
        let (data, element) = self.predefined.buffer(origin)?;
        let operation = self.predefined.operation(op).filter(|&it| it != Operation::NoOp)?;
        self.targets.accumulate_now((operation, element), &data, None, at.rank as u32, at.disp)
    }

    #[inline(always)]
    pub fn fetch_and_op(
        self,
        [origin, result]: [Address; 2],
        datatype: Type,
        rank: i32,
        disp: i64,
        op: Handle<Op>,
    ) -> Option<()> {
        let operation = self.predefined.operation(op)?;
        let origin = if operation == Operation::NoOp { result } else { origin };
        let ([data, room], element) = self.predefined.buffers([origin, result], 1, datatype)?;
        self.targets.accumulate_now((operation, element), &data, Some(&room), rank as u32, disp)
    }
}

#[inline(always)]
fn window(mpi: &Mpi, win: Win) -> Option<&Window> {
    // SAFETY: a window's fast paths neither wait nor know of handles, so the table stays as it is.
    Some(unsafe { mpi.windows.try_borrow_unguarded() }.ok()?.get_made(win.bits())?)
}

#[inline(always)]
fn plain(mpi: &Mpi, win: Win) -> Option<Plain<'_>> {
    Some(Plain { targets: &window(mpi, win)?.targets, predefined: &mpi.predefined })
}

#[inline(always)]
pub fn put(mpi: &Mpi, origin: RawElements, at: RawTarget, win: Win) -> Option<()> {
    plain(mpi, win)?.put(origin, at)
}

#[inline(always)]
pub fn get(mpi: &Mpi, origin: RawElements, at: RawTarget, win: Win) -> Option<()> {
    plain(mpi, win)?.get(origin, at)
}

#[inline(always)]
pub fn accumulate(mpi: &Mpi, origin: RawElements, at: RawTarget, op: Handle<Op>, win: Win) -> Option<()> {
    plain(mpi, win)?.accumulate(origin, at, op)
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
    plain(mpi, win)?.fetch_and_op([origin, result], datatype, rank, disp, op)
}

#[inline(always)]
pub fn win_flush(mpi: &Mpi, rank: i32, win: Win) -> Option<()> {
    window(mpi, win)?.flush_now(rank as u32)
}

#[inline(always)]
pub fn win_flush_local(mpi: &Mpi, rank: i32, win: Win) -> Option<()> {
    win_flush(mpi, rank, win)
}
