//! Probes, and receives of the messages that they match.

use std::rc::Rc;

use tutti_error::Result;
use tutti_objects::{Activity, Comm, Message, Object, Request, Source, Status};

use crate::args::{Elements, Out, RecvTag, StatusOut};
use crate::entry::Call;
use crate::handle::Handle;

type MessageOut = Out<Handle<Message>>;

pub fn probe(_: &Call, source: Source, RecvTag(tag): RecvTag, comm: Rc<Comm>, status: StatusOut) -> Result {
    status.report(comm.await_probe(source, tag, || comm.probe(source, tag))?)
}

pub fn iprobe(
    _: &Call,
    source: Source,
    RecvTag(tag): RecvTag,
    comm: Rc<Comm>,
    flag: Out<i32>,
    status: StatusOut,
) -> Result {
    let found = comm.test_probe(source, tag, || comm.probe(source, tag))?;
    flag.set(found.inspect(|found| status.write(found)).is_some())
}

pub fn mprobe(
    cx: &Call,
    source: Source,
    RecvTag(tag): RecvTag,
    comm: Rc<Comm>,
    message: MessageOut,
    status: StatusOut,
) -> Result {
    give(cx, comm.await_probe(source, tag, || comm.probe_matched(source, tag))?, message, status)
}

pub fn improbe(
    cx: &Call,
    source: Source,
    RecvTag(tag): RecvTag,
    comm: Rc<Comm>,
    flag: Out<i32>,
    message: MessageOut,
    status: StatusOut,
) -> Result {
    let found = comm.test_probe(source, tag, || comm.probe_matched(source, tag))?;
    flag.set(found.is_some())?;
    found.map_or_else(|| message.set(Handle::NULL), |found| give(cx, found, message, status))
}

fn give(
    cx: &Call,
    (found, described): (Option<Message>, Status),
    message: MessageOut,
    status: StatusOut,
) -> Result {
    status.write(&described);
    let handle = found.map(|found| cx.messages.borrow_mut().insert_with(|_| found)).transpose()?;
    message.set(Handle::new(handle.unwrap_or(abi::MPI_MESSAGE_NO_PROC)))
}

pub fn mrecv(cx: &Call, buf: Elements, message: MessageOut, status: StatusOut) -> Result {
    let (activity, _) = begin(cx, buf, message)?;
    status.report(activity.wait(cx.process()?))
}

pub fn imrecv(cx: &Call, buf: Elements, message: MessageOut, request: Out<Handle<Request>>) -> Result {
    let (activity, owner) = begin(cx, buf, message)?;
    request.give_request(cx, Request { activity: Some(activity), persistent: None, owner })
}

fn begin(cx: &Call, buf: Elements, message: MessageOut) -> Result<(Activity, Option<Rc<dyn Object>>)> {
    let (given, handle) = (message.get(), cx.general(message.get())?);
    let owner = cx.messages.borrow().get(handle.bits()).map(|message| message.comm.clone() as Rc<dyn Object>);
    cx.raise_on(owner.clone());
    let buffer = buf.buffer()?;
    let activity = match cx.messages.borrow_mut().remove(handle.bits()) {
        Some(message) => message.receive(buffer),
        None if handle.bits() == abi::MPI_MESSAGE_NO_PROC => Activity::done(Status::PROC_NULL),
        None => return Err(given.invalid("message")),
    };
    given.in_shard().inspect(|(shard, key)| shard.forget_alias(*key));
    message.set(Handle::NULL)?;
    Ok((activity, owner))
}
