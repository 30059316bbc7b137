//! `<route>` and `<zoneRoute>`, and their bypasses.

use super::{Element, Read, Reader};
use crate::platform::graph::{Edge, Routing};
use crate::platform::route::End;
use crate::platform::{Link, Point, ZoneKind};

impl Reader<'_> {
    pub(super) fn route(&mut self, route: Element, zone: usize) -> Read {
        let is_plain = route.tag() == "route";
        route.allow(if is_plain { "src dst symmetrical" } else { "src dst gw_src gw_dst symmetrical" })?;
        let (source, from) = self.end(route, zone, "src", "gw_src")?;
        let (target, to) = self.end(route, zone, "dst", "gw_dst")?;
        let links = self.hops(route)?;
        let graph = match &mut self.platform.zones[zone].kind {
            ZoneKind::Graph(graph) if graph.routing != Routing::None => graph,
            ZoneKind::Star(star) if is_plain && source == target => {
                star.members[source].loopback = links;
                return Ok(());
            }
            ZoneKind::Star(_) => {
                let cause = "a Cluster or Vivaldi zone can have no route but from a host to itself";
                return Err(route.error(cause.into()));
            }
            _ => return Err(route.error("a zone whose routing is None can have no route".into())),
        };
        let is_symmetrical =
            route.choice("symmetrical", &[("YES", true), ("NO", false)])? && source != target;
        let back =
            Edge { from: to, links: links.iter().rev().map(|link| link.reversed()).collect(), to: from };
        let (src, dst) = (route.require("src")?, route.require("dst")?);
        if !graph.add_edge(source, target, Edge { from, links, to }) {
            let hint = "a route serves the way back too, unless it has symmetrical=\"NO\"";
            return Err(route.error(format!("there is already a route from {src} to {dst}: {hint}")));
        }
        if is_symmetrical && !graph.add_edge(target, source, back) {
            let hint = "give this one symmetrical=\"NO\"";
            return Err(route.error(format!("there is already a route from {dst} to {src}: {hint}")));
        }
        Ok(())
    }

    pub(super) fn bypass(&mut self, route: Element, zone: usize) -> Read {
        let is_plain = route.tag() == "bypassRoute";
        route.allow(if is_plain { "src dst" } else { "src dst gw_src gw_dst" })?;
        let end = |end, gateway| {
            if is_plain {
                return self.own_point(route, zone, end).map(|(_, point)| (End::Point(point), point));
            }
            let inner = self.zones.get(route.require(end)?).copied().filter(|&inner| inner != zone);
            let wrong = || route.wrong(end, &format!("a zone within {}", self.platform.zones[zone].name));
            let inner = inner.ok_or_else(wrong)?;
            let point = self.gateway(route, inner, gateway)?;
            self.platform.lies_in(point, zone).then_some((End::Zone(inner), point)).ok_or_else(wrong)
        };
        let ((source, from), (target, to)) = (end("src", "gw_src")?, end("dst", "gw_dst")?);
        let edge = Edge { from, links: self.hops(route)?, to };
        if self.platform.zones[zone].bypasses.insert((source, target), edge).is_some() {
            let (src, dst) = (route.require("src")?, route.require("dst")?);
            return Err(route.error(format!("there is already a bypass route from {src} to {dst}")));
        }
        Ok(())
    }

    fn hops(&self, route: Element) -> Read<Vec<Link>> {
        let links: Vec<Link> = route.children().map(|hop| self.hop(hop)).collect::<Read<_>>()?;
        if links.is_empty() {
            return Err(route.error("a route must have at least one <link_ctn>".into()));
        }
        Ok(links)
    }

    /// The member of `zone` at one end of a route, and the point at which the route meets it.
    fn end(&self, route: Element, zone: usize, end: &str, gateway: &str) -> Read<(usize, Point)> {
        if route.tag() == "route" {
            return self.own_point(route, zone, end);
        }
        let zones = &self.platform.zones;
        if let Some(&inner) = self.zones.get(route.require(end)?)
            && let Some(membership) = zones[inner].membership.filter(|membership| membership.zone == zone)
        {
            return Ok((membership.member, self.gateway(route, inner, gateway)?));
        }
        let wrong = |_| route.wrong(end, &format!("a zone that lies directly in {}", zones[zone].name));
        self.own_point(route, zone, end).map_err(wrong)
    }

    /// The host or router that an attribute names, and its number among the members of `zone`.
    pub(super) fn own_point(&self, element: Element, zone: usize, attribute: &str) -> Read<(usize, Point)> {
        let platform = &self.platform;
        let point = platform.points.get(element.require(attribute)?);
        match point.map(|&point| (platform.places[point.0].membership, point)) {
            Some((membership, point)) if membership.zone == zone => Ok((membership.member, point)),
            _ => {
                let expected =
                    format!("a host or router that lies directly in {}", platform.zones[zone].name);
                Err(element.wrong(attribute, &expected))
            }
        }
    }

    fn gateway(&self, route: Element, zone: usize, attribute: &str) -> Read<Point> {
        let point = route.get(attribute).and_then(|name| self.platform.points.get(name)).copied();
        let wrong =
            || route.wrong(attribute, &format!("a host or router in {}", self.platform.zones[zone].name));
        point.filter(|&point| self.platform.lies_in(point, zone)).ok_or_else(wrong)
    }
}
