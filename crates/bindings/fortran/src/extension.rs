//! The functions beyond the standard that Tutti's C library has for this one. `calls/fortran.rs` in the crate
//! `tutti-c` says what they do.

use std::ffi::{CStr, c_int};
use std::mem::transmute_copy;
use std::sync::LazyLock;

use crate::c::{Datatype, Request};
use crate::convert::Scratch;
use crate::section::Dimension;

type Callback = unsafe extern "C" fn(*mut Scratch);

pub struct Extensions {
    pub type_create_section:
        unsafe extern "C" fn(usize, Datatype, usize, usize, *const Dimension, &mut Datatype) -> c_int,
    pub section_transfer:
        unsafe extern "C" fn(*mut u8, usize, usize, *const Dimension, &[usize; 2], *mut u8, bool) -> bool,
    pub request_stage: unsafe extern "C" fn(Request, *mut Scratch, Callback, Callback, Callback) -> c_int,
    pub keyval_observe: extern "C" fn(c_int, extern "C" fn(c_int, usize, isize), extern "C" fn(c_int)),
}

/// None on another maker's C library.
pub fn find() -> Option<&'static Extensions> {
    // SAFETY: the fields have the types with which the C library defines these functions.
    static FOUND: LazyLock<Option<Extensions>> = LazyLock::new(|| unsafe {
        Some(Extensions {
            type_create_section: function(c"tutti_type_create_section")?,
            section_transfer: function(c"tutti_section_transfer")?,
            request_stage: function(c"tutti_request_stage")?,
            keyval_observe: function(c"tutti_keyval_observe")?,
        })
    });
    FOUND.as_ref()
}

/// For a call that has passed [`crate::bounds::after_return`].
pub fn get() -> &'static Extensions {
    find().expect("a section is refused where there are no extensions")
}

/// A function of the C library that returns an error code, or one that fails if the library lacks it.
///
/// # Safety
///
/// As for [`function`].
pub unsafe fn optional<F>(name: &CStr) -> F {
    extern "C" fn unsupported() -> c_int {
        abi::MPI_ERR_UNSUPPORTED_OPERATION
    }
    // SAFETY: the caller vouches for the type, and C's calling convention lets a function ignore its arguments.
    unsafe { function(name).unwrap_or_else(|| transmute_copy(&(unsupported as *const ()))) }
}

/// # Safety
///
/// `F` is the type of a pointer to the function of this name.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    tutti_sys::dynamic::symbol(name).map(|address| unsafe { transmute_copy(&address) })
}
