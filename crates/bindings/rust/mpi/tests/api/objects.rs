//! Communicators, groups, hints and attributes.

use std::sync::Arc;

use tutti_mpi::attribute::{Key, Object};
use tutti_mpi::datatype::Constructor;
use tutti_mpi::group::Similarity;
use tutti_mpi::{Class, Comm, Datatype, Info, Mpi, Result, Window};

use crate::refusal;

#[tutti_mpi::test(ranks = 4)]
fn communicators_and_groups(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (rank, all) = (world.rank(), world.group()?);
    let reversed = world.split_by((rank > 0).then_some(0), -(rank as i32))?;
    assert_eq!(reversed.map(|it| it.rank()), (rank > 0).then(|| 3 - rank));
    assert_eq!(world.compare(&world.dup()?)?, Similarity::Congruent);
    // SAFETY: the world exists.
    assert_eq!(world.compare(&unsafe { Comm::from_raw(&mpi, world.as_raw()) }?)?, Similarity::Identical);

    let (ends, low) = (all.include([3, 0])?, all.exclude(2..4)?);
    assert_eq!(
        [ends.union(&low)?, ends.intersection(&low)?, low.difference(&all)?].map(|it| it.size()),
        [3, 1, 0]
    );
    assert_eq!(
        (all.translate(rank, &ends)?, ends.compare(&all.include([0, 3])?)?),
        (ends.rank(), Similarity::Similar)
    );
    assert_eq!(world.create(&ends)?.map(|it| it.rank()), [Some(1), None, None, Some(0)][rank]);
    assert!(all.include(0..).is_err());
    Ok(())
}

#[test]
fn info_is_a_map() -> Result {
    let mut info: Info = [("b", "two"), ("a", "one")].into_iter().collect();
    assert_eq!(info.insert("a", -1)?.as_deref(), Some("one"));
    info.insert("c", vec![true, false])?;
    assert!(info.iter().map(|(key, value)| format!("{key}={value}")).eq(["a=-1", "b=two", "c=true,false"]));
    assert_eq!((info.remove("b").as_deref(), info.get("b"), info.len()), (Some("two"), None, 2));

    info.insert("k".repeat(255), "v".repeat(1024))?;
    assert_eq!(refusal(info.insert("k".repeat(256), 1)), Class::InfoKey);
    assert_eq!(refusal(info.insert("", 1)), Class::InfoKey);
    assert_eq!(refusal(info.insert("k", "v".repeat(1025))), Class::InfoValue);
    assert_eq!(refusal(info.insert("k", "a\0b")), Class::Arg);
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn hints_and_names_reach_the_library(mpi: Mpi) -> Result {
    let comm = mpi.world().dup()?;
    comm.set_hints(&[("mpi_assert_no_any_tag", true)].into_iter().collect())?;
    assert_eq!(comm.hints()?.get("mpi_assert_no_any_tag"), Some("true"));
    assert_eq!(refusal(comm.set_hints(&[("", 1)].into_iter().collect())), Class::InfoKey);
    comm.set_name("océan")?;
    assert_eq!((comm.name()?, refusal(comm.set_name(&"n".repeat(128)))), ("océan".into(), Class::Arg));
    assert!(
        !mpi.library_version()?.is_empty() && !mpi.processor_name()?.is_empty() && mpi.time() <= mpi.time()
    );
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn attributes_are_cloned_on_dup_and_dropped_on_free(mpi: Mpi) -> Result {
    let (key, value) = (Key::<Arc<u8>>::new(&mpi)?, Arc::new(7));
    let copies = || Arc::strong_count(&value) - 1;
    let comm = mpi.world().dup()?;
    key.set(&comm, value.clone())?;
    key.set(&comm, value.clone())?;
    let dup = comm.dup()?;
    assert_eq!((copies(), **key.get(&dup)?.unwrap()), (2, 7));
    assert!(Key::<String>::new(&mpi)?.get(&dup)?.is_none());
    assert!(key.remove(&dup)?.is_some() && key.remove(&dup)?.is_none());

    let datatype = Datatype::new(&mpi, Constructor::Dup(Datatype::of::<u8>(&mpi)?))?;
    let window = Window::<u8>::allocate(&dup, 1, &Info::NONE)?;
    key.set(&datatype, value.clone())?;
    key.set(&window, value.clone())?;
    let second = Datatype::new(&mpi, Constructor::Dup(&datatype))?;
    assert_eq!(copies(), 4);
    drop((key, comm, second, datatype));
    window.free()?;
    assert_eq!(copies(), 0);
    Ok(())
}
