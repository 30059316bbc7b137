//! Virtual topologies.

use std::iter::repeat_n;
use std::rc::Rc;

use tutti_error::{Result, ensure, error};
use tutti_objects::Comm;
use tutti_objects::virtual_topology::{Cartesian, DistGraph, Edge, Graph, TopologyKind, complete_dims};

use super::comm::CommOut;
use super::group::rank_or;
use crate::args::{Array, Integers, Out};
use crate::entry::Call;
use crate::handle::Hints;

type Ints = Array<i32>;

pub fn topo_test(_: &Call, comm: Rc<Comm>, status: Out<i32>) -> Result {
    status.set(match comm.layout() {
        Some(TopologyKind::Cartesian(_)) => abi::MPI_CART,
        Some(TopologyKind::Graph(_)) => abi::MPI_GRAPH,
        Some(TopologyKind::DistGraph(_)) => abi::MPI_DIST_GRAPH,
        None => abi::MPI_UNDEFINED,
    })
}

fn dimension_count(ndims: i32) -> Result<usize> {
    ndims.try_into().map_err(|_| error!(Dims, "ndims is {ndims}, but must be 0 or more"))
}

pub fn dims_create(_: &Call, nnodes: i32, ndims: i32, dims: Ints) -> Result {
    let mut lens = dims.to_vec(dimension_count(ndims)?)?;
    complete_dims(nnodes, &mut lens)?;
    dims.fill(lens.into_iter())
}

fn grid(ndims: i32, dims: Ints, periods: Ints) -> Result<Cartesian> {
    let ndims = dimension_count(ndims)?;
    let axes = dims.cells(ndims)?.iter().zip(periods.cells(ndims)?);
    Cartesian::new(axes.map(|(len, periodic)| (len.get(), periodic.get() != 0)))
}

pub fn cart_create(
    cx: &Call,
    comm_old: Rc<Comm>,
    ndims: i32,
    dims: Ints,
    periods: Ints,
    _reorder: bool,
    comm_cart: CommOut,
) -> Result {
    comm_cart.give_new(cx, grid(ndims, dims, periods).and_then(|grid| comm_old.create_cartesian(grid)))
}

pub fn cart_map(
    _: &Call,
    comm: Rc<Comm>,
    ndims: i32,
    dims: Ints,
    periods: Ints,
    newrank: Out<i32>,
) -> Result {
    newrank.set(rank_or(comm.rank_among(grid(ndims, dims, periods)?.nodes)?, abi::MPI_UNDEFINED))
}

pub fn cart_sub(cx: &Call, comm: Rc<Comm>, remain_dims: Ints, newcomm: CommOut) -> Result {
    let remain = remain_dims.cells(comm.cartesian()?.axes.len())?;
    newcomm.give_new(cx, comm.cartesian_sub(remain.iter().map(|flag| flag.get() != 0)))
}

pub fn cartdim_get(_: &Call, comm: Rc<Comm>, ndims: Out<i32>) -> Result {
    ndims.set(comm.cartesian()?.axes.len() as i32)
}

pub fn cart_get(_: &Call, comm: Rc<Comm>, maxdims: usize, dims: Ints, periods: Ints, coords: Ints) -> Result {
    let axes = &comm.cartesian()?.axes;
    let axes = &axes[..maxdims.min(axes.len())];
    coords.fill(axes.iter().map(|axis| axis.coordinate(comm.rank) as i32))?;
    dims.fill(axes.iter().map(|axis| axis.len as i32))?;
    periods.fill(axes.iter().map(|axis| axis.periodic.into()))
}

pub fn cart_coords(_: &Call, comm: Rc<Comm>, rank: u32, maxdims: usize, coords: Ints) -> Result {
    let axes = &comm.cartesian()?.axes;
    comm.peer("rank", rank)?;
    ensure!(maxdims >= axes.len(), Arg, "maxdims is {maxdims}, but the grid has {} dimensions", axes.len());
    coords.fill(axes.iter().map(|axis| axis.coordinate(rank) as i32))
}

pub fn cart_rank(_: &Call, comm: Rc<Comm>, coords: Ints, rank: Out<i32>) -> Result {
    let grid = comm.cartesian()?;
    rank.set(grid.rank_at(&coords.to_vec(grid.axes.len())?)? as i32)
}

pub fn cart_shift(
    _: &Call,
    comm: Rc<Comm>,
    direction: usize,
    disp: i64,
    rank_source: Out<i32>,
    rank_dest: Out<i32>,
) -> Result {
    let axes = &comm.cartesian()?.axes;
    let axis = axes.get(direction).ok_or_else(|| {
        error!(Arg, "direction is {direction}, but must be below the grid's {} dimensions", axes.len())
    })?;
    rank_source.set(rank_or(axis.shift(comm.rank, -disp), abi::MPI_PROC_NULL))?;
    rank_dest.set(rank_or(axis.shift(comm.rank, disp), abi::MPI_PROC_NULL))
}

fn graph(comm: &Comm, nnodes: usize, index: Integers, edges: Ints) -> Result<Graph> {
    // A count that is too large would lead past the arrays' ends.
    comm.rank_among(nnodes)?;
    Graph::new(index.counts(nnodes)?, |len| edges.to_vec(len))
}

pub fn graph_create(
    cx: &Call,
    comm_old: Rc<Comm>,
    nnodes: usize,
    index: Integers,
    edges: Ints,
    _reorder: bool,
    comm_graph: CommOut,
) -> Result {
    let graph = graph(&comm_old, nnodes, index, edges);
    comm_graph.give_new(cx, graph.and_then(|graph| comm_old.create_graph(graph)))
}

pub fn graph_map(
    _: &Call,
    comm: Rc<Comm>,
    nnodes: usize,
    index: Integers,
    edges: Ints,
    newrank: Out<i32>,
) -> Result {
    graph(&comm, nnodes, index, edges)?;
    newrank.set(rank_or(comm.rank_among(nnodes)?, abi::MPI_UNDEFINED))
}

pub fn graphdims_get(_: &Call, comm: Rc<Comm>, nnodes: Out<i32>, nedges: Out<i32>) -> Result {
    let graph = comm.graph()?;
    nnodes.set(graph.index.len() as i32)?;
    nedges.set(graph.edges.len() as i32)
}

pub fn graph_get(
    _: &Call,
    comm: Rc<Comm>,
    maxindex: usize,
    maxedges: usize,
    index: Ints,
    edges: Ints,
) -> Result {
    let graph = comm.graph()?;
    index.fill(graph.index.iter().take(maxindex).map(|&end| end as i32))?;
    edges.fill(graph.edges.iter().take(maxedges).copied())
}

fn neighbors_of(comm: &Comm, rank: u32) -> Result<&[i32]> {
    let graph = comm.graph()?;
    comm.peer("rank", rank).map(|_| graph.neighbors_of(rank))
}

pub fn graph_neighbors_count(_: &Call, comm: Rc<Comm>, rank: u32, nneighbors: Out<i32>) -> Result {
    nneighbors.set(neighbors_of(&comm, rank)?.len() as i32)
}

pub fn graph_neighbors(_: &Call, comm: Rc<Comm>, rank: u32, maxneighbors: usize, neighbors: Ints) -> Result {
    neighbors.fill(neighbors_of(&comm, rank)?.iter().take(maxneighbors).copied())
}

/// A rank out of an array, which must be one of the communicator's.
fn member(comm: &Comm, array: Ints, rank: i32) -> Result<u32> {
    let (name, last) = (array.argument.name, comm.size() - 1);
    let member = u32::try_from(rank).ok().filter(|&rank| rank <= last);
    member.ok_or_else(|| error!(Rank, "{name} holds {rank}, but the communicator's ranks are 0 to {last}"))
}

impl Ints {
    /// These weights, unless the address is `MPI_UNWEIGHTED`.
    fn weights(self, len: usize) -> Result<Option<Self>> {
        if self.address() == abi::MPI_WEIGHTS_EMPTY && len > 0 {
            return Err(self.argument.wrong("MPI_WEIGHTS_EMPTY", &format!("an array of {len} weights")));
        }
        Ok(Some(self).filter(|_| self.address() != abi::MPI_UNWEIGHTED))
    }

    fn read_weights(self, len: usize) -> Result<Option<Vec<i32>>> {
        let read = |array| Ok(Integers::Narrow(array).counts(len)?.into_iter().map(|it| it as i32).collect());
        self.weights(len)?.map(read).transpose()
    }
}

pub fn dist_graph_create_adjacent(
    cx: &Call,
    comm_old: Rc<Comm>,
    indegree: usize,
    sources: Ints,
    sourceweights: Ints,
    outdegree: usize,
    destinations: Ints,
    destweights: Ints,
    info: Hints,
    _reorder: bool,
    comm_dist_graph: CommOut,
) -> Result {
    let ranks = |array: Ints, len| -> Result<Vec<_>> {
        let neighbor =
            |rank| (rank != abi::MPI_PROC_NULL).then(|| member(&comm_old, array, rank)).transpose();
        array.to_vec(len)?.into_iter().map(neighbor).collect()
    };
    let create = || {
        // Programs pass `MPI_UNWEIGHTED` for a side that has no edges, and keep the other side's weights.
        let weights = match (sourceweights.read_weights(indegree)?, destweights.read_weights(outdegree)?) {
            (Some(incoming), Some(outgoing)) => Some([incoming, outgoing]),
            (Some(incoming), None) if outdegree == 0 => Some([incoming, Vec::new()]),
            (None, Some(outgoing)) if indegree == 0 => Some([Vec::new(), outgoing]),
            _ => None,
        };
        let graph = DistGraph { weights };
        comm_old.create_adjacent([ranks(sources, indegree)?, ranks(destinations, outdegree)?], graph)
    };
    comm_dist_graph.give_with_hints(cx, create(), info)
}

pub fn dist_graph_create(
    cx: &Call,
    comm_old: Rc<Comm>,
    n: usize,
    sources: Ints,
    degrees: Ints,
    destinations: Ints,
    weights: Ints,
    info: Hints,
    _reorder: bool,
    comm_dist_graph: CommOut,
) -> Result {
    let edges = || {
        let degrees = Integers::Narrow(degrees).counts(n)?;
        let count = degrees.iter().sum();
        let (ends, weights) = (destinations.to_vec(count)?, weights.read_weights(count)?);
        let starts =
            sources.to_vec(n)?.into_iter().zip(degrees).flat_map(|(rank, degree)| repeat_n(rank, degree));
        let edge = |(index, (start, end))| {
            Ok(Edge {
                source: member(&comm_old, sources, start)?,
                destination: member(&comm_old, destinations, end)?,
                weight: weights.as_ref().map_or(1, |weights: &Vec<i32>| weights[index]),
            })
        };
        starts.zip(ends).enumerate().map(edge).collect()
    };
    let comm = comm_old.create_dist_graph(edges(), weights.address() != abi::MPI_UNWEIGHTED);
    comm_dist_graph.give_with_hints(cx, comm, info)
}

pub fn dist_graph_neighbors_count(
    _: &Call,
    comm: Rc<Comm>,
    indegree: Out<i32>,
    outdegree: Out<i32>,
    weighted: Out<i32>,
) -> Result {
    let (graph, neighbors) = (comm.dist_graph()?, comm.neighbors()?);
    indegree.set(neighbors.sources.len() as i32)?;
    outdegree.set(neighbors.destinations.len() as i32)?;
    weighted.set(graph.weights.is_some())
}

pub fn dist_graph_neighbors(
    _: &Call,
    comm: Rc<Comm>,
    maxindegree: usize,
    sources: Ints,
    sourceweights: Ints,
    maxoutdegree: usize,
    destinations: Ints,
    destweights: Ints,
) -> Result {
    let (graph, neighbors) = (comm.dist_graph()?, comm.neighbors()?);
    let write = |side: usize, ranks: &[Option<u32>], room: usize, ranks_out: Ints, weights_out: Ints| {
        let len = ranks.len().min(room);
        if let Some(weights) = &graph.weights
            && let Some(out) = weights_out.weights(len)?
        {
            out.fill(weights[side][..len].iter().copied())?;
        }
        ranks_out.fill(ranks[..len].iter().map(|&rank| rank_or(rank, abi::MPI_PROC_NULL)))
    };
    write(0, &neighbors.sources, maxindegree, sources, sourceweights)?;
    write(1, &neighbors.destinations, maxoutdegree, destinations, destweights)
}
