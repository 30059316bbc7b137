//! Virtual topologies. Ranks are never reordered.

mod cartesian;
mod dims;
mod graph;

use std::rc::Rc;

pub use cartesian::{Axis, Cartesian};
pub use dims::complete_dims;
pub use graph::{DistGraph, Edge, Graph};
use tutti_coll::Neighbors;
use tutti_error::{Error, Result, ensure, error};

use crate::{Comm, Group};

/// A communicator's topology, as one rank knows it.
pub struct VirtualTopology {
    /// What kind it is.
    pub layout: TopologyKind,
    /// This rank's neighbours.
    pub neighbors: Rc<Neighbors>,
}

/// The three kinds of topology.
#[expect(missing_docs)]
pub enum TopologyKind {
    Cartesian(Cartesian),
    Graph(Graph),
    DistGraph(DistGraph),
}

fn lacks(kind: &str) -> Error {
    error!(Topology, "comm has no {kind}")
}

impl Comm {
    /// What kind of topology it has.
    pub fn layout(&self) -> Option<&TopologyKind> {
        self.topology.as_ref().map(|topology| &topology.layout)
    }

    /// This rank's neighbours in a topology of any kind.
    #[inline]
    pub fn neighbors(&self) -> Result<Rc<Neighbors>> {
        self.topology.as_ref().map(|topology| topology.neighbors.clone()).ok_or_else(|| lacks("topology"))
    }

    /// This process's rank in a topology of `nodes` nodes over this communicator, if it is in it.
    pub fn rank_among(&self, nodes: usize) -> Result<Option<u32>> {
        self.require_intra()?;
        let size = self.size();
        ensure!(
            nodes <= size as usize,
            Arg,
            "the topology has {nodes} nodes, but comm has only {size} ranks"
        );
        Ok(Some(self.rank).filter(|&rank| (rank as usize) < nodes))
    }

    /// The communicator of the first `nodes` ranks.
    fn first_ranks(&self, nodes: usize) -> Result<Option<Self>> {
        self.rank_among(nodes)?;
        if nodes == self.size() as usize {
            return self.barrier().map(|()| Some(self.dup()));
        }
        self.create(&Group::of(Some(&self.session), self.group.peers().take(nodes)))
    }

    fn with_topology(mut self, layout: TopologyKind, neighbors: Neighbors) -> Self {
        self.topology = Some(Rc::new(VirtualTopology { layout, neighbors: Rc::new(neighbors) }));
        self
    }
}
