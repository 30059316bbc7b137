//! Subarrays and distributed arrays. Both choose some indices of each dimension.

use tutti_error::{Result, ensure};

use super::build::bytes;
use super::{Part, TypeMap};
use crate::{Distribution, Order};

/// Of `size` indices, `count` blocks of `length` that are `period` apart from `start` on, and then one of
/// `rest`. Every index chosen is below `size`.
#[derive(Default)]
pub(super) struct Dimension {
    size: i64,
    start: i64,
    count: i64,
    length: i64,
    period: i64,
    rest: i64,
}

pub(super) fn nest(mut dimensions: Vec<Dimension>, order: Order, old: &TypeMap) -> Result<TypeMap> {
    ensure!(!dimensions.is_empty(), Arg, "ndims is 0, but must be positive");
    if order == Order::C {
        dimensions.reverse();
    }
    dimensions.into_iter().try_fold(
        old.clone(),
        |old, Dimension { size, start, count, length, period, rest }| {
            let extent = old.extent();
            let mut parts = vec![Part {
                count: count as usize,
                stride: if count > 1 { bytes(period, extent)? } else { 0 },
                ..Part::block(bytes(start, extent)?, length as usize, &old)
            }];
            if rest > 0 {
                parts.push(Part::block(bytes(start + count * period, extent)?, rest as usize, &old));
            }
            TypeMap::resized(parts, 0, bytes(size, extent)?)
        },
    )
}

pub(super) fn subarray(sizes: &[i64], subsizes: &[i64], starts: &[i64]) -> Result<Vec<Dimension>> {
    let dimension = |at: usize| {
        let (size, length, start) = (sizes[at], subsizes[at], starts[at]);
        ensure!(size > 0, Arg, "array_of_sizes[{at}] is {size}, but must be positive");
        // The standard wants at least one, but programs give an idle rank an empty subarray.
        ensure!(
            (0..=size).contains(&length),
            Arg,
            "array_of_subsizes[{at}] is {length}, but must be from 0 to {size}"
        );
        let last = size - length;
        ensure!(
            (0..=last).contains(&start),
            Arg,
            "array_of_starts[{at}] is {start}, but must be from 0 to {last}"
        );
        Ok(Dimension { size, start, count: 1, length, ..Dimension::default() })
    };
    (0..sizes.len()).map(dimension).collect()
}

pub(super) fn darray(
    size: i64,
    rank: i64,
    gsizes: &[i64],
    distribs: &[Distribution],
    dargs: &[Option<i64>],
    psizes: &[i64],
) -> Result<Vec<Dimension>> {
    ensure!(size > 0, Arg, "size is {size}, but must be positive");
    ensure!((0..size).contains(&rank), Rank, "rank is {rank}, but must be from 0 to {}", size - 1);
    let grid = psizes.iter().try_fold(1_i64, |grid, &each| grid.checked_mul(each).filter(|_| each > 0));
    ensure!(
        grid == Some(size),
        Arg,
        "array_of_psizes is {psizes:?}, but must be positive numbers whose product is size, {size}"
    );

    // The grid of processes is row-major whatever the array's order.
    let mut inner_grid = size;
    let dimension = |at: usize| {
        let (gsize, psize) = (gsizes[at], psizes[at]);
        ensure!(gsize > 0, Arg, "array_of_gsizes[{at}] is {gsize}, but must be positive");
        let least = if distribs[at] == Distribution::Block { (gsize - 1) / psize + 1 } else { 1 };
        let darg = if distribs[at] == Distribution::None { gsize } else { dargs[at].unwrap_or(least) };
        ensure!(darg >= least, Arg, "array_of_dargs[{at}] is {darg}, but must be at least {least}");
        inner_grid /= psize;
        Ok(cyclic(gsize, darg, rank / inner_grid % psize, psize))
    };
    (0..gsizes.len()).map(dimension).collect()
}

/// What the process at `place` among `psize` gets, when `size` indices are dealt out `length` at a time.
fn cyclic(size: i64, length: i64, place: i64, psize: i64) -> Dimension {
    let start = place.saturating_mul(length).min(size);
    let period = psize.saturating_mul(length);
    let (cycles, left) = ((size - start) / period, (size - start) % period);
    let (count, rest) = if left >= length { (cycles + 1, 0) } else { (cycles, left) };
    Dimension { size, start, count, length, period, rest }
}
