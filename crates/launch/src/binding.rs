//! Which CPUs each rank is pinned to.
//!
//! A job claims a CPU by binding an abstract socket name, which vanishes with the process.

use std::collections::BTreeMap;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::{fs, io};

use rustix::thread::{CpuSet, sched_getaffinity};

/// The kind of place that a rank is pinned to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    places: Vec<CpuSet>,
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
        let mut places: Vec<_> = places.into_values().collect();
        places.sort();

        let mut placement = Self { wraps: true, ..Self::default() };
        for cpus in places {
            if placement.places.len() == ranks {
                break;
            }
            if matches!(binding, Binding::HardwareThread | Binding::Core) {
                let Ok(claims) = cpus.iter().map(claim).collect::<io::Result<Vec<_>>>() else {
                    placement.wraps = false;
                    continue;
                };
                placement.claims.extend(claims);
            }
            let mut set = CpuSet::new();
            cpus.into_iter().for_each(|cpu| set.set(cpu));
            placement.places.push(set);
        }
        Ok(placement)
    }

    /// A rank for which no place is free stays unpinned, so that the kernel can balance it.
    pub fn cpus(&self, rank: usize) -> Option<&CpuSet> {
        self.places.get(if self.wraps { rank.checked_rem(self.places.len())? } else { rank })
    }
}

fn claim(cpu: &usize) -> io::Result<UnixDatagram> {
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("tutti-cpu-{cpu}"))?)
}
