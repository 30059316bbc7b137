//! Messages from one rank to another.
//!
//! A peer is a rank, or a rank and a tag. The rank `None` is nobody, as at the edge of a grid: the call then
//! does nothing. A receive also takes [`Any`] for either. With no tag, a send uses 0 and a receive takes any.
//!
//! ```
//! use tutti_mpi::Any;
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let world = mpi.world();
//! let sent = world.immediate().send(vec![2.5; 10 + world.rank()], (0, 7))?;
//! if world.rank() == 0 {
//!     for _ in 0..world.size() {
//!         let (values, status) = world.recv_vec::<f64>((Any, 7))?;
//!         assert_eq!(Some(values.len() - 10), status.source());
//!     }
//! }
//! sent.wait()?;
//! # Ok(()) }) }
//! ```

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::{fmt, mem, ptr};

use tutti_error::{Result, error};

use crate::buffer::{Buffer, BufferMut, Element, datatype_of, reserved};
use crate::ffi::{check, int, output, some_rank};
use crate::request::{Form, Immediate, Request};
use crate::runtime::Runtime;
use crate::sys::*;
use crate::{Comm, Funneled};

/// In a receive or a probe: any rank, or any tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Any;

/// Where a message goes: a rank or `Option` of one, alone or paired with a tag.
#[derive(Clone, Copy, Debug)]
pub struct Dest(Source);

/// Which messages match: a rank, `Option` of one or [`Any`], alone or paired with a tag or [`Any`].
#[derive(Clone, Copy, Debug)]
pub struct Source {
    rank: Peer,
    tag: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
enum Peer {
    Rank(usize),
    Nobody,
    Anybody,
}

macro_rules! conversions {
    ($($from:ty => $to:ty: |$it:pat_param| $value:expr,)*) => {$(
        impl From<$from> for $to {
            #[inline(always)]
            fn from($it: $from) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    usize => Source: |rank| Self { rank: Peer::Rank(rank), tag: None },
    Option<usize> => Source: |rank| Self { rank: rank.map_or(Peer::Nobody, Peer::Rank), tag: None },
    Any => Source: |_| Self { rank: Peer::Anybody, tag: None },
    (usize, u32) => Source: |(rank, tag)| Self { tag: Some(tag), ..rank.into() },
    (Option<usize>, u32) => Source: |(rank, tag)| Self { tag: Some(tag), ..rank.into() },
    (Any, u32) => Source: |(rank, tag)| Self { tag: Some(tag), ..rank.into() },
    (usize, Any) => Source: |(rank, _)| rank.into(),
    (Option<usize>, Any) => Source: |(rank, _)| rank.into(),
    (Any, Any) => Source: |(rank, _)| rank.into(),
    usize => Dest: |rank| (rank, 0).into(),
    Option<usize> => Dest: |rank| (rank, 0).into(),
    (usize, u32) => Dest: |pair| Self(pair.into()),
    (Option<usize>, u32) => Dest: |pair| Self(pair.into()),
}

impl Source {
    #[inline(always)]
    fn raw(self) -> Result<(c_int, c_int)> {
        let rank = match self.rank {
            Peer::Rank(rank) => int("the rank", rank)?,
            Peer::Nobody => MPI_PROC_NULL,
            Peer::Anybody => MPI_ANY_SOURCE,
        };
        Ok((rank, self.tag.map_or(Ok(MPI_ANY_TAG), |tag| int("the tag", tag))?))
    }
}

impl Dest {
    #[inline(always)]
    pub(crate) fn raw(self) -> Result<(c_int, c_int)> {
        self.0.raw()
    }
}

/// What is known of a message, or of an access to a file.
pub struct Status<'m, L = Funneled> {
    pub(crate) raw: MPI_Status,
    runtime: PhantomData<&'m Runtime<L>>,
}

impl<L> Status<'_, L> {
    #[inline(always)]
    pub(crate) fn empty() -> Self {
        Self { raw: MPI_Status::default(), runtime: PhantomData }
    }

    /// The sender's rank, unless it was nobody.
    pub fn source(&self) -> Option<usize> {
        some_rank(self.raw.source)
    }

    /// The tag, or 0 if there was no message.
    pub fn tag(&self) -> u32 {
        self.raw.tag.try_into().unwrap_or(0)
    }

    /// The number of elements. It is an error if the data ends within one.
    pub fn count<T: Element>(&self) -> Result<usize> {
        // SAFETY: MPI runs.
        let count = unsafe {
            let datatype = datatype_of::<T>()?;
            output(|count| MPI_Get_count_c(&self.raw, datatype, count))?
        };
        let name = std::any::type_name::<T>();
        count.try_into().map_err(|_| error!(Type, "the data is not a whole number of `{name}`"))
    }

    /// Whether the receive was cancelled.
    pub fn is_cancelled(&self) -> Result<bool> {
        // SAFETY: MPI runs.
        Ok(output(|flag| unsafe { MPI_Test_cancelled(&self.raw, flag) })? != 0)
    }
}

impl<L> fmt::Debug for Status<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Status").field("source", &self.source()).field("tag", &self.tag()).finish()
    }
}

/// A buffer that has been filled, and with what.
pub type Received<'m, B, L> = (B, Status<'m, L>);

type Mode = unsafe fn(*const c_void, MPI_Count, MPI_Datatype, c_int, c_int, MPI_Comm, forms::Form) -> c_int;

impl<'s, 'm, L, F: Form<'s>> Comm<'m, L, F> {
    /// Sends a message. A long one may wait for its receive.
    #[inline(always)]
    pub fn send<B: Buffer + 's>(&self, data: B, to: impl Into<Dest>) -> Result<F::Output<'m, B, L>> {
        self.send_in(forms::send, data, to.into())
    }

    /// Sends a message, and is complete only once a receive has matched it.
    pub fn ssend<B: Buffer + 's>(&self, data: B, to: impl Into<Dest>) -> Result<F::Output<'m, B, L>> {
        self.send_in(forms::ssend, data, to.into())
    }

    /// Sends a message whose receive is known to have started.
    pub fn rsend<B: Buffer + 's>(&self, data: B, to: impl Into<Dest>) -> Result<F::Output<'m, B, L>> {
        self.send_in(forms::rsend, data, to.into())
    }

    /// Sends a copy, and so never waits. It needs [`attach_buffer`](Comm::attach_buffer).
    pub fn bsend<B: Buffer + 's>(&self, data: B, to: impl Into<Dest>) -> Result<F::Output<'m, B, L>> {
        self.send_in(forms::bsend, data, to.into())
    }

    #[inline(always)]
    fn send_in<B: Buffer + 's>(&self, mode: Mode, data: B, to: Dest) -> Result<F::Output<'m, B, L>> {
        let (rank, tag) = to.raw()?;
        // SAFETY: the handle is live, and the region is the buffer's.
        unsafe {
            self.form.start(data, |data, start| {
                let it = data.region()?;
                check(mode(it.address, it.count, it.datatype, rank, tag, self.as_raw(), start.form()))
            })
        }
    }

    /// Receives a message, which may be shorter than the buffer but not longer.
    #[inline(always)]
    pub fn recv<B>(&self, into: B, from: impl Into<Source>) -> Result<F::Output<'m, Received<'m, B, L>, L>>
    where
        B: BufferMut + 's,
    {
        let (rank, tag) = from.into().raw()?;
        // SAFETY: the handle is live, and the region is the buffer's.
        unsafe {
            self.form.start((into, Status::empty()), |(into, status), start| {
                let (it, form) = (into.region_mut()?, start.receive().reporting(&mut status.raw));
                check(forms::recv(it.address, it.count, it.datatype, rank, tag, self.as_raw(), form))
            })
        }
    }
}

impl<'s, 'm, L> Comm<'m, L, Immediate<'s>> {
    /// Sends one message while it receives another. It cannot be cancelled, and gives no status.
    pub fn sendrecv<S: Buffer + 's, R: BufferMut + 's>(
        &self,
        data: S,
        to: impl Into<Dest>,
        into: R,
        from: impl Into<Source>,
    ) -> Result<Request<'m, (S, R), L>> {
        let ((dest, send_tag), (source, recv_tag)) = (to.into().raw()?, from.into().raw()?);
        // SAFETY: the handle is live, and the regions are the buffers'.
        unsafe {
            self.form.start((data, into), |(data, into), start| {
                let (send, recv) = (data.region()?, into.region_mut()?);
                #[rustfmt::skip]
                let code = MPI_Isendrecv_c(
                    send.address, send.count, send.datatype, dest, send_tag,
                    recv.address, recv.count, recv.datatype, source, recv_tag,
                    self.as_raw(), start.request().unwrap_or_default(),
                );
                check(code)
            })
        }
    }
}

impl<'m, L> Comm<'m, L> {
    /// Sends one message while it receives another, so that a ring of ranks cannot deadlock.
    pub fn sendrecv<R: BufferMut>(
        &self,
        data: impl Buffer,
        to: impl Into<Dest>,
        mut into: R,
        from: impl Into<Source>,
    ) -> Result<Received<'m, R, L>> {
        let ((dest, send_tag), (source, recv_tag)) = (to.into().raw()?, from.into().raw()?);
        let mut status = Status::empty();
        // SAFETY: the handle is live, and the regions are the buffers'.
        #[rustfmt::skip]
        check(unsafe {
            let (send, recv) = (data.region()?, into.region_mut()?);
            MPI_Sendrecv_c(
                send.address, send.count, send.datatype, dest, send_tag,
                recv.address, recv.count, recv.datatype, source, recv_tag,
                self.as_raw(), &mut status.raw,
            )
        })?;
        Ok((into, status))
    }

    /// Like [`sendrecv`](Self::sendrecv), with one buffer for both.
    pub fn sendrecv_replace<B: BufferMut>(
        &self,
        mut data: B,
        to: impl Into<Dest>,
        from: impl Into<Source>,
    ) -> Result<Received<'m, B, L>> {
        let ((dest, tag), (source, recv_tag)) = (to.into().raw()?, from.into().raw()?);
        let (comm, mut status) = (self.as_raw(), Status::empty());
        // SAFETY: the handle is live, and the region is the buffer's.
        check(unsafe {
            let (it, status) = (data.region_mut()?, &mut status.raw);
            MPI_Sendrecv_replace_c(
                it.address,
                it.count,
                it.datatype,
                dest,
                tag,
                source,
                recv_tag,
                comm,
                status,
            )
        })?;
        Ok((data, status))
    }

    /// Receives a message of any length. One that ends within an element is an error, and is discarded.
    pub fn recv_vec<T: Element>(&self, from: impl Into<Source>) -> Result<Received<'m, Vec<T>, L>> {
        self.mprobe(from)?.recv_vec()
    }

    /// Waits for a message, and leaves it to be received.
    pub fn probe(&self, from: impl Into<Source>) -> Result<Status<'m, L>> {
        let ((rank, tag), mut status) = (from.into().raw()?, Status::empty());
        // SAFETY: the handle is live.
        check(unsafe { MPI_Probe(rank, tag, self.as_raw(), &mut status.raw) })?;
        Ok(status)
    }

    /// Like [`probe`](Self::probe), but it does not wait.
    pub fn try_probe(&self, from: impl Into<Source>) -> Result<Option<Status<'m, L>>> {
        let ((rank, tag), mut status) = (from.into().raw()?, Status::empty());
        // SAFETY: the handle is live.
        let found = output(|found| unsafe { MPI_Iprobe(rank, tag, self.as_raw(), found, &mut status.raw) })?;
        Ok((found != 0).then_some(status))
    }

    /// Waits for a message and takes it, so that no other receive can.
    pub fn mprobe(&self, from: impl Into<Source>) -> Result<Message<'m, L>> {
        let ((rank, tag), mut status) = (from.into().raw()?, Status::empty());
        // SAFETY: the handle is live.
        let raw = output(|raw| unsafe { MPI_Mprobe(rank, tag, self.as_raw(), raw, &mut status.raw) })?;
        Ok(Message { raw, status })
    }

    /// Like [`mprobe`](Self::mprobe), but it does not wait.
    pub fn try_mprobe(&self, from: impl Into<Source>) -> Result<Option<Message<'m, L>>> {
        let ((rank, tag), mut status, mut found) = (from.into().raw()?, Status::empty(), 0);
        // SAFETY: the handle is live.
        let raw =
            output(|raw| unsafe { MPI_Improbe(rank, tag, self.as_raw(), &mut found, raw, &mut status.raw) })?;
        Ok((found != 0).then(|| Message { raw, status }))
    }

    /// Lets [`bsend`](Comm::bsend) take as much memory as it needs. Freeing the communicator then waits until
    /// the copies have left.
    pub fn attach_buffer(&self) -> Result {
        // SAFETY: the handle is live, and MPI owns the memory.
        check(unsafe { MPI_Comm_attach_buffer(self.as_raw(), MPI_BUFFER_AUTOMATIC, 0) })
    }

    /// Waits until the copies that [`bsend`](Comm::bsend) made have left.
    pub fn flush_buffer(&self) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPI_Comm_flush_buffer(self.as_raw()) })
    }
}

/// A message that has been matched and not yet received. Dropping it discards it.
#[must_use = "dropping it discards the message"]
pub struct Message<'m, L = Funneled> {
    raw: MPI_Message,
    status: Status<'m, L>,
}

impl<'m, L> Message<'m, L> {
    /// Its sender, tag and length.
    pub fn status(&self) -> &Status<'m, L> {
        &self.status
    }

    /// Receives it into a buffer.
    pub fn recv<B: BufferMut>(self, mut into: B) -> Result<Received<'m, B, L>> {
        // SAFETY: MPI runs, and the region is the buffer's.
        let status = unsafe {
            let it = into.region_mut()?;
            self.recv_raw(it.address, it.count, it.datatype)?
        };
        Ok((into, status))
    }

    /// Receives it into a new `Vec`.
    pub fn recv_vec<T: Element>(self) -> Result<Received<'m, Vec<T>, L>> {
        let len = self.status.count::<T>()?;
        let mut items = reserved::<T>(len)?;
        // SAFETY: MPI runs, there is room for `len` elements, and the message fills them all.
        unsafe {
            let address = crate::buffer::address(ptr::slice_from_raw_parts(items.as_mut_ptr(), len));
            let status = self.recv_raw(address, len as i64, datatype_of::<T>()?)?;
            items.set_len(len);
            Ok((items, status))
        }
    }

    /// # Safety
    ///
    /// The arguments must describe memory that MPI may write.
    unsafe fn recv_raw(
        self,
        address: *mut c_void,
        count: i64,
        datatype: MPI_Datatype,
    ) -> Result<Status<'m, L>> {
        let (mut raw, mut status) = (mem::ManuallyDrop::new(self).raw, Status::empty());
        // SAFETY: the caller's promise, and the handle is live.
        check(unsafe { MPI_Mrecv_c(address, count, datatype, &mut raw, &mut status.raw) })?;
        Ok(status)
    }
}

impl<L> Drop for Message<'_, L> {
    fn drop(&mut self) {
        crate::runtime::end_job_if_panicking();
        // SAFETY: the handle is live. With no room, the receive fails and the sender is released.
        unsafe { MPI_Mrecv_c(ptr::null_mut(), 0, MPI_BYTE, &mut self.raw, MPI_STATUS_IGNORE) };
    }
}
