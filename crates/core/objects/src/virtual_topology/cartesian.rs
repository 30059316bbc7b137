//! Cartesian topologies. Ranks run through the grid in row-major order.

use tutti_coll::Neighbors;
use tutti_error::{Result, ensure, error};

use super::{TopologyKind, lacks};
use crate::{Comm, Group};

/// One dimension of a grid.
#[derive(Clone, Copy)]
pub struct Axis {
    /// How many ranks lie along it.
    pub len: u32,
    /// Whether it wraps around.
    pub periodic: bool,
    /// The difference in rank between neighbours along it.
    stride: u32,
}

impl Axis {
    /// Where a rank lies along it.
    pub fn coordinate(self, rank: u32) -> u32 {
        rank / self.stride % self.len
    }

    /// The rank that lies some steps on from another, unless that is off the end.
    pub fn shift(self, rank: u32, steps: i64) -> Option<u32> {
        let here = self.coordinate(rank);
        Some(rank - here * self.stride + self.wrap(i64::from(here) + steps)? * self.stride)
    }

    fn wrap(self, coordinate: i64) -> Option<u32> {
        let wrapped = coordinate.rem_euclid(self.len.into());
        (self.periodic || wrapped == coordinate).then_some(wrapped as u32)
    }
}

/// A grid. With no dimensions it has one node.
pub struct Cartesian {
    /// Its dimensions.
    pub axes: Vec<Axis>,
    /// How many ranks it has.
    pub nodes: usize,
}

impl Cartesian {
    /// The grid with this length and periodicity in each dimension.
    pub fn new(dims: impl DoubleEndedIterator<Item = (i32, bool)> + ExactSizeIterator) -> Result<Self> {
        let (mut axes, mut nodes) = (Vec::new(), 1i32);
        for (index, (len, periodic)) in dims.enumerate().rev() {
            ensure!(len > 0, Dims, "dims[{index}] is {len}, but must be 1 or more");
            axes.push(Axis { len: len as u32, periodic, stride: nodes as u32 });
            nodes = nodes
                .checked_mul(len)
                .ok_or_else(|| error!(Arg, "the grid has more nodes than any communicator has ranks"))?;
        }
        axes.reverse();
        Ok(Self { axes, nodes: nodes as usize })
    }

    /// `MPI_Cart_rank`
    pub fn rank_at(&self, coords: &[i32]) -> Result<u32> {
        let term = |(index, (axis, &coordinate)): (usize, (&Axis, &i32))| {
            let last = axis.len - 1;
            axis.wrap(coordinate.into()).map(|wrapped| wrapped * axis.stride).ok_or_else(|| {
                error!(Arg, "coords[{index}] is {coordinate}, but that dimension runs from 0 to {last}")
            })
        };
        self.axes.iter().zip(coords).enumerate().map(term).sum()
    }
}

impl Comm {
    /// Its grid, or an error.
    pub fn cartesian(&self) -> Result<&Cartesian> {
        let Some(TopologyKind::Cartesian(grid)) = self.layout() else {
            return Err(lacks("Cartesian topology"));
        };
        Ok(grid)
    }

    /// `MPI_Cart_create`
    pub fn create_cartesian(&self, grid: Cartesian) -> Result<Option<Self>> {
        Ok(self.first_ranks(grid.nodes)?.map(|comm| comm.with_grid(grid)))
    }

    /// `MPI_Cart_sub`. Each rank lists its own subgrid, which is cheaper than a split.
    pub fn cartesian_sub(&self, remain: impl IntoIterator<Item = bool>) -> Result<Option<Self>> {
        let axes = self.cartesian()?.axes.iter().zip(remain);
        let kept: Vec<Axis> = axes.filter_map(|(&axis, remains)| remains.then_some(axis)).collect();
        let sub = Cartesian::new(kept.iter().map(|axis| (axis.len as i32, axis.periodic)))?;
        let corner =
            self.rank - kept.iter().map(|axis| axis.coordinate(self.rank) * axis.stride).sum::<u32>();
        let members = (0..sub.nodes as u32).map(|rank| {
            let steps = kept.iter().zip(&sub.axes).map(|(old, new)| new.coordinate(rank) * old.stride);
            self.group.peer(corner + steps.sum::<u32>())
        });
        Ok(self.create(&Group::of(Some(&self.session), members))?.map(|comm| comm.with_grid(sub)))
    }

    fn with_grid(self, grid: Cartesian) -> Self {
        let around = |axis: &Axis| [-1, 1].map(|step| axis.shift(self.rank, step));
        let sources: Vec<_> = grid.axes.iter().flat_map(around).collect();
        let neighbors = Neighbors { destinations: sources.clone(), sources, cartesian: true };
        self.with_topology(TopologyKind::Cartesian(grid), neighbors)
    }
}
