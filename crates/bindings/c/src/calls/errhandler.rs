//! Error handlers, the same for every kind of object, except that `MPI_FILE_NULL` has one too.

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;

use tutti_error::{Error, Result, error};
use tutti_io::File;
use tutti_objects::{Comm, Errhandler, Metadata, Object, ObjectKind, Session};
use tutti_rma::Window;

pub use self::{
    call_errhandler as comm_call_errhandler, call_errhandler as session_call_errhandler,
    call_errhandler as win_call_errhandler, get_errhandler as comm_get_errhandler,
    get_errhandler as session_get_errhandler, get_errhandler as win_get_errhandler,
    set_errhandler as comm_set_errhandler, set_errhandler as session_set_errhandler,
    set_errhandler as win_set_errhandler,
};
use crate::args::{Callback, Out};
use crate::c_types::MPI_File;
use crate::entry::Call;
use crate::extra_state::ExtraState;
use crate::handle::{Handle, Kind, raw_handle};

type ErrhandlerOut = Out<Handle<Errhandler>>;

impl ErrhandlerOut {
    /// Gives the user a handler. Objects hold the predefined ones by value, so those are known by variant.
    fn give_errhandler(self, cx: &Call, errhandler: Rc<Errhandler>) -> Result {
        self.set(match *errhandler {
            Errhandler::Fatal => Handle::new(abi::MPI_ERRORS_ARE_FATAL),
            Errhandler::Abort => Handle::new(abi::MPI_ERRORS_ABORT),
            Errhandler::Return => Handle::new(abi::MPI_ERRORS_RETURN),
            Errhandler::User { .. } => cx.register(errhandler)?,
        })
    }
}

fn null_function() -> Error {
    error!(Arg, "the function is null, but must be an error handler")
}

fn create_errhandler(cx: &Call, kind: ObjectKind, function: Callback, errhandler: ErrhandlerOut) -> Result {
    // SAFETY: the standard gives this type to the handlers of all kinds of object.
    let function = unsafe { function.function::<unsafe extern "C" fn(*mut c_void, *mut i32, ...)>() };
    let function = function.ok_or_else(null_function)?;
    let function = Box::new(move |handle: u32, mut code| {
        let (mut file, mut other) = (MPI_File::new(handle), raw_handle(handle));
        let handle = if kind == ObjectKind::File { (&raw mut file).cast() } else { (&raw mut other).cast() };
        // SAFETY: the user vouches for the function.
        unsafe { function(handle, &mut code) };
        code
    });
    errhandler.give(cx, Rc::new(Errhandler::User { kind, function, handle: Cell::new(0) }))
}

pub fn comm_create_errhandler(cx: &Call, function: Callback, errhandler: ErrhandlerOut) -> Result {
    create_errhandler(cx, ObjectKind::Comm, function, errhandler)
}

pub fn session_create_errhandler(cx: &Call, function: Callback, errhandler: ErrhandlerOut) -> Result {
    create_errhandler(cx, ObjectKind::Session, function, errhandler)
}

pub fn win_create_errhandler(cx: &Call, function: Callback, errhandler: ErrhandlerOut) -> Result {
    create_errhandler(cx, ObjectKind::Win, function, errhandler)
}

pub fn file_create_errhandler(cx: &Call, function: Callback, errhandler: ErrhandlerOut) -> Result {
    create_errhandler(cx, ObjectKind::File, function, errhandler)
}

fn create_errhandler_x<K: Kind>(
    cx: &Call,
    kind: ObjectKind,
    function: Callback,
    destructor: Callback,
    extra_state: usize,
    errhandler: ErrhandlerOut,
) -> Result {
    // SAFETY: the header gives this type to the handlers of that kind of object.
    let function = unsafe { function.function::<unsafe extern "C" fn(Handle<K>, i32, usize)>() };
    let function = function.ok_or_else(null_function)?;
    ExtraState::lend(extra_state, destructor, |state| {
        let function = Box::new(move |handle, code| {
            // SAFETY: the user vouches for the function.
            unsafe { function(Handle::new(handle), code, state.pointer) };
            code
        });
        errhandler.give(cx, Rc::new(Errhandler::User { kind, function, handle: Cell::new(0) }))
    })
}

pub fn comm_create_errhandler_x(
    cx: &Call,
    function: Callback,
    destructor: Callback,
    state: usize,
    out: ErrhandlerOut,
) -> Result {
    create_errhandler_x::<Comm>(cx, ObjectKind::Comm, function, destructor, state, out)
}

pub fn session_create_errhandler_x(
    cx: &Call,
    function: Callback,
    destructor: Callback,
    state: usize,
    out: ErrhandlerOut,
) -> Result {
    create_errhandler_x::<Session>(cx, ObjectKind::Session, function, destructor, state, out)
}

pub fn win_create_errhandler_x(
    cx: &Call,
    function: Callback,
    destructor: Callback,
    state: usize,
    out: ErrhandlerOut,
) -> Result {
    create_errhandler_x::<Window>(cx, ObjectKind::Win, function, destructor, state, out)
}

pub fn file_create_errhandler_x(
    cx: &Call,
    function: Callback,
    destructor: Callback,
    state: usize,
    out: ErrhandlerOut,
) -> Result {
    create_errhandler_x::<File>(cx, ObjectKind::File, function, destructor, state, out)
}

pub fn set_errhandler(_: &Call, object: Rc<impl Object>, errhandler: Rc<Errhandler>) -> Result {
    errhandler.require_kind(object.metadata().kind)?;
    object.metadata().errhandler.replace(Some(errhandler));
    Ok(())
}

pub fn get_errhandler(cx: &Call, object: Rc<impl Object>, errhandler: ErrhandlerOut) -> Result {
    let own = object.metadata().errhandler.borrow().clone();
    errhandler.give_errhandler(cx, own.unwrap_or_else(|| cx.initial_errhandler()))
}

pub fn call_errhandler(cx: &Call, object: Rc<impl Object>, errorcode: i32) -> Result {
    let string = cx.user_errors.borrow().string(errorcode).filter(|string| !string.is_empty());
    let string = string.unwrap_or_else(|| format!("error code {errorcode}").into());
    cx.call_errhandler(Some(&*object), errorcode, &format!("{}: {string}", cx.routine.name));
    Ok(())
}

/// A predefined handler may be freed too, since `MPI_Comm_get_errhandler` and its like may give one.
pub fn errhandler_free(cx: &Call, errhandler: ErrhandlerOut) -> Result {
    cx.get(errhandler.get(), "errhandler")?;
    errhandler.free(cx)
}

/// `MPI_FILE_NULL`, whose error handler new files inherit, and which hears of errors that have no file.
pub struct NullFile(Metadata);

impl Default for NullFile {
    fn default() -> Self {
        let metadata = Metadata::new(ObjectKind::File, Some(Rc::new(Errhandler::Return)));
        metadata.handle.set(abi::MPI_FILE_NULL);
        Self(metadata)
    }
}

impl Object for NullFile {
    fn metadata(&self) -> &Metadata {
        &self.0
    }
}

pub fn file_set_errhandler(cx: &Call, file: Option<Rc<File>>, errhandler: Rc<Errhandler>) -> Result {
    match file {
        Some(file) => set_errhandler(cx, file, errhandler),
        None => set_errhandler(cx, cx.null_file.clone(), errhandler),
    }
}

pub fn file_get_errhandler(cx: &Call, file: Option<Rc<File>>, errhandler: ErrhandlerOut) -> Result {
    match file {
        Some(file) => get_errhandler(cx, file, errhandler),
        None => get_errhandler(cx, cx.null_file.clone(), errhandler),
    }
}

pub fn file_call_errhandler(cx: &Call, fh: Option<Rc<File>>, errorcode: i32) -> Result {
    match fh {
        Some(file) => call_errhandler(cx, file, errorcode),
        None => call_errhandler(cx, cx.null_file.clone(), errorcode),
    }
}
