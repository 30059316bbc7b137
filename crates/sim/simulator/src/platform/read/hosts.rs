//! `<host>` and `<router>`, and what all elements that declare hosts have in common.

use std::sync::{Arc, OnceLock};

use super::profiles::Quantity;
use super::{Element, Read, Reader};
use crate::platform::config::overhead;
use crate::platform::star::Coordinates;
use crate::platform::units::{BANDWIDTH, NUMBER, SPEED};
use crate::platform::{Disk, Host, Membership, Processor, RemoteDisk, Wattage};

const ATTRIBUTES: &str = "id speed core pstate coordinates speed_file availability_file state_file";

impl<'a> Reader<'a> {
    pub(super) fn host(&mut self, element: Element<'a>, zone: usize) -> Read {
        element.allow(ATTRIBUTES)?;
        let host = self.describe_host(element)?;
        self.add_member(element, element.require("id")?, zone, Some(host)).map(drop)
    }

    pub(super) fn router(&mut self, element: Element<'a>, zone: usize) -> Read {
        element.allow_leaf("id coordinates")?;
        self.add_member(element, element.require("id")?, zone, None).map(drop)
    }

    /// Adds a host or a router to a zone that is no `<cluster>`, and gives its number there.
    pub(super) fn add_member(
        &mut self,
        element: Element,
        name: &str,
        zone: usize,
        host: Option<Arc<Host>>,
    ) -> Read<usize> {
        let membership @ Membership { member, .. } = self.membership(element, zone)?;
        let needs_coordinates = host.is_some() && self.star(zone).is_some_and(|star| star.is_vivaldi);
        let point = self.add_point(element, name.to_owned(), membership, host)?;
        if needs_coordinates || element.get("coordinates").is_some() {
            self.platform.coordinates.insert(point, coordinates(element)?);
        }
        Ok(member)
    }

    /// Of a `<host>`, `<peer>`, `<cabinet>` or `<cluster>`. Its speed may be a list, of which `pstate` picks one.
    pub(super) fn describe_host(&mut self, element: Element<'a>) -> Read<Arc<Host>> {
        let speeds: Vec<&str> = element.get("speed").unwrap_or("").split(',').collect();
        let state = element.get("pstate").unwrap_or("0").parse().ok().filter(|&state| state < speeds.len());
        let state =
            state.ok_or_else(|| element.wrong("pstate", &format!("from 0 to {}", speeds.len() - 1)))?;
        // A state of no speed stands for booting, and does no harm unless it is the one in use.
        let wrong = |expected| element.wrong("speed", expected);
        speeds.iter().try_for_each(|speed| SPEED.or_zero().parse(speed).map(drop)).map_err(wrong)?;
        let cores = element.get("core").unwrap_or("1").parse().ok().filter(|&cores| cores > 0);
        let processor = Processor {
            speed: SPEED.parse(speeds[state]).map_err(wrong)?,
            cores: cores.ok_or_else(|| element.wrong("core", "a whole number above 0"))?,
        };
        let own = |name| element.property(name, overhead);
        let speed_file = if element.get("speed_file").is_some() { "speed_file" } else { "availability_file" };
        Ok(Arc::new(Host {
            processor,
            disks: element.children().map(disk).collect::<Read<_>>()?,
            remote_disk: element.property("remote_disk", remote_disk)?,
            speed_profile: self.profile_file(element, speed_file, Quantity::Speed)?,
            state_profile: self.profile_file(element, "state_file", Quantity::State)?,
            wattage: wattage(element, state, speeds.len())?,
            own_overheads: [own("smpi/os")?, own("smpi/ois")?, own("smpi/or")?],
            overheads: OnceLock::new(),
        }))
    }
}

fn coordinates(element: Element) -> Read<Coordinates> {
    let number = |word: &str| word.parse().ok().filter(|number: &f64| number.abs() <= 1e30);
    let numbers: Option<Vec<_>> =
        element.get("coordinates").unwrap_or("").split_whitespace().map(number).collect();
    let coordinates = numbers.and_then(|numbers| numbers.try_into().ok()).map(Coordinates);
    coordinates.ok_or_else(|| element.wrong("coordinates", "x, y and a height in ms, such as 25.5 -9.4 1.4"))
}

fn disk(element: Element) -> Read<Disk> {
    if element.tag() != "disk" {
        return Err(element.unsupported());
    }
    element.allow_leaf("id read_bw write_bw")?;
    Ok(Disk {
        name: element.get("id").unwrap_or("/").to_owned(),
        read_bandwidth: element.quantity("read_bw", BANDWIDTH)?,
        write_bandwidth: element.quantity("write_bw", BANDWIDTH)?,
        mount: element.property("mount", |folder| Ok(folder.to_owned()))?,
    })
}

fn remote_disk(text: &str) -> Result<RemoteDisk, &'static str> {
    let parts: Vec<String> = text.split(':').map(|part| part.trim().to_owned()).collect();
    let [mount, disk, host] = parts.try_into().map_err(|_| "folder:disk:host, such as /scratch:ssd:node1")?;
    Ok(RemoteDisk { mount, disk, host })
}

/// Reads watts with `:` between them.
pub fn watts(text: &str) -> Option<Vec<f64>> {
    text.split(':').map(|number| NUMBER.parse(number).ok()).collect()
}

fn wattage(host: Element, state: usize, states: usize) -> Read<Option<Wattage>> {
    let off = host.property("wattage_off", |text| NUMBER.parse(text))?.unwrap_or(0.0);
    let of_state = |text| match watts(text)?[..] {
        [idle, full] => Some(Wattage { off, idle, epsilon: idle, full }),
        [idle, epsilon, full] => Some(Wattage { off, idle, epsilon, full }),
        _ => None,
    };
    host.property("wattage_per_state", |text| {
        let all: Option<Vec<_>> = text.split(',').map(of_state).collect();
        let wattage = all.filter(|all| all.len() == states).map(|all| all[state]);
        wattage.ok_or("watts as idle:full or idle:epsilon:full, for each of the speeds, with commas between")
    })
}
