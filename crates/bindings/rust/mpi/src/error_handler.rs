//! Error handlers: closures that hear of an object's errors before they are returned.
//!
//! A handler also hears of the errors that a C library meets on the object. It is called on whichever thread has met
//! the error. To make errors fatal, panic in it.
//!
//! ```
//! use tutti_mpi::error_handler::{ErrorHandler, Raises};
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let (world, log) = (mpi.world(), ErrorHandler::new(&mpi, |error| eprintln!("{error}"))?);
//! world.set_error_handler(Some(&log))?;
//! assert!(world.send(1, world.size()).is_err());
//! # Ok(()) }) }
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use tutti_error::{Class, Error, Result, ensure};

use self::sealed::{HasRaw, Kind};
use crate::ffi::{Owner, check, lock, number_of, output};
use crate::runtime::Runtime;
use crate::sys::*;
use crate::window::DynamicWindow;
use crate::{Comm, Element, File, Funneled, Multiple, Session, Window};

/// MPI gives a handler's function no pointer to a context, and not every library lets it ask the object for its handler. So
/// each handler lists its objects. The key is its handle for communicators.
static HANDLERS: Mutex<BTreeMap<MPI_Errhandler, Entry>> = Mutex::new(BTreeMap::new());

struct Entry {
    closure: Arc<dyn Fn(&Error) + Send + Sync>,
    objects: BTreeSet<Key>,
}

/// An object's kind and handle.
type Key = (usize, usize);

/// A closure that objects can have as their handler. Once it is dropped, they only return their errors again.
pub struct ErrorHandler<'m, L = Funneled> {
    /// MPI wants one for each [`Kind`].
    handles: [Owner<MPI_Errhandler>; 4],
    runtime: PhantomData<&'m Runtime<L>>,
}

impl<'m, L> ErrorHandler<'m, L> {
    /// A handler that no object has yet.
    ///
    /// It fails on a library such as MPICH 5.0, where a call that has run a handler claims to have succeeded.
    pub fn new(runtime: &'m Runtime<L>, closure: impl Fn(&Error) + Send + Sync + 'static) -> Result<Self> {
        // SAFETY: MPI runs, and each function is one for that kind of object.
        let [comm, window, file, session] =
            CONSTRUCTORS.map(|(create, function)| output(|new| unsafe { create(function, new) }).map(Owner));
        let handles = [comm?, window?, file?, session?];
        if cfg!(feature = "system") {
            ensure_errors_survive(runtime, handles[0].0, handles[1].0)?;
        }
        lock(&HANDLERS).insert(handles[0].0, Entry { closure: Arc::new(closure), objects: BTreeSet::new() });
        Ok(Self { handles, runtime: PhantomData })
    }
}

/// Safe code must never take a failed call's outputs. So a call is made to fail on a private communicator, by giving it
/// a window's handler.
fn ensure_errors_survive<L>(
    runtime: &Runtime<L>,
    of_comm: MPI_Errhandler,
    of_window: MPI_Errhandler,
) -> Result {
    static IS_KNOWN: Mutex<bool> = Mutex::new(false);
    let mut is_known = lock(&IS_KNOWN);
    if !*is_known {
        let comm = runtime.own_group()?.comm("tutti-mpi/error-handler")?;
        // SAFETY: the handles are live.
        let code = unsafe {
            check(MPI_Comm_set_errhandler(comm.as_raw(), of_comm))?;
            MPI_Comm_set_errhandler(comm.as_raw(), of_window)
        };
        *is_known = code != MPI_SUCCESS;
    }
    ensure!(
        *is_known,
        UnsupportedOperation,
        "with an error handler, this library would hide that a call has failed"
    );
    Ok(())
}

impl<L> Drop for ErrorHandler<'_, L> {
    fn drop(&mut self) {
        // The closure's own `drop` may fail a call, so it runs after the lock is released.
        let _entry = lock(&HANDLERS).remove(&self.handles[0].0);
    }
}

/// A communicator, a window, a file or a session.
pub trait Raises: HasRaw {
    /// Gives it a handler, or takes that away. A communicator passes it on to those that this crate makes from it.
    fn set_error_handler(&self, handler: Option<&ErrorHandler<'_, Self::Level>>) -> Result {
        let raw = handler.map_or(MPI_ERRORS_RETURN, |it| it.handles[Self::Raw::INDEX].0);
        // SAFETY: the handles are live.
        check(unsafe { Self::Raw::SET(self.raw(), raw) })?;
        assign(self.raw(), handler.map(|it| it.handles[0].0));
        Ok(())
    }

    /// Has its handler hear of an error of this class.
    fn call_error_handler(&self, class: Class) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { Self::Raw::CALL(self.raw(), number_of(class).unwrap_or(MPI_ERR_OTHER)) })
    }
}

impl<O: HasRaw> Raises for O {}

mod sealed {
    use super::*;

    /// The handle of a kind of object that has a handler.
    pub trait Kind: Copy {
        /// Its place in [`CONSTRUCTORS`].
        const INDEX: usize;
        const SET: unsafe extern "C" fn(Self, MPI_Errhandler) -> c_int;
        const CALL: unsafe extern "C" fn(Self, c_int) -> c_int;

        fn key(self) -> Key;
    }

    pub trait HasRaw {
        type Level;
        type Raw: Kind;

        /// A live handle.
        fn raw(&self) -> Self::Raw;
    }
}

type Create = unsafe extern "C" fn(Callback, *mut MPI_Errhandler) -> c_int;

macro_rules! kinds {
    ($($index:literal $raw:ident: $create:ident $set:ident $call:ident,)*) => {
        const CONSTRUCTORS: [(Create, Callback); 4] = [$(($create, handle::<$raw> as Callback)),*];

        $(impl Kind for $raw {
            const INDEX: usize = $index;
            const SET: unsafe extern "C" fn(Self, MPI_Errhandler) -> c_int = $set;
            const CALL: unsafe extern "C" fn(Self, c_int) -> c_int = $call;

            fn key(self) -> Key {
                ($index, self.0)
            }
        })*
    };
}

kinds! {
    0 MPI_Comm: MPI_Comm_create_errhandler MPI_Comm_set_errhandler MPI_Comm_call_errhandler,
    1 MPI_Win: MPI_Win_create_errhandler MPI_Win_set_errhandler MPI_Win_call_errhandler,
    2 MPI_File: MPI_File_create_errhandler MPI_File_set_errhandler MPI_File_call_errhandler,
    3 MPI_Session: MPI_Session_create_errhandler MPI_Session_set_errhandler MPI_Session_call_errhandler,
}

macro_rules! objects {
    ($([$($generics:tt)*] $object:ty: $raw:ident at $level:ty,)*) => {$(
        impl<$($generics)*> HasRaw for $object {
            type Level = $level;
            type Raw = $raw;

            fn raw(&self) -> $raw {
                self.as_raw()
            }
        }
    )*};
}

objects! {
    [L] Comm<'_, L>: MPI_Comm at L,
    [T: Element, L] Window<'_, T, L>: MPI_Win at L,
    [T: Element, L] DynamicWindow<'_, T, L>: MPI_Win at L,
    [L] File<'_, L>: MPI_File at L,
    [] Session: MPI_Session at Multiple,
}

/// Notes which handler an object has. Returns whether that is an [`ErrorHandler`].
fn assign(object: impl Kind, handler: Option<MPI_Errhandler>) -> bool {
    let mut handlers = lock(&HANDLERS);
    handlers.values_mut().for_each(|entry| _ = entry.objects.remove(&object.key()));
    handler.and_then(|raw| handlers.get_mut(&raw)).is_some_and(|entry| entry.objects.insert(object.key()))
}

/// Notes that an object is about to be freed.
pub(crate) fn forget(object: impl Kind) {
    assign(object, None);
}

/// Notes that `heir` has the handler that `comm` has. Returns whether that is an [`ErrorHandler`].
///
/// # Safety
///
/// `comm` must be live.
pub(crate) unsafe fn inherit(comm: MPI_Comm, heir: MPI_Comm) -> Result<bool> {
    if lock(&HANDLERS).is_empty() {
        return Ok(false);
    }
    // SAFETY: the caller's promise. The handle that the call gives is ours to free.
    let handler = Owner(output(|handler| unsafe { MPI_Comm_get_errhandler(comm, handler) })?);
    Ok(assign(heir, Some(handler.0)))
}

/// A panic cannot unwind out of it.
unsafe extern "C" fn handle<K: Kind>(object: *const K, code: *const c_int) {
    // SAFETY: MPI passes a handle and a code.
    let (key, outcome) = unsafe { ((*object).key(), check(*code)) };
    let closure = lock(&HANDLERS).values().find(|it| it.objects.contains(&key)).map(|it| it.closure.clone());
    if let (Some(closure), Err(error)) = (closure, outcome) {
        closure(&error);
    }
}
