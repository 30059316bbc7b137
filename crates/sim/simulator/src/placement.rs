//! Which host each rank runs on, and how fast.

use std::iter::{repeat_n, repeat_with};

use crate::platform::{Platform, Point};
use rustc_hash::FxHashMap;
use tutti_error::{Result, error};
use tutti_sim_protocol::RankConfig;

/// The ranks' hosts.
pub struct Placement {
    hosts: Vec<Point>,
    /// For each rank, the number of its host in the order of their first ranks.
    host_numbers: Vec<u32>,
    /// For each of those, how many ranks it has.
    ranks_per_host: Vec<u32>,
}

impl Placement {
    /// Takes the name of each rank's host. The ranks that have none fill the platform's hosts in order, `per_host` to
    /// each or else one to each core, going round again if need be.
    pub fn new<'a>(
        platform: &Platform,
        names: impl Iterator<Item = Option<&'a str>>,
        per_host: Option<u32>,
    ) -> Result<Self> {
        let cores = |host| {
            repeat_n(host, per_host.or(platform.processor(host).map(|it| it.cores)).unwrap_or(1) as usize)
        };
        let mut cores = repeat_with(|| platform.hosts()).flatten().flat_map(cores);
        let find = |name: Option<&str>| {
            name.map_or_else(|| cores.next(), |name| platform.host(name)).ok_or_else(|| {
                let first = platform.hosts().next().map_or("", |host| platform.name(host));
                let name = name.unwrap_or_default();
                error!(Arg, "the platform has no host named {name}; its first is {first}")
            })
        };
        let hosts: Vec<Point> = names.map(find).collect::<Result<_>>()?;
        let (mut numbers, mut ranks_per_host) = (FxHashMap::default(), Vec::new());
        let number = |&host: &Point| {
            let number = *numbers.entry(host).or_insert(ranks_per_host.len());
            ranks_per_host.resize(numbers.len(), 0);
            ranks_per_host[number] += 1;
            number as u32
        };
        Ok(Self { host_numbers: hosts.iter().map(number).collect(), hosts, ranks_per_host })
    }

    /// How many there are.
    pub fn ranks(&self) -> u32 {
        self.hosts.len() as u32
    }

    pub(crate) fn host_count(&self) -> usize {
        self.ranks_per_host.len()
    }

    /// A rank's host.
    pub fn host(&self, rank: u32) -> Point {
        self.hosts[rank as usize]
    }

    /// A rank's even share of its host's cores.
    pub fn cores(&self, platform: &Platform, rank: u32) -> f64 {
        f64::from(platform.processor(self.host(rank)).expect("it is a host").cores)
            / f64::from(self.ranks_per_host[self.host_numbers[rank as usize] as usize])
    }

    /// The flop/s that a rank gets.
    pub fn speed(&self, platform: &Platform, rank: u32) -> f64 {
        let processor = platform.processor(self.host(rank)).expect("it is a host");
        // Ranks that outnumber their host's cores share them evenly.
        processor.speed * self.cores(platform, rank).min(1.0)
    }

    pub(crate) fn rank_config(&self, platform: &Platform, rank: u32) -> RankConfig {
        let (host, config, speed) = (self.host(rank), &platform.config, self.speed(platform, rank));
        let share = self.cores(platform, rank);
        RankConfig {
            host: platform.name(host).to_owned(),
            host_numbers: self.host_numbers.clone(),
            fails_at: crate::failures::failure_of(platform, host),
            mounts: crate::disks::mounts(platform, host).map(|(mount, _)| mount.to_owned()).collect(),
            speed,
            cores: share.max(1.0),
            cpu_scale: if config.computes { config.own_speed / speed } else { 0.0 },
            own_speed: config.own_speed,
            shares_allocations: config.shares_allocations,
            clock_cost: config.clock_cost,
            detached_below: config.detached_below,
            costs: config.costs.clone(),
            overheads: platform.overheads(host).clone(),
            speed_profile: platform.host_info(host).speed_profile.as_deref().cloned(),
            reports_work: platform.host_info(host).wattage.is_some(),
        }
    }
}
