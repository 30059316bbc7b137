//! A platform: the hosts and links that a file in SimGrid's XML describes, and the routes between the hosts.
//!
//! Zones form a tree. A `cluster` computes the routes among its hosts, a `star` joins its members at a centre, and any
//! other zone finds routes in a `graph` of its members. `route` joins those pieces. This module never knows time
//! passing, nor a rank.

mod cluster;
mod config;
mod costs;
mod graph;
mod host;
mod link;
mod read;
mod route;
mod star;
mod units;

use std::path::Path;
use std::sync::Arc;

pub use config::{Config, Factors};
pub use host::{Disk, Host, Processor, RemoteDisk, Wattage};
pub use link::{Link, LinkDetails, LinkId};
use rustc_hash::FxHashMap;
use tutti_error::{Result, error};
use tutti_sim_protocol::Overheads;

/// A host or a router.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point(usize);

/// A whole platform.
#[derive(Default)]
pub struct Platform {
    /// The model's parameters.
    pub config: Config,
    places: Vec<PointInfo>,
    points: FxHashMap<String, Point>,
    zones: Vec<Zone>,
    /// The ids of the `<link>` elements.
    link_names: Vec<String>,
    /// The links that have a profile or a wattage, in the file's order.
    pub(crate) detailed_links: Vec<(Link, LinkDetails)>,
    /// Their places there.
    detailed_numbers: FxHashMap<LinkId, usize>,
    coordinates: FxHashMap<Point, star::Coordinates>,
}

/// What is known of a [`Point`].
struct PointInfo {
    name: String,
    membership: Membership,
    /// A router has none.
    host: Option<Arc<Host>>,
}

/// Where a point or a zone lies: in which zone, and as which of its members.
#[derive(Clone, Copy)]
struct Membership {
    zone: usize,
    member: usize,
}

struct Zone {
    name: String,
    /// The outermost has none.
    membership: Option<Membership>,
    kind: ZoneKind,
    bypasses: FxHashMap<(route::End, route::End), graph::Edge>,
}

enum ZoneKind {
    Graph(graph::Graph),
    Cluster(cluster::Cluster),
    Star(star::Star),
}

impl Platform {
    /// Reads a file. An error gives the file, the line and the cause.
    pub fn load(path: &Path) -> Result<Self> {
        Self::load_searching(path, &[])
    }

    /// The same, with further folders in which to look for profiles.
    pub fn load_searching(path: &Path, folders: &[&Path]) -> Result<Self> {
        let text = read::file(path).map_err(|cause| error!(Arg, "{}: {cause}", path.display()))?;
        Self::parse_searching(&text, &path.display().to_string(), folders)
    }

    /// Reads the text of a file, which errors call `file`. Its profiles are looked for beside that.
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        Self::parse_searching(text, file, &[])
    }

    fn parse_searching(text: &str, file: &str, folders: &[&Path]) -> Result<Self> {
        let here = Path::new("");
        read::platform(text, &[&[Path::new(file).parent().unwrap_or(here), here], folders].concat())
            .map_err(|error| error!(Arg, "{file}:{}: {}", error.line, error.cause))
    }

    /// Applies a setting of the form `name:value`, in place of what the file says.
    pub fn configure(&mut self, setting: &str) -> Result {
        let (name, value) = (setting.split_once(':'))
            .ok_or_else(|| error!(Arg, "the setting \"{setting:.80}\" must have the form name:value"))?;
        self.config.apply(name.trim(), value.trim()).map_err(|cause| error!(Arg, "{cause}"))
    }

    /// What messages cost the ranks of a host.
    pub fn overheads(&self, host: Point) -> &Overheads {
        self.host_info(host).overheads(&self.config.overheads)
    }

    /// Every host, in the file's order.
    pub fn hosts(&self) -> impl Iterator<Item = Point> {
        (0..self.places.len()).map(Point).filter(|&point| self.processor(point).is_some())
    }

    /// The host of that name.
    pub fn host(&self, name: &str) -> Option<Point> {
        self.points.get(name).copied().filter(|&point| self.processor(point).is_some())
    }

    /// The name of a host or a router.
    pub fn name(&self, point: Point) -> &str {
        &self.places[point.0].name
    }

    /// A host's processor.
    pub fn processor(&self, point: Point) -> Option<Processor> {
        self.places[point.0].host.as_ref().map(|host| host.processor)
    }

    /// What the file says of a host, which must not be a router.
    pub fn host_info(&self, host: Point) -> &Host {
        self.places[host.0].host.as_ref().expect("it is a host")
    }
}
