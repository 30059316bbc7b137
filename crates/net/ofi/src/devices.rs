//! Which of a host's like devices a rank takes.

use std::fs;
use std::path::Path;

use tutti_topology::{CpuSet, Level, Topology};

/// The CPUs that a PCI device is attached next to, as the kernel tells under `/sys/bus/pci/devices`.
pub fn cpus_near(devices: &Path, address: &str) -> Option<CpuSet> {
    CpuSet::parse(fs::read_to_string(devices.join(address).join("local_cpulist")).ok()?.trim())
}

/// The index of a rank's device. `homes` has the CPUs of the host's ranks in their order, up to this one.
///
/// A rank chooses among the devices next to its CPU, else among those of its package, else among all. The ranks that
/// have the same choice take turns.
pub fn choose(devices: &[Option<CpuSet>], homes: &[u32], topology: &Topology) -> usize {
    let nearest = |&cpu: &u32| {
        let package = topology.instance(Level::Package, cpu);
        let distance = |cpus: Option<CpuSet>| match cpus {
            Some(cpus) if cpus.iter().any(|near| near == cpu) => 0,
            Some(cpus) if package.is_some() && topology.common_instance(Level::Package, cpus) == package => 1,
            _ => 2,
        };
        let distances: Vec<_> = devices.iter().copied().map(distance).collect();
        let least = distances.iter().min();
        (0..devices.len()).filter(|&index| distances.get(index) == least).collect::<Vec<_>>()
    };
    let Some((own, earlier)) = homes.split_last() else { return 0 };
    let choice = nearest(own);
    choice[earlier.iter().filter(|cpu| nearest(cpu) == choice).count() % choice.len()]
}
