//! MPI's collective algorithms, each a pure function from a [`Shape`] and a [`Collective`] to this rank's
//! [`Plan`]. `docs/collectives.md` lists the algorithms.
//!
//! This crate never knows about I/O, datatypes or addresses: only ranks, and lengths in packed bytes.

#![forbid(unsafe_code)]

mod collective;
mod step;

pub use collective::{Collective, Neighbors, Reduction, Root, Shape};
pub use step::{Area, Party, Plan, Span, Step};
