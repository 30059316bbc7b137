//! Starting and finishing MPI, and thread levels.
//!
//! The level is a type, which decides what the compiler lets another thread have.
//!
//! | Level | [`Mpi`] | Communicators, requests and the rest |
//! |---|---|---|
//! | [`Funneled`] | Stays on its thread | Stay on their thread |
//! | [`Serialized`] | Is `Send`: threads take turns through a `Mutex` | Stay on their thread, for one turn |
//! | [`Multiple`] | Is `Send` and `Sync` | Are `Send` and `Sync` |
//!
//! ```
//! use tutti_mpi::{Mpi, Multiple, Result};
//!
//! Mpi::<Multiple>::run(|mpi| -> Result {
//!     let world = mpi.world();
//!     std::thread::scope(|threads| {
//!         threads.spawn(|| world.send("hello", world.rank()).unwrap());
//!         assert_eq!(world.recv_vec::<u8>(world.rank())?.0, b"hello");
//!         Ok(())
//!     })
//! })?;
//! # tutti_mpi::Result::<()>::Ok(())
//! ```

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};
use std::{panic, process, ptr, thread};

use tutti_error::{Error, ensure, error};

use crate::buffer::free_struct_datatypes;
use crate::comm::{Comm, Shape};
use crate::deferred::Deferred;
use crate::ffi::{check, lock, output, text_output};
use crate::sys::*;
use crate::{Group, Result};

/// Only the thread that started MPI calls it. Other threads may compute.
pub struct Funneled(PhantomData<*mut ()>);

/// Any thread calls MPI, but one at a time.
pub struct Serialized(PhantomData<Cell<()>>);

/// Any thread calls MPI at any time.
pub struct Multiple(());

/// [`Funneled`], [`Serialized`] or [`Multiple`].
///
/// # Safety
///
/// The type is `Send` and `Sync` only as far as its level allows.
pub unsafe trait Level: 'static {
    /// Its `MPI_THREAD_` constant.
    const CODE: c_int;
}

// SAFETY: it is neither.
unsafe impl Level for Funneled {
    const CODE: c_int = MPI_THREAD_FUNNELED;
}

// SAFETY: it is not `Sync`, so all that borrows an `Mpi` is on one thread.
unsafe impl Level for Serialized {
    const CODE: c_int = MPI_THREAD_SERIALIZED;
}

// SAFETY: the level allows anything.
unsafe impl Level for Multiple {
    const CODE: c_int = MPI_THREAD_MULTIPLE;
}

/// Starts MPI at the level [`Funneled`], runs `program`, and finalizes MPI. See [`Mpi::run`].
pub fn run<T, E: From<Error>>(program: impl FnOnce(Mpi) -> Result<T, E>) -> Result<T, E> {
    Mpi::run(program)
}

/// MPI in the world model. All other objects borrow from it.
pub struct Mpi<L = Funneled> {
    runtime: Runtime<L>,
    world: Shape,
}

impl<L: Level> Mpi<L> {
    /// Starts MPI, runs `program`, and finalizes MPI. A process can do this once.
    ///
    /// If `program` fails, MPI is not finalized, since that would wait for ranks that may be waiting for this
    /// one. Return the error from `main`, and the launcher ends the job. A panic on any thread ends it at
    /// once.
    ///
    /// It fails in the same way if a drop has met an error, or if a window or file cannot be freed because
    /// something was forgotten.
    pub fn run<T, E: From<Error>>(program: impl FnOnce(Self) -> Result<T, E>) -> Result<T, E> {
        let start = || {
            // SAFETY: this may be called at any time.
            let started = output(|flag| unsafe { MPI_Initialized(flag) })? != 0;
            ensure!(!started, Other, "MPI has already run in this process; only a `Session` can be repeated");
            // A lower level could take away what a session relies on.
            let level = if RUNNING.load(Relaxed) > 0 { MPI_THREAD_MULTIPLE } else { L::CODE };
            // SAFETY: it has not been called, and no other thread is starting MPI.
            check(unsafe { MPI_Init_thread(ptr::null_mut(), ptr::null_mut(), level, &mut 0) })
        };
        // SAFETY: MPI runs, and this thread started it.
        let program = |runtime, ()| program(unsafe { Self::new(runtime) }?);
        // SAFETY: nothing borrows the runtime any more, and this thread started MPI.
        Runtime::run(start, program, |()| check(unsafe { MPI_Finalize() }))
    }

    /// Joins in the MPI that a C or Fortran host has started, and will finalize. Errors on the world and on
    /// `MPI_COMM_SELF` are returned from now on. Nothing finishes what drops leave, so wait for every
    /// request, close every guard and file, and free every window.
    ///
    /// # Safety
    ///
    /// MPI must run for as long as the result exists, and all users of MPI together must keep to the level
    /// `L`.
    pub unsafe fn attach() -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::new(Runtime::start(|| Ok(()))?.0) }
    }

    /// # Safety
    ///
    /// The world model must run, and this thread may call it.
    unsafe fn new(runtime: Runtime<L>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let (level, needed) = (output(|level| MPI_Query_thread(level))?, L::CODE);
            ensure!(level >= needed, Other, "MPI runs at thread level {level}, but {needed} is needed");
            Shape::adopt(MPI_COMM_SELF)?;
            Ok(Self { world: Shape::adopt(MPI_COMM_WORLD)?, runtime })
        }
    }
}

impl<L> Mpi<L> {
    /// The communicator of all ranks that were started together.
    #[inline]
    pub fn world(&self) -> Comm<'_, L> {
        Comm::borrowed(self, MPI_COMM_WORLD, self.world)
    }

    /// The communicator of this rank alone, `MPI_COMM_SELF`.
    pub fn alone(&self) -> Comm<'_, L> {
        Comm::borrowed(self, MPI_COMM_SELF, Shape::ALONE)
    }

    /// The intercommunicator to the ranks that spawned this job, if any did. Only the first call gets it.
    pub fn take_parent(&self) -> Result<Option<Comm<'_, L>>> {
        static TAKEN: AtomicBool = AtomicBool::new(false);
        if TAKEN.swap(true, Relaxed) {
            return Ok(None);
        }
        // SAFETY: MPI runs, and the handle is given out once.
        unsafe { Comm::optional(self, |parent| MPI_Comm_get_parent(parent)) }
    }
}

impl<L> Deref for Mpi<L> {
    type Target = Runtime<L>;

    #[inline]
    fn deref(&self) -> &Runtime<L> {
        &self.runtime
    }
}

/// Proof that MPI runs and that this thread may call it. [`Mpi`] and [`Session`](crate::Session) each hold
/// one.
pub struct Runtime<L = Funneled> {
    deferred: Arc<Deferred>,
    /// Null in the world model.
    pub(crate) session: MPI_Session,
    level: PhantomData<L>,
}

/// How many runtimes have started and not finished.
static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// Held while a runtime starts or finishes.
static CHANGING: Mutex<()> = Mutex::new(());

impl<L> Runtime<L> {
    fn start<S>(start: impl FnOnce() -> Result<S>) -> Result<(Self, S)> {
        let _changing = lock(&CHANGING);
        end_job_on_panic();
        let started = start()?;
        RUNNING.fetch_add(1, Relaxed);
        Ok((Self { deferred: Arc::default(), session: MPI_SESSION_NULL, level: PhantomData }, started))
    }

    /// The life of a runtime. `finish` is called only once `program` has succeeded and dropped the runtime.
    pub(crate) fn run<S: Copy, T, E: From<Error>>(
        start: impl FnOnce() -> Result<S>,
        program: impl FnOnce(Self, S) -> Result<T, E>,
        finish: impl FnOnce(S) -> Result,
    ) -> Result<T, E> {
        let (runtime, started) = Self::start(start)?;
        let deferred = runtime.deferred.clone();
        let value = without_unwinding(|| program(runtime, started))?;
        let deferred = Arc::into_inner(deferred).ok_or_else(|| {
            error!(Other, "MPI cannot be finalized: the `Mpi` or `Session` has outlived the call of `run`")
        })?;
        without_unwinding(|| deferred.finish())?;
        let _changing = lock(&CHANGING);
        if RUNNING.load(Relaxed) == 1 {
            // SAFETY: this is the last runtime, nothing borrows it, and no other can start.
            unsafe { free_struct_datatypes() };
        }
        finish(started)?;
        RUNNING.fetch_sub(1, Relaxed);
        Ok(value)
    }

    pub(crate) fn deferred(&self) -> &Deferred {
        &self.deferred
    }

    /// The group of this process alone.
    pub(crate) fn own_group(&self) -> Result<Group<'_, L>> {
        // SAFETY: the world model runs, or the session is open.
        unsafe {
            Group::new(self, |group| match self.session {
                MPI_SESSION_NULL => MPI_Comm_group(MPI_COMM_SELF, group),
                session => MPI_Group_from_session_pset(session, c"mpi://SELF".as_ptr(), group),
            })
        }
    }

    /// The library's description of itself.
    pub fn library_version(&self) -> Result<String> {
        // SAFETY: the text has the room that the standard asks for.
        text_output(MPI_MAX_LIBRARY_VERSION_STRING, |text| unsafe { MPI_Get_library_version(text, &mut 0) })
    }

    /// The name of this host.
    pub fn processor_name(&self) -> Result<String> {
        // SAFETY: the text has the room that the standard asks for.
        text_output(MPI_MAX_PROCESSOR_NAME, |text| unsafe { MPI_Get_processor_name(text, &mut 0) })
    }

    /// The seconds since some fixed time, by MPI's clock.
    pub fn time(&self) -> f64 {
        // SAFETY: MPI runs.
        unsafe { MPI_Wtime() }
    }
}

fn end_job_on_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        // A library that is linked in sets a hook of its own as it first takes its lock, which ours must replace.
        // SAFETY: this may be called at any time.
        unsafe { MPI_Get_version(&mut 0, &mut 0) };
        panic::set_hook(Box::new(move |panic| {
            report(panic);
            if RUNNING.load(Relaxed) > 0 {
                end_job();
            }
        }));
    });
}

/// Exits with the status that Rust gives a panic.
fn end_job() -> ! {
    // SAFETY: the process ends here.
    unsafe { MPI_Abort(MPI_COMM_WORLD, 101) };
    process::abort()
}

/// A program can replace the hook, or unwind without it. So code that would wait for a peer, or give up
/// memory that MPI still uses, checks for itself.
pub(crate) fn end_job_if_panicking() {
    if thread::panicking() {
        end_job();
    }
}

pub(crate) fn without_unwinding<T>(work: impl FnOnce() -> T) -> T {
    panic::catch_unwind(panic::AssertUnwindSafe(work)).unwrap_or_else(|_payload| end_job())
}
