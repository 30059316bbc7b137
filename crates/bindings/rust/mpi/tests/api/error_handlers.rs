//! Closures as error handlers.

use std::sync::mpsc::{self, Receiver};

use tempfile::TempDir;
use tutti_mpi::error_handler::{ErrorHandler, Raises};
use tutti_mpi::file::Mode;
use tutti_mpi::runtime::Runtime;
use tutti_mpi::{Class, File, Info, Mpi, Multiple, Result, Session, Window};

use crate::refusal;

/// A handler, and the classes that it hears of. Another maker's library may be unfit for one.
fn listening<L>(runtime: &Runtime<L>) -> Result<Option<(ErrorHandler<'_, L>, Receiver<Class>)>> {
    let (sender, heard) = mpsc::channel();
    match ErrorHandler::new(runtime, move |error| sender.send(error.class()).unwrap()) {
        Err(error) if !runtime.library_version()?.starts_with("Tutti") => {
            assert_eq!(error.class(), Class::UnsupportedOperation);
            Ok(None)
        }
        handler => Ok(Some((handler?, heard))),
    }
}

fn drain(heard: &Receiver<Class>) -> Vec<Class> {
    heard.try_iter().collect()
}

#[tutti_mpi::test(ranks = 2)]
fn communicators_inherit_their_handler(mpi: Mpi<Multiple>) -> Result {
    let Some(((first, heard), (second, others))) = listening(&mpi)?.zip(listening(&mpi)?) else {
        return Ok(());
    };
    let parent = mpi.world().dup()?;
    parent.set_error_handler(Some(&first))?;
    let children = [parent.dup()?, parent.split(0)?, parent.idup()?.wait()?];
    parent.set_error_handler(Some(&second))?;
    for comm in children.iter().chain([&parent, &mpi.world()]) {
        assert_eq!(refusal(comm.send(0, 2)), Class::Rank);
    }
    assert_eq!((drain(&heard), drain(&others)), (vec![Class::Rank; 3], vec![Class::Rank]));

    parent.set_error_handler(None)?;
    drop(first);
    for comm in children.iter().chain([&parent]) {
        assert_eq!(refusal(comm.send(0, 2)), Class::Rank);
    }
    assert_eq!((heard.try_recv(), drain(&others)), (Err(mpsc::TryRecvError::Disconnected), vec![]));
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn windows_and_files_have_handlers(mpi: Mpi<Multiple>) -> Result {
    let Some((handler, heard)) = listening(&mpi)? else { return Ok(()) };
    let (world, folder) = (mpi.world(), TempDir::new().unwrap());
    let window = Window::<u8, _>::allocate(&world, 1, &Info::NONE)?;
    let file = File::open(&world, folder.path().join("data"), Mode::CREATE | Mode::WRITE, &Info::NONE)?;
    window.set_error_handler(Some(&handler)).and(file.set_error_handler(Some(&handler)))?;
    window.call_error_handler(Class::RmaSync)?;
    assert_eq!(refusal(file.read(0, 0)), Class::Access);
    assert_eq!(drain(&heard), [Class::RmaSync, Class::Access]);
    file.close()
}

#[tutti_mpi::test(ranks = 1)]
fn a_session_has_a_handler() -> Result {
    Session::run(&Info::NONE, |session| {
        let Some((handler, heard)) = listening(&session)? else { return Ok(()) };
        session.set_error_handler(Some(&handler))?;
        let class = refusal(session.group("mpi://no-such-set"));
        assert_eq!(drain(&heard), [class]);
        Ok(())
    })
}

#[cfg(not(feature = "system"))]
#[tutti_mpi::test(ranks = 2)]
#[should_panic(expected = "fatal: Rank")]
fn a_panic_in_a_handler_ends_the_job(mpi: Mpi) -> Result {
    let (world, fatal) =
        (mpi.world(), ErrorHandler::new(&mpi, |error| panic!("fatal: {:?}", error.class()))?);
    world.set_error_handler(Some(&fatal))?;
    if world.rank() == 0 {
        _ = world.send(0, 2);
    }
    world.barrier()
}
