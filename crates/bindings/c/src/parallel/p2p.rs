//! Sends and receives.

use std::ffi::c_int;

pub use isend as irsend;
pub use send as rsend;
use tutti_datatype::Buffer;
use tutti_engine::{COPIED_UNDER_LOCK, Mode};
use tutti_objects::{Comm, Key, ReceiveFrom, Shard, ShardState, Source, Transfer};

use super::objects::predefined;
use super::{DONE, shard_for, wait_for, with_objects};
use crate::args::{Dest, RecvTag, StatusOut};
use crate::entry::Routine;
use crate::fast_path::{RawElements, RequestOut};
use crate::handle::Handle;
use crate::state::Mpi;

#[inline(always)]
pub(super) fn buffer(
    state: &mut ShardState,
    RawElements { address, count, datatype }: RawElements,
) -> Option<Buffer> {
    (!address.is_in_place()).then_some(())?;
    // SAFETY: the C caller vouches for the elements until the operation on them is complete.
    unsafe { state.buffer(address.base, count, datatype.bits()) }
}

/// A message's rank, tag and communicator.
type To = (Option<u32>, u32, Handle<Comm>);
type Origin = (Source, Option<u32>, Handle<Comm>);

/// A standard send of a plain type, if it is short and can leave at once.
#[inline(always)]
fn send_now(buf: RawElements, (dest, tag, comm): To, request: Option<RequestOut>) -> Option<c_int> {
    let (shard, data) = (shard_for(comm, Some(tag))?, predefined().data(buf)?);
    (data.len() <= COPIED_UNDER_LOCK).then_some(())?;
    shard.briefly(
        #[inline(always)]
        |state| {
            let to = state.send_to(comm.bits(), dest, tag)?;
            let sent = state.send_now(to, &data)?;
            let Some(request) = request else { return DONE };
            give(request, state.add_request(comm.bits(), sent))
        },
    )
}

/// Any other. With no request, it waits.
#[inline(never)]
fn send_in(
    mode: Mode,
    routine: &'static Routine,
    buf: RawElements,
    (dest, tag, comm): To,
    request: Option<RequestOut>,
) -> Option<c_int> {
    let shard = shard_for(comm, Some(tag))?;
    let key = with_objects(shard, comm, &[buf.datatype.bits()], |state| {
        let (data, to) = (buffer(state, buf)?, state.send_to(comm.bits(), dest, tag)?);
        let send = state.send(to, &data, mode);
        Some((request.is_some() || send.op().is_some()).then(|| state.add_request(comm.bits(), send)))
    })?;
    let Some(key) = key else { return DONE };
    request.map_or_else(|| wait_for(routine, shard, &[key], StatusOut::IGNORE), |request| give(request, key))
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
    if let sent @ Some(_) = send_now(buf, (dest, tag, comm), None) {
        return sent;
    }
    send_in(Mode::Standard, routine, buf, (dest, tag, comm), None)
}

pub fn ssend(
    routine: &'static Routine,
    buf: RawElements,
    Dest(dest): Dest,
    tag: u32,
    comm: Handle<Comm>,
) -> Option<c_int> {
    send_in(Mode::Synchronous, routine, buf, (dest, tag, comm), None)
}

#[inline(always)]
pub fn isend(
    routine: &'static Routine,
    buf: RawElements,
    Dest(dest): Dest,
    tag: u32,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<c_int> {
    if let sent @ Some(_) = send_now(buf, (dest, tag, comm), Some(request)) {
        return sent;
    }
    send_in(Mode::Standard, routine, buf, (dest, tag, comm), Some(request))
}

pub fn issend(
    routine: &'static Routine,
    buf: RawElements,
    Dest(dest): Dest,
    tag: u32,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<c_int> {
    send_in(Mode::Synchronous, routine, buf, (dest, tag, comm), Some(request))
}

#[inline(never)]
fn send_buffered(buf: RawElements, (dest, tag, comm): To, request: Option<RequestOut>) -> Option<c_int> {
    let shard = shard_for(comm, Some(tag))?;
    let attempt = || {
        with_objects(shard, comm, &[buf.datatype.bits()], |state| {
            let (data, to) = (buffer(state, buf)?, state.send_to(comm.bits(), dest, tag)?);
            let send = state.send_buffered(comm.bits(), to, &data, abi::MPI_BSEND_OVERHEAD as usize)?;
            request.map_or(DONE, |request| give(request, state.add_request(comm.bits(), send)))
        })
    };
    attempt().or_else(|| Mpi::with(|mpi| mpi.live(comm)?.lend_buffer(shard)).and_then(|()| attempt()))
}

pub fn bsend(_: &Routine, buf: RawElements, Dest(dest): Dest, tag: u32, comm: Handle<Comm>) -> Option<c_int> {
    send_buffered(buf, (dest, tag, comm), None)
}

pub fn ibsend(
    _: &Routine,
    buf: RawElements,
    Dest(dest): Dest,
    tag: u32,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<c_int> {
    send_buffered(buf, (dest, tag, comm), Some(request))
}

/// Has `start` start a receive. A plain type has a copy of this of its own, in which the buffer stays in registers.
#[inline(always)]
fn with_receive<R>(
    shard: &Shard,
    buf: RawElements,
    (source, tag, comm): Origin,
    start: impl Fn(&mut ShardState, ReceiveFrom, Buffer) -> Option<R> + Copy,
) -> Option<R> {
    #[inline(never)]
    fn of_any_type<R>(
        shard: &Shard,
        buf: RawElements,
        (source, tag, comm): Origin,
        start: impl Fn(&mut ShardState, ReceiveFrom, Buffer) -> Option<R>,
    ) -> Option<R> {
        with_objects(shard, comm, &[buf.datatype.bits()], |state| {
            let (room, from) = (buffer(state, buf)?, state.receive_from(comm.bits(), source, tag)?);
            start(state, from, room)
        })
    }
    if let Some((room, _)) = predefined().buffer(buf)
        && let started @ Some(_) = shard.with(
            #[inline(always)]
            |state| {
                let from = state.receive_from(comm.bits(), source, tag)?;
                start(state, from, room)
            },
        )
    {
        return started;
    }
    of_any_type(shard, buf, (source, tag, comm), start)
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
    let request = with_receive(
        shard,
        buf,
        (source, tag, comm),
        #[inline(always)]
        move |state, from, room| {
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
    with_receive(
        shard_for(comm, tag)?,
        buf,
        (source, tag, comm),
        #[inline(always)]
        move |state, from, room| {
            let receive = state.receive(from, room);
            give(request, state.add_request(comm.bits(), receive))
        },
    )
}

/// A send and a receive in one call.
#[derive(Clone, Copy)]
struct Exchange {
    /// Absent if the message is sent from the receive buffer.
    sendbuf: Option<RawElements>,
    dest: Option<u32>,
    sendtag: u32,
    recvbuf: RawElements,
    source: Source,
    recvtag: Option<u32>,
    comm: Handle<Comm>,
}

impl Exchange {
    /// Starts both, if they have one shard. `keep` is given the receive and the send.
    #[inline(always)]
    fn start<R>(self, keep: impl Fn(&mut ShardState, [Transfer; 2]) -> R) -> Option<(&'static Shard, R)> {
        let Self { sendbuf, dest, sendtag, recvbuf, source, recvtag, comm } = self;
        let shard = shard_for(comm, Some(sendtag))?;
        shard_for(comm, recvtag).filter(|other| other.number == shard.number)?;
        with_objects(
            shard,
            comm,
            &[sendbuf.unwrap_or(recvbuf).datatype.bits(), recvbuf.datatype.bits()],
            #[inline(always)]
            |state| {
                let (room, from) =
                    (buffer(state, recvbuf)?, state.receive_from(comm.bits(), source, recvtag)?);
                let to = state.send_to(comm.bits(), dest, sendtag)?;
                let send = match sendbuf {
                    Some(sendbuf) => buffer(state, sendbuf).map(|data| state.send(to, &data, Mode::Standard)),
                    None => state.send_copy(to, &room),
                }?;
                let receive = state.receive(from, room);
                Some((shard, keep(state, [receive, send])))
            },
        )
    }

    #[inline(always)]
    fn wait(self, routine: &'static Routine, status: StatusOut) -> Option<c_int> {
        let (shard, keys) =
            self.start(|state, both| both.map(|it| state.add_request(self.comm.bits(), it)))?;
        wait_for(routine, shard, &keys, status)
    }

    fn give(self, request: RequestOut) -> Option<c_int> {
        give(request, self.start(|state, both| state.add_both(self.comm.bits(), both))?.1)
    }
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
    let exchange = Exchange { sendbuf: Some(sendbuf), dest, sendtag, recvbuf, source, recvtag, comm };
    exchange.wait(routine, status)
}

pub fn sendrecv_replace(
    routine: &'static Routine,
    buf: RawElements,
    Dest(dest): Dest,
    sendtag: u32,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Handle<Comm>,
    status: StatusOut,
) -> Option<c_int> {
    let exchange = Exchange { sendbuf: None, dest, sendtag, recvbuf: buf, source, recvtag, comm };
    exchange.wait(routine, status)
}

pub fn isendrecv(
    _: &Routine,
    sendbuf: RawElements,
    Dest(dest): Dest,
    sendtag: u32,
    recvbuf: RawElements,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<c_int> {
    let exchange = Exchange { sendbuf: Some(sendbuf), dest, sendtag, recvbuf, source, recvtag, comm };
    exchange.give(request)
}

pub fn isendrecv_replace(
    _: &Routine,
    buf: RawElements,
    Dest(dest): Dest,
    sendtag: u32,
    source: Source,
    RecvTag(recvtag): RecvTag,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<c_int> {
    let exchange = Exchange { sendbuf: None, dest, sendtag, recvbuf: buf, source, recvtag, comm };
    exchange.give(request)
}
