//! Epochs in which the targets take part.

use std::mem::{self, ManuallyDrop};

use tutti_error::Result;

use super::{Access, Window, is_fault};
use crate::buffer::{Contiguous, ContiguousMut, Element, Region, zeroed};
use crate::ffi::check;
use crate::op::Accumulate;
use crate::sys::*;
use crate::{Funneled, Group};

/// An epoch that origins and targets open and close together. Its accesses are complete once it is closed or
/// dropped. Both wait for the peers, even on the way out with an error.
///
/// MPI uses an access's buffer until then, and a guard can be forgotten. So the guard gives MPI copies, which
/// it owns. A [`Lock`](super::Lock) makes none.
///
/// ```
/// use tutti_mpi::{Info, Window};
///
/// # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
/// let world = mpi.world();
/// let mut window = Window::create(&world, vec![world.rank(); 2], &Info::NONE)?;
/// let (next, mut theirs) = ((world.rank() + 1) % world.size(), 0_usize);
/// let mut epoch = window.fence()?;
/// epoch.get(&mut theirs, next, 0)?;
/// epoch.put([42], next, 1)?;
/// epoch.close()?;
/// assert_eq!((theirs, window.into_vec()?[1]), (next, 42));
/// # Ok(()) }) }
/// ```
#[must_use = "dropping it closes the epoch"]
pub struct Epoch<'e, T: Element, L = Funneled> {
    window: &'e Window<'e, T, L>,
    end: fn(MPI_Win) -> Result,
    /// They are dropped only once the epoch is closed.
    copies: ManuallyDrop<Vec<Staged<'e, T>>>,
}

/// What MPI reads or writes, and where it goes afterwards.
type Staged<'e, T> = (Vec<T>, Option<&'e mut [T]>);

impl<T: Element, L> Window<'_, T, L> {
    /// Opens an epoch in which any rank can reach any other. Opening and closing it are collective.
    pub fn fence(&mut self) -> Result<Epoch<'_, T, L>> {
        // SAFETY: the handle is live, and the assertions hold, as each epoch has two fences of its own.
        unsafe {
            let opened = self.open(|raw| check(MPI_Win_fence(MPI_MODE_NOPRECEDE, raw)));
            self.note_exposure(opened)?;
            Ok(Epoch::new(self, |raw| check(MPI_Win_fence(MPI_MODE_NOSUCCEED, raw))))
        }
    }

    /// Opens an epoch in which `origins` can reach this rank, and it can reach `targets`. Only those take
    /// part.
    pub fn post_start(&mut self, origins: &Group<'_, L>, targets: &Group<'_, L>) -> Result<Epoch<'_, T, L>> {
        // SAFETY: the handles are live.
        unsafe {
            self.open(|raw| check(MPI_Win_post(origins.as_raw(), 0, raw)))?;
            let started = self.note_exposure(check(MPI_Win_start(targets.as_raw(), 0, self.raw)));
            if is_fault(&started) {
                _ = self.close(|raw| check(MPI_Win_wait(raw)));
            }
            started?;
            Ok(Epoch::new(self, |raw| check(MPI_Win_complete(raw)).and(check(MPI_Win_wait(raw)))))
        }
    }
}

impl<'e, T: Element, L> Epoch<'e, T, L> {
    fn new(window: &'e Window<'e, T, L>, end: fn(MPI_Win) -> Result) -> Self {
        Self { window, end, copies: ManuallyDrop::default() }
    }

    /// Writes `data` to a rank's elements from `offset` on.
    pub fn put(&mut self, data: impl Contiguous<Item = T>, rank: usize, offset: usize) -> Result {
        self.access(Access::Put, (data.items().to_vec(), None), (rank, offset))
    }

    /// Reads a rank's elements from `offset` on. `into` has them once the epoch is closed.
    pub fn get<C>(&mut self, into: &'e mut C, rank: usize, offset: usize) -> Result
    where
        C: ContiguousMut<Item = T> + ?Sized,
    {
        let into = into.items_mut();
        self.access(Access::Get, (zeroed(into.len())?, Some(into)), (rank, offset))
    }

    /// Combines `data` with a rank's elements from `offset` on, each of them atomically.
    pub fn accumulate<O>(
        &mut self,
        data: impl Contiguous<Item = T>,
        _: O,
        rank: usize,
        offset: usize,
    ) -> Result
    where
        O: Accumulate<T>,
    {
        self.access(Access::Accumulate(O::RAW), (data.items().to_vec(), None), (rank, offset))
    }

    fn access(&mut self, access: Access, mut copy: Staged<'e, T>, place: (usize, usize)) -> Result {
        // SAFETY: the epoch is open, and the copy is kept until it is closed.
        unsafe { self.window.access(access, &Region::of(&raw mut *copy.0)?, place, None) }?;
        self.copies.push(copy);
        Ok(())
    }

    /// Closes it. A drop leaves its error for [`run`](crate::run) to return.
    pub fn close(self) -> Result {
        ManuallyDrop::new(self).finish()
    }

    fn finish(&mut self) -> Result {
        let copies = mem::take(&mut self.copies);
        self.window.note_exposure(self.window.close(self.end))?;
        for (copy, into) in ManuallyDrop::into_inner(copies) {
            if let Some(into) = into {
                into.copy_from_slice(&copy);
            }
        }
        Ok(())
    }
}

impl<T: Element, L> Drop for Epoch<'_, T, L> {
    fn drop(&mut self) {
        let outcome = self.finish();
        self.window.runtime.deferred().record(outcome);
    }
}
