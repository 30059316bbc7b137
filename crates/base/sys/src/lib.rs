//! The calls to the operating system, and what differs between processors.
//!
//! This crate never knows MPI.

pub mod c_streams;
pub mod cpu;
pub mod crash;
pub mod dynamic;
mod host;
pub mod limits;
pub mod poll;
pub mod process;
pub mod signal;
pub mod socket;
mod stdio;
pub mod thread;
mod time;

pub use host::{host, machine};
pub use stdio::StdioGuard;
pub use time::monotonic_time;
