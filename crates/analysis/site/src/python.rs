//! The Python interpreter in this process, by its C API: the program's line, which no debug information holds, and
//! running code.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use crate::Place;

type Object = *mut c_void;

/// Calls a function of the interpreter, or returns `None` if this process has no such function.
macro_rules! python {
    ($name:literal($($argument:expr => $type:ty),*) -> $result:ty) => {{
        // The checker asks in every call.
        static ADDRESS: OnceLock<usize> = OnceLock::new();
        let address = *ADDRESS.get_or_init(|| libc::dlsym(libc::RTLD_DEFAULT, $name.as_ptr()) as usize);
        let function = mem::transmute::<usize, Option<unsafe extern "C" fn($($type),*) -> $result>>(address);
        function?($($argument),*)
    }};
}

/// Whether this process has an interpreter that runs.
pub fn has_python() -> bool {
    // SAFETY: the type is that of Python's C API, and the function needs no lock.
    let is_initialized = || Some(unsafe { python!(c"Py_IsInitialized"() -> c_int) });
    is_initialized().is_some_and(|flag| flag != 0)
}

/// Runs statements that raise no exception, if there is an interpreter. It waits for the interpreter's lock.
pub fn run_python(code: &CStr) {
    // SAFETY: the types are those of Python's C API, and the code runs under the lock.
    let run = || unsafe {
        let state = python!(c"PyGILState_Ensure"() -> c_int);
        python!(c"PyRun_SimpleString"(code.as_ptr() => *const c_char) -> c_int);
        python!(c"PyGILState_Release"(state => c_int) -> ());
        Some(())
    };
    has_python().then(run);
}

/// The functions that give this thread's state, give the state that holds the interpreter's lock, and release that.
fn lock_functions() -> Option<[unsafe extern "C" fn() -> Object; 3]> {
    static FOUND: OnceLock<Option<[unsafe extern "C" fn() -> Object; 3]>> = OnceLock::new();
    // SAFETY: the names are C strings, and this is the type of each in Python's C API.
    let find = |name: &CStr| unsafe {
        mem::transmute::<*mut c_void, Option<unsafe extern "C" fn() -> Object>>(libc::dlsym(
            libc::RTLD_DEFAULT,
            name.as_ptr(),
        ))
    };
    *FOUND.get_or_init(|| {
        let own = find(c"PyGILState_GetThisThreadState")?;
        // It got the second name in Python 3.13.
        let current = find(c"_PyThreadState_UncheckedGet").or_else(|| find(c"PyThreadState_GetUnchecked"))?;
        Some([own, current, find(c"PyEval_SaveThread")?])
    })
}

/// Lets a signal handler call [`give_up_python`]. Looking up a function takes the loader's lock, and may call `malloc`.
pub fn prepare_to_give_up_python() {
    _ = (has_python(), lock_functions());
}

/// Releases the interpreter's lock if this thread holds it.
///
/// # Safety
/// The thread never returns to the interpreter.
pub unsafe fn give_up_python() {
    let Some([own, current, release]) = has_python().then(lock_functions).flatten() else { return };
    // SAFETY: only the last call needs the lock, which is held if this thread's state is the current one.
    unsafe {
        if !own().is_null() && own() == current() {
            release();
        }
    }
}

/// As [`run_python`], but it does not wait: the main thread runs them before its own next statement.
pub fn run_python_soon(code: &'static CStr) {
    type Callback = extern "C" fn(*const c_char) -> c_int;
    extern "C" fn run(code: *const c_char) -> c_int {
        // SAFETY: this is the static string that was passed below.
        run_python(unsafe { CStr::from_ptr(code) });
        0
    }
    // SAFETY: the types are those of Python's C API, and the function needs no lock.
    let add = || unsafe {
        Some(python!(c"Py_AddPendingCall"(run => Callback, code.as_ptr() => *const c_char) -> c_int))
    };
    has_python().then(add);
}

/// The innermost line of Python that this thread runs, if any. It waits for the interpreter's lock, so the caller
/// must hold nothing that the holder of that may need.
pub fn python_place() -> Option<Place> {
    // SAFETY: the types are those of Python's C API. The first needs no lock, and the others are called under it.
    unsafe {
        if !has_python() || python!(c"PyGILState_GetThisThreadState"() -> Object).is_null() {
            return None;
        }
        let state = python!(c"PyGILState_Ensure"() -> c_int);
        let place = current_place();
        python!(c"PyGILState_Release"(state => c_int) -> ());
        place
    }
}

/// # Safety
/// This thread holds the interpreter's lock.
unsafe fn current_place() -> Option<Place> {
    // SAFETY: the types are those of Python's C API. The frame is borrowed from this thread, and keeps its code alive.
    unsafe {
        // An exception on its way up must not be disturbed.
        if !python!(c"PyErr_Occurred"() -> Object).is_null() {
            return None;
        }
        let frame = Some(python!(c"PyEval_GetFrame"() -> Object)).filter(|frame| !frame.is_null())?;
        let line = python!(c"PyFrame_GetLineNumber"(frame => Object) -> c_int).try_into().ok();
        let code = python!(c"PyFrame_GetCode"(frame => Object) -> Object);
        let (file, function) = (text_of(code, c"co_filename"), text_of(code, c"co_name"));
        python!(c"Py_DecRef"(code => Object) -> ());
        Some(Place { file: Some(file?), line, function, ..Place::default() })
    }
}

/// # Safety
/// As for [`current_place`], and the object is alive.
unsafe fn text_of(object: Object, attribute: &CStr) -> Option<String> {
    // SAFETY: the types are those of Python's C API. The text is copied before its owner is let go.
    unsafe {
        let value = python!(c"PyObject_GetAttrString"(object => Object, attribute.as_ptr() => *const c_char) -> Object);
        let text = match value.is_null() {
            true => ptr::null(),
            false => python!(c"PyUnicode_AsUTF8"(value => Object) -> *const c_char),
        };
        let text = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
        python!(c"PyErr_Clear"() -> ());
        python!(c"Py_DecRef"(value => Object) -> ());
        text
    }
}
