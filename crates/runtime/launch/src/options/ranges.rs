//! Names with ranges of numbers, such as `a[1-4,07],rack[1-2]n[1-8]`, as Slurm, Flux and `pdsh` write them.

use crate::options::hosts::{MAX_ENTRIES, MAX_NAME};

/// The parts of a list between those commas that are not in brackets.
pub(crate) fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    list.split(move |letter| {
        in_brackets = letter == '[' || (in_brackets && letter != ']');
        letter == ',' && !in_brackets
    })
}

/// The names in a list, unless it is malformed or they are too many or too long.
pub(crate) fn expand(list: &str) -> Option<Vec<String>> {
    let mut all = Vec::new();
    for mut pattern in split(list) {
        let mut names = vec![String::new()];
        while let Some((text, rest)) = pattern.split_once('[') {
            let (ranges, rest) = rest.split_once(']')?;
            let numbers = numbers(ranges, MAX_ENTRIES.checked_sub(all.len())? / names.len())?;
            names.iter().all(|name| name.len() + text.len() < MAX_NAME).then_some(())?;
            let longer =
                names.iter().flat_map(|name| numbers.iter().map(move |it| format!("{name}{text}{it}")));
            (names, pattern) = (longer.collect(), rest);
        }
        (pattern.len() <= MAX_NAME).then_some(())?;
        all.extend(names.into_iter().map(|name| name + pattern));
    }
    Some(all)
}

/// The numbers in `1-4,07`, as wide as they are written, unless there are over `most`.
fn numbers(ranges: &str, most: usize) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (width, range) = (first.len().min(20), first.parse::<u64>().ok()?..=last.parse().ok()?);
        if range.end().checked_sub(*range.start())? >= (most - numbers.len()) as u64 {
            return None;
        }
        numbers.extend(range.map(|number| format!("{number:0width$}")));
    }
    Some(numbers)
}

/// A list of these names. Those in a row that differ only in the digits at their ends share the rest, which keeps
/// thousands of nodes within the length of one argument.
pub(crate) fn compress(names: &[&str]) -> String {
    let stem = |name: &str| name.trim_end_matches(|letter: char| letter.is_ascii_digit()).len();
    let is_numbered = |name: &str| (1..10).contains(&(name.len() - stem(name)));
    let is_alike = |a: &&str, b: &&str| is_numbered(a) && is_numbered(b) && a[..stem(a)] == b[..stem(b)];
    let pattern = |alike: &[&str]| match alike {
        [only] => (*only).to_owned(),
        _ => {
            let start = stem(alike[0]);
            let numbers = Vec::from_iter(alike.iter().map(|name| &name[start..]));
            format!("{}[{}]", &alike[0][..start], numbers.join(","))
        }
    };
    Vec::from_iter(names.chunk_by(is_alike).map(pattern)).join(",")
}
