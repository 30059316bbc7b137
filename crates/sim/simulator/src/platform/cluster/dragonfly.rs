//! A dragonfly: groups of chassis of routers of hosts, with SimGrid's minimal routing.

use super::{Node, Part, RouteBuilder, parameters, product};
use crate::platform::link::{Cable, Direction};

pub struct Dragonfly {
    chassis: u32,
    routers: u32,
    hosts: u32,
    /// How many cables wide a link is between groups, between chassis and within a chassis.
    widths: [u32; 3],
}

/// A router's group, chassis and number.
type Router = [u32; 3];

const GROUP: usize = 0;
const CHASSIS: usize = 1;
const NUMBER: usize = 2;

impl Dragonfly {
    pub const EXPECTED: &str = "groups,cables;chassis,cables;routers,cables;hosts, such as 3,2;2,3;3,1;2, \
                                with no more groups than a chassis has routers";

    /// Also gives the number of hosts.
    pub fn parse(text: &str) -> Option<(Self, u32)> {
        let lists = parameters(text)?;
        let lists: Vec<_> = lists.iter().map(Vec::as_slice).collect();
        let [&[groups, far], &[chassis, middle], &[routers, near], &[hosts]] = lists[..] else { return None };
        let total = product(&[groups, chassis, routers, hosts]).filter(|_| groups <= routers)?;
        Some((Self { chassis, routers, hosts, widths: [far, middle, near] }, total))
    }

    fn router_of(&self, host: u32) -> Router {
        let router = host / self.hosts;
        [router / self.routers / self.chassis, router / self.routers % self.chassis, router % self.routers]
    }

    fn node(&self, [group, chassis, number]: Router) -> Node {
        Node::Switch(1, (group * self.chassis + chassis) * self.routers + number)
    }

    /// Leaves a router for another, unless that is the same.
    fn hop(&self, route: &mut RouteBuilder, at: &mut Router, next: Router) {
        let Some(kind) = (0..3).find(|&kind| at[kind] != next[kind]) else { return };
        let (a, b, cable) = (self.node(*at), self.node(next), route.cluster.cable);
        let cable = Cable { bandwidth: cable.bandwidth * f64::from(self.widths[kind]), ..cable };
        let direction = if a < b { Direction::Up } else { Direction::Down };
        route.visit(a);
        route.add(Some(cable), Part::Between(a.min(b), a.max(b), 0), direction);
        *at = next;
    }

    pub(super) fn cross(&self, route: &mut RouteBuilder, from: u32, to: u32) {
        let (source, goal) = (self.router_of(from), self.router_of(to));
        let mut at = source;
        route.visit(Node::Host(from));
        route.take(Part::Access(Node::Host(from)), Direction::Up);
        if source[GROUP] != goal[GROUP] {
            self.hop(route, &mut at, [source[GROUP], source[CHASSIS], goal[GROUP]]);
            self.hop(route, &mut at, [source[GROUP], 0, goal[GROUP]]);
            self.hop(route, &mut at, [goal[GROUP], 0, source[GROUP]]);
        }
        if at[NUMBER] != goal[NUMBER] {
            let next = [goal[GROUP], at[CHASSIS], goal[NUMBER]];
            self.hop(route, &mut at, next);
            // SimGrid carries on from chassis 0, whichever this is. Its results are the reference.
            at[CHASSIS] = 0;
        }
        self.hop(route, &mut at, goal);
        route.visit(self.node(goal));
        route.take(Part::Access(Node::Host(to)), Direction::Down);
        route.visit(Node::Host(to));
    }
}
