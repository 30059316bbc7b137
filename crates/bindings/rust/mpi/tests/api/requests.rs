//! Nonblocking, persistent and partitioned operations, and what becomes of requests that nobody waits for.

use std::sync::{Arc, Mutex};
use std::{mem, thread};

use tutti_mpi::attribute::Key;
use tutti_mpi::op::Sum;
use tutti_mpi::{Class, Mpi, Multiple, Request, Result, Serialized, scope};

use crate::{refusal, ring};

/// Too long to be sent before it is received.
const LONG: usize = 100_000;

#[tutti_mpi::test(ranks = 3)]
fn a_scope_completes_what_is_dropped_or_forgotten(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (before, after) = ring(&world);
    let (own, mut theirs, mut sum) = (vec![world.rank(); LONG], vec![9; LONG], 1);
    scope(|scope| -> Result {
        let world = world.immediate_in(scope);
        mem::forget(world.recv(&mut theirs, before)?);
        mem::forget(world.allreduce(&mut sum, |a: i32, b: i32| a + b)?);
        world.send(own.clone(), after).map(drop)
    })?;
    assert_eq!((theirs, sum), (vec![before; LONG], 3));
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn a_failed_scope_cancels_its_receives_and_reports_the_first_error(mpi: Mpi) -> Result {
    let (world, mut never) = (mpi.world(), 0);
    let failed = scope(|scope| {
        _ = world.immediate_in(scope).recv(&mut never, 0)?;
        world.send(1, 99)
    });
    assert_eq!(refusal(failed), Class::Rank);
    let truncated = scope(|scope| {
        _ = world.immediate_in(scope).recv(&mut never, 0)?;
        world.send([1, 2], 0)
    });
    assert_eq!(refusal(truncated), Class::Truncate);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn owned_buffers_live_as_long_as_mpi_needs_them(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (other, data) = (1 - world.rank(), Arc::new(vec![world.rank(); LONG]));
    drop(world.immediate().recv(vec![0_usize; LONG], other)?);
    world.barrier()?;
    mem::forget(world.immediate().send(data.clone(), other)?);
    let second = world.immediate().send(data.clone(), other)?;
    for _ in 0..2 {
        assert_eq!(world.recv_vec::<usize>(other)?.0, vec![other; LONG]);
    }
    second.wait()?;
    assert_eq!(Arc::strong_count(&data), 2);
    world.barrier()
}

#[tutti_mpi::test(ranks = 1)]
fn testing_cancelling_and_waiting_for_several(mpi: Mpi) -> Result {
    let world = mpi.world();
    let mut requests = (0..4).map(|tag| world.immediate().recv(0, (0, tag))).collect::<Result<Vec<_>>>()?;
    assert!(!requests[2].test());
    world.rsend(20, (0, 2))?;
    let (index, (value, status)) = Request::wait_any(&mut requests)?.unwrap();
    assert_eq!((index, value, status.tag(), requests.len()), (2, 20, 2, 3));

    requests[1].cancel()?;
    world.send(30, (0, 3))?;
    world.send(10, (0, 0))?;
    let ends = Request::wait_all(requests.drain(..))?;
    assert!(ends.iter().map(|(value, status)| (*value, status.is_cancelled().unwrap())).eq([
        (10, false),
        (0, true),
        (30, false)
    ]));
    assert!(Request::wait_any(&mut requests)?.is_none());
    let mut short = world.immediate().recv(0, 0)?;
    world.send([1, 2], 0)?;
    while !short.test() {}
    assert_eq!(refusal(short.wait()), Class::Truncate);
    assert_eq!(refusal(world.immediate().barrier()?.cancel()), Class::Request);
    Ok(())
}

#[tutti_mpi::test(ranks = 3)]
fn futures_run_on_another_thread(mpi: Mpi<Multiple>) -> Result {
    let mpi = Arc::new(mpi);
    let shared = mpi.clone();
    let task = async move {
        let world = shared.world();
        let (before, after) = ring(&world);
        let sent = world.immediate().send(vec![1_usize; LONG], after)?;
        let (ones, _) = world.immediate().recv(vec![0; LONG], before)?.await?;
        sent.await?;
        let mut sum = world.persistent().allreduce(ones.iter().sum::<usize>(), Sum)?;
        sum.start()?;
        sum.finished().await.copied()
    };
    assert_eq!(thread::spawn(|| pollster::block_on(task)).join().unwrap()?, 3 * LONG);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn threads_take_turns(mpi: Mpi<Serialized>) {
    let mpi = Mutex::new(mpi);
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| assert_eq!(mpi.lock().unwrap().world().allreduce(1, Sum), Ok(2)));
        }
    });
}

#[tutti_mpi::test(ranks = 3)]
fn persistent_operations_repeat(mpi: Mpi) -> Result {
    let world = mpi.world();
    let ((before, after), mut last) = (ring(&world), 0_usize);
    scope(|scope| -> Result {
        let mut send = world.persistent().send(0_usize, after)?;
        let mut recv = world.persistent_in(scope).recv(&mut last, before)?;
        let mut gather = world.persistent().allgatherv((0_usize, [0; 3]), &[2..3, 1..2, 0..1])?;
        for round in 0..3 {
            send.input()?[0] = 10 * round + world.rank();
            gather.input()?[0] = round * world.rank();
            send.start().and(recv.start()).and(gather.start())?;
            let (got, status) = recv.wait()?;
            assert_eq!((**got, status.source()), (10 * round + before, Some(before)));
            assert_eq!(gather.wait()?.1, [2 * round, round, 0]);
        }
        assert_eq!(send.into_inner()?, 20 + world.rank());
        Ok(())
    })?;
    assert_eq!(last, 20 + before);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn threads_fill_partitions(mpi: Mpi<Multiple>) -> Result {
    let world = mpi.world();
    assert_eq!(refusal(world.persistent().psend([0; 7], 2, 0)), Class::Count);
    if world.rank() == 0 {
        let mut send = world.persistent().psend(vec![0; 4000], 4, (1, 8))?;
        for round in 0..2 {
            let partitions = send.start()?.into_iter().enumerate();
            thread::scope(|threads| {
                partitions.for_each(|(index, mut it)| _ = threads.spawn(move || it.fill(round + index)))
            });
        }
        return send.wait().map(drop);
    }
    let mut recv = world.persistent().precv(vec![9; 4000], 2, (0, 8))?;
    for round in 0..2 {
        recv.start()?;
        while recv.arrived(1)?.is_none() {}
        assert_eq!(recv.arrived(1)?.unwrap()[999..1001], [round + 2, round + 3]);
        assert!(recv.wait()?.iter().enumerate().all(|(at, &it)| it == round + at / 1000));
    }
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn a_duplicate_is_made_while_messages_travel() -> Result {
    let value = Arc::new(());
    tutti_mpi::run(|mpi| -> Result {
        let (parent, key) = (mpi.world().dup()?, Key::new(&mpi)?);
        key.set(&parent, value.clone())?;
        // A duplication that waited for rank 1 would never get to the send.
        if parent.rank() == 1 {
            mpi.world().recv(0, 0)?;
        }
        let (kept, dropped) = (parent.idup()?, parent.idup()?);
        drop((dropped, parent));
        if mpi.world().rank() == 0 {
            mpi.world().send(0, 1)?;
        }
        let duplicate = kept.wait()?;
        assert_eq!(refusal(duplicate.send(0, 2)), Class::Rank);
        assert!(duplicate.allreduce(1, Sum)? == duplicate.size() && key.get(&duplicate)?.is_some());
        Ok(())
    })?;
    assert_eq!(Arc::strong_count(&value), 1, "all three communicators have been freed");
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn one_wait_covers_a_message_and_a_thread(mpi: Mpi<Multiple>) -> Result {
    let world = mpi.world();
    let (mut request, completion) = Request::generalized(&mpi)?;
    assert!(!request.test());
    let mut requests = vec![world.immediate().ssend(vec![1], 0)?, request];
    thread::scope(|threads| {
        threads.spawn(|| completion.complete(vec![2]));
        Request::wait_any(&mut requests).map(|first| assert_eq!(first, Some((1, vec![2]))))
    })?;
    world.recv(0, 0)?;
    Request::wait_all(requests).map(drop)
}

#[tutti_mpi::test(ranks = 1)]
fn either_end_of_a_generalized_request_hears_of_a_drop() -> Result {
    let value = Arc::new(());
    tutti_mpi::run(|mpi| -> Result {
        let (mut request, completion) = Request::<u8>::generalized(&mpi)?;
        assert!(!completion.is_cancelled());
        request.cancel()?;
        assert!(completion.is_cancelled());
        drop(completion);
        assert_eq!(refusal(request.wait()), Class::Request);

        let (request, completion) = Request::generalized(&mpi)?;
        drop(request);
        assert!(completion.is_cancelled());
        completion.complete(value.clone());
        Ok(())
    })?;
    assert_eq!(Arc::strong_count(&value), 1);
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
#[should_panic(expected = "its completion was forgotten")]
fn a_forgotten_completion_fails_the_run(mpi: Mpi) -> Result {
    Request::<u8>::generalized(&mpi).map(|(_request, completion)| mem::forget(completion))
}
