//! An operation's memory, which must stay where it is for as long as MPI uses it.
//!
//! It is on the heap, shared by the request and by its scope. It is freed only after [`State::finish`].

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};
use std::task::{Context, Poll};
use std::{mem, ptr};

use slab::Slab;
use tutti_error::{Class, Error, Result, bail, ensure, error};

use crate::deferred::Deferred;
use crate::ffi::{check, lock};
use crate::runtime::end_job_if_panicking;
use crate::sys::*;

/// The operations of one scope.
pub type Operations = Mutex<Slab<Arc<Operation<dyn Erased>>>>;

/// Who completes an operation if its request does not.
#[derive(Clone, Copy)]
pub enum Completer<'k> {
    Scope(&'k Operations),
    /// With the handle of the communicator, window or file.
    Runtime(&'k Deferred, usize),
}

pub trait Erased {}

impl<V> Erased for V {}

pub struct Operation<V: ?Sized> {
    state: State,
    /// An operation's closure can own a request, and so use it while the scope ends. The request shares this
    /// lock, as its borrows keep its own uses apart, and the scope takes it alone.
    state_lock: RwLock<()>,
    /// What else MPI uses, such as arrays of counts or a closure.
    kept: Cell<Option<Box<dyn Send>>>,
    value: UnsafeCell<V>,
}

// SAFETY: only the request and its completer use an operation, and `state_lock` keeps them apart. A request's type says
// whether it may change threads. A completer may drop a value on any thread where MPI may be called: buffers are
// `Send`.
unsafe impl Send for Operation<dyn Erased> {}
// SAFETY: as above.
unsafe impl Sync for Operation<dyn Erased> {}

impl Operation<dyn Erased> {
    /// Completes the operation for its scope.
    pub fn finish(&self, cancel: bool) -> Result {
        let _alone = self.state_lock.write();
        self.state.finish(cancel)
    }
}

/// An operation with owned buffers, whose request was dropped. They leak unless it is completed.
pub struct Dropped(ManuallyDrop<Arc<Operation<dyn Erased>>>);

impl Dropped {
    pub fn is_finished(&self) -> bool {
        self.0.state.test()
    }

    pub fn complete(self) -> Result {
        self.0.state.ensure_all_ready()?;
        if let Some(why) = self.0.state.never_ends.get().filter(|_| !self.is_finished()) {
            bail!(Pending, "{why}");
        }
        ManuallyDrop::into_inner(self.0).state.finish(false)
    }
}

/// Its methods call MPI, so it is reachable only through a request or a scope.
pub struct State {
    handle: Cell<MPI_Request>,
    persistent: bool,
    active: Cell<bool>,
    pub is_cancellable: Cell<bool>,
    /// Why it is no use to wait for it at the end of the run, if that is so.
    pub never_ends: Cell<Option<&'static str>>,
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

    /// Takes the result of a call that has completed the operation, or has failed. MPI is done with it afterwards.
    pub fn complete(&self, code: c_int, mut status: MPI_Status) {
        let mut failure = check(code).err();
        while let Some(cause) = failure.take_if(|it| it.class() == Class::ProcFailedPending) {
            // The receive is still posted, so it is withdrawn.
            let mut is_cancelled = 0;
            // SAFETY: the handle is live.
            unsafe {
                MPI_Cancel(self.place());
                failure = check(MPI_Wait(self.place(), &mut status)).err();
                MPI_Test_cancelled(&status, &mut is_cancelled);
            }
            failure = failure.or((is_cancelled != 0).then(|| error!(ProcFailed, "{cause}")));
        }
        self.active.set(false);
        self.failure.set(failure);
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
        ensure!(
            self.is_cancellable.get(),
            Request,
            "only a receive or a generalized request can be cancelled"
        );
        // SAFETY: the handle is live.
        if self.is_active() { check(unsafe { MPI_Cancel(self.place()) }) } else { Ok(()) }
    }

    /// Makes MPI let go of the memory for good.
    fn finish(&self, cancel: bool) -> Result {
        if self.is_active() {
            end_job_if_panicking();
        }
        if cancel && self.is_cancellable.get() {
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

/// An operation's state, which its scope leaves alone meanwhile.
pub struct StateGuard<'t> {
    state: &'t State,
    _shared: RwLockReadGuard<'t, ()>,
}

impl Deref for StateGuard<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

/// A request's share in an operation.
pub struct OperationRef<'m, V> {
    /// The value is gone once it has been taken. That of a generalized request comes late, if at all.
    operation: Arc<Operation<Option<V>>>,
    completer: Completer<'m>,
    /// Where a scope has the operation, until it ends.
    key: usize,
}

// SAFETY: the lock keeps the scope out, which never touches the value. Requests add the thread level.
unsafe impl<V: Send> Send for OperationRef<'_, V> {}
// SAFETY: through a shared request, nothing changes the state and the value is only read.
unsafe impl<V: Sync> Sync for OperationRef<'_, V> {}

impl<'m, V> OperationRef<'m, V> {
    /// Moves `value` to where it will stay, and has `call` make a request.
    ///
    /// # Safety
    ///
    /// As for [`Form::start`](super::Form::start). The completer must exist for `'m`.
    pub unsafe fn new<K: Send>(
        completer: Completer<'_>,
        persistent: bool,
        value: V,
        call: impl FnOnce(&mut V, &State) -> Result<K>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::start(completer, persistent, |place, state| call(place.insert(value), state)) }
    }

    /// Has `call` make a request, whose value is to come through the place.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`].
    pub unsafe fn without_value(
        completer: Completer<'_>,
        call: impl FnOnce(&State) -> Result,
    ) -> Result<(Self, ValuePlace<V>)> {
        // SAFETY: the caller's promise.
        let own = unsafe { Self::start(completer, false, |_, state| call(state)) }?;
        let place = ValuePlace(own.operation.clone());
        Ok((own, place))
    }

    /// # Safety
    ///
    /// As for [`Self::new`].
    unsafe fn start<K: Send>(
        completer: Completer<'_>,
        persistent: bool,
        call: impl FnOnce(&mut Option<V>, &State) -> Result<K>,
    ) -> Result<Self> {
        let state = State {
            handle: Cell::new(MPI_REQUEST_NULL),
            persistent,
            active: Cell::new(!persistent),
            is_cancellable: Cell::new(false),
            never_ends: Cell::new(None),
            unready: AtomicUsize::new(0),
            status: Cell::new(ptr::null_mut()),
            failure: Cell::new(None),
        };
        let operation = Arc::new(Operation {
            state,
            state_lock: RwLock::new(()),
            kept: Cell::new(None),
            value: UnsafeCell::new(None),
        });
        // SAFETY: nothing else has the value yet. What it and `kept` borrow outlives the completer, which drops
        // them.
        unsafe {
            let kept: Box<dyn Send + '_> = Box::new(call(&mut *operation.value.get(), &operation.state)?);
            operation.kept.set(Some(mem::transmute::<Box<dyn Send + '_>, Box<dyn Send>>(kept)));
            let mut own = Self {
                operation,
                completer: mem::transmute::<Completer<'_>, Completer<'m>>(completer),
                key: 0,
            };
            if let Completer::Scope(operations) = completer {
                own.key = lock(operations).insert(own.erased());
            }
            Ok(own)
        }
    }

    /// The operation, for its completer.
    fn erased(&self) -> Arc<Operation<dyn Erased>> {
        // SAFETY: what the value borrows outlives the completer.
        unsafe {
            mem::transmute::<Arc<Operation<dyn Erased + '_>>, Arc<Operation<dyn Erased>>>(
                self.operation.clone(),
            )
        }
    }

    /// It fails rather than wait for the scope, which may be waiting for the closure that calls this.
    pub fn state(&self) -> Result<StateGuard<'_>> {
        let _shared = self.operation.state_lock.try_read().map_err(|_| error!(Request, "{SCOPE_ENDED}"))?;
        Ok(StateGuard { state: &self.operation.state, _shared })
    }

    pub fn unready(&self) -> &AtomicUsize {
        &self.operation.state.unready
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
        // SAFETY: MPI is not using it, and only this reference can start the operation again.
        Ok(unsafe { &mut *self.operation.value.get() }.as_mut().expect(TAKEN))
    }

    /// Waits, and gives the value up.
    pub fn into_value(self) -> Result<V> {
        let outcome = self.state()?.finish(false);
        if let Completer::Scope(operations) = self.completer {
            // A scope that is ending gives its keys out anew.
            let mut operations = lock(operations);
            if operations
                .get(self.key)
                .is_some_and(|it| ptr::addr_eq(Arc::as_ptr(it), Arc::as_ptr(&self.operation)))
            {
                operations.remove(self.key);
            }
        }
        outcome?;
        // SAFETY: MPI has let go of it, and a scope never touches it.
        let value = unsafe { &mut *self.operation.value.get() }.take();
        value.ok_or_else(|| error!(Request, "the request's completion was dropped, and gave no value"))
    }
}

/// Where the value of an operation goes that has none yet.
pub struct ValuePlace<V>(Arc<Operation<Option<V>>>);

// SAFETY: it touches only the value, and only while the request does not.
unsafe impl<V: Send> Send for ValuePlace<V> {}
// SAFETY: a shared one does nothing.
unsafe impl<V> Sync for ValuePlace<V> {}

impl<V> ValuePlace<V> {
    /// # Safety
    ///
    /// The operation must not be complete yet.
    pub unsafe fn fill(self, value: V) {
        // SAFETY: the request leaves the value alone until then.
        unsafe { *self.0.value.get() = Some(value) };
    }
}

const TAKEN: &str = "only `into_value` takes the value";

impl<V> Drop for OperationRef<'_, V> {
    fn drop(&mut self) {
        let (state, Completer::Runtime(deferred, object)) = (&self.operation.state, self.completer) else {
            return;
        };
        if state.is_active() {
            end_job_if_panicking();
            if state.is_cancellable.get() {
                deferred.record(state.cancel());
            }
        }
        if state.test() {
            deferred.record(state.finish(false));
        } else {
            deferred.adopt(object, Dropped(ManuallyDrop::new(self.erased())));
        }
    }
}
