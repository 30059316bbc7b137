//! The hosts of a job and of each of its programs.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use tutti_error::{Result, bail, ensure, error};
use tutti_launch::placement::CpuList;
use tutti_launch::{Host, Program, hosts, scheduler};
use tutti_simulator::Platform;

use super::cpu_lists;
use super::placement::{self, Listing};
use super::values::Table;
use crate::cluster;

/// What the options of one program have named so far, each with the option's spelling. They are read once the
/// platform is known, if there is one, since its hosts may have any names.
#[derive(Clone, Default, PartialEq)]
pub struct Named {
    pub lists: Vec<(String, String)>,
    pub files: Vec<(String, PathBuf)>,
}

impl Named {
    /// As for Open MPI, a list chooses among the hosts of a file.
    pub fn hosts(self, platform: Option<&Platform>) -> Result<Vec<Host>> {
        let listed = read_all(&self.lists, |list| hosts::parse_list_among(list, &is_in(platform)))?;
        let in_files = read_all(&self.files, |file| hosts::read_file_among(file, &is_in(platform)))?;
        let known = HashSet::<_>::from_iter(in_files.iter().map(|host| host.name.to_ascii_lowercase()));
        let is_missing = |host: &&Host| !known.is_empty() && !known.contains(&host.name.to_ascii_lowercase());
        if let Some(Host { name, .. }) = listed.iter().find(is_missing) {
            bail!(Arg, "-host chooses among the hosts of -hostfile, which lacks {name}");
        }
        Ok(if listed.is_empty() { in_files } else { listed })
    }
}

fn is_in(platform: Option<&Platform>) -> impl Fn(&str) -> bool {
    move |name| platform.is_some_and(|platform| platform.host(name).is_some())
}

fn read_all<T>(options: &[(String, T)], read: impl Fn(&T) -> Result<Vec<Host>>) -> Result<Vec<Host>> {
    let mut all = Vec::new();
    for (spelling, value) in options {
        read(value)
            .and_then(|more| extend(&mut all, more))
            .map_err(|cause| error!(Arg, "{spelling}: {cause}"))?;
    }
    Ok(all)
}

pub fn extend(all: &mut Vec<Host>, more: Vec<Host>) -> Result {
    hosts::check_count(all.len() + more.len())?;
    all.extend(more);
    Ok(())
}

/// Whether the hosts with most slots come first.
pub const ORDERS: Table<bool> = &[("ascending up", false), ("descending down", true)];

/// What the options say of the whole job's hosts.
#[derive(Clone, Default)]
pub struct Choices {
    pub default_file: Option<PathBuf>,
    pub added: Vec<Host>,
    pub has_largest_first: Option<bool>,
    /// The place of each rank's host in the job's list.
    pub rank_map: Vec<usize>,
}

/// The job's hosts.
pub struct Settled {
    pub hosts: Arc<[Host]>,
    /// Whether there is one entry for each rank.
    pub lists_ranks: bool,
    /// The CPUs of each rank, from a rank file.
    pub cpus: Option<Vec<CpuList>>,
}

/// Where a job runs.
#[derive(Clone, Copy)]
pub enum Site<'a> {
    /// Starting from this host.
    Real(&'a Host),
    Simulated {
        platform: &'a Platform,
        is_smpirun: bool,
    },
}

impl Choices {
    /// The job's hosts are all those that its programs name, or else its allocation's. With none it runs on this host.
    /// A simulation has no allocation.
    pub fn settle(
        &self,
        programs: &mut [Program],
        placement: &placement::Choices,
        site: Site,
    ) -> Result<Settled> {
        let (own, platform) = match site {
            Site::Real(own) => (Some(own), None),
            Site::Simulated { platform, .. } => (None, Some(platform)),
        };
        // Equal lists are one and the same, so their addresses tell them apart.
        let (mut settled, mut distinct, mut lists) = (HashMap::new(), HashSet::new(), Vec::new());
        for program in programs.iter_mut().filter(|program| !program.hosts.is_empty()) {
            let address = program.hosts.as_ptr();
            if let Some(list) = settled.get(&address) {
                program.hosts = Arc::clone(list);
                continue;
            }
            program.hosts = self.adjusted(program.hosts.clone(), placement, own)?;
            lists.extend(distinct.insert(program.hosts.clone()).then(|| program.hosts.clone()));
            settled.insert(address, program.hosts.clone());
        }
        let hosts = match (&lists[..], site) {
            ([], Site::Real(_)) => {
                let mut hosts = scheduler::default_hosts()?;
                if let Some(file) = self.default_file.as_ref().filter(|_| hosts.is_empty()) {
                    hosts = hosts::read_file(file)?;
                }
                extend(&mut hosts, self.added.clone())?;
                self.adjusted(hosts.into(), placement, own)?
            }
            ([], Site::Simulated { platform, is_smpirun: true }) if self.added.is_empty() => {
                self.adjusted(cluster::smpirun_hosts(platform).into(), placement, own)?
            }
            ([only], _) if self.added.is_empty() => only.clone(),
            (lists, _) => {
                ensure!(
                    self.added.is_empty(),
                    Arg,
                    "--add-host adds to an allocation, but -host or -hostfile replaces that"
                );
                lists.concat().into()
            }
        };
        if placement.listing.is_none() && self.rank_map.is_empty() {
            return Ok(Settled { hosts, lists_ranks: false, cpus: None });
        }
        programs.iter_mut().for_each(|program| program.hosts = [].into());
        self.listed_ranks(&hosts, placement, platform)
    }

    fn adjusted(
        &self,
        list: Arc<[Host]>,
        placement: &placement::Choices,
        own: Option<&Host>,
    ) -> Result<Arc<[Host]>> {
        let (slots, avoided) = (placement.slots_per_host(), own.filter(|_| placement.avoids_this_host));
        if slots.is_none() && avoided.is_none() && self.has_largest_first.is_none() {
            return Ok(list);
        }
        let mut list = list.to_vec();
        if let Some(own) = avoided {
            list.retain(|host| !hosts::is_same(&host.name, &own.name));
            ensure!(!list.is_empty(), Arg, "--nolocal leaves no host, since only {} is named", own.name);
        }
        match self.has_largest_first {
            Some(true) => list.sort_by_key(|host| Reverse(host.slots)),
            Some(false) => list.sort_by_key(|host| host.slots),
            None => {}
        }
        Ok(slots.map_or_else(|| list.clone(), |slots| with_slots(distinct(&list), slots)).into())
    }

    /// For options that give the ranks' hosts one by one.
    fn listed_ranks(
        &self,
        job: &[Host],
        placement: &placement::Choices,
        platform: Option<&Platform>,
    ) -> Result<Settled> {
        let here = [Host { name: "localhost".into(), slots: 1 }];
        let job = if job.is_empty() { &here } else { job };
        let known = Vec::from_iter(distinct(job));
        let nth = |index: usize| {
            let host = known.get(index).ok_or_else(|| {
                error!(Arg, "there is no host number {index}, as the job has {}", known.len())
            })?;
            Ok(Host { name: host.name.clone(), slots: 1 })
        };
        let (hosts, cpus): (Vec<_>, _) = match (placement.listing, &placement.file) {
            (None, _) => (self.rank_map.iter().map(|&index| nth(index)).collect::<Result<_>>()?, None),
            (Some(Listing::Sequence), None) => (with_slots(job.iter(), 1), None),
            (Some(Listing::Sequence), Some(file)) => {
                (with_slots(hosts::read_file_among(file, &is_in(platform))?.iter(), 1), None)
            }
            (Some(Listing::RankFile), None) => bail!(Arg, "--map-by rankfile needs :FILE=PATH"),
            (Some(Listing::RankFile), Some(file)) => {
                let lines =
                    cpu_lists::rank_file(file, Some(placement.cpu()).filter(|_| !placement.is_physical))?;
                let (names, cpus): (Vec<_>, _) = lines.into_iter().unzip();
                let host = |name: String| match name.strip_prefix("+n").and_then(|index| index.parse().ok()) {
                    Some(index) => nth(index),
                    None => Ok(Host { name, slots: 1 }),
                };
                (names.into_iter().map(host).collect::<Result<_>>()?, Some(cpus))
            }
        };
        Ok(Settled { hosts: hosts.into(), lists_ranks: true, cpus })
    }
}

fn distinct(hosts: &[Host]) -> impl Iterator<Item = &Host> {
    let mut seen = HashSet::new();
    hosts.iter().filter(move |host| seen.insert(host.name.to_ascii_lowercase()))
}

fn with_slots<'a>(hosts: impl Iterator<Item = &'a Host>, slots: u32) -> Vec<Host> {
    hosts.map(|host| Host { name: host.name.clone(), slots }).collect()
}
