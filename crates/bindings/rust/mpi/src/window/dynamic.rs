//! Windows to which each rank adds memory as it goes.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;

use tutti_error::{Result, ensure};

use super::directory::Directory;
use super::{Epoch, Local, Lock, Window};
use crate::buffer::Element;
use crate::ffi::output;
use crate::sys::*;
use crate::{Comm, Funneled, Group, Info};

/// A window that starts empty. A rank [attaches](Self::attach) a block of elements without the others, and gets offsets
/// for it, which it can send to them or store in the window.
///
/// The guards are those of a [`Window`], and it is freed in the same way. An access must lie within one block, which the
/// origin checks. So its first access to a block that is new to it asks the target, which takes two round trips.
///
/// ```
/// use tutti_mpi::{Info, window::DynamicWindow};
///
/// # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
/// let world = mpi.world();
/// let mut window = DynamicWindow::new(&world, &Info::NONE)?;
/// let own = window.attach(vec![1.5; 100])?;
/// let offset = world.bcast(own.start, 0)?;
/// assert_eq!(window.lock_shared(0)?.get(0.0, 0, offset + 99)?, 1.5);
/// assert_eq!(window.detach([own.start])?, [[1.5; 100]]);
/// window.free()
/// # }) }
/// ```
pub struct DynamicWindow<'m, T: Element, L = Funneled> {
    window: Window<'m, T, L>,
    /// A duplicate, for the barriers of a detach.
    comm: Comm<'m, L>,
}

impl<'m, T: Element, L> DynamicWindow<'m, T, L> {
    /// A window with no elements. Collective.
    pub fn new(comm: &Comm<'m, L>, hints: &Info) -> Result<Self> {
        let lens = Window::<T, L>::gather_lens(comm, 0, hints)?;
        // SAFETY: the handles are live.
        let raw = unsafe {
            let hints = hints.to_raw()?;
            output(|new| MPI_Win_create_dynamic(hints.0, comm.as_raw(), new))?
        };
        let directory = ManuallyDrop::new(Some(Directory::new(comm)?));
        let mut window = Window::new(comm, raw, lens, ptr::null_mut(), Vec::new())?;
        window.directory = directory;
        Ok(Self { window, comm: comm.dup()? })
    }

    fn directory(&mut self) -> &mut Directory<T> {
        self.window.directory.as_mut().expect("a dynamic window has one until it is freed")
    }

    /// Adds a block to this rank's elements, and gives its offsets, which no other block of the rank ever has.
    pub fn attach(&mut self, block: Vec<T>) -> Result<Range<usize>> {
        ensure!(!block.is_empty(), Size, "the block is empty, but must have an element");
        let raw = self.as_raw();
        // SAFETY: it is the directory's window, and there is an element.
        unsafe { self.directory().attach(raw, block) }
    }

    /// Gives back this rank's blocks that start at these offsets. It is collective, unlike `MPI_Win_detach`, so that no
    /// peer can reach a block that is gone. A rank may name no block.
    pub fn detach(&mut self, starts: impl IntoIterator<Item = usize>) -> Result<Vec<Vec<T>>> {
        let (raw, starts) = (self.as_raw(), Vec::from_iter(starts));
        self.window.ensure_no_epoch()?;
        self.comm.barrier()?;
        let directory = self.directory();
        directory.forget_lists();
        // A wrong offset must not cost the blocks before it.
        let found = starts.iter().enumerate().try_for_each(|(index, start)| {
            ensure!(!starts[..index].contains(start), RmaRange, "the offset {start} is named twice");
            directory.starting_at(*start).map(drop)
        });
        // SAFETY: it is the directory's window, and all ranks are between the barriers, with no epoch.
        let detach = |&start| unsafe { directory.detach(raw, directory.starting_at(start)?.0) };
        let blocks = found.and_then(|()| starts.iter().map(detach).collect());
        self.comm.barrier().and(blocks)
    }

    /// The block of this rank that starts at an offset, as a slice. See [`Window::local`].
    pub fn local(&mut self, start: usize) -> Result<Local<'_, T, L>> {
        let (_, block) = self.directory().starting_at(start)?;
        self.window.local_at(block.address, block.len)
    }

    /// See [`Window::fence`].
    pub fn fence(&mut self) -> Result<Epoch<'_, T, L>> {
        self.window.fence()
    }

    /// See [`Window::post_start`].
    pub fn post_start(&mut self, origins: &Group<'_, L>, targets: &Group<'_, L>) -> Result<Epoch<'_, T, L>> {
        self.window.post_start(origins, targets)
    }

    /// See [`Window::lock`].
    pub fn lock(&mut self, rank: usize) -> Result<Lock<'_, T, L>> {
        self.window.lock(rank)
    }

    /// See [`Window::lock_shared`].
    pub fn lock_shared(&mut self, rank: usize) -> Result<Lock<'_, T, L>> {
        self.window.lock_shared(rank)
    }

    /// See [`Window::lock_all`].
    pub fn lock_all(&mut self) -> Result<Lock<'_, T, L>> {
        self.window.lock_all()
    }

    /// The ranks that share it.
    pub fn group(&self) -> Result<Group<'m, L>> {
        self.window.group()
    }

    /// The hints in effect.
    pub fn hints(&self) -> Result<Info> {
        self.window.hints()
    }

    /// Its handle, for a C library or for [`sys`](crate::sys).
    pub fn as_raw(&self) -> MPI_Win {
        self.window.as_raw()
    }

    /// Frees it, with the blocks that it still has. Collective.
    pub fn free(self) -> Result {
        self.window.free()
    }
}
