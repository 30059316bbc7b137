//! Telling hardware, and choosing among a host's devices.

use std::fs;

use tutti_topology::{CpuSet, Topology};

use crate::devices::{choose, cpus_near};
use crate::provider::is_hardware;

#[test]
fn hardware_is_told_from_its_emulations() {
    for (provider, fabric, device, is_right) in [
        ("verbs;ofi_rxm", "IB-0xfe80000000000000", "mlx5_0", true),
        ("verbs;ofi_rxm", "IB-0xfe80000000000000", "rxe0", false),
        ("psm3", "RoCE-10.1.0.0/16", "irdma0", true),
        ("psm3", "autoselect_one:TCP-10.1.0.0/16;TCP-10.2.0.0/16", "autoselect_one:eth0;eth1", false),
        ("opx", "opx", "opx", true),
        ("ucx", "ucx", "ucx", true),
        ("tcp", "10.1.0.0/16", "ib0", false),
    ] {
        assert_eq!(is_hardware(provider, fabric, device), is_right, "{provider} on {device}");
    }
}

#[test]
fn ranks_take_turns_at_the_nearest_devices() {
    let topology = Topology::new(Some("package:2 numa:2 core:4".parse().unwrap()));
    let spread = |near: &[&str], homes: &[u32]| -> Vec<usize> {
        let devices: Vec<_> =
            near.iter().map(|list| CpuSet::parse(list).filter(|_| !list.is_empty())).collect();
        (1..=homes.len()).map(|ranks| choose(&devices, &homes[..ranks], &topology)).collect()
    };
    assert_eq!(spread(&["4-7", "0-3", "12-15", "8-11"], &[0, 1, 4, 8, 15]), [1, 1, 0, 3, 2]);
    // The ranks alternate between the packages, which have two devices each.
    assert_eq!(spread(&["0-7", "0-7", "8-15", "8-15"], &[0, 8, 1, 9, 2]), [0, 2, 1, 3, 0]);
    // Two NUMA nodes have no device of their own.
    assert_eq!(spread(&["0-3", "8-11"], &[4, 5, 12, 13]), [0, 0, 1, 1]);
    assert_eq!(spread(&["", ""], &[0, 1, 2]), [0, 1, 0]);
}

#[test]
fn the_kernel_tells_the_cpus_near_a_device() {
    let devices = tempfile::tempdir().unwrap();
    fs::create_dir(devices.path().join("0000:c1:00.0")).unwrap();
    fs::write(devices.path().join("0000:c1:00.0/local_cpulist"), "2-3,66\n").unwrap();
    assert_eq!(Vec::from_iter(cpus_near(devices.path(), "0000:c1:00.0").unwrap().iter()), [2, 3, 66]);
    assert!(cpus_near(devices.path(), "0000:c2:00.0").is_none());
}
