//! The one description of each command's options. Its parser, `--help`, man page and shell completions all
//! come from here.
//!
//! This crate never knows what an option does.

#![forbid(unsafe_code)]

pub mod mpiexec;
pub mod tutti;

/// The width of `--help`, unless the terminal is narrower.
const HELP_WIDTH: usize = 110;
