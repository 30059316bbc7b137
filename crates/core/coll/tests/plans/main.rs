//! Checks plans with no I/O, by running all ranks' steps on symbolic data.

mod cost;
mod hosts;
mod machine;
mod memory;
mod model;
mod neighbors;
mod results;
mod slots;
