//! The memory of `MPI_Alloc_mem`. It lies in the host's shared memory, so that a window over it needs no messages.
//! To the program it is ordinary memory, so a child of `fork` gets a copy.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::process;

use tutti_error::{Result, ensure};
use tutti_objects::Process;
use tutti_shm::Region;

use crate::memory::{LARGE, Memory, own_region, require_available};

/// From this size on a block has a region of its own, as `malloc` would give it a mapping.
const OWN_REGION_FROM: usize = 128 << 10;

/// Smaller blocks are cut from regions of this size, which are never given back.
const SLAB: usize = 1 << 20;

/// Further blocks are private, which bounds the time and memory that a fork takes.
const MAX_SHARED: usize = 128 << 20;

enum Block {
    Private(Memory),
    /// A region of its own.
    OwnRegion,
    /// One from the pool for this size.
    Pooled(usize),
}

/// The unused blocks of one size, a power of two.
#[derive(Default)]
struct Pool {
    freed: Vec<usize>,
    fresh: Range<usize>,
}

/// The blocks that have not been freed, and the regions under them, all by address.
pub struct Heap {
    /// The process id that the regions belong to.
    owner: u32,
    /// The bytes in all regions.
    shared: usize,
    blocks: HashMap<usize, Block>,
    regions: BTreeMap<usize, Region>,
    pools: BTreeMap<usize, Pool>,
}

impl Default for Heap {
    fn default() -> Self {
        let (blocks, regions, pools) = Default::default();
        Self { owner: process::id(), shared: 0, blocks, regions, pools }
    }
}

impl Heap {
    /// Whether this is a child of `fork`, where the regions are private copies.
    fn is_inherited(&self) -> bool {
        process::id() != self.owner
    }

    /// Gives the address of a new block. The alignment is a power of two.
    pub fn allocate(&mut self, process: Option<&Process>, len: usize, alignment: usize) -> Result<usize> {
        let shared = process.filter(|it| can_share(it)).and_then(|process| match len.max(alignment) {
            size @ ..OWN_REGION_FROM => self.take_from_pool(process, size.next_power_of_two()),
            _ => Some((self.add_region(process, len.max(1), alignment)?, Block::OwnRegion)),
        });
        let private =
            || Memory::private(len.max(1), alignment, 0).map(|it| (it.base() as usize, Block::Private(it)));
        let (base, block) = shared.map_or_else(private, Ok)?;
        self.blocks.insert(base, block);
        Ok(base)
    }

    fn take_from_pool(&mut self, process: &Process, size: usize) -> Option<(usize, Block)> {
        let Pool { freed, fresh } = self.pools.entry(size).or_default();
        let base = freed.pop().or_else(|| fresh.next().inspect(|&base| fresh.start = base + size));
        let base = base.or_else(|| {
            let base = self.add_region(process, SLAB, size)?;
            self.pools.entry(size).or_default().fresh = base + size..base + SLAB;
            Some(base)
        })?;
        Some((base, Block::Pooled(size)))
    }

    /// Only what is available is shared. A private block is the kernel's to refuse, since a program may use it sparsely.
    fn add_region(&mut self, process: &Process, len: usize, alignment: usize) -> Option<usize> {
        if len > MAX_SHARED - self.shared
            || self.is_inherited()
            || len > LARGE && require_available(process, len as u128).is_err()
        {
            return None;
        }
        let mut region = own_region(process, len, alignment)?;
        region.reserve(len);
        let base = region.base() as usize;
        self.shared += len;
        self.regions.insert(base, region.copied_on_fork());
        Some(base)
    }

    fn remove_region(&mut self, base: usize) {
        let region = self.regions.remove(&base).expect("the block has one");
        self.shared -= region.size();
        if !self.is_inherited() {
            region.release();
        }
    }

    /// Frees a block. As with `free`, null is let pass.
    pub fn free(&mut self, base: usize) -> Result {
        match self.blocks.remove(&base) {
            Some(Block::Private(memory)) => drop(memory),
            Some(Block::OwnRegion) => self.remove_region(base),
            Some(Block::Pooled(size)) => self.pools.entry(size).or_default().freed.push(base),
            None => ensure!(
                base == 0,
                Base,
                "base is {base:#x}, which is not from MPI_Alloc_mem, or has been freed"
            ),
        }
        Ok(())
    }

    /// The name by which this host's other processes can map some bytes, if those lie in a region.
    pub fn name_of(&self, base: usize, len: usize) -> Option<u64> {
        let (start, region) = self.regions.range(..=base).next_back()?;
        region.name_of(base - start, len).filter(|_| !self.is_inherited())
    }
}

fn can_share(process: &Process) -> bool {
    process.size > 1 && !process.engine().transport().forces_fabric()
}
