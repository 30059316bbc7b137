//! From XML to a platform: the document, its zones, and what they hold.

mod bounds;
mod cluster;
mod element;
mod hosts;
mod links;
mod profiles;
mod routes;
mod stars;

use std::fs::File;
use std::io::{self, Read as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use element::{Element, ParseError, Read};
use roxmltree::{Document, ParsingOptions};
use rustc_hash::FxHashMap;
use tutti_sim_protocol::Profile;

use crate::platform::costs;
use crate::platform::graph::{Graph, Routing};
use crate::platform::link::Sharing;
use crate::platform::star::Star;
use crate::platform::{Host, Link, Membership, Platform, Point, PointInfo, Zone, ZoneKind};

const MAX_BYTES: u64 = 256 << 20;
const MAX_POINTS: usize = 1 << 20;
/// Floyd's algorithm takes the cube of this in steps.
const MAX_FLOYD_MEMBERS: usize = 2048;

const SHARING: [(&str, Sharing); 4] = [
    ("SHARED", Sharing::Shared),
    ("FATPIPE", Sharing::Fatpipe),
    ("SPLITDUPLEX", Sharing::SplitDuplex),
    ("FULLDUPLEX", Sharing::SplitDuplex),
];

type NewZone = fn() -> ZoneKind;

const ROUTING: [(&str, NewZone); 7] = [
    ("Full", || ZoneKind::Graph(Graph::new(Routing::Full))),
    ("Floyd", || ZoneKind::Graph(Graph::new(Routing::Floyd))),
    ("Dijkstra", || ZoneKind::Graph(Graph::new(Routing::Dijkstra))),
    ("DijkstraCache", || ZoneKind::Graph(Graph::new(Routing::Dijkstra))),
    ("Cluster", || ZoneKind::Star(Star::default())),
    ("Vivaldi", || ZoneKind::Star(Star { is_vivaldi: true, ..Star::default() })),
    ("None", || ZoneKind::Graph(Graph::new(Routing::None))),
];

/// A file's text. Bytes that are not UTF-8, as in a Latin-1 comment, are replaced.
pub fn file(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!(
            "a platform or a profile may have {} MiB at most",
            MAX_BYTES >> 20
        )));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Profiles are first looked for in `folders`.
pub fn platform(text: &str, folders: &[&Path]) -> Read<Platform> {
    // XML allows nothing before its declaration, but people leave blank lines there.
    let body = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let skipped = text[..text.len() - body.len()].matches('\n').count() as u32;
    document(body, folders).map_err(|error| ParseError { line: error.line + skipped, ..error })
}

fn document(text: &str, folders: &[&Path]) -> Read<Platform> {
    bounds::check(text)?;
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options).map_err(|cause| {
        let is_cut_short =
            matches!(cause, roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream);
        let line = if is_cut_short { text.lines().count() as u32 } else { cause.pos().row };
        ParseError { line, cause: format!("this is not well-formed XML: {cause}") }
    })?;
    let root = Element(document.root_element());
    if root.tag() != "platform" {
        return Err(root.error(format!("the outermost element is <{}>, but must be <platform>", root.tag())));
    }
    let mut reader = Reader { folders: folders.iter().map(PathBuf::from).collect(), ..Reader::default() };
    reader.add_zone(root, "platform", None, ZoneKind::Graph(Graph::new(Routing::Full)))?;
    reader.members(root, 0)?;
    for (read, element, zone) in std::mem::take(&mut reader.later) {
        read(&mut reader, element, zone)?;
    }
    if reader.platform.hosts().next().is_none() {
        return Err(root.error("the platform has no host".into()));
    }
    Ok(reader.platform)
}

/// Reads an element of a zone.
type ReadElement<'a> = fn(&mut Reader<'a>, Element<'a>, usize) -> Read;

#[derive(Default)]
struct Reader<'a> {
    platform: Platform,
    zones: FxHashMap<&'a str, usize>,
    /// Each one's way up.
    links: FxHashMap<String, (Link, Sharing)>,
    folders: Vec<PathBuf>,
    /// The files that have been read.
    profiles: FxHashMap<(PathBuf, profiles::Quantity), Arc<Profile>>,
    traces: FxHashMap<&'a str, Element<'a>>,
    /// Read last, each with its zone, so that they may name what is declared after them.
    later: Vec<(ReadElement<'a>, Element<'a>, usize)>,
}

impl<'a> Reader<'a> {
    fn members(&mut self, parent: Element<'a>, zone: usize) -> Read {
        for element in parent.children() {
            match element.tag() {
                "config" if zone == 0 => self.config(element)?,
                "zone" | "AS" => {
                    element.allow("id routing")?;
                    let kind = element.choice("routing", &ROUTING)?();
                    let inner = self.add_zone(element, element.require("id")?, Some(zone), kind)?;
                    self.own_settings(element)?;
                    self.members(element, inner)?;
                }
                "cluster" => self.cluster(element, zone)?,
                "host" => self.host(element, zone)?,
                "router" => self.router(element, zone)?,
                "link" => _ = self.link(element)?,
                "backbone" => self.backbone(element, zone)?,
                "cabinet" => self.cabinet(element, zone)?,
                "peer" => self.peer(element, zone)?,
                "trace" => self.trace(element)?,
                "route" | "zoneRoute" | "ASroute" => self.later.push((Self::route, element, zone)),
                "bypassRoute" | "bypassZoneRoute" | "bypassASroute" => {
                    self.later.push((Self::bypass, element, zone))
                }
                "host_link" => self.later.push((Self::host_link, element, zone)),
                "trace_connect" => {
                    self.later.push((|it, element, _| it.connect_trace(element), element, zone))
                }
                _ => return Err(element.unsupported()),
            }
        }
        Ok(())
    }

    /// The settings among a zone's properties.
    fn own_settings(&mut self, zone: Element) -> Read {
        for prop in zone.0.children().filter(|node| node.has_tag_name("prop")).map(Element) {
            if let Some(name) = prop.get("id").filter(|name| name.starts_with(costs::PREFIX)) {
                self.platform
                    .config
                    .apply(name, prop.require("value")?)
                    .map_err(|cause| prop.error(cause))?;
            }
        }
        Ok(())
    }

    fn config(&mut self, config: Element) -> Read {
        config.allow_leaf("id")?;
        for prop in config.0.children().filter(|node| node.is_element()).map(Element) {
            let (name, value) = (prop.require("id")?, prop.require("value")?);
            // `smpirun` always names its own model, which then stands.
            let is_overruled = name == "network/model" && !value.eq_ignore_ascii_case("ns-3");
            if !is_overruled {
                self.platform.config.apply(name, value).map_err(|cause| prop.error(cause))?;
            }
        }
        Ok(())
    }

    /// Makes room in a zone for one more member.
    fn membership(&mut self, element: Element, zone: usize) -> Read<Membership> {
        let member = match &mut self.platform.zones[zone].kind {
            ZoneKind::Graph(graph) => {
                let member = graph.add_member();
                if graph.routing == Routing::Floyd && member == MAX_FLOYD_MEMBERS {
                    let cause =
                        format!("a Floyd zone may have {MAX_FLOYD_MEMBERS} members at most: use Dijkstra");
                    return Err(element.error(cause));
                }
                member
            }
            ZoneKind::Star(star) => {
                star.members.push(Default::default());
                star.members.len() - 1
            }
            ZoneKind::Cluster(_) => unreachable!("a cluster holds no elements"),
        };
        Ok(Membership { zone, member })
    }

    fn add_zone(
        &mut self,
        element: Element,
        name: &'a str,
        parent: Option<usize>,
        kind: ZoneKind,
    ) -> Read<usize> {
        let (membership, zone) =
            (parent.map(|parent| self.membership(element, parent)).transpose()?, self.platform.zones.len());
        if membership.is_some() && self.zones.insert(name, zone).is_some() {
            return Err(element.error(format!("there is already a zone named {name}")));
        }
        self.platform.zones.push(Zone {
            name: name.to_owned(),
            membership,
            kind,
            bypasses: FxHashMap::default(),
        });
        Ok(zone)
    }

    fn add_point(
        &mut self,
        element: Element,
        name: String,
        membership: Membership,
        host: Option<Arc<Host>>,
    ) -> Read<Point> {
        let point = Point(self.platform.places.len());
        if point.0 == MAX_POINTS {
            return Err(element.error(format!("a platform may have {MAX_POINTS} hosts and routers at most")));
        }
        if name.len() > 255 {
            return Err(element.error(format!("the name {name:.40}... must have 255 bytes at most")));
        }
        if self.platform.points.insert(name.clone(), point).is_some() {
            return Err(element.error(format!("there is already a host or router named {name}")));
        }
        self.platform.places.push(PointInfo { name, membership, host });
        Ok(point)
    }
}
