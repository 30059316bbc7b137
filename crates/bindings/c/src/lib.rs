//! The C interface: from C's arguments to objects, and from errors to error handlers.
//!
//! Each export is generated from the API table. It tries its [`fast_path`], if it has one. Otherwise it
//! [enters](entry::enter) the library, decodes its arguments into the types that its body in [`calls`] asks for, and
//! calls that body.
//!
//! | Module | Holds |
//! |---|---|
//! | [`entry`] | Taking the lock, and raising errors |
//! | [`parallel`] | The calls that threads make without it |
//! | [`args`] | The checks of arguments, and all conversions of pointers |
//! | [`handle`], [`table`] | From handles to objects |
//! | [`state`] | The one global value, which has those tables |
//! | [`recorder`] | What `--check`, `--profile` and `--trace` add around a call |
//!
//! Whatever depends on the ABI comes from the crate named `abi`, so the same source serves another.
//!
//! This crate never knows a protocol.

mod args;
mod c_types;
mod calls;
mod deadlock;
mod entry;
mod extra_state;
mod fast_path;
mod gpu_query;
mod handle;
#[cfg(any(mpich, openmpi))]
mod makers;
#[cfg(mpich)]
mod mpich;
#[cfg(openmpi)]
mod openmpi;
mod parallel;
mod published;
mod recorder;
mod staged;
mod state;
mod status_ignore;
mod table;

#[allow(non_snake_case, missing_docs, unused_unsafe, clippy::all, clippy::undocumented_unsafe_blocks)]
mod exports {
    use tutti_error::Class;

    use crate::args::{self, Argument, Check, Form, decode};
    use crate::entry::{Routine, enter, enter_tool};
    use crate::extra_state::destroy_after;
    use crate::recorder::{self, Word};
    use crate::state::Mpi;
    use crate::{c_types as c, calls, fast_path, parallel};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}

const _: () = assert!(usize::BITS == 64, "addresses, counts and offsets are all taken to be 64 bits wide");
