//! The hardware of a host: its packages, NUMA nodes, caches, cores and hardware threads, and which of them this process may use.
//!
//! A CPU is a hardware thread, by the kernel's number. The host is the real one, of which only as much is read as a question
//! needs, or a [`Synthetic`] one that is presented in its place. This crate never knows MPI.

#![forbid(unsafe_code)]

mod affinity;
mod cpu_set;
mod order;
mod synthetic;
mod sysfs;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use affinity::{current_cpu, move_to};
pub use cpu_set::{AtomicCpuSet, CpuSet, MAX_CPUS};
use serde::{Deserialize, Serialize};
pub use synthetic::Synthetic;
use sysfs::Sysfs;
pub use sysfs::SysfsCache;

/// A kind of hardware that CPUs share. An *instance* of it goes by the number of its lowest CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Level {
    Machine,
    Package,
    NumaNode,
    L3Cache,
    L2Cache,
    L1Cache,
    Core,
    HardwareThread,
}

impl Level {
    /// From the largest to the smallest, except that some processors have several NUMA nodes in an L3 cache.
    pub const ALL: [Self; 8] = [
        Self::Machine,
        Self::Package,
        Self::NumaNode,
        Self::L3Cache,
        Self::L2Cache,
        Self::L1Cache,
        Self::Core,
        Self::HardwareThread,
    ];
}

/// A host.
#[derive(Clone, Copy)]
pub struct Topology<'a> {
    presented: Option<Synthetic>,
    sysfs: Sysfs<'a>,
}

impl<'a> Topology<'a> {
    /// The presented host, or else the real one. This reads nothing.
    pub fn new(presented: Option<Synthetic>) -> Self {
        static CACHE: SysfsCache = SysfsCache::new();
        Self::with_cache(presented, &CACHE)
    }

    /// As [`Self::new`], for processes that share what they have read.
    pub fn with_cache(presented: Option<Synthetic>, cache: &'a SysfsCache) -> Self {
        Self { presented, sysfs: Sysfs { root: Path::new("/sys/devices/system/cpu"), cache } }
    }

    /// Whether it is not the real host.
    pub fn is_presented(&self) -> bool {
        self.presented.is_some()
    }

    /// The instance that holds a CPU, if the host has that level.
    pub fn instance(&self, level: Level, cpu: u32) -> Option<u32> {
        match (level, &self.presented) {
            (Level::Machine, _) => Some(0),
            (Level::HardwareThread, _) => Some(cpu),
            (_, Some(host)) => Some(host.instance(level, cpu)),
            (_, None) => self.sysfs.instance(level, cpu),
        }
    }

    /// The one instance that holds all of `cpus`, if there is one.
    pub fn common_instance(&self, level: Level, cpus: CpuSet) -> Option<u32> {
        let first = self.instance(level, cpus.first()?)?;
        cpus.iter().all(|cpu| self.instance(level, cpu) == Some(first)).then_some(first)
    }

    /// The bytes of the cache that a CPU has at a level.
    pub fn cache_size(&self, level: Level, cpu: u32) -> Option<usize> {
        self.presented.map_or_else(|| self.sysfs.cache_size(level, cpu), |host| host.cache_size(level))
    }

    /// Those of `cpus` that are in one instance with `cpu`. Where the host does not tell, a CPU has the levels below L3 to
    /// itself, and all share the others.
    fn siblings(&self, level: Level, cpu: u32, cpus: CpuSet) -> CpuSet {
        let instance = self.instance(level, cpu);
        let is_sibling = |other| match (instance, level, self.presented) {
            (None, ..) => level <= Level::L3Cache,
            (_, Level::Machine | Level::HardwareThread, _) | (.., Some(_)) => {
                self.instance(level, other) == instance
            }
            _ => self.sysfs.cached(level, other) == instance,
        };
        cpus.iter().filter(|&other| other == cpu || is_sibling(other)).collect()
    }
}

/// Bytes, with an optional binary suffix.
fn parse_size(text: &str) -> Option<usize> {
    parse_size::Config::new().with_binary().parse_size(text).ok()?.try_into().ok()
}
