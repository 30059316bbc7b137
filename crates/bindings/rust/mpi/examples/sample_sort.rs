//! Sorts records that are spread over the ranks, and checks the order and that none is lost.
//!
//!     cargo build --release --example sample_sort
//!     mpiexec -n 4 target/release/examples/sample_sort

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use tutti_mpi::op::{Max, Sum};
use tutti_mpi::{Comm, Element, Mpi, Result};

const RECORDS_PER_RANK: u32 = 20_000;

#[derive(Clone, Copy, Hash, PartialEq, Eq, PartialOrd, Ord, Element)]
#[repr(C)]
struct Record {
    key: u64,
    line: u32,
}

fn main() -> Result {
    tutti_mpi::run(sort_and_check)
}

/// Sorts records with random keys.
pub fn sort_and_check(mpi: Mpi) -> Result {
    let world = mpi.world();
    let records: Vec<_> =
        (0..RECORDS_PER_RANK).map(|line| Record { key: hash((world.rank(), line)), line }).collect();
    let before = checksum(&world, &records)?;
    let sorted = sample_sort(&world, records)?;

    assert_eq!(checksum(&world, &sorted)?, before, "records were lost or changed");
    assert!(sorted.is_sorted());
    let greatest_before = world.exscan(sorted.last().map_or(0, |last| last.key), Max)?;
    assert!(world.rank() == 0 || sorted.iter().all(|record| record.key >= greatest_before));
    let fullest = world.reduce(sorted.len(), Max, 0)?;
    if world.rank() == 0 {
        println!("{} ranks sorted {} records, and the fullest has {fullest}", world.size(), before[0]);
    }
    Ok(())
}

/// Gives each rank a sorted run, which follows that of the rank before. Every rank must have some items.
fn sample_sort<T: Element + Ord>(comm: &Comm, mut items: Vec<T>) -> Result<Vec<T>> {
    let ranks = comm.size();
    items.sort_unstable();
    let samples: Vec<_> = (0..ranks).map(|index| items[index * items.len() / ranks]).collect();
    let (mut samples, _) = comm.allgather_vec(samples)?;
    samples.sort_unstable();

    let cut = |rank| match samples.get(rank * ranks) {
        Some(splitter) => items.partition_point(|item| item < splitter),
        None => items.len(),
    };
    let buckets: Vec<_> = (0..ranks).map(|rank| cut(rank)..cut(rank + 1)).collect();
    let (mut own, _) = comm.alltoall_vec(&items, &buckets)?;
    own.sort();
    Ok(own)
}

/// The number of all ranks' records, and a hash that does not depend on their order.
fn checksum(comm: &Comm, records: &[Record]) -> Result<[u64; 2]> {
    comm.allreduce([records.len() as u64, records.iter().map(hash).fold(0, u64::wrapping_add)], Sum)
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
