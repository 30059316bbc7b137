//! The few symbols of `libmpi.so.12` that only MPICH's header declares.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;

use tutti_error::error;

use crate::c_types::MPI_Comm;
use crate::entry::{Routine, enter};

/// Constant addresses that a program reads from variables.
macro_rules! constants {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        static $name: usize = abi::$name as usize;
    )*};
}

constants!(MPI_UNWEIGHTED MPI_WEIGHTS_EMPTY MPI_T_PVAR_ALL_HANDLES);

/// Addresses of Fortran's variables. Each is that of a stand-in, unless the Fortran library has one to set.
macro_rules! fortran_addresses {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        static $name: AtomicPtr<c_int> = {
            static mut STAND_IN: [c_int; abi::MPI_F_STATUS_SIZE as usize] = [0; _];
            AtomicPtr::new((&raw mut STAND_IN).cast())
        };
    )*};
}

fortran_addresses!(MPI_F_STATUS_IGNORE MPI_F_STATUSES_IGNORE MPI_F08_STATUS_IGNORE MPI_F08_STATUSES_IGNORE);

/// What `MPI_COMM_DUP_FN` and its like stand for.
#[unsafe(no_mangle)]
extern "C" fn MPIR_Dup_fn(
    _object: abi::RawHandle,
    _keyval: c_int,
    _extra_state: *mut c_void,
    value: usize,
    copy: &mut usize,
    flag: &mut c_int,
) -> c_int {
    (*copy, *flag) = (value, 1);
    abi::MPI_SUCCESS
}

/// MPICH's extensions for GPU streams. PETSc imports them, and calls them only when asked to.
/// They ignore their arguments, which C's calling convention allows.
macro_rules! stream_functions {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            const ROUTINE: Routine = Routine { name: stringify!($name), large: false };
            let why = "Tutti does not have MPICH's extension for GPU streams; use the standard's function";
            enter(&ROUTINE, MPI_Comm::default(), |_| Err(error!(UnsupportedOperation, "{why}")))
        }
    )*};
}

stream_functions!(MPIX_Irecv_enqueue MPIX_Isend_enqueue MPIX_Waitall_enqueue);
