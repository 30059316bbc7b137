//! The hosts of a Slurm allocation, from the variables that Slurm sets in it.

use std::{env, iter};

use tutti_error::{Result, error};
use tutti_pmi::Host;

use crate::options::hosts::{MAX_ENTRIES as MAX_NODES, MAX_NAME, check_name};

const NODES: &str = "SLURM_JOB_NODELIST";

/// Inside a step, the first may describe only some of the nodes.
const SLOTS: [&str; 2] = ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"];

/// The nodes of the allocation that this process is in, if any, with a slot for each task.
pub fn allocation() -> Result<Vec<Host>> {
    allocation_in(|name| env::var(name).ok())
}

/// The same, with the variables from `lookup`.
pub fn allocation_in(lookup: impl Fn(&str) -> Option<String>) -> Result<Vec<Host>> {
    let Some(list) = lookup(NODES).filter(|list| !list.is_empty()) else { return Ok(Vec::new()) };
    let names = expand(&list).ok_or_else(|| {
        error!(
            Arg,
            "{NODES} is \"{list:.80}\", but must be a list such as a[1-4,07],b of up to {MAX_NODES} nodes"
        )
    })?;
    let slots =
        SLOTS.iter().filter_map(|name| counts(&lookup(name)?)).find(|slots| slots.len() == names.len());
    let slots = slots.into_iter().flatten().chain(iter::repeat(1));
    Ok(names.into_iter().zip(slots).map(|(name, slots)| Host { name, slots }).collect())
}

/// The names in a list such as `a[1-4,07],rack[1-2]n[1-8]`.
fn expand(list: &str) -> Option<Vec<String>> {
    let mut in_brackets = false;
    let patterns = list.split(|letter| {
        in_brackets = letter == '[' || (in_brackets && letter != ']');
        letter == ',' && !in_brackets
    });
    let mut all = Vec::new();
    for mut pattern in patterns {
        let mut names = vec![String::new()];
        while let Some((text, rest)) = pattern.split_once('[') {
            let (ranges, rest) = rest.split_once(']')?;
            let numbers = numbers(ranges, MAX_NODES.checked_sub(all.len())? / names.len())?;
            names.iter().all(|name| name.len() + text.len() < MAX_NAME).then_some(())?;
            let longer =
                names.iter().flat_map(|name| numbers.iter().map(move |it| format!("{name}{text}{it}")));
            (names, pattern) = (longer.collect(), rest);
        }
        (pattern.len() <= MAX_NAME).then_some(())?;
        all.extend(names.into_iter().map(|name| name + pattern));
    }
    Some(all).filter(|all| all.iter().all(|name| check_name(name).is_ok()))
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

/// The counts in a list such as `4(x3),2`.
fn counts(list: &str) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for entry in list.split(',') {
        let (count, times) =
            entry.strip_suffix(')').and_then(|it| it.split_once("(x")).unwrap_or((entry, "1"));
        let times = times.parse().ok().filter(|&times| times <= MAX_NODES - counts.len())?;
        counts.extend(iter::repeat_n(crate::options::hints::count(count).ok()?, times));
    }
    Some(counts)
}
