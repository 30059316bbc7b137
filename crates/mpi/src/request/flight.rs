//! An operation's memory, which must stay where it is for as long as MPI uses it.
//!
//! It is on the heap, shared by the request and by its scope. It is freed only after [`State::retire`].

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::{mem, ptr};

use slab::Slab;
use tutti_error::{Error, Result, ensure};

use crate::ffi::{check, lock};
use crate::runtime::end_job_if_panicking;
use crate::sys::*;

/// The operations of one scope.
pub type Flights = Mutex<Slab<Arc<Flight<dyn Erased>>>>;

pub trait Erased {}

impl<V> Erased for V {}

pub struct Flight<V: ?Sized> {
    pub state: State,
    /// What else MPI uses, such as arrays of counts or a closure.
    kept: Cell<Option<Box<dyn Send>>>,
    value: UnsafeCell<V>,
}

// SAFETY: only the request uses a flight, or the scope once its requests are gone. A request's type says
// whether it may change threads. A scope may drop a value on its own thread, where MPI may be called: buffers
// are `Send`.
unsafe impl Send for Flight<dyn Erased> {}
// SAFETY: as above.
unsafe impl Sync for Flight<dyn Erased> {}

/// Its methods call MPI, so it is reachable only through a request or a scope.
pub struct State {
    handle: Cell<MPI_Request>,
    persistent: bool,
    active: Cell<bool>,
    pub is_receive: Cell<bool>,
    /// Where in the value the status belongs, or null.
    pub status: Cell<*mut MPI_Status>,
    failure: Cell<Option<Error>>,
}

impl State {
    pub fn handle(&self) -> MPI_Request {
        self.handle.get()
    }

    /// Where a call puts the handle.
    pub fn place(&self) -> *mut MPI_Request {
        self.handle.as_ptr()
    }

    pub fn is_active(&self) -> bool {
        self.active.get()
    }

    pub fn start(&self) -> Result {
        self.wait()?;
        // SAFETY: the handle is live and inactive.
        check(unsafe { MPI_Start(self.place()) })?;
        self.active.set(true);
        Ok(())
    }

    /// Notes that MPI is done with the operation, whether it succeeded or not.
    pub fn complete(&self, code: c_int, status: MPI_Status) {
        self.active.set(false);
        self.failure.set(check(code).err());
        if !self.status.get().is_null() {
            // SAFETY: it is a part of the value, which nothing borrows while the operation is active.
            unsafe { self.status.get().write(status) };
        }
    }

    pub fn wait(&self) -> Result {
        if self.is_active() {
            let mut status = MPI_Status::default();
            // SAFETY: the handle is live.
            let code = unsafe { MPI_Wait(self.place(), &mut status) };
            self.complete(code, status);
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn test(&self) -> bool {
        if self.is_active() {
            let (mut done, mut status) = (0, MPI_Status::default());
            // SAFETY: the handle is live.
            let code = unsafe { MPI_Test(self.place(), &mut done, &mut status) };
            if done != 0 || code != MPI_SUCCESS {
                self.complete(code, status);
            }
        }
        !self.is_active()
    }

    pub fn poll(&self, context: &Context<'_>) -> Poll<()> {
        if self.test() {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    pub fn cancel(&self) -> Result {
        ensure!(self.is_receive.get(), Request, "only a receive can be cancelled");
        // SAFETY: the handle is live.
        if self.is_active() { check(unsafe { MPI_Cancel(self.place()) }) } else { Ok(()) }
    }

    /// Makes MPI let go of the memory for good.
    pub fn retire(&self, cancel: bool) -> Result {
        if self.is_active() {
            end_job_if_panicking();
        }
        if cancel && self.is_receive.get() {
            _ = self.cancel();
        }
        let outcome = self.wait();
        if self.persistent && self.handle() != MPI_REQUEST_NULL {
            // SAFETY: the handle is live and inactive.
            unsafe { MPI_Request_free(self.place()) };
        }
        outcome
    }
}

/// A request's claim on a flight.
pub struct Ticket<'m, V> {
    flight: Option<Arc<Flight<V>>>,
    scope: Option<(&'m Flights, usize)>,
}

// SAFETY: a scope does not touch a flight while its ticket exists. Requests add the thread level.
unsafe impl<V: Send> Send for Ticket<'_, V> {}
// SAFETY: through a shared request, nothing changes the state and the value is only read.
unsafe impl<V: Sync> Sync for Ticket<'_, V> {}

impl<'m, V> Ticket<'m, V> {
    /// Moves `value` to where it will stay, and has `call` make a request.
    ///
    /// # Safety
    ///
    /// As for [`Form::start`](super::Form::start). The scope must exist for `'m`.
    pub unsafe fn issue<K: Send>(
        scope: Option<&Flights>,
        persistent: bool,
        value: V,
        call: impl FnOnce(&mut V, &State) -> Result<K>,
    ) -> Result<Self> {
        let state = State {
            handle: Cell::new(MPI_REQUEST_NULL),
            persistent,
            active: Cell::new(!persistent),
            is_receive: Cell::new(false),
            status: Cell::new(ptr::null_mut()),
            failure: Cell::new(None),
        };
        let flight = Arc::new(Flight { state, kept: Cell::new(None), value: UnsafeCell::new(value) });
        // SAFETY: nothing else has the value yet. What it and `kept` borrow outlives the scope, which drops
        // them.
        unsafe {
            let kept: Box<dyn Send + '_> = Box::new(call(&mut *flight.value.get(), &flight.state)?);
            flight.kept.set(Some(mem::transmute::<Box<dyn Send + '_>, Box<dyn Send>>(kept)));
            let scope = scope.map(|flights| {
                let erased =
                    mem::transmute::<Arc<Flight<dyn Erased + '_>>, Arc<Flight<dyn Erased>>>(flight.clone());
                (&*ptr::from_ref(flights), lock(flights).insert(erased))
            });
            Ok(Self { flight: Some(flight), scope })
        }
    }

    fn flight(&self) -> &Flight<V> {
        self.flight.as_ref().expect("only the ticket's end takes it")
    }

    pub fn state(&self) -> &State {
        &self.flight().state
    }

    /// Waits, and lends the value. The caller must leave its buffers where they are.
    pub fn value(&mut self) -> Result<&mut V> {
        self.state().wait()?;
        // SAFETY: MPI is not using it, and only this ticket can start the operation again.
        Ok(unsafe { &mut *self.flight().value.get() })
    }

    /// Waits, and gives the value up.
    pub fn redeem(mut self) -> Result<V> {
        let outcome = self.state().retire(false);
        if let Some((flights, key)) = self.scope {
            lock(flights).remove(key);
        }
        let flight = self.flight.take().and_then(Arc::into_inner).expect("the scope has let go of it");
        outcome.map(|()| flight.value.into_inner())
    }
}

impl<V> Drop for Ticket<'_, V> {
    fn drop(&mut self) {
        if let (Some(flight), None) = (&self.flight, self.scope) {
            _ = flight.state.retire(true);
        }
    }
}
