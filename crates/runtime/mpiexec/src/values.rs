//! The values of options. Names may be in any letter case.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

use tutti_error::{Result, bail, ensure, error};
pub use tutti_launch::hints::{count, errhandler, soft};
use tutti_launch::{Binding, Tag};

/// Zero means no limit, and so does -1, as for MPICH.
pub fn timeout(text: &str) -> Result<Option<Duration>> {
    let seconds = text.trim().parse().ok().map(|seconds: f64| if seconds == -1.0 { 0.0 } else { seconds });
    match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(timeout) => Ok(Some(timeout).filter(|timeout| !timeout.is_zero())),
        None => bail!(Arg, "{text:?} is not a number of seconds"),
    }
}

pub fn binding(text: &str) -> Result<Option<Binding>> {
    let lower = text.to_lowercase();
    let place =
        [":overload-allowed", ":if-supported"].iter().fold(&*lower, |place, end| place.trim_end_matches(end));
    Ok(Some(match place {
        "none" => return Ok(None),
        "hwthread" => Binding::HardwareThread,
        "core" => Binding::Core,
        "l3cache" => Binding::L3Cache,
        "numa" => Binding::Numa,
        "socket" | "package" => Binding::Socket,
        _ => bail!(Arg, "{text:?} is not none, hwthread, core, l3cache, numa or socket"),
    }))
}

/// What `-map-by` asks for.
pub enum Mapping {
    /// Inside a host, placing is left to `-bind-to`.
    BySlot,
    ByNode,
    RanksPerHost(u32),
}

pub fn mapping(text: &str) -> Result<Mapping> {
    let lower = text.to_lowercase();
    match lower.split(':').filter(|&part| part != "oversubscribe").collect::<Vec<_>>()[..] {
        ["ppr", ranks, "node"] => count(ranks).map(Mapping::RanksPerHost),
        ["node"] => Ok(Mapping::ByNode),
        [] | ["" | "slot" | "core" | "hwthread" | "l3cache" | "numa" | "socket" | "package"] => {
            Ok(Mapping::BySlot)
        }
        _ => bail!(Arg, "{text:?} is not slot, node, hwthread, core, l3cache, numa, socket or ppr:N:node"),
    }
}

/// The words of a command, with the shell's quotes.
pub fn command(text: &OsStr) -> Result<Vec<OsString>> {
    match shlex::bytes::split(text.as_bytes()).filter(|words| !words.is_empty()) {
        Some(words) => Ok(words.into_iter().map(OsString::from_vec).collect()),
        None => bail!(Arg, "{text:?} is not a command with its quotes closed, such as \"ssh -p 2222\""),
    }
}

pub fn output(text: &str) -> Result<Tag> {
    ensure!(text.eq_ignore_ascii_case("tag"), Arg, "{text:?} is not tag, the only form of output");
    Ok(Tag::JobRankStream)
}

pub fn thread_level(text: &str) -> Result<String> {
    let upper = text.to_uppercase();
    let level = upper.trim_start_matches("MPI_THREAD_");
    let known = ["SINGLE", "FUNNELED", "SERIALIZED", "MULTIPLE"].contains(&level);
    ensure!(known, Arg, "{text:?} is not single, funneled, serialized or multiple");
    Ok(format!("MPI_THREAD_{level}"))
}

/// `on` or `off`.
pub fn switch(text: &str) -> Result<bool> {
    match &*text.to_lowercase() {
        "on" => Ok(true),
        "off" => Ok(false),
        _ => bail!(Arg, "{text:?} is not on or off"),
    }
}

pub fn seed(text: &str) -> Result<u64> {
    text.trim().parse().map_err(|_| error!(Arg, "{text:?} is not a whole number from 0 to {}", u64::MAX))
}
