//! Where the blocks of a dynamic window lie.
//!
//! Not every MPI checks the address of an access, so the origin must. Each rank lists its blocks in a second window,
//! whose locks are apart from the program's epochs. An origin reads a target's list when it meets an offset that it does
//! not know. What it has read stays true, because blocks are only detached by all ranks together.

use std::ffi::c_int;
use std::mem::{self, ManuallyDrop};
use std::ops::Range;
use std::ptr;
use std::sync::Mutex;

use tutti_error::{Result, error};

use crate::Comm;
use crate::buffer::Element;
use crate::ffi::{check, lock, output};
use crate::sys::*;

/// One attached vector.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Block {
    pub offset: usize,
    pub len: usize,
    /// Exposed.
    pub address: usize,
}

/// The address and the length of a rank's list.
type Head = [usize; 2];

/// Its methods call MPI, so it is reachable only through a window. It must be [freed](Self::free) or leaked.
pub struct Directory<T> {
    raw: MPI_Win,
    rank: usize,
    /// The address of each rank's head.
    heads: Vec<usize>,
    /// These two are attached to `raw`, and change only under an exclusive lock.
    head: Vec<usize>,
    list: Vec<Block>,
    /// The elements of each block in `list`.
    memory: Vec<Vec<T>>,
    /// Offsets are never used again.
    next_offset: usize,
    /// The start of each other rank's list. The mutex also keeps threads from taking the same lock of `raw`.
    known: Mutex<Vec<Vec<Block>>>,
}

impl<T: Element> Directory<T> {
    /// Collective.
    pub fn new<L>(comm: &Comm<'_, L>) -> Result<Self> {
        let mut head = ManuallyDrop::new(vec![0; size_of::<Head>() / size_of::<usize>()]);
        // SAFETY: the handles are live. The head is leaked unless the directory gets it.
        let raw = unsafe {
            let raw = output(|new| MPI_Win_create_dynamic(MPI_INFO_NULL, comm.as_raw(), new))?;
            check(MPI_Win_set_errhandler(raw, MPI_ERRORS_RETURN))?;
            attach(raw, &mut head).map(|()| raw)?
        };
        let (_, heads) = comm.allgather(([head.as_ptr().expose_provenance()], vec![0; comm.size()]))?;
        Ok(Self {
            raw,
            rank: comm.rank(),
            heads,
            head: ManuallyDrop::into_inner(head),
            list: Vec::new(),
            memory: Vec::new(),
            next_offset: 0,
            known: Mutex::new(vec![Vec::new(); comm.size()]),
        })
    }

    /// Attaches some elements to `window`, lists them, and gives their offsets.
    ///
    /// # Safety
    ///
    /// The window must be the directory's, and there must be an element.
    pub unsafe fn attach(&mut self, window: MPI_Win, mut memory: Vec<T>) -> Result<Range<usize>> {
        let (offset, len) = (self.next_offset, memory.len());
        let block = Block { offset, len, address: memory.as_mut_ptr().expose_provenance() };
        // SAFETY: the caller's promise, and the memory is kept until it is detached.
        unsafe { attach(window, &mut memory) }?;
        self.next_offset += len;
        self.change(|list, all| (list.push(block), all.push(mem::take(&mut memory))))
            .inspect_err(|_| mem::forget(memory))?;
        Ok(offset..offset + len)
    }

    /// Detaches the block at a place in the list, and gives its elements back.
    ///
    /// # Safety
    ///
    /// The window must be the directory's. No rank may access it until all have [forgotten](Self::forget_lists).
    pub unsafe fn detach(&mut self, window: MPI_Win, index: usize) -> Result<Vec<T>> {
        let (block, memory) =
            self.change(|list, all| (list.remove(index), ManuallyDrop::new(all.remove(index))))?;
        // SAFETY: the caller's promise.
        check(unsafe { MPI_Win_detach(window, ptr::with_exposed_provenance(block.address)) })?;
        Ok(ManuallyDrop::into_inner(memory))
    }

    pub fn forget_lists(&mut self) {
        lock(&self.known).iter_mut().for_each(Vec::clear);
    }

    /// The place in this rank's list of the block that starts at an offset, and the block.
    pub fn starting_at(&self, offset: usize) -> Result<(usize, Block)> {
        let index = self.list.binary_search_by_key(&offset, |block| block.offset);
        let index =
            index.map_err(|_| error!(RmaRange, "no block of this rank starts at the offset {offset}"))?;
        Ok((index, self.list[index]))
    }

    /// The address of a rank's elements, if one block has them all.
    pub fn address(&self, rank: usize, offsets: Range<usize>) -> Result<usize> {
        let within = |list: &[Block]| {
            let block = list[..list.partition_point(|block| block.offset <= offsets.start)].last()?;
            (offsets.end <= block.offset + block.len)
                .then(|| block.address + (offsets.start - block.offset) * size_of::<T>())
        };
        let address = if rank == self.rank {
            within(&self.list)
        } else {
            let known = &mut lock(&self.known)[rank];
            if within(known).is_none() {
                known.extend(self.read_list(rank, known.len())?);
            }
            within(known)
        };
        address.ok_or_else(|| {
            error!(RmaRange, "the access is to {offsets:?}, but no block of rank {rank} has all that")
        })
    }

    /// A rank's list, without its first blocks.
    fn read_list(&self, rank: usize, skipped: usize) -> Result<Vec<Block>> {
        locked(self.raw, MPI_LOCK_SHARED, rank, || {
            // SAFETY: these are the addresses of what the rank has attached, which its lock keeps as it is.
            unsafe {
                let [address, len] = self.get::<Head>(rank, self.heads[rank], 1)?[0];
                self.get(rank, address + skipped * size_of::<Block>(), len.saturating_sub(skipped))
            }
        })
    }

    /// # Safety
    ///
    /// The rank must be locked, and have so many items at that address.
    unsafe fn get<I: Clone + Default>(&self, rank: usize, address: usize, len: usize) -> Result<Vec<I>> {
        // After a failure, MPI may still write to them.
        let mut items = ManuallyDrop::new(vec![I::default(); len]);
        let (into, bytes, rank) = (items.as_mut_ptr().cast(), (len * size_of::<I>()) as i64, rank as c_int);
        if len > 0 {
            // SAFETY: the caller's promise.
            unsafe {
                check(MPI_Get_c(into, bytes, MPI_BYTE, rank, address as isize, bytes, MPI_BYTE, self.raw))?;
                check(MPI_Win_flush(rank, self.raw))?;
            }
        }
        Ok(ManuallyDrop::into_inner(items))
    }

    /// Changes the list and the memory while no rank reads. Peers see an empty list if that fails.
    fn change<R>(&mut self, change: impl FnOnce(&mut Vec<Block>, &mut Vec<Vec<T>>) -> R) -> Result<R> {
        locked(self.raw, MPI_LOCK_EXCLUSIVE, self.rank, || {
            let head = self.head.as_mut_ptr().cast::<Head>();
            // SAFETY: the lock keeps readers out, and the list is attached just while the head counts blocks.
            unsafe {
                let [list, len] = head.replace([0, 0]);
                if len > 0 {
                    check(MPI_Win_detach(self.raw, ptr::with_exposed_provenance(list)))?;
                }
                let result = change(&mut self.list, &mut self.memory);
                if !self.list.is_empty() {
                    attach(self.raw, &mut self.list)?;
                    head.write([self.list.as_ptr().expose_provenance(), self.list.len()]);
                }
                Ok(result)
            }
        })
    }

    /// Frees the second window and all blocks. Collective.
    ///
    /// # Safety
    ///
    /// This thread may call MPI, and the first window must have been freed.
    pub unsafe fn free(self) -> Result {
        let mut directory = ManuallyDrop::new(self);
        // SAFETY: the caller's promise.
        check(unsafe { MPI_Win_free(&mut directory.raw) }).map(|()| drop(ManuallyDrop::into_inner(directory)))
    }
}

/// # Safety
///
/// The handle must be live, and the items must stay where they are until they are detached.
unsafe fn attach<I>(window: MPI_Win, items: &mut Vec<I>) -> Result {
    // SAFETY: the caller's promise.
    check(unsafe {
        MPI_Win_attach(window, items.as_mut_ptr().cast(), (items.len() * size_of::<I>()) as isize)
    })
}

/// Does something under a lock of a directory's window.
fn locked<R>(window: MPI_Win, kind: c_int, rank: usize, work: impl FnOnce() -> Result<R>) -> Result<R> {
    // SAFETY: the handle is live.
    check(unsafe { MPI_Win_lock(kind, rank as c_int, 0, window) })?;
    let result = work();
    // SAFETY: as above.
    check(unsafe { MPI_Win_unlock(rank as c_int, window) }).and(result)
}
