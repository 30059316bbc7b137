//! Sends and receives.

use std::rc::Rc;

use tutti_datatype::Buffer;
use tutti_engine::Mode;
use tutti_error::Result;
use tutti_objects::{Comm, Datatype, Request, Source, Status};

use crate::args::{Address, Dest, Form, Out, RecvTag, StatusOut};
use crate::call::Call;
use crate::handle::Handle;

// A ready send may be treated as a standard one.
pub use send as rsend;

/// An empty message needs no datatype: programs written for MPICH signal with `MPI_DATATYPE_NULL`.
#[inline(always)]
fn message(buf: Address, count: usize, datatype: Option<Rc<Datatype>>) -> Result<Buffer> {
    match datatype {
        Some(datatype) => buf.buffer(count, &datatype),
        None if count == 0 => Ok(Buffer::EMPTY),
        None => Err(Handle::<Datatype>::NULL.invalid("datatype")),
    }
}

#[inline(always)]
pub fn send(
    cx: &Call,
    buf: Address,
    count: usize,
    datatype: Option<Rc<Datatype>>,
    dest: Dest,
    tag: u32,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    send_in(Mode::Standard, cx, message(buf, count, datatype)?, dest, tag, comm, form)
}

pub fn ssend(
    cx: &Call,
    buf: Address,
    count: usize,
    datatype: Option<Rc<Datatype>>,
    dest: Dest,
    tag: u32,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    send_in(Mode::Synchronous, cx, message(buf, count, datatype)?, dest, tag, comm, form)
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
            comm.check_ranks(dest, Source::ProcNull)?;
            request.give_persistent(cx, comm.clone(), move || comm.start_send(&data, dest, tag, mode))
        }
    }
}

#[inline(always)]
pub fn recv(
    cx: &Call,
    buf: Address,
    count: usize,
    datatype: Option<Rc<Datatype>>,
    source: Source,
    RecvTag(tag): RecvTag,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let buffer = message(buf, count, datatype)?;
    match form {
        Form::Blocking(status) => status.report(comm.receive(buffer, source, tag)?),
        Form::Immediate(request) => {
            let activity = comm.start_receive(buffer, source, tag)?;
            request.give_active(cx, comm, activity)
        }
        Form::Persistent(request) => {
            comm.check_ranks(None, source)?;
            request.give_persistent(cx, comm.clone(), move || comm.start_receive(buffer.clone(), source, tag))
        }
    }
}

#[inline(never)]
pub fn sendrecv(
    _: &Call,
    sendbuf: Address,
    sendcount: usize,
    sendtype: Rc<Datatype>,
    Dest(dest): Dest,
    sendtag: u32,
    recvbuf: Address,
    recvcount: usize,
    recvtype: Rc<Datatype>,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Rc<Comm>,
    status: StatusOut,
) -> Result {
    let (data, room) = (sendbuf.buffer(sendcount, &sendtype)?, recvbuf.buffer(recvcount, &recvtype)?);
    comm.check_ranks(dest, source)?;
    let send = comm.start_send(&data, dest, sendtag, Mode::Standard)?;
    let received = comm.receive(room, source, recvtag)?;
    status.report(with_error_of(send.wait(comm.process), received))
}

pub fn sendrecv_replace(
    _: &Call,
    buf: Address,
    count: usize,
    datatype: Rc<Datatype>,
    Dest(dest): Dest,
    sendtag: u32,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Rc<Comm>,
    status: StatusOut,
) -> Result {
    let buffer = buf.buffer(count, &datatype)?;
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
    sendbuf: Address,
    sendcount: usize,
    sendtype: Rc<Datatype>,
    Dest(dest): Dest,
    sendtag: u32,
    recvbuf: Address,
    recvcount: usize,
    recvtype: Rc<Datatype>,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Rc<Comm>,
    request: Out<Handle<Request>>,
) -> Result {
    let (data, room) = (sendbuf.buffer(sendcount, &sendtype)?, recvbuf.buffer(recvcount, &recvtype)?);
    comm.check_ranks(dest, source)?;
    let send = comm.start_send(&data, dest, sendtag, Mode::Standard)?;
    let both = comm.both(send, comm.start_receive(room, source, recvtag)?);
    request.give_active(cx, comm, both)
}

pub fn isendrecv_replace(
    cx: &Call,
    buf: Address,
    count: usize,
    datatype: Rc<Datatype>,
    Dest(dest): Dest,
    sendtag: u32,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Rc<Comm>,
    request: Out<Handle<Request>>,
) -> Result {
    let buffer = buf.buffer(count, &datatype)?;
    comm.check_ranks(dest, source)?;
    let send = comm.start_send_copy(&buffer, dest, sendtag)?;
    let both = comm.both(send, comm.start_receive(buffer, source, recvtag)?);
    request.give_active(cx, comm, both)
}
