//! Routes across zones: to a gateway, along the common zone's edges, and on from a gateway.

use std::iter::successors;

use tutti_error::{Result, error};

use crate::platform::graph::Edge;
use crate::platform::link::{Cable, Direction, Origin, Sharing};
use crate::platform::star::Star;
use crate::platform::{Link, Membership, Platform, Point, ZoneKind};

/// One end of a bypass route.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum End {
    Point(Point),
    Zone(usize),
}

/// An error is the zone that lacks a route.
type Walk = std::result::Result<(), usize>;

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
        let joined =
            |()| if links.len() == before { Err(self.places[from.0].membership.zone) } else { Ok(()) };
        found.and_then(joined).map_err(|zone| {
            let (from, to, zone) = (self.name(from), self.name(to), &self.zones[zone].name);
            error!(Other, "the platform has no route from {from} to {to}: one is missing in the zone {zone}")
        })
    }

    /// The point's membership in each zone around it, from the innermost outward.
    pub(super) fn memberships(&self, point: Point) -> impl Iterator<Item = Membership> {
        successors(Some(self.places[point.0].membership), |membership| self.zones[membership.zone].membership)
    }

    pub(super) fn lies_in(&self, point: Point, zone: usize) -> bool {
        self.memberships(point).any(|membership| membership.zone == zone)
    }

    /// The zones around a point that lie in another, from the innermost outward.
    fn zones_within(&self, outer: usize, point: Point) -> impl Iterator<Item = usize> {
        self.memberships(point).map(|membership| membership.zone).take_while(move |&zone| zone != outer)
    }

    fn walk(&self, from: Point, to: Point, links: &mut Vec<Link>) -> Walk {
        let common =
            |here: Membership| Some((here, self.memberships(to).find(|there| there.zone == here.zone)?));
        let (here, there) = self.memberships(from).find_map(common).expect("one zone holds all");
        if let Some(bypass) = self.bypass(here.zone, from, to) {
            return self.follow([bypass], from, to, links);
        }
        match &self.zones[here.zone].kind {
            ZoneKind::Cluster(cluster) => cluster.route(here.member, there.member, links),
            ZoneKind::Graph(graph) => {
                self.follow(graph.path(here.member, there.member).ok_or(here.zone)?, from, to, links)?
            }
            ZoneKind::Star(star) => {
                let edge = self.across_star(star, (from, here), (to, there)).ok_or(here.zone)?;
                self.follow([&edge], from, to, links)?
            }
        }
        Ok(())
    }

    /// Goes along some edges, and finds the ways to, between and from them.
    fn follow<'a>(
        &self,
        edges: impl IntoIterator<Item = &'a Edge>,
        mut at: Point,
        to: Point,
        links: &mut Vec<Link>,
    ) -> Walk {
        for edge in edges {
            if at != edge.from {
                self.walk(at, edge.from, links)?;
            }
            links.extend(&edge.links);
            at = edge.to;
        }
        if at == to { Ok(()) } else { self.walk(at, to, links) }
    }

    /// The bypass route that two points' common zone has for them: that between the innermost zones around them.
    fn bypass(&self, zone: usize, from: Point, to: Point) -> Option<&Edge> {
        let bypasses = Some(&self.zones[zone].bypasses).filter(|it| !it.is_empty())?;
        let ends = |point| self.zones_within(zone, point).map(End::Zone).enumerate();
        let between_zones = ends(from).flat_map(|(a, source)| {
            ends(to).filter_map(move |(b, target)| {
                Some(((a.max(b), a.min(b), a > b), bypasses.get(&(source, target))?))
            })
        });
        (bypasses.get(&(End::Point(from), End::Point(to))))
            .or_else(|| between_zones.min_by_key(|found| found.0).map(|found| found.1))
    }

    fn across_star(
        &self,
        star: &Star,
        source: (Point, Membership),
        target: (Point, Membership),
    ) -> Option<Edge> {
        // The gateway of a zone in a Vivaldi zone is known by its name.
        let gateway = |(point, Membership { zone, .. })| match self.zones_within(zone, point).last() {
            None => Some(point),
            Some(inner) => (self.points.get(&format!("router_{}", self.zones[inner].name)).copied())
                .filter(|&router| star.is_vivaldi && self.lies_in(router, inner)),
        };
        let mut edge = Edge { from: gateway(source)?, links: Vec::new(), to: gateway(target)? };
        star.route(source.1.member, target.1.member, &mut edge.links);
        if star.is_vivaldi {
            let latency = self.coordinates.get(&edge.from)?.latency_to(*self.coordinates.get(&edge.to)?);
            let distance = Cable { bandwidth: f64::INFINITY, latency, sharing: Sharing::Fatpipe };
            edge.links.push(distance.link(Origin::Distance, Direction::Up));
        }
        Some(edge)
    }
}
