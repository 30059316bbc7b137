//! A zone whose routing is `Cluster` or `Vivaldi`: each member has a way up to a common centre, and one down from it.

use crate::platform::Link;

#[derive(Default)]
pub struct Star {
    /// Whether the distance between two members' coordinates adds to their latency.
    pub is_vivaldi: bool,
    pub backbone: Option<Link>,
    pub members: Vec<Member>,
}

#[derive(Default)]
pub struct Member {
    /// Its links up and down. One that has none lies at the centre.
    pub links: Option<[Link; 2]>,
    /// Its route to itself, if it has one.
    pub loopback: Vec<Link>,
}

impl Star {
    /// Adds the links from one member to another, each once.
    pub fn route(&self, from: usize, to: usize, links: &mut Vec<Link>) {
        let (source, target, start) = (&self.members[from], &self.members[to], links.len());
        if from == to && !source.loopback.is_empty() {
            return links.extend(&source.loopback);
        }
        let (up, down) = (source.links.map(|[up, _]| up), target.links.map(|[_, down]| down));
        for link in [up, up.or(down).and(self.backbone), down].into_iter().flatten() {
            if !links[start..].contains(&link) {
                links.push(link);
            }
        }
    }
}

/// A place in a plane, and a height above it, in milliseconds.
#[derive(Clone, Copy)]
pub struct Coordinates(pub [f64; 3]);

impl Coordinates {
    /// In seconds: down to the plane, across it, and up again.
    pub fn latency_to(self, other: Self) -> f64 {
        let (Self([x, y, height]), Self([other_x, other_y, other_height])) = (self, other);
        ((x - other_x).hypot(y - other_y) + height.abs() + other_height.abs()) / 1000.0
    }
}
