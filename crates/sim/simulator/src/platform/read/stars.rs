//! What only `Cluster` and `Vivaldi` zones hold: `<backbone>`, `<cabinet>`, `<host_link>` and `<peer>`.

use super::cluster::host_names;
use super::{Element, Read, Reader};
use crate::platform::ZoneKind;
use crate::platform::link::{Cable, Sharing};
use crate::platform::star::Star;
use crate::platform::units::{BANDWIDTH, TIME};

impl<'a> Reader<'a> {
    pub(super) fn star(&mut self, zone: usize) -> Option<&mut Star> {
        match &mut self.platform.zones[zone].kind {
            ZoneKind::Star(star) => Some(star),
            _ => None,
        }
    }

    /// The zone of an element that needs one of the two routings.
    fn star_of(&mut self, element: Element, zone: usize) -> Read<&mut Star> {
        let is_peer = element.tag() == "peer";
        self.star(zone).filter(|star| star.is_vivaldi == is_peer).ok_or_else(|| {
            let routing = if is_peer { "Vivaldi" } else { "Cluster" };
            element.error(format!("<{}> must lie in a zone whose routing is {routing}", element.tag()))
        })
    }

    pub(super) fn backbone(&mut self, element: Element<'a>, zone: usize) -> Read {
        element.allow("id bandwidth latency")?;
        let link = self.link(element)?;
        match self.star_of(element, zone)?.backbone.replace(link) {
            Some(_) => Err(element.error("a zone may have one <backbone> at most".into())),
            None => Ok(()),
        }
    }

    pub(super) fn cabinet(&mut self, element: Element<'a>, zone: usize) -> Read {
        element.allow_leaf("id prefix suffix radical speed bw lat")?;
        self.star_of(element, zone)?;
        let (bandwidth, latency) = (element.quantity("bw", BANDWIDTH)?, element.quantity("lat", TIME)?);
        let (cable, host) =
            (Cable { bandwidth, latency, sharing: Sharing::SplitDuplex }, self.describe_host(element)?);
        for name in host_names(element)? {
            let member = self.add_member(element, &name, zone, Some(host.clone()))?;
            let up = self.add_link(element, &format!("link_{name}"), cable)?;
            self.star_of(element, zone)?.members[member].links = Some([up, up.reversed()]);
        }
        Ok(())
    }

    pub(super) fn peer(&mut self, element: Element<'a>, zone: usize) -> Read {
        // As in SimGrid, `lat` does not count: the height in the coordinates has taken its place.
        element
            .allow_leaf("id speed bw_in bw_out lat coordinates speed_file availability_file state_file")?;
        self.star_of(element, zone)?;
        let (name, host) = (element.require("id")?, self.describe_host(element)?);
        let member = self.add_member(element, name, zone, Some(host))?;
        let mut link = |attribute, way| {
            let bandwidth = element.quantity(attribute, BANDWIDTH)?;
            let cable = Cable { bandwidth, latency: 0.0, sharing: Sharing::Shared };
            self.add_link(element, &format!("link_{name}_{way}"), cable)
        };
        let links = [link("bw_out", "UP")?, link("bw_in", "DOWN")?];
        self.star_of(element, zone)?.members[member].links = Some(links);
        Ok(())
    }

    pub(super) fn host_link(&mut self, element: Element, zone: usize) -> Read {
        element.allow_leaf("id up down")?;
        let (member, _) = self.own_point(element, zone, "id")?;
        let (up, down) = (self.named_links(element, "up")?, self.named_links(element, "down")?);
        match self.star_of(element, zone)?.members[member].links.replace([up[0], down[down.len() - 1]]) {
            Some(_) => Err(element.error(format!("{} has its links already", element.require("id")?))),
            None => Ok(()),
        }
    }
}
