//! The neighbourhood collectives.

use tutti_coll::Collective::{NeighborAllgather, NeighborAllgatherv, NeighborAlltoall, NeighborAlltoallv};
use tutti_error::Result;

use super::collective::{Side, exchange};
use super::{Caller, Communicator};
use crate::args::{Datatypes, Elements, Form, Varied};

pub fn neighbor_allgather<C: Caller>(
    cx: &C,
    send: Elements,
    recv: Elements,
    comm: C::Comm,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::uniform(send, neighbors.destinations.len().min(1))?;
    let receive = Side::uniform(recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAllgather { neighbors, send, receive })
}

pub fn neighbor_allgatherv<C: Caller>(
    cx: &C,
    send: Elements,
    recv: Varied,
    comm: C::Comm,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::uniform(send, neighbors.destinations.len().min(1))?;
    let receive = Side::varied(recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAllgatherv { neighbors, send, receive })
}

pub fn neighbor_alltoall<C: Caller>(
    cx: &C,
    send: Elements,
    recv: Elements,
    comm: C::Comm,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::uniform(send, neighbors.destinations.len())?;
    let receive = Side::uniform(recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAlltoall { neighbors, send, receive })
}

pub fn neighbor_alltoallv<C: Caller>(
    cx: &C,
    send: Varied,
    recv: Varied,
    comm: C::Comm,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::varied(send, neighbors.destinations.len())?;
    let receive = Side::varied(recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAlltoallv { neighbors, send, receive })
}

pub fn neighbor_alltoallw<C: Caller>(
    cx: &C,
    send: Varied<Datatypes>,
    recv: Varied<Datatypes>,
    comm: C::Comm,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::mixed(cx, send, neighbors.destinations.len())?;
    let receive = Side::mixed(cx, recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAlltoallv { neighbors, send, receive })
}
