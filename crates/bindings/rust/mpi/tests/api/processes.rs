//! Sessions, spawning and ports.

use std::env;

use tutti_mpi::datatype::{Axis, Constructor, Distribution, Order};
use tutti_mpi::op::Sum;
use tutti_mpi::process::{Port, Program};
use tutti_mpi::{Class, Datatype, Element, Funneled, Info, Mpi, Result, Session};

use crate::refusal;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Mixed(u8, u32);

#[tutti_mpi::test(ranks = 3)]
fn sessions_repeat() -> Result {
    (0..2).try_for_each(|_| {
        Session::run(&Info::NONE, |session| {
            assert!(session.process_sets()?.iter().any(|name| name == "mpi://SELF"));
            let all = session.group("mpi://WORLD")?.comm("test")?;
            assert_eq!(all.bcast(Mixed(all.rank() as u8, 5), 2)?, Mixed(2, 5));
            Ok(())
        })
    })
}

#[tutti_mpi::test(ranks = 2)]
fn the_world_runs_once_and_a_guest_can_join() -> Result {
    tutti_mpi::run(|mpi| -> Result {
        // SAFETY: MPI outlives the guest, which stays on this thread.
        assert_eq!(unsafe { Mpi::<Funneled>::attach() }?.world().allreduce(1, Sum)?, 2);
        mpi.world().barrier()
    })?;
    assert_eq!(refusal(tutti_mpi::run(|_| Ok(()))), Class::Other);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn spawned_ranks_find_their_parents(mpi: Mpi) -> Result {
    if let Some(parents) = mpi.take_parent()? {
        assert!(mpi.take_parent()?.is_none());
        assert_eq!(parents.allreduce((10, 0), Sum)?.1, 2);
        return parents.disconnect();
    }
    let this_test = |ranks| Program::new(env::current_exe().unwrap(), ranks).args(env::args().skip(1));
    let children = mpi.world().spawn(&[this_test(1), this_test(2)], 1)?;
    assert_eq!((children.remote_group()?.size(), children.allreduce((1, 0), Sum)?.1), (3, 30));
    assert_eq!(refusal(mpi.world().disconnect()), Class::Comm);
    children.disconnect()
}

#[tutti_mpi::test(ranks = 2)]
fn a_client_connects_to_a_port(mpi: Mpi) -> Result {
    let (world, alone) = (mpi.world(), mpi.alone());
    let port = (world.rank() == 0).then(|| Port::open(&mpi, &Info::NONE)).transpose()?;
    let name: String = world.bcast_value(port.as_ref().map(|port| port.name().into()), 0)?;
    let link = match port {
        Some(_) => alone.accept(&name, 0, &Info::NONE)?,
        None => alone.connect(&name, 0, &Info::NONE)?,
    };
    assert_eq!(link.sendrecv(world.rank(), 0, 9, 0)?.0, 1 - world.rank());
    link.disconnect()
}

#[tutti_mpi::test(ranks = 1)]
fn a_session_alone_returns_errors_that_have_no_object() -> Result {
    Session::run(&Info::NONE, |session| {
        let (old, order) = (&Datatype::of::<u8>(&session)?, Order::C);
        let subarray = Constructor::Subarray { axes: vec![(3, 2..5)], order, old };
        let axis = Axis { len: 9, ranks: 2, distribution: Distribution::Block, block: Some(4) };
        for bad in [subarray, Constructor::Darray { rank: 0, axes: vec![axis], order, old }] {
            assert_eq!(refusal(Datatype::new(&session, bad)), Class::Arg);
        }
        for ranks in [vec![1], vec![0, 0]] {
            assert_eq!(refusal(session.group("mpi://SELF")?.include(ranks)), Class::Rank);
        }
        let alone = session.group("mpi://SELF")?.comm("test")?;
        assert_eq!(refusal(alone.cartesian([2, 0], [false; 2])), Class::Dims);
        Ok(())
    })
}

#[cfg(feature = "system")]
#[tutti_mpi::test(ranks = 1)]
fn a_session_stays_out_of_a_funneled_library(_mpi: Mpi) {
    let session = std::thread::spawn(|| Session::run(&Info::NONE, |_| Ok(())));
    assert_eq!(refusal(session.join().unwrap()), Class::Session);
}
