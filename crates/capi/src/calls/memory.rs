//! `MPI_Alloc_mem` and `MPI_Free_mem`.

use std::alloc::{self, Layout};
use std::rc::Rc;

use tutti_error::{Result, ensure, error};

use crate::args::Out;
use crate::call::Call;
use crate::handle::InfoCell;

/// A cache line, which is more than any predefined datatype needs.
const ALIGNMENT: usize = 64;

pub fn alloc_mem(cx: &Call, size: usize, info: Option<Rc<InfoCell>>, baseptr: Out<usize>) -> Result {
    const KEY: &str = "mpi_minimum_memory_alignment";
    let alignment = info.and_then(|info| info.borrow().hint(KEY)).unwrap_or(0).max(ALIGNMENT);
    ensure!(alignment.is_power_of_two(), InfoValue, "{KEY} is {alignment}, but must be a power of two");
    let exhausted = || error!(NoMem, "there is no room for {size} bytes aligned to {alignment}");
    let layout = Layout::from_size_align(size.max(1), alignment).map_err(|_| exhausted())?;
    // SAFETY: the size is not zero.
    let base = unsafe { alloc::alloc(layout) } as usize;
    if base == 0 {
        return Err(exhausted());
    }
    cx.allocations.borrow_mut().insert(base, layout);
    baseptr.set(base)
}

pub fn free_mem(cx: &Call, base: usize) -> Result {
    match cx.allocations.borrow_mut().remove(&base) {
        // SAFETY: it was allocated with this layout, and has not been freed.
        Some(layout) => unsafe { alloc::dealloc(base as *mut u8, layout) },
        // As with `free`, null is let pass.
        None => {
            ensure!(base == 0, Base, "base is {base:#x}, which is not from MPI_Alloc_mem, or has been freed")
        }
    }
    Ok(())
}
