//! Presented hosts, the same hosts as trees of files, and the real one.

use std::fs;

use tempfile::TempDir;

use super::*;

fn presented(description: &str) -> Topology<'static> {
    Topology::new(Some(description.parse().unwrap()))
}

fn chosen(host: &Topology, count: usize, near: u32) -> Vec<u32> {
    host.choose(host.affinity(), count, near)
}

/// Writes the files by which Linux would describe a host.
fn sysfs_of(host: &Topology) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for cpu in host.affinity().iter() {
        let list = |level| host.siblings(level, cpu, host.affinity()).to_string();
        for (file, text) in [
            ("topology/core_siblings_list", list(Level::Package)),
            ("topology/thread_siblings_list", list(Level::Core)),
            ("node7/cpulist", list(Level::NumaNode)),
            ("cache/index2/shared_cpu_list", list(Level::L3Cache)),
            ("cache/index2/level", "3".into()),
            ("cache/index2/size", "16384K".into()),
        ] {
            let path = root.path().join(format!("cpu{cpu}/{file}"));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text + "\n").unwrap();
        }
    }
    root
}

fn real<'a>(root: &'a TempDir, cache: &'a SysfsCache) -> Topology<'a> {
    Topology { presented: None, sysfs: Sysfs { root: root.path(), cache } }
}

#[test]
fn whole_cores_come_first_and_neighbors_share_a_cache() {
    let host = presented("package:2 l3:2 core:2 pu:2");
    assert_eq!(chosen(&host, 8, 13), [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(chosen(&host, 11, 0), [0, 8, 1, 9, 2, 10, 3, 4, 5, 6, 7]);
    assert_eq!(chosen(&host, 99, 5).len(), 16);
    assert_eq!(chosen(&presented("core:4 pu:2 cpus:1-2,5,7"), 3, 0), [1, 2, 7]);
}

#[test]
fn a_few_cpus_lie_in_the_smallest_instance_that_holds_them() {
    let host = presented("package:2 l3:2 core:4 pu:2");
    assert_eq!(chosen(&host, 2, 5), [5, 6]);
    assert_eq!(chosen(&host, 4, 23), [4, 5, 6, 7]);
    assert_eq!(chosen(&host, 8, 14), [8, 9, 10, 11, 12, 13, 14, 15]);
}

#[test]
fn levels_that_are_left_out_follow_their_neighbors() {
    let counts = |description| {
        let host = presented(description);
        Level::ALL.map(|level| host.instances(level, host.affinity()).count())
    };
    assert_eq!(counts("core:16")[..4], [1, 1, 1, 1]);
    assert_eq!(counts("Package:2 L3:4 core:2 pu:2")[..4], [1, 2, 2, 8]);
    assert_eq!(counts("package:2 l3:1 numa:2 core:3 pu:2"), [1, 2, 4, 2, 12, 12, 12, 24]);
    assert_eq!(counts("l2:2 core:4"), [1, 1, 1, 1, 2, 8, 8, 8]);
    let host = presented("l3:2(size=96M) core:4 quota:3");
    assert_eq!(
        [Level::L2Cache, Level::L3Cache].map(|it| host.cache_size(it, 0)),
        [Some(1 << 20), Some(96 << 20)]
    );
    assert_eq!(host.quota(), Some(3));
}

#[test]
fn bad_descriptions_are_told_what_is_right() {
    for (descriptions, advice) in [
        (&["16", "cores:16"][..], "counts of package"),
        (&["core:0", "core:", "core:-1", "core:2 quota:0"], "whole numbers"),
        (&["core:2 package:2", "core:2 core:2", "numa:2 l3:2 numa:2"], "in the order"),
        (&["core:1025", "package:65536 core:65536"], "at most 1024"),
        (&["core:2(size=1M)", "l3:2(size=lots)", "l2:2(size=1M", "l3:1(size=0)"], "sizes from"),
        (&["core:4 cpus:4", "core:4 cpus:", "core:4 cpus:3-1", "cpus:0-4000000000"], "cpus: lists"),
    ] {
        for description in descriptions {
            assert!(description.parse::<Synthetic>().unwrap_err().contains(advice), "{description}");
        }
    }
}

#[test]
fn sysfs_gives_the_host_that_it_describes() {
    for description in ["package:2 numa:2 l3:2 core:2 pu:2", "package:2 l3:1 numa:2 core:3"] {
        let model = presented(description);
        let (root, cache, cpus) = (sysfs_of(&model), SysfsCache::new(), model.affinity());
        let host = real(&root, &cache);
        for (count, near) in [(3, 7), (7, 11), (12, 0), (20, 3)] {
            assert_eq!(host.choose(cpus, count, near), chosen(&model, count, near));
        }
        assert!(host.instances(Level::L3Cache, cpus).eq(model.instances(Level::L3Cache, cpus)));
        assert_eq!([Level::L2Cache, Level::L3Cache].map(|it| host.cache_size(it, 1)), [None, Some(16 << 20)]);
    }
}

#[test]
fn only_the_chosen_cpus_are_read_and_only_once() {
    let model = presented("package:2 l3:4 core:4 pu:2");
    let (root, cache, cpus) = (sysfs_of(&model), SysfsCache::new(), model.affinity());
    assert_eq!(real(&root, &cache).choose(cpus, 2, 9), [9, 10]);
    let read =
        |level| cpus.iter().filter(|&cpu| real(&root, &cache).sysfs.cached(level, cpu).is_some()).count();
    assert_eq!([Level::Package, Level::L3Cache, Level::Core].map(read), [32, 8, 4]);
    assert_eq!(real(&tempfile::tempdir().unwrap(), &cache).instance(Level::L3Cache, 43), Some(8));
}

#[test]
fn without_sysfs_each_cpu_is_a_core() {
    let (root, cache, cpus) = (tempfile::tempdir().unwrap(), SysfsCache::new(), (0..6).collect());
    let host = real(&root, &cache);
    assert_eq!(host.choose(cpus, 3, 2), [2, 3, 4]);
    assert_eq!([Level::Package, Level::Core].map(|level| host.instances(level, cpus).count()), [1, 6]);
    assert_eq!(host.common_instance(Level::Package, cpus), None);
}

#[test]
fn a_move_leaves_the_affinity_as_it_was() {
    let host = Topology::new(None);
    let cpus = host.affinity();
    assert_eq!(CpuSet::from_iter(host.choose(cpus, usize::MAX, host.free_cpu())), cpus);
    let presented = presented("core:1024");
    let real = presented.real_cpus(presented.affinity());
    assert_eq!(CpuSet::from_iter(real.iter().map(|&cpu| cpu as u32)), cpus);
    real.into_iter().take(3).for_each(move_to);
    assert_eq!(host.affinity(), cpus);
}
