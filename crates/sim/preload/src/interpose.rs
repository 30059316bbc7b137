//! Standing in for the C library's functions.

use std::ffi::{CStr, c_int, c_void};

pub fn next_definition(name: &CStr) -> *mut c_void {
    let is_versioned = name.to_bytes().starts_with(b"pthread_cond_") && name != c"pthread_cond_clockwait";
    // SAFETY: both are C strings.
    unsafe {
        let found = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        // On x86-64, `dlsym` may find an older kind of condition variable. A sanitizer's stand-in has no version.
        if is_versioned && found == libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.2.5".as_ptr()) {
            return libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.3.2".as_ptr());
        }
        found
    }
}

pub fn errno() -> c_int {
    // SAFETY: this is the calling thread's.
    unsafe { *libc::__errno_location() }
}

pub fn set_errno(error: c_int) {
    // SAFETY: this is the calling thread's.
    unsafe { *libc::__errno_location() = error };
}

/// The error of a function that gives -1 and sets `errno`, or else 0.
pub fn error_of(result: i64) -> c_int {
    if result < 0 { errno() } else { 0 }
}

/// The inverse of [`error_of`].
pub fn fail_with(error: c_int) -> c_int {
    if error != 0 {
        set_errno(error);
    }
    -c_int::from(error != 0)
}

/// A function's name as a C string.
macro_rules! c_name {
    ($name:ident) => {
        const {
            match std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            }
        }
    };
}

/// Exports functions of the C library's. Each has a block that gives its result in virtual time, if it can.
macro_rules! replace {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $virtually:block)+) => {
        /// The C library's own.
        #[allow(dead_code)]
        pub mod real {
            use std::ffi::c_void;
            use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

            use super::*;
            $(pub unsafe fn $name($($argument: $type),*) -> $result {
                static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
                if FOUND.load(Relaxed).is_null() {
                    FOUND.store($crate::interpose::next_definition(c_name!($name)), Relaxed);
                }
                type Function = unsafe extern "C" fn($($type),*) -> $result;
                // SAFETY: the C library has this function, with this signature. The caller vouches for the rest.
                unsafe { std::mem::transmute::<*mut c_void, Function>(FOUND.load(Relaxed))($($argument),*) }
            })+
        }
        $(
            #[unsafe(no_mangle)]
            pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
                // SAFETY: the pointers are null or what the C library's function requires.
                unsafe {
                    let virtually = || -> Option<$result> { $virtually };
                    virtually().unwrap_or_else(|| real::$name($($argument),*))
                }
            }
        )+
    };
}
