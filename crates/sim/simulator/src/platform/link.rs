//! Links, and their names. A cluster's links are never stored: each is known by its place.

use std::sync::Arc;

use tutti_sim_protocol::Profile;

use crate::platform::Platform;
use crate::platform::cluster::Part;

/// One direction of a split-duplex cable, or the whole of any other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// Which it is.
    pub id: LinkId,
    /// In bytes/s.
    pub bandwidth: f64,
    /// In seconds.
    pub latency: f64,
    /// Whether it limits each transfer alone, instead of their sum.
    pub is_fatpipe: bool,
}

/// What few links have. A profile's values take the place of the link's own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinkDetails {
    /// In bytes/s.
    pub bandwidth: Option<Arc<Profile>>,
    /// In seconds.
    pub latency: Option<Arc<Profile>>,
    /// The link is off while this is 0.
    pub state: Option<Arc<Profile>>,
    /// The watts that it draws when idle, and when full.
    pub wattage: Option<[f64; 2]>,
}

/// Tells links apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkId(Origin, Option<Direction>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// Serves a host that has no route to itself.
    Loopback,
    /// Stands for the latency between two coordinates, and has no limit.
    Distance,
    /// The `<link>` element of this number.
    Declared(usize),
    /// In the cluster that is this zone.
    Cluster(usize, Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    Shared,
    Fatpipe,
    SplitDuplex,
}

/// What a file says of a link.
#[derive(Clone, Copy)]
pub(crate) struct Cable {
    pub bandwidth: f64,
    pub latency: f64,
    pub sharing: Sharing,
}

impl Cable {
    pub fn link(self, origin: Origin, direction: Direction) -> Link {
        let Self { bandwidth, latency, sharing } = self;
        let id = LinkId(origin, (sharing == Sharing::SplitDuplex).then_some(direction));
        Link { id, bandwidth, latency, is_fatpipe: sharing == Sharing::Fatpipe }
    }
}

impl Link {
    /// The link of the same cable that serves the way back.
    pub(crate) fn reversed(self) -> Self {
        let LinkId(origin, direction) = self.id;
        let opposite = |direction| if direction == Direction::Up { Direction::Down } else { Direction::Up };
        Self { id: LinkId(origin, direction.map(opposite)), ..self }
    }
}

impl Platform {
    /// A link's place among those that have details.
    pub(crate) fn detailed_number(&self, link: LinkId) -> Option<usize> {
        self.detailed_numbers.get(&link).copied()
    }

    /// A link's mean bandwidth from time 0 until `end`.
    pub(crate) fn mean_bandwidth(&self, link: Link, end: f64) -> f64 {
        let mean = |(declared, details): &(Link, LinkDetails)| {
            Some(details.bandwidth.as_ref()?.mean(0.0, end, declared.bandwidth))
        };
        self.detailed_number(link.id)
            .and_then(|number| mean(&self.detailed_links[number]))
            .unwrap_or(link.bandwidth)
    }

    /// When a link is on, if it can fail.
    pub fn link_state(&self, link: LinkId) -> Option<&Profile> {
        self.detailed_links[self.detailed_number(link)?].1.state.as_deref()
    }

    /// A link's name for a person.
    pub fn link_name(&self, LinkId(origin, direction): LinkId) -> String {
        let name = match origin {
            Origin::Loopback => "loopback".to_owned(),
            Origin::Distance => "distance".to_owned(),
            Origin::Declared(number) => self.link_names[number].clone(),
            Origin::Cluster(zone, part) => {
                let places = || self.places.iter().filter(|place| place.membership.zone == zone);
                let host = |index| places().nth(index).map_or("", |place| &place.name);
                format!("{}: {}", self.zones[zone].name, part.describe(host))
            }
        };
        match direction {
            Some(Direction::Up) => name + " (up)",
            Some(Direction::Down) => name + " (down)",
            None => name,
        }
    }
}
