//! What ranks and launchers agree on: PMI-1's lines of `key=value` fields, the variables
//! that give a rank its identity, and the description of a job to start.
//!
//! Tutti has additions that only its own launcher knows: a `message` field in `abort`, a one-line `spawn`
//! command whose arguments may hold any bytes, `post` for a put that needs no fence, `share` for a host's memory,
//! `journal` for the tools, `question` and `answer` for deadlock probes, and in a fault-tolerant launch `deaths` for the
//! log of those and `expel` to end some ranks alone.
//!
//! This crate does no I/O.

#![forbid(unsafe_code)]

pub mod flush;
mod launch;
pub mod mapping;
mod message;
pub mod open_mpi;
pub mod rejoin;
mod size_check;
pub mod variable;

pub use launch::{Host, Launch, Program};
pub use message::{Decoder, Message, escape, unescape, unescape_text};
pub use size_check::{MAX_WORDS, SizeCheck};

/// The longest line in bytes. It has room for Linux's usual 2 MiB of arguments, all escaped.
pub const MAX_LINE: usize = 8 << 20;

/// The most fields in one message.
pub const MAX_FIELDS: usize = 1 << 18;

/// The most bytes in a published name or its port, before they are escaped.
pub const MAX_NAME: usize = 1024;

/// The most ranks in one job.
pub const MAX_RANKS: u32 = 1 << 20;

/// The process exit status for an abort with this code. Only code 0 looks like success.
pub fn exit_status(code: i32) -> u8 {
    match code as u8 {
        0 if code != 0 => 1,
        low_byte => low_byte,
    }
}
