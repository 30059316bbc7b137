//! The memory of `MPI_Alloc_mem`. Large blocks lie in the host's shared memory, so that a window over them can be near.

use std::collections::BTreeMap;

use tutti_error::{Result, ensure};
use tutti_objects::Process;
use tutti_transport::shm::Region;

use crate::memory::{LARGE, Memory, require_room};

/// From this size on, `malloc` too makes a mapping for a block.
const SHARED_FROM: usize = 128 << 10;

/// Each shared block takes one of a process's 65,530 mappings, and a ring that finds none left ends the job.
const MOST_SHARED: usize = 4096;

/// The blocks that have not been freed.
#[derive(Default)]
pub struct Heap {
    by_address: BTreeMap<usize, Memory>,
    /// How many of them are shared.
    shared: usize,
}

impl Heap {
    /// Gives the address of a new block. The alignment is a power of two.
    pub fn allocate(&mut self, process: Option<&Process>, len: usize, alignment: usize) -> Result<usize> {
        let may_share = len >= SHARED_FROM && self.shared < MOST_SHARED;
        let shared = process.filter(|_| may_share).and_then(|it| share(it, len, alignment));
        self.shared += usize::from(shared.is_some());
        let block = match shared {
            Some(region) => Memory::Shared(region),
            None => Memory::private(len.max(1), alignment, 0)?,
        };
        let base = block.base() as usize;
        self.by_address.insert(base, block);
        Ok(base)
    }

    /// Frees a block. As with `free`, null is let pass.
    pub fn free(&mut self, base: usize) -> Result {
        let block = self.by_address.remove(&base);
        ensure!(
            block.is_some() || base == 0,
            Base,
            "base is {base:#x}, which is not from MPI_Alloc_mem, or has been freed"
        );
        self.shared -= usize::from(matches!(block, Some(Memory::Shared(_))));
        block.into_iter().for_each(|block| block.release(true));
        Ok(())
    }

    /// The name by which this host's other processes can map some bytes, if those lie in a shared block.
    pub fn name_of(&self, base: usize, len: usize) -> Option<u64> {
        match self.by_address.range(..=base).next_back()? {
            (start, Memory::Shared(region)) => region.name_of(base - start, len),
            (_, Memory::Private(..)) => None,
        }
    }
}

/// Shared memory is never refused when it is mapped, but kills when it is touched, so the room is checked here.
fn share(process: &Process, len: usize, alignment: usize) -> Option<Region> {
    let mut engine = process.engine();
    let network = engine.transport();
    let is_wanted = process.size > 1 && !network.shuns_memory() && !network.near().is_limited();
    if !is_wanted || len >= LARGE && require_room(len as u128).is_err() {
        return None;
    }
    let name = network.near().allocate_region(len).ok()?;
    network.near().map_region(process.me(), name, len, alignment).ok()
}
