//! Plans cost no more than they should, and survive wrong lengths.

use tutti_coll::{Collective, Domains, Levels, Party, Plan, Reduction, Root, Shape, Step, plan};

use crate::model::{Case, Kind, Kind::*, receive, send};

const MIB: usize = 1 << 20;

pub fn plan_of(case: &Case, rank: usize) -> Plan {
    let call = case.call(rank);
    plan(&call.shape, &call.collective)
}

/// Calls `check` with the logarithm of the size and the plan of a few telling ranks.
fn for_plans(kind: Kind, count: usize, check: impl Fn(&Case, usize, &Plan) -> bool) {
    for size in (1..=130).chain([1025, 2048, 5000]) {
        let log = usize::next_power_of_two(size).ilog2() as usize;
        let half = size.next_power_of_two() / 2;
        for flags in 0..4 {
            let (oversubscribed, in_place, fusable) = (flags & 1 != 0, flags & 2 != 0, size % 3 == 0);
            let case =
                Case { root: size / 3, oversubscribed, in_place, fusable, ..Case::new(kind, size, count) };
            for rank in [0, 1 % size, size / 3, half.saturating_sub(1), half % size, size - 1] {
                let plan = plan_of(&case, rank);
                let (steps, scratch) = (plan.steps.len(), plan.scratch);
                assert!(
                    check(&case, log, &plan),
                    "rank {rank} of {case:?}: {steps} steps, {scratch} of scratch"
                );
            }
        }
    }
}

fn rounds(plan: &Plan) -> impl Iterator<Item = &[Step]> {
    plan.steps.split(|step| *step == Step::Wait)
}

fn bytes_sent(steps: &[Step]) -> usize {
    steps.iter().map(|step| if let Step::Send { data, .. } = step { data.len } else { 0 }).sum()
}

fn sends(steps: &[Step]) -> usize {
    steps.iter().filter(|step| matches!(step, Step::Send { .. })).count()
}

#[test]
fn small_collectives_take_logarithmic_steps() {
    for kind in [Barrier, Bcast, Gather, Scatter, Allgather, Reduce, Allreduce, ReduceScatter, Scan, Exscan] {
        let has_blocks = matches!(kind, Gather | Scatter | Allgather | ReduceScatter);
        for_plans(kind, 1, |case, log, plan| {
            let per_level = if case.oversubscribed { 20 } else { 8 };
            let vector = if has_blocks { 8 * case.size } else { 8 };
            plan.steps.len() <= per_level * log + 2
                && rounds(plan).count() <= 2 * log + 1
                && plan.scratch <= if kind == ReduceScatter { 33 * vector } else { vector.max(33 * 8) }
        });
    }
}

#[test]
fn large_vectors_move_a_bounded_number_of_times() {
    let len = 64 * MIB;
    for kind in [Bcast, Reduce, Allreduce] {
        for_plans(kind, len / 8, |case, log, plan| {
            let sent = if case.oversubscribed { log.max(4) } else { 4 } * len;
            plan.steps.len() <= 12 * log + 1 && bytes_sent(&plan.steps) <= sent && plan.scratch <= 2 * len
        });
    }
    for_plans(ReduceScatter, MIB / 8, |case, log, plan| {
        let len = case.size * MIB;
        plan.steps.len() <= 8 * log + 1 && bytes_sent(&plan.steps) <= 2 * len && plan.scratch <= 2 * len
    });
    for kind in [Scan, Exscan] {
        for_plans(kind, len / 8, |case, _, plan| {
            plan.steps.len() <= 9 * case.size && bytes_sent(&plan.steps) <= 2 * len && plan.scratch <= 2 * len
        });
    }
}

#[test]
fn large_blocks_go_straight_to_their_ranks() {
    for kind in [Gather, Scatter, Allgather] {
        for_plans(kind, MIB / 8, |case, _, plan| {
            plan.steps.len() <= 3 * case.size
                && bytes_sent(&plan.steps) < case.size * MIB
                && plan.scratch == 0
        });
    }
}

#[test]
fn alltoall_bounds_what_is_in_flight() {
    for_plans(Alltoall, 1, |case, log, plan| {
        sends(&plan.steps) <= log.max(31)
            && plan.steps.len() <= 4 * case.size + 4 * log
            && plan.scratch <= 16 * case.size
    });
    for count in [128, MIB / 8] {
        for_plans(Alltoall, count, |case, _, plan| {
            rounds(plan).all(|round| sends(round) <= 64 && bytes_sent(round) <= MIB)
                && plan.steps.len() <= 8 * case.size
                && plan.scratch <= if case.in_place { MIB / 2 } else { 0 }
        });
    }
}

#[test]
fn zero_bytes_take_no_steps() {
    for kind in [Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Allreduce, ReduceScatter, Scan, Exscan]
    {
        for_plans(kind, 0, |_, _, plan| *plan == Plan::default());
    }
}

#[test]
fn two_ranks_allreduce_without_copies() {
    let case = Case { fusable: true, ..Case::new(Allreduce, 2, 1) };
    let (other, mine, into) = (Party::Local(0), send(0, 8), receive(0, 8));
    let steps = vec![
        Step::Send { to: other, data: mine },
        Step::ReceiveReduce { from: other, mine, into, theirs_first: true },
    ];
    assert_eq!(plan_of(&case, 1), Plan { steps, ..Plan::default() });

    let large = plan_of(&Case { count: MIB / 8, ..case }, 0);
    assert_eq!((large.steps.len(), bytes_sent(&large.steps), large.scratch), (5, MIB, 0));
}

#[test]
fn oversubscribed_ranks_pass_through_one_rank() {
    for kind in [Barrier, Bcast, Gather, Allgather, Reduce, Allreduce] {
        let case = Case { oversubscribed: true, ..Case::new(kind, 32, 8) };
        let to_others = |step: &Step| match *step {
            Step::Send { to: party, .. } | Step::Receive { from: party, .. } => party != Party::Local(0),
            _ => false,
        };
        assert!((1..32).all(|rank| !plan_of(&case, rank).steps.iter().any(to_others)), "{kind:?}");
    }
    let alltoall = plan_of(&Case { oversubscribed: true, ..Case::new(Alltoall, 8, 128) }, 3);
    assert_eq!((rounds(&alltoall).count(), sends(&alltoall.steps)), (1, 7));
}

#[test]
fn an_own_block_that_is_too_long_reaches_a_copy() {
    for (size, oversubscribed, short) in
        [(1, false, 0), (4, false, 8), (4, true, 8), (40, false, 0), (40, false, 5000)]
    {
        let (root, send, receive, in_place) = (Root::Rank(0), short + 1, short, false);
        let each = |len| vec![len; size as usize];
        for collective in [
            Collective::Gather { root, send, receive, in_place },
            Collective::Gatherv { root, send, receive: each(receive), in_place },
            Collective::Scatter { root, send, receive, in_place },
            Collective::Scatterv { root, send: each(send), receive, in_place },
            Collective::Allgather { send, receive, in_place },
            Collective::Allgatherv { send, receive: each(receive), in_place },
            Collective::Alltoall { send, receive, in_place },
            Collective::Alltoallv { send: each(send), receive: each(receive), in_place },
        ] {
            let steps = plan(
                &Shape { rank: 0, size, remote_size: None, oversubscribed, hosts: None, slots: None },
                &collective,
            )
            .steps;
            let truncates = |step: &Step| matches!(step, Step::Copy { from, to } if (from.len, to.len) == (send, receive));
            assert!(steps.iter().any(truncates), "{collective:?}");
        }
    }
}

#[test]
fn absurd_lengths_do_not_overflow() {
    let lengths = [0, 1, usize::MAX / 3, usize::MAX];
    for (send, receive) in lengths.into_iter().flat_map(|send| lengths.map(|receive| (send, receive))) {
        for (size, rank, flags) in [(2, 1), (7, 0), (7, 3), (40, 8)]
            .into_iter()
            .flat_map(|(size, rank)| (0..64).map(move |flags| (size, rank, flags)))
        {
            let remote_size = (flags & 1 != 0).then_some(size);
            let (root, len, in_place) = (Root::Rank(0), receive, flags & 5 == 4);
            let reduction = Reduction { unit: 1, commutative: true, exact: rank > 0, fusable: false };
            let each = |len| vec![len; size as usize];
            let collectives = [
                Collective::Scan { len, reduction, in_place },
                Collective::Bcast { root, len },
                Collective::Gather { root, send, receive, in_place },
                Collective::Scatter { root, send, receive, in_place },
                Collective::Allgather { send, receive, in_place },
                Collective::Allgatherv { send, receive: each(receive), in_place },
                Collective::Alltoall { send, receive, in_place },
                Collective::Alltoallv { send: each(send), receive: each(receive), in_place },
                Collective::Reduce { root, len, reduction, in_place },
                Collective::Allreduce { len, reduction, in_place },
                Collective::ReduceScatter { receive: each(receive), reduction, in_place },
            ];
            for collective in &collectives[usize::from(remote_size.is_some())..] {
                let hosts = Domains::new((0..size).map(|rank| [0, rank / 3, rank % 3, rank][flags / 8 % 4]));
                let slots = (flags & 32 != 0).then(Levels::default);
                let plan = plan(
                    &Shape { rank, size, remote_size, oversubscribed: flags & 2 != 0, hosts, slots },
                    collective,
                );
                assert!(plan.steps.len() <= 300 * size as usize, "{collective:?}");
            }
        }
    }
}
