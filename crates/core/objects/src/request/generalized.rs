//! Generalized requests: operations that a user carries out.

use std::cell::Cell;

use tutti_error::{Result, ensure};

use crate::{Awaited, NeedKind, Process, Status, Task};

/// A user's three functions. Each releases the lock while it runs.
pub trait RequestCallbacks {
    /// The status of the complete operation, with the function's own error.
    fn query(&self) -> Status;

    /// Cleans up.
    fn free(&self) -> Result;

    /// Starts to cancel the operation.
    fn cancel(&self, complete: bool) -> Result;
}

/// A generalized request's task.
pub struct Generalized {
    callbacks: Box<dyn RequestCallbacks>,
    complete: Cell<bool>,
    freed_early: Cell<bool>,
}

impl Generalized {
    /// `MPI_Grequest_start`
    pub fn new(process: &Process, callbacks: impl RequestCallbacks + 'static) -> Self {
        process.deadlock.generalized.update(|count| count + 1);
        Self { callbacks: Box::new(callbacks), complete: Cell::new(false), freed_early: Cell::new(false) }
    }

    /// `MPI_Grequest_complete`. Returns whether a free has been put off until now.
    pub fn complete(&self, process: &Process) -> Result<bool> {
        ensure!(!self.complete.replace(true), Request, "the request has already been declared complete");
        process.deadlock.generalized.update(|count| count - 1);
        process.wake_threads();
        Ok(self.freed_early.get())
    }

    /// `MPI_Request_free`. Returns whether that is put off, as the handle is still needed to complete it.
    pub fn put_off_free(&self) -> bool {
        self.freed_early.set(!self.complete.get());
        self.freed_early.get()
    }
}

impl Task for Generalized {
    fn awaited(&self) -> Vec<Awaited> {
        Awaited::plain(NeedKind::GeneralizedRequest)
    }

    fn is_done(&self) -> bool {
        self.complete.get()
    }

    fn status(&self) -> Status {
        self.callbacks.query()
    }

    fn finish(&self) -> Status {
        let status = self.callbacks.query();
        Status { error: self.callbacks.free().err().or(status.error), ..status }
    }

    fn cancel(&self) -> Result {
        self.callbacks.cancel(self.complete.get())
    }

    fn abandon(&self) -> Result {
        self.callbacks.free()
    }
}
