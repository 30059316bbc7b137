//! Blocking point-to-point calls.

use std::collections::BTreeMap;

use tutti_mpi::{Any, Class, Mpi, Result};

use crate::{refusal, ring};

#[tutti_mpi::test(ranks = 3)]
fn peers_tags_and_statuses(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (before, after) = ring(&world);
    let (got, status) = world.sendrecv([world.rank(); 2], (after, 5), [9; 3], (Any, 5))?;
    assert_eq!((got, status.source(), status.tag()), ([before, before, 9], Some(before), 5));
    assert_eq!(status.count::<usize>()?, 2);
    assert_eq!(world.sendrecv_replace(world.rank(), (before, 6), (after, 6))?.0, after);

    world.send(1, None)?;
    let (untouched, status) = world.recv(7, None)?;
    assert_eq!((untouched, status.source(), status.count::<i32>()?), (7, None, 0));
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn modes_probes_and_unknown_lengths(mpi: Mpi) -> Result {
    let world = mpi.world().dup()?;
    let long: Vec<u32> = (0..100_000).collect();
    if world.rank() == 0 {
        world.attach_buffer()?;
        world.bsend(&long, (1, 1))?;
        world.ssend("", (1, 2))?;
        world.send(&long, (1, 3))?;
        world.send("odd", (1, 4))?;
        world.send(2.5, (1, 5))?;
        return world.flush_buffer();
    }
    assert!(world.recv_vec::<u8>((0, 2))?.0.is_empty());
    assert_eq!(world.probe((Any, 1))?.count::<u32>()?, long.len());
    assert!(world.try_probe((0, 9))?.is_none() && world.try_mprobe((0, 9))?.is_none());
    assert_eq!(world.try_mprobe((0, 1))?.unwrap().recv_vec::<u32>()?.0, long);
    drop(world.mprobe((0, 3))?);
    assert_eq!(refusal(world.recv_vec::<u16>(0)), Class::Type);
    assert_eq!(world.mprobe(0)?.recv(0.0)?.0, 2.5);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn errors_are_returned(mpi: Mpi) -> Result {
    let world = mpi.world();
    assert_eq!(refusal(world.send(1, 2)), Class::Rank);
    assert_eq!(refusal(world.send(1, usize::MAX)), Class::Arg);
    assert_eq!(refusal(world.recv(1, (0, u32::MAX))), Class::Arg);
    let other = 1 - world.rank();
    assert_eq!(refusal(world.sendrecv([1, 2], other, 0, other)), Class::Truncate);
    world.barrier()
}

#[tutti_mpi::test(ranks = 3)]
fn serde_values(mpi: Mpi) -> Result {
    let world = mpi.world();
    let value = |rank: usize| (BTreeMap::from([("é".repeat(rank), Some(true))]), vec![rank; rank]);
    let all: Vec<_> = (0..3).map(value).collect();
    assert_eq!(world.allgather_values(&value(world.rank()))?, all);
    assert_eq!(world.gather_values(&value(world.rank()), 1)?, (world.rank() == 1).then_some(all));
    assert_eq!(world.bcast_value((world.rank() == 2).then(|| value(2)), 2)?, value(2));
    if world.rank() == 0 {
        world.send_value("text", 1)?;
        world.send_value("text", 2)?;
    } else if world.rank() == 1 {
        assert_eq!(world.recv_value::<String>(0)?.0, "text");
    } else {
        assert_eq!(refusal(world.recv_value::<bool>(0)), Class::Conversion);
    }
    Ok(())
}
