//! Which CPUs each rank is pinned to.
//!
//! A job claims a place by binding an abstract socket name, which vanishes with the process.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use serde::{Deserialize, Serialize};
use tutti_pmi::Launch;
use tutti_settings::Settings;
use tutti_topology::{CpuSet, Level, Synthetic, Topology, first_threads_first};

/// The variable that presents a host.
pub(crate) const TOPOLOGY: &str = "TUTTI_TOPOLOGY";

/// The host that the first program's ranks are presented with, if any.
pub(crate) fn presented_host(launch: &Launch) -> tutti_error::Result<Option<Synthetic>> {
    let value = launch.programs.first().and_then(|program| program.variable(TOPOLOGY, &launch.env));
    Ok(Settings::from_lookup(|name| value.cloned().filter(|_| name == TOPOLOGY))?
        .topology
        .map(Synthetic::unpinned))
}

/// The kind of place that a rank is pinned to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Binding {
    /// One hardware thread that no other job has.
    HardwareThread,
    /// One core that no other job has.
    Core,
    /// The cores that share a level-3 cache.
    L3Cache,
    /// One NUMA node.
    Numa,
    /// One processor package.
    Socket,
}

/// The places of one job, which it holds until this is dropped.
#[derive(Default)]
pub(crate) struct Pinning {
    presented: Option<Synthetic>,
    places: Vec<CpuSet>,
    /// No other job holds a place, so ranks beyond the last start again at the first.
    wraps: bool,
    claims: Vec<UnixDatagram>,
}

impl Pinning {
    pub fn new(binding: Binding, ranks: usize, presented: Option<Synthetic>) -> io::Result<Self> {
        let (mut pinning, host) =
            (Self { presented, wraps: true, ..Self::default() }, Topology::new(presented));
        let instances = |level| host.instances(level, host.affinity());
        let level = match binding {
            Binding::HardwareThread => Level::HardwareThread,
            Binding::Core => Level::Core,
            Binding::L3Cache => Level::L3Cache,
            Binding::Numa => Level::NumaNode,
            Binding::Socket => Level::Package,
        };
        match level {
            Level::HardwareThread => {
                let threads = first_threads_first(instances(Level::Core));
                pinning.take_exclusive(threads.map(|cpu| CpuSet::from_iter([cpu])), ranks);
                pinning.places.sort_by_cached_key(|cpus| cpus.first().map(|cpu| host.sort_key(cpu)));
            }
            Level::Core => pinning.take_exclusive(instances(level), ranks),
            _ => {
                let name = |cpus| format!("{binding:?}-{}", host.common_instance(level, cpus).unwrap_or(0));
                pinning.take_shared(instances(level).map(|cpus| (name(cpus), cpus)).collect(), ranks)?;
            }
        }
        Ok(pinning)
    }

    /// Takes only places of which no other job has a CPU.
    fn take_exclusive(&mut self, places: impl Iterator<Item = CpuSet>, ranks: usize) {
        for cpus in places {
            match cpus.iter().map(|cpu| self.claim(&format!("cpu-{cpu}"))).collect::<io::Result<Vec<_>>>() {
                Ok(claims) => self.take(cpus, claims),
                Err(_) => self.wraps = false,
            }
            if self.places.len() == ranks {
                break;
            }
        }
    }

    /// Each job in a place holds a number there. The places with the lowest free numbers come first.
    fn take_shared(&mut self, mut places: Vec<(String, CpuSet)>, ranks: usize) -> io::Result<()> {
        let mut number = 0;
        while !places.is_empty() {
            for (name, cpus) in std::mem::take(&mut places) {
                if self.places.len() == ranks {
                    return Ok(());
                }
                match self.claim(&format!("{name}-{number}")) {
                    Ok(claim) => self.take(cpus, vec![claim]),
                    Err(cause) if cause.kind() == io::ErrorKind::AddrInUse => places.push((name, cpus)),
                    Err(cause) => return Err(cause),
                }
            }
            number += 1;
        }
        Ok(())
    }

    /// Jobs on a presented host compete only with those on the same one.
    fn claim(&self, name: &str) -> io::Result<UnixDatagram> {
        let host = self
            .presented
            .map(|host| format!("{:x}-", BuildHasherDefault::<DefaultHasher>::new().hash_one(host)));
        UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!(
            "tutti-{}{name}",
            host.unwrap_or_default()
        ))?)
    }

    fn take(&mut self, cpus: CpuSet, claims: Vec<UnixDatagram>) {
        self.places.push(cpus);
        self.claims.extend(claims);
    }

    /// A rank for which no place is free stays unpinned, so that the kernel can balance it.
    fn cpus(&self, rank: usize) -> Option<CpuSet> {
        self.places.get(if self.wraps { rank.checked_rem(self.places.len())? } else { rank }).copied()
    }

    /// The CPUs to tell the kernel.
    pub fn real_cpus(&self, rank: usize) -> Option<Vec<usize>> {
        self.cpus(rank).map(|cpus| Topology::new(self.presented).real_cpus(cpus))
    }

    /// What to add to a rank's [`TOPOLOGY`], since the kernel cannot tell it its presented CPUs.
    pub fn pinning_word(&self, rank: usize) -> Option<String> {
        let unpinned = || Topology::new(self.presented).affinity();
        self.presented.map(|_| Synthetic::pinning_word(self.cpus(rank).unwrap_or_else(unpinned)))
    }

    /// Such as `pinned to CPUs [0, 8]`.
    pub fn describe(&self, rank: usize) -> String {
        let pinned = |cpus: CpuSet| format!("pinned to CPUs {:?}", Vec::from_iter(cpus.iter()));
        self.cpus(rank).map_or("not pinned".to_owned(), pinned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_start_at_the_least_used_shared_place() {
        // The quota makes it a host that no other run of this test has.
        let host = format!("package:2 quota:{}", std::process::id()).parse().ok();
        let job = |ranks| Pinning::new(Binding::Socket, ranks, host).unwrap();
        let cpu = |job: &Pinning, rank| job.cpus(rank).unwrap().first().unwrap();
        let jobs = [job(1), job(1), job(1), job(3)];
        assert_eq!(jobs.each_ref().map(|job| cpu(job, 0)), [0, 1, 0, 1]);
        assert_eq!([1, 2].map(|rank| cpu(&jobs[3], rank)), [0, 1]);
    }
}
