//! Communicators: making, asking and freeing them. Their operations are in [`p2p`](crate::p2p) and
//! [`collective`](crate::collective).
//!
//! ```
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let world = mpi.world();
//! let row = world.split(world.rank() / 4)?;
//! assert_eq!(row.rank(), world.rank() % 4);
//! # Ok(()) }) }
//! ```

use std::ffi::c_int;
use std::{fmt, process};

use tutti_error::{Result, error};

use crate::error_handler::inherit;
use crate::ffi::{Handle, check, int, output};
use crate::group::{Group, Similarity};
use crate::request::{Blocking, Form, Immediate, Persistent, Request, Scope, Start};
use crate::runtime::Runtime;
use crate::sys::*;
use crate::{Funneled, Info};

/// A communicator at the thread level `L`, whose operations have the [form](crate::request) `F`.
///
/// Dropping it frees it, which waits for no other rank. On an intercommunicator, the ranks in arguments are
/// those of the other group.
pub struct Comm<'m, L = Funneled, F = Blocking> {
    pub(crate) handle: Handle<'m, MPI_Comm, L>,
    pub(crate) shape: Shape,
    pub(crate) form: F,
}

/// What never changes about a communicator.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    rank: usize,
    size: usize,
    remote_size: Option<usize>,
}

impl Shape {
    pub const ALONE: Self = Self { rank: 0, size: 1, remote_size: None };

    /// Makes a communicator return its errors, as a handler of this crate's does too, and measures it.
    ///
    /// # Safety
    ///
    /// The handle must be live.
    pub unsafe fn adopt(raw: MPI_Comm) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            if !inherit(raw, raw)? {
                check(MPI_Comm_set_errhandler(raw, MPI_ERRORS_RETURN))?;
            }
            let get =
                |query: unsafe extern "C" fn(_, _) -> _| output(|it| query(raw, it)).map(|it| it as usize);
            let remote_size =
                (get(MPI_Comm_test_inter)? != 0).then(|| get(MPI_Comm_remote_size)).transpose()?;
            Ok(Self { rank: get(MPI_Comm_rank)?, size: get(MPI_Comm_size)?, remote_size })
        }
    }
}

impl<'m, L, F> Comm<'m, L, F> {
    /// This process's rank.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.rank
    }

    /// The number of ranks in this process's group.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape.size
    }

    /// The number of ranks in the other group, if this is an intercommunicator.
    #[inline]
    pub fn remote_size(&self) -> Option<usize> {
        self.shape.remote_size
    }

    /// The number of ranks that this one can talk to.
    #[inline]
    pub(crate) fn peers(&self) -> usize {
        self.remote_size().unwrap_or(self.size())
    }

    /// What it borrows from.
    pub fn runtime(&self) -> &'m Runtime<L> {
        self.handle.runtime
    }

    /// Its handle, for a C library or for [`sys`](crate::sys).
    #[inline]
    pub fn as_raw(&self) -> MPI_Comm {
        self.handle.raw
    }
}

impl<'m, L> Comm<'m, L> {
    #[inline]
    pub(crate) fn borrowed(runtime: &'m Runtime<L>, raw: MPI_Comm, shape: Shape) -> Self {
        Self { handle: Handle::new(runtime, raw, false), shape, form: Blocking }
    }

    /// Borrows a C library's communicator, and makes it return its errors.
    ///
    /// # Safety
    ///
    /// The communicator must exist for as long as the result does.
    pub unsafe fn from_raw(runtime: &'m Runtime<L>, raw: MPI_Comm) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self::borrowed(runtime, raw, unsafe { Shape::adopt(raw) }?))
    }

    /// Owns what a constructor makes, unless it leaves this rank out.
    ///
    /// # Safety
    ///
    /// If `construct` succeeds, it must give a new handle or `MPI_COMM_NULL`.
    pub(crate) unsafe fn optional(
        runtime: &'m Runtime<L>,
        construct: impl FnOnce(*mut MPI_Comm) -> c_int,
    ) -> Result<Option<Self>> {
        let raw = output(construct)?;
        if raw == MPI_COMM_NULL {
            return Ok(None);
        }
        let handle = Handle::new(runtime, raw, true);
        // SAFETY: the caller's promise.
        Ok(Some(Self { handle, shape: unsafe { Shape::adopt(raw) }?, form: Blocking }))
    }

    /// # Safety
    ///
    /// As for [`Self::optional`].
    pub(crate) unsafe fn new(
        runtime: &'m Runtime<L>,
        construct: impl FnOnce(*mut MPI_Comm) -> c_int,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let made = unsafe { Self::optional(runtime, construct) }?;
        made.ok_or_else(|| error!(Comm, "this rank is in no communicator that the call made"))
    }

    #[inline]
    fn with_form<F>(&self, form: F) -> Comm<'_, L, F> {
        Comm { handle: Handle::new(self.runtime(), self.as_raw(), false), shape: self.shape, form }
    }

    /// The same communicator, on which an operation owns its buffers and gives a [`Request`].
    pub fn immediate(&self) -> Comm<'_, L, Immediate<'static>> {
        // SAFETY: the result borrows the runtime.
        self.with_form(unsafe { Immediate::owned(self.runtime(), self.as_raw().0) })
    }

    /// Like [`immediate`](Self::immediate), but an operation may borrow whatever outlives the scope.
    pub fn immediate_in<'s>(&'s self, scope: &'s Scope<'s, '_>) -> Comm<'s, L, Immediate<'s>> {
        self.with_form(scope.immediate())
    }

    /// The same communicator, on which an operation owns its buffers and gives a
    /// [`PersistentRequest`](crate::request::PersistentRequest).
    pub fn persistent(&self) -> Comm<'_, L, Persistent<'static>> {
        self.with_form(Persistent(self.immediate().form))
    }

    /// Like [`persistent`](Self::persistent), but an operation may borrow whatever outlives the scope.
    pub fn persistent_in<'s>(&'s self, scope: &'s Scope<'s, '_>) -> Comm<'s, L, Persistent<'s>> {
        self.with_form(Persistent(scope.immediate()))
    }

    /// A communicator of the same ranks, whose messages are apart from this one's. Collective.
    pub fn dup(&self) -> Result<Self> {
        // SAFETY: the handle is live.
        unsafe { Self::new(self.runtime(), |new| MPI_Comm_dup(self.as_raw(), new)) }
    }

    /// Like [`dup`](Self::dup), but it does not wait for the other ranks. It borrows no buffer, so it needs no scope.
    /// If the request is dropped, the duplicate is freed once it is complete.
    pub fn idup(&self) -> Result<Request<'m, Self, L>> {
        let new = Self::borrowed(self.runtime(), MPI_COMM_NULL, self.shape);
        // SAFETY: the handle is live, and the request borrows the runtime. A duplicate that outlasts its request is only
        // freed, which makes no use of its reference to the runtime, and happens on a thread that may call MPI.
        unsafe {
            Immediate::owned(self.runtime(), self.as_raw().0)
                .start(new, |new, start| self.start_making(new, start, MPI_Comm_idup))
        }
    }

    /// Has a nonblocking constructor give its handle to `new`.
    ///
    /// # Safety
    ///
    /// The form is immediate, and `new` stays in place until the request is complete.
    pub(crate) unsafe fn start_making(
        &self,
        new: &mut Self,
        start: Start<'_>,
        construct: unsafe extern "C" fn(MPI_Comm, *mut MPI_Comm, *mut MPI_Request) -> c_int,
    ) -> Result {
        let request = start.request().expect("the form is immediate");
        // SAFETY: the handle is live, and the rest is the caller's promise.
        unsafe {
            check(construct(self.as_raw(), &raw mut new.handle.raw, request))?;
            new.handle.is_owned = true;
            // The call has started, so this must not fail it.
            _ = inherit(self.as_raw(), new.as_raw());
        }
        Ok(())
    }

    /// The communicator of the ranks that pass the same color, in their present order. Collective.
    pub fn split(&self, color: usize) -> Result<Self> {
        let part = self.split_by(Some(color), 0)?;
        part.ok_or_else(|| error!(Comm, "the color is {color}, but no rank of the other group has it"))
    }

    /// Like [`split`](Self::split), but ranks are ordered by `key`, and one with no color gets nothing.
    pub fn split_by(&self, color: Option<usize>, key: i32) -> Result<Option<Self>> {
        let color = color.map_or(Ok(MPI_UNDEFINED), |color| int("the color", color))?;
        // SAFETY: the handle is live.
        unsafe { Self::optional(self.runtime(), |new| MPI_Comm_split(self.as_raw(), color, key, new)) }
    }

    /// The communicator of the ranks that can share memory with this one. Collective.
    pub fn split_shared(&self) -> Result<Self> {
        let (raw, kind) = (self.as_raw(), MPI_COMM_TYPE_SHARED);
        // SAFETY: the handle is live.
        unsafe { Self::new(self.runtime(), |new| MPI_Comm_split_type(raw, kind, 0, MPI_INFO_NULL, new)) }
    }

    /// The communicator of a subgroup, if this rank is in it. Collective.
    pub fn create(&self, group: &Group<'_, L>) -> Result<Option<Self>> {
        // SAFETY: the handles are live.
        unsafe { Self::optional(self.runtime(), |new| MPI_Comm_create(self.as_raw(), group.as_raw(), new)) }
    }

    /// The intercommunicator between this group and another, which calls this too. The two ranks 0 meet on
    /// `bridge` with `tag`, where the other has the rank `other_leader`.
    pub fn intercomm(&self, bridge: &Comm<'_, L>, other_leader: usize, tag: u32) -> Result<Self> {
        let (leader, tag) = (int("the other leader", other_leader)?, int("the tag", tag)?);
        let (raw, bridge) = (self.as_raw(), bridge.as_raw());
        // SAFETY: the handles are live.
        unsafe { Self::new(self.runtime(), |new| MPI_Intercomm_create(raw, 0, bridge, leader, tag, new)) }
    }

    /// The two groups of an intercommunicator as one. The group that passes `last` comes second. Collective.
    pub fn merge(&self, last: bool) -> Result<Self> {
        // SAFETY: the handle is live.
        unsafe { Self::new(self.runtime(), |new| MPI_Intercomm_merge(self.as_raw(), last.into(), new)) }
    }

    /// Its ranks, or those of this side of an intercommunicator.
    pub fn group(&self) -> Result<Group<'m, L>> {
        // SAFETY: the handle is live.
        unsafe { Group::new(self.runtime(), |group| MPI_Comm_group(self.as_raw(), group)) }
    }

    /// The ranks of the other side of an intercommunicator.
    pub fn remote_group(&self) -> Result<Group<'m, L>> {
        // SAFETY: the handle is live.
        unsafe { Group::new(self.runtime(), |group| MPI_Comm_remote_group(self.as_raw(), group)) }
    }

    /// How alike two communicators are.
    pub fn compare(&self, other: &Comm<'_, L>) -> Result<Similarity> {
        // SAFETY: the handles are live.
        output(|code| unsafe { MPI_Comm_compare(self.as_raw(), other.as_raw(), code) }).map(Similarity::new)
    }

    /// The hints in effect.
    pub fn hints(&self) -> Result<Info> {
        // SAFETY: the handle is live.
        unsafe { Info::from_call(|info| MPI_Comm_get_info(self.as_raw(), info)) }
    }

    /// Changes some hints. Collective.
    pub fn set_hints(&self, hints: &Info) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPI_Comm_set_info(self.as_raw(), hints.to_raw()?.0) })
    }

    /// Ends the job with an exit code.
    pub fn abort(&self, code: u8) -> ! {
        // SAFETY: the handle is live.
        unsafe { MPI_Abort(self.as_raw(), code.into()) };
        process::abort()
    }
}

impl<L, F> fmt::Debug for Comm<'_, L, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { rank, size, remote_size } = &self.shape;
        f.debug_struct("Comm")
            .field("rank", rank)
            .field("size", size)
            .field("remote_size", remote_size)
            .finish()
    }
}
