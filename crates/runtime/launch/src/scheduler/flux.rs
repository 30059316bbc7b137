//! The hosts of a Flux instance, which only its commands tell.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use tutti_error::{Result, error};
use tutti_pmi::Host;
use tutti_sys::process::{self, Status};
use tutti_sys::socket::unix::user;

use super::{Allocation, Lookup, Scheduler};
use crate::options::{hosts, ranges};

/// The instance that `flux batch`, `flux alloc` or `flux start` has made for this user, with a slot for each core.
///
/// A task of `flux run` has only its own host, and the system's instance is everybody's.
pub(super) fn allocation(lookup: Lookup) -> Result<Option<Allocation>> {
    let is_in_instance = lookup("FLUX_URI").is_some() && lookup("FLUX_JOB_ID").is_none();
    if !is_in_instance || !flux(&["getattr", "security.owner"]).is_ok_and(|owner| owner == user().to_string())
    {
        return Ok(None);
    }
    let names = flux(&["getattr", "hostlist"])?;
    let cores = flux(&["resource", "list", "--states=up", "--no-header", "--format={rlist}"])?;
    let unreadable = || error!(Arg, "cannot read Flux's hosts \"{names:.80}\" and cores \"{cores:.80}\"");
    let (brokers, hosts) = hosts_of_brokers(&names, &cores).ok_or_else(unreadable)?.into_iter().unzip();
    Ok(Some(Allocation { scheduler: Scheduler::Flux, hosts, brokers }))
}

/// `names` are in the order of the brokers' ranks, and `cores` has words such as `rank[0-1]/core[0-3],gpu0`.
fn hosts_of_brokers(names: &str, cores: &str) -> Option<Vec<(usize, Host)>> {
    let (names, mut brokers) = (ranges::expand(names)?, Vec::new());
    for word in cores.split_whitespace() {
        let (ranks, resources) = word.split_once('/')?;
        let slots = ranges::expand(resources)?.iter().filter(|it| it.starts_with("core")).count() as u32;
        for rank in ranges::expand(ranks)?.iter().filter(|_| slots > 0) {
            let rank: usize = rank.strip_prefix("rank")?.parse().ok()?;
            let name = names.get(rank).filter(|name| hosts::check_name(name).is_ok())?.clone();
            brokers.push((rank, Host { name, slots }));
        }
    }
    brokers.sort_by_key(|&(rank, _)| rank);
    Some(brokers).filter(|brokers| !brokers.is_empty())
}

/// Those of the broker that has started this process, if one has.
pub(super) fn brokers_variables() -> Vec<(OsString, OsString)> {
    let is_broker =
        |&pid: &_| Status::of(pid).field("Name:").is_some_and(|name| name.starts_with("flux-broker"));
    process::getppid().filter(is_broker).map(process::first_variables).unwrap_or_default()
}

fn flux(arguments: &[&str]) -> Result<String> {
    let failed = |cause: &str| error!(Arg, "flux {} failed: {:.200}", arguments.join(" "), cause.trim());
    let output = Command::new("flux").args(arguments).stdin(Stdio::null()).output();
    match output.map_err(|cause| failed(&cause.to_string()))? {
        output if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        output => Err(failed(&String::from_utf8_lossy(&output.stderr))),
    }
}
