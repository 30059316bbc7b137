//! Which ranks share a host, as `(vector,(first host,hosts,ranks on each),...)`. That repeats until all are placed.
//!
//! MPICH's Hydra also writes a bare host for one rank, and `[BLOCK,...]xN` for blocks that repeat.

use std::collections::HashMap;
use std::hash::Hash;
use std::iter;
use std::ops::Range;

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
    let groups = split(mapping.strip_prefix("(vector,")?.strip_suffix(')')?).map(|group| {
        let (blocks, times) =
            group.strip_prefix('[').map_or(Some((group, "1")), |rest| rest.split_once("]x"))?;
        let blocks: Option<Vec<_>> = split(blocks).map(block).collect();
        Some((blocks?, times.parse().ok().filter(|&times: &usize| times > 0)?))
    });
    let groups = groups.collect::<Option<Vec<_>>>()?;
    let blocks = groups.iter().cycle().flat_map(|(blocks, times)| iter::repeat_n(blocks, *times).flatten());
    let hosts =
        blocks.cloned().flat_map(|(hosts, each)| hosts.flat_map(move |host| iter::repeat_n(host, each)));
    Some(numbered(hosts.take(size as usize)))
}

/// The parts between those commas that are in no brackets.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    list.split(move |letter| {
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        letter == ',' && depth == 0
    })
}

/// Its hosts, and the ranks on each.
fn block(text: &str) -> Option<(Range<u32>, usize)> {
    let [first, hosts, each] = match text.strip_prefix('(') {
        Some(rest) => {
            let numbers: Option<Vec<u32>> =
                rest.strip_suffix(')')?.split(',').map(|it| it.parse().ok()).collect();
            numbers?.try_into().ok()?
        }
        None => [text.parse().ok()?, 1, 1],
    };
    (hosts > 0 && each > 0).then_some((first..first.checked_add(hosts)?, each as usize))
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
