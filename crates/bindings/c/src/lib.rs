//! The C interface: from C's arguments to objects, and from errors to error handlers.
//!
//! Each export is generated from the API table. It [enters](call::enter) the library, decodes its arguments
//! into the types that its body in [`calls`] asks for, and calls that body. All pointer conversions are in
//! [`args`]. Whatever depends on the ABI comes from the crate named `abi`, so the same source serves another.
//!
//! This crate never knows a protocol.

mod args;
mod c;
mod call;
mod calls;
mod fast_path;
mod handle;
mod mpi;
mod names;
mod staged;
mod table;
mod watch;

pub use call::{Routine, refuse};

#[allow(non_snake_case, missing_docs, unused_unsafe, clippy::all, clippy::undocumented_unsafe_blocks)]
mod exports {
    use tutti_error::Class;

    use crate::args::{self, Argument, Check, Form, decode};
    use crate::call::{Routine, enter, enter_tool};
    use crate::mpi::Mpi;
    use crate::watch::{self, Word};
    use crate::{c, calls, fast_path};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}

const _: () = assert!(usize::BITS == 64, "addresses, counts and offsets are all taken to be 64 bits wide");
