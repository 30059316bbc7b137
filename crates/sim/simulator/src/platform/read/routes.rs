//! `<route>` and `<zoneRoute>`.

use super::{Element, Read, Reader};
use crate::platform::graph::{Edge, Routing};
use crate::platform::link::{Direction, Origin, Sharing};
use crate::platform::{Link, Point};

impl Reader<'_> {
    pub(super) fn route(&mut self, route: Element, zone: usize) -> Read {
        let is_plain = route.tag() == "route";
        route.allow(if is_plain { "src dst symmetrical" } else { "src dst gw_src gw_dst symmetrical" })?;
        if self.graph(zone).routing == Routing::None {
            return Err(route.error("a zone whose routing is None can have no route".into()));
        }
        let (source, from) = self.end(route, zone, "src", "gw_src")?;
        let (target, to) = self.end(route, zone, "dst", "gw_dst")?;
        let links: Vec<Link> = route.children().map(|hop| self.hop(hop)).collect::<Read<_>>()?;
        if links.is_empty() {
            return Err(route.error("a route must have at least one <link_ctn>".into()));
        }
        let is_symmetrical =
            route.choice("symmetrical", &[("YES", true), ("NO", false)])? && source != target;
        let back =
            Edge { from: to, links: links.iter().rev().map(|link| link.reversed()).collect(), to: from };
        let (graph, src, dst) = (self.graph(zone), route.require("src")?, route.require("dst")?);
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

    /// The member of `zone` at one end of a route, and the point at which the route meets it.
    fn end(&self, route: Element, zone: usize, end: &str, gateway: &str) -> Read<(usize, Point)> {
        let (platform, name) = (&self.platform, route.require(end)?);
        let inner = self.zones.get(name).filter(|_| route.tag() != "route");
        if let Some(&inner) = inner
            && let Some(membership) =
                platform.zones[inner].membership.filter(|membership| membership.zone == zone)
        {
            let point = route.get(gateway).and_then(|name| platform.points.get(name));
            let point = point
                .filter(|&&point| platform.memberships(point).any(|membership| membership.zone == inner));
            let wrong = || route.wrong(gateway, &format!("a host or router in {name}"));
            return Ok((membership.member, *point.ok_or_else(wrong)?));
        }
        match platform.points.get(name).map(|&point| (platform.places[point.0].membership, point)) {
            Some((membership, point)) if membership.zone == zone => Ok((membership.member, point)),
            _ => {
                let kind = if route.tag() == "route" { "a host or router" } else { "a zone" };
                Err(route.wrong(end, &format!("{kind} that lies directly in {}", platform.zones[zone].name)))
            }
        }
    }

    fn hop(&self, hop: Element) -> Read<Link> {
        if hop.tag() != "link_ctn" {
            return Err(hop.unsupported());
        }
        hop.allow_leaf("id direction")?;
        let (up, down, name) = (Some(Direction::Up), Some(Direction::Down), hop.require("id")?);
        let direction = hop.choice("direction", &[("NONE", None), ("UP", up), ("DOWN", down)])?;
        // Older files name the halves of a split-duplex link.
        let half = |suffix, direction| Some((self.links.get(name.strip_suffix(suffix)?)?, direction));
        let whole = self.links.get(name).map(|link| (link, direction));
        let found = whole.or_else(|| half("_UP", up)).or_else(|| half("_DOWN", down));
        let (&(number, cable), direction) = found.ok_or_else(|| hop.wrong("id", "the id of a <link>"))?;
        if cable.sharing == Sharing::SplitDuplex && direction.is_none() {
            return Err(hop.wrong("direction", &format!("UP or DOWN, since {name} is split-duplex")));
        }
        Ok(cable.link(Origin::Declared(number), direction.unwrap_or(Direction::Up)))
    }
}
