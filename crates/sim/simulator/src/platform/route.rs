//! Routes across zones: to a gateway, along the common zone's edges, and on from a gateway.

use std::iter::successors;

use tutti_error::{Result, error};

use crate::platform::link::{Cable, Direction, Origin, Sharing};
use crate::platform::{Link, Membership, Platform, Point, ZoneKind};

impl Platform {
    /// Adds to `links` those from one host to another, in order.
    pub fn route(&self, from: Point, to: Point, links: &mut Vec<Link>) -> Result {
        let before = links.len();
        let found = self.walk(from, to, links);
        if from == to && links.len() == before {
            let (bandwidth, latency) = (self.config.loopback_bandwidth, self.config.loopback_latency);
            let loopback = Cable { bandwidth, latency, sharing: Sharing::Fatpipe };
            links.push(loopback.link(Origin::Loopback, Direction::Up));
            return Ok(());
        }
        found.map_err(|zone| {
            let (from, to, zone) = (self.name(from), self.name(to), &self.zones[zone].name);
            error!(Other, "the platform has no route from {from} to {to}: one is missing in the zone {zone}")
        })
    }

    /// The point's membership in each zone around it, from the innermost outward.
    pub(super) fn memberships(&self, point: Point) -> impl Iterator<Item = Membership> {
        successors(Some(self.places[point.0].membership), |membership| self.zones[membership.zone].membership)
    }

    /// An error is the zone that lacks a route.
    fn walk(&self, from: Point, to: Point, links: &mut Vec<Link>) -> std::result::Result<(), usize> {
        let common =
            |here: Membership| Some((here, self.memberships(to).find(|there| there.zone == here.zone)?));
        let (here, there) = self.memberships(from).find_map(common).expect("one zone holds all");
        match &self.zones[here.zone].kind {
            ZoneKind::Cluster(cluster) => cluster.route(here.member, there.member, links),
            ZoneKind::Graph(graph) => {
                let mut at = from;
                for edge in graph.path(here.member, there.member).ok_or(here.zone)? {
                    if at != edge.from {
                        self.walk(at, edge.from, links)?;
                    }
                    links.extend(&edge.links);
                    at = edge.to;
                }
                if at != to {
                    self.walk(at, to, links)?;
                }
            }
        }
        Ok(())
    }
}
