//! The launcher and the bootstrap client together, through real processes.

mod command_line;
mod ending;
mod harness;
mod hosts;
mod identity;
#[path = "../../../../tests/src/skip.rs"]
mod skip;
mod spawn;
mod streams;
