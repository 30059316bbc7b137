//! What only programs that were built with MPICH's or Open MPI's headers and modules look for.

use std::ptr;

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
