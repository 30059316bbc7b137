//! The three forms of an operation.

use std::marker::PhantomData;

use tutti_error::Result;

use super::operation::{Completer, OperationRef, State};
use super::{PersistentRequest, Request};
use crate::runtime::Runtime;
use crate::sys::{self, MPI_INFO_NULL, MPI_Request, MPI_STATUS_IGNORE, MPI_Status};

/// How operations are started and completed. Their buffers must outlive `'s`.
///
/// # Safety
///
/// It must keep the value in place and untouched until MPI is done with it.
pub unsafe trait Form<'s>: Copy {
    /// What an operation gives, if it ends in a `V`.
    type Output<'m, V, L: 'm>;

    /// Starts an operation on `value`. What `call` returns is kept for as long as MPI needs it.
    ///
    /// # Safety
    ///
    /// `call` must make the one call that [`Start`] asks for, or fail with nothing started. MPI must run for
    /// `'m` at the level `L`. The buffers in `value` must be `Send`, and they and `K` must outlive `'s`.
    #[doc(hidden)]
    unsafe fn start<'m, V, K: Send, L: 'm>(
        self,
        value: V,
        call: impl FnOnce(&mut V, Start<'_>) -> Result<K>,
    ) -> Result<Self::Output<'m, V, L>>;
}

/// The form in which an operation is complete when its call returns.
#[derive(Clone, Copy, Debug)]
pub struct Blocking;

/// The form in which an operation gives a [`Request`].
#[derive(Clone, Copy)]
pub struct Immediate<'s> {
    pub(super) completer: Completer<'s>,
    /// A shorter `'s` would let in buffers that end before the operation does.
    pub(super) invariant: PhantomData<fn(&'s ()) -> &'s ()>,
}

impl Immediate<'static> {
    /// The form of an object with the handle `object`.
    ///
    /// # Safety
    ///
    /// It must go to an object that borrows the runtime.
    pub(crate) unsafe fn owned<L>(runtime: &Runtime<L>, object: usize) -> Self {
        // SAFETY: the caller's promise.
        let deferred = unsafe { &*std::ptr::from_ref(runtime.deferred()) };
        Self { completer: Completer::Runtime(deferred, object), invariant: PhantomData }
    }
}

/// The form in which an operation gives a [`PersistentRequest`].
#[derive(Clone, Copy)]
pub struct Persistent<'s>(pub(crate) Immediate<'s>);

// SAFETY: MPI is done when the call returns.
unsafe impl Form<'_> for Blocking {
    type Output<'m, V, L: 'm> = V;

    #[inline(always)]
    unsafe fn start<'m, V, K: Send, L: 'm>(
        self,
        mut value: V,
        call: impl FnOnce(&mut V, Start<'_>) -> Result<K>,
    ) -> Result<V> {
        call(&mut value, Start { state: None, persistent: false })?;
        Ok(value)
    }
}

// SAFETY: the operation keeps it in place.
unsafe impl<'s> Form<'s> for Immediate<'s> {
    type Output<'m, V, L: 'm> = Request<'m, V, L>;

    unsafe fn start<'m, V, K: Send, L: 'm>(
        self,
        value: V,
        call: impl FnOnce(&mut V, Start<'_>) -> Result<K>,
    ) -> Result<Request<'m, V, L>> {
        let call =
            |value: &mut V, state: &State| call(value, Start { state: Some(state), persistent: false });
        // SAFETY: the caller's promise. An object with a scope's form is borrowed for no longer than the
        // scope.
        unsafe { OperationRef::new(self.completer, false, value, call) }.map(Request::new)
    }
}

// SAFETY: the operation keeps it in place.
unsafe impl<'s> Form<'s> for Persistent<'s> {
    type Output<'m, V, L: 'm> = PersistentRequest<'m, V, L>;

    unsafe fn start<'m, V, K: Send, L: 'm>(
        self,
        value: V,
        call: impl FnOnce(&mut V, Start<'_>) -> Result<K>,
    ) -> Result<PersistentRequest<'m, V, L>> {
        let call = |value: &mut V, state: &State| call(value, Start { state: Some(state), persistent: true });
        // SAFETY: as for `Immediate`.
        unsafe { OperationRef::new(self.0.completer, true, value, call) }.map(PersistentRequest::new)
    }
}

/// Which call an operation is to make, and where its request goes.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    state: Option<&'a State>,
    persistent: bool,
}

impl Start<'_> {
    /// Where the request goes, unless the call is to block.
    #[inline(always)]
    pub(crate) fn request(self) -> Option<*mut MPI_Request> {
        self.state.map(State::place)
    }

    #[inline(always)]
    pub(crate) fn form(self) -> sys::forms::Form {
        self.reporting(MPI_STATUS_IGNORE)
    }

    /// For an operation whose value has a status.
    #[inline(always)]
    pub(crate) fn reporting(self, status: *mut MPI_Status) -> sys::forms::Form {
        let Some(state) = self.state else { return sys::forms::Form::Blocking(status) };
        state.status.set(status);
        match self.persistent {
            true => sys::forms::Form::Persistent(MPI_INFO_NULL, state.place()),
            false => sys::forms::Form::Immediate(state.place()),
        }
    }

    /// For an operation that can be cancelled.
    #[inline(always)]
    pub(crate) fn receive(self) -> Self {
        self.state.inspect(|state| state.is_cancellable.set(true));
        self
    }
}
