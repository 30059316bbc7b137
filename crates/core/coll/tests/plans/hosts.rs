//! Across hosts, results and reduction trees are those of one host, and little crosses between them.

use tutti_coll::{Domains, Party, Step};

use crate::cost::plan_of;
use crate::memory::mix;
use crate::model::{Case, Kind, Kind::*};
use crate::results::{BLOCKS, VECTORS, with_flags};

const MIB: usize = 1 << 20;

pub fn blocks(hosts: usize, each: usize) -> Vec<usize> {
    (0..hosts * each).map(|rank| rank / each).collect()
}

fn round_robin(hosts: usize, each: usize) -> Vec<usize> {
    (0..hosts * each).map(|rank| rank % hosts).collect()
}

/// Every way to place up to five ranks; then blocks, round robin, uneven blocks and chance.
pub fn placements() -> impl Iterator<Item = Vec<usize>> {
    let mut all = vec![vec![0]];
    for index in 0.. {
        let Some(shorter) = all.get(index).filter(|hosts| hosts.len() < 5).cloned() else { break };
        let used = shorter.iter().max().unwrap() + 1;
        all.extend((0..=used).map(|host| [&shorter[..], &[host]].concat()));
    }
    let larger = (6..=40).chain([64, 67, 96]).flat_map(|size: usize| {
        let chance = move |rank: usize| mix(size as u64, rank as u64) as usize % (2 + size % 11);
        let mut uneven: Vec<_> = (0..size).map(chance).collect();
        uneven.sort();
        let (blocks, dealt) =
            ((0..size).map(|rank| rank / (2 + size % 9)), (0..size).map(|rank| rank % (2 + size % 5)));
        [blocks.collect(), dealt.collect(), uneven, (0..size).map(chance).collect()]
    });
    all.into_iter().chain(larger)
}

pub fn placed(kind: Kind, hosts: &[usize], count: usize) -> Case {
    Case { hosts: [Domains::new(hosts), None], ..Case::new(kind, hosts.len(), count) }
}

/// Runs each length on each placement, while flags and roots take turns.
fn sweep(kind: Kind, varied: bool, lengths: &[(usize, usize)]) {
    for (turn, hosts) in (0..).zip(placements()) {
        for (index, &(count, unit)) in (0..).zip(lengths) {
            for any_order in [0, 8].into_iter().take(if matches!(kind, Reduce | Allreduce | ReduceScatter) {
                2
            } else {
                1
            }) {
                let chance = mix(turn, index + any_order) as usize;
                let case = with_flags(&placed(kind, &hosts, count), chance % 8 + any_order as usize);
                Case { varied, unit, root: chance / 8 % hosts.len(), ..case }.verify();
            }
        }
    }
}

#[test]
fn vectors_have_the_bits_of_one_host() {
    for kind in [Bcast, Reduce, Allreduce] {
        sweep(kind, false, VECTORS);
    }
    sweep(Scan, false, &[(1, 8)]);
}

#[test]
fn blocks_reach_their_ranks() {
    for kind in [Gather, Scatter, Allgather, Alltoall, ReduceScatter] {
        sweep(kind, false, BLOCKS);
        sweep(kind, true, &BLOCKS[1..]);
    }
}

#[test]
fn barriers_hold_all_hosts() {
    placements().for_each(|hosts| placed(Barrier, &hosts, 0).verify());
}

#[test]
fn each_group_of_an_intercommunicator_has_its_own_placement() {
    let all: Vec<_> = placements().filter(|hosts| hosts.len() < 20).collect();
    for (turn, first) in all.iter().enumerate() {
        let second = &all[turn * 7 % all.len()];
        let case = |kind, count| Case {
            second: second.len(),
            hosts: [Domains::new(first), Domains::new(second)],
            root: turn % first.len(),
            ..with_flags(&Case::new(kind, first.len(), count), 2 * turn)
        };
        case(Barrier, 0).verify();
        for kind in [Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Allreduce, ReduceScatter] {
            let varied = turn % 3 == 0 && !matches!(kind, Bcast | Reduce | Allreduce);
            [1, 20_001].into_iter().for_each(|count| Case { varied, ..case(kind, count) }.verify());
        }
    }
}

/// The sender and length of each message between hosts.
fn crossings(case: &Case, hosts: &[usize]) -> Vec<(usize, usize)> {
    let of_rank = |rank: usize| {
        plan_of(case, rank).steps.into_iter().filter_map(move |step| match step {
            Step::Send { to: Party::Local(to), data } if hosts[to as usize] != hosts[rank] => {
                Some((rank, data.len))
            }
            _ => None,
        })
    };
    (0..hosts.len()).flat_map(of_rank).collect()
}

#[test]
fn short_messages_between_hosts_do_not_grow_with_the_ranks_on_each() {
    for hosts in placements().filter(|hosts| hosts.len() > 5) {
        let count = (0..hosts.len()).filter(|&rank| !hosts[..rank].contains(&hosts[rank])).count();
        let log = count.next_power_of_two().ilog2() as usize;
        for kind in [Barrier, Bcast, Gather, Scatter, Reduce, Allreduce, ReduceScatter, Allgather, Alltoall] {
            let most = match kind {
                Bcast | Gather | Scatter | Reduce => count - 1,
                // A bundle that wraps round the end of the vector is two messages.
                Allgather => (count + 1) * log + count,
                Alltoall => count * (count - 1),
                _ => count * log,
            };
            let case = Case { root: hosts.len() / 3, ..placed(kind, &hosts, 1) };
            let messages = crossings(&case, &hosts).len();
            assert!(messages <= most, "{kind:?} on {hosts:?} sends {messages}");
        }
    }
}

#[test]
fn long_data_enters_each_host_once() {
    for hosts in placements().filter(|hosts| hosts.len() > 5) {
        let others = (1..hosts.len()).filter(|&rank| !hosts[..rank].contains(&hosts[rank])).count();
        for (kind, blocks) in [(Bcast, 1), (Allgather, hosts.len())] {
            let case = Case { root: hosts.len() / 3, ..placed(kind, &hosts, MIB / 8) };
            let bytes: usize = crossings(&case, &hosts).iter().map(|(_, len)| len).sum();
            assert_eq!(bytes, others * blocks * MIB, "{kind:?} on {hosts:?}");
        }
    }
}

/// The fewest partial results that must cross between hosts to evaluate the reduction tree, and the hosts on
/// which it can then end. This is Fitch's algorithm.
fn fewest_crossings(hosts: &[usize]) -> (usize, u64) {
    if let [host] = hosts {
        return (0, 1 << host);
    }
    let (left, right) = hosts.split_at(hosts.len().next_power_of_two() / 2);
    let ((in_left, left), (in_right, right)) = (fewest_crossings(left), fewest_crossings(right));
    if left & right != 0 {
        (in_left + in_right, left & right)
    } else {
        (in_left + in_right + 1, left | right)
    }
}

#[test]
fn long_reductions_send_little_more_than_their_tree_demands() {
    for (count, each) in [(2, 2), (2, 6), (3, 4), (4, 8), (5, 7), (8, 12), (16, 16), (6, 48)] {
        let (blocks, dealt) = (blocks(count, each), round_robin(count, each));
        for kind in [Reduce, ReduceScatter, Allreduce] {
            let elements = if kind == ReduceScatter { MIB / 8 / blocks.len() } else { MIB / 8 };
            for (hosts, any_order) in [(&blocks, false), (&dealt, false), (&dealt, true)] {
                let partials = fewest_crossings(if any_order { &blocks } else { hosts }).0;
                let least = MIB * (partials + if kind == Allreduce { count - 1 } else { 0 });
                let case = Case { any_order, ..placed(kind, hosts, elements) };
                let bytes: usize = crossings(&case, hosts).iter().map(|(_, len)| len).sum();
                assert!(bytes <= 2 * least, "{kind:?} on {hosts:?} sends {bytes} in place of {least}");
            }
        }
    }
}

#[test]
fn long_data_does_not_pass_through_one_rank() {
    let hosts = blocks(2, 4);
    for kind in [Bcast, Reduce, Allreduce, Allgather] {
        let crossings = crossings(&placed(kind, &hosts, MIB / 8), &hosts);
        let sent_by = |rank| crossings.iter().filter(|it| it.0 == rank).map(|it| it.1).sum::<usize>();
        assert!((1..4).all(|rank| sent_by(rank) == sent_by(0)) && sent_by(0) > 0, "{kind:?}: {crossings:?}");
    }
}

#[test]
fn a_hundred_thousand_ranks_take_logarithmic_steps() {
    let hosts = blocks(2084, 48);
    for kind in [Barrier, Bcast, Gather, Scatter, Allgather, Reduce, Allreduce] {
        let case = placed(kind, &hosts, 1);
        for rank in [0, 48, 50_000, hosts.len() - 48] {
            let steps = plan_of(&case, rank).steps.len();
            assert!(steps <= 200, "rank {rank} has {steps} steps in {kind:?}");
        }
    }
}
