//! How ranks learn which of them share a host.

use std::collections::HashMap;

use crate::protocol::HostId;

pub(crate) const MAPPING_KEY: &str = "PMI_process_mapping";

/// A longer reply might not fit a rank's socket.
const MAX_MAPPING: usize = 64 << 10;

/// `(vector,(first node,nodes,ranks on each),...)`, which repeats until every rank is placed.
/// Without it, ranks compare the names of their hosts.
pub(crate) fn mapping(hosts: &[HostId]) -> Option<String> {
    let back_at_first = (1..hosts.len()).find(|&rank| hosts[rank] == hosts[0] && hosts[rank - 1] != hosts[0]);
    let period = back_at_first.filter(|&period| hosts.starts_with(&hosts[period..])).unwrap_or(hosts.len());

    let mut nodes = HashMap::new();
    let mut blocks: Vec<[usize; 3]> = Vec::new();
    for run in hosts[..period].chunk_by(|a, b| a == b) {
        let next = nodes.len();
        let node = *nodes.entry(run[0]).or_insert(next);
        match blocks.last_mut() {
            Some([first, count, each]) if *first + *count == node && *each == run.len() => *count += 1,
            _ => blocks.push([node, 1, run.len()]),
        }
    }
    let blocks: String =
        blocks.iter().map(|[first, count, each]| format!(",({first},{count},{each})")).collect();
    Some(format!("(vector{blocks})")).filter(|mapping| mapping.len() <= MAX_MAPPING)
}
