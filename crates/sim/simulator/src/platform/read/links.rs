//! `<link>`, and the ways in which other elements name one.

use super::hosts::watts;
use super::profiles::Quantity;
use super::{Element, Read, Reader, SHARING};
use crate::platform::link::{Cable, Direction, Origin, Sharing};
use crate::platform::units::{BANDWIDTH, TIME};
use crate::platform::{Link, LinkDetails};

const ATTRIBUTES: &str = "id bandwidth latency sharing_policy bandwidth_file latency_file state_file";

impl<'a> Reader<'a> {
    /// Of a `<link>` or a `<backbone>`. Gives its way up.
    pub(super) fn link(&mut self, element: Element<'a>) -> Read<Link> {
        element.allow_leaf(ATTRIBUTES)?;
        let name = element.require("id")?;
        let sharing = element.choice("sharing_policy", &SHARING)?;
        let (bandwidth, latency) =
            (element.quantity("bandwidth", BANDWIDTH)?, element.optional("latency", TIME)?);
        let link = self.add_link(element, name, Cable { bandwidth, latency, sharing })?;
        let range = |text: &str| {
            let range = watts(text).and_then(|watts| watts.try_into().ok());
            range.ok_or("watts as idle:busy, such as 10.3:10.7")
        };
        let details = LinkDetails {
            bandwidth: self.profile_file(element, "bandwidth_file", Quantity::Bandwidth)?,
            latency: self.profile_file(element, "latency_file", Quantity::Latency)?,
            state: self.profile_file(element, "state_file", Quantity::State)?,
            wattage: element.property("wattage_range", range)?.or(element.property("watt_range", range)?),
        };
        if details != LinkDetails::default() {
            [link, link.reversed()].into_iter().for_each(|link| *self.details(link) = details.clone());
        }
        Ok(link)
    }

    /// Gives its way up.
    pub(super) fn add_link(&mut self, element: Element, name: &str, cable: Cable) -> Read<Link> {
        let link = cable.link(Origin::Declared(self.platform.link_names.len()), Direction::Up);
        if self.links.insert(name.to_owned(), (link, cable.sharing)).is_some() {
            return Err(element.error(format!("there is already a link named {name}")));
        }
        self.platform.link_names.push(name.to_owned());
        Ok(link)
    }

    pub(super) fn details(&mut self, link: Link) -> &mut LinkDetails {
        let all = &mut self.platform.detailed_links;
        let number = *self.platform.detailed_numbers.entry(link.id).or_insert_with(|| {
            all.push((link, LinkDetails::default()));
            all.len() - 1
        });
        &mut all[number].1
    }

    /// What an attribute names: one link, or the two directions of a split-duplex one, with the way up first.
    pub(super) fn named_links(&self, element: Element, attribute: &str) -> Read<Vec<Link>> {
        let name = element.require(attribute)?;
        // The directions have names of their own.
        let half = |suffix| Some(self.links.get(name.strip_suffix(suffix)?)?.0);
        match self.links.get(name) {
            Some(&(link, Sharing::SplitDuplex)) => Ok(vec![link, link.reversed()]),
            whole => {
                let link =
                    whole.map(|it| it.0).or_else(|| half("_UP")).or_else(|| Some(half("_DOWN")?.reversed()));
                link.map(|link| vec![link]).ok_or_else(|| element.wrong(attribute, "the id of a <link>"))
            }
        }
    }

    /// Of a `<link_ctn>`.
    pub(super) fn hop(&self, hop: Element) -> Read<Link> {
        if hop.tag() != "link_ctn" {
            return Err(hop.unsupported());
        }
        hop.allow_leaf("id direction")?;
        let directions = [("NONE", None), ("UP", Some(Direction::Up)), ("DOWN", Some(Direction::Down))];
        match (&self.named_links(hop, "id")?[..], hop.choice("direction", &directions)?) {
            (&[link], _) | (&[link, _], Some(Direction::Up)) | (&[_, link], Some(Direction::Down)) => {
                Ok(link)
            }
            _ => {
                Err(hop
                    .wrong("direction", &format!("UP or DOWN, since {} is split-duplex", hop.require("id")?)))
            }
        }
    }
}
