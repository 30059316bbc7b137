//! In shared slots, results and reduction trees are those of messages, and little moves between caches.

use tutti_coll::{Domains, Plan, SlotTransfer, Step};

use crate::cost::plan_of;
use crate::hosts::{blocks, placed, placements};
use crate::memory::mix;
use crate::model::{Case, Kind, Kind::*};
use crate::results::{BLOCKS, VECTORS, with_flags};

const MIB: usize = 1 << 20;
const KINDS: [Kind; 11] =
    [Barrier, Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Allreduce, ReduceScatter, Scan, Exscan];

/// Hosts, by their cores and by the cores of a package, a NUMA node and an L3 cache.
const LARGE_HOSTS: [(usize, [u32; 3]); 6] = [
    (64, [64, 64, 8]),
    (64, [32, 32, 32]),
    (96, [48, 24, 6]),
    (112, [56, 14, 56]),
    (144, [72, 72, 72]),
    (256, [128, 32, 8]),
];

/// Runs each collective at each length, while the flags and the root follow from `turn`.
fn sweep(turn: usize, case: &Case) {
    for kind in KINDS.into_iter().filter(|kind| case.second == 0 || !matches!(kind, Scan | Exscan)) {
        let has_blocks = matches!(kind, Gather | Scatter | Allgather | Alltoall | ReduceScatter);
        let lengths = if has_blocks { &BLOCKS[..if case.size > 40 { 3 } else { 4 }] } else { VECTORS };
        for (index, &(count, unit)) in (0..).zip(lengths).take(if kind == Barrier { 1 } else { 9 }) {
            let chance = mix(mix(turn as u64, kind as u64), index) as usize;
            let (varied, root) = (has_blocks && chance & 16 != 0, chance / 32 % case.size);
            Case { kind, count, unit, varied, root, ..with_flags(case, chance) }.verify();
        }
    }
}

#[test]
fn any_number_of_ranks_on_one_host() {
    for (turn, size) in (1..=9).cycle().take(180).chain(10..=40).enumerate() {
        sweep(turn, &Case { slots: Some([64; 3]), ..Case::new(Barrier, size, 0) });
    }
}

#[test]
fn large_hosts_whole_and_in_part() {
    for (turn, (cores, sizes)) in LARGE_HOSTS.into_iter().enumerate() {
        for size in [cores, cores * 2 / 3 + 1] {
            sweep(turn + size, &Case { slots: Some(sizes), ..Case::new(Barrier, size, 0) });
        }
    }
}

#[test]
fn the_inner_level_of_several_hosts() {
    let regular = [(2, 2), (3, 4), (2, 8), (5, 2), (2, 40), (2, 64)].map(|(hosts, each)| blocks(hosts, each));
    for (turn, hosts) in placements()
        .filter(|it| it.len() < 30)
        .chain(regular.into_iter().flat_map(|it| [it.clone(), it]))
        .enumerate()
    {
        let host_without_slots = (turn % 2 == 0).then_some(1);
        sweep(turn, &Case { slots: Some([64, 24, 6]), host_without_slots, ..placed(Barrier, &hosts, 0) });
    }
}

#[test]
fn each_group_of_an_intercommunicator() {
    for (turn, (size, second)) in
        [(1, 3), (2, 2), (3, 12), (12, 5), (40, 10), (9, 35)].into_iter().enumerate()
    {
        let case = Case { second, slots: Some([64, 64, 8]), ..Case::new(Barrier, size, 0) };
        sweep(turn, &case);
        sweep(turn, &Case { hosts: [Domains::new((0..size).map(|rank| rank / 4)), None], ..case });
    }
}

/// What a rank's plan costs.
#[derive(Debug, Default, PartialEq)]
struct Cost {
    /// How often it waits for other ranks.
    rounds: usize,
    /// The bytes that it copies into slots.
    written: usize,
    /// Each rank that it reads from, with the bytes.
    read: Vec<(u32, usize)>,
    messages: usize,
}

impl Cost {
    fn of(case: &Case, rank: usize) -> Self {
        let (plan, mut cost): (Plan, Self) = (plan_of(case, rank), Self::default());
        let pieces = |it: SlotTransfer| {
            let others = plan.parts_of(&it).iter().filter(|part| part.rank as usize != rank);
            others.map(move |part| (part.rank, it.piece.of(part.block).len))
        };
        for &step in &plan.steps {
            match step {
                Step::Publish(to) => {
                    let copies = to.index.map_or(1, |_| usize::MAX);
                    cost.written += pieces(to).take(copies).map(|(_, len)| len).sum::<usize>();
                }
                Step::Collect(from) | Step::CollectReduce { from, .. } => {
                    cost.rounds += 1;
                    cost.read.extend(pieces(from));
                }
                Step::Send { .. } | Step::Receive { .. } | Step::ReceiveReduce { .. } => cost.messages += 1,
                _ => {}
            }
        }
        cost
    }

    fn bytes_read(&self, is_counted: impl Fn(u32) -> bool) -> usize {
        self.read.iter().filter(|&&(writer, _)| is_counted(writer)).map(|(_, len)| len).sum()
    }
}

fn on_host(kind: Kind, size: usize, bytes: usize, sizes: [u32; 3]) -> Case {
    Case { slots: Some(sizes), fusable: true, ..Case::new(kind, size, bytes / 8) }
}

#[test]
fn sixteen_ranks_make_the_fewest_rounds_and_copies() {
    // The bytes of a block, and the most that any rank has of rounds, of blocks written and of blocks read.
    for (kind, bytes, rounds, written, read) in [
        (Barrier, 0, 1, 0.0, 0.0),
        (Bcast, 8, 1, 1.0, 1.0),
        (Bcast, 16 * MIB, 128, 1.0, 1.0),
        (Scatter, 8, 1, 15.0, 1.0),
        (Reduce, 8, 1, 1.0, 15.0),
        (Reduce, MIB, 4, 1.0, 1.875),
        (Allreduce, 8, 1, 1.0, 15.0),
        (Allreduce, 1 << 10, 2, 1.0, 1.875),
        (Allreduce, MIB, 4, 1.0, 1.875),
        (Scan, 8, 1, 1.0, 15.0),
        (ReduceScatter, 8, 1, 15.0, 15.0),
        (ReduceScatter, 32 << 10, 1, 15.0, 15.0),
        (Allgather, 8, 1, 1.0, 15.0),
        (Allgather, MIB, 8, 1.0, 15.0),
        (Alltoall, 8, 1, 15.0, 15.0),
        (Alltoall, MIB, 32, 15.0, 15.0),
    ] {
        let costs: Vec<_> = (0..16).map(|rank| Cost::of(&on_host(kind, 16, bytes, [16; 3]), rank)).collect();
        let most = |of: fn(&Cost) -> usize| costs.iter().map(of).max().unwrap();
        let blocks = |len: usize| len as f64 / bytes.max(1) as f64;
        assert_eq!(
            (most(|it| it.rounds), blocks(most(|it| it.written)), blocks(most(|it| it.bytes_read(|_| true)))),
            (rounds, written, read),
            "{kind:?} of {bytes} bytes"
        );
        assert_eq!(most(|it| it.messages), 0);
    }
}

#[test]
fn short_collectives_on_a_large_host_read_few_lines_of_other_caches() {
    for (cores, sizes) in LARGE_HOSTS {
        for kind in [Barrier, Bcast, Reduce, Allreduce, Allgather] {
            let case = on_host(kind, cores, 8, sizes);
            let mut crossings = 0;
            for rank in 0..cores {
                let cost = Cost::of(&case, rank);
                assert!(
                    cost.rounds <= 5 && cost.read.len() + cost.messages <= 48,
                    "{kind:?} on {sizes:?}: {cost:?}"
                );
                let cache = |rank: u32| rank / sizes[2];
                crossings +=
                    cost.read.iter().filter(|&&(writer, _)| cache(writer) != cache(rank as u32)).count();
            }
            // In one round, each rank would read nearly all others.
            assert!(crossings <= 3 * cores, "{kind:?} on {sizes:?} has {crossings}");
        }
    }
}

#[test]
fn a_long_allreduce_shrinks_before_it_leaves_a_cache() {
    let (cores, sizes) = LARGE_HOSTS[0];
    for rank in 0..cores {
        let cost = Cost::of(&on_host(Allreduce, cores, 16 * MIB, sizes), rank);
        assert_eq!(cost.bytes_read(|writer| writer / 8 != rank as u32 / 8), 2 * 16 * MIB / 8 * 7 / 8);
    }
}
