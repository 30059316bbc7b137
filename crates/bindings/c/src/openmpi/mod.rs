//! The symbols of `libmpi.so.40` that only Open MPI's headers declare.

mod address;

use std::ffi::{c_int, c_void};

pub use address::Address;

use crate::c_types::{MPI_Comm, MPI_Datatype, MPI_Win};
use crate::exports::{PMPI_Type_free, PMPI_Win_free};
use crate::makers::{duplicating_functions, unsupported_functions};

duplicating_functions!(OMPI_C_MPI_DUP_FN OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_WIN_DUP_FN);

/// What `MPI_COMM_NULL_COPY_FN`, `MPI_COMM_NULL_DELETE_FN` and their like stand for.
macro_rules! null_functions {
    ($($copy:ident $delete:ident,)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $copy(_: Address, _: c_int, _: usize, _: usize, _: usize, flag: &mut c_int) -> c_int {
            *flag = 0;
            abi::MPI_SUCCESS
        }

        #[unsafe(no_mangle)]
        extern "C" fn $delete(_: Address, _: c_int, _: usize, _: usize) -> c_int {
            abi::MPI_SUCCESS
        }
    )*};
}

null_functions! {
    OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_NULL_DELETE_FN,
    OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_DELETE_FN,
    OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN,
    OMPI_C_MPI_WIN_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_DELETE_FN,
}

// The `mpi.h` of Open MPI 4 gives each C++ file the classes that MPI 3.0 removed, whose inline methods import these.

/// An object of such a class.
#[repr(C)]
struct Class<H> {
    virtual_table: *const c_void,
    handle: H,
}

/// `MPI::Comm::Comm()`. The class is abstract, so a derived one sets the virtual table.
#[unsafe(export_name = "_ZN3MPI4CommC2Ev")]
unsafe extern "C" fn construct_comm(this: *mut Class<MPI_Comm>) {
    // SAFETY: C++ passes the object's memory.
    unsafe { (*this).handle = MPI_Comm::NULL };
}

/// `MPI::Datatype::Free()`.
#[unsafe(export_name = "_ZN3MPI8Datatype4FreeEv")]
extern "C" fn free_datatype(this: &mut Class<MPI_Datatype>) {
    // SAFETY: the pointer is to a handle.
    unsafe { PMPI_Type_free(&mut this.handle) };
}

/// `MPI::Win::Free()`.
#[unsafe(export_name = "_ZN3MPI3Win4FreeEv")]
extern "C" fn free_window(this: &mut Class<MPI_Win>) {
    // SAFETY: the pointer is to a handle.
    unsafe { PMPI_Win_free(&mut this.handle) };
}

unsupported_functions! {
    "Tutti does not have MPI::Op::Init of the removed C++ bindings; call MPI_Op_create":
    ompi_mpi_cxx_op_intercept ompi_op_set_cxx_callback
}
