//! The line of a Python program, which no debug information holds. It is asked of the interpreter's C API.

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
