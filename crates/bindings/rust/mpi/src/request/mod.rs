//! Nonblocking and persistent operations.
//!
//! Each operation is one method, and the *form* of the communicator decides what it gives.
//!
//! | Communicator | An operation gives | Its buffers are |
//! |---|---|---|
//! | `comm` | Its buffers, when it is complete | Anything |
//! | `comm.immediate()` | A [`Request`] for them | Owned |
//! | `comm.immediate_in(scope)` | A [`Request`] for them | Anything that outlives the [`scope`] |
//! | `comm.persistent()`, `comm.persistent_in(scope)` | A [`PersistentRequest`] | Likewise |
//!
//! A request that is forgotten takes its owned buffers with it, and a scope completes every request that
//! borrows. So nothing that MPI still uses can be freed or touched.
//!
//! ```
//! use tutti_mpi::op::Sum;
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let world = mpi.world();
//! let (next, edge, mut halo) = ((world.rank() + 1) % world.size(), [1.0; 64], [0.0; 64]);
//! tutti_mpi::scope(|scope| {
//!     let world = world.immediate_in(scope);
//!     _ = world.recv(&mut halo, tutti_mpi::Any)?;
//!     _ = world.send(&edge, next)?;
//!     // Compute here, while the messages travel.
//!     tutti_mpi::Result::<()>::Ok(())
//! })?;
//! assert_eq!(halo, edge);
//!
//! let sums = world.immediate().allreduce(vec![1; 1000], Sum)?;
//! assert_eq!(pollster::block_on(sums)?[999], world.size());
//! # Ok(()) }) }
//! ```

mod form;
mod generalized;
mod operation;
mod partitioned;
mod persistent;
mod scope;

use std::ffi::c_int;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

pub(crate) use form::Start;
pub use form::{Blocking, Form, Immediate, Persistent};
pub use generalized::Completion;
pub(crate) use operation::Dropped;
use operation::OperationRef;
pub use partitioned::{Partition, PartitionedRecv, PartitionedSend};
pub use persistent::{Input, PersistentRequest};
pub use scope::{Scope, scope};
use tutti_error::Result;

use crate::Funneled;
use crate::ffi::{check, int};
use crate::runtime::Runtime;
use crate::sys::*;

/// An operation under way, which will give a `V`. It is also a future.
///
/// If it is dropped in a [`scope`], the scope completes it. Otherwise a receive that no message has matched
/// is cancelled, and anything else goes on: a successful [`run`](crate::run) waits for it, and returns its
/// error.
#[must_use = "wait for it, or write `_ =` to leave it to its scope or to the end of the run"]
pub struct Request<'m, V, L = Funneled> {
    /// Gone once the value has been given out.
    operation: Option<OperationRef<'m, V>>,
    runtime: PhantomData<&'m Runtime<L>>,
}

const FINISHED: &str = "a request was used after it had been awaited";

impl<'m, V, L> Request<'m, V, L> {
    fn new(operation: OperationRef<'m, V>) -> Self {
        Self { operation: Some(operation), runtime: PhantomData }
    }

    fn operation(&self) -> &OperationRef<'m, V> {
        self.operation.as_ref().expect(FINISHED)
    }

    fn finish(&mut self) -> Result<V> {
        self.operation.take().expect(FINISHED).into_value()
    }

    /// Waits until the operation is complete.
    pub fn wait(mut self) -> Result<V> {
        self.finish()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn test(&mut self) -> bool {
        self.operation.as_mut().expect(FINISHED).test()
    }

    /// Cancels a receive, unless a message has matched it. Its [`Status`](crate::Status) will tell which.
    /// For a [generalized](Self::generalized) request, it only tells the [`Completion`].
    pub fn cancel(&mut self) -> Result {
        self.operation().state()?.cancel()
    }

    /// Waits for all requests, and gives their values in order.
    pub fn wait_all(requests: impl IntoIterator<Item = Self>) -> Result<Vec<V>> {
        // All must have started before the first is waited for.
        Vec::from_iter(requests).into_iter().map(Self::wait).collect()
    }

    /// Waits for any one request, and removes it. Gives the index that it had and its value, or nothing if
    /// there are no requests.
    pub fn wait_any(requests: &mut Vec<Self>) -> Result<Option<(usize, V)>> {
        let states =
            requests.iter().map(|request| request.operation().state()).collect::<Result<Vec<_>>>()?;
        let index = match states.iter().position(|state| !state.is_active()) {
            Some(index) => index,
            None if requests.is_empty() => return Ok(None),
            None => {
                let mut handles: Vec<_> = states.iter().map(|state| state.handle()).collect();
                let count = int("the number of requests", handles.len())?;
                let (mut index, mut status): (c_int, _) = (MPI_UNDEFINED, MPI_Status::default());
                // SAFETY: the array has that many live handles.
                let code = unsafe { MPI_Waitany(count, handles.as_mut_ptr(), &mut index, &mut status) };
                let Some(state) = states.get(index as usize) else { return check(code).map(|()| None) };
                state.complete(code, status);
                index as usize
            }
        };
        drop(states);
        Ok(Some((index, requests.remove(index).wait()?)))
    }
}

/// MPI moves messages only while it is called, so a pending request asks to be polled again at once. That
/// works on any executor, and keeps its thread busy.
impl<V, L> Future for Request<'_, V, L> {
    type Output = Result<V>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<V>> {
        self.operation.as_mut().expect(FINISHED).poll(context).map(|()| self.finish())
    }
}

impl<V, L> Unpin for Request<'_, V, L> {}
