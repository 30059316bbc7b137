//! Error handlers, the same for every kind of object.

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;

use tutti_error::{Result, error};
use tutti_objects::{Errhandler, Object, ObjectKind};

pub use self::{
    call_errhandler as comm_call_errhandler, call_errhandler as session_call_errhandler,
    get_errhandler as comm_get_errhandler, get_errhandler as session_get_errhandler,
    set_errhandler as comm_set_errhandler, set_errhandler as session_set_errhandler,
};
use crate::args::{Callback, Out};
use crate::call::Call;
use crate::handle::Handle;

type ErrhandlerOut = Out<Handle<Errhandler>>;

impl ErrhandlerOut {
    /// Gives the user a handler. Objects hold the predefined ones by value, so those are known by variant.
    pub fn give_errhandler(self, cx: &Call, errhandler: Rc<Errhandler>) -> Result {
        self.set(match *errhandler {
            Errhandler::Fatal => Handle::new(abi::MPI_ERRORS_ARE_FATAL),
            Errhandler::Abort => Handle::new(abi::MPI_ERRORS_ABORT),
            Errhandler::Return => Handle::new(abi::MPI_ERRORS_RETURN),
            Errhandler::User { .. } => cx.register(errhandler)?,
        })
    }
}

pub fn create_errhandler(
    cx: &Call,
    kind: ObjectKind,
    function: Callback,
    errhandler: ErrhandlerOut,
) -> Result {
    // SAFETY: the standard gives this type to the handlers of all kinds of object.
    let function = unsafe { function.function::<unsafe extern "C" fn(*mut c_void, *mut i32, ...)>() };
    let function =
        function.ok_or_else(|| error!(Arg, "the function is null, but must be an error handler"))?;
    let function = Box::new(move |handle: u32, mut code| {
        let (mut file, mut other) = (handle as abi::RawFile, handle as abi::RawHandle);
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

pub fn set_errhandler(_: &Call, object: Rc<impl Object>, errhandler: Rc<Errhandler>) -> Result {
    errhandler.require_kind(object.identity().kind)?;
    object.identity().errhandler.replace(Some(errhandler));
    Ok(())
}

pub fn get_errhandler(cx: &Call, object: Rc<impl Object>, errhandler: ErrhandlerOut) -> Result {
    let own = object.identity().errhandler.borrow().clone();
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
