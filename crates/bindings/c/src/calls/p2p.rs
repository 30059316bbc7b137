//! Sends and receives.

use std::rc::Rc;

use tutti_datatype::Buffer;
use tutti_engine::Mode;
use tutti_error::Result;
use tutti_objects::{Comm, Datatype, Direction, PersistentTransfer, Request, Source, Status};

use crate::args::{Dest, Elements, Form, Out, RecvTag, StatusOut};
use crate::entry::Call;
use crate::handle::Handle;

// A ready send may be treated as a standard one.
pub use send as rsend;

/// An empty message needs no datatype: programs written for MPICH signal with `MPI_DATATYPE_NULL`.
type MessageElements = Elements<usize, Option<Rc<Datatype>>>;

#[inline(always)]
fn message(Elements { address, count, datatype }: MessageElements) -> Result<Buffer> {
    match datatype {
        Some(datatype) => address.buffer(count, &datatype),
        None if count == 0 => Ok(Buffer::EMPTY),
        None => Err(Handle::<Datatype>::NULL.invalid("datatype")),
    }
}

#[inline(always)]
pub fn send(cx: &Call, buf: MessageElements, dest: Dest, tag: u32, comm: Rc<Comm>, form: Form) -> Result {
    send_in(Mode::Standard, cx, message(buf)?, dest, tag, comm, form)
}

pub fn ssend(cx: &Call, buf: MessageElements, dest: Dest, tag: u32, comm: Rc<Comm>, form: Form) -> Result {
    send_in(Mode::Synchronous, cx, message(buf)?, dest, tag, comm, form)
}

#[inline(always)]
fn send_in(
    mode: Mode,
    cx: &Call,
    data: Buffer,
    Dest(dest): Dest,
    tag: u32,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    match form {
        Form::Blocking(_) => comm.send(&data, dest, tag, mode),
        Form::Immediate(request) => {
            let activity = comm.start_send(&data, dest, tag, mode)?;
            request.give_active(cx, comm, activity)
        }
        Form::Persistent(request) => {
            let transfer = PersistentTransfer::new(comm.clone(), data, Direction::Send { dest, tag, mode })?;
            request.give_request(cx, Request::inactive(transfer, comm))
        }
    }
}

#[inline(always)]
pub fn recv(
    cx: &Call,
    buf: MessageElements,
    source: Source,
    RecvTag(tag): RecvTag,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let buffer = message(buf)?;
    match form {
        Form::Blocking(status) => status.report(comm.receive(buffer, source, tag)?),
        Form::Immediate(request) => {
            let activity = comm.start_receive(buffer, source, tag)?;
            request.give_active(cx, comm, activity)
        }
        Form::Persistent(request) => {
            let transfer = PersistentTransfer::new(comm.clone(), buffer, Direction::Receive { source, tag })?;
            request.give_request(cx, Request::inactive(transfer, comm))
        }
    }
}

#[inline(never)]
pub fn sendrecv(
    _: &Call,
    sendbuf: Elements,
    Dest(dest): Dest,
    sendtag: u32,
    recvbuf: Elements,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Rc<Comm>,
    status: StatusOut,
) -> Result {
    let (data, room) = (sendbuf.buffer()?, recvbuf.buffer()?);
    comm.check_ranks(dest, source)?;
    let send = comm.start_send(&data, dest, sendtag, Mode::Standard)?;
    comm.process.await_overheads();
    let received = comm.receive(room, source, recvtag)?;
    status.report(with_error_of(send.wait(comm.process), received))
}

pub fn sendrecv_replace(
    _: &Call,
    buf: Elements,
    Dest(dest): Dest,
    sendtag: u32,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Rc<Comm>,
    status: StatusOut,
) -> Result {
    let buffer = buf.buffer()?;
    comm.check_ranks(dest, source)?;
    let send = comm.start_send_copy(&buffer, dest, sendtag)?;
    let received = comm.receive(buffer, source, recvtag)?;
    status.report(with_error_of(send.wait(comm.process), received))
}

fn with_error_of(sent: Status, received: Status) -> Status {
    Status { error: received.error.or(sent.error), ..received }
}

pub fn isendrecv(
    cx: &Call,
    sendbuf: Elements,
    Dest(dest): Dest,
    sendtag: u32,
    recvbuf: Elements,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Rc<Comm>,
    request: Out<Handle<Request>>,
) -> Result {
    let (data, room) = (sendbuf.buffer()?, recvbuf.buffer()?);
    comm.check_ranks(dest, source)?;
    let send = comm.start_send(&data, dest, sendtag, Mode::Standard)?;
    let both = comm.both(send, comm.start_receive(room, source, recvtag)?);
    request.give_active(cx, comm, both)
}

pub fn isendrecv_replace(
    cx: &Call,
    buf: Elements,
    Dest(dest): Dest,
    sendtag: u32,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Rc<Comm>,
    request: Out<Handle<Request>>,
) -> Result {
    let buffer = buf.buffer()?;
    comm.check_ranks(dest, source)?;
    let send = comm.start_send_copy(&buffer, dest, sendtag)?;
    let both = comm.both(send, comm.start_receive(buffer, source, recvtag)?);
    request.give_active(cx, comm, both)
}
