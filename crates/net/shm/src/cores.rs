//! How many CPUs a job's ranks have between them, and what they have read of their host.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tutti_topology::{AtomicCpuSet, MAX_CPUS, SysfsCache, Topology, current_cpu};

use crate::home::HostEntry;

#[repr(C)]
pub struct Cores {
    /// The union of the ranks' affinities, so that ranks pinned to a core each do not look oversubscribed.
    allowed: AtomicCpuSet,
    /// The launcher's affinity, which stands for those of ranks that have not come.
    pub launchers: AtomicCpuSet,
    /// The cgroup's quota in CPUs, or 0 if it is not the limit.
    quota: AtomicU32,
    pub homes: HostEntry,
    /// The rank that has last offered each real CPU to others.
    last_to_yield: [AtomicU32; MAX_CPUS as usize],
    /// Shared, so that a rank does not read the files that another has read.
    pub sysfs: SysfsCache,
}

impl Cores {
    /// Adds the caller's CPUs.
    pub fn contribute(&self, topology: &Topology) {
        self.allowed.add(topology.affinity());
        self.launchers.add(topology.parents_affinity());
        self.quota.fetch_max(topology.quota().unwrap_or(0), Relaxed);
    }

    /// Adds the CPUs of the ranks that have not come.
    pub fn contribute_for_absent(&self) {
        self.allowed.add(self.launchers.load());
    }

    /// Yields, and tells whether another rank has waited on this CPU meanwhile.
    pub fn yield_finds_another(&self, rank: u32) -> bool {
        let cpu = current_cpu();
        let last = &self.last_to_yield[cpu % MAX_CPUS as usize];
        if last.load(Relaxed) != rank {
            last.store(rank, Relaxed);
        }
        std::thread::yield_now();
        last.load(Relaxed) != rank && current_cpu() == cpu
    }

    /// The count, once every rank has contributed.
    pub fn count(&self) -> u32 {
        match self.quota.load(Relaxed) {
            0 => self.allowed.load().count(),
            quota => quota,
        }
    }
}
