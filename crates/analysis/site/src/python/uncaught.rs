//! Learning that a script has ended with an exception. The interpreter then shuts down as after a success, so its rank would
//! wait in `MPI_Finalize` for ranks that wait for it.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::OnceLock;

use super::{API, Object, python, run_python, with_gil};

/// Test runners and prompts also set `sys.last_value`, but only an uncaught exception has come through the outermost frame.
/// A program that embeds Python has no `orig_argv`, and may well go on. The hooks of `threading` run before those of
/// `atexit`, in which a library may wait for other ranks.
const WATCH: &CStr = cr#"exec("""
import atexit, sys, threading
def check(note=sys.__dict__.pop('_tutti_note')):
    traceback = getattr(sys, 'last_traceback', None)
    is_script = getattr(sys, 'orig_argv', True) and not hasattr(sys, 'ps1')
    if is_script and traceback and not traceback.tb_frame.f_back:
        note(type(sys.last_value).__name__)
getattr(threading, '_register_atexit', atexit.register)(check)
""", {})"#;

static EXCEPTION: OnceLock<String> = OnceLock::new();

/// Python's `PyMethodDef`.
#[repr(C)]
struct Method {
    name: &'static u8,
    function: extern "C" fn(Object, Object) -> Object,
    flags: c_int,
    documentation: Option<&'static u8>,
}

const METH_O: c_int = 8;

static NOTE: Method = Method { name: &b"note\0"[0], function: note, flags: METH_O, documentation: None };

extern "C" fn note(_: Object, name: Object) -> Object {
    let py = API.as_ref()?;
    // SAFETY: Python calls this with the GIL and a live argument, and takes a new reference.
    unsafe {
        _ = EXCEPTION.set(py.text(name).unwrap_or_default());
        py.retain?(name);
    }
    name
}

/// Lets [`uncaught_exception`] know of one, if there is an interpreter. It does not wait for the GIL.
pub fn watch_for_uncaught_exception() {
    extern "C" fn install(_: *const c_char) -> c_int {
        // SAFETY: the GIL is held, and the method's description is static.
        with_gil(|py| unsafe {
            let note = Some(py.function?((&raw const NOTE).cast(), None, None)?);
            let is_set = py.set_in_sys?(c"_tutti_note".as_ptr(), note) == 0;
            py.release?(note);
            is_set.then(|| run_python(WATCH))
        });
        0
    }
    // SAFETY: the function needs no GIL.
    python().and_then(|py| Some(unsafe { py.add_pending_call?(install, ptr::null()) }));
}

/// The type of the exception with which the script has ended, if it has.
pub fn uncaught_exception() -> Option<&'static str> {
    EXCEPTION.get().map(String::as_str)
}
