//! Jobs that lose a rank.

use tutti_mpi::op::Sum;
use tutti_mpi::{Any, Class, Info, Mpi, Request, Result, Window};

use crate::refusal;

#[tutti_mpi::test(ranks = 4, fault_tolerant = true)]
fn survivors_agree_and_shrink(mpi: Mpi) {
    // An error that left the test would pass for one more death.
    recover(&mpi).unwrap();
}

fn recover(mpi: &Mpi) -> Result {
    let world = mpi.world();
    assert!(world.is_fault_tolerant());
    if world.rank() == 1 {
        std::process::exit(9);
    }
    assert_eq!(refusal(world.recv(0, 1)), Class::ProcFailed);
    assert_eq!(refusal(world.barrier()), Class::ProcFailed);
    assert_eq!(world.failed()?.size(), 1);

    // A wildcard receive gives its buffer up for good, so a later message must not reach it.
    let requests = world.immediate();
    assert_eq!(refusal(requests.recv(vec![0; 9], Any)?.wait()), Class::ProcFailed);
    assert_eq!(refusal(Request::wait_any(&mut vec![requests.recv(vec![0; 9], Any)?])), Class::ProcFailed);
    let mut tested = requests.recv(vec![0; 9], Any)?;
    assert!(tested.test());
    assert_eq!(refusal(tested.wait()), Class::ProcFailed);
    assert_eq!((world.acknowledge(0)?, refusal(world.agree(1))), (0, Class::ProcFailed));
    assert_eq!(world.acknowledged()?.size(), 0);
    world.acknowledge_all()?;
    assert_eq!((world.acknowledged()?.size(), world.acknowledge(usize::MAX)?), (1, 1));
    world.send(7, world.rank())?;
    assert_eq!(world.recv(0, Any)?.0, 7);
    // Nor does a request that is dropped keep the job from ending well.
    _ = requests.send(vec![0; 99], 1)?;

    assert_eq!(world.iagree(!(1 << world.rank()))?.wait()?, !0b1101);
    if world.rank() == 3 {
        world.revoke()?;
    }
    assert_eq!(refusal(world.recv(0, Any)), Class::Revoked);
    assert!(world.is_revoked()?);
    for survivors in [world.shrink()?, world.ishrink()?.wait()?.comm()?] {
        assert_eq!((survivors.size(), survivors.rank()), (3, world.rank().saturating_sub(1)));
        assert_eq!(survivors.allreduce(world.rank(), Sum)?, 5);
    }
    Ok(())
}

#[tutti_mpi::test(ranks = 3, fault_tolerant = true)]
fn windows_are_freed_after_epochs_that_failed(mpi: Mpi) {
    lose_a_rank_in_epochs(&mpi).unwrap();
}

fn lose_a_rank_in_epochs(mpi: &Mpi) -> Result {
    let world = mpi.world();
    let new = || Window::create(&world, vec![world.rank()], &Info::NONE);
    let [mut fenced, mut posted, mut locked, mut late] = [new()?, new()?, new()?, new()?];
    let all = fenced.group()?;
    let epochs = [fenced.fence()?, posted.post_start(&all, &all)?];
    let lock = locked.lock_all()?;
    if world.rank() == 1 {
        world.recv(0, 0)?;
        world.recv(0, 2)?;
        std::process::exit(9);
    }
    world.send(0, 1)?;
    assert_eq!(refusal(world.recv(0, 1)), Class::ProcFailed);

    for epoch in epochs {
        assert_eq!(refusal(epoch.close()), Class::ProcFailed);
    }
    assert_eq!(refusal(lock.unlock()), Class::ProcFailed);
    assert_eq!(refusal(late.post_start(&all, &all)), Class::ProcFailed);
    // A peer that has not heard of the death could still put, so only a window of locks lends its elements.
    assert_eq!(*locked.local()?, [world.rank()]);
    for window in [&mut fenced, &mut posted, &mut late] {
        assert_eq!(refusal(window.local()), Class::RmaSync);
        assert_eq!(window.lock(world.rank())?.get(9, world.rank(), 0)?, world.rank());
    }
    world.shrink()?.barrier()?;
    for window in [fenced, posted, locked, late] {
        assert_eq!(refusal(window.free()), Class::ProcFailed);
    }
    Ok(())
}
