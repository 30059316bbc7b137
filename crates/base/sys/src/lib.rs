//! The calls to the operating system, and what differs between processors.
//!
//! This crate never knows MPI.

pub mod c_streams;
mod checked_copy;
pub mod cpu;
pub mod crash;
pub mod dynamic;
pub mod fd;
pub mod file;
pub mod futex;
mod host;
pub mod limits;
mod load_watch;
pub mod long_double;
pub mod memory;
pub mod named_thread;
pub mod poll;
pub mod process;
mod random;
pub mod sanitizers;
pub mod signal;
pub mod socket;
pub mod stack;
mod stdio;
pub mod thread;
mod time;
pub mod trace;
pub mod watchpoint;

pub use checked_copy::checked_copy;
pub use host::{host, machine};
pub use load_watch::LoadWatch;
pub use random::random;
pub use stdio::{StdioGuard, duplicate_fd};
pub use time::{
    local_time, monotonic_resolution, monotonic_time, process_cpu_time, real_sleep, real_time,
    thread_cpu_time, thread_sleeps,
};
