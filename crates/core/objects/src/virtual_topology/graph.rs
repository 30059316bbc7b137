//! Graph topologies, which every rank knows whole, and distributed ones, where it knows its own edges.

use tutti_coll::Neighbors;
use tutti_error::{Result, ensure};
use zerocopy::{FromBytes, IntoBytes};

use super::{TopologyKind, lacks};
use crate::Comm;

/// A whole graph.
pub struct Graph {
    /// For each node, where its neighbours end in `edges`.
    pub index: Vec<usize>,
    /// The neighbours of each node in turn.
    pub edges: Vec<i32>,
}

impl Graph {
    /// The graph with this index. `edges` is asked for as many as the index calls for.
    pub fn new(index: Vec<usize>, edges: impl FnOnce(usize) -> Result<Vec<i32>>) -> Result<Self> {
        for (node, &[before, end]) in (1..).zip(index.array_windows()) {
            ensure!(
                before <= end,
                Arg,
                "index[{node}] is {end}, but must be at least the {before} before it"
            );
        }
        let (edges, nodes) = (edges(index.last().copied().unwrap_or(0))?, index.len());
        for (place, &node) in edges.iter().enumerate() {
            let exists = usize::try_from(node).is_ok_and(|node| node < nodes);
            ensure!(exists, Arg, "edges[{place}] is {node}, but the nodes are 0 to {}", nodes - 1);
        }
        Ok(Self { index, edges })
    }

    /// The neighbours of a node that exists.
    pub fn neighbors_of(&self, node: u32) -> &[i32] {
        let start = node.checked_sub(1).map_or(0, |before| self.index[before as usize]);
        &self.edges[start..self.index[node as usize]]
    }
}

/// What a rank knows of a distributed graph besides its neighbours.
pub struct DistGraph {
    /// The weights of the edges from its sources and to its destinations, if there are any.
    pub weights: Option<[Vec<i32>; 2]>,
}

/// An edge of a distributed graph.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Edge {
    pub source: u32,
    pub destination: u32,
    pub weight: i32,
}

impl Comm {
    /// Its graph, or an error.
    pub fn graph(&self) -> Result<&Graph> {
        let Some(TopologyKind::Graph(graph)) = self.layout() else { return Err(lacks("graph topology")) };
        Ok(graph)
    }

    /// Its distributed graph, or an error.
    pub fn dist_graph(&self) -> Result<&DistGraph> {
        let Some(TopologyKind::DistGraph(graph)) = self.layout() else {
            return Err(lacks("distributed graph topology"));
        };
        Ok(graph)
    }

    /// `MPI_Graph_create`
    pub fn create_graph(&self, graph: Graph) -> Result<Option<Self>> {
        Ok(self.first_ranks(graph.index.len())?.map(|comm| {
            let sources: Vec<_> =
                graph.neighbors_of(comm.rank).iter().map(|&node| Some(node as u32)).collect();
            let neighbors = Neighbors { destinations: sources.clone(), sources, cartesian: false };
            comm.with_topology(TopologyKind::Graph(graph), neighbors)
        }))
    }

    /// `MPI_Dist_graph_create_adjacent`, for sources and destinations that exist.
    pub fn create_adjacent(&self, ends: [Vec<Option<u32>>; 2], graph: DistGraph) -> Result<Self> {
        self.require_intra()?;
        self.barrier()?;
        Ok(self.with_edges(ends, graph))
    }

    fn with_edges(&self, [sources, destinations]: [Vec<Option<u32>>; 2], graph: DistGraph) -> Self {
        let neighbors = Neighbors { sources, destinations, cartesian: false };
        self.dup().with_topology(TopologyKind::DistGraph(graph), neighbors)
    }

    /// `MPI_Dist_graph_create`. Each edge goes to its two ends only. If one rank has an error for its edges,
    /// all get it.
    pub fn create_dist_graph(&self, edges: Result<Vec<Edge>>, weighted: bool) -> Result<Self> {
        self.require_intra()?;
        let mut lists = vec![Vec::new(); self.size() as usize];
        for edge in self.agree(edges)? {
            lists[edge.source as usize].push(edge);
            if edge.destination != edge.source {
                lists[edge.destination as usize].push(edge);
            }
        }
        // Both ends see parallel edges in one order, which is how neighbourhood collectives pair them.
        let mine = self.alltoall(lists)?.concat();
        let incoming = mine.iter().filter(|edge| edge.destination == self.rank);
        let outgoing = mine.iter().filter(|edge| edge.source == self.rank);
        let (sources, weights_in) = incoming.map(|edge| (Some(edge.source), edge.weight)).unzip();
        let (destinations, weights_out) = outgoing.map(|edge| (Some(edge.destination), edge.weight)).unzip();
        let weights = weighted.then_some([weights_in, weights_out]);
        Ok(self.with_edges([sources, destinations], DistGraph { weights }))
    }
}
