//! Which ranks share a host, as `(vector,(first host,hosts,ranks on each),...)`. That repeats until all are placed.

use std::collections::HashMap;
use std::hash::Hash;
use std::iter;

/// The key under which a launcher stores it. Without it, ranks compare the names of their hosts.
pub const KEY: &str = "PMI_process_mapping";

/// A longer reply might not fit a rank's socket.
const MAX_BYTES: usize = 64 << 10;

/// The mapping for these hosts of the ranks, unless it is too long.
pub fn encode(hosts: &[u32]) -> Option<String> {
    let back_at_first = (1..hosts.len()).find(|&rank| hosts[rank] == hosts[0] && hosts[rank - 1] != hosts[0]);
    let period = back_at_first.filter(|&period| hosts.starts_with(&hosts[period..])).unwrap_or(hosts.len());
    let mut blocks: Vec<[usize; 3]> = Vec::new();
    for run in numbered(&hosts[..period]).chunk_by(|a, b| a == b) {
        let host = run[0] as usize;
        match blocks.last_mut() {
            Some([first, count, each]) if *first + *count == host && *each == run.len() => *count += 1,
            _ => blocks.push([host, 1, run.len()]),
        }
    }
    let blocks: String =
        blocks.iter().map(|[first, count, each]| format!(",({first},{count},{each})")).collect();
    Some(format!("(vector{blocks})")).filter(|mapping| mapping.len() <= MAX_BYTES)
}

/// The [`numbered`] host of each of `size` ranks.
pub fn decode(mapping: &str, size: u32) -> Option<Vec<u32>> {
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
pub fn numbered<T: Eq + Hash>(hosts: impl IntoIterator<Item = T>) -> Vec<u32> {
    let mut numbers = HashMap::new();
    let number = |host| {
        let next = numbers.len() as u32;
        *numbers.entry(host).or_insert(next)
    };
    hosts.into_iter().map(number).collect()
}
