//! One-sided access to the memory of other ranks.
//!
//! A [`Window`] owns an array of elements on each rank. Peers may write it, so even its own rank reaches it
//! only through a guard. A guard borrows the window uniquely: there is one epoch at a time, and no access
//! outside one. A [`DynamicWindow`] has the same guards, and grows by blocks.
//!
//! | Guard | From | Who takes part |
//! |---|---|---|
//! | [`Epoch`] | [`fence`](Window::fence), [`post_start`](Window::post_start) | Origins and targets |
//! | [`Lock`] | [`lock`](Window::lock), [`lock_all`](Window::lock_all) | The origin |
//! | [`Local`], a slice | [`local`](Window::local) | This rank, which locks the others out |
//!
//! ```
//! use tutti_mpi::{Info, Window, op::Sum};
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let world = mpi.world();
//! let mut counter = Window::<u64>::allocate(&world, 1, &Info::NONE)?;
//! let place = counter.lock_shared(0)?.fetch_and_op(1, Sum, 0, 0)?;
//! assert!(place < world.size() as u64);
//! world.barrier()?;
//! if world.rank() == 0 {
//!     assert_eq!(counter.local()?[0], world.size() as u64);
//! }
//! counter.free()
//! # }) }
//! ```

mod directory;
mod dynamic;
mod epoch;
mod lock;

use std::ffi::{c_int, c_void};
use std::mem::{self, ManuallyDrop};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use directory::Directory;
pub use dynamic::DynamicWindow;
pub use epoch::Epoch;
pub use lock::{Local, Lock};
use tutti_error::{Result, ensure};

use crate::buffer::{Element, Region, address, datatype_of};
use crate::deferred::FreeKey;
use crate::ffi::{check, output};
use crate::runtime::{Runtime, end_job_if_panicking};
use crate::sys::*;
use crate::{Comm, Funneled, Group, Info};

/// An array of `T` on each rank of a communicator, which all of them can read and write.
///
/// Freeing it waits for all ranks, so that is explicit: [`free`](Self::free). If it is dropped instead, it is
/// freed at the end of a successful run.
///
/// The hints `no_locks`, `same_size` and `same_disp_unit` are refused: they are promises that safe code could
/// break.
pub struct Window<'m, T: Element, L = Funneled> {
    raw: MPI_Win,
    runtime: &'m Runtime<L>,
    free_key: FreeKey,
    rank: usize,
    /// The number of elements on each rank.
    lens: Vec<usize>,
    /// The exposed address of this rank's elements.
    address: usize,
    /// Their owner, unless that is MPI. It is dropped only after the window has been freed.
    memory: ManuallyDrop<Vec<T>>,
    /// The blocks of a dynamic window, which likewise outlast it.
    directory: ManuallyDrop<Option<Directory<T>>>,
    /// Still true if the guard was forgotten, or could not close its epoch.
    in_epoch: AtomicBool,
    /// Whether a death or a revocation has cut short an epoch of active targets, which peers may still be in.
    is_exposed: AtomicBool,
}

type Allocate = unsafe extern "C" fn(isize, isize, MPI_Info, MPI_Comm, *mut c_void, *mut MPI_Win) -> c_int;

impl<'m, T: Element, L> Window<'m, T, L> {
    /// A window with `len` zeroed elements on this rank. It is the fastest kind. Collective.
    pub fn allocate(comm: &Comm<'m, L>, len: usize, hints: &Info) -> Result<Self> {
        Self::allocate_by(MPI_Win_allocate_c, comm, len, hints)
    }

    /// Like [`allocate`](Self::allocate), for ranks that can [share](Self::shared) the memory itself.
    pub fn allocate_shared(comm: &Comm<'m, L>, len: usize, hints: &Info) -> Result<Self> {
        Self::allocate_by(MPI_Win_allocate_shared_c, comm, len, hints)
    }

    fn allocate_by(allocate: Allocate, comm: &Comm<'m, L>, len: usize, hints: &Info) -> Result<Self> {
        let (lens, mut hints, mut base) =
            (Self::gather_lens(comm, len, hints)?, hints.clone(), ptr::null_mut::<T>());
        if align_of::<T>() > align_of::<u64>() && hints.get(ALIGNMENT).is_none() {
            hints.insert(ALIGNMENT, align_of::<T>())?;
        }
        let (bytes, unit, place) = ((len * size_of::<T>()) as isize, size_of::<T>() as isize, &raw mut base);
        // SAFETY: the handles are live, and the place holds a pointer.
        let raw = unsafe {
            let hints = hints.to_raw()?;
            output(|new| allocate(bytes, unit, hints.0, comm.as_raw(), place.cast(), new))?
        };
        let mut window = Self::new(comm, raw, lens, base, Vec::new())?;
        ensure!(
            len == 0 || base.is_aligned(),
            NoMem,
            "MPI's memory at {base:p} is not aligned for the elements"
        );
        if len > 0 {
            // SAFETY: MPI gave that much memory, and no peer has the window yet.
            unsafe { base.write_bytes(0, len) };
        }
        // The fences publish the zeros, and the barrier holds back peers that would lock.
        window.fence()?.close()?;
        comm.barrier().map(|()| window)
    }

    /// A window over elements that this rank has. [`into_vec`](Self::into_vec) gives them back. Collective.
    pub fn create(comm: &Comm<'m, L>, mut memory: Vec<T>, hints: &Info) -> Result<Self> {
        let (lens, base) = (Self::gather_lens(comm, memory.len(), hints)?, memory.as_mut_ptr());
        let items = ptr::slice_from_raw_parts(base, memory.len());
        let (bytes, unit) = ((items.len() * size_of::<T>()) as isize, size_of::<T>() as isize);
        // SAFETY: the handles are live, and the memory outlives the window.
        let raw = unsafe {
            let hints = hints.to_raw()?;
            output(|new| MPI_Win_create_c(address(items), bytes, unit, hints.0, comm.as_raw(), new))?
        };
        Self::new(comm, raw, lens, base, memory)
    }

    /// Each rank's length. Not every MPI checks the range of an access, so the origin must.
    fn gather_lens(comm: &Comm<'m, L>, len: usize, hints: &Info) -> Result<Vec<usize>> {
        for (key, value) in hints {
            let promise = PROMISES.iter().any(|it| it.eq_ignore_ascii_case(key.trim()));
            ensure!(
                !promise || value == "false",
                InfoValue,
                "the hint {key} is {value:?}, but only \"false\" is safe"
            );
        }
        ensure!(comm.remote_size().is_none(), Comm, "a window cannot be made on an intercommunicator");
        let (_, all) = comm.allgather(([len, size_of::<T>()], vec![0; 2 * comm.size()]))?;
        let lens = all.as_chunks().0.iter().enumerate().map(|(rank, &[len, size])| {
            ensure!(
                size == size_of::<T>(),
                NotSame,
                "rank {rank} has another type of element, of {size} bytes"
            );
            ensure!(
                len <= isize::MAX as usize / size,
                Size,
                "rank {rank} asks for {len} elements, too many to address"
            );
            Ok(len)
        });
        lens.collect()
    }

    fn new(comm: &Comm<'m, L>, raw: MPI_Win, lens: Vec<usize>, base: *mut T, memory: Vec<T>) -> Result<Self> {
        let (runtime, rank, memory) = (comm.runtime(), comm.rank(), ManuallyDrop::new(memory));
        let (address, free_key) = (base.expose_provenance(), runtime.deferred().expect_free(comm)?);
        let (directory, in_epoch, is_exposed) = Default::default();
        let window =
            Self { raw, runtime, free_key, rank, lens, address, memory, directory, in_epoch, is_exposed };
        // SAFETY: the handle is live.
        check(unsafe { MPI_Win_set_errhandler(raw, MPI_ERRORS_RETURN) }).map(|()| window)
    }

    /// The number of elements on each rank.
    pub fn lens(&self) -> &[usize] {
        &self.lens
    }

    /// Where a rank's elements lie in this process, if the window is [shared](Self::allocate_shared). Loads
    /// and stores through it are `unsafe`, since only the program knows what its peers do meanwhile.
    pub fn shared(&self, rank: usize) -> Result<NonNull<[T]>> {
        let (target, _) = self.locate(rank, 0, 0)?;
        let (mut base, mut bytes, len) = (ptr::null_mut::<T>(), 0, self.lens[rank]);
        // SAFETY: the handle is live, and the place holds a pointer.
        check(unsafe {
            MPI_Win_shared_query_c(self.raw, target, &mut bytes, &mut 0, (&raw mut base).cast())
        })?;
        ensure!(bytes as usize >= len * size_of::<T>(), RmaFlavor, "rank {rank} does not share its memory");
        Ok(NonNull::slice_from_raw_parts(NonNull::new(base).unwrap_or(NonNull::dangling()), len))
    }

    /// The ranks that share it.
    pub fn group(&self) -> Result<Group<'m, L>> {
        // SAFETY: the handle is live.
        unsafe { Group::new(self.runtime, |group| MPI_Win_get_group(self.raw, group)) }
    }

    /// The hints in effect.
    pub fn hints(&self) -> Result<Info> {
        // SAFETY: the handle is live.
        unsafe { Info::from_call(|info| MPI_Win_get_info(self.raw, info)) }
    }

    /// Its handle, for a C library or for [`sys`](crate::sys).
    pub fn as_raw(&self) -> MPI_Win {
        self.raw
    }

    /// Frees it. Collective.
    pub fn free(self) -> Result {
        self.into_vec().map(drop)
    }

    /// Frees it, and gives back what [`create`](Self::create) took. Other windows give nothing. Collective.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        self.ensure_no_epoch()?;
        self.runtime.deferred().complete(self.raw.0)?;
        self.runtime.deferred().forget_free(self.free_key);
        self.take_free()()
    }

    /// The call that frees the window, which is then no longer this value's.
    fn take_free(&mut self) -> Box<dyn FnOnce() -> Result<Vec<T>> + Send> {
        let (mut raw, memory) = (mem::replace(&mut self.raw, MPI_WIN_NULL), mem::take(&mut self.memory));
        let directory = mem::take(&mut self.directory);
        crate::error_handler::forget(raw);
        // SAFETY: the handles are live, as this is called before their runtime finishes.
        Box::new(move || unsafe {
            check(MPI_Win_free(&mut raw))?;
            ManuallyDrop::into_inner(directory).map_or(Ok(()), |directory| directory.free())?;
            Ok(ManuallyDrop::into_inner(memory))
        })
    }

    fn ensure_no_epoch(&self) -> Result {
        ensure!(
            !self.in_epoch.load(Relaxed),
            RmaSync,
            "the window's last epoch was not closed; was its guard forgotten?"
        );
        Ok(())
    }

    /// Opens an epoch by `call`.
    fn open(&mut self, call: impl FnOnce(MPI_Win) -> Result) -> Result {
        self.ensure_no_epoch()?;
        call(self.raw).map(|()| self.in_epoch.store(true, Relaxed))
    }

    /// Closes the epoch by `call`. One that meets a death or a revocation is closed too.
    fn close(&self, call: impl FnOnce(MPI_Win) -> Result) -> Result {
        end_job_if_panicking();
        let outcome = call(self.raw);
        if outcome.is_ok() || is_fault(&outcome) {
            self.in_epoch.store(false, Relaxed);
        }
        outcome
    }

    /// Passes on the outcome of a call that opens or closes an epoch of active targets.
    fn note_exposure(&self, outcome: Result) -> Result {
        self.is_exposed.fetch_or(is_fault(&outcome), Relaxed);
        outcome
    }

    /// The rank and the displacement of `len` elements, if they lie within the window.
    fn locate(&self, rank: usize, offset: usize, len: usize) -> Result<(c_int, MPI_Aint)> {
        let ranks = self.lens.len();
        ensure!(rank < ranks, Rank, "the rank is {rank}, but must be less than {ranks}");
        let (end, room) = (offset.saturating_add(len), self.lens[rank]);
        if let Some(directory) = &*self.directory {
            let address = if len == 0 { 0 } else { directory.address(rank, offset..end)? };
            return Ok((rank as c_int, address as isize));
        }
        ensure!(
            end <= room,
            RmaRange,
            "the access is to {offset}..{end}, but rank {rank} has {room} elements"
        );
        Ok((rank as c_int, offset as isize))
    }

    /// Starts an access to as many elements as `origin` has.
    ///
    /// # Safety
    ///
    /// An epoch must be open, and the regions must stay valid until the access is complete.
    #[rustfmt::skip]
    unsafe fn access(
        &self,
        access: Access,
        origin: &Region,
        (rank, offset): (usize, usize),
        request: Option<*mut MPI_Request>,
    ) -> Result {
        use Access::*;
        let ((rank, at), len, win) = (self.locate(rank, offset, origin.len)?, origin.len as i64, self.raw);
        let &Region { address, count, datatype, .. } = origin;
        // SAFETY: the caller's promise, and the elements lie within the window.
        check(unsafe {
            let item = datatype_of::<T>()?;
            macro_rules! call {
                ($plain:ident | $requested:ident: $($argument:expr),*) => {
                    match request {
                        None => $plain(address, count, datatype, $($argument,)* win),
                        Some(request) => $requested(address, count, datatype, $($argument,)* win, request),
                    }
                };
            }
            match access {
                Put => call!(MPI_Put_c | MPI_Rput_c: rank, at, len, item),
                Get => call!(MPI_Get_c | MPI_Rget_c: rank, at, len, item),
                Accumulate(op) => call!(MPI_Accumulate_c | MPI_Raccumulate_c: rank, at, len, item, op),
                GetAccumulate(op, old) => call!(
                    MPI_Get_accumulate_c | MPI_Rget_accumulate_c: old, len, item, rank, at, len, item, op
                ),
            }
        })
    }
}

fn is_fault(outcome: &Result) -> bool {
    outcome.as_ref().is_err_and(|error| error.class().is_fault())
}

const PROMISES: [&str; 3] = ["no_locks", "same_size", "same_disp_unit"];
const ALIGNMENT: &str = "mpi_minimum_memory_alignment";

#[derive(Clone, Copy)]
enum Access {
    Put,
    Get,
    Accumulate(MPI_Op),
    /// With room for the old values.
    GetAccumulate(MPI_Op, *mut c_void),
}

impl<T: Element, L> Drop for Window<'_, T, L> {
    fn drop(&mut self) {
        if self.raw != MPI_WIN_NULL && !self.in_epoch.load(Relaxed) {
            let free = self.take_free();
            self.runtime.deferred().defer_free(self.free_key, || free().map(drop));
        }
    }
}
