//! The values of the MPI 5.0 standard ABI: its constants, its status, and the prefix code of its handles.
//!
//! Each constant is one row of the table that all ABIs share, and becomes both a Rust `const` and an item of
//! [`constants()`]. Handles are `u32` codes, special addresses are `usize`, and C's `int` is `i32`.
//!
//! This crate never knows functions, nor the objects behind the handles.

#![no_std]
#![forbid(unsafe_code)]

pub mod code;
mod table;

pub use table::*;

/// This ABI's place in the rows of the table.
const COLUMN: usize = 0;

/// The table has all of this ABI's names.
const EXTENSIONS: &[Section] = &[];

/// A handle as C holds it: a pointer that is never followed.
pub type RawHandle = usize;

/// `MPI_File`.
pub type RawFile = RawHandle;

/// The bits that are set in every handle made at run time.
pub const USER_HANDLE_BITS: u32 = 0;

/// A number that no other predefined handle of the same kind has.
#[inline(always)]
pub const fn predefined_slot(handle: u32) -> u8 {
    handle as u8
}

/// Fortran's integer for a handle.
#[inline(always)]
pub const fn fortran_integer(handle: u32) -> i32 {
    handle as i32
}

/// The handle for Fortran's integer, of the kind whose null handle is given.
#[inline(always)]
pub const fn from_fortran_integer(integer: i32, _null: u32) -> u32 {
    integer as u32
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

/// The library's part of a status. It is only aligned for `int`, so the length takes two words.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Internal([u32; 5]);

impl Internal {
    /// For a message of `len` bytes.
    #[inline(always)]
    pub const fn new(len: usize, cancelled: bool) -> Self {
        Self([len as u32, (len >> 32) as u32, cancelled as u32, 0, 0])
    }

    /// The message's length in bytes.
    pub const fn bytes(self) -> usize {
        (self.0[1] as usize) << 32 | self.0[0] as usize
    }

    /// Whether the operation was cancelled.
    pub const fn cancelled(self) -> bool {
        self.0[2] != 0
    }
}

/// One named value of the ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    /// Such as `MPI_INT`.
    pub name: &'static str,
    /// Its type in C, such as `MPI_Datatype`, `int` or `void*`.
    pub c_type: &'static str,
    /// Its value, or its address if it is a pointer.
    pub value: i64,
    /// The C, C++ or Fortran type that it describes, if it is such a datatype.
    pub stands_for: Option<&'static str>,
}

impl Constant {
    /// Whether it is a handle of the prefix [`code`]. Those of the tool information interface are not.
    pub fn is_handle(&self) -> bool {
        code::Kind::ALL.iter().any(|kind| kind.c_type() == self.c_type)
    }

    /// Whether it is a special address of data or of a function.
    pub fn is_pointer(&self) -> bool {
        self.c_type.ends_with('*')
    }
}

/// Constants that belong together.
#[derive(Clone, Copy, Debug)]
pub struct Section {
    /// What they are.
    pub title: &'static str,
    /// Its constants. A synonym follows the name that it repeats.
    pub constants: &'static [Constant],
}

/// Tutti's own handles, from the reserved codes. They are what `MPI_2REAL` and `MPI_2DOUBLE_PRECISION` stand for in
/// Fortran when a compiler's flag has widened those types, and no header names them.
pub const WIDE_PAIRS: &[Constant] = &[
    Constant { name: "MPIX_2REAL10", c_type: "MPI_Datatype", value: 0x236, stands_for: None },
    Constant { name: "MPIX_2REAL16", c_type: "MPI_Datatype", value: 0x237, stands_for: None },
];
