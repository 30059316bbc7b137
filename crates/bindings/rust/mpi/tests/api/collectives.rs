//! Collectives against what they are defined to give.

use tutti_mpi::collective::Root;
use tutti_mpi::op::{BitOr, Commutative, Located, MinLoc, Sum};
use tutti_mpi::{Class, Element, Mpi, Result, View};

use crate::{refusal, ring};

#[tutti_mpi::test(ranks = 3)]
fn equal_shares(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (rank, is_root) = (world.rank(), world.rank() == 1);
    let at_root = |all: &[usize]| if is_root { all.to_vec() } else { vec![] };
    assert_eq!(world.gather((rank, at_root(&[9; 3])), 1)?.1, at_root(&[0, 1, 2]));
    let gathered = world.gather(if is_root { vec![9, 1, 9] } else { vec![rank] }, 1)?;
    assert_eq!(gathered, if is_root { vec![0, 1, 2] } else { vec![rank] });
    assert_eq!(world.scatter((at_root(&[5, 6, 7]), 0_usize), 1)?.1, 5 + rank);
    let dealt = world.scatter(if is_root { vec![5, 6, 7] } else { vec![0] }, 1)?;
    assert_eq!(dealt, if is_root { vec![5, 6, 7] } else { vec![5 + rank] });

    assert_eq!(world.allgather(([rank; 2], [0; 6]))?.1, [0, 0, 1, 1, 2, 2]);
    assert_eq!(world.allgather([rank; 3])?, [0, 1, 2]);
    let (row, column) = ([0, 1, 2].map(|to| 10 * rank + to), [0, 1, 2].map(|from| 10 * from + rank));
    assert_eq!((world.alltoall((row, [0; 3]))?.1, world.alltoall(row)?), (column, column));
    // An empty slice of bytes has the address of MPI_IN_PLACE.
    world.allgather((Vec::<u8>::new(), Vec::new())).map(drop)
}

#[tutti_mpi::test(ranks = 3)]
fn variable_parts(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (rank, own) = (world.rank(), vec![world.rank() as u8; world.rank()]);
    let joined = (vec![1, 2, 2], vec![0, 1, 2]);
    assert_eq!(world.gather_vec(&own, 0)?, (rank == 0).then(|| joined.clone()));
    assert_eq!(world.allgather_vec(&own)?, joined);
    assert_eq!(world.allgatherv((&own, [9; 4]), &[0..0, 3..4, 0..2])?.1, [2, 2, 9, 1]);
    assert_eq!(world.scatterv((&joined.0, vec![0; rank]), &joined.1, 2)?.1, own);
    let (got, counts) = world.alltoall_vec([rank; 3], &[0, 1, 2])?;
    assert_eq!((got, counts), ([0, 1, 2].map(|from| vec![from; rank]).concat(), vec![rank; 3]));
    assert_eq!(world.alltoallv([rank; 3], &[1; 3], &[1; 3])?, [0, 1, 2]);

    let matrix: Vec<_> = (0..6).map(|at| 10 * rank + at).collect();
    let columns = (0..3).map(|to| View::strided(&matrix[to..], 2, 1, 3)).collect::<Result<_>>()?;
    let (_, got) = world.alltoallw(columns, vec![[0_usize; 2]; 3])?;
    assert_eq!(got, [0, 10, 20].map(|base| [base + rank, base + rank + 3]));
    Ok(())
}

#[tutti_mpi::test(ranks = 3)]
fn predefined_reductions(mpi: Mpi) -> Result {
    let world = mpi.world();
    let rank = world.rank();
    assert_eq!(world.allreduce((1_u8 << rank, 0_u8), BitOr)?.1, 7);
    assert_eq!(world.reduce(rank + 1, Sum, 2)?, [1, 2, 6][rank]);
    assert_eq!(world.scan(rank + 1, Sum)?, [1, 3, 6][rank]);
    let (_, before) = world.exscan((rank + 1, 0_usize), Sum)?;
    assert!(rank == 0 || before == [1, 3][rank - 1]);
    assert_eq!(world.reduce_scatter(([1, 2, 3], 0), Sum)?.1, 3 * (rank + 1));
    assert_eq!(world.reduce_scatter([1, 2, 3], Sum)?[0], 3 * (rank + 1));
    let (_, part) = world.reduce_scatterv(([1, 2, 3], vec![0; rank]), &[0, 1, 2], Sum)?;
    assert_eq!(part, [vec![], vec![3], vec![6, 9]][rank]);
    let least = world.allreduce([Located { value: [4.0, 2.0, 2.0][rank], index: rank as i32 }; 2], MinLoc)?;
    assert_eq!(least, [Located { value: 2.0, index: 1 }; 2]);
    Ok(())
}

/// Joining digits is associative and not commutative.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Digits {
    value: u64,
    count: u8,
}

#[tutti_mpi::test(ranks = 4)]
fn closures_keep_their_captures_and_the_ranks_order(mpi: Mpi) -> Result {
    let world = mpi.world();
    let join = |base: u64| {
        move |a: Digits, b: Digits| Digits {
            value: a.value * base.pow(b.count.into()) + b.value,
            count: a.count + b.count,
        }
    };
    let own = Digits { value: world.rank() as u64 + 1, count: 1 };
    let decimal = world.immediate().allreduce(vec![own; 20_000], join(10))?;
    let hexadecimal = world.immediate().allreduce(own, join(16))?;
    assert_eq!(hexadecimal.wait()?.value, 0x1234);
    assert_eq!(decimal.wait()?, [Digits { value: 1234, count: 4 }; 20_000]);

    let borrowed = Box::new(7);
    assert_eq!(world.allreduce(3, Commutative(|a: i32, b: i32| a * b % *borrowed))?, 81 % 7);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn lengths_are_checked_before_mpi_sees_them(mpi: Mpi) -> Result {
    let world = mpi.world();
    assert_eq!(refusal(world.allreduce(([1; 3], [0; 2]), Sum)), Class::Count);
    assert_eq!(refusal(world.allgather((1, [0; 3]))), Class::Count);
    assert_eq!(refusal(world.allgather(([1; 2], [0; 2]))), Class::Count);
    assert_eq!(refusal(world.reduce_scatter(([1; 4], 0), Sum)), Class::Count);
    assert_eq!(refusal(world.allgatherv([0; 2], &[1])), Class::Count);
    assert_eq!(refusal(world.allgatherv([0; 2], &[1, usize::MAX])), Class::Count);
    assert_eq!(refusal(world.allgatherv([0; 3], &[0..2, 1..3])), Class::Count);
    assert_eq!(refusal(world.alltoallw(vec![1], vec![0, 0])), Class::Count);
    assert_eq!(refusal(world.bcast(0, 2)), Class::Root);
    assert_eq!(refusal(world.bcast(0, Root::Me)), Class::Root);
    assert_eq!(refusal(world.neighbor_allgather((1, 0))), Class::Topology);
    Ok(())
}

#[tutti_mpi::test(ranks = 5)]
fn across_an_intercommunicator(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (rank, is_odd) = (world.rank(), world.rank() % 2 == 1);
    let across = world.split(rank % 2)?.intercomm(&world, 1 - rank % 2, 3)?;
    let others = if is_odd { vec![0, 2, 4] } else { vec![1, 3] };
    assert_eq!(across.allgather_vec(rank)?.0, others);
    assert_eq!(across.allreduce((rank, 0_usize), Sum)?.1, others.iter().sum::<usize>());
    assert_eq!(refusal(across.allreduce(rank, Sum)), Class::Buffer);

    let root = [Root::Rank(1), Root::Beside, Root::Rank(1), Root::Me, Root::Rank(1)][rank];
    assert_eq!(across.gather_vec(rank, root)?.map(|all| all.0), (rank == 3).then_some(others));
    assert_eq!(across.reduce(rank, Sum, root)?, if rank == 3 { 6 } else { rank });
    let dealt = across.scatter(if rank == 3 { vec![7, 8, 9] } else { vec![0] }, root)?;
    assert_eq!(dealt[0], [7, 0, 8, 7, 9][rank]);
    assert_eq!(across.merge(is_odd)?.rank(), [0, 3, 1, 4, 2][rank]);
    Ok(())
}

#[tutti_mpi::test(ranks = 6)]
fn grids(mpi: Mpi) -> Result {
    let world = mpi.world();
    assert_eq!(world.cartesian([2, 2], [false; 2])?.is_some(), world.rank() < 4);
    let grid = world.cartesian([0, 3], [false, true])?.unwrap();
    let (rank, [row, column]) = (grid.rank(), grid.coords());
    assert_eq!((grid.dims(), 3 * row + column, grid.coords_of(5)?), ([2, 3], rank, [1, 2]));
    assert_eq!((grid.rank_at([row, column + 3])?, grid.slice([false, true])?.rank()), (rank, column));

    let beside = |steps| Some(3 * row + (column + steps) % 3);
    let around = [rank.checked_sub(3), (row == 0).then_some(rank + 3), beside(2), beside(1)];
    assert_eq!((grid.neighbors()?.sources, grid.shift(1, 1)?), (around.to_vec(), (around[2], around[3])));
    let expected = around.map(|it| it.unwrap_or(9));
    assert_eq!(grid.neighbor_allgather((rank, [9; 4]))?.1, expected);
    assert_eq!(grid.immediate().neighbor_alltoall(([rank; 4], [9; 4]))?.wait()?.1, expected);
    Ok(())
}

#[tutti_mpi::test(ranks = 3)]
fn graphs(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (rank, (before, after)) = (world.rank(), ring(&world));
    let ring = world.graph_of_edges(if rank == 0 { &[(0, 1), (1, 2), (2, 0)] } else { &[] })?;
    let neighbors = ring.neighbors()?;
    assert_eq!((neighbors.sources, neighbors.dests), (vec![Some(before)], vec![Some(after)]));
    assert_eq!(
        ring.neighbor_alltoallv((vec![rank; rank], [9; 2]), &[rank], &[before])?.1[..before],
        vec![before; before]
    );

    let star = if rank == 0 { world.graph(&[2, 1], &[])? } else { world.graph(&[], &[0])? };
    let (parts, expected) = if rank == 0 { (vec![2, 1], vec![2, 2, 1]) } else { (vec![], vec![]) };
    assert_eq!(star.neighbor_allgatherv((vec![rank; rank], vec![0; expected.len()]), &parts)?.1, expected);
    let (_, got) = star.neighbor_alltoallw(vec![rank; rank.min(1)], vec![0_usize; parts.len()])?;
    assert_eq!(got, parts);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn a_graph_keeps_its_weights(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (graph, weights) = match world.rank() {
        0 => (world.weighted_graph(&[], &[(1, 7)])?, [vec![], vec![7]]),
        _ => (world.weighted_graph(&[(0, 7)], &[])?, [vec![7], vec![]]),
    };
    assert_eq!((graph.weights()?, world.graph(&[], &[])?.weights()?), (Some(weights), None));
    Ok(())
}
