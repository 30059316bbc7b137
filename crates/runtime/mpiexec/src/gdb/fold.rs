//! Printing once what several ranks have answered alike.

use std::collections::BTreeMap;

use super::Ranks;

/// As few ranges as hold these ranks, which are in order.
pub fn ranges(ranks: impl IntoIterator<Item = u32>) -> Ranks {
    let spans = tutti_deadlock::Span::cover(ranks.into_iter().map(|rank| ((), rank)));
    spans.into_iter().map(|span| span.first..=span.last).collect()
}

/// Such as `0-3,8`.
pub fn list(ranks: impl IntoIterator<Item = u32>) -> String {
    let item = |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
    Vec::from_iter(ranges(ranks).into_iter().map(|range| item(range.into_inner()))).join(",")
}

/// A line without the ids of processes and threads in gdb's own notes, since those are never alike.
fn without_ids(line: &str) -> String {
    let id =
        [" (process ", " (LWP "].iter().find_map(|it| line.split_once(it)).filter(|_| line.starts_with('['));
    match id.and_then(|(before, rest)| Some((before, rest.split_once(')')?.1))) {
        Some((before, after)) => format!("{before}{after}"),
        None => line.into(),
    }
}

/// Each different answer, in the order of its first rank, with the ranks before each line.
pub fn fold(answers: BTreeMap<u32, String>) -> String {
    let mut alike: BTreeMap<Vec<String>, Vec<u32>> = BTreeMap::new();
    for (rank, text) in answers {
        let lines = text.lines().filter(|line| !line.is_empty()).map(without_ids);
        alike.entry(lines.collect()).or_default().push(rank);
    }
    let mut groups = Vec::from_iter(alike);
    groups.sort_by_key(|(_, ranks)| ranks[0]);
    let print = |(lines, ranks): (Vec<String>, Vec<u32>)| {
        let ranks = list(ranks);
        lines.into_iter().map(move |line| format!("[{ranks}] {line}\n"))
    };
    groups.into_iter().flat_map(print).collect()
}
