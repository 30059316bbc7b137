//! The values of options. Names may be in any letter case.

use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

use tutti_error::{Result, bail, ensure, error};
use tutti_launch::Readers;
pub use tutti_launch::hints::{count, errhandler, soft};

/// Words and their meanings. A row may have several words, which spaces separate.
pub type Table<T> = &'static [(&'static str, T)];

fn words<T: Copy>(table: Table<T>) -> impl Iterator<Item = (&'static str, T)> {
    table.iter().flat_map(|&(words, meaning)| words.split(' ').map(move |word| (word, meaning)))
}

/// The meaning of a word.
pub fn exact<T: Copy>(table: Table<T>, text: &str) -> Option<T> {
    words(table).find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|(_, meaning)| meaning)
}

/// The same, or that of all words which begin with `text`, if they agree.
pub fn find<T: Copy + PartialEq>(table: Table<T>, text: &str) -> Option<T> {
    let text = text.trim().to_lowercase();
    let mut longer = words(table).filter(|(word, _)| word.starts_with(&text)).map(|(_, meaning)| meaning);
    exact(table, &text)
        .or_else(|| longer.next().filter(|&first| !text.is_empty() && longer.all(|other| other == first)))
}

/// The same, with an error that lists the first word of each row.
pub fn keyword<T: Copy + PartialEq>(table: Table<T>, text: &str) -> Result<T> {
    let words = || Vec::from_iter(table.iter().filter_map(|(words, _)| words.split(' ').next())).join(", ");
    find(table, text).ok_or_else(|| error!(Arg, "{text:?} is not one of {}", words()))
}

/// `NAME[=VALUE]`.
pub fn split_value(text: &str) -> (&str, Option<&str>) {
    text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)))
}

/// Seconds, or `[[DAYS:]HOURS:]MINUTES:SECONDS`. Zero means no limit, and so does -1, as for MPICH.
pub fn timeout(text: &str) -> Result<Option<Duration>> {
    let parts = text.trim().rsplitn(4, ':').zip([1.0, 60.0, 3600.0, 86400.0]);
    let seconds: Option<f64> = parts.map(|(part, unit)| Some(part.parse::<f64>().ok()? * unit)).sum();
    let seconds = seconds.map(|seconds| if seconds == -1.0 { 0.0 } else { seconds });
    match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(timeout) => Ok(Some(timeout).filter(|timeout| !timeout.is_zero())),
        None => bail!(Arg, "{text:?} is not a number of seconds"),
    }
}

/// A number of GPUs, or `auto` for none.
pub fn gpus(text: &str) -> Result<Option<u32>> {
    const MOST: u32 = 1024;
    let gpus = (!text.eq_ignore_ascii_case("auto")).then(|| count(text)).transpose()?;
    ensure!(gpus <= Some(MOST), Arg, "no host has more than {MOST} GPUs");
    Ok(gpus)
}

/// A number, or one of MPICH's words for leaving it to the launcher.
pub fn universe_size(text: &str) -> Result<Option<u32>> {
    find(&[("system infinite", None)], text).map_or_else(|| count(text).map(Some), Ok)
}

pub fn rank(text: &str) -> Result<u32> {
    text.trim().parse().map_err(|_| error!(Arg, "{text:?} is not a whole number from 0 on"))
}

/// Such as `1,0,2,1`.
pub fn indices(text: &str) -> Result<Vec<usize>> {
    text.split(',').map(|index| Ok(rank(index)? as usize)).collect()
}

/// Such as `0-3,8`.
pub fn ranges(text: &str) -> Result<Vec<RangeInclusive<u32>>> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(rank(first).ok()?..=rank(last).ok()?).filter(|range| !range.is_empty())
    };
    let ranges: Option<_> = text.split(',').map(range).collect();
    ranges.ok_or_else(|| error!(Arg, "{text:?} is not a list of numbers and ranges, such as 0-3,8"))
}

/// Ranks, `all` or `none`.
pub fn readers(text: &str) -> Result<Readers> {
    Ok(Readers(match &*text.to_lowercase() {
        "all" => vec![0..=u32::MAX],
        "none" => Vec::new(),
        _ => ranges(text).map_err(|cause| error!(Arg, "{cause}, nor all or none"))?,
    }))
}

/// The words of a command, with the shell's quotes.
pub fn command(text: &OsStr) -> Result<Vec<OsString>> {
    match shlex::bytes::split(text.as_bytes()).filter(|words| !words.is_empty()) {
        Some(words) => Ok(words.into_iter().map(OsString::from_vec).collect()),
        None => bail!(Arg, "{text:?} is not a command with its quotes closed, such as \"ssh -p 2222\""),
    }
}

pub fn thread_level(text: &str) -> Result<String> {
    let upper = text.to_uppercase();
    let level = upper.trim_start_matches("MPI_THREAD_");
    let known = ["SINGLE", "FUNNELED", "SERIALIZED", "MULTIPLE"].contains(&level);
    ensure!(known, Arg, "{text:?} is not single, funneled, serialized or multiple");
    Ok(format!("MPI_THREAD_{level}"))
}

pub fn switch(text: &str) -> Result<bool> {
    let words = &[("on 1 true yes enable enabled", true), ("off 0 false no disable disabled", false)];
    find(words, text).ok_or_else(|| error!(Arg, "{text:?} is not on or off"))
}

pub fn seed(text: &str) -> Result<u64> {
    text.trim().parse().map_err(|_| error!(Arg, "{text:?} is not a whole number from 0 to {}", u64::MAX))
}
