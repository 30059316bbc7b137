//! Operations in which all ranks of a communicator take part.
//!
//! Most take their [`Buffers`] as a pair `(from, into)`, or as one buffer to work in place. The counts come
//! from the lengths. A method that ends in `v` also takes [`Part`]s, and one that ends in `_vec` finds them
//! out itself. All but those have every [form](crate::request).
//!
//! ```
//! use tutti_mpi::op::{Max, Sum};
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let world = mpi.world();
//! let (rank, size) = (world.rank(), world.size());
//! assert_eq!(world.allreduce(rank, Max)?, size - 1);
//!
//! let mut histogram = [1, 0, 2];
//! world.allreduce(&mut histogram, Sum)?;
//! assert_eq!(histogram[2], 2 * size);
//!
//! let mut ranks = vec![0; size];
//! world.allgather((rank, &mut ranks))?;
//! assert!(ranks.into_iter().eq(0..size));
//! # Ok(()) }) }
//! ```

mod neighbor;
mod reduce;
mod sides;
mod variable;

use std::ffi::c_void;

pub(crate) use sides::share;
pub use sides::{Buffers, Root};
use sides::{Role, Sides};
use tutti_error::{Result, ensure};
pub use variable::Part;

use crate::Comm;
use crate::buffer::BufferMut;
use crate::ffi::check;
use crate::request::Form;
use crate::sys::{MPI_IN_PLACE, forms};

impl<'s, 'm, L, F: Form<'s>> Comm<'m, L, F> {
    /// Waits until all ranks have called it.
    pub fn barrier(&self) -> Result<F::Output<'m, (), L>> {
        // SAFETY: the handle is live.
        unsafe { self.form.start((), |(), start| check(forms::barrier(self.as_raw(), start.form()))) }
    }

    /// Copies the root's buffer to all others.
    #[inline]
    pub fn bcast<B: BufferMut + 's>(&self, data: B, root: impl Into<Root>) -> Result<F::Output<'m, B, L>> {
        let (root, _) = root.into().raw(self)?;
        // SAFETY: the handle is live, and the region is the buffer's.
        unsafe {
            self.form.start(data, |data, start| {
                let it = data.region_mut()?;
                check(forms::bcast(it.address, it.count, it.datatype, root, self.as_raw(), start.form()))
            })
        }
    }

    /// Lays every rank's `from` side by side in the root's `into`, which only the root needs.
    ///
    /// In place, the root's buffer has its own share where it belongs, and the others' buffers are what they
    /// send.
    pub fn gather<B: Buffers + 's>(&self, buffers: B, root: impl Into<Root>) -> Result<F::Output<'m, B, L>> {
        let (root, role) = root.into().raw(self)?;
        // SAFETY: the handle is live, and the shares fit in `into`.
        unsafe {
            self.collective(buffers, |sides, form| {
                let Sides { from, sent, into, room, item } = sides.toward_root(role);
                let each = self.root_share(role, room, from, sent)?;
                check(forms::gather(from, sent, item, into, each, item, root, self.as_raw(), form))
            })
        }
    }

    /// Deals the root's `from`, which only the root needs, into every rank's `into`.
    ///
    /// In place, the root's share stays in its buffer, and the others' buffers are what they receive.
    pub fn scatter<B: Buffers + 's>(&self, buffers: B, root: impl Into<Root>) -> Result<F::Output<'m, B, L>> {
        let (root, role) = root.into().raw(self)?;
        // SAFETY: the handle is live, and the shares fit in `from`.
        unsafe {
            self.collective(buffers, |sides, form| {
                let Sides { from, sent, into, room, item } = sides.away_from_root(role);
                let each = self.root_share(role, sent, into, room)?;
                check(forms::scatter(from, each, item, into, room, item, root, self.as_raw(), form))
            })
        }
    }

    /// Lays every rank's `from` side by side in every rank's `into`. In place, a rank's share is where it
    /// belongs.
    pub fn allgather<B: Buffers + 's>(&self, buffers: B) -> Result<F::Output<'m, B, L>> {
        // SAFETY: the handle is live, and the shares fit in `into`.
        unsafe {
            self.collective(buffers, |sides, form| {
                let Sides { from, sent, into, room, item } = sides.unrooted(self)?;
                let each = share(room as usize, self.peers())?;
                self.check_own_share(from, sent, each)?;
                check(forms::allgather(from, sent, item, into, each, item, self.as_raw(), form))
            })
        }
    }

    /// Sends each rank its share of `from`, and receives a share of `into` from each.
    pub fn alltoall<B: Buffers + 's>(&self, buffers: B) -> Result<F::Output<'m, B, L>> {
        // SAFETY: the handle is live, and the shares fit in the buffers.
        unsafe {
            self.collective(buffers, |sides, form| {
                let Sides { from, sent, into, room, item } = sides.unrooted(self)?;
                let (sent, each) = (share(sent as usize, self.peers())?, share(room as usize, self.peers())?);
                self.check_own_share(from, sent, each)?;
                check(forms::alltoall(from, sent, item, into, each, item, self.as_raw(), form))
            })
        }
    }

    /// Starts `call` on the two sides of `buffers`.
    ///
    /// # Safety
    ///
    /// `call` must start one operation in the given form, within the sides. `K` must outlive `'s`.
    #[inline(always)]
    unsafe fn collective<B: Buffers + 's, K: Send>(
        &self,
        buffers: B,
        call: impl FnOnce(Sides, forms::Form) -> Result<K>,
    ) -> Result<F::Output<'m, B, L>> {
        // SAFETY: the caller's promise.
        unsafe { self.form.start(buffers, |buffers, start| call(Sides::of(buffers)?, start.form())) }
    }
}

impl<L, F> Comm<'_, L, F> {
    /// Each rank's share of the root's `whole`. The root's own is `len` elements at `own`.
    fn root_share(&self, role: Role, whole: i64, own: *const c_void, len: i64) -> Result<i64> {
        if role == Role::Other {
            return Ok(0);
        }
        let each = share(whole as usize, self.peers())?;
        self.check_own_share(own, len, each).map(|()| each)
    }

    /// A rank's message to itself is the only one whose two lengths it can compare.
    #[inline]
    fn check_own_share(&self, own: *const c_void, len: i64, each: i64) -> Result {
        let fits = len == each || own == MPI_IN_PLACE || self.remote_size().is_some();
        ensure!(fits, Count, "this rank's share has {len} elements on one side and {each} on the other");
        Ok(())
    }
}
