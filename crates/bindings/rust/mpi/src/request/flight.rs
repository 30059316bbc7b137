//! An operation's memory, which must stay where it is for as long as MPI uses it.
//!
//! It is on the heap, shared by the request and by its scope. It is freed only after [`State::retire`].

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};
use std::task::{Context, Poll};
use std::{mem, ptr};

use slab::Slab;
use tutti_error::{Error, Result, ensure, error};

use crate::ffi::{check, lock};
use crate::leftovers::Leftovers;
use crate::runtime::end_job_if_panicking;
use crate::sys::*;

/// The operations of one scope.
pub type Flights = Mutex<Slab<Arc<Flight<dyn Erased>>>>;

/// Who completes an operation if its request does not.
#[derive(Clone, Copy)]
pub enum Keeper<'k> {
    Scope(&'k Flights),
    /// With the handle of the communicator, window or file.
    Runtime(&'k Leftovers, usize),
}

pub trait Erased {}

impl<V> Erased for V {}

pub struct Flight<V: ?Sized> {
    state: State,
    /// An operation's closure can own a request, and so use it while the scope ends. The request shares this
    /// lock, as its borrows keep its own uses apart, and the scope takes it alone.
    claims: RwLock<()>,
    /// What else MPI uses, such as arrays of counts or a closure.
    kept: Cell<Option<Box<dyn Send>>>,
    value: UnsafeCell<V>,
}

// SAFETY: only the request and its keeper use a flight, and `claims` keeps them apart. A request's type says
// whether it may change threads. A keeper may drop a value on any thread where MPI may be called: buffers are
// `Send`.
unsafe impl Send for Flight<dyn Erased> {}
// SAFETY: as above.
unsafe impl Sync for Flight<dyn Erased> {}

impl Flight<dyn Erased> {
    /// Completes the operation for its scope.
    pub fn retire(&self, cancel: bool) -> Result {
        let _alone = self.claims.write();
        self.state.retire(cancel)
    }
}

/// An operation with owned buffers, whose request was dropped. They leak unless it is completed.
pub struct Dropped(ManuallyDrop<Arc<Flight<dyn Erased>>>);

impl Dropped {
    pub fn is_finished(&self) -> bool {
        self.0.state.test()
    }

    pub fn complete(self) -> Result {
        self.0.state.ensure_all_ready()?;
        // It cannot be cancelled, and its sender may never come.
        let stuck = self.0.state.is_partitioned_receive.get() && !self.is_finished();
        ensure!(!stuck, Pending, "a partitioned receive was dropped in mid-round; wait for it first");
        ManuallyDrop::into_inner(self.0).state.retire(false)
    }
}

/// Its methods call MPI, so it is reachable only through a request or a scope.
pub struct State {
    handle: Cell<MPI_Request>,
    persistent: bool,
    active: Cell<bool>,
    pub is_receive: Cell<bool>,
    pub is_partitioned_receive: Cell<bool>,
    /// How many partitions of a send have been lent and not marked ready.
    pub unready: AtomicUsize,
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
        ensure!(self.handle() != MPI_REQUEST_NULL, Request, "{SCOPE_ENDED}");
        // SAFETY: the handle is live and inactive.
        check(unsafe { MPI_Start(self.place()) })?;
        self.active.set(true);
        Ok(())
    }

    pub fn ensure_all_ready(&self) -> Result {
        let unready = self.unready.load(Relaxed);
        ensure!(unready == 0, Pending, "the send cannot end: {unready} of its partitions were forgotten");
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

    pub fn cancel(&self) -> Result {
        ensure!(self.is_receive.get(), Request, "only a receive can be cancelled");
        // SAFETY: the handle is live.
        if self.is_active() { check(unsafe { MPI_Cancel(self.place()) }) } else { Ok(()) }
    }

    /// Makes MPI let go of the memory for good.
    fn retire(&self, cancel: bool) -> Result {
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

const SCOPE_ENDED: &str = "the request was used after its scope had begun to complete it";

/// A flight's state, which its scope leaves alone meanwhile.
pub struct Claim<'t> {
    state: &'t State,
    _shared: RwLockReadGuard<'t, ()>,
}

impl Deref for Claim<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

/// A request's share in a flight.
pub struct Ticket<'m, V> {
    /// The value is gone once it has been redeemed.
    flight: Arc<Flight<Option<V>>>,
    keeper: Keeper<'m>,
    /// Where a scope has the flight, until it ends.
    key: usize,
}

// SAFETY: a claim keeps the scope out, which never touches the value. Requests add the thread level.
unsafe impl<V: Send> Send for Ticket<'_, V> {}
// SAFETY: through a shared request, nothing changes the state and the value is only read.
unsafe impl<V: Sync> Sync for Ticket<'_, V> {}

impl<'m, V> Ticket<'m, V> {
    /// Moves `value` to where it will stay, and has `call` make a request.
    ///
    /// # Safety
    ///
    /// As for [`Form::start`](super::Form::start). The keeper must exist for `'m`.
    pub unsafe fn issue<K: Send>(
        keeper: Keeper<'_>,
        persistent: bool,
        value: V,
        call: impl FnOnce(&mut V, &State) -> Result<K>,
    ) -> Result<Self> {
        let state = State {
            handle: Cell::new(MPI_REQUEST_NULL),
            persistent,
            active: Cell::new(!persistent),
            is_receive: Cell::new(false),
            is_partitioned_receive: Cell::new(false),
            unready: AtomicUsize::new(0),
            status: Cell::new(ptr::null_mut()),
            failure: Cell::new(None),
        };
        let flight = Arc::new(Flight {
            state,
            claims: RwLock::new(()),
            kept: Cell::new(None),
            value: UnsafeCell::new(None),
        });
        // SAFETY: nothing else has the value yet. What it and `kept` borrow outlives the keeper, which drops
        // them.
        unsafe {
            let kept: Box<dyn Send + '_> =
                Box::new(call((*flight.value.get()).insert(value), &flight.state)?);
            flight.kept.set(Some(mem::transmute::<Box<dyn Send + '_>, Box<dyn Send>>(kept)));
            let mut ticket =
                Self { flight, keeper: mem::transmute::<Keeper<'_>, Keeper<'m>>(keeper), key: 0 };
            if let Keeper::Scope(flights) = keeper {
                ticket.key = lock(flights).insert(ticket.erased());
            }
            Ok(ticket)
        }
    }

    /// The flight, for its keeper.
    fn erased(&self) -> Arc<Flight<dyn Erased>> {
        // SAFETY: what the value borrows outlives the keeper.
        unsafe {
            mem::transmute::<Arc<Flight<dyn Erased + '_>>, Arc<Flight<dyn Erased>>>(self.flight.clone())
        }
    }

    /// It fails rather than wait for the scope, which may be waiting for the closure that calls this.
    pub fn state(&self) -> Result<Claim<'_>> {
        let _shared = self.flight.claims.try_read().map_err(|_| error!(Request, "{SCOPE_ENDED}"))?;
        Ok(Claim { state: &self.flight.state, _shared })
    }

    pub fn unready(&self) -> &AtomicUsize {
        &self.flight.state.unready
    }

    /// Whether a wait would return at once.
    pub fn test(&mut self) -> bool {
        self.state().map_or(true, |state| state.test())
    }

    pub fn poll(&mut self, context: &Context<'_>) -> Poll<()> {
        if self.test() {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// Waits, and lends the value. The caller must leave its buffers where they are.
    pub fn value(&mut self) -> Result<&mut V> {
        self.state()?.wait()?;
        // SAFETY: MPI is not using it, and only this ticket can start the operation again.
        Ok(unsafe { &mut *self.flight.value.get() }.as_mut().expect(REDEEMED))
    }

    /// Waits, and gives the value up.
    pub fn redeem(self) -> Result<V> {
        let outcome = self.state()?.retire(false);
        if let Keeper::Scope(flights) = self.keeper {
            // A scope that is ending gives its keys out anew.
            let mut flights = lock(flights);
            if flights
                .get(self.key)
                .is_some_and(|it| ptr::addr_eq(Arc::as_ptr(it), Arc::as_ptr(&self.flight)))
            {
                flights.remove(self.key);
            }
        }
        // SAFETY: MPI has let go of it, and a scope never touches it.
        outcome.map(|()| unsafe { &mut *self.flight.value.get() }.take().expect(REDEEMED))
    }
}

const REDEEMED: &str = "only the ticket's end takes the value";

impl<V> Drop for Ticket<'_, V> {
    fn drop(&mut self) {
        let (state, Keeper::Runtime(leftovers, object)) = (&self.flight.state, self.keeper) else { return };
        if state.is_active() {
            end_job_if_panicking();
            if state.is_receive.get() {
                leftovers.record(state.cancel());
            }
        }
        if state.test() {
            leftovers.record(state.retire(false));
        } else {
            leftovers.adopt(object, Dropped(ManuallyDrop::new(self.erased())));
        }
    }
}
