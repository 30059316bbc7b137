//! Which CPUs each rank is pinned to.
//!
//! A job claims a place by binding an abstract socket name, which vanishes with the process.

use std::collections::BTreeMap;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::{fs, io};

use rustix::thread::{CpuSet, sched_getaffinity};
use serde::{Deserialize, Serialize};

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

impl Binding {
    /// Equal for the CPUs of one place.
    fn place_of(self, cpu: usize) -> Option<String> {
        let directory = format!("/sys/devices/system/cpu/cpu{cpu}");
        let read = |file| fs::read_to_string(format!("{directory}/{file}")).ok();
        match self {
            Self::HardwareThread => Some(cpu.to_string()),
            Self::Core => read("topology/thread_siblings_list").or(Some(cpu.to_string())),
            Self::L3Cache => read("cache/index3/shared_cpu_list"),
            Self::Socket => read("topology/physical_package_id"),
            Self::Numa => {
                let mut names = fs::read_dir(&directory)
                    .ok()?
                    .flatten()
                    .flat_map(|entry| entry.file_name().into_string());
                names.find(|name| name.starts_with("node"))
            }
        }
    }
}

/// The places of one job, which it holds until this is dropped.
#[derive(Default)]
pub(crate) struct Placement {
    places: Vec<Vec<usize>>,
    /// No other job holds a place, so ranks beyond the last start again at the first.
    wraps: bool,
    claims: Vec<UnixDatagram>,
}

impl Placement {
    pub fn new(binding: Binding, ranks: usize) -> io::Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let mut places = BTreeMap::<_, Vec<usize>>::new();
        for cpu in (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)) {
            places.entry(binding.place_of(cpu)).or_default().push(cpu);
        }
        let mut places: Vec<_> = places.into_iter().collect();
        places.sort_by_key(|(_, cpus)| cpus[0]);
        if matches!(binding, Binding::HardwareThread | Binding::Core) {
            return Ok(Self::exclusive(places.into_iter().map(|(_, cpus)| cpus), ranks));
        }
        let named =
            |(id, cpus): (Option<String>, _)| (format!("{binding:?}-{:.60}", id.unwrap_or_default()), cpus);
        Self::shared(places.into_iter().map(named).collect(), ranks)
    }

    /// Takes only places of which no other job has a CPU.
    fn exclusive(places: impl Iterator<Item = Vec<usize>>, ranks: usize) -> Self {
        let mut placement = Self { wraps: true, ..Self::default() };
        for cpus in places {
            if placement.places.len() == ranks {
                break;
            }
            match cpus.iter().map(|cpu| claim(&format!("cpu-{cpu}"))).collect::<io::Result<Vec<_>>>() {
                Ok(claims) => placement.take(&cpus, claims),
                Err(_) => placement.wraps = false,
            }
        }
        placement
    }

    /// Each job in a place holds a numbered seat there. The places with the lowest free seats come first.
    fn shared(mut places: Vec<(String, Vec<usize>)>, ranks: usize) -> io::Result<Self> {
        let mut placement = Self { wraps: true, ..Self::default() };
        let mut seat = 0;
        while !places.is_empty() {
            for (name, cpus) in std::mem::take(&mut places) {
                if placement.places.len() == ranks {
                    return Ok(placement);
                }
                match claim(&format!("{name}-{seat}")) {
                    Ok(claim) => placement.take(&cpus, vec![claim]),
                    Err(cause) if cause.kind() == io::ErrorKind::AddrInUse => places.push((name, cpus)),
                    Err(cause) => return Err(cause),
                }
            }
            seat += 1;
        }
        Ok(placement)
    }

    fn take(&mut self, cpus: &[usize], claims: Vec<UnixDatagram>) {
        self.places.push(cpus.to_vec());
        self.claims.extend(claims);
    }

    /// Such as `pinned to CPUs [0, 8]`.
    pub fn describe(&self, rank: usize) -> String {
        self.cpus(rank).map_or("not pinned".to_owned(), |cpus| format!("pinned to CPUs {cpus:?}"))
    }

    /// A rank for which no place is free stays unpinned, so that the kernel can balance it.
    pub fn cpus(&self, rank: usize) -> Option<&[usize]> {
        self.places
            .get(if self.wraps { rank.checked_rem(self.places.len())? } else { rank })
            .map(Vec::as_slice)
    }
}

fn claim(name: &str) -> io::Result<UnixDatagram> {
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("tutti-{name}"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_start_at_the_least_used_shared_place() {
        let places = [0, 1].map(|cpu| (format!("test-{}-{cpu}", std::process::id()), vec![cpu]));
        let job = |ranks| Placement::shared(places.to_vec(), ranks).unwrap();
        let cpu = |job: &Placement, rank| job.cpus(rank).unwrap()[0];
        let jobs = [job(1), job(1), job(1), job(3)];
        assert_eq!(jobs.each_ref().map(|job| cpu(job, 0)), [0, 1, 0, 1]);
        assert_eq!([1, 2].map(|rank| cpu(&jobs[3], rank)), [0, 1]);
    }
}
