//! Groups: ordered sets of processes.
//!
//! ```
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let world = mpi.world();
//! let even = world.group()?.include((0..world.size()).step_by(2))?;
//! assert_eq!(world.create(&even)?.is_some(), world.rank() % 2 == 0);
//! # Ok(()) }) }
//! ```

use std::ffi::c_int;

use tutti_error::{Result, ensure};

use crate::ffi::{Handle, c_string, int, ints, output, some_rank};
use crate::runtime::Runtime;
use crate::sys::*;
use crate::{Comm, Funneled};

/// An ordered set of processes. No method but [`comm`](Self::comm) involves another rank.
pub struct Group<'m, L = Funneled> {
    handle: Handle<'m, MPI_Group, L>,
    rank: Option<usize>,
    size: usize,
}

/// How alike two groups or two communicators are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Similarity {
    /// The same communicator, or groups with the same members in the same order.
    Identical,
    /// Two communicators with identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    /// Other members.
    Unequal,
}

impl Similarity {
    pub(crate) fn new(code: c_int) -> Self {
        match code {
            MPI_IDENT => Self::Identical,
            MPI_CONGRUENT => Self::Congruent,
            MPI_SIMILAR => Self::Similar,
            _ => Self::Unequal,
        }
    }
}

type Select = unsafe extern "C" fn(MPI_Group, c_int, *const c_int, *mut MPI_Group) -> c_int;
type Combine = unsafe extern "C" fn(MPI_Group, MPI_Group, *mut MPI_Group) -> c_int;

impl<'m, L> Group<'m, L> {
    /// # Safety
    ///
    /// If `construct` succeeds, it must give a new handle or `MPI_GROUP_EMPTY`.
    pub(crate) unsafe fn new(
        runtime: &'m Runtime<L>,
        construct: impl FnOnce(*mut MPI_Group) -> c_int,
    ) -> Result<Self> {
        let raw = output(construct)?;
        let handle = Handle::new(runtime, raw, raw != MPI_GROUP_EMPTY);
        let (rank, size) = (some_rank(handle.get(MPI_Group_rank)?), handle.get(MPI_Group_size)? as usize);
        Ok(Self { handle, rank, size })
    }

    /// This process's rank, if it is a member.
    pub fn rank(&self) -> Option<usize> {
        self.rank
    }

    /// The number of members.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The members with these ranks, in this order.
    pub fn include(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        self.select(MPI_Group_incl, ranks)
    }

    /// The members without these ranks.
    pub fn exclude(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        self.select(MPI_Group_excl, ranks)
    }

    fn select(&self, select: Select, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        // One too many is enough to be refused, and an endless range ends.
        let ranks = ints("a rank", ranks.into_iter().take(self.size + 1))?;
        let count = int("the number of ranks", ranks.len())?;
        // With only a session, MPI could end the job for these.
        let mut seen = vec![false; self.size];
        for &rank in &ranks {
            self.ensure_member(rank as usize)?;
            ensure!(
                !std::mem::replace(&mut seen[rank as usize], true),
                Rank,
                "the rank {rank} is given twice"
            );
        }
        // SAFETY: the handle is live, and the array has that many ranks.
        unsafe { Self::new(self.handle.runtime, |new| select(self.as_raw(), count, ranks.as_ptr(), new)) }
    }

    fn ensure_member(&self, rank: usize) -> Result {
        ensure!(rank < self.size, Rank, "the rank is {rank}, but must be less than {}", self.size);
        Ok(())
    }

    /// Its members, and then those that only `other` has.
    pub fn union(&self, other: &Group<'_, L>) -> Result<Self> {
        self.combine(MPI_Group_union, other)
    }

    /// Its members that `other` has too.
    pub fn intersection(&self, other: &Group<'_, L>) -> Result<Self> {
        self.combine(MPI_Group_intersection, other)
    }

    /// Its members that `other` lacks.
    pub fn difference(&self, other: &Group<'_, L>) -> Result<Self> {
        self.combine(MPI_Group_difference, other)
    }

    fn combine(&self, combine: Combine, other: &Group<'_, L>) -> Result<Self> {
        // SAFETY: the handles are live.
        unsafe { Self::new(self.handle.runtime, |new| combine(self.as_raw(), other.as_raw(), new)) }
    }

    /// The rank in `other` of the member that has `rank` here, if it is in `other`.
    pub fn translate(&self, rank: usize, other: &Group<'_, L>) -> Result<Option<usize>> {
        self.ensure_member(rank)?;
        let rank = rank as c_int;
        // SAFETY: the handles are live, and each array has one rank.
        output(|it| unsafe { MPI_Group_translate_ranks(self.as_raw(), 1, &rank, other.as_raw(), it) })
            .map(some_rank)
    }

    /// How alike two groups are.
    pub fn compare(&self, other: &Group<'_, L>) -> Result<Similarity> {
        // SAFETY: the handles are live.
        output(|code| unsafe { MPI_Group_compare(self.as_raw(), other.as_raw(), code) }).map(Similarity::new)
    }

    /// A communicator of the members, which all call this with the same tag. No other rank takes part.
    pub fn comm(&self, tag: &str) -> Result<Comm<'m, L>> {
        ensure!(
            self.rank.is_some(),
            Group,
            "this process is not in the group, so it can have no communicator"
        );
        let tag = c_string("the tag", tag)?;
        // SAFETY: the handle is live.
        unsafe {
            Comm::new(self.handle.runtime, |new| {
                MPI_Comm_create_from_group(self.as_raw(), tag.as_ptr(), MPI_INFO_NULL, MPI_ERRORS_RETURN, new)
            })
        }
    }

    /// Its handle, for a C library or for [`sys`](crate::sys).
    pub fn as_raw(&self) -> MPI_Group {
        self.handle.raw
    }
}
