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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn ranks_share_a_node_exactly_if_they_share_a_host(hosts in vec(0..3u32, 1..9)) {
            let text = mapping(&hosts).unwrap();
            let numbers: Vec<usize> = text.split(['(', ',', ')']).flat_map(str::parse).collect();
            let blocks = numbers.chunks(3).cycle();
            let nodes = blocks.flat_map(|it| (0..it[1] * it[2]).map(move |rank| it[0] + rank / it[2]));
            let ranks: Vec<_> = hosts.iter().zip(nodes).collect();
            prop_assert!(ranks.iter().all(|a| ranks.iter().all(|b| (a.0 == b.0) == (a.1 == b.1))), "{}", text);
        }
    }

    #[test]
    fn regular_jobs_of_any_size_are_short() {
        let of = |host: fn(u32) -> u32| mapping(&Vec::from_iter((0..100_000).map(host))).unwrap();
        assert_eq!(of(|_| 7), "(vector,(0,1,100000))");
        assert_eq!(of(|rank| rank / 128), "(vector,(0,781,128),(781,1,32))");
        assert_eq!(of(|rank| rank % 999), "(vector,(0,999,1))");
    }
}
