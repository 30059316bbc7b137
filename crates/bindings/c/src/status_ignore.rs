//! The addresses of Fortran's `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`, for C. Each is that of a stand-in, until the
//! Fortran library is loaded and sets it.

use std::ffi::c_int;
use std::sync::atomic::AtomicPtr;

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
