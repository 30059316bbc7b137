//! Derived elements and views.

use ndarray::{Array, s};
use num_complex::Complex64;
use tutti_mpi::datatype::Constructor;
use tutti_mpi::op::Product;
use tutti_mpi::{Class, Datatype, Element, Mpi, Result, View};

use crate::refusal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C)]
struct Tagged<T>(u8, T);

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C)]
struct Cell {
    corners: [[Tagged<f64>; 2]; 2],
    level: u16,
}

#[tutti_mpi::test(ranks = 2)]
fn structs_travel_without_their_padding(mpi: Mpi) -> Result {
    let (world, cell) = (mpi.world(), Cell { corners: [[Tagged(1, 0.5), Tagged(2, 1.5)]; 2], level: 9 });
    let cells = world.bcast(vec![if world.rank() == 0 { cell } else { Cell::default() }; 50], 0)?;
    assert_eq!(cells, [cell; 50]);
    assert_eq!(world.allreduce(Complex64::I, Product)?, Complex64::new(-1.0, 0.0));

    let datatype = Datatype::of::<Cell>(&mpi)?;
    assert_eq!((datatype.size()?, datatype.bounds()?), (4 * 9 + 2, 0..size_of::<Cell>() as isize));
    let (bytes, status) = mpi.alone().sendrecv(Tagged(7, u32::MAX), 0, [0_u8; 8], 0)?;
    assert_eq!((bytes, status.count::<u8>()?), ([7, 255, 255, 255, 255, 0, 0, 0], 5));
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn subarrays_agree_with_indexing(mpi: Mpi) -> Result {
    let (alone, mut random) = (mpi.alone(), fastrand::Rng::with_seed(1));
    for _ in 0..300 {
        let shape = [(); 3].map(|()| random.usize(0..5));
        let ranges = shape.map(|len| {
            let start = random.usize(0..=len);
            start..random.usize(start..=len)
        });
        let whole: Vec<usize> = (1..=shape.iter().product()).collect();
        let is_selected = |at: usize| {
            let index = [at / shape[2] / shape[1], at / shape[2] % shape[1], at % shape[2]];
            ranges.iter().zip(index).all(|(range, index)| range.contains(&index))
        };
        let selected: Vec<_> = whole.iter().copied().filter(|it| is_selected(it - 1)).collect();
        let view = View::subarray(&whole, shape, ranges.clone())?;
        assert_eq!(alone.sendrecv(view, 0, vec![0; selected.len()], 0)?.0, selected);

        let view = View::subarray(vec![0; whole.len()], shape, ranges.clone())?;
        let filled = alone.sendrecv(&selected, 0, view, 0)?.0.into_base();
        assert!(filled.iter().enumerate().all(|(at, &it)| it == if is_selected(at) { at + 1 } else { 0 }));
    }
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn views_stay_within_their_buffers(mpi: Mpi) -> Result {
    let items = [1, 2, 3, 4, 5];
    assert_eq!(mpi.alone().sendrecv(View::strided(&items, 2, 2, 3)?, 0, [0; 4], 0)?.0, [1, 2, 4, 5]);
    assert_eq!(refusal(View::strided(&items, 2, 2, 4)), Class::Buffer);
    assert_eq!(refusal(View::strided(&items, usize::MAX, 1, usize::MAX)), Class::Buffer);
    assert_eq!(refusal(View::subarray(&items, [2, 3], [0..1, 0..1])), Class::Buffer);
    assert_eq!(refusal(View::subarray(&items, [1, 5], [0..1, 3..6])), Class::Arg);

    let picks = |displacements| {
        let old = Datatype::of::<i32>(&mpi)?;
        Datatype::new(&mpi, Constructor::IndexedBlock { block: 1, displacements, old })
    };
    let reversed = picks(vec![4, 0])?;
    assert_eq!(mpi.alone().sendrecv(View::typed(&items, 1, &reversed)?, 0, [0; 2], 0)?.0, [5, 1]);
    assert_eq!(refusal(View::typed(&items, 2, &reversed)), Class::Buffer);
    assert_eq!(refusal(View::typed(&items, usize::MAX, &reversed)), Class::Count);
    assert_eq!(refusal(View::typed(&items, 1, &picks(vec![-1])?)), Class::Buffer);
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
fn ndarray_views_travel_in_logical_order(mpi: Mpi) -> Result {
    let (alone, cube) = (mpi.alone(), Array::from_shape_fn((3, 4, 5), |(i, j, k)| 100 * i + 10 * j + k));
    let row = cube.slice(s![1, 2, ..]);
    let views = [cube.view(), cube.t(), cube.slice(s![..;-1, 1..3, ..;2]), row.broadcast((2, 3, 5)).unwrap()];
    for view in views {
        let (flat, _) = alone.sendrecv(view, 0, vec![0; view.len()], 0)?;
        assert!(flat.iter().eq(view));
        let mut copy = Array::<usize, _>::zeros(view.t().raw_dim());
        alone.sendrecv(flat, 0, copy.view_mut().reversed_axes(), 0)?;
        assert_eq!(copy.t(), view);
    }
    Ok(())
}

#[derive(Clone, Copy, Element)]
#[repr(C, align(16384))]
struct Padded(u8);

#[tutti_mpi::test(ranks = 3)]
fn a_closure_leaves_trailing_padding_alone(mpi: Mpi) -> Result {
    for len in [1, 3] {
        let sums = mpi.world().allreduce(vec![Padded(2); len], |a: Padded, b: Padded| Padded(a.0 + b.0))?;
        assert!(sums.iter().all(|sum| sum.0 == 6));
    }
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn packed_buffers_travel_together(mpi: Mpi) -> Result {
    let (world, mut bytes) = (mpi.world(), Vec::new());
    let other = 1 - world.rank();
    world.pack(Tagged(world.rank() as u8, 0.5), &mut bytes)?;
    world.pack([0; 0], &mut bytes)?;
    world.pack(View::strided([1, 2, 3], 2, 1, 2)?, &mut bytes)?;
    let room = vec![0_u8; bytes.len()];
    let (_, theirs) = world.immediate().sendrecv(bytes, other, room, other)?.wait()?;
    let mut rest = &theirs[..];
    assert_eq!(world.unpack(&mut rest, Tagged(9, 0.0))?, Tagged(other as u8, 0.5));
    assert_eq!(refusal(world.unpack(&mut rest, [0; 3])), Class::Truncate);
    assert_eq!((world.unpack(&mut rest, [0; 2])?, rest.len()), ([1, 3], 0));
    Ok(())
}
