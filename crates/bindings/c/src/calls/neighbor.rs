//! The neighbourhood collectives.

use std::rc::Rc;

use tutti_coll::Collective::{NeighborAllgather, NeighborAllgatherv, NeighborAlltoall, NeighborAlltoallv};
use tutti_error::Result;
use tutti_objects::{Comm, Datatype};

use super::collective::{Side, exchange};
use crate::args::{Address, Array, Form, Integers};
use crate::call::Call;
use crate::handle::Handle;

type Type = Rc<Datatype>;
type Types = Array<Handle<Datatype>>;

pub fn neighbor_allgather(
    cx: &Call,
    sendbuf: Address,
    sendcount: usize,
    sendtype: Type,
    recvbuf: Address,
    recvcount: usize,
    recvtype: Type,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::uniform(sendbuf, sendcount, &sendtype, neighbors.destinations.len().min(1))?;
    let receive = Side::uniform(recvbuf, recvcount, &recvtype, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAllgather { neighbors, send, receive })
}

pub fn neighbor_allgatherv(
    cx: &Call,
    sendbuf: Address,
    sendcount: usize,
    sendtype: Type,
    recvbuf: Address,
    recvcounts: Integers,
    displs: Integers,
    recvtype: Type,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::uniform(sendbuf, sendcount, &sendtype, neighbors.destinations.len().min(1))?;
    let receive = Side::varied(recvbuf, recvcounts, displs, &recvtype, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAllgatherv { neighbors, send, receive })
}

pub fn neighbor_alltoall(
    cx: &Call,
    sendbuf: Address,
    sendcount: usize,
    sendtype: Type,
    recvbuf: Address,
    recvcount: usize,
    recvtype: Type,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::uniform(sendbuf, sendcount, &sendtype, neighbors.destinations.len())?;
    let receive = Side::uniform(recvbuf, recvcount, &recvtype, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAlltoall { neighbors, send, receive })
}

pub fn neighbor_alltoallv(
    cx: &Call,
    sendbuf: Address,
    sendcounts: Integers,
    sdispls: Integers,
    sendtype: Type,
    recvbuf: Address,
    recvcounts: Integers,
    rdispls: Integers,
    recvtype: Type,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::varied(sendbuf, sendcounts, sdispls, &sendtype, neighbors.destinations.len())?;
    let receive = Side::varied(recvbuf, recvcounts, rdispls, &recvtype, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAlltoallv { neighbors, send, receive })
}

pub fn neighbor_alltoallw(
    cx: &Call,
    sendbuf: Address,
    sendcounts: Integers,
    sdispls: Integers,
    sendtypes: Types,
    recvbuf: Address,
    recvcounts: Integers,
    rdispls: Integers,
    recvtypes: Types,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::mixed(cx, sendbuf, sendcounts, sdispls, sendtypes, neighbors.destinations.len())?;
    let receive = Side::mixed(cx, recvbuf, recvcounts, rdispls, recvtypes, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAlltoallv { neighbors, send, receive })
}
