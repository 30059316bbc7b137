//! Running out of memory as an error, where Rust would end the process.

use std::hint::black_box;

use crate::{Result, error};

/// Less than this is not worth asking for twice.
const SMALL: usize = 64 << 10;

/// Fails unless `count` items of `size` bytes can be allocated just now. A call asks this before it allocates in
/// proportion to its arguments.
#[inline]
pub fn require_memory(count: usize, size: usize) -> Result {
    let bytes = count.saturating_mul(size);
    if bytes < SMALL { Ok(()) } else { try_to_allocate(bytes) }
}

#[inline(never)]
fn try_to_allocate(bytes: usize) -> Result {
    let mut trial = Vec::<u8>::new();
    trial
        .try_reserve_exact(bytes)
        .map_err(|_| error!(NoMem, "cannot allocate the {bytes} bytes that the call needs"))?;
    // The compiler would else leave the allocation out.
    black_box(trial);
    Ok(())
}
