//! Jobs that lose a rank.

use tutti_mpi::op::Sum;
use tutti_mpi::{Any, Class, Mpi, Request, Result};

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
    assert_eq!(world.acknowledge(usize::MAX)?, 1);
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
