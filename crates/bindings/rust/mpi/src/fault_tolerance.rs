//! Going on after ranks have died, in a job that was started with `mpiexec --with-ft ulfm`.
//!
//! A call that needs a dead rank fails with [`Class::ProcFailed`](crate::Class::ProcFailed), on some ranks or on all. Those
//! [revoke](Comm::revoke) the communicator, so that no other waits for them. Then all [agree](Comm::agree) on how the work
//! went, and [shrink](Comm::shrink) the communicator if it must be done again.
//!
//! ```
//! use tutti_mpi::op::Sum;
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let mut comm = mpi.world().shrink()?;
//! let survivors = loop {
//!     let count = comm.allreduce(1, Sum);
//!     if count.is_err() {
//!         comm.revoke()?;
//!     }
//!     if comm.agree(count.is_ok().into()) == Ok(1) {
//!         break count?;
//!     }
//!     comm = comm.shrink()?;
//! };
//! assert_eq!(survivors, comm.size());
//! # Ok(()) }) }
//! ```
//!
//! While a death is not [acknowledged](Comm::acknowledge), a receive from [`Any`](crate::Any) rank that finds no message is
//! withdrawn, and fails likewise. A library without these calls makes them fail with `UnsupportedOperation`.

use std::ffi::c_int;
use std::ptr;

use tutti_error::Result;

use crate::comm::Shape;
use crate::ffi::{check, output};
use crate::request::{Form, Immediate, Request};
use crate::sys::*;
use crate::{Comm, Funneled, Group};

/// What [`Comm::ishrink`] has made.
pub struct Shrunk<'m, L = Funneled>(Comm<'m, L>);

impl<'m, L> Shrunk<'m, L> {
    /// The communicator of the survivors.
    pub fn comm(mut self) -> Result<Comm<'m, L>> {
        // SAFETY: the request has completed, so the handle is live.
        self.0.shape = unsafe { Shape::adopt(self.0.as_raw()) }?;
        Ok(self.0)
    }
}

impl<'m, L> Comm<'m, L> {
    /// Whether its job goes on when a rank dies.
    pub fn is_fault_tolerant(&self) -> bool {
        let mut value: *const c_int = ptr::null();
        // SAFETY: the handle is live, and the attribute, if there is one, is the address of an integer.
        unsafe {
            let found =
                output(|found| MPI_Comm_get_attr(self.as_raw(), MPIX_FT, (&raw mut value).cast(), found));
            found.is_ok_and(|found| found != 0 && *value != 0)
        }
    }

    /// Makes its operations fail with [`Class::Revoked`](crate::Class::Revoked) on all ranks, from now on. Only the methods
    /// of this module go on working. One rank may call it alone.
    pub fn revoke(&self) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPIX_Comm_revoke(self.as_raw()) })
    }

    /// Whether this rank has heard of a revocation.
    pub fn is_revoked(&self) -> Result<bool> {
        // SAFETY: the handle is live.
        output(|flag| unsafe { MPIX_Comm_is_revoked(self.as_raw(), flag) }).map(|flag| flag != 0)
    }

    /// The members that this rank knows to be dead, in the order in which it has heard that.
    pub fn failed(&self) -> Result<Group<'m, L>> {
        // SAFETY: the handle is live.
        unsafe { Group::new(self.runtime(), |group| MPIX_Comm_get_failed(self.as_raw(), group)) }
    }

    /// Acknowledges up to so many of those deaths, counted from the first. Gives how many are acknowledged by now.
    pub fn acknowledge(&self, deaths: usize) -> Result<usize> {
        let deaths = c_int::try_from(deaths).unwrap_or(c_int::MAX);
        // SAFETY: the handle is live.
        output(|count| unsafe { MPIX_Comm_ack_failed(self.as_raw(), deaths, count) }).map(|it| it as usize)
    }

    /// Acknowledges all deaths that this rank knows of. It is the older call, `MPIX_Comm_failure_ack`.
    pub fn acknowledge_all(&self) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPIX_Comm_failure_ack(self.as_raw()) })
    }

    /// The members whose deaths this rank has acknowledged: `MPIX_Comm_failure_get_acked`.
    pub fn acknowledged(&self) -> Result<Group<'m, L>> {
        // SAFETY: the handle is live.
        unsafe { Group::new(self.runtime(), |group| MPIX_Comm_failure_get_acked(self.as_raw(), group)) }
    }

    /// The bits that all survivors have set: on an intercommunicator, those of the other group. It fails on all of them
    /// alike if any had not acknowledged a death. Collective.
    pub fn agree(&self, mut flag: u32) -> Result<u32> {
        // SAFETY: the handle is live.
        check(unsafe { MPIX_Comm_agree(self.as_raw(), (&raw mut flag).cast()) }).map(|()| flag)
    }

    /// Like [`agree`](Self::agree), but it does not wait for the other ranks.
    pub fn iagree(&self, flag: u32) -> Result<Request<'m, u32, L>> {
        // SAFETY: the handle is live, and the request borrows the runtime and keeps the flag in place.
        unsafe {
            Immediate::owned(self.runtime(), self.as_raw().0).start(flag, |flag, start| {
                let request = start.request().expect("the form is immediate");
                check(MPIX_Comm_iagree(self.as_raw(), ptr::from_mut(flag).cast(), request))
            })
        }
    }

    /// A new communicator of the survivors, in their present order. Collective.
    pub fn shrink(&self) -> Result<Self> {
        // SAFETY: the handle is live.
        unsafe { Self::new(self.runtime(), |new| MPIX_Comm_shrink(self.as_raw(), new)) }
    }

    /// Like [`shrink`](Self::shrink), but it does not wait for the other ranks.
    pub fn ishrink(&self) -> Result<Request<'m, Shrunk<'m, L>, L>> {
        let new = Shrunk(Self::borrowed(self.runtime(), MPI_COMM_NULL, Shape::ALONE));
        // SAFETY: as for `idup`.
        unsafe {
            Immediate::owned(self.runtime(), self.as_raw().0)
                .start(new, |Shrunk(new), start| self.start_making(new, start, MPIX_Comm_ishrink))
        }
    }
}
