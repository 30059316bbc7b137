//! Short messages of a plain type, between two named ranks.

use std::ffi::{c_int, c_void};

use tutti_error::Result;
use tutti_objects::{Activity, Comm, Request, Source};

use super::{Type, find, give};
use crate::args::StatusOut;
use crate::handle::Handle;
use crate::mpi::Mpi;

#[inline(always)]
pub fn send(
    mpi: &Mpi,
    buf: *mut c_void,
    count: impl Into<i64>,
    datatype: Type,
    dest: c_int,
    tag: c_int,
    comm: Handle<Comm>,
) -> Option<()> {
    let (data, _) = mpi.plain.at(buf, count.into(), datatype)?;
    find(mpi, comm)?.send_now(&data, dest as u32, tag.try_into().ok()?).map(drop)
}

#[inline(always)]
pub fn isend(
    mpi: &Mpi,
    buf: *mut c_void,
    count: impl Into<i64>,
    datatype: Type,
    dest: c_int,
    tag: c_int,
    comm: Handle<Comm>,
    request: *mut Handle<Request>,
) -> Option<()> {
    let ((data, _), comm) = (mpi.plain.at(buf, count.into(), datatype)?, find(mpi, comm)?);
    give(
        mpi,
        comm,
        request,
        #[inline(always)]
        || Some(Activity::Send(comm.send_now(&data, dest as u32, tag.try_into().ok()?)?)),
    )
}

#[inline(always)]
pub fn recv(
    mpi: &Mpi,
    buf: *mut c_void,
    count: impl Into<i64>,
    datatype: Type,
    source: c_int,
    tag: c_int,
    comm: Handle<Comm>,
    status: *mut abi::Status,
) -> Option<()> {
    let (room, _) = mpi.plain.at(buf, count.into(), datatype)?;
    let received = find(mpi, comm)?.receive_now(room, source as u32, tag.try_into().ok()?)?;
    // SAFETY: the C caller vouches for the pointer.
    unsafe { StatusOut::new(status) }.write(&received);
    Some(())
}

#[inline(always)]
pub fn irecv(
    mpi: &Mpi,
    buf: *mut c_void,
    count: impl Into<i64>,
    datatype: Type,
    source: c_int,
    tag: c_int,
    comm: Handle<Comm>,
    request: *mut Handle<Request>,
) -> Option<()> {
    let ((room, _), comm) = (mpi.plain.at(buf, count.into(), datatype)?, find(mpi, comm)?);
    let (source, tag) =
        (u32::try_from(source).ok().filter(|&it| it < comm.peer_count())?, tag.try_into().ok()?);
    give(
        mpi,
        comm,
        request,
        #[inline(always)]
        || comm.start_receive(room, Source::Rank(source), Some(tag)).ok(),
    )
}

#[inline(always)]
pub fn sendrecv(
    mpi: &Mpi,
    sendbuf: *mut c_void,
    sendcount: impl Into<i64>,
    sendtype: Type,
    dest: c_int,
    sendtag: c_int,
    recvbuf: *mut c_void,
    recvcount: impl Into<i64>,
    recvtype: Type,
    source: c_int,
    recvtag: c_int,
    comm: Handle<Comm>,
    status: *mut abi::Status,
) -> Option<Result> {
    let (data, _) = mpi.plain.at(sendbuf, sendcount.into(), sendtype)?;
    let ((room, _), comm) = (mpi.plain.at(recvbuf, recvcount.into(), recvtype)?, find(mpi, comm)?.clone());
    let (source, recvtag) =
        (u32::try_from(source).ok().filter(|&it| it < comm.peer_count())?, recvtag.try_into().ok()?);
    comm.send_now(&data, dest as u32, sendtag.try_into().ok()?)?;
    // SAFETY: the C caller vouches for the pointer.
    let status = unsafe { StatusOut::new(status) };
    Some(comm.receive(room, Source::Rank(source), Some(recvtag)).and_then(|it| status.report(it)))
}

/// Of a request that is complete already.
#[inline(always)]
pub fn wait(mpi: &Mpi, request: *mut Handle<Request>, status: *mut abi::Status) -> Option<()> {
    // SAFETY: the C caller vouches for both pointers.
    let (request, status) = unsafe { (request.as_mut()?, StatusOut::new(status)) };
    let mut engine = mpi.joined()?.engine();
    let ended = mpi.requests.borrow_mut().drop_if(request.bits(), |it| it.finish_if_plain(&mut engine))?;
    *request = Handle::NULL;
    status.write(&ended);
    Some(())
}
