//! Epochs in which the target takes no part.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use tutti_error::{Result, ensure};

use super::{Access, Window};
use crate::Funneled;
use crate::buffer::{
    Buffer, BufferMut, Contiguous, ContiguousMut, Element, Integer, Region, address, datatype_of,
};
use crate::ffi::check;
use crate::op::Accumulate;
use crate::request::{Blocking, Form, Immediate, Scope, Start};
use crate::sys::*;

/// A lock on one rank's elements or on all, until it is dropped. Its accesses have the [form](crate::request)
/// `F`.
///
/// An access is complete when its buffer is free again: what was read is there. What was written has reached
/// its target after a [`flush`](Self::flush) or the unlock.
#[must_use = "dropping it unlocks"]
pub struct Lock<'w, T: Element, L = Funneled, F = Blocking> {
    window: &'w Window<'w, T, L>,
    rank: Option<c_int>,
    /// False in another form of a lock, which only borrows it.
    unlocks: bool,
    form: F,
}

impl<T: Element, L> Window<'_, T, L> {
    /// Locks a rank's elements against all others.
    pub fn lock(&mut self, rank: usize) -> Result<Lock<'_, T, L>> {
        self.lock_as(MPI_LOCK_EXCLUSIVE, rank)
    }

    /// Locks a rank's elements against exclusive locks.
    pub fn lock_shared(&mut self, rank: usize) -> Result<Lock<'_, T, L>> {
        self.lock_as(MPI_LOCK_SHARED, rank)
    }

    /// Takes a shared lock on every rank. It is not collective.
    pub fn lock_all(&mut self) -> Result<Lock<'_, T, L>> {
        // SAFETY: the handle is live.
        self.open(|raw| check(unsafe { MPI_Win_lock_all(0, raw) }))?;
        Ok(Lock { window: self, rank: None, unlocks: true, form: Blocking })
    }

    /// This rank's elements as a slice. It waits until no peer has them locked, and keeps peers out
    /// meanwhile. It fails once a death or a revocation has cut short a fence or a `post_start`.
    pub fn local(&mut self) -> Result<Local<'_, T, L>> {
        self.local_at(self.address, self.lens[self.rank])
    }

    /// The same for a part of them, by its exposed address.
    pub(super) fn local_at(&mut self, address: usize, len: usize) -> Result<Local<'_, T, L>> {
        ensure!(
            !self.is_exposed.load(Relaxed),
            RmaSync,
            "an epoch of the window has been cut short, so peers may still write to it; use a lock and `get`"
        );
        Ok(Local { _lock: self.lock(self.rank)?, address, len })
    }

    fn lock_as(&mut self, kind: c_int, rank: usize) -> Result<Lock<'_, T, L>> {
        let (rank, _) = self.locate(rank, 0, 0)?;
        // SAFETY: the handle is live.
        self.open(|raw| check(unsafe { MPI_Win_lock(kind, rank, 0, raw) }))?;
        Ok(Lock { window: self, rank: Some(rank), unlocks: true, form: Blocking })
    }
}

impl<'s, 'w, T: Element, L, F: Form<'s>> Lock<'w, T, L, F> {
    /// Writes `data` to a rank's elements from `offset` on.
    pub fn put<B: Buffer<Item = T> + 's>(
        &self,
        data: B,
        rank: usize,
        offset: usize,
    ) -> Result<F::Output<'w, B, L>> {
        // SAFETY: the region is the buffer's.
        unsafe {
            self.form.start(data, |it, start| self.access(Access::Put, it.region()?, (rank, offset), start))
        }
    }

    /// Reads a rank's elements from `offset` on.
    pub fn get<B>(&self, into: B, rank: usize, offset: usize) -> Result<F::Output<'w, B, L>>
    where
        B: BufferMut<Item = T> + 's,
    {
        // SAFETY: the region is the buffer's.
        unsafe {
            self.form
                .start(into, |it, start| self.access(Access::Get, it.region_mut()?, (rank, offset), start))
        }
    }

    /// Combines `data` with a rank's elements from `offset` on, each of them atomically.
    pub fn accumulate<B, O>(&self, data: B, _: O, rank: usize, offset: usize) -> Result<F::Output<'w, B, L>>
    where
        B: Buffer<Item = T> + 's,
        O: Accumulate<T>,
    {
        let access = Access::Accumulate(O::RAW);
        // SAFETY: the region is the buffer's.
        unsafe { self.form.start(data, |it, start| self.access(access, it.region()?, (rank, offset), start)) }
    }

    /// Like [`accumulate`](Self::accumulate) with the first buffer, and reads the old values into the second.
    pub fn get_accumulate<S, R, O>(
        &self,
        buffers: (S, R),
        _: O,
        rank: usize,
        offset: usize,
    ) -> Result<F::Output<'w, (S, R), L>>
    where
        S: Contiguous<Item = T> + 's,
        R: ContiguousMut<Item = T> + 's,
        O: Accumulate<T>,
    {
        let (len, room) = (buffers.0.items().len(), buffers.1.items().len());
        ensure!(len == room, Count, "there are {len} operands, but room for {room} old values");
        // SAFETY: the regions are the buffers', and have the same length.
        unsafe {
            self.form.start(buffers, |(data, old), start| {
                let access = Access::GetAccumulate(O::RAW, address(&raw mut *old.items_mut()));
                self.access(access, data.region()?, (rank, offset), start)
            })
        }
    }

    /// # Safety
    ///
    /// The regions must stay valid until the operation of `start` is complete.
    unsafe fn access(
        &self,
        access: Access,
        origin: Region,
        place: (usize, usize),
        start: Start<'_>,
    ) -> Result {
        self.ensure_locked(place.0)?;
        // SAFETY: the caller's promise, and the lock is held.
        unsafe { self.window.access(access, &origin, place, start.request()) }?;
        if start.request().is_none() { self.complete(place.0) } else { Ok(()) }
    }

    fn ensure_locked(&self, rank: usize) -> Result {
        let locked = self.rank.map_or(rank, |locked| locked as usize);
        ensure!(rank == locked, RmaSync, "the access is to rank {rank}, but the lock is on rank {locked}");
        Ok(())
    }

    fn complete(&self, rank: usize) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPI_Win_flush_local(rank as c_int, self.window.raw) })
    }
}

impl<T: Element, L> Lock<'_, T, L> {
    /// Combines `value` with one element atomically, and gives the element's old value.
    pub fn fetch_and_op(&self, value: T, op: impl Accumulate<T>, rank: usize, offset: usize) -> Result<T> {
        Ok(self.get_accumulate(([value], [value]), op, rank, offset)?.1[0])
    }

    /// Replaces one element with `new` if it equals `expected`, atomically, and gives its old value.
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, offset: usize) -> Result<T>
    where
        T: Integer,
    {
        self.ensure_locked(rank)?;
        let ((target, at), mut old) = (self.window.locate(rank, offset, 1)?, expected);
        let (new, expected, result) =
            ((&raw const new).cast(), (&raw const expected).cast(), (&raw mut old).cast());
        // SAFETY: the lock is held, the element lies within the window, and the access is completed at once.
        check(unsafe {
            MPI_Compare_and_swap(new, expected, result, datatype_of::<T>()?, target, at, self.window.raw)
        })?;
        self.complete(rank).map(|()| old)
    }

    /// The same lock, through which an access owns its buffers and gives a [`Request`](crate::Request).
    pub fn immediate(&self) -> Lock<'_, T, L, Immediate<'static>> {
        // SAFETY: the result borrows the runtime.
        let form = unsafe { Immediate::owned(self.window.runtime, self.window.raw.0) };
        Lock { window: self.window, rank: self.rank, unlocks: false, form }
    }

    /// Like [`immediate`](Self::immediate), but an access may borrow whatever outlives the scope.
    pub fn immediate_in<'s>(&'s self, scope: &'s Scope<'s, '_>) -> Lock<'s, T, L, Immediate<'s>> {
        Lock { window: self.window, rank: self.rank, unlocks: false, form: scope.immediate() }
    }

    /// Waits until all accesses so far have reached their targets.
    pub fn flush(&self) -> Result {
        let raw = self.window.raw;
        // SAFETY: the handle is live.
        check(unsafe { self.rank.map_or_else(|| MPI_Win_flush_all(raw), |rank| MPI_Win_flush(rank, raw)) })
    }

    /// Orders this rank's loads and stores of [shared](Window::shared) memory.
    pub fn sync(&self) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPI_Win_sync(self.window.raw) })
    }

    /// Unlocks. A drop leaves its error for [`run`](crate::run) to return.
    pub fn unlock(self) -> Result {
        ManuallyDrop::new(self).release()
    }
}

impl<T: Element, L, F> Lock<'_, T, L, F> {
    fn release(&self) -> Result {
        // SAFETY: the handle is live.
        let unlock =
            |raw| unsafe { self.rank.map_or_else(|| MPI_Win_unlock_all(raw), |it| MPI_Win_unlock(it, raw)) };
        self.window.close(|raw| check(unlock(raw)))
    }
}

impl<T: Element, L, F> Drop for Lock<'_, T, L, F> {
    fn drop(&mut self) {
        if self.unlocks {
            self.window.runtime.deferred().record(self.release());
        }
    }
}

/// This rank's elements as a slice, under an exclusive lock.
pub struct Local<'w, T: Element, L = Funneled> {
    _lock: Lock<'w, T, L>,
    address: usize,
    len: usize,
}

impl<T: Element, L> Local<'_, T, L> {
    fn items(&self) -> *mut [T] {
        match self.len {
            0 => &mut [],
            len => ptr::slice_from_raw_parts_mut(ptr::with_exposed_provenance_mut(self.address), len),
        }
    }
}

impl<T: Element, L> Deref for Local<'_, T, L> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the lock keeps out peers' locks, and their other epochs need this rank, which is in none.
        unsafe { &*self.items() }
    }
}

impl<T: Element, L> DerefMut for Local<'_, T, L> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { &mut *self.items() }
    }
}
