//! Collectives in which the ranks' parts differ in length or in layout.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use tutti_error::{Result, ensure};

use super::{Buffers, Role, Root, Sides};
use crate::Comm;
use crate::buffer::{Buffer, BufferMut, Contiguous, Element, Region, zeroed};
use crate::ffi::check;
use crate::request::Form;
use crate::sys::*;

/// One rank's part of a buffer: a `Range` of indices, or a count of the elements that follow the previous
/// part.
pub trait Part {
    /// Its indices, if the previous part ends at `start`.
    fn range(&self, start: usize) -> Range<usize>;
}

impl Part for usize {
    fn range(&self, start: usize) -> Range<usize> {
        start..start.saturating_add(*self)
    }
}

impl Part for Range<usize> {
    fn range(&self, _: usize) -> Range<usize> {
        self.clone()
    }
}

/// The arrays that C wants. Each part lies within its buffer.
#[derive(Default)]
pub struct Parts {
    counts: Vec<MPI_Count>,
    starts: Vec<MPI_Aint>,
}

impl Parts {
    /// The parts of `ranks` ranks in a buffer of `len` elements.
    pub fn new(parts: &[impl Part], ranks: usize, len: MPI_Count) -> Result<Self> {
        ensure!(parts.len() == ranks, Count, "there are {} parts, but {ranks} ranks", parts.len());
        let (mut checked, mut end) = (Self::default(), 0);
        for (rank, part) in parts.iter().enumerate() {
            let range = part.range(end);
            let fits = range.start <= range.end && range.end <= len as usize;
            ensure!(fits, Count, "part {rank} is {range:?}, but must lie within the buffer's 0..{len}");
            checked.counts.push(range.len() as i64);
            checked.starts.push(range.start as isize);
            end = range.end;
        }
        Ok(checked)
    }

    /// The same, for parts that will be written.
    pub fn apart(parts: &[impl Part], ranks: usize, len: MPI_Count) -> Result<Self> {
        let parts = Self::new(parts, ranks, len)?;
        let ranges =
            parts.starts.iter().zip(&parts.counts).map(|(&start, &count)| start..start + count as isize);
        let mut ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        for [first, second] in ranges.array_windows() {
            ensure!(first.end <= second.start, Count, "the parts {first:?} and {second:?} overlap");
        }
        Ok(parts)
    }

    pub fn count(&self, rank: usize) -> MPI_Count {
        self.counts.get(rank).copied().unwrap_or(0)
    }

    pub fn counts(&self) -> *const MPI_Count {
        self.counts.as_ptr()
    }

    pub fn raw(&self) -> (*const MPI_Count, *const MPI_Aint) {
        (self.counts(), self.starts.as_ptr())
    }
}

/// A buffer for each rank, as parts of all memory.
pub struct Scattered {
    parts: Parts,
    datatypes: Vec<MPI_Datatype>,
}

impl Scattered {
    pub fn new(regions: &[Region], ranks: usize) -> Result<Self> {
        ensure!(regions.len() == ranks, Count, "there are {} buffers, but {ranks} ranks", regions.len());
        let counts = regions.iter().map(|region| region.count).collect();
        let starts = regions.iter().map(|region| region.address.expose_provenance() as isize).collect();
        Ok(Self {
            parts: Parts { counts, starts },
            datatypes: regions.iter().map(|it| it.datatype).collect(),
        })
    }

    pub fn raw(&self) -> (*const MPI_Count, *const MPI_Aint, *const MPI_Datatype) {
        (self.parts.counts(), self.parts.starts.as_ptr(), self.datatypes.as_ptr())
    }
}

/// `forms::alltoallw`, or its twin for neighbors.
#[rustfmt::skip]
type Exchange = unsafe fn(
    *const c_void, *const MPI_Count, *const MPI_Aint, *const MPI_Datatype,
    *mut c_void, *const MPI_Count, *const MPI_Aint, *const MPI_Datatype,
    MPI_Comm, forms::Form,
) -> c_int;

/// One buffer to send to each peer, and one to receive from each.
pub type Each<S, R> = (Vec<S>, Vec<R>);

impl<'s, 'm, L, F: Form<'s>> Comm<'m, L, F> {
    /// Like [`gather`](Self::gather), with a part of `into` for each rank. Only the root needs the parts.
    pub fn gatherv<B>(
        &self,
        buffers: B,
        parts: &[impl Part],
        root: impl Into<Root>,
    ) -> Result<F::Output<'m, B, L>>
    where
        B: Buffers + 's,
    {
        let (root, role) = root.into().raw(self)?;
        // SAFETY: the handle is live, and the root's parts fit in `into` and are kept.
        unsafe {
            self.collective(buffers, |sides, form| {
                let Sides { from, sent, into, room, item } = sides.toward_root(role);
                let parts = self.root_parts(role, || Parts::apart(parts, self.peers(), room), from, sent)?;
                let ((counts, starts), comm) = (parts.raw(), self.as_raw());
                check(forms::gatherv(from, sent, item, into, counts, starts, item, root, comm, form))?;
                Ok(parts)
            })
        }
    }

    /// Like [`scatter`](Self::scatter), with a part of `from` for each rank. Only the root needs the parts.
    pub fn scatterv<B>(
        &self,
        buffers: B,
        parts: &[impl Part],
        root: impl Into<Root>,
    ) -> Result<F::Output<'m, B, L>>
    where
        B: Buffers + 's,
    {
        let (root, role) = root.into().raw(self)?;
        // SAFETY: the handle is live, and the root's parts fit in `from` and are kept.
        unsafe {
            self.collective(buffers, |sides, form| {
                let Sides { from, sent, into, room, item } = sides.away_from_root(role);
                let parts = self.root_parts(role, || Parts::new(parts, self.peers(), sent), into, room)?;
                let ((counts, starts), comm) = (parts.raw(), self.as_raw());
                check(forms::scatterv(from, counts, starts, item, into, room, item, root, comm, form))?;
                Ok(parts)
            })
        }
    }

    /// Like [`allgather`](Self::allgather), with a part of `into` for each rank.
    pub fn allgatherv<B: Buffers + 's>(
        &self,
        buffers: B,
        parts: &[impl Part],
    ) -> Result<F::Output<'m, B, L>> {
        // SAFETY: the handle is live, and the parts fit in `into` and are kept.
        unsafe {
            self.collective(buffers, |sides, form| {
                let Sides { from, sent, into, room, item } = sides.unrooted(self)?;
                let parts = Parts::apart(parts, self.peers(), room)?;
                self.check_own_share(from, sent, parts.count(self.rank()))?;
                let (counts, starts) = parts.raw();
                check(forms::allgatherv(from, sent, item, into, counts, starts, item, self.as_raw(), form))?;
                Ok(parts)
            })
        }
    }

    /// Like [`alltoall`](Self::alltoall), with a part of `from` and a part of `into` for each rank. In place,
    /// the two must be the same.
    pub fn alltoallv<B>(
        &self,
        buffers: B,
        sent: &[impl Part],
        received: &[impl Part],
    ) -> Result<F::Output<'m, B, L>>
    where
        B: Buffers + 's,
    {
        // SAFETY: the handle is live, and the parts fit in the buffers and are kept.
        unsafe {
            self.collective(buffers, |sides, form| {
                let (Sides { from, into, item, .. }, comm) = (sides.unrooted(self)?, self.as_raw());
                let sent = Parts::new(sent, self.peers(), sides.sent)?;
                let received = Parts::apart(received, self.peers(), sides.room)?;
                let same = (&sent.counts, &sent.starts) == (&received.counts, &received.starts);
                ensure!(
                    same || !sides.is_in_place(),
                    Count,
                    "in place, the same parts are sent and received"
                );
                self.check_own_share(from, sent.count(self.rank()), received.count(self.rank()))?;
                let (out, back) = (sent.raw(), received.raw());
                check(forms::alltoallv(from, out.0, out.1, item, into, back.0, back.1, item, comm, form))?;
                Ok((sent, received))
            })
        }
    }

    /// Like [`alltoall`](Self::alltoall), with two buffers of any layout for each rank.
    pub fn alltoallw<S, R>(&self, from: Vec<S>, into: Vec<R>) -> Result<F::Output<'m, Each<S, R>, L>>
    where
        S: Buffer + 's,
        R: BufferMut + 's,
    {
        self.exchange(forms::alltoallw, (from, into), (self.peers(), self.peers()))
    }

    /// `call` must send to as many ranks, and receive from as many, as `ranks` says.
    pub(super) fn exchange<S: Buffer + 's, R: BufferMut + 's>(
        &self,
        call: Exchange,
        buffers: Each<S, R>,
        ranks: (usize, usize),
    ) -> Result<F::Output<'m, Each<S, R>, L>> {
        // SAFETY: the handle is live, there is a region for each rank, and the arrays are kept.
        unsafe {
            self.form.start(buffers, |(from, into), start| {
                let from = from.iter().map(|it| it.region()).collect::<Result<Vec<_>>>()?;
                let into = into.iter_mut().map(|it| it.region_mut()).collect::<Result<Vec<_>>>()?;
                let (sent, received) = (Scattered::new(&from, ranks.0)?, Scattered::new(&into, ranks.1)?);
                let (out, back, all, comm) = (sent.raw(), received.raw(), MPI_BOTTOM, self.as_raw());
                check(call(all, out.0, out.1, out.2, all, back.0, back.1, back.2, comm, start.form()))?;
                Ok((sent, received))
            })
        }
    }

    fn root_parts(
        &self,
        role: Role,
        parts: impl FnOnce() -> Result<Parts>,
        own: *const c_void,
        len: MPI_Count,
    ) -> Result<Parts> {
        if role == Role::Other {
            return Ok(Parts::default());
        }
        let parts = parts()?;
        self.check_own_share(own, len, parts.count(self.rank())).map(|()| parts)
    }
}

/// All ranks' elements in the order of the ranks, and how many came from each.
pub type Joined<T> = (Vec<T>, Vec<usize>);

impl<L> Comm<'_, L> {
    /// Gathers buffers of any lengths. Ranks other than the root get nothing.
    pub fn gather_vec<C: Contiguous>(
        &self,
        data: C,
        root: impl Into<Root>,
    ) -> Result<Option<Joined<C::Item>>> {
        let (root, data) = (root.into(), data.items());
        let is_root = root.raw(self)?.1 != Role::Other;
        let (_, counts) = self.gather((data.len(), vec![0; if is_root { self.peers() } else { 0 }]), root)?;
        let (_, all) = self.gatherv((data, room_for(&counts)?), &counts, root)?;
        Ok(is_root.then_some((all, counts)))
    }

    /// Gathers buffers of any lengths on all ranks.
    pub fn allgather_vec<C: Contiguous>(&self, data: C) -> Result<Joined<C::Item>> {
        let (_, counts) = self.allgather((data.items().len(), vec![0; self.peers()]))?;
        Ok((self.allgatherv((data, room_for(&counts)?), &counts)?.1, counts))
    }

    /// Sends each rank its part of `data`, and receives whatever they send.
    pub fn alltoall_vec<C: Contiguous>(&self, data: C, parts: &[impl Part]) -> Result<Joined<C::Item>> {
        let sent = Parts::new(parts, self.peers(), data.items().len() as i64)?.counts;
        let sent: Vec<_> = sent.into_iter().map(|count| count as usize).collect();
        let (_, counts) = self.alltoall((sent, vec![0; self.peers()]))?;
        Ok((self.alltoallv((data, room_for(&counts)?), parts, &counts)?.1, counts))
    }
}

fn room_for<T: Element>(counts: &[usize]) -> Result<Vec<T>> {
    zeroed(counts.iter().copied().fold(0, usize::saturating_add))
}
