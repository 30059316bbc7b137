//! The launcher and the bootstrap client together, through real processes.

mod command_line;
mod deaths;
mod ending;
mod harness;
mod hosts;
mod identity;
mod peers;
mod placement;
mod spawn;
mod streams;
