//! What only programs that were built with MPICH's or Open MPI's headers and modules look for.

use std::ptr;

use crate::sentinels;

/// `mpi.h` gives C some of Fortran's addresses, in variables that are set when this library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static SET_STATUS_IGNORE: extern "C" fn() = {
    unsafe extern "C" {
        static mut MPI_F_STATUS_IGNORE: usize;
        static mut MPI_F_STATUSES_IGNORE: usize;
        static mut MPI_F08_STATUS_IGNORE: usize;
        static mut MPI_F08_STATUSES_IGNORE: usize;
    }
    extern "C" fn set_status_ignore() {
        use sentinels::{status_ignore, statuses_ignore};
        let old = (status_ignore::address(), statuses_ignore::address());
        let f08 = cfg_select! {
            mpich => ((&raw const status_ignore::F08).addr(), (&raw const statuses_ignore::F08).addr()),
            _ => old,
        };
        // SAFETY: nothing reads them while the library is being loaded.
        unsafe {
            (MPI_F_STATUS_IGNORE, MPI_F_STATUSES_IGNORE) = old;
            (MPI_F08_STATUS_IGNORE, MPI_F08_STATUSES_IGNORE) = f08;
        }
    }
    set_status_ignore
};

/// gfortran's description of a derived type `T`, which a `CLASS(*)` variable points to.
#[repr(C)]
pub struct TypeTable<T: 'static> {
    hash: i32,
    size: usize,
    extends: usize,
    initial: &'static T,
    copy: unsafe extern "C" fn(*const T, *mut T),
    finalize: usize,
    deallocate: usize,
}

impl<T> TypeTable<T> {
    pub const fn new(hash: i32, initial: &'static T) -> Self {
        unsafe extern "C" fn copy<T>(from: *const T, to: *mut T) {
            // SAFETY: Fortran passes two values of the type.
            unsafe { ptr::copy(from, to, 1) }
        }
        Self { hash, size: size_of::<T>(), extends: 0, initial, copy, finalize: 0, deallocate: 0 }
    }
}
