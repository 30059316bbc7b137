//! The neighbourhood collectives.

use std::rc::Rc;

use tutti_coll::Collective::{NeighborAllgather, NeighborAllgatherv, NeighborAlltoall, NeighborAlltoallv};
use tutti_error::Result;
use tutti_objects::Comm;

use super::collective::{Side, exchange};
use crate::args::{Datatypes, Elements, Form, Varied};
use crate::entry::Call;

pub fn neighbor_allgather(cx: &Call, send: Elements, recv: Elements, comm: Rc<Comm>, form: Form) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::uniform(send, neighbors.destinations.len().min(1))?;
    let receive = Side::uniform(recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAllgather { neighbors, send, receive })
}

pub fn neighbor_allgatherv(cx: &Call, send: Elements, recv: Varied, comm: Rc<Comm>, form: Form) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::uniform(send, neighbors.destinations.len().min(1))?;
    let receive = Side::varied(recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAllgatherv { neighbors, send, receive })
}

pub fn neighbor_alltoall(cx: &Call, send: Elements, recv: Elements, comm: Rc<Comm>, form: Form) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::uniform(send, neighbors.destinations.len())?;
    let receive = Side::uniform(recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAlltoall { neighbors, send, receive })
}

pub fn neighbor_alltoallv(cx: &Call, send: Varied, recv: Varied, comm: Rc<Comm>, form: Form) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::varied(send, neighbors.destinations.len())?;
    let receive = Side::varied(recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAlltoallv { neighbors, send, receive })
}

pub fn neighbor_alltoallw(
    cx: &Call,
    send: Varied<Datatypes>,
    recv: Varied<Datatypes>,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let neighbors = comm.neighbors()?;
    let send = Side::mixed(cx, send, neighbors.destinations.len())?;
    let receive = Side::mixed(cx, recv, neighbors.sources.len())?;
    exchange(cx, comm, form, send, receive, |send, receive| NeighborAlltoallv { neighbors, send, receive })
}
