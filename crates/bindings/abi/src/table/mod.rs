//! The constants of all ABIs, as rows of `NAME = [the standard ABI's value, MPICH's, Open MPI's]`.
//!
//! The crate of each ABI compiles this module. Its root says which `COLUMN` is its own, and lists the handles that
//! only it has in `EXTENSIONS`. Where Open MPI 5.0 lacks a name, Tutti gives it a number that is free there.

use crate::{Constant, Section};

/// The values in each row.
const COLUMNS: usize = 3;

/// Declares a module's constants, and lists them in its `SECTIONS`.
macro_rules! constants {
    ($($title:literal {
        $($c_type:literal as $type:ty { $($name:ident = $row:expr $(=> $stands_for:literal)?,)+ })+
    })+) => {
        $($($(
            #[doc = concat!($title, ": a C `", $c_type, "`", $(" that stands for `", $stands_for, "`",)? ".")]
            pub const $name: $type = {
                let row: [$type; super::COLUMNS] = $row;
                row[crate::COLUMN]
            };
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

mod errors;
pub(crate) mod handles;
mod integers;
mod pointers;
mod tools;

pub use errors::*;
pub use handles::*;
pub use integers::*;
pub use pointers::*;
pub use tools::*;

/// Every constant, under headings.
pub fn sections() -> impl Iterator<Item = &'static Section> {
    let others = [integers::SECTIONS, errors::SECTIONS, pointers::SECTIONS, tools::SECTIONS];
    [handles::SECTIONS, crate::EXTENSIONS].into_iter().chain(others).flatten()
}

/// Every constant.
pub fn constants() -> impl Iterator<Item = &'static Constant> {
    sections().flat_map(|section| section.constants)
}
