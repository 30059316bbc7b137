//! Lists of CPUs in each launcher's form, and Open MPI's rank files.

use std::collections::BTreeMap;
use std::path::Path;

use tutti_error::{Result, ensure, error};
use tutti_launch::placement::{CpuList, CpuRange, Level, Numbering};
use tutti_launch::text_file;

use super::values::ranges;

/// No host has more packages, or numbers in one range.
const MOST: u32 = 1024;

/// Such as `0-3,8`, or `*` for all.
pub fn list(text: &str, numbering: Numbering) -> Result<CpuList> {
    if text.trim() == "*" {
        return Ok(vec![CpuRange { numbering, first: 0, last: None }]);
    }
    Ok(ranges(text)?
        .into_iter()
        .map(|it| CpuRange { numbering, first: *it.start(), last: Some(*it.end()) })
        .collect())
}

/// A list of its own for each number of such a text, in the order given.
pub fn one_each(text: &str, numbering: Numbering) -> Result<Vec<CpuList>> {
    Ok(numbers(text)?.map(|number| vec![CpuRange { numbering, first: number, last: Some(number) }]).collect())
}

fn numbers(text: &str) -> Result<impl Iterator<Item = u32> + use<>> {
    let ranges = ranges(text)?;
    ensure!(ranges.iter().all(|range| *range.end() < MOST), Arg, "{text:?} has a number above {}", MOST - 1);
    Ok(ranges.into_iter().flatten())
}

/// Hydra's `0+2,1+4,3-5`.
pub fn joined_by_plus(text: &str) -> Result<Vec<CpuList>> {
    text.split(',').map(|entry| list(&entry.replace('+', ","), Numbering::Kernel)).collect()
}

/// Hexadecimal masks, such as `55,0xaa`.
pub fn masks(text: &str) -> Result<Vec<CpuList>> {
    let mask = |mask: &str| {
        let digits = mask.trim().trim_start_matches("0x").chars().rev().map(|digit| digit.to_digit(16));
        let bits = digits
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flat_map(|digit| (0..4).map(move |bit| digit >> bit & 1));
        let cpus = (0..).zip(bits).filter(|&(_, bit)| bit == 1);
        let list =
            cpus.map(|(cpu, _)| CpuRange { numbering: Numbering::Kernel, first: cpu, last: Some(cpu) });
        Some(CpuList::from_iter(list)).filter(|list| !list.is_empty())
    };
    let bad = |entry| error!(Arg, "{entry:?} is not a hexadecimal mask of CPUs");
    text.split(',').map(|entry| mask(entry).ok_or_else(|| bad(entry))).collect()
}

/// Open MPI's `CORES` or `SOCKETS:CORES`, of which semicolons separate several. With no `level` the numbers are the kernel's.
pub fn slots(text: &str, level: Option<Level>) -> Result<CpuList> {
    let mut all = CpuList::new();
    for entry in text.split(';') {
        let logical = |level, package| Numbering::Logical { level, package };
        match (entry.split_once(':'), level) {
            (Some((packages, cores)), Some(level)) => {
                for package in numbers(packages)? {
                    all.extend(list(cores, logical(level, Some(package)))?);
                }
            }
            _ => all.extend(list(entry, level.map_or(Numbering::Kernel, |level| logical(level, None)))?),
        }
    }
    Ok(all)
}

/// The host and CPUs of each rank, from lines such as `rank 0=ash slot=1:0-2`.
pub fn rank_file(path: &Path, level: Option<Level>) -> Result<Vec<(String, CpuList)>> {
    let (bytes, name) = (text_file::read(path)?, path.display());
    let mut ranks = BTreeMap::new();
    for (number, line) in text_file::lines(&bytes) {
        let line = String::from_utf8_lossy(line).split('#').next().unwrap_or_default().replace('=', " = ");
        let mut read = |rank: &str, host: &str, cpus: &[&str]| {
            let rank: u32 = rank.parse().map_err(|_| error!(Arg, "{rank:?} is not a rank"))?;
            let cpus = if cpus.is_empty() { CpuList::new() } else { slots(&cpus.concat(), level)? };
            ensure!(ranks.insert(rank, (host.to_owned(), cpus)).is_none(), Arg, "rank {rank} comes twice");
            Ok(())
        };
        let outcome = match Vec::from_iter(line.split_whitespace())[..] {
            [] => Ok(()),
            ["rank", rank, "=", host] => read(rank, host, &[]),
            ["rank", rank, "=", host, "slot" | "slots", "=", ref cpus @ ..] if !cpus.is_empty() => {
                read(rank, host, cpus)
            }
            _ => Err(error!(Arg, "a line is such as rank 0=ash slot=1:0-2")),
        };
        outcome.map_err(|cause| error!(Arg, "{name}:{number}: {cause}"))?;
    }
    let missing = (0..).find(|rank| !ranks.contains_key(rank)).unwrap_or(0);
    ensure!(
        !ranks.is_empty() && missing as usize == ranks.len(),
        Arg,
        "{name} has no line for rank {missing}"
    );
    Ok(ranks.into_values().collect())
}
