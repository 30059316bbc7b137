//! The values of the MPI 5.0 standard ABI: its constants, its status, and the prefix code of its handles.
//!
//! Each constant is written once and becomes both a Rust `const` and a row of [`constants()`]. Handles are
//! `u32` codes, special addresses are `usize`, and C's `int` is `i32`.
//!
//! This crate never knows functions, nor the objects behind the handles.

#![no_std]
#![forbid(unsafe_code)]

/// Declares a module's constants, and lists them in its `SECTIONS`.
macro_rules! constants {
    ($($title:literal {
        $($c_type:literal as $type:ty { $($name:ident = $value:expr $(=> $stands_for:literal)?,)+ })+
    })+) => {
        $($($(
            #[doc = concat!($title, ": a C `", $c_type, "`", $(" that stands for `", $stands_for, "`",)? ".")]
            pub const $name: $type = $value;
        )+)+)+

        pub(crate) const SECTIONS: &[crate::Section] = &[$(crate::Section {
            title: $title,
            constants: &[$($(crate::Constant {
                name: stringify!($name),
                c_type: $c_type,
                value: $name as i64,
                stands_for: [$(Some($stands_for),)? None][0],
            },)+)+],
        },)+];
    };
}

pub mod code;
mod errors;
mod handles;
mod integers;
mod pointers;
mod tools;

pub use errors::*;
pub use handles::*;
pub use integers::*;
pub use pointers::*;
pub use tools::*;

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
    /// The library's own. It is only aligned for `int`, so wider values take two slots.
    pub internal: [i32; 5],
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

/// Every constant, under headings.
pub fn sections() -> impl Iterator<Item = &'static Section> {
    [handles::SECTIONS, integers::SECTIONS, errors::SECTIONS, pointers::SECTIONS, tools::SECTIONS]
        .into_iter()
        .flatten()
}

/// Every constant.
pub fn constants() -> impl Iterator<Item = &'static Constant> {
    sections().flat_map(|section| section.constants)
}
