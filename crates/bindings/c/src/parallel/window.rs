//! Access to a window. In mapped memory only an accumulate takes a lock, which is its target's. Any other access takes that of the window's shard.

use std::ffi::c_int;

use tutti_datatype::{Buffer, Operation};
use tutti_objects::Op;
use tutti_rma::{Action, RmaTransfer, Synchronizer};

use super::DONE;
use super::objects::{buffer, predefined, type_map};
use super::window_sync::Unlocked;
use crate::args::Address;
use crate::entry::Routine;
use crate::fast_path::{Plain, RawElements, RawTarget, Type, Win};
use crate::handle::Handle;

impl Unlocked<'_> {
    #[inline(always)]
    fn plain(&self) -> Plain<'_> {
        Plain { targets: self.targets, predefined: predefined() }
    }

    #[inline(never)]
    fn issue(&self, routine: &'static Routine, transfer: &RmaTransfer, at: RawTarget) -> Option<c_int> {
        let (place, count, map) =
            ((at.rank as u32, at.disp), at.count.try_into().ok()?, type_map(at.datatype)?);
        self.end(routine, self.targets.issue_unlocked(self.by_messages(), transfer, place, count, map)?)
    }

    /// An accumulation that fetches.
    fn fetch(
        &self,
        routine: &'static Routine,
        [origin, result]: [RawElements; 2],
        at: RawTarget,
        op: Handle<Op>,
    ) -> Option<c_int> {
        let operation = predefined().operation(op)?;
        let operand = if operation == Operation::NoOp { Buffer::EMPTY } else { buffer(origin)? };
        self.issue(
            routine,
            &RmaTransfer { action: Action::Accumulate(operation), operand, result: Some(buffer(result)?) },
            at,
        )
    }
}

pub fn put(routine: &'static Routine, origin: RawElements, at: RawTarget, win: Win) -> Option<c_int> {
    let window = Unlocked::new(win)?;
    window.plain().put(origin, at).and(DONE).or_else(|| {
        window.issue(
            routine,
            &RmaTransfer { action: Action::Put, operand: buffer(origin)?, result: None },
            at,
        )
    })
}

pub fn get(routine: &'static Routine, origin: RawElements, at: RawTarget, win: Win) -> Option<c_int> {
    let window = Unlocked::new(win)?;
    window.plain().get(origin, at).and(DONE).or_else(|| {
        window.issue(
            routine,
            &RmaTransfer { action: Action::Get, operand: Buffer::EMPTY, result: Some(buffer(origin)?) },
            at,
        )
    })
}

pub fn accumulate(
    routine: &'static Routine,
    origin: RawElements,
    at: RawTarget,
    op: Handle<Op>,
    win: Win,
) -> Option<c_int> {
    let window = Unlocked::new(win)?;
    window.plain().accumulate(origin, at, op).and(DONE).or_else(|| {
        let action = Action::Accumulate(predefined().operation(op).filter(|&it| it != Operation::NoOp)?);
        window.issue(routine, &RmaTransfer { action, operand: buffer(origin)?, result: None }, at)
    })
}

pub fn get_accumulate(
    routine: &'static Routine,
    origin: RawElements,
    result: RawElements,
    at: RawTarget,
    op: Handle<Op>,
    win: Win,
) -> Option<c_int> {
    Unlocked::new(win)?.fetch(routine, [origin, result], at, op)
}

pub fn fetch_and_op(
    routine: &'static Routine,
    origin: Address,
    result: Address,
    datatype: Type,
    rank: i32,
    disp: i64,
    op: Handle<Op>,
    win: Win,
) -> Option<c_int> {
    let window = Unlocked::new(win)?;
    window.plain().fetch_and_op([origin, result], datatype, rank, disp, op).and(DONE).or_else(|| {
        let both = [origin, result].map(|address| RawElements { address, count: 1, datatype });
        window.fetch(routine, both, RawTarget { rank, disp, count: 1, datatype }, op)
    })
}

pub fn compare_and_swap(
    routine: &'static Routine,
    origin: Address,
    compare: Address,
    result: Address,
    datatype: Type,
    rank: i32,
    disp: i64,
    win: Win,
) -> Option<c_int> {
    let (window, one) = (Unlocked::new(win)?, |address| buffer(RawElements { address, count: 1, datatype }));
    let issue =
        |transfer: &_| Ok(window.issue(routine, transfer, RawTarget { rank, disp, count: 1, datatype }));
    RmaTransfer::compare_and_swap(&one(origin)?, &one(compare)?, one(result)?, type_map(datatype)?, issue)
        .ok()?
}
