//! The calls to the operating system, and what differs between processors.
//!
//! This crate never knows MPI.

pub mod cpu;
mod host;
pub mod poll;
pub mod socket;
mod stdio;
pub mod thread;
mod time;

pub use host::{host, machine};
pub use stdio::StdioGuard;
pub use time::monotonic_time;
