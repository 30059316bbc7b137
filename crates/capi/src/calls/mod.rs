//! The bodies of the C functions, by topic. Each is named as its row in the API table, in lower case.

#![allow(clippy::too_many_arguments, reason = "the standard sets the signatures")]

mod collective;
mod comm;
mod p2p;
mod probe;
mod reduce;
mod request;
mod world;

pub use collective::*;
pub use comm::*;
pub use p2p::*;
pub use probe::*;
pub use reduce::*;
pub use request::*;
pub use world::*;
