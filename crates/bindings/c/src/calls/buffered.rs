//! Buffered sends, and the buffers of the process, of sessions and of communicators.

use std::rc::Rc;

use tutti_error::{Result, ensure};
use tutti_objects::{BufferSlot, Comm, Process, Request, Session, Source, Space};

use crate::args::{CountOut, Dest, Elements, Form, Out};
use crate::entry::Call;
use crate::handle::Handle;

type RequestOut = Out<Handle<Request>>;

pub fn bsend(cx: &Call, buf: Elements, Dest(dest): Dest, tag: u32, comm: Rc<Comm>, form: Form) -> Result {
    let (data, owner) = (buf.buffer()?, comm.clone());
    let start = move || comm.start_buffered_send(&data, dest, tag, abi::MPI_BSEND_OVERHEAD as usize);
    match form {
        Form::Blocking(_) => start().map(drop),
        Form::Immediate(request) => request.give_active(cx, owner, start()?),
        Form::Persistent(request) => {
            owner.check_ranks(dest, Source::ProcNull)?;
            request.give_persistent(cx, owner, start)
        }
    }
}

fn attach(slot: &BufferSlot, process: &Process, address: usize, size: i64) -> Result {
    if address == abi::MPI_BUFFER_AUTOMATIC {
        return slot.attach(process, Space::Automatic);
    }
    ensure!(size >= 0, Arg, "size is {size}, but must be 0 or more");
    ensure!(address != 0 || size == 0, Buffer, "buffer is null, but is to hold {size} bytes");
    slot.attach(process, Space::Given { address, size: size as usize })
}

fn report(space: Space, buffer_addr: Out<usize>, size_out: CountOut) -> Result {
    let (address, size) = match space {
        Space::Automatic => (abi::MPI_BUFFER_AUTOMATIC, 0),
        Space::Given { address, size } => (address, size),
    };
    buffer_addr.set(address)?;
    size_out.set(size)
}

fn flush(slot: &BufferSlot, process: &Process) -> Result {
    slot.start_flush(process)?.wait(process).error.map_or(Ok(()), Err)
}

pub fn buffer_attach(cx: &Call, buffer: usize, size: i64) -> Result {
    attach(&cx.process()?.buffer, cx.process()?, buffer, size)
}

pub fn buffer_detach(cx: &Call, buffer_addr: Out<usize>, size: CountOut) -> Result {
    let process = cx.process()?;
    // Libraries detach to save a buffer that may not be there. They get the implicit one of size zero.
    let space = process.buffer.is_attached().then(|| process.buffer.detach(process)).transpose()?;
    report(space.unwrap_or(Space::Given { address: 0, size: 0 }), buffer_addr, size)
}

pub fn buffer_flush(cx: &Call) -> Result {
    let process = cx.process()?;
    flush(&process.buffer, process)
}

pub fn buffer_iflush(cx: &Call, request: RequestOut) -> Result {
    request.give_request(cx, Request::ownerless(cx.process()?.buffer.start_flush(cx.process()?)?))
}

pub fn comm_attach_buffer(_: &Call, comm: Rc<Comm>, buffer: usize, size: i64) -> Result {
    attach(&comm.buffer, comm.process, buffer, size)
}

pub fn comm_detach_buffer(_: &Call, comm: Rc<Comm>, buffer_addr: Out<usize>, size: CountOut) -> Result {
    report(comm.buffer.detach(comm.process)?, buffer_addr, size)
}

pub fn comm_flush_buffer(_: &Call, comm: Rc<Comm>) -> Result {
    flush(&comm.buffer, comm.process)
}

pub fn comm_iflush_buffer(cx: &Call, comm: Rc<Comm>, request: RequestOut) -> Result {
    request.give_active(cx, comm.clone(), comm.buffer.start_flush(comm.process)?)
}

pub fn session_attach_buffer(_: &Call, session: Rc<Session>, buffer: usize, size: i64) -> Result {
    attach(&session.buffer, session.process, buffer, size)
}

pub fn session_detach_buffer(
    _: &Call,
    session: Rc<Session>,
    buffer_addr: Out<usize>,
    size: CountOut,
) -> Result {
    report(session.buffer.detach(session.process)?, buffer_addr, size)
}

pub fn session_flush_buffer(_: &Call, session: Rc<Session>) -> Result {
    flush(&session.buffer, session.process)
}

pub fn session_iflush_buffer(cx: &Call, session: Rc<Session>, request: RequestOut) -> Result {
    request.give_active(cx, session.clone(), session.buffer.start_flush(session.process)?)
}
