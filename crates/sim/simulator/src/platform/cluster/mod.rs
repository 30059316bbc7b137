//! Clusters, whose routes follow from the numbers of their hosts.

mod dragonfly;
mod fat_tree;
mod torus;

pub use dragonfly::Dragonfly;
pub use fat_tree::FatTree;
pub use torus::Torus;

use crate::platform::Link;
use crate::platform::link::{Cable, Direction, Origin};

pub struct Cluster {
    /// Which zone it is.
    pub zone: usize,
    /// How many there are. A flat cluster's router is the member after them.
    pub hosts: usize,
    pub shape: Shape,
    pub cable: Cable,
    pub loopback: Option<Cable>,
    pub limiter: Option<Cable>,
}

pub enum Shape {
    Flat { backbone: Option<Cable> },
    Torus(Torus),
    FatTree(FatTree),
    Dragonfly(Dragonfly),
}

/// Where cables meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Node {
    Host(u32),
    /// A level and a number in it. A dragonfly's routers are all on level 1.
    Switch(u32, u32),
}

/// The place of a link in its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Backbone,
    Loopback(Node),
    Limiter(Node),
    /// A host's only cable.
    Access(Node),
    /// Leads up from the first to the second. The number tells parallel ones apart.
    Between(Node, Node, u32),
}

impl Part {
    pub fn describe<'a>(self, host: impl Fn(usize) -> &'a str) -> String {
        let name = |node| match node {
            Node::Host(index) => host(index as usize).to_owned(),
            Node::Switch(level, number) => format!("switch {level}.{number}"),
        };
        match self {
            Self::Backbone => "backbone".to_owned(),
            Self::Loopback(node) => format!("loopback of {}", name(node)),
            Self::Limiter(node) => format!("limiter of {}", name(node)),
            Self::Access(node) => format!("cable of {}", name(node)),
            Self::Between(a, b, 0) => format!("{} to {}", name(a), name(b)),
            Self::Between(a, b, number) => format!("{} to {}, cable {}", name(a), name(b), number + 1),
        }
    }
}

/// A route through a cluster, as it is put together.
struct RouteBuilder<'a> {
    cluster: &'a Cluster,
    links: &'a mut Vec<Link>,
}

impl RouteBuilder<'_> {
    fn add(&mut self, cable: Option<Cable>, part: Part, direction: Direction) {
        let origin = Origin::Cluster(self.cluster.zone, part);
        self.links.extend(cable.map(|cable| cable.link(origin, direction)));
    }

    fn visit(&mut self, node: Node) {
        self.add(self.cluster.limiter, Part::Limiter(node), Direction::Up);
    }

    fn take(&mut self, part: Part, direction: Direction) {
        self.add(Some(self.cluster.cable), part, direction);
    }

    fn cross_flat(&mut self, from: u32, to: u32, backbone: Option<Cable>) {
        let host = |index| Some(Node::Host(index)).filter(|_| (index as usize) < self.cluster.hosts);
        let (source, target, start) = (host(from), host(to), self.links.len());
        if let Some(host) = source {
            self.visit(host);
            self.take(Part::Access(host), Direction::Up);
        }
        self.add(backbone, Part::Backbone, Direction::Up);
        if let Some(host) = target {
            self.take(Part::Access(host), Direction::Down);
            if from != to {
                self.visit(host);
            } else if let [earlier @ .., last] = &self.links[start..]
                && earlier.contains(last)
            {
                self.links.pop();
            }
        }
    }
}

impl Cluster {
    /// Adds the links from one member to another.
    pub fn route(&self, from: usize, to: usize, links: &mut Vec<Link>) {
        let (mut route, from, to) = (RouteBuilder { cluster: self, links }, from as u32, to as u32);
        match &self.shape {
            _ if from == to && self.loopback.is_some() => {
                route.add(self.loopback, Part::Loopback(Node::Host(from)), Direction::Up);
            }
            Shape::Flat { backbone } => route.cross_flat(from, to, *backbone),
            Shape::Torus(torus) => torus.cross(&mut route, from, to),
            Shape::FatTree(tree) => tree.cross(&mut route, from, to),
            Shape::Dragonfly(fly) => fly.cross(&mut route, from, to),
        }
    }
}

/// Reads `topo_parameters`: lists with `;` between them, of numbers above 0 with `,` between them.
fn parameters(text: &str) -> Option<Vec<Vec<u32>>> {
    let number = |text: &str| text.trim().parse().ok().filter(|&number| number > 0);
    text.split(';').map(|list| list.split(',').map(number).collect()).collect()
}

fn product(numbers: &[u32]) -> Option<u32> {
    numbers.iter().try_fold(1, |product: u32, &number| product.checked_mul(number))
}
