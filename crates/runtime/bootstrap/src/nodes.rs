//! Which ranks share a host.

use std::collections::HashMap;
use std::hash::Hash;
use std::iter;

/// The key under which PMI-1 launchers tell it.
pub(crate) const MAPPING_KEY: &str = "PMI_process_mapping";

/// Each rank's host, from `(vector,(first host,hosts,ranks on each),...)`, which repeats until all are placed.
pub(crate) fn from_mapping(mapping: &str, size: u32) -> Option<Vec<u32>> {
    let blocks = mapping.strip_prefix("(vector,(")?.strip_suffix("))")?.split("),(").map(|block| {
        let numbers: Option<Vec<u32>> = block.split(',').map(|number| number.parse().ok()).collect();
        let [first, hosts, each] = numbers?.try_into().ok()?;
        (hosts > 0 && each > 0).then_some((first..first.checked_add(hosts)?, each as usize))
    });
    let blocks = blocks.collect::<Option<Vec<_>>>()?.into_iter().cycle();
    let hosts = blocks.flat_map(|(hosts, each)| hosts.flat_map(move |host| iter::repeat_n(host, each)));
    Some(numbered(hosts.take(size as usize)))
}

/// Numbers hosts from 0 in order of first appearance.
pub(crate) fn numbered<T: Eq + Hash>(hosts: impl IntoIterator<Item = T>) -> Vec<u32> {
    let mut numbers = HashMap::new();
    let number = |host| {
        let next = numbers.len() as u32;
        *numbers.entry(host).or_insert(next)
    };
    hosts.into_iter().map(number).collect()
}

#[cfg(test)]
#[path = "nodes_tests.rs"]
mod tests;
