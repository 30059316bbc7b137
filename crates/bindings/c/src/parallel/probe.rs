//! Probes, and receives of the messages that they match.

use std::ffi::c_int;

use tutti_engine::Pattern;
use tutti_objects::{Comm, Key, Message, Shard, ShardState, Source};

use super::p2p::{buffer, give};
use super::{DONE, shard_for, wait_for, with_objects};
use crate::args::{Out, RecvTag, StatusOut};
use crate::entry::Routine;
use crate::fast_path::{RawElements, RequestOut};
use crate::handle::Handle;

type MessageOut = Out<Handle<Message>>;

/// Has `find` look until it has found a message. A call with a `flag` looks only once, and tells there whether it has.
#[inline(always)]
fn search(
    (source, RecvTag(tag), comm): (Source, RecvTag, Handle<Comm>),
    flag: Option<Out<i32>>,
    find: impl Fn(&mut ShardState, Pattern) -> Option<()>,
) -> Option<bool> {
    let shard = shard_for(comm, tag)?;
    let pattern = |state: &mut ShardState| state.probe_for(comm.bits(), source, tag);
    with_objects(shard, comm, &[], pattern)?;
    // A message may come by the main channel meanwhile, which only the general path finds.
    let look = |state: &mut ShardState| match pattern(state) {
        Some(pattern) => find(state, pattern).map(|()| Some(true)),
        None => Some(None),
    };
    let Some(flag) = flag else { return shard.wait(look)? };
    shard.test(look).unwrap_or(Some(false)).inspect(|&is_found| _ = flag.set(is_found))
}

fn peek(
    envelope: (Source, RecvTag, Handle<Comm>),
    flag: Option<Out<i32>>,
    status: StatusOut,
) -> Option<c_int> {
    search(envelope, flag, |state, pattern| state.probe(pattern).map(|found| status.write(&found))).and(DONE)
}

fn take(
    envelope @ (_, _, comm): (Source, RecvTag, Handle<Comm>),
    flag: Option<Out<i32>>,
    message: MessageOut,
    status: StatusOut,
) -> Option<c_int> {
    let is_found = search(envelope, flag, |state, pattern| {
        let (key, found) = state.probe_matched(comm.bits(), pattern)?;
        status.write(&found);
        message.set(Handle::of_key(key)).ok()
    })?;
    if !is_found {
        _ = message.set(Handle::NULL);
    }
    DONE
}

pub fn probe(
    _: &Routine,
    source: Source,
    tag: RecvTag,
    comm: Handle<Comm>,
    status: StatusOut,
) -> Option<c_int> {
    peek((source, tag, comm), None, status)
}

pub fn iprobe(
    _: &Routine,
    source: Source,
    tag: RecvTag,
    comm: Handle<Comm>,
    flag: Out<i32>,
    status: StatusOut,
) -> Option<c_int> {
    peek((source, tag, comm), Some(flag), status)
}

pub fn mprobe(
    _: &Routine,
    source: Source,
    tag: RecvTag,
    comm: Handle<Comm>,
    message: MessageOut,
    status: StatusOut,
) -> Option<c_int> {
    take((source, tag, comm), None, message, status)
}

pub fn improbe(
    _: &Routine,
    source: Source,
    tag: RecvTag,
    comm: Handle<Comm>,
    flag: Out<i32>,
    message: MessageOut,
    status: StatusOut,
) -> Option<c_int> {
    take((source, tag, comm), Some(flag), message, status)
}

fn start_receive(buf: RawElements, message: MessageOut) -> Option<(&'static Shard, Key)> {
    let (shard, key) = message.get().in_shard()?;
    let comm = Handle::new(shard.with(|state| state.comm_of_message(key))?);
    with_objects(shard, comm, &[buf.datatype.bits()], |state| {
        let room = buffer(state, buf)?;
        state.receive_matched(key, room)
    })?;
    _ = message.set(Handle::NULL);
    Some((shard, key))
}

pub fn mrecv(
    routine: &'static Routine,
    buf: RawElements,
    message: MessageOut,
    status: StatusOut,
) -> Option<c_int> {
    let (shard, key) = start_receive(buf, message)?;
    wait_for(routine, shard, &[key], status)
}

pub fn imrecv(_: &Routine, buf: RawElements, message: MessageOut, request: RequestOut) -> Option<c_int> {
    give(request, start_receive(buf, message)?.1)
}
