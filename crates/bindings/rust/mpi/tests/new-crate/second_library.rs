//! Starts the engine that is built in, and then the one in the library that its argument names.

use std::ffi::{CString, c_char, c_int, c_void};
use std::{env, mem, ptr};

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

const RTLD_NOW: c_int = 2;

fn main() -> tutti_mpi::Result {
    let path = CString::new(env::args().nth(1).unwrap()).unwrap();
    // SAFETY: the library is an MPI, whose `MPI_Init` has this signature and takes null pointers.
    tutti_mpi::run(|_| unsafe {
        let init = dlsym(dlopen(path.as_ptr(), RTLD_NOW), c"MPI_Init".as_ptr());
        let init: extern "C" fn(*mut c_int, *mut c_void) -> c_int = mem::transmute(init);
        init(ptr::null_mut(), ptr::null_mut());
        Ok(())
    })
}
