//! The Python interpreter in this process, by its C API: the program's line, which no debug information holds, and
//! running code.

mod frames;
mod uncaught;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem;
use std::ptr::NonNull;
use std::sync::LazyLock;

pub use frames::{python_place, python_stack};
use tutti_sys::dynamic::symbol;
pub use uncaught::{uncaught_exception, watch_for_uncaught_exception};

type Object = Option<NonNull<c_void>>;

/// Declares functions of the C API, each by its names. One that the interpreter lacks is `None`.
macro_rules! api {
    ($($field:ident = $($name:literal)|+: fn($($argument:ty),*) $(-> $result:ty)?;)+) => {
        struct Api {
            $($field: Option<unsafe extern "C" fn($($argument),*) $(-> $result)?>,)+
        }

        #[expect(clippy::missing_transmute_annotations, reason = "the fields have them")]
        static API: LazyLock<Option<Api>> = LazyLock::new(|| {
            symbol(c"Py_IsInitialized")?;
            // SAFETY: each function has this type in Python's C API.
            Some(unsafe { Api { $($field: mem::transmute([$($name),+].into_iter().find_map(symbol)),)+ } })
        });
    };
}

api! {
    is_initialized = c"Py_IsInitialized": fn() -> c_int;
    add_pending_call = c"Py_AddPendingCall": fn(extern "C" fn(*const c_char) -> c_int, *const c_char) -> c_int;
    own_state = c"PyGILState_GetThisThreadState": fn() -> Object;
    // It got the second name in Python 3.13.
    current_state = c"_PyThreadState_UncheckedGet" | c"PyThreadState_GetUnchecked": fn() -> Object;
    ensure_gil = c"PyGILState_Ensure": fn() -> c_int;
    // The rest need the GIL.
    release_gil = c"PyGILState_Release": fn(c_int);
    save_thread = c"PyEval_SaveThread": fn() -> Object;
    run = c"PyRun_SimpleString": fn(*const c_char) -> c_int;
    error = c"PyErr_Occurred": fn() -> Object;
    clear_error = c"PyErr_Clear": fn();
    frame = c"PyEval_GetFrame": fn() -> Object;
    line = c"PyFrame_GetLineNumber": fn(Object) -> c_int;
    code = c"PyFrame_GetCode": fn(Object) -> Object;
    attribute = c"PyObject_GetAttrString": fn(Object, *const c_char) -> Object;
    utf8 = c"PyUnicode_AsUTF8": fn(Object) -> Option<NonNull<c_char>>;
    retain = c"Py_IncRef": fn(Object);
    release = c"Py_DecRef": fn(Object);
    caller = c"PyFrame_GetBack": fn(Object) -> Object;
    from_sys = c"PySys_GetObject": fn(*const c_char) -> Object;
    set_in_sys = c"PySys_SetObject": fn(*const c_char, Object) -> c_int;
    call = c"PyObject_CallObject": fn(Object, Object) -> Object;
    integer = c"PyLong_FromSize_t": fn(usize) -> Object;
    item = c"PyDict_GetItem": fn(Object, Object) -> Object;
    function = c"PyCFunction_NewEx": fn(*const c_void, Object, Object) -> Object;
}

fn python() -> Option<&'static Api> {
    // SAFETY: the function needs no GIL.
    API.as_ref().filter(|py| py.is_initialized.is_some_and(|is_initialized| unsafe { is_initialized() } != 0))
}

fn with_gil<R>(work: impl FnOnce(&Api) -> Option<R>) -> Option<R> {
    let py = python()?;
    // SAFETY: the interpreter runs, and gets back the state that it gave.
    unsafe {
        let state = py.ensure_gil?();
        let result = work(py);
        py.release_gil?(state);
        result
    }
}

impl Api {
    /// A copy of a `str`.
    ///
    /// # Safety
    /// The GIL is held, and the object is alive.
    unsafe fn text(&self, object: Object) -> Option<String> {
        // SAFETY: the text lives as long as the object.
        unsafe {
            let text = object.and_then(|_| self.utf8?(object)).map(|text| CStr::from_ptr(text.as_ptr()));
            self.clear_error?();
            text.map(|text| text.to_string_lossy().into_owned())
        }
    }
}

/// Whether this process has an interpreter that runs.
pub fn has_python() -> bool {
    python().is_some()
}

/// Runs statements that raise no exception, if there is an interpreter. It waits for the GIL.
pub fn run_python(code: &CStr) {
    // SAFETY: the GIL is held, and the code is a C string.
    with_gil(|py| Some(unsafe { py.run?(code.as_ptr()) }));
}

/// As [`run_python`], but it does not wait: the main thread runs them before its own next statement.
pub fn run_python_soon(code: &'static CStr) {
    extern "C" fn run(code: *const c_char) -> c_int {
        // SAFETY: this is the static string that was passed below.
        run_python(unsafe { CStr::from_ptr(code) });
        0
    }
    // SAFETY: the function needs no GIL.
    python().and_then(|py| Some(unsafe { py.add_pending_call?(run, code.as_ptr()) }));
}

/// Lets a signal handler call [`give_up_python`]. Looking up a function takes the loader's lock, and may call `malloc`.
pub fn prepare_to_give_up_python() {
    LazyLock::force(&API);
}

/// Releases the GIL if this thread holds it.
///
/// # Safety
/// The thread never returns to the interpreter.
pub unsafe fn give_up_python() {
    // SAFETY: only the last call needs the GIL, which is held if this thread's state is the current one.
    python().and_then(|py| unsafe {
        let own = py.own_state?()?;
        if py.current_state?()? == own { py.save_thread?() } else { None }
    });
}
