//! C's types under C's names, and the C library's functions.

#![allow(non_camel_case_types, dead_code)]

use std::ffi::c_int;
pub use std::ffi::{c_char as char, c_double as double, c_int as int, c_void as void};

pub use abi::Status as MPI_Status;
use abi::{RawFile, RawHandle};

use crate::c;

pub type MPI_Aint = i64;
pub type MPI_Count = i64;
pub type MPI_Offset = i64;
pub type MPI_Fint = int;
pub type MPI_F08_status = MPI_Status;
pub type Callback = *const void;

/// A handle as C holds it.
pub trait Handle: Copy + PartialEq {
    /// No handle at all: what an output holds until it is written.
    const UNSET: Self;

    fn from_fortran(handle: c_int) -> Self;
    fn to_fortran(self) -> c_int;
}

macro_rules! handles {
    ($($name:ident $c_name:ident $raw:ident $from:ident $to:ident,)*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, PartialEq)]
        pub struct $name($raw);

        pub type $c_name = $name;

        impl Handle for $name {
            const UNSET: Self = Self($raw::MAX);

            fn from_fortran(handle: c_int) -> Self {
                // SAFETY: it takes no pointer.
                unsafe { $from(handle) }
            }

            fn to_fortran(self) -> c_int {
                // SAFETY: it takes no pointer.
                unsafe { $to(self) }
            }
        }
    )*};
}

handles! {
    Comm MPI_Comm RawHandle PMPI_Comm_fromint PMPI_Comm_toint,
    Datatype MPI_Datatype RawHandle PMPI_Type_fromint PMPI_Type_toint,
    Errhandler MPI_Errhandler RawHandle PMPI_Errhandler_fromint PMPI_Errhandler_toint,
    File MPI_File RawFile PMPI_File_fromint PMPI_File_toint,
    Group MPI_Group RawHandle PMPI_Group_fromint PMPI_Group_toint,
    Info MPI_Info RawHandle PMPI_Info_fromint PMPI_Info_toint,
    Message MPI_Message RawHandle PMPI_Message_fromint PMPI_Message_toint,
    Op MPI_Op RawHandle PMPI_Op_fromint PMPI_Op_toint,
    Request MPI_Request RawHandle PMPI_Request_fromint PMPI_Request_toint,
    Session MPI_Session RawHandle PMPI_Session_fromint PMPI_Session_toint,
    Win MPI_Win RawHandle PMPI_Win_fromint PMPI_Win_toint,
}

include!(concat!(env!("OUT_DIR"), "/imports.rs"));
