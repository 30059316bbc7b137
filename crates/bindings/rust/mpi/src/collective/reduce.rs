//! Reductions.

use std::ffi::{c_int, c_void};

use tutti_error::{Result, ensure};

use super::variable::Parts;
use super::{Buffers, Role, Root, Sides, share};
use crate::Comm;
use crate::ffi::check;
use crate::op::Op;
use crate::request::Form;
use crate::sys::*;

type Unrooted =
    unsafe fn(*const c_void, *mut c_void, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm, forms::Form) -> c_int;

impl<'s, 'm, L, F: Form<'s>> Comm<'m, L, F> {
    /// Combines all ranks' `from`, element by element, in every rank's `into`.
    #[inline(always)]
    pub fn allreduce<B: Buffers + 's>(
        &self,
        buffers: B,
        op: impl Op<B::Item> + 's,
    ) -> Result<F::Output<'m, B, L>> {
        self.elementwise(forms::allreduce, buffers, op)
    }

    /// Like [`allreduce`](Self::allreduce), but over the ranks up to and including this one.
    pub fn scan<B: Buffers + 's>(
        &self,
        buffers: B,
        op: impl Op<B::Item> + 's,
    ) -> Result<F::Output<'m, B, L>> {
        self.elementwise(forms::scan, buffers, op)
    }

    /// Like [`allreduce`](Self::allreduce), but over the ranks before this one. Rank 0 gets no result.
    pub fn exscan<B: Buffers + 's>(
        &self,
        buffers: B,
        op: impl Op<B::Item> + 's,
    ) -> Result<F::Output<'m, B, L>> {
        self.elementwise(forms::exscan, buffers, op)
    }

    /// Like [`allreduce`](Self::allreduce), but only the root gets the result, and only it needs an `into`.
    #[inline]
    pub fn reduce<B, O>(&self, buffers: B, op: O, root: impl Into<Root>) -> Result<F::Output<'m, B, L>>
    where
        B: Buffers + 's,
        O: Op<B::Item> + 's,
    {
        let (root, role) = root.into().raw(self)?;
        // SAFETY: the handles are live, and the sides that count have `count` elements.
        unsafe {
            self.reduction(buffers, op, |sides, op, form| {
                let Sides { from, sent, into, room, item } = sides.toward_root(role);
                let count = match role {
                    Role::Root => expect_room(room, sent)?,
                    Role::RootAcross => room,
                    Role::Other => sent,
                };
                check(forms::reduce(from, into, count, item, op, root, self.as_raw(), form))
            })
        }
    }

    /// Combines all ranks' `from`, and deals the result in equal shares. In place, a rank's share ends up at
    /// the start of its buffer.
    pub fn reduce_scatter<B, O>(&self, buffers: B, op: O) -> Result<F::Output<'m, B, L>>
    where
        B: Buffers + 's,
        O: Op<B::Item> + 's,
    {
        // SAFETY: the handles are live, `from` has all shares, and `into` has room for one.
        unsafe {
            self.reduction(buffers, op, |sides, op, form| {
                let Sides { from, sent, into, room, item } = sides.unrooted(self)?;
                let each = share(sent as usize, self.size())?;
                expect_room(if sides.is_in_place() { each } else { room }, each)?;
                check(forms::reduce_scatter_block(from, into, each, item, op, self.as_raw(), form))
            })
        }
    }

    /// Like [`reduce_scatter`](Self::reduce_scatter), with a count for each rank.
    pub fn reduce_scatterv<B, O>(&self, buffers: B, counts: &[usize], op: O) -> Result<F::Output<'m, B, L>>
    where
        B: Buffers + 's,
        O: Op<B::Item> + 's,
    {
        // SAFETY: the handles are live, `from` has all parts, `into` has room for one, and the counts are
        // kept.
        unsafe {
            self.reduction(buffers, op, |sides, op, form| {
                let Sides { from, sent, into, room, item } = sides.unrooted(self)?;
                let parts = Parts::new(counts, self.size(), sent)?;
                let own = parts.count(self.rank());
                expect_room(if sides.is_in_place() { own } else { room }, own)?;
                check(forms::reduce_scatter(from, into, parts.counts(), item, op, self.as_raw(), form))?;
                Ok(parts)
            })
        }
    }

    #[inline(always)]
    fn elementwise<B, O>(&self, call: Unrooted, buffers: B, op: O) -> Result<F::Output<'m, B, L>>
    where
        B: Buffers + 's,
        O: Op<B::Item> + 's,
    {
        // SAFETY: the handles are live, and both sides have that many elements.
        unsafe {
            self.reduction(buffers, op, |sides, op, form| {
                let Sides { from, sent, into, room, item } = sides.unrooted(self)?;
                check(call(from, into, expect_room(room, sent)?, item, op, self.as_raw(), form))
            })
        }
    }

    /// # Safety
    ///
    /// As for [`Self::collective`].
    #[inline(always)]
    unsafe fn reduction<B: Buffers + 's, K: Send>(
        &self,
        buffers: B,
        op: impl Op<B::Item> + 's,
        call: impl FnOnce(Sides, MPI_Op, forms::Form) -> Result<K>,
    ) -> Result<F::Output<'m, B, L>> {
        // SAFETY: the caller's promise. The operation is kept, and dropped where its request is.
        unsafe {
            self.collective(buffers, |sides, form| {
                let (op, item, kept) = op.prepare()?;
                Ok((call(Sides { item, ..sides }, op, form)?, kept))
            })
        }
    }
}

#[inline(always)]
fn expect_room(room: MPI_Count, result: MPI_Count) -> Result<MPI_Count> {
    ensure!(room == result, Count, "`into` has {} elements, but the result has {}", { room }, { result });
    Ok(result)
}
