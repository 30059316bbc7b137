//! The bodies of the C functions, by topic. Each is named as its row in the API table, in lower case.

#![allow(clippy::too_many_arguments, reason = "the standard sets the signatures")]

mod abi_query;
mod attribute;
mod buffered;
mod collective;
mod comm;
mod datatype;
mod datatype_query;
mod dynamic;
mod environment;
mod errhandler;
mod error_code;
mod generalized;
mod group;
mod info;
mod memory;
mod name;
mod neighbor;
mod p2p;
mod pack;
mod partitioned;
mod probe;
mod reduce;
mod request;
mod session;
mod status;
mod topology;
mod world;

pub use abi_query::*;
pub use attribute::*;
pub use buffered::*;
pub use collective::*;
pub use comm::*;
pub use datatype::*;
pub use datatype_query::*;
pub use dynamic::*;
pub use environment::*;
pub use errhandler::*;
pub use error_code::*;
pub use generalized::*;
pub use group::*;
pub use info::*;
pub use memory::*;
pub use name::*;
pub use neighbor::*;
pub use p2p::*;
pub use pack::*;
pub use partitioned::*;
pub use probe::*;
pub use reduce::*;
pub use request::*;
pub use session::*;
pub use status::*;
pub use topology::*;
pub use world::*;
