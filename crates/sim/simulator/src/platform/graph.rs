//! A zone whose routes are written out, and how it chains them.
//!
//! A path costs as many links as it has. Floyd and Dijkstra break ties differently, and each as SimGrid does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::platform::{Link, Point};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Routing {
    Full,
    Floyd,
    Dijkstra,
    None,
}

/// A `<route>` or `<zoneRoute>`, one way. Where a member is a zone, its end is the gateway.
pub struct Edge {
    pub from: Point,
    pub links: Vec<Link>,
    pub to: Point,
}

/// For each member, the one before it on the best path from some source.
type Predecessors = Vec<u32>;

const UNREACHED: u32 = u32::MAX;

pub struct Graph {
    pub routing: Routing,
    members: Vec<Member>,
    edges: FxHashMap<(usize, usize), Edge>,
    floyd: OnceLock<Vec<Predecessors>>,
}

#[derive(Default)]
struct Member {
    /// Where its edges lead, and their costs.
    exits: Vec<(usize, u32)>,
    /// When a route first named it.
    first_mention: Option<(usize, bool)>,
    dijkstra: OnceLock<Predecessors>,
}

impl Graph {
    pub fn new(routing: Routing) -> Self {
        Self { routing, members: Vec::new(), edges: FxHashMap::default(), floyd: OnceLock::new() }
    }

    pub fn add_member(&mut self) -> usize {
        self.members.push(Member::default());
        self.members.len() - 1
    }

    /// Gives `false` if the two are joined already.
    pub fn add_edge(&mut self, from: usize, to: usize, edge: Edge) -> bool {
        self.members[from].first_mention.get_or_insert((self.edges.len(), false));
        self.members[to].first_mention.get_or_insert((self.edges.len(), true));
        self.members[from].exits.push((to, edge.links.len() as u32));
        self.edges.insert((from, to), edge).is_none()
    }

    /// The edges from one member to another, in order.
    pub fn path(&self, from: usize, mut to: usize) -> Option<Vec<&Edge>> {
        let before = match self.routing {
            Routing::Floyd if from != to => &self.floyd.get_or_init(|| self.floyd())[from],
            Routing::Dijkstra if from != to => {
                self.members[from].dijkstra.get_or_init(|| self.dijkstra(from))
            }
            _ => return Some(vec![self.edges.get(&(from, to))?]),
        };
        let mut path = Vec::new();
        while to != from {
            path.push(self.edges.get(&(before[to] as usize, to))?);
            to = before[to] as usize;
        }
        path.reverse();
        Some(path)
    }

    fn floyd(&self) -> Vec<Predecessors> {
        let count = self.members.len();
        let mut costs = vec![vec![UNREACHED; count]; count];
        let mut before = costs.clone();
        for (&(from, to), edge) in &self.edges {
            (costs[from][to], before[from][to]) = (edge.links.len() as u32, from as u32);
        }
        for via in 0..count {
            let (onward, before_onward) = (costs[via].clone(), before[via].clone());
            for (costs, before) in costs.iter_mut().zip(&mut before).filter(|row| row.0[via] != UNREACHED) {
                let first = costs[via];
                for to in 0..count {
                    if first.saturating_add(onward[to]) < costs[to] {
                        (costs[to], before[to]) = (first + onward[to], before_onward[to]);
                    }
                }
            }
        }
        before
    }

    fn dijkstra(&self, source: usize) -> Predecessors {
        let mut costs = vec![UNREACHED; self.members.len()];
        let mut before = costs.clone();
        costs[source] = 0;
        let mut frontier = BinaryHeap::from([Reverse((0, None, source))]);
        while let Some(Reverse((cost, _, from))) = frontier.pop() {
            for &(to, more) in &self.members[from].exits {
                if cost + more < costs[to] {
                    (costs[to], before[to]) = (cost + more, from as u32);
                    frontier.push(Reverse((costs[to], self.members[to].first_mention, to)));
                }
            }
        }
        before
    }
}
