//! The bodies of the routines in `fortran_only.txt`, with the arguments that C would have.
//!
//! Only the generated shims call the unsafe ones, with the addresses that Fortran has passed.

use std::ffi::c_void;

use abi::{MPI_SUCCESS, Status};

pub use self::{
    copy_status as status_f082f, copy_status as status_f2f08, dup as comm_dup_fn, dup as dup_fn,
    dup as type_dup_fn, dup as win_dup_fn, no_conversion as conversion_fn_null,
    no_conversion as conversion_fn_null_c, null_copy as comm_null_copy_fn, null_copy as null_copy_fn,
    null_copy as type_null_copy_fn, null_copy as win_null_copy_fn, null_delete as comm_null_delete_fn,
    null_delete as null_delete_fn, null_delete as type_null_delete_fn, null_delete as win_null_delete_fn,
    sizeof_array as sizeof_rank1, sizeof_array as sizeof_rank2, sizeof_array as sizeof_rank3,
    sizeof_array as sizeof_rank4, sizeof_array as sizeof_rank5, sizeof_array as sizeof_rank6,
    sizeof_array as sizeof_rank7,
};
use crate::c::{self, Datatype};
pub use crate::c::{
    PMPI_Comm_create_errhandler as errhandler_create, PMPI_Comm_get_errhandler as errhandler_get,
    PMPI_Comm_set_errhandler as errhandler_set,
};
use crate::descriptor::{CDescriptor, Descriptor, Polymorphic};

/// Being called is all that it is for: the compiler cannot know that it leaves the buffer alone.
pub extern "C" fn f_sync_reg(_: *mut c_void) -> i32 {
    MPI_SUCCESS
}

pub unsafe extern "C" fn sizeof(x: *mut c_void, size: *mut i32) -> i32 {
    // SAFETY: Fortran vouches for both.
    unsafe { *size = (*x.cast::<CDescriptor>()).element_size as i32 };
    MPI_SUCCESS
}

pub unsafe extern "C" fn sizeof_rank0(x: *mut c_void, size: *mut i32) -> i32 {
    // SAFETY: Fortran vouches for both.
    unsafe { *size = (*x.cast::<Polymorphic>()).size() as i32 };
    MPI_SUCCESS
}

pub unsafe extern "C" fn sizeof_array(x: *mut c_void, size: *mut i32) -> i32 {
    // SAFETY: Fortran vouches for both.
    unsafe { *size = (*x.cast::<Descriptor>()).element_size as i32 };
    MPI_SUCCESS
}

/// Both of Fortran's forms are laid out as C's.
pub unsafe extern "C" fn copy_status<From, To>(from: *mut From, to: *mut To) -> i32 {
    // SAFETY: Fortran vouches for both.
    unsafe { to.cast::<Status>().copy_from(from.cast(), 1) };
    MPI_SUCCESS
}

pub unsafe extern "C" fn dup<N>(_: i32, _: i32, _: N, value: N, copy: *mut N, flag: *mut i32) -> i32 {
    // SAFETY: Fortran vouches for both.
    unsafe { (*copy, *flag) = (value, 1) };
    MPI_SUCCESS
}

pub unsafe extern "C" fn null_copy<N>(_: i32, _: i32, _: N, _: N, _: *mut N, flag: *mut i32) -> i32 {
    // SAFETY: Fortran vouches for it.
    unsafe { *flag = 0 };
    MPI_SUCCESS
}

pub extern "C" fn null_delete<N>(_: i32, _: i32, _: N, _: N) -> i32 {
    MPI_SUCCESS
}

/// It is known by its address, and is not to be called.
pub extern "C" fn no_conversion(_: *mut c_void, _: i32, _: i32, _: *mut c_void, _: i64, _: i64) -> i32 {
    abi::MPI_ERR_CONVERSION
}

// In what MPI 3.0 removed, addresses and extents are default integers.

/// The low half, so that differences between addresses are right.
pub unsafe extern "C" fn address(location: *mut c_void, address: *mut i32) -> i32 {
    // SAFETY: Fortran vouches for it.
    unsafe { *address = location.addr() as i32 };
    MPI_SUCCESS
}

unsafe fn bound(datatype: Datatype, result: *mut i32, choose: fn(i64, i64) -> i64) -> i32 {
    let (mut lb, mut extent) = (0, 0);
    // SAFETY: Fortran vouches for the result.
    unsafe {
        let code = c::PMPI_Type_get_extent(datatype, &mut lb, &mut extent);
        *result = choose(lb, extent).try_into().unwrap_or(abi::MPI_UNDEFINED);
        code
    }
}

pub unsafe extern "C" fn type_extent(datatype: Datatype, extent: *mut i32) -> i32 {
    // SAFETY: Fortran vouches for it.
    unsafe { bound(datatype, extent, |_, extent| extent) }
}

pub unsafe extern "C" fn type_lb(datatype: Datatype, lb: *mut i32) -> i32 {
    // SAFETY: Fortran vouches for it.
    unsafe { bound(datatype, lb, |lb, _| lb) }
}

pub unsafe extern "C" fn type_ub(datatype: Datatype, ub: *mut i32) -> i32 {
    // SAFETY: Fortran vouches for it.
    unsafe { bound(datatype, ub, i64::saturating_add) }
}

pub unsafe extern "C" fn type_hvector(
    count: i32,
    len: i32,
    stride: i32,
    old: Datatype,
    new: *mut Datatype,
) -> i32 {
    // SAFETY: the shim vouches for the pointer.
    unsafe { c::PMPI_Type_create_hvector(count, len, stride.into(), old, new) }
}

unsafe fn widened(displacements: *mut i32, count: i32) -> Vec<i64> {
    // SAFETY: Fortran vouches for so many.
    (0..count).map(|index| unsafe { *displacements.add(index as usize) }.into()).collect()
}

pub unsafe extern "C" fn type_hindexed(
    count: i32,
    lens: *mut i32,
    displacements: *mut i32,
    old: Datatype,
    new: *mut Datatype,
) -> i32 {
    // SAFETY: Fortran vouches for the arrays.
    unsafe { c::PMPI_Type_create_hindexed(count, lens, widened(displacements, count).as_mut_ptr(), old, new) }
}

pub unsafe extern "C" fn type_struct(
    count: i32,
    lens: *mut i32,
    displacements: *mut i32,
    types: *mut Datatype,
    new: *mut Datatype,
) -> i32 {
    // SAFETY: Fortran vouches for the arrays.
    unsafe { c::PMPI_Type_create_struct(count, lens, widened(displacements, count).as_mut_ptr(), types, new) }
}
