//! Short messages of a plain type, between two named ranks.

use std::ffi::{c_int, c_void};
use std::rc::Rc;

use tutti_objects::{Activity, Comm, Request, Source};

use super::Type;
use crate::args::StatusOut;
use crate::handle::Handle;
use crate::mpi::Mpi;

#[inline(always)]
fn find(mpi: &Mpi, comm: Handle<Comm>) -> Option<&Rc<Comm>> {
    // SAFETY: these short cuts neither wait nor change this table.
    unsafe { mpi.comms.try_borrow_unguarded() }.ok()?.get(comm.bits())
}

/// Gives the user a request for what `start` starts, which is not called unless that can be done.
#[inline(always)]
fn give(
    mpi: &Mpi,
    comm: &Rc<Comm>,
    request: *mut Handle<Request>,
    start: impl FnOnce() -> Option<Activity>,
) -> Option<()> {
    let mut table = mpi.requests.borrow_mut();
    (table.has_room() && !request.is_null()).then_some(())?;
    let activity = start()?;
    let handle = table.insert_in_room(|_| Request::active(activity, comm.clone()));
    // SAFETY: the C caller vouches for the pointer, which is not null.
    unsafe { request.write_unaligned(Handle::new(handle)) };
    Some(())
}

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
    let (data, _) = mpi.plain_types.at(buf, count.into(), datatype)?;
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
    let ((data, _), comm) = (mpi.plain_types.at(buf, count.into(), datatype)?, find(mpi, comm)?);
    give(
        mpi,
        comm,
        request,
        #[inline(always)]
        || Some(Activity::Send(comm.send_now(&data, dest as u32, tag.try_into().ok()?)?, false)),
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
    let (room, _) = mpi.plain_types.at(buf, count.into(), datatype)?;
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
    let ((room, _), comm) = (mpi.plain_types.at(buf, count.into(), datatype)?, find(mpi, comm)?);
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
