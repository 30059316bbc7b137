//! How processes of different jobs find each other: [`Port`]s, the [`Line`]s through them, and published names.
//!
//! Only a process that knows a port's name gets a line, and only a process of the same user gets a
//! published value. Every call here simply blocks, and may be made from any thread.
//!
//! This module never knows communicators, the engine, or what the words on a line mean.

mod join;
mod line;
mod listener;
mod name;
mod service;
mod socket;

pub use join::join;
pub use line::Line;
pub use listener::Port;
pub use name::PortName;
pub use service::Service;
