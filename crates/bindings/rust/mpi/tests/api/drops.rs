//! What is dropped or forgotten neither hangs the job nor loses an error.

use std::sync::{Mutex, mpsc};
use std::{mem, thread};

use tutti_mpi::{Class, Info, Mpi, Multiple, Result, Window, scope};

use crate::refusal;

struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

#[tutti_mpi::test(ranks = 1)]
fn a_scope_completes_what_starts_while_it_ends(mpi: Mpi<Multiple>) -> Result {
    let (world, mut late) = (&mpi.world(), 0);
    let into = &mut late;
    let outcome = scope(|scope| -> Result {
        let scoped = world.immediate_in(scope);
        let (old, again) = (scoped.barrier()?, world.immediate_in(scope));
        let guard = OnDrop(Some(move || {
            // This gets the key that `old` had.
            _ = again.recv(into, 0).unwrap();
            old.wait().unwrap();
            world.send([1, 2], 0).unwrap();
        }));
        _ = scoped.allreduce(1, move |a: i32, _: i32| (&guard, a).1)?;
        Ok(())
    });
    assert_eq!(refusal(outcome), Class::Truncate);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn a_closure_cannot_wait_for_what_its_scope_waits_for(mpi: Mpi<Multiple>) -> Result {
    let world = &mpi.world();
    if world.rank() == 1 {
        world.recv(0, 0)?;
        return world.immediate().allreduce(1, |a: i32, b: i32| a + b)?.wait().map(drop);
    }
    let (report, reports) = mpsc::channel();
    thread::scope(|threads| {
        threads.spawn(move || {
            assert_eq!(reports.recv(), Ok(Class::Request));
            world.send(0, 0).unwrap();
        });
        scope(|scope| {
            let scoped = world.immediate_in(scope);
            // The scope waits for this first, and it comes only after the closure has run.
            let receive = Mutex::new(Some(scoped.recv(0, 0)?));
            _ = scoped.allreduce(1, move |a: i32, b: i32| {
                if let Some(receive) = receive.lock().unwrap().take() {
                    report.send(refusal(receive.wait())).unwrap();
                }
                a + b
            })?;
            scoped.send(0, 1).map(drop)
        })
    })
}

#[tutti_mpi::test(ranks = 1)]
#[should_panic(expected = "Error: Rank:")]
fn an_error_leaves_past_unfinished_requests() -> Result {
    tutti_mpi::run(|mpi| {
        let world = mpi.world();
        let _unmatched = world.immediate().ssend(1, 0)?;
        let mut receive = world.persistent().precv([0; 4], 2, 0)?;
        receive.start()?;
        world.send(1, 99).map(drop)
    })
}

#[tutti_mpi::test(ranks = 2)]
fn dropped_sends_still_arrive(mpi: Mpi) -> Result {
    let world = mpi.world();
    for round in (0..5).filter(|_| world.rank() == 0) {
        _ = world.immediate().ssend(vec![round; 100_000], 1)?;
    }
    world.barrier()?;
    for round in (0..5).filter(|_| world.rank() == 1) {
        assert_eq!(world.recv_vec::<i32>(0)?.0, vec![round; 100_000]);
    }
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
#[should_panic(expected = "a partitioned receive was dropped in mid-round")]
fn a_partitioned_receive_with_no_sender(mpi: Mpi) -> Result {
    mpi.world().persistent().precv([0; 4], 2, 0)?.start()
}

#[tutti_mpi::test(ranks = 1)]
#[should_panic(expected = "1 of its partitions were forgotten")]
fn a_forgotten_partition(mpi: Mpi) -> Result {
    let world = mpi.world();
    let mut send = world.persistent().psend([0; 4], 2, 0)?;
    mem::forget(send.start()?.pop());
    assert_eq!(refusal(send.wait()), Class::Pending);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn windows_that_threads_made_are_freed_in_one_order(mpi: Mpi<Multiple>) -> Result {
    let comms = (0..6).map(|_| mpi.world().dup()).collect::<Result<Vec<_>>>()?;
    thread::scope(|threads| {
        for comm in &comms {
            threads.spawn(|| assert_eq!(Window::create(comm, vec![0], &Info::NONE).unwrap().lens(), [1, 1]));
        }
    });
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
#[should_panic(expected = "its guard or a file has been forgotten")]
fn a_guard_that_one_rank_forgets(mpi: Mpi) -> Result {
    let mut window = Window::<u8>::allocate(&mpi.world(), 1, &Info::NONE)?;
    if mpi.world().rank() == 1 {
        mem::forget(window.lock(1)?);
    }
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
#[should_panic(expected = "Error: Truncate:")]
fn the_error_of_a_dropped_request_is_returned(mpi: Mpi) -> Result {
    let world = mpi.world();
    let mut short = world.immediate().recv(0, 0)?;
    world.send([1, 2], 0)?;
    while !short.test() {}
    Ok(())
}
