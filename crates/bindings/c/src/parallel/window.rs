//! Access to a window whose targets are all mapped. Only an accumulate takes a lock, which is its target's.

use std::ffi::c_int;

use tutti_datatype::{Buffer, Operation};
use tutti_objects::Op;
use tutti_rma::{Action, RmaTransfer, Targets};

use super::DONE;
use super::objects::{buffer, predefined, targets, type_map};
use crate::args::Address;
use crate::entry::Routine;
use crate::fast_path::{Plain, RawElements, RawTarget, Type, Win};
use crate::handle::Handle;

#[inline(always)]
fn plain(win: Win) -> Option<Plain<'static>> {
    Some(Plain { targets: targets(win)?, predefined: predefined() })
}

fn issue(targets: &Targets, transfer: &RmaTransfer, at: RawTarget) -> Option<()> {
    targets.issue_now(transfer, at.rank as u32, at.disp, at.count.try_into().ok()?, type_map(at.datatype)?)
}

pub fn put(_: &Routine, origin: RawElements, at: RawTarget, win: Win) -> Option<c_int> {
    let plain = plain(win)?;
    let of_any_type = || {
        issue(plain.targets, &RmaTransfer { action: Action::Put, operand: buffer(origin)?, result: None }, at)
    };
    plain.put(origin, at).or_else(of_any_type).and(DONE)
}

pub fn get(_: &Routine, origin: RawElements, at: RawTarget, win: Win) -> Option<c_int> {
    let plain = plain(win)?;
    let of_any_type = || {
        let transfer =
            RmaTransfer { action: Action::Get, operand: Buffer::EMPTY, result: Some(buffer(origin)?) };
        issue(plain.targets, &transfer, at)
    };
    plain.get(origin, at).or_else(of_any_type).and(DONE)
}

pub fn accumulate(
    _: &Routine,
    origin: RawElements,
    at: RawTarget,
    op: Handle<Op>,
    win: Win,
) -> Option<c_int> {
    let plain = plain(win)?;
    let of_any_type = || {
        let action = Action::Accumulate(plain.predefined.operation(op).filter(|&it| it != Operation::NoOp)?);
        issue(plain.targets, &RmaTransfer { action, operand: buffer(origin)?, result: None }, at)
    };
    plain.accumulate(origin, at, op).or_else(of_any_type).and(DONE)
}

pub fn get_accumulate(
    _: &Routine,
    origin: RawElements,
    result: RawElements,
    at: RawTarget,
    op: Handle<Op>,
    win: Win,
) -> Option<c_int> {
    let (targets, operation) = (targets(win)?, predefined().operation(op)?);
    let operand = if operation == Operation::NoOp { Buffer::EMPTY } else { buffer(origin)? };
    let transfer =
        RmaTransfer { action: Action::Accumulate(operation), operand, result: Some(buffer(result)?) };
    issue(targets, &transfer, at).and(DONE)
}

pub fn fetch_and_op(
    _: &Routine,
    origin: Address,
    result: Address,
    datatype: Type,
    rank: i32,
    disp: i64,
    op: Handle<Op>,
    win: Win,
) -> Option<c_int> {
    plain(win)?.fetch_and_op([origin, result], datatype, rank, disp, op).and(DONE)
}

pub fn compare_and_swap(
    _: &Routine,
    origin: Address,
    compare: Address,
    result: Address,
    datatype: Type,
    rank: i32,
    disp: i64,
    win: Win,
) -> Option<c_int> {
    let (targets, one) = (targets(win)?, |address| buffer(RawElements { address, count: 1, datatype }));
    let issue = |transfer: &_| Ok(issue(targets, transfer, RawTarget { rank, disp, count: 1, datatype }));
    let map = type_map(datatype)?;
    RmaTransfer::compare_and_swap(&one(origin)?, &one(compare)?, one(result)?, map, issue).ok()?.and(DONE)
}
