//! Constructors, there and back.

use tutti_mpi::datatype::{Axis, Constructor, Distribution, Order};
use tutti_mpi::sys::*;
use tutti_mpi::{Class, Datatype, Mpi, Result};

use crate::refusal;

#[tutti_mpi::test(ranks = 1)]
fn contents_give_back_each_constructor(mpi: Mpi) -> Result {
    use Constructor::*;
    let int = Datatype::of::<i32>(&mpi)?;
    let old = &Datatype::new(&mpi, Contiguous { count: 2, old: &int })?;
    let axis = |distribution, block| Axis { len: 8, ranks: 2, distribution, block };
    let axes = vec![axis(Distribution::Block, None), axis(Distribution::Cyclic, Some(2))];
    let constructors = [
        (Named(&int), 4),
        (Dup(old), 8),
        (Vector { count: 2, block: 3, stride: -4, old }, 48),
        (Hvector { count: 2, block: 3, stride: 40, old }, 48),
        (Indexed { blocks: vec![(5, 1), (-3, 2)], old }, 24),
        (Hindexed { blocks: vec![(48, 1), (0, 2)], old }, 24),
        (IndexedBlock { block: 2, displacements: vec![6, 0, 3], old }, 48),
        (HindexedBlock { block: 1, displacements: vec![16, 0], old }, 16),
        (Struct(vec![(0, 1, &int), (8, 2, old)]), 20),
        (Subarray { axes: vec![(4, 1..3), (5, 2..5)], order: Order::Fortran, old }, 48),
        (Darray { rank: 3, axes, order: Order::C, old }, 128),
        (Resized { bounds: -4..20, old }, 8),
        (F90Real(Some(10), None), 8),
        (F90Complex(Some(5), Some(30)), 8),
        (F90Integer(9), 4),
    ];
    for (constructor, size) in constructors {
        let built = Datatype::new(&mpi, constructor.clone())?;
        let rebuilt = Datatype::new(&mpi, built.contents()?)?;
        assert_eq!(format!("{:?}", rebuilt.contents()?), format!("{constructor:?}"));
        assert_eq!((built.size()?, rebuilt.true_bounds()?), (size, built.true_bounds()?));
    }
    assert_eq!(refusal(Datatype::new(&mpi, Named(old))), Class::Type);
    assert_eq!(refusal(Datatype::new(&mpi, Contiguous { count: usize::MAX, old })), Class::Count);
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn a_c_library_may_use_the_narrow_constructors(mpi: Mpi) -> Result {
    let mut raw = MPI_DATATYPE_NULL;
    // SAFETY: MPI runs, each array has two entries, and the datatype is committed and never freed.
    let theirs = unsafe {
        MPI_Type_create_hindexed(2, [1, 3].as_ptr(), [64, 8].as_ptr(), MPI_DOUBLE, &mut raw);
        MPI_Type_commit(&mut raw);
        Datatype::from_raw(&mpi, raw)
    };
    let Constructor::Hindexed { blocks, old } = theirs.contents()? else { panic!("it is {theirs:?}") };
    assert_eq!((blocks, old.as_raw()), (vec![(64, 1), (8, 3)], MPI_DOUBLE));
    Ok(())
}
