//! Files.

use std::io::SeekFrom;
use std::path::PathBuf;
use std::{fs, mem};

use tempfile::TempDir;
use tutti_mpi::datatype::{Constructor, Order};
use tutti_mpi::file::{At, FileView, Mode};
use tutti_mpi::op::Sum;
use tutti_mpi::{Class, Comm, Datatype, File, Info, Mpi, Result, View};

use crate::refusal;

const NEW: Mode = Mode::CREATE_NEW.union(Mode::READ).union(Mode::WRITE);

/// A path that all ranks know, in a folder of rank 0's.
fn scratch(world: &Comm) -> Result<(Option<TempDir>, PathBuf)> {
    let folder = (world.rank() == 0).then(|| TempDir::new().unwrap());
    let path = world.bcast_value(folder.as_ref().map(|folder| folder.path().join("data")), 0)?;
    Ok((folder, path))
}

#[tutti_mpi::test(ranks = 2)]
fn views_interleave_the_ranks(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (rank, (_folder, path)) = (world.rank(), scratch(&world)?);
    let mut file = File::open(&world, &path, NEW, &[("cb_nodes", 1)].into_iter().collect())?;
    let (element, axes) = (Datatype::of::<u8>(&mpi)?, vec![(3, 0..3), (2, rank..rank + 1)]);
    let pattern = Datatype::new(&mpi, Constructor::Subarray { axes, order: Order::C, old: &element })?;
    file.set_view(FileView {
        start: 1,
        element: &element,
        pattern: &pattern,
        representation: "native".into(),
    })?;
    let view = file.view()?;
    assert_eq!((view.start, view.pattern.bounds()?, &*view.representation), (1, 0..6, "native"));
    assert_eq!(file.hints()?.get("cb_nodes"), Some("1"));

    let text = ["abc", "ABC"][rank];
    file.immediate().write_all(text, At::Pointer)?.wait()?;
    assert_eq!(file.position(At::Pointer)?, 3);
    file.sync().and(world.barrier())?;
    file.seek(SeekFrom::Current(-2))?;
    assert_eq!(file.read_all([0; 2], At::Pointer)?.0, text.as_bytes()[1..]);
    file.close()?;
    assert_eq!(fs::read(path).unwrap(), b"\0aAbBcC");
    world.barrier()
}

#[tutti_mpi::test(ranks = 3)]
fn offsets_and_the_shared_pointer(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (_folder, path) = scratch(&world)?;
    assert_eq!(refusal(File::open(&world, &path, Mode::READ, &Info::NONE)), Class::NoSuchFile);
    let file = File::open(&world, &path, NEW, &Info::NONE)?;
    file.set_atomicity(true)?;
    file.write_all(["a", "bb", "ccc"][world.rank()], At::Shared)?;
    world.barrier()?;
    assert_eq!((file.size()?, file.position(At::Shared)?, file.group()?.size()), (6, 6, 3));
    let (tail, status) = file.read([0; 8], 2)?;
    assert_eq!(&tail[..status.count::<u8>()?], b"bccc");
    assert_eq!(refusal(file.write("x", u64::MAX)), Class::Arg);
    world.barrier().and(file.set_size(2))?;
    assert_eq!(file.size()?, 2);
    file.close()?;
    if world.rank() == 0 {
        File::delete(&mpi, &path)?;
        assert!(!path.exists());
    }
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn files_are_closed_after_their_dropped_requests() -> Result {
    let folder = TempDir::new().unwrap();
    let [dropped, closed] = ["dropped", "closed"].map(|name| folder.path().join(name));
    tutti_mpi::run(|mpi| -> Result {
        let open = |path| File::open(&mpi.world(), path, NEW | Mode::DELETE_ON_CLOSE, &Info::NONE);
        for (index, file) in [open(&dropped)?, open(&closed)?].into_iter().enumerate() {
            drop(file.immediate().write_all(vec![1_u8; 1 << 20], 0)?);
            if index == 1 {
                file.close()?;
            }
        }
        assert!(!closed.exists());
        Ok(())
    })?;
    assert!(!dropped.exists());
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
#[should_panic(expected = "a request on the file has been forgotten")]
fn a_forgotten_request_fails_the_run(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (_folder, path) = scratch(&world)?;
    let file = File::open(&world, &path, NEW, &Info::NONE)?;
    if world.rank() == 0 {
        mem::forget(file.immediate().write("text", 0)?);
        assert_eq!(refusal(file.close()), Class::FileInUse);
    }
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn split_accesses_overlap_with_other_calls(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (rank, (_folder, path)) = (world.rank(), scratch(&world)?);
    let mut file = File::open(&world, &path, NEW, &Info::NONE)?;
    let (text, own) = (["ab", "AB"][rank], 4 + 4 * rank as u64);
    let places = [At::Shared, At::Offset(own), At::Pointer];
    file.seek(SeekFrom::Start(own + 2))?;
    for at in places {
        assert_eq!(file.write_all_during(text, at, || world.allreduce(1, Sum))?.1?, 2);
    }
    file.sync().and(world.barrier()).and(file.sync())?;
    assert_eq!(fs::read(&path).unwrap(), b"abABababABAB");

    file.seek(SeekFrom::Start(own + 2)).and(file.seek_shared(SeekFrom::Start(0)))?;
    for at in places {
        let mut spread = *b"...";
        let ((_, status), _) = file.read_all_during(View::strided(&mut spread, 2, 1, 2)?, at, || ())?;
        assert_eq!((&spread, status.count::<u8>()?), ([b"a.b", b"A.B"][rank], 2));
    }
    assert_eq!(refusal(file.write_all_during(text, u64::MAX, || panic!("nothing has begun"))), Class::Arg);
    file.close()
}
