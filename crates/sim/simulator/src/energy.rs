//! The energy of hosts, by the rule of SimGrid's `host_energy`. Links keep their own count, in `flow`.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::flow::EventQueue;
use crate::model::Model;
use crate::platform::{Host, Point, Wattage};

/// One host's count.
#[derive(Clone, Default)]
struct Meter {
    /// What it has used until `since`.
    joules: f64,
    since: f64,
    /// The work that is under way, as the number of its cores, by its end.
    work: EventQueue<f64>,
    busy_cores: f64,
}

impl Meter {
    fn advance(&mut self, host: &Host, wattage: Wattage, now: f64) {
        while self.since < now {
            let (time, mut until) = (self.since, self.work.first().map_or(now, |(end, _)| end.min(now)));
            // The speed matters only to a host that computes.
            let [speed, state] =
                [host.speed_profile.as_ref().filter(|_| self.work.len() > 0), host.state_profile.as_ref()]
                    .map(|profile| {
                        let (value, end) = profile.map_or((None, now), |profile| profile.at(time));
                        until = until.min(end);
                        value.unwrap_or(1.0)
                    });
            let load = (self.busy_cores * speed / f64::from(host.processor.cores)).min(1.0);
            let watts = match load {
                _ if state == 0.0 => wattage.off,
                ..=0.0 => wattage.idle,
                _ => wattage.epsilon + load * (wattage.full - wattage.epsilon),
            };
            self.since = until.max(time);
            self.joules += watts * (self.since - time);
            while let Some((_, cores)) = self.work.take_due(self.since) {
                self.busy_cores = if self.work.len() == 0 { 0.0 } else { self.busy_cores - cores };
            }
        }
    }
}

/// The meters of the hosts that have computed.
#[derive(Default)]
pub struct HostEnergy(FxHashMap<Point, Meter>);

impl Model<'_> {
    /// Notes that so many threads of a rank compute from now until `end`.
    pub fn add_work(&mut self, rank: u32, end: f64, threads: f64) {
        let (point, share) = (self.placement.host(rank), self.placement.cores(self.platform, rank));
        let (host, cores) = (self.platform.host_info(point), threads * share.min(1.0));
        let Some(wattage) = host.wattage else { return };
        let meter = self.energy.0.entry(point).or_default();
        meter.advance(host, wattage, self.now);
        meter.work.add(end, cores);
        meter.busy_cores += cores;
    }

    /// What a host has used by the end of the run, if it has a wattage.
    fn host_joules(&self, point: Point) -> Option<f64> {
        let (host, mut meter) =
            (self.platform.host_info(point), self.energy.0.get(&point).cloned().unwrap_or_default());
        meter.advance(host, host.wattage?, self.end);
        Some(meter.joules)
    }
}

/// A report's part on energy.
#[derive(Serialize)]
pub struct Energy {
    joules: f64,
    hosts_joules: f64,
    /// The part of that which hosts without ranks have used.
    unused_hosts_joules: f64,
    links_joules: f64,
    /// Those with ranks.
    hosts: Vec<Consumer>,
    links: Vec<Consumer>,
}

#[derive(Serialize)]
struct Consumer {
    name: String,
    joules: f64,
}

impl Energy {
    /// There is none unless a host or a link has a wattage.
    pub fn new(model: &Model) -> Option<Self> {
        let (platform, placement) = (model.platform, model.placement);
        let with_ranks: FxHashSet<Point> = (0..placement.ranks()).map(|rank| placement.host(rank)).collect();
        let (used, unused): (Vec<_>, Vec<_>) = (platform.hosts())
            .filter_map(|host| Some((host, model.host_joules(host)?)))
            .partition(|(host, _)| with_ranks.contains(host));
        let host = |(host, joules)| Consumer { name: platform.name(host).to_owned(), joules };
        let link = |(link, joules)| Consumer { name: platform.link_name(link), joules };
        let hosts: Vec<_> = used.into_iter().map(host).collect();
        let links: Vec<_> = model.network.energy(model.end).map(link).collect();
        let unused_hosts_joules = unused.iter().fold(0.0, |sum, it| sum + it.1);
        let hosts_joules = hosts.iter().fold(unused_hosts_joules, |sum, it| sum + it.joules);
        let links_joules = links.iter().fold(0.0, |sum, it| sum + it.joules);
        let (joules, is_counted) =
            (hosts_joules + links_joules, hosts.len() + unused.len() + links.len() > 0);
        is_counted.then_some(Self { joules, hosts_joules, unused_hosts_joules, links_joules, hosts, links })
    }
}

impl fmt::Display for Energy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Six digits of the sum, however short the run.
        let decimals = (5.0 - self.joules.log10().floor()).clamp(0.0, 9.0) as usize;
        writeln!(f, "  energy       {:>12.decimals$} J", self.joules)?;
        write!(f, "    hosts      {:>12.decimals$} J", self.hosts_joules)?;
        if self.unused_hosts_joules > 0.0 {
            write!(f, ", of which {:.decimals$} J without ranks", self.unused_hosts_joules)?;
        }
        writeln!(f, "\n    links      {:>12.decimals$} J", self.links_joules)
    }
}
