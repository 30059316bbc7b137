//! Fortran's interfaces: from what gfortran passes to what the C functions take, and back.
//!
//! Each export is generated from the API table. It passes every argument through a function of [`convert`], as
//! `forms.txt` in `tutti-codegen` says, and calls one C function. Whatever depends on the ABI comes from the crate
//! named `abi`, so the same source serves another.
//!
//! This crate never knows anything below the C functions. It works on another maker's library too, but for what
//! needs an [`extension`].

// The other makers' modules have no `BIND(C)` routines, and Open MPI's pass no descriptors at all.
#![cfg_attr(not(standard), allow(dead_code, unused_imports))]

mod bounds;
mod c;
mod convert;
mod descriptor;
mod extension;
mod fortran_only;
#[cfg(not(standard))]
mod makers;
mod reference;
mod section;
mod section_type;
mod sentinels;
mod status_ignore;

#[allow(non_snake_case, non_upper_case_globals, missing_docs, unsafe_op_in_unsafe_fn, clippy::all)]
mod exports {
    use crate::c::{Comm, Datatype, File, Session, Win};
    use crate::convert::{Argument, Characters, Procedure, report};
    use crate::descriptor::{CDescriptor, Descriptor};
    use crate::reference::Ref;
    use crate::{bounds, c, convert, extension, fortran_only, section_type};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
