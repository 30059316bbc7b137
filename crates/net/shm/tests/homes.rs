//! The homes of ranks that attach to one segment, on presented hosts.

use std::os::fd::OwnedFd;

use tutti_shm::{Config, Home, SharedMemory};
use tutti_transport::Peer;

/// The ranks of a job that are on this host.
struct Job {
    ranks: u32,
    local_ranks: Vec<u32>,
    segment: Option<OwnedFd>,
}

impl Job {
    fn of(ranks: u32) -> Self {
        Self { ranks, local_ranks: (0..ranks).collect(), segment: None }
    }

    fn attach(&mut self, rank: u32, host: &str) -> SharedMemory {
        let config = Config {
            rank,
            ranks: self.ranks,
            host: 0,
            local_ranks: self.local_ranks.clone(),
            topology: Some(host.parse().unwrap()),
            has_own_network: || false,
            abort: |message| panic!("{message}"),
            is_fault_tolerant: false,
            single_copy: false,
            single_copy_from: None,
            transport: 0,
        };
        let attached = SharedMemory::attach(config, |offer| {
            let first = self.segment.get_or_insert_with(|| offer.try_clone_to_owned().unwrap());
            Ok((first.try_clone().ok(), 0))
        });
        attached.unwrap()
    }

    fn attach_all(mut self, host: impl Fn(u32) -> String) -> Vec<SharedMemory> {
        self.local_ranks.clone().into_iter().map(|rank| self.attach(rank, &host(rank))).collect()
    }
}

/// One field of each rank's home, on which all must agree.
fn homes(ranks: &[SharedMemory], field: fn(Home) -> u32) -> Vec<u32> {
    let home = |of: &SharedMemory| {
        let mut answers = ranks.iter().rev().map(|asker| asker.home_of(Peer(of.id().rank)).unwrap());
        let first = answers.next().unwrap();
        assert!(answers.all(|other| other == first));
        field(first)
    };
    ranks.iter().map(home).collect()
}

#[test]
fn neighbors_share_a_cache() {
    let ranks = Job::of(7).attach_all(|_| "package:2 l3:2(size=8M) core:2 pu:2".into());
    assert_eq!(homes(&ranks, |it| it.l3_cache), [0, 0, 2, 2, 4, 4, 6]);
    let last = Home { cpu: 6, l3_cache: 6, numa_node: 4, package: 4, l2_size: 1 << 20, l3_size: 8 << 20 };
    assert_eq!(ranks[0].home_of(Peer(6)), Some(last));
    assert!(!ranks[0].is_oversubscribed());
}

#[test]
fn neighbors_share_a_cpu_if_the_affinity_or_quota_is_too_small() {
    for (host, cpus) in [("core:8 cpus:2,7", [2, 2, 7, 7]), ("core:8 quota:2", [0, 0, 1, 1])] {
        let ranks = Job::of(4).attach_all(|_| host.into());
        assert_eq!(homes(&ranks, |it| it.cpu), cpus);
        assert!(ranks[0].is_oversubscribed());
    }
}

#[test]
fn pinned_ranks_share_out_their_own_cpus() {
    let pinned = |package: u32| format!("package:2 core:2 pinned:{}-{}", 2 * package, 2 * package + 1);
    assert_eq!(homes(&Job::of(4).attach_all(|rank| pinned(rank % 2)), |it| it.cpu), [0, 2, 1, 3]);
    assert_eq!(homes(&Job::of(4).attach_all(|rank| pinned(1 - rank / 2)), |it| it.cpu), [2, 3, 0, 1]);
}

#[test]
fn a_late_rank_keeps_the_home_that_another_has_been_told() {
    let mut job = Job::of(3);
    let early = job.attach(2, "core:4");
    assert_eq!(early.home_of(Peer(1)).unwrap().cpu, 1);
    let ranks = [job.attach(0, "core:4 pinned:3"), job.attach(1, "core:4 pinned:0"), early];
    assert_eq!(homes(&ranks, |it| it.cpu), [3, 1, 2]);
}

#[test]
fn only_local_ranks_have_homes() {
    let ranks = Job { local_ranks: vec![1, 3], ..Job::of(4) }.attach_all(|_| "core:4".into());
    assert_eq!(homes(&ranks, |it| it.cpu), [0, 1]);
    assert_eq!([0, 2, 4].map(|peer| ranks[0].home_of(Peer(peer))), [None; 3]);
}
