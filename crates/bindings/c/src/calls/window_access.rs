//! The communication calls of windows.

use std::rc::Rc;

use tutti_datatype::{Buffer, Operation};
use tutti_error::{Result, bail, ensure};
use tutti_objects::{Datatype, Op, Request};
use tutti_rma::{Action, Location, RmaTransfer, Window};

use crate::args::{Address, Dest, Later, Out};
use crate::call::Call;
use crate::handle::Handle;

type Type = Handle<Datatype>;
type RequestOut = Out<Handle<Request>>;

/// A buffer's address, count and datatype.
struct Local(Address, usize, Type);

/// A target's rank, displacement, count and datatype.
struct Remote(Dest, i64, usize, Type);

impl Local {
    fn buffer(&self, cx: &Call, argument: &str) -> Result<Buffer> {
        self.0.buffer(self.1, &*cx.get(self.2, argument)?)
    }

    fn put(self, cx: &Call) -> Result<RmaTransfer> {
        Ok(RmaTransfer { action: Action::Put, operand: self.buffer(cx, "origin_datatype")?, result: None })
    }

    fn get(self, cx: &Call) -> Result<RmaTransfer> {
        let result = Some(self.buffer(cx, "origin_datatype")?);
        Ok(RmaTransfer { action: Action::Get, operand: Buffer::EMPTY, result })
    }

    fn accumulate(self, cx: &Call, op: Handle<Op>) -> Result<RmaTransfer> {
        let (operand, operation) = (self.buffer(cx, "origin_datatype")?, operation(cx, op)?);
        ensure!(
            operation != Operation::NoOp,
            Op,
            "op is MPI_NO_OP, which is only for calls that fetch a result"
        );
        Ok(RmaTransfer { action: Action::Accumulate(operation), operand, result: None })
    }
}

impl Remote {
    fn issue(self, cx: &Call, transfer: RmaTransfer, win: Rc<Window>, request: Option<RequestOut>) -> Result {
        let Self(Dest(rank), disp, count, datatype) = self;
        let at = Location { rank, disp, count, datatype: &*cx.get(datatype, "target_datatype")? };
        match request {
            None => win.issue(&transfer, at),
            Some(request) => request.give_active(cx, win.clone(), win.issue_with_request(&transfer, at)?),
        }
    }
}

fn operation(cx: &Call, op: Handle<Op>) -> Result<Operation> {
    match *cx.get(op, "op")? {
        Op::Predefined(operation) => Ok(operation),
        Op::User { .. } => {
            bail!(Op, "op is a user's operation, but one-sided calls take only predefined ones")
        }
    }
}

/// An accumulation that also fetches. `origin` is ignored under `MPI_NO_OP`.
fn fetch(
    cx: &Call,
    origin: impl FnOnce() -> Result<Buffer>,
    result: Buffer,
    op: Handle<Op>,
) -> Result<RmaTransfer> {
    let operation = operation(cx, op)?;
    let operand = if operation == Operation::NoOp { Buffer::EMPTY } else { origin()? };
    Ok(RmaTransfer { action: Action::Accumulate(operation), operand, result: Some(result) })
}

pub fn put(
    cx: &Call,
    address: Address,
    count: usize,
    datatype: Type,
    rank: Dest,
    disp: i64,
    target_count: usize,
    target_datatype: Type,
    win: Rc<Window>,
) -> Result {
    let transfer = Local(address, count, datatype).put(cx)?;
    Remote(rank, disp, target_count, target_datatype).issue(cx, transfer, win, None)
}

pub fn rput(
    cx: &Call,
    address: Address,
    count: usize,
    datatype: Type,
    rank: Dest,
    disp: i64,
    target_count: usize,
    target_datatype: Type,
    win: Rc<Window>,
    request: RequestOut,
) -> Result {
    let transfer = Local(address, count, datatype).put(cx)?;
    Remote(rank, disp, target_count, target_datatype).issue(cx, transfer, win, Some(request))
}

pub fn get(
    cx: &Call,
    address: Address,
    count: usize,
    datatype: Type,
    rank: Dest,
    disp: i64,
    target_count: usize,
    target_datatype: Type,
    win: Rc<Window>,
) -> Result {
    let transfer = Local(address, count, datatype).get(cx)?;
    Remote(rank, disp, target_count, target_datatype).issue(cx, transfer, win, None)
}

pub fn rget(
    cx: &Call,
    address: Address,
    count: usize,
    datatype: Type,
    rank: Dest,
    disp: i64,
    target_count: usize,
    target_datatype: Type,
    win: Rc<Window>,
    request: RequestOut,
) -> Result {
    let transfer = Local(address, count, datatype).get(cx)?;
    Remote(rank, disp, target_count, target_datatype).issue(cx, transfer, win, Some(request))
}

pub fn accumulate(
    cx: &Call,
    address: Address,
    count: usize,
    datatype: Type,
    rank: Dest,
    disp: i64,
    target_count: usize,
    target_datatype: Type,
    op: Handle<Op>,
    win: Rc<Window>,
) -> Result {
    let transfer = Local(address, count, datatype).accumulate(cx, op)?;
    Remote(rank, disp, target_count, target_datatype).issue(cx, transfer, win, None)
}

pub fn raccumulate(
    cx: &Call,
    address: Address,
    count: usize,
    datatype: Type,
    rank: Dest,
    disp: i64,
    target_count: usize,
    target_datatype: Type,
    op: Handle<Op>,
    win: Rc<Window>,
    request: RequestOut,
) -> Result {
    let transfer = Local(address, count, datatype).accumulate(cx, op)?;
    Remote(rank, disp, target_count, target_datatype).issue(cx, transfer, win, Some(request))
}

pub fn get_accumulate(
    cx: &Call,
    address: Address,
    count: Later<usize>,
    datatype: Later<Rc<Datatype>>,
    result: Address,
    result_count: usize,
    result_datatype: Type,
    rank: Dest,
    disp: i64,
    target_count: usize,
    target_datatype: Type,
    op: Handle<Op>,
    win: Rc<Window>,
) -> Result {
    let result = Local(result, result_count, result_datatype).buffer(cx, "result_datatype")?;
    let transfer = fetch(cx, || address.buffer(count()?, &*datatype()?), result, op)?;
    Remote(rank, disp, target_count, target_datatype).issue(cx, transfer, win, None)
}

pub fn rget_accumulate(
    cx: &Call,
    address: Address,
    count: Later<usize>,
    datatype: Later<Rc<Datatype>>,
    result: Address,
    result_count: usize,
    result_datatype: Type,
    rank: Dest,
    disp: i64,
    target_count: usize,
    target_datatype: Type,
    op: Handle<Op>,
    win: Rc<Window>,
    request: RequestOut,
) -> Result {
    let result = Local(result, result_count, result_datatype).buffer(cx, "result_datatype")?;
    let transfer = fetch(cx, || address.buffer(count()?, &*datatype()?), result, op)?;
    Remote(rank, disp, target_count, target_datatype).issue(cx, transfer, win, Some(request))
}

pub fn fetch_and_op(
    cx: &Call,
    origin: Address,
    result: Address,
    datatype: Type,
    rank: Dest,
    disp: i64,
    op: Handle<Op>,
    win: Rc<Window>,
) -> Result {
    // With no target, programs pass no buffers either.
    let count = usize::from(rank.0.is_some());
    let result = Local(result, count, datatype).buffer(cx, "datatype")?;
    let transfer = fetch(cx, || Local(origin, count, datatype).buffer(cx, "datatype"), result, op)?;
    Remote(rank, disp, count, datatype).issue(cx, transfer, win, None)
}

pub fn compare_and_swap(
    _: &Call,
    origin: Address,
    compare: Address,
    result: Address,
    datatype: Rc<Datatype>,
    Dest(rank): Dest,
    disp: i64,
    win: Rc<Window>,
) -> Result {
    let count = usize::from(rank.is_some());
    let [new, compare, result] = [origin, compare, result].map(|address| address.buffer(count, &datatype));
    win.compare_and_swap(&new?, &compare?, result?, Location { rank, disp, count, datatype: &datatype })
}
