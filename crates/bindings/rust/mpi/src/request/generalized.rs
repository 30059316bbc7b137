//! Requests for work of the program's own.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tutti_error::Result;

use super::Request;
use super::operation::{OperationRef, ValuePlace};
use crate::Funneled;
use crate::ffi::check;
use crate::request::Immediate;
use crate::runtime::Runtime;
use crate::sys::*;

/// The means to end a [generalized request](Request::generalized). If it is dropped, the request fails.
#[must_use = "dropping it fails its request"]
pub struct Completion<'m, V, L = Funneled> {
    raw: MPI_Request,
    /// Gone once it has been filled.
    place: Option<ValuePlace<V>>,
    is_cancelled: Arc<AtomicBool>,
    runtime: &'m Runtime<L>,
}

impl<'m, V: Send + 'static, L> Request<'m, V, L> {
    /// A request that ends when the program says so, through its [`Completion`]. So one wait can cover messages and
    /// other work. Another thread can complete it only at the level [`Multiple`](crate::Multiple).
    ///
    /// ```
    /// use tutti_mpi::{Mpi, Multiple, Request, Result};
    ///
    /// Mpi::<Multiple>::run(|mpi| -> Result {
    ///     let (request, completion) = Request::generalized(&mpi)?;
    ///     std::thread::scope(|threads| {
    ///         threads.spawn(|| completion.complete(6 * 7));
    ///         Ok(assert_eq!(request.wait()?, 42))
    ///     })
    /// })?;
    /// # Result::<()>::Ok(())
    /// ```
    pub fn generalized(runtime: &'m Runtime<L>) -> Result<(Self, Completion<'m, V, L>)> {
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let (query, free, cancel) = (query as Callback, free as Callback, cancel as Callback);
        // SAFETY: the callbacks have the standard's signatures, and `free` takes over the flag's reference. The request
        // borrows the runtime, and its value borrows nothing.
        let (operation, place) = unsafe {
            OperationRef::without_value(Immediate::owned(runtime, NO_OBJECT).completer, |state| {
                state.is_cancellable.set(true);
                state.never_ends.set(Some("a generalized request cannot end: its completion was forgotten"));
                let flag = Arc::into_raw(is_cancelled.clone()).cast_mut().cast();
                check(MPI_Grequest_start(query, free, cancel, flag, state.place()))
            })
        }?;
        let raw = operation.state()?.handle();
        Ok((Self::new(operation), Completion { raw, place: Some(place), is_cancelled, runtime }))
    }
}

/// No communicator, window or file has this handle.
const NO_OBJECT: usize = 0;

impl<V, L> Completion<'_, V, L> {
    /// Ends the request, which then gives `value`.
    pub fn complete(mut self, value: V) {
        // SAFETY: the request is complete only once this is dropped.
        unsafe { self.place.take().expect("only this takes it").fill(value) };
    }

    /// Whether the request has been cancelled or dropped. The work may then stop, and drop this.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }
}

impl<V, L> Drop for Completion<'_, V, L> {
    fn drop(&mut self) {
        // SAFETY: the handle is live, since no wait can end before this call.
        self.runtime.deferred().record(check(unsafe { MPI_Grequest_complete(self.raw) }));
    }
}

/// Nothing reads the status.
extern "C" fn query(_flag: *const AtomicBool, _status: *mut MPI_Status) -> c_int {
    MPI_SUCCESS
}

unsafe extern "C" fn cancel(flag: *const AtomicBool, _is_complete: c_int) -> c_int {
    // SAFETY: MPI holds a reference until it calls `free`.
    unsafe { (*flag).store(true, Relaxed) };
    MPI_SUCCESS
}

unsafe extern "C" fn free(flag: *const AtomicBool) -> c_int {
    // SAFETY: MPI calls this once, and last.
    drop(unsafe { Arc::from_raw(flag) });
    MPI_SUCCESS
}
