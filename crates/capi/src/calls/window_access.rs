//! The communication calls of windows.

use std::rc::Rc;

use tutti_datatype::{Buffer, Operation};
use tutti_error::{Result, bail, ensure};
use tutti_objects::{Datatype, Op, Request};
use tutti_window::{Location, Transfer, Verb, Window};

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
}

impl Remote {
    fn issue(self, cx: &Call, transfer: Transfer, win: Rc<Window>, request: Option<RequestOut>) -> Result {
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

fn issue_put(
    cx: &Call,
    origin: Local,
    target: Remote,
    win: Rc<Window>,
    request: Option<RequestOut>,
) -> Result {
    let operand = origin.buffer(cx, "origin_datatype")?;
    target.issue(cx, Transfer { verb: Verb::Put, operand, result: None }, win, request)
}

fn issue_get(
    cx: &Call,
    origin: Local,
    target: Remote,
    win: Rc<Window>,
    request: Option<RequestOut>,
) -> Result {
    let result = Some(origin.buffer(cx, "origin_datatype")?);
    target.issue(cx, Transfer { verb: Verb::Get, operand: Buffer::EMPTY, result }, win, request)
}

fn issue_accumulate(
    cx: &Call,
    origin: Local,
    target: Remote,
    op: Handle<Op>,
    win: Rc<Window>,
    request: Option<RequestOut>,
) -> Result {
    let (operand, operation) = (origin.buffer(cx, "origin_datatype")?, operation(cx, op)?);
    ensure!(operation != Operation::NoOp, Op, "op is MPI_NO_OP, which is only for calls that fetch a result");
    target.issue(cx, Transfer { verb: Verb::Accumulate(operation), operand, result: None }, win, request)
}

/// `origin` is ignored under `MPI_NO_OP`.
fn issue_get_accumulate(
    cx: &Call,
    origin: impl FnOnce() -> Result<Buffer>,
    result: Local,
    target: Remote,
    op: Handle<Op>,
    win: Rc<Window>,
    request: Option<RequestOut>,
) -> Result {
    let (result, operation) = (Some(result.buffer(cx, "result_datatype")?), operation(cx, op)?);
    let operand = if operation == Operation::NoOp { Buffer::EMPTY } else { origin()? };
    target.issue(cx, Transfer { verb: Verb::Accumulate(operation), operand, result }, win, request)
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
    issue_put(
        cx,
        Local(address, count, datatype),
        Remote(rank, disp, target_count, target_datatype),
        win,
        None,
    )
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
    issue_put(
        cx,
        Local(address, count, datatype),
        Remote(rank, disp, target_count, target_datatype),
        win,
        Some(request),
    )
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
    issue_get(
        cx,
        Local(address, count, datatype),
        Remote(rank, disp, target_count, target_datatype),
        win,
        None,
    )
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
    issue_get(
        cx,
        Local(address, count, datatype),
        Remote(rank, disp, target_count, target_datatype),
        win,
        Some(request),
    )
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
    issue_accumulate(
        cx,
        Local(address, count, datatype),
        Remote(rank, disp, target_count, target_datatype),
        op,
        win,
        None,
    )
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
    let target = Remote(rank, disp, target_count, target_datatype);
    issue_accumulate(cx, Local(address, count, datatype), target, op, win, Some(request))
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
    let (result, target) =
        (Local(result, result_count, result_datatype), Remote(rank, disp, target_count, target_datatype));
    issue_get_accumulate(cx, || address.buffer(count()?, &*datatype()?), result, target, op, win, None)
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
    let (result, target) =
        (Local(result, result_count, result_datatype), Remote(rank, disp, target_count, target_datatype));
    issue_get_accumulate(
        cx,
        || address.buffer(count()?, &*datatype()?),
        result,
        target,
        op,
        win,
        Some(request),
    )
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
    let origin = move || Local(origin, count, datatype).buffer(cx, "datatype");
    issue_get_accumulate(
        cx,
        origin,
        Local(result, count, datatype),
        Remote(rank, disp, count, datatype),
        op,
        win,
        None,
    )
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
