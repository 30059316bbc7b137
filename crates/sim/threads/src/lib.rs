//! The virtual time of a simulated rank's threads, which share the rank's simulated cores.
//!
//! Threads run freely, each with a clock that its CPU time moves. But a thread does nothing that another could notice,
//! such as taking a lock, until all others have reached its time or wait. So events come in the order that they would
//! have on the simulated host, however few cores this machine has.
//!
//! The C library's own locks and waits still do the work. They are only announced here, so a wrong guess about who
//! wakes costs accuracy and never a result. `watchdog` finds the threads that wait or spin unannounced.
//!
//! The preloaded library holds a process's one instance, and the rank reaches it through a [`Timekeeper`].
//! This crate never knows MPI, nor the C library's functions.

#![deny(unsafe_code)]

mod life;
mod schedule;
mod stopwatch;
mod team;
mod timekeeper;
#[expect(unsafe_code)]
mod turn;
mod wait;
mod watchdog;

pub use life::{NewThread, end_thread, has_threads, interrupt};
pub use schedule::NO_KEY;
pub use team::{
    dismiss, fork_team, join_team, leave_barrier, offer_tasks, reach_barrier, run_task, start_member,
};
pub use timekeeper::{Entry, Setup, TIMEKEEPER, TIMEKEEPER_SYMBOL, Timekeeper, monotonic};
pub use turn::{is_foreign, reset_after_fork};
pub use wait::{Awaited, await_turn, release, sleep, wait, wait_outside};
