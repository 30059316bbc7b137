//! The API on real jobs. With the feature `system` they run on whichever `libmpi_abi.so.1` the loader finds.

mod buffers;
mod collectives;
#[cfg(not(feature = "system"))]
mod cuda;
mod datatypes;
mod drops;
mod ending;
mod error_handlers;
#[cfg(not(feature = "system"))]
mod faults;
mod files;
mod messages;
#[cfg(not(feature = "system"))]
mod new_crate;
mod objects;
mod processes;
mod requests;
mod windows;

#[path = "../../examples/conjugate_gradient.rs"]
#[expect(dead_code)]
mod conjugate_gradient;
#[path = "../../examples/sample_sort.rs"]
#[expect(dead_code)]
mod sample_sort;

use tutti_mpi::{Class, Comm, Mpi, Result};

#[tutti_mpi::test(ranks = 3)]
fn conjugate_gradient(mpi: Mpi) -> Result {
    conjugate_gradient::solve(mpi)
}

#[tutti_mpi::test(ranks = 4)]
fn sample_sort(mpi: Mpi) -> Result {
    sample_sort::sort_and_check(mpi)
}

/// The ranks before and after this one, in a ring.
fn ring<L>(comm: &Comm<L>) -> (usize, usize) {
    ((comm.rank() + comm.size() - 1) % comm.size(), (comm.rank() + 1) % comm.size())
}

/// The class of a call's error.
#[track_caller]
fn refusal<T>(result: Result<T>) -> Class {
    result.err().expect("the call fails").class()
}
