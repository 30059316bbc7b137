//! The functions and constants of MPI's standard ABI, as C has them. They are generated from the API table.
//!
//! With the feature `engine` Tutti is linked in. With `system` the program loads `libmpi_abi.so.1` instead.
//!
//! This crate never knows what a call means, nor anything below the ABI.

#![allow(non_camel_case_types)]

#[cfg(all(feature = "engine", not(feature = "system")))]
extern crate tutti_c;

use std::ffi::{c_char, c_double, c_int, c_void};

pub use tutti_abi::Status as MPI_Status;

/// An address, or a distance in memory.
pub type MPI_Aint = isize;
/// A number of elements or bytes.
pub type MPI_Count = i64;
/// A position in a file.
pub type MPI_Offset = i64;
/// One of `MPI_T_CB_REQUIRE_*`.
pub type MPI_T_cb_safety = c_int;
/// One of `MPI_T_SOURCE_*`.
pub type MPI_T_source_order = c_int;
/// The address of an `extern "C"` function, or a predefined value such as [`MPI_COMM_DUP_FN`].
pub type Callback = *const c_void;

macro_rules! handles {
    ($($name:ident),*) => {$(
        /// A handle. C holds it as a pointer, which is never followed.
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub usize);
    )*};
}

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));

/// One function for each operation that has a blocking, a nonblocking and a persistent form.
#[allow(unused_variables, clippy::too_many_arguments)]
#[allow(clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]
pub mod forms {
    use super::*;

    /// A form, with the arguments that only it has.
    #[derive(Clone, Copy, Debug)]
    pub enum Form {
        /// Such as `MPI_Recv`.
        Blocking(*mut MPI_Status),
        /// Such as `MPI_Irecv`.
        Immediate(*mut MPI_Request),
        /// Such as `MPI_Recv_init`.
        Persistent(MPI_Info, *mut MPI_Request),
    }

    include!(concat!(env!("OUT_DIR"), "/forms.rs"));
}
