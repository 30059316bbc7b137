//! Mapping and ranking between hosts. No I/O.

use std::collections::HashMap;
use std::hash::Hash;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tutti_pmi::{Host, MAX_RANKS};

use crate::placement::{Placement, Turn};

/// What the head needs to know of a host's hardware, for one placement.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Capacity {
    /// How many objects ranks are mapped to.
    pub objects: u32,
    /// How many ranks can be bound before any share a core or hardware thread.
    pub units: u32,
    /// How many instances the ranking cycles through.
    pub cycle: u32,
}

/// Each host once, where it first comes, with the slots of all its entries.
pub(crate) fn merge_repeated(hosts: &[Host]) -> Vec<(&Host, u32)> {
    let mut merged = IndexMap::new();
    for host in hosts {
        let (_, slots) = merged.entry(host.name.to_ascii_lowercase()).or_insert((host, 0_u32));
        *slots = slots.saturating_add(host.slots);
    }
    merged.into_values().collect()
}

/// A list in which the hosts take `block` ranks each in turn, until their slots are full.
fn dealt_in_blocks(mut open: Vec<Host>, mut block: impl FnMut(&Host) -> u32) -> Vec<Host> {
    let mut dealt = Vec::new();
    while !open.is_empty() && dealt.len() < MAX_RANKS as usize {
        open.retain_mut(|host| {
            let slots = block(host).clamp(1, host.slots);
            dealt.push(Host { name: host.name.clone(), slots });
            host.slots -= slots;
            host.slots > 0
        });
    }
    dealt
}

impl Placement {
    /// A list whose slots, filled in order, give the mapping on hosts of these capacities.
    pub(crate) fn fit(&self, hosts: &[Host], mut capacity: impl FnMut(&Host) -> Capacity) -> Vec<Host> {
        let fitted = |(host, slots): (&Host, u32)| {
            let Capacity { objects, units, .. } = capacity(host);
            let slots = match self.mapping.ranks_per_object {
                Some(ranks) => ranks.saturating_mul(objects),
                None if self.mapping.slots_need_units => slots.min(units),
                None => slots,
            };
            Host { name: host.name.clone(), slots: slots.max(1) }
        };
        let hosts = merge_repeated(hosts).into_iter().map(fitted).collect();
        match self.mapping.turn {
            Turn::Objects => dealt_in_blocks(hosts, |host| capacity(host).objects),
            Turn::Slots | Turn::One => hosts,
        }
    }

    /// Takes the host of each rank of a program in the order of mapping, and sorts them into that of ranking.
    pub fn rank<H: Copy + Eq + Hash>(&self, hosts: &mut [H], cycle: impl Fn(H) -> u32) {
        let Some(turn) = self.ranking.turn else { return };
        let mut seen = HashMap::new();
        let mut keyed = Vec::from_iter(hosts.iter().map(|&host| {
            let next = seen.len();
            let (order, before) = *seen.entry(host).and_modify(|(_, ranks)| *ranks += 1).or_insert((next, 0));
            let round = match turn {
                Turn::Slots => 0,
                Turn::One => before,
                Turn::Objects => before / cycle(host).max(1),
            };
            ((round, order), host)
        }));
        keyed.sort_by_key(|&(key, _)| key);
        hosts.iter_mut().zip(keyed).for_each(|(place, (_, host))| *place = host);
    }
}
