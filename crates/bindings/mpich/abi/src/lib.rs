//! The values of MPICH's ABI, which Intel MPI, MVAPICH and Cray MPICH share.
//!
//! It has the same items as [`tutti_abi`], so that one source can be compiled against either.
//!
//! This crate never knows functions, nor the objects behind the handles.

#![no_std]
#![forbid(unsafe_code)]

#[path = "../../../abi/src/table/mod.rs"]
mod table;

pub use table::*;
pub use tutti_abi::{Constant, Section, fortran_integer, from_fortran_integer};

/// This ABI's place in the rows of the table.
const COLUMN: usize = 1;

/// The handles that the standard ABI lacks.
const EXTENSIONS: &[Section] = &[
    Section {
        title: "MPICH's own datatypes, which mpi4py uses",
        constants: &[
            datatype("MPIX_C_FLOAT16", 0x4c00_0246, Some("_Float16")),
            datatype("MPIX_BFLOAT16", 0x4c00_024c, Some("__bf16")),
        ],
    },
    Section {
        title: "The markers of bounds, which MPI 3.0 removed",
        constants: &[datatype("MPI_LB", 0x4c00_0010, None), datatype("MPI_UB", 0x4c00_0011, None)],
    },
];

const fn datatype(name: &'static str, value: i64, stands_for: Option<&'static str>) -> Constant {
    Constant { name, c_type: "MPI_Datatype", value, stands_for }
}

/// A handle as C holds it: an `int`, the same one as Fortran's.
pub type RawHandle = u32;

/// `MPI_File`, which alone is a pointer.
pub type RawFile = usize;

/// The bits that are set in every handle made at run time. No predefined handle or key has both.
pub const USER_HANDLE_BITS: u32 = 0b11 << 30;

/// A number that no other predefined handle of the same kind has.
#[inline(always)]
pub const fn predefined_slot(handle: u32) -> u8 {
    // The pair datatypes count from 0 again, under another top byte.
    (handle ^ handle >> 24) as u8
}

/// `MPI_Status`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The library's own.
    pub internal: Internal,
    /// `MPI_SOURCE`.
    pub source: i32,
    /// `MPI_TAG`.
    pub tag: i32,
    /// `MPI_ERROR`.
    pub error: i32,
}

/// The library's part of a status: the low word of the length, then the rest above the bit for a cancellation.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Internal([u32; 2]);

impl Internal {
    /// For a message of `len` bytes, which is below 2⁶³.
    #[inline(always)]
    pub const fn new(len: usize, cancelled: bool) -> Self {
        Self([len as u32, ((len >> 32) as u32) << 1 | cancelled as u32])
    }

    /// The message's length in bytes.
    pub const fn bytes(self) -> usize {
        (self.0[1] as usize >> 1) << 32 | self.0[0] as usize
    }

    /// Whether the operation was cancelled.
    pub const fn cancelled(self) -> bool {
        self.0[1] & 1 != 0
    }
}

/// MPICH's `mpif.h` has the same handles under all of a compiler's flags.
pub const WIDE_PAIRS: &[Constant] = &[];
