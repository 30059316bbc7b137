//! Every collective gives the standard's result, on every size of communicator.

use crate::model::{Case, Kind, Kind::*};

/// Up to this size every combination of flags runs. Above it, they take turns.
const EXHAUSTIVE: usize = 12;

/// Counts and units that reach each algorithm: tiny, between the thresholds, large and odd, and a few
/// elements that are large in themselves.
pub const VECTORS: &[(usize, usize)] = &[(0, 8), (1, 8), (300, 8), (1001, 12), (150_001, 8), (3, 40_000)];
pub const BLOCKS: &[(usize, usize)] = &[(0, 8), (1, 8), (70, 12), (9001, 8)];

pub fn with_flags(case: &Case, flags: usize) -> Case {
    let [in_place, oversubscribed, fusable, any_order] = [1, 2, 4, 8].map(|bit| flags & bit != 0);
    Case { in_place, oversubscribed, fusable, any_order, ..case.clone() }
}

fn flag_combinations(kind: Kind) -> usize {
    if matches!(kind, Reduce | Allreduce | ReduceScatter | Scan | Exscan) { 16 } else { 4 }
}

/// Runs `turns` combinations of flags, and of roots, for each length on each size past `EXHAUSTIVE`.
fn sweep(kind: Kind, varied: bool, lengths: &[(usize, usize)], turns: usize) {
    let rooted = matches!(kind, Bcast | Gather | Scatter | Reduce);
    for size in 1..=130 {
        for (index, &(count, unit)) in lengths.iter().enumerate() {
            let case = Case { varied, unit, ..Case::new(kind, size, count) };
            if size <= EXHAUSTIVE {
                for root in 0..if rooted { size } else { 1 } {
                    (0..flag_combinations(kind))
                        .for_each(|flags| Case { root, ..with_flags(&case, flags) }.verify());
                }
                continue;
            }
            for turn in 0..turns {
                let flags = (size + size / 4 + index) * turns + turn;
                let root = [0, size - 1, size / 3][(size + turn) % 3];
                Case { root, ..with_flags(&case, flags) }.verify();
            }
        }
    }
}

#[test]
fn bcast() {
    sweep(Bcast, false, VECTORS, 4);
}

#[test]
fn gather_and_scatter() {
    for (kind, varied) in [(Gather, false), (Gather, true), (Scatter, false), (Scatter, true)] {
        sweep(kind, varied, BLOCKS, 4);
    }
}

#[test]
fn allgather() {
    sweep(Allgather, false, &[(1, 8), (9001, 8)], 2);
    sweep(Allgather, true, &[(1, 8), (9001, 8)], 2);
}

#[test]
fn alltoall() {
    sweep(Alltoall, false, &[(1, 8), (9001, 8)], 2);
    sweep(Alltoall, true, &[(3001, 8)], 2);
}

#[test]
fn alltoall_of_empty_and_huge_blocks() {
    for (size, count) in (1..=EXHAUSTIVE).flat_map(|size| [(size, 0), (size, 200_001)]) {
        for (flags, varied) in [(0, false), (0, true), (1, false), (1, true)] {
            Case { varied, ..with_flags(&Case::new(Alltoall, size, count), flags) }.verify();
        }
    }
}

#[test]
fn reduce() {
    sweep(Reduce, false, VECTORS, 4);
}

#[test]
fn allreduce() {
    sweep(Allreduce, false, VECTORS, 4);
}

#[test]
fn reduce_scatter() {
    sweep(ReduceScatter, false, BLOCKS, 2);
    sweep(ReduceScatter, true, BLOCKS, 2);
}

#[test]
fn scans() {
    for kind in [Scan, Exscan] {
        sweep(kind, false, &[(0, 8), (1, 8), (3, 40_000)], 2);
        sweep(kind, false, &[(150_001, 8)], 1);
    }
}

#[test]
fn intercommunicators() {
    let small = (1..=5).flat_map(|size| (1..=5).map(move |second| (size, second)));
    let lopsided =
        (6..=130).map(|size| if size % 2 == 0 { (size, 1 + size % 11) } else { (1 + size % 11, size) });
    for (turn, (size, second)) in small.chain(lopsided).chain([(33, 47), (64, 64)]).enumerate() {
        for kind in [Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Allreduce, ReduceScatter] {
            for (index, count) in [0, 1, 9001].into_iter().enumerate() {
                let case = with_flags(&Case::new(kind, size, count), 2 * (turn / 2 + index));
                let case = Case { second, root: turn % size, ..case };
                case.verify();
                if !matches!(kind, Bcast | Reduce | Allreduce) {
                    Case { varied: true, ..case }.verify();
                }
            }
        }
    }
}

#[test]
fn thousands_of_ranks() {
    for (turn, size) in [1025, 2048, 3001].into_iter().enumerate() {
        for kind in [Bcast, Gather, Scatter, Reduce, Allreduce, ReduceScatter, Scan, Exscan] {
            for (count, flags) in [(1, 0), (1, 2), (9001, 0)] {
                let case = with_flags(&Case::new(kind, size, count), flags + [4, 1, 5][turn]);
                Case { root: size - 1 - turn * 500, ..case }.verify();
            }
        }
    }
    Case::new(Allgather, 1025, 1).verify();
}

#[test]
fn no_rank_leaves_a_barrier_before_all_have_entered() {
    let intra = (1..=130).chain([1025, 3001]).map(|size| (size, 0));
    for (size, second) in intra.chain((1..=130).map(|size| (size, 1 + size * 7 % 41))) {
        for oversubscribed in [false, true] {
            Case { second, oversubscribed, ..Case::new(Barrier, size, 0) }.verify();
        }
    }
}
