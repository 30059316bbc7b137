//! From XML to a platform: the document, its zones, and what they hold.

mod bounds;
mod cluster;
mod element;
mod routes;

use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;

use element::{Element, ParseError, Read};
use roxmltree::{Document, ParsingOptions};
use rustc_hash::FxHashMap;

use crate::platform::graph::{Graph, Routing};
use crate::platform::link::{Cable, Sharing};
use crate::platform::units::{BANDWIDTH, SPEED, TIME};
use crate::platform::{Membership, Platform, Point, PointInfo, Processor, Zone, ZoneKind};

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

const ROUTING: [(&str, Routing); 5] = [
    ("Full", Routing::Full),
    ("Floyd", Routing::Floyd),
    ("Dijkstra", Routing::Dijkstra),
    ("DijkstraCache", Routing::Dijkstra),
    ("None", Routing::None),
];

/// A file's text. Bytes that are not UTF-8, as in a Latin-1 comment, are replaced.
pub fn file(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("a platform may have {} MiB at most", MAX_BYTES >> 20)));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn platform(text: &str) -> Read<Platform> {
    // XML allows nothing before its declaration, but people leave blank lines there.
    let body = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let skipped = text[..text.len() - body.len()].matches('\n').count() as u32;
    document(body).map_err(|error| ParseError { line: error.line + skipped, ..error })
}

fn document(text: &str) -> Read<Platform> {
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
    let mut reader = Reader::default();
    reader.add_zone(root, "platform", None, ZoneKind::Graph(Graph::new(Routing::Full)))?;
    reader.members(root, 0)?;
    for (route, zone) in std::mem::take(&mut reader.routes) {
        reader.route(route, zone)?;
    }
    if reader.platform.hosts().next().is_none() {
        return Err(root.error("the platform has no host".into()));
    }
    Ok(reader.platform)
}

#[derive(Default)]
struct Reader<'a> {
    platform: Platform,
    zones: FxHashMap<&'a str, usize>,
    links: FxHashMap<&'a str, (usize, Cable)>,
    /// Read last, each with its zone, so that they may name what is declared after them.
    routes: Vec<(Element<'a>, usize)>,
}

impl<'a> Reader<'a> {
    fn members(&mut self, parent: Element<'a>, zone: usize) -> Read {
        for element in parent.children() {
            match element.tag() {
                "config" if zone == 0 => self.config(element)?,
                "zone" | "AS" => {
                    element.allow("id routing")?;
                    let kind = ZoneKind::Graph(Graph::new(element.choice("routing", &ROUTING)?));
                    let inner = self.add_zone(element, element.require("id")?, Some(zone), kind)?;
                    self.members(element, inner)?;
                }
                "cluster" => self.cluster(element, zone)?,
                "host" | "router" => {
                    let is_host = element.tag() == "host";
                    let attributes =
                        if is_host { "id speed core pstate coordinates" } else { "id coordinates" };
                    element.allow_leaf(attributes)?;
                    let processor = is_host.then(|| processor(element)).transpose()?;
                    let membership = self.membership(element, zone)?;
                    self.add_point(element, element.require("id")?.to_owned(), membership, processor)?;
                }
                "link" => self.link(element)?,
                "route" | "zoneRoute" | "ASroute" => self.routes.push((element, zone)),
                _ => return Err(element.unsupported()),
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

    fn link(&mut self, link: Element<'a>) -> Read {
        link.allow_leaf("id bandwidth latency sharing_policy")?;
        let name = link.require("id")?;
        let cable = Cable {
            bandwidth: link.quantity("bandwidth", BANDWIDTH)?,
            latency: link.optional("latency", TIME)?,
            sharing: link.choice("sharing_policy", &SHARING)?,
        };
        if self.links.insert(name, (self.platform.link_names.len(), cable)).is_some() {
            return Err(link.error(format!("there is already a link named {name}")));
        }
        self.platform.link_names.push(name.to_owned());
        Ok(())
    }

    fn graph(&mut self, zone: usize) -> &mut Graph {
        match &mut self.platform.zones[zone].kind {
            ZoneKind::Graph(graph) => graph,
            ZoneKind::Cluster(_) => unreachable!("a cluster holds no elements"),
        }
    }

    /// Makes room in a zone for one more member.
    fn membership(&mut self, element: Element, zone: usize) -> Read<Membership> {
        let graph = self.graph(zone);
        let member = graph.add_member();
        if graph.routing == Routing::Floyd && member == MAX_FLOYD_MEMBERS {
            let cause = format!("a Floyd zone may have {MAX_FLOYD_MEMBERS} members at most: use Dijkstra");
            return Err(element.error(cause));
        }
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
        self.platform.zones.push(Zone { name: name.to_owned(), membership, kind });
        Ok(zone)
    }

    fn add_point(
        &mut self,
        element: Element,
        name: String,
        membership: Membership,
        processor: Option<Processor>,
    ) -> Read {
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
        self.platform.places.push(PointInfo { name, membership, processor });
        Ok(())
    }
}

/// Of a `<host>` or a `<cluster>`. Its speed may be a list, of which `pstate` picks one.
fn processor(element: Element) -> Read<Processor> {
    let speeds = element.get("speed").unwrap_or("").split(',').map(|speed| SPEED.parse(speed));
    let speeds: Vec<f64> =
        speeds.collect::<Result<_, _>>().map_err(|expected| element.wrong("speed", expected))?;
    let state = element.get("pstate").unwrap_or("0").parse().ok().and_then(|state: usize| speeds.get(state));
    let cores = element.get("core").unwrap_or("1").parse().ok().filter(|&cores| cores > 0);
    Ok(Processor {
        speed: *state.ok_or_else(|| element.wrong("pstate", &format!("from 0 to {}", speeds.len() - 1)))?,
        cores: cores.ok_or_else(|| element.wrong("core", "a whole number above 0"))?,
    })
}
