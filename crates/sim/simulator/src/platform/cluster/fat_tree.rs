//! A fat tree, routed by the target's number so that transfers to different hosts spread over the switches.
//!
//! A node is known by its level and two numbers: which subtree of that level it serves, and which of that
//! subtree's top switches it is.

use super::{Node, Part, RouteBuilder, parameters, product};
use crate::platform::link::Direction;

pub struct FatTree(Vec<Level>);

struct Level {
    /// How many hosts lie under one of its switches.
    span: u32,
    /// How many of its switches lie over the same hosts.
    width: u32,
    /// How many of them a node below is joined to, and by how many cables to each.
    parents: u32,
    cables: u32,
}

impl FatTree {
    pub const EXPECTED: &str =
        "the number of levels, then each level's children, parents and cables, such as 2;8,4;1,2;1,2";

    /// Also gives the number of hosts.
    pub fn parse(text: &str) -> Option<(Self, u32)> {
        let [height, children, parents, cables] = parameters(text)?.try_into().ok()?;
        let hosts = product(&children)?;
        // No node's number, nor any cable's, may overflow.
        product(&[hosts, product(&parents)?])?;
        product(&[product(&parents)?, *cables.iter().max()?])?;
        if children.len() > 32 || [&children, &parents, &cables].iter().any(|it| height != [it.len() as u32])
        {
            return None;
        }
        let level = |i: usize| Level {
            span: children[..=i].iter().product(),
            width: parents[..=i].iter().product(),
            parents: parents[i],
            cables: cables[i],
        };
        Some((Self((0..children.len()).map(level).collect()), hosts))
    }

    pub(super) fn cross(&self, route: &mut RouteBuilder, from: u32, to: u32) {
        let height = 1 + self.0.iter().take_while(|level| from / level.span != to / level.span).count();
        // The way up and the way down pass switches of the same rank within their subtrees.
        let node = |host: u32, height: usize| match self.0[..height].last() {
            Some(level) => Node::Switch(height as u32, host / level.span * level.width + to % level.width),
            None => Node::Host(host),
        };
        route.visit(node(from, 0));
        for (below, level) in self.0[..height].iter().enumerate() {
            let cable = to / (level.width / level.parents) % (level.parents * level.cables) / level.parents;
            route.take(Part::Between(node(from, below), node(from, below + 1), cable), Direction::Up);
            route.visit(node(from, below + 1));
        }
        for (below, level) in self.0[..height].iter().enumerate().rev() {
            let cable = from % level.cables;
            route.take(Part::Between(node(to, below), node(to, below + 1), cable), Direction::Down);
            route.visit(node(to, below));
        }
    }
}
