//! The values of Open MPI's ABI, which are the same in its versions 4.1 and 5.0.
//!
//! It has the same items as [`tutti_abi`], so that one source can be compiled against either.
//!
//! This crate never knows functions, nor the objects behind the handles.

#![no_std]
#![forbid(unsafe_code)]

#[path = "../../../abi/src/table/mod.rs"]
mod table;

pub use table::*;
pub use tutti_abi::{Constant, Section};

/// This ABI's place in the rows of the table.
const COLUMN: usize = 2;

macro_rules! extensions {
    ($($title:literal { $c_type:literal as $type:ty { $($name:ident = $value:literal,)+ } })+) => {
        $($(
            #[doc = concat!($title, ".")]
            pub const $name: $type = $value;
        )+)+

        /// The names that the standard ABI lacks.
        const EXTENSIONS: &[Section] = &[$(Section {
            title: $title,
            constants: &[$(
                Constant { name: stringify!($name), c_type: $c_type, value: $value, stands_for: None },
            )+],
        },)+];
    };
}

extensions! {
    "Open MPI's own datatypes" {
        "MPI_Datatype" as u32 {
            MPI_2COMPLEX = 0xb1a,
            MPI_2DOUBLE_COMPLEX = 0xb1b,
            MPIX_C_FLOAT16 = 0xb4a,
            MPIX_C_SHORT_FLOAT_COMPLEX = 0xb4b,
            MPIX_CXX_SHORT_FLOAT_COMPLEX = 0xb4c,
        }
    }
    "The markers of bounds, which MPI 3.0 removed" {
        "MPI_Datatype" as u32 {
            MPI_UB = 0xb03,
            MPI_LB = 0xb04,
        }
    }
}

/// The `OMPI_COMM_TYPE_` constants up to `HOST`, and the hardware that each splits by. A board is taken for a host.
pub const SPLIT_LEVELS: [(i32, &str); 9] = [
    (1, "hwthread"),
    (2, "core"),
    (3, "l1cache"),
    (4, "l2cache"),
    (5, "l3cache"),
    (6, "socket"),
    (7, "numanode"),
    (8, "machine"),
    (9, "machine"),
];

/// A handle as C holds it: a pointer, which for a predefined handle is to an object of the library.
pub type RawHandle = usize;

/// `MPI_File`.
pub type RawFile = RawHandle;

/// The bits that are set in every handle made at run time.
pub const USER_HANDLE_BITS: u32 = 0;

/// Every predefined handle is below this.
pub const PREDEFINED_END: u32 = 0x1000;

/// A number that no other predefined handle of the same kind has.
#[inline(always)]
pub const fn predefined_slot(handle: u32) -> u8 {
    handle as u8
}

/// Fortran's integer for a handle. It counts the predefined ones of each kind from 0, so what is no handle is -1.
#[inline(always)]
pub const fn fortran_integer(handle: u32) -> i32 {
    match handle {
        0 => -1,
        1..PREDEFINED_END => predefined_slot(handle) as i32,
        _ => handle as i32,
    }
}

/// The handle for Fortran's integer, of the kind whose null handle is given.
#[inline(always)]
pub const fn from_fortran_integer(integer: i32, null: u32) -> u32 {
    match integer {
        0..=0xff => null & !0xff | integer as u32,
        _ => integer as u32,
    }
}

/// `MPI_Status`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// `MPI_SOURCE`.
    pub source: i32,
    /// `MPI_TAG`.
    pub tag: i32,
    /// `MPI_ERROR`.
    pub error: i32,
    /// The library's own.
    pub internal: Internal,
}

/// The library's part of a status. Fortran's is only aligned for `int`.
#[repr(C, packed(4))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Internal {
    cancelled: i32,
    len: usize,
}

impl Internal {
    /// For a message of `len` bytes.
    #[inline(always)]
    pub const fn new(len: usize, cancelled: bool) -> Self {
        Self { cancelled: cancelled as i32, len }
    }

    /// The message's length in bytes.
    pub const fn bytes(self) -> usize {
        self.len
    }

    /// Whether the operation was cancelled.
    pub const fn cancelled(self) -> bool {
        self.cancelled != 0
    }
}

/// Open MPI's `mpif.h` has the same handles under all of a compiler's flags.
pub const WIDE_PAIRS: &[Constant] = &[];
