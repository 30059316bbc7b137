//! How processes of different jobs find each other: [`Port`]s, connections through them, and published names.
//!
//! Only a process that knows a port's name gets a connection, and only a process of the same user gets a
//! published value. Every call here simply blocks, and may be made from any thread.
//!
//! This module never knows communicators, the engine, or what the words on a connection mean.

mod connection;
mod join;
mod listener;
mod name;
mod service;

use std::io;
use std::time::{Duration, Instant};

pub use connection::PortConnection;
pub use join::join;
pub use listener::Port;
pub use name::PortName;
pub use service::Service;
use tutti_sys::poll::{self, PollFd};

/// When a timeout that starts now ends, if ever.
fn deadline(timeout: impl Into<Option<Duration>>) -> Option<Instant> {
    Instant::now().checked_add(timeout.into()?)
}

/// Waits until one of the sockets is ready, and fails at the deadline.
fn wait(sockets: &mut [PollFd], deadline: Option<Instant>) -> io::Result<()> {
    if poll::wait(sockets, deadline)? { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) }
}
