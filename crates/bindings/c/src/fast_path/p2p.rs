//! Short messages of a plain type, between two named ranks.

use tutti_error::Result;
use tutti_objects::{Activity, Comm, Source};

use super::{RawElements, RequestOut, find, with_new_request};
use crate::args::StatusOut;
use crate::handle::Handle;
use crate::state::Mpi;

#[inline(always)]
pub fn send(mpi: &Mpi, buf: RawElements, dest: i32, tag: u32, comm: Handle<Comm>) -> Option<()> {
    let data = mpi.predefined.data(buf)?;
    find(mpi, comm)?.send_now(&data, dest as u32, tag).map(drop)
}

#[inline(always)]
pub fn isend(
    mpi: &Mpi,
    buf: RawElements,
    dest: i32,
    tag: u32,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<()> {
    let (data, comm) = (mpi.predefined.data(buf)?, find(mpi, comm)?);
    with_new_request(
        mpi,
        comm,
        request,
        #[inline(always)]
        || Some(Activity::Send(comm.send_now(&data, dest as u32, tag)?)),
    )
}

#[inline(always)]
pub fn recv(
    mpi: &Mpi,
    buf: RawElements,
    source: i32,
    tag: u32,
    comm: Handle<Comm>,
    status: StatusOut,
) -> Option<()> {
    let (room, _) = mpi.predefined.buffer(buf)?;
    let received = find(mpi, comm)?.receive_now(room, source as u32, tag)?;
    status.report(received).expect("the message fits");
    Some(())
}

#[inline(always)]
pub fn irecv(
    mpi: &Mpi,
    buf: RawElements,
    source: i32,
    tag: u32,
    comm: Handle<Comm>,
    request: RequestOut,
) -> Option<()> {
    let ((room, _), comm) = (mpi.predefined.buffer(buf)?, find(mpi, comm)?);
    comm.has_peer(source as u32).then_some(())?;
    with_new_request(
        mpi,
        comm,
        request,
        #[inline(always)]
        || comm.start_receive(room, Source::Rank(source as u32), Some(tag)).ok(),
    )
}

#[inline(always)]
pub fn sendrecv(
    mpi: &Mpi,
    sendbuf: RawElements,
    dest: i32,
    sendtag: u32,
    recvbuf: RawElements,
    source: i32,
    recvtag: u32,
    comm: Handle<Comm>,
    status: StatusOut,
) -> Option<Result> {
    let data = mpi.predefined.data(sendbuf)?;
    let ((room, _), comm) = (mpi.predefined.buffer(recvbuf)?, find(mpi, comm)?.clone());
    comm.has_peer(source as u32).then_some(())?;
    comm.send_now(&data, dest as u32, sendtag)?;
    Some(comm.receive(room, Source::Rank(source as u32), Some(recvtag)).and_then(|it| status.report(it)))
}

/// Of a request that is complete already.
#[inline(always)]
pub fn wait(mpi: &Mpi, request: RequestOut, status: StatusOut) -> Option<()> {
    let mut engine = mpi.joined()?.engine();
    let ended =
        mpi.requests.borrow_mut().drop_if(request.get().bits(), |it| it.finish_if_plain(&mut engine))?;
    status.write(&ended);
    request.set(Handle::NULL).ok()
}
