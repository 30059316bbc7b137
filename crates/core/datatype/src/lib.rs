//! What lies where in a user's memory, how to move it quickly, and how to reduce it.
//!
//! A [`Constructor`] holds a user's arguments. From it comes a [`TypeMap`], which knows bounds and basic
//! elements, and is compiled on commit into a layout, which knows only bytes. A [`Buffer`] lays that over
//! memory and reads or writes any range of the *packed stream*: the data's bytes in the type map's order,
//! without gaps, be they on the host or on a GPU. An [`Operation`] gives the [`Kernel`] that reduces a
//! predefined type. Packing and reducing also have a form for GPUs, which is generated as PTX.
//!
//! This crate never knows I/O, ABI constants, handles, names or attributes. Threads may share its type maps.

#![deny(unsafe_code)]

#[expect(unsafe_code)]
mod buffer;
mod constructor;
mod contents;
#[expect(unsafe_code)]
mod external32;
mod layout;
mod predefined;
#[expect(unsafe_code)]
mod ptx;
#[expect(unsafe_code)]
mod reduce;
mod section;
mod type_map;

pub use buffer::Buffer;
pub use constructor::{Constructor, Distribution, Order};
pub use contents::{Contents, Integer};
pub use external32::{external_size, pack_external, unpack_external};
pub use layout::Runs;
pub use predefined::{NumberKind, Predefined, TypeClass};
pub use reduce::{Kernel, Operation};
pub use section::{Builder, Section};
use tutti_sys::long_double;
pub use type_map::{Arrangement, Bound, MAX_DEPTH, TypeMap};
