//! Sends and receives.

use std::ffi::c_int;

pub use isend as irsend;
pub use send as rsend;
use tutti_datatype::Buffer;
use tutti_engine::Mode;
use tutti_objects::{Comm, Key, SendTo, Shard, ShardState, Source};

use super::{DONE, shard_for, wait_for, with_objects};
use crate::args::{Dest, RecvTag, StatusOut};
use crate::entry::Routine;
use crate::fast_path::{RawElements, RequestOut};
use crate::handle::Handle;

#[inline(always)]
pub(super) fn buffer(
    state: &mut ShardState,
    RawElements { address, count, datatype }: RawElements,
) -> Option<Buffer> {
    (!address.is_in_place()).then_some(())?;
    // SAFETY: the C caller vouches for the elements until the operation on them is complete.
    unsafe { state.buffer(address.base, count, datatype.bits()) }
}

/// Gives its shard, and its request unless it is complete and `needs_request` is not set.
#[inline(always)]
fn start_send(
    mode: Mode,
    buf: RawElements,
    (dest, tag, comm): (Option<u32>, u32, Handle<Comm>),
    needs_request: bool,
) -> Option<(&'static Shard, Option<Key>)> {
    let shard = shard_for(comm, Some(tag))?;
    with_objects(
        shard,
        comm,
        &[buf.datatype.bits()],
        #[inline(always)]
        |state| {
            let (data, to) = (buffer(state, buf)?, state.send_to(comm.bits(), dest, tag)?);
            if mode == Mode::Standard
                && let Some(sent) = state.send_now(to, &data)
            {
                return Some((shard, needs_request.then(|| state.add_request(comm.bits(), sent))));
            }
            Some((shard, send_later(state, (to, comm), data, mode, needs_request)))
        },
    )
}

#[inline(never)]
fn send_later(
    state: &mut ShardState,
    (to, comm): (SendTo, Handle<Comm>),
    data: Buffer,
    mode: Mode,
    needs_request: bool,
) -> Option<Key> {
    let send = state.send(to, &data, mode);
    (needs_request || send.op().is_some()).then(|| state.add_request(comm.bits(), send))
}

#[inline(always)]
fn send_in(
    mode: Mode,
    routine: &'static Routine,
    buf: RawElements,
    to: (Option<u32>, u32, Handle<Comm>),
) -> Option<c_int> {
    let (shard, request) = start_send(mode, buf, to, false)?;
    request.map_or(DONE, |key| wait_for(routine, shard, &[key], StatusOut::IGNORE))
}

#[inline(always)]
fn isend_in(
    mode: Mode,
    buf: RawElements,
    to: (Option<u32>, u32, Handle<Comm>),
    request: RequestOut,
) -> Option<c_int> {
    let (_, key) = start_send(mode, buf, to, true)?;
    give(request, key.expect("it was asked for"))
}

#[inline(always)]
pub(super) fn give(request: RequestOut, key: Key) -> Option<c_int> {
    _ = request.set(Handle::of_key(key));
    DONE
}

#[inline(always)]
pub fn send(
    routine: &'static Routine,
    buf: RawElements,
    Dest(dest): Dest,
    tag: u32,
    comm: Handle<Comm>,
) -> Option<c_int> {
    send_in(Mode::Standard, routine, buf, (dest, tag, comm))
}

pub fn ssend(
    routine: &'static Routine,
    buf: RawElements,
    Dest(dest): Dest,
    tag: u32,
    comm: Handle<Comm>,
) -> Option<c_int> {
    send_in(Mode::Synchronous, routine, buf, (dest, tag, comm))
}

#[inline(always)]
pub fn isend(
    _: &Routine,
    buf: RawElements,
    Dest(dest): Dest,
    tag: u32,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<c_int> {
    isend_in(Mode::Standard, buf, (dest, tag, comm), request)
}

pub fn issend(
    _: &Routine,
    buf: RawElements,
    Dest(dest): Dest,
    tag: u32,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<c_int> {
    isend_in(Mode::Synchronous, buf, (dest, tag, comm), request)
}

#[inline(always)]
pub fn recv(
    routine: &'static Routine,
    buf: RawElements,
    source: Source,
    RecvTag(tag): RecvTag,
    comm: Handle<Comm>,
    status: StatusOut,
) -> Option<c_int> {
    let shard = shard_for(comm, tag)?;
    let request = with_objects(
        shard,
        comm,
        &[buf.datatype.bits()],
        #[inline(always)]
        |state| {
            let (room, from) = (buffer(state, buf)?, state.receive_from(comm.bits(), source, tag)?);
            if let Some(received) = state.receive_now(from, &room) {
                status.write(&received);
                return Some(None);
            }
            let receive = state.receive(from, room);
            Some(Some(state.add_request(comm.bits(), receive)))
        },
    )?;
    wait_for(routine, shard, request.as_slice(), status)
}

#[inline(always)]
pub fn irecv(
    _: &Routine,
    buf: RawElements,
    source: Source,
    RecvTag(tag): RecvTag,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<c_int> {
    with_objects(
        shard_for(comm, tag)?,
        comm,
        &[buf.datatype.bits()],
        #[inline(always)]
        |state| {
            let (room, from) = (buffer(state, buf)?, state.receive_from(comm.bits(), source, tag)?);
            let receive = state.receive(from, room);
            give(request, state.add_request(comm.bits(), receive))
        },
    )
}

pub fn sendrecv(
    routine: &'static Routine,
    sendbuf: RawElements,
    Dest(dest): Dest,
    sendtag: u32,
    recvbuf: RawElements,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Handle<Comm>,
    status: StatusOut,
) -> Option<c_int> {
    let shard = shard_for(comm, Some(sendtag))?;
    shard_for(comm, recvtag).filter(|other| other.number == shard.number)?;
    let requests = with_objects(
        shard,
        comm,
        &[sendbuf.datatype.bits(), recvbuf.datatype.bits()],
        #[inline(always)]
        |state| {
            let (data, to) = (buffer(state, sendbuf)?, state.send_to(comm.bits(), dest, sendtag)?);
            let (room, from) = (buffer(state, recvbuf)?, state.receive_from(comm.bits(), source, recvtag)?);
            let send = state.send(to, &data, Mode::Standard);
            Some([state.receive(from, room), send].map(|transfer| state.add_request(comm.bits(), transfer)))
        },
    )?;
    wait_for(routine, shard, &requests, status)
}
