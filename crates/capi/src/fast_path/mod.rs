//! Fast paths for the calls that programs make in tight loops.
//!
//! A flag in `api.txt` declares each. It is named as its function, and takes C's arguments as they are. It gives `None`,
//! having done nothing, for whatever is unusual or wrong. The row's body then does the work, or names the fault.
//!
//! | Flag | Gives | Runs |
//! |---|---|---|
//! | `fast` | `Option<()>` | In the export, or in the [`Call`](crate::call::Call) if threads share the lock. It never releases the lock |
//! | `fast_waiting` | `Option<Result>` | In the `Call`, so it may wait and fail |
//! | `signal_safe` | `bool` | In the export, without the lock |

#![expect(clippy::too_many_arguments, reason = "they are the standard's")]

mod p2p;
mod pack;
mod plain;
mod reduce;
mod signal_safe;
mod window;

use std::rc::Rc;

pub use p2p::*;
pub use pack::*;
pub use plain::Plain;
pub use reduce::*;
pub use signal_safe::*;
use tutti_objects::{Activity, Comm, Datatype, Request};
pub use window::*;

use crate::handle::Handle;
use crate::mpi::Mpi;

type Type = Handle<Datatype>;

/// Whoever waits must clone it first.
#[inline(always)]
fn find(mpi: &Mpi, comm: Handle<Comm>) -> Option<&Rc<Comm>> {
    // SAFETY: no fast path changes this table, or holds the reference while the lock is released.
    unsafe { mpi.comms.try_borrow_unguarded() }.ok()?.get(comm.bits())
}

/// Gives the user a request for what `start` starts, which is not called unless that can be done.
#[inline(always)]
fn give(
    mpi: &Mpi,
    comm: &Rc<Comm>,
    request: *mut Handle<Request>,
    start: impl FnOnce() -> Option<Activity>,
) -> Option<()> {
    let mut table = mpi.requests.borrow_mut();
    (table.has_room() && !request.is_null()).then_some(())?;
    let activity = start()?;
    let handle = table.insert_in_room(|_| Request::active(activity, comm.clone()));
    // SAFETY: the C caller vouches for the pointer, which is not null.
    unsafe { request.write_unaligned(Handle::new(handle)) };
    Some(())
}
