//! Messages whose parts leave as they become ready.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{mem, ptr};

use tutti_error::{Result, ensure};

use super::{Form, Persistent, PersistentRequest};
use crate::buffer::{ContiguousMut, Region};
use crate::collective::share;
use crate::ffi::{check, int, output};
use crate::p2p::Dest;
use crate::runtime::{Runtime, end_job_if_panicking};
use crate::sys::*;
use crate::{Comm, Funneled};

/// A persistent send whose partitions are filled one by one, on any threads that the level allows.
///
/// A round cannot be cancelled, so both sides own their buffers: if it never ends, they must leak.
///
/// ```
/// # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
/// let alone = mpi.alone();
/// let mut send = alone.persistent().psend(vec![0_usize; 6], 3, 0)?;
/// let mut recv = alone.persistent().precv(vec![0_usize; 6], 2, 0)?;
/// recv.start()?;
/// for (index, mut partition) in send.start()?.into_iter().enumerate() {
///     partition.fill(index);
///     partition.ready()?;
/// }
/// assert_eq!(recv.wait()?, &[0, 0, 1, 1, 2, 2]);
/// # Ok(()) }) }
/// ```
#[must_use = "it does nothing until it is started"]
pub struct PartitionedSend<'m, C: ContiguousMut, L = Funneled>(Partitioned<'m, C, L>);

/// The receive that matches a [`PartitionedSend`]. It may have another number of partitions.
///
/// If it is dropped in a round that is still not over at the end of the run, [`run`](crate::run) fails.
#[must_use = "it does nothing until it is started"]
pub struct PartitionedRecv<'m, C: ContiguousMut, L = Funneled>(Partitioned<'m, C, L>);

struct Partitioned<'m, C, L> {
    request: PersistentRequest<'m, C, L>,
    runtime: &'m Runtime<L>,
    /// The buffer as MPI got it. A new slice of it would cover partitions that MPI is using.
    address: usize,
    partitions: usize,
    each: usize,
}

impl<'m, C: ContiguousMut, L> Partitioned<'m, C, L> {
    fn partition(&self, index: usize) -> *mut [C::Item] {
        let first = match self.each {
            0 => ptr::dangling_mut(),
            each => ptr::with_exposed_provenance_mut::<C::Item>(self.address).wrapping_add(index * each),
        };
        ptr::slice_from_raw_parts_mut(first, self.each)
    }
}

impl<'m, L> Comm<'m, L, Persistent<'static>> {
    /// Sets up a send of `data` in equal partitions.
    pub fn psend<C>(
        &self,
        data: C,
        partitions: usize,
        to: impl Into<Dest>,
    ) -> Result<PartitionedSend<'m, C, L>>
    where
        C: ContiguousMut + 'static,
    {
        // SAFETY: the two types differ only in whether a pointer is `const`.
        let init = unsafe { mem::transmute::<Init<*const c_void>, Init>(MPI_Psend_init) };
        self.partitioned(init, data, partitions, to.into()).map(PartitionedSend)
    }

    /// Sets up a receive into equal partitions. It has no wildcards, so a rank alone means the tag 0.
    pub fn precv<C>(
        &self,
        into: C,
        partitions: usize,
        from: impl Into<Dest>,
    ) -> Result<PartitionedRecv<'m, C, L>>
    where
        C: ContiguousMut + 'static,
    {
        let receive = self.partitioned(MPI_Precv_init, into, partitions, from.into())?;
        // It cannot be cancelled, and its sender may never come.
        let why = "a partitioned receive was dropped in mid-round; wait for it first";
        receive.request.operation.state()?.never_ends.set(Some(why));
        Ok(PartitionedRecv(receive))
    }

    fn partitioned<C>(
        &self,
        init: Init,
        buffer: C,
        partitions: usize,
        peer: Dest,
    ) -> Result<Partitioned<'m, C, L>>
    where
        C: ContiguousMut + 'static,
    {
        let each = share(buffer.items().len(), partitions)?;
        let (parts, (peer, tag)) = (int("the number of partitions", partitions)?, peer.raw()?);
        let mut exposed = 0;
        // SAFETY: the handle is live, and the partitions make up the buffer.
        let request = unsafe {
            self.form.start(buffer, |buffer, start| {
                let Region { address, datatype, .. } = Region::of(&raw mut *buffer.items_mut())?;
                let (comm, request) = (self.as_raw(), start.request().unwrap_or_default());
                exposed = address.expose_provenance();
                check(init(address, parts, each, datatype, peer, tag, comm, MPI_INFO_NULL, request))
            })
        }?;
        Ok(Partitioned {
            request,
            runtime: self.runtime(),
            address: exposed,
            partitions,
            each: each as usize,
        })
    }
}

/// `MPI_Psend_init` or `MPI_Precv_init`. MPICH has no `_c` twins of them.
#[rustfmt::skip]
type Init<Address = *mut c_void> = unsafe extern "C" fn(
    Address, c_int, MPI_Count, MPI_Datatype, c_int, c_int, MPI_Comm, MPI_Info, *mut MPI_Request,
) -> c_int;

impl<C: ContiguousMut, L> PartitionedSend<'_, C, L> {
    /// Starts a round, after waiting for the last one, and lends its partitions.
    pub fn start(&mut self) -> Result<Vec<Partition<'_, C::Item, L>>> {
        self.wait()?;
        self.0.request.start()?;
        let unready = self.0.request.operation.unready();
        unready.store(self.0.partitions, Relaxed);
        let request = self.0.request.operation.state()?.handle();
        let lend = |index| Partition {
            items: self.0.partition(index),
            index: index as i32,
            request,
            unready,
            runtime: self.0.runtime,
            marker: PhantomData,
        };
        Ok((0..self.0.partitions).map(lend).collect())
    }

    /// Waits until no round is under way, and lends the buffer.
    pub fn wait(&mut self) -> Result<&C> {
        self.0.request.operation.state()?.ensure_all_ready()?;
        self.0.request.wait()
    }
}

impl<C: ContiguousMut, L> PartitionedRecv<'_, C, L> {
    /// Starts a round, after waiting for the last one.
    pub fn start(&mut self) -> Result {
        self.0.request.start()
    }

    /// The elements of a partition, if they have arrived.
    pub fn arrived(&self, index: usize) -> Result<Option<&[C::Item]>> {
        let count = self.0.partitions;
        ensure!(index < count, Arg, "the partition is {index}, but must be less than {count}");
        let request = self.0.request.operation.state()?.handle();
        // SAFETY: the handle is live.
        let arrived = output(|flag| unsafe { MPI_Parrived(request, index as i32, flag) })? != 0;
        // SAFETY: MPI is done with this partition until the next start, which needs `&mut self`.
        Ok(arrived.then(|| unsafe { &*self.0.partition(index) }))
    }

    /// Waits until no round is under way, and lends the buffer.
    pub fn wait(&mut self) -> Result<&C> {
        self.0.request.wait()
    }
}

/// The elements of one partition of a send. They leave when this is dropped or [marked](Self::ready).
pub struct Partition<'r, T, L = Funneled> {
    items: *mut [T],
    index: i32,
    request: MPI_Request,
    unready: &'r AtomicUsize,
    runtime: &'r Runtime<L>,
    marker: PhantomData<&'r mut [T]>,
}

// SAFETY: it is a unique borrow of its elements, and the level lets any thread call MPI.
unsafe impl<T: Send, L: Sync> Send for Partition<'_, T, L> {}

impl<T, L> Partition<'_, T, L> {
    /// Lets the elements leave.
    pub fn ready(self) -> Result {
        mem::ManuallyDrop::new(self).mark()
    }

    fn mark(&self) -> Result {
        // SAFETY: the round lasts until this call, which is made once.
        check(unsafe { MPI_Pready(self.index, self.request) })?;
        self.unready.fetch_sub(1, Relaxed);
        Ok(())
    }
}

impl<T, L> Drop for Partition<'_, T, L> {
    fn drop(&mut self) {
        end_job_if_panicking();
        self.runtime.deferred().record(self.mark());
    }
}

impl<T, L> Deref for Partition<'_, T, L> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: partitions do not overlap, and MPI leaves this one alone until it is ready.
        unsafe { &*self.items }
    }
}

impl<T, L> DerefMut for Partition<'_, T, L> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { &mut *self.items }
    }
}
