//! `MPI_Alloc_mem` and `MPI_Free_mem`.

use tutti_error::{Result, ensure};

use crate::args::Out;
use crate::entry::Call;
use crate::handle::Hints;

/// A cache line, which is more than any predefined datatype needs.
const ALIGNMENT: usize = 64;

pub fn alloc_mem(cx: &Call, size: usize, info: Hints, baseptr: Out<usize>) -> Result {
    const KEY: &str = "mpi_minimum_memory_alignment";
    let alignment = info.and_then(|info| info.borrow().hint(KEY)).unwrap_or(0).max(ALIGNMENT);
    ensure!(alignment.is_power_of_two(), InfoValue, "{KEY} is {alignment}, but must be a power of two");
    baseptr.set(cx.heap.borrow_mut().allocate(cx.joined(), size, alignment)?)
}

pub fn free_mem(cx: &Call, base: usize) -> Result {
    cx.heap.borrow_mut().free(base)
}
