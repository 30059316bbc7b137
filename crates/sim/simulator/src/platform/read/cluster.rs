//! `<cluster>`.

use std::ops::RangeInclusive;

use super::{Element, MAX_POINTS, Read, Reader, SHARING};
use crate::platform::cluster::{Cluster, Dragonfly, FatTree, Shape, Torus};
use crate::platform::link::{Cable, Sharing};
use crate::platform::units::{BANDWIDTH, TIME};
use crate::platform::{Membership, ZoneKind};

const ATTRIBUTES: &str = "id prefix suffix radical speed core bw lat sharing_policy topology topo_parameters \
                          bb_bw bb_lat bb_sharing_policy router_id limiter_link loopback_bw loopback_lat";

impl<'a> Reader<'a> {
    pub(super) fn cluster(&mut self, element: Element<'a>, parent: usize) -> Read {
        element.allow_leaf(ATTRIBUTES)?;
        let (name, names, host) =
            (element.require("id")?, host_names(element)?, self.describe_host(element)?);
        let (zone, hosts) = (self.platform.zones.len(), names.len());
        let sharing = match element.get("sharing_policy") {
            Some(_) => element.choice("sharing_policy", &SHARING)?,
            None => Sharing::SplitDuplex,
        };
        let (bandwidth, latency) = (element.quantity("bw", BANDWIDTH)?, element.quantity("lat", TIME)?);
        let cluster = Cluster {
            zone,
            hosts,
            shape: shape(element, hosts)?,
            cable: Cable { bandwidth, latency, sharing },
            loopback: extra(element, "loopback_bw", Some("loopback_lat"), Sharing::Fatpipe)?,
            limiter: extra(element, "limiter_link", None, Sharing::Shared)?,
        };
        let has_router = matches!(cluster.shape, Shape::Flat { .. });
        self.add_zone(element, name, Some(parent), ZoneKind::Cluster(cluster))?;
        let [prefix, suffix] = ["prefix", "suffix"].map(|part| element.get(part).unwrap_or(""));
        for (member, name) in names.enumerate() {
            self.add_point(element, name, Membership { zone, member }, Some(host.clone()))?;
        }
        if has_router {
            let router =
                element.get("router_id").map_or(format!("{prefix}{name}_router{suffix}"), str::to_owned);
            self.add_point(element, router, Membership { zone, member: hosts }, None)?;
        }
        Ok(())
    }
}

/// Of a `<cluster>` or a `<cabinet>`.
pub fn host_names(element: Element<'_>) -> Read<impl ExactSizeIterator<Item = String>> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    let ranges: Option<Vec<RangeInclusive<u32>>> =
        element.require("radical")?.split(',').map(range).collect();
    let ranges =
        ranges.ok_or_else(|| element.wrong("radical", "numbers and rising ranges, such as 0-7,12"))?;
    let numbers: Vec<u32> = ranges.into_iter().flatten().take(MAX_POINTS + 1).collect();
    if numbers.len() > MAX_POINTS {
        return Err(element.wrong("radical", &format!("{MAX_POINTS} numbers at most")));
    }
    let [prefix, suffix] = ["prefix", "suffix"].map(|part| element.get(part).unwrap_or(""));
    Ok(numbers.into_iter().map(move |number| format!("{prefix}{number}{suffix}")))
}

/// A link that the cluster has only if one of its attributes is above 0.
fn extra(element: Element, bandwidth: &str, latency: Option<&str>, sharing: Sharing) -> Read<Option<Cable>> {
    let latency = latency.map_or(Ok(0.0), |name| element.optional(name, TIME))?;
    if latency == 0.0 && element.optional(bandwidth, BANDWIDTH)? == 0.0 {
        return Ok(None);
    }
    Ok(Some(Cable { bandwidth: element.quantity(bandwidth, BANDWIDTH)?, latency, sharing }))
}

fn shape(element: Element, hosts: usize) -> Read<Shape> {
    type Parse = fn(&str) -> Option<(Shape, u32)>;
    let torus: Parse = |text| Torus::parse(text).map(|(it, hosts)| (Shape::Torus(it), hosts));
    let tree: Parse = |text| FatTree::parse(text).map(|(it, hosts)| (Shape::FatTree(it), hosts));
    let fly: Parse = |text| Dragonfly::parse(text).map(|(it, hosts)| (Shape::Dragonfly(it), hosts));
    let topologies = [
        ("FLAT", None),
        ("TORUS", Some((torus, Torus::EXPECTED))),
        ("FAT_TREE", Some((tree, FatTree::EXPECTED))),
        ("DRAGONFLY", Some((fly, Dragonfly::EXPECTED))),
    ];
    let Some((parse, expected)) = element.choice("topology", &topologies)? else {
        let sharing = element.choice("bb_sharing_policy", &SHARING[..2])?;
        return Ok(Shape::Flat { backbone: extra(element, "bb_bw", Some("bb_lat"), sharing)? });
    };
    match element.get("topo_parameters").and_then(parse) {
        Some((shape, count)) if count as usize == hosts => Ok(shape),
        Some((_, count)) => {
            Err(element.wrong("radical", &format!("{count} numbers, to fit topo_parameters")))
        }
        None => Err(element.wrong("topo_parameters", expected)),
    }
}
