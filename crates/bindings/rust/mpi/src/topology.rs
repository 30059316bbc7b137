//! Grids and graphs of ranks. Their communicators also have the collectives that start with `neighbor_`.
//!
//! ```
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let torus = mpi.world().cartesian([0, 0], [true, true])?.unwrap();
//! let (west, east) = torus.shift(1, 1)?;
//! let (theirs, _) = torus.sendrecv(torus.coords(), east, [0; 2], west)?;
//! assert_eq!(torus.rank_at(theirs)?, west.unwrap());
//! # Ok(()) }) }
//! ```

use std::ffi::c_int;
use std::ops::Deref;

use tutti_error::{Result, bail, ensure};

use crate::ffi::{check, int, ints, output, some_rank};
use crate::sys::*;
use crate::{Comm, Funneled};

/// A communicator whose ranks form a grid of `N` axes.
pub struct Cartesian<'m, const N: usize, L = Funneled> {
    comm: Comm<'m, L>,
    dims: [usize; N],
    coords: [usize; N],
}

/// The ranks that one receives from and sends to in a collective among neighbors. At a grid's edge there is
/// nobody.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbors {
    /// In the order of the parts that are received.
    pub sources: Vec<Option<usize>>,
    /// In the order of the parts that are sent.
    pub dests: Vec<Option<usize>>,
}

impl<'m, L> Comm<'m, L> {
    /// Lays the ranks out in a grid, in row-major order. MPI chooses each length that is 0, so as to use all
    /// ranks. A rank that is left over gets nothing. Collective.
    pub fn cartesian<const N: usize>(
        &self,
        dims: [usize; N],
        periodic: [bool; N],
    ) -> Result<Option<Cartesian<'m, N, L>>> {
        let (mut lens, periods, axes) = (ints("a length", dims)?, periodic.map(c_int::from), int("N", N)?);
        // SAFETY: the handle is live, and each array has `N` entries.
        unsafe {
            if dims.contains(&0) {
                // With only a session, MPI would end the job for this.
                let (fixed, size) =
                    (dims.iter().fold(1_usize, |all, &len| all.saturating_mul(len.max(1))), self.size());
                ensure!(
                    size.is_multiple_of(fixed),
                    Dims,
                    "the lengths are {dims:?}, but must divide {size} ranks"
                );
                check(MPI_Dims_create(self.size() as c_int, axes, lens.as_mut_ptr()))?;
            }
            let create = |new| MPI_Cart_create(self.as_raw(), axes, lens.as_ptr(), periods.as_ptr(), 0, new);
            let Some(comm) = Self::optional(self.runtime(), create)? else { return Ok(None) };
            let dims = std::array::from_fn(|axis| lens[axis] as usize);
            Ok(Some(Cartesian { coords: coords_of(&comm, comm.rank())?, dims, comm }))
        }
    }

    /// Joins the ranks in a directed graph, of which each gives the edges at its own node. Collective.
    pub fn graph(&self, sources: &[usize], dests: &[usize]) -> Result<Self> {
        self.adjacent(
            [ints("a rank", sources.to_vec())?, ints("a rank", dests.to_vec())?],
            [MPI_UNWEIGHTED; 2],
        )
    }

    /// Like [`graph`](Self::graph), with a weight after each rank that says how busy its edge is.
    pub fn weighted_graph(&self, sources: &[(usize, usize)], dests: &[(usize, usize)]) -> Result<Self> {
        let [from, to] = [sources, dests].map(|edges| ints("a rank", edges.iter().map(|edge| edge.0)));
        let [ins, outs] = [sources, dests].map(|edges| ints("a weight", edges.iter().map(|edge| edge.1)));
        let mut weights = [ins?, outs?];
        let address = |it: &mut Vec<_>| if it.is_empty() { MPI_WEIGHTS_EMPTY } else { it.as_mut_ptr() };
        self.adjacent([from?, to?], weights.each_mut().map(address))
    }

    /// `weights` must be MPI's markers, or have an entry for each rank.
    fn adjacent(&self, [sources, dests]: [Vec<c_int>; 2], weights: [*mut c_int; 2]) -> Result<Self> {
        let (ins, outs) =
            (int("the number of sources", sources.len())?, int("the number of dests", dests.len())?);
        let (sources, dests, info) = (sources.as_ptr(), dests.as_ptr(), MPI_INFO_NULL);
        // SAFETY: the handle is live, and the arrays have those lengths.
        unsafe {
            Self::new(self.runtime(), |new| {
                MPI_Dist_graph_create_adjacent(
                    self.as_raw(),
                    ins,
                    sources,
                    weights[0],
                    outs,
                    dests,
                    weights[1],
                    info,
                    0,
                    new,
                )
            })
        }
    }

    /// Joins the ranks in a directed graph, of which any rank may give any edges `(from, to)`. Collective.
    pub fn graph_of_edges(&self, edges: &[(usize, usize)]) -> Result<Self> {
        let (count, degrees) = (int("the number of edges", edges.len())?, vec![1; edges.len()]);
        let from = ints("a rank", edges.iter().map(|edge| edge.0))?;
        let to = ints("a rank", edges.iter().map(|edge| edge.1))?;
        let (from, degrees, to) = (from.as_ptr(), degrees.as_ptr(), to.as_ptr());
        // SAFETY: the handle is live, and each array has `count` entries.
        unsafe {
            Self::new(self.runtime(), |new| {
                MPI_Dist_graph_create(
                    self.as_raw(),
                    count,
                    from,
                    degrees,
                    to,
                    MPI_UNWEIGHTED,
                    MPI_INFO_NULL,
                    0,
                    new,
                )
            })
        }
    }

    /// The weights of this rank's sources and of its dests, if this is a [weighted](Self::weighted_graph)
    /// graph.
    pub fn weights(&self) -> Result<Option<[Vec<usize>; 2]>> {
        let raw = self.as_raw();
        // SAFETY: the handle is live.
        let count = |weighted| unsafe { MPI_Dist_graph_neighbors_count(raw, &mut 0, &mut 0, weighted) };
        if self.handle.get(MPI_Topo_test)? != MPI_DIST_GRAPH || output(count)? == 0 {
            return Ok(None);
        }
        let [_, ins, _, outs] = self.own_edges()?;
        Ok(Some([ins, outs].map(|weights| weights.into_iter().map(|weight| weight as usize).collect())))
    }

    /// This rank's neighbors. In a grid they are the one before and the one after on each axis.
    pub fn neighbors(&self) -> Result<Neighbors> {
        let ranks = |ranks: Vec<c_int>| ranks.into_iter().map(some_rank).collect::<Vec<_>>();
        let (raw, kind) = (self.as_raw(), self.handle.get(MPI_Topo_test)?);
        if kind == MPI_DIST_GRAPH {
            let [sources, _, dests, _] = self.own_edges()?;
            return Ok(Neighbors { sources: ranks(sources), dests: ranks(dests) });
        }
        let mut around: Vec<c_int> = vec![0; self.degrees()?.0];
        if kind == MPI_GRAPH {
            let (rank, len) = (self.rank() as c_int, around.len() as c_int);
            // SAFETY: the handle is live, and the array has that much room.
            check(unsafe { MPI_Graph_neighbors(raw, rank, len, around.as_mut_ptr()) })?;
        } else {
            for (axis, [before, after]) in around.as_chunks_mut::<2>().0.iter_mut().enumerate() {
                // SAFETY: the handle is live.
                check(unsafe { MPI_Cart_shift(raw, axis as c_int, 1, before, after) })?;
            }
        }
        let sources = ranks(around);
        Ok(Neighbors { dests: sources.clone(), sources })
    }

    /// In a distributed graph: this rank's sources, their weights, its dests, and their weights.
    fn own_edges(&self) -> Result<[Vec<c_int>; 4]> {
        let (raw, (ins, outs)) = (self.as_raw(), self.degrees()?);
        let mut lists: [Vec<c_int>; 4] = [ins, ins, outs, outs].map(|len| vec![0; len]);
        let [from, source_weights, to, dest_weights] = lists.each_mut().map(|list| list.as_mut_ptr());
        // SAFETY: the handle is live, and the arrays have room for all neighbors.
        check(unsafe {
            MPI_Dist_graph_neighbors(raw, ins as c_int, from, source_weights, outs as c_int, to, dest_weights)
        })?;
        Ok(lists)
    }
}

impl<L, F> Comm<'_, L, F> {
    /// How many neighbors this rank receives from, and how many it sends to.
    pub(crate) fn degrees(&self) -> Result<(usize, usize)> {
        let (raw, mut outs) = (self.as_raw(), None);
        // SAFETY: the handle is live.
        let ins = unsafe {
            match self.handle.get(MPI_Topo_test)? {
                MPI_CART => 2 * self.handle.get(MPI_Cartdim_get)?,
                MPI_GRAPH => output(|count| MPI_Graph_neighbors_count(raw, self.rank() as c_int, count))?,
                MPI_DIST_GRAPH => {
                    output(|ins| MPI_Dist_graph_neighbors_count(raw, ins, outs.insert(0), &mut 0))?
                }
                _ => {
                    bail!(Topology, "the communicator has no neighbors; make one with `cartesian` or `graph`")
                }
            }
        };
        Ok((ins as usize, outs.unwrap_or(ins) as usize))
    }
}

/// The communicator must be a grid of `N` axes.
fn coords_of<const N: usize, L>(comm: &Comm<'_, L>, rank: usize) -> Result<[usize; N]> {
    let (rank, mut coords) = (int("the rank", rank)?, [0; N]);
    // SAFETY: the handle is live, and the array has that much room.
    check(unsafe { MPI_Cart_coords(comm.as_raw(), rank, N as c_int, coords.as_mut_ptr()) })?;
    Ok(coords.map(|coord| coord as usize))
}

impl<'m, const N: usize, L> Cartesian<'m, N, L> {
    /// The number of ranks along each axis.
    pub fn dims(&self) -> [usize; N] {
        self.dims
    }

    /// Where this rank is.
    pub fn coords(&self) -> [usize; N] {
        self.coords
    }

    /// Where a rank is.
    pub fn coords_of(&self, rank: usize) -> Result<[usize; N]> {
        coords_of(self, rank)
    }

    /// The rank at a place. A periodic axis wraps around.
    pub fn rank_at(&self, coords: [usize; N]) -> Result<usize> {
        let coords = ints("a coordinate", coords)?;
        // SAFETY: the handle is live, and there is a coordinate for each axis.
        Ok(output(|rank| unsafe { MPI_Cart_rank(self.as_raw(), coords.as_ptr(), rank) })? as usize)
    }

    /// The ranks `steps` before and after this one on an axis: the source and the destination of a shift.
    pub fn shift(&self, axis: usize, steps: i32) -> Result<(Option<usize>, Option<usize>)> {
        ensure!(axis < N, Dims, "the axis is {axis}, but must be less than {N}");
        let (mut source, mut dest) = (0, 0);
        // SAFETY: the handle is live.
        check(unsafe { MPI_Cart_shift(self.as_raw(), axis as c_int, steps, &mut source, &mut dest) })?;
        Ok((some_rank(source), some_rank(dest)))
    }

    /// The communicator of the ranks that differ from this one only on the axes that are kept. Collective.
    pub fn slice(&self, keep: [bool; N]) -> Result<Comm<'m, L>> {
        let keep = keep.map(c_int::from);
        // SAFETY: the handle is live, and there is a flag for each axis.
        unsafe { Comm::new(self.runtime(), |new| MPI_Cart_sub(self.as_raw(), keep.as_ptr(), new)) }
    }
}

impl<'m, const N: usize, L> Deref for Cartesian<'m, N, L> {
    type Target = Comm<'m, L>;

    fn deref(&self) -> &Comm<'m, L> {
        &self.comm
    }
}
