//! How a rank finds its job: who it is, a key-value store to meet the others in, and the way out.
//!
//! A rank speaks PMI-1 or PMIx to whichever launcher started it. With no launcher it is a job of one rank.
//! This crate never knows MPI's messages, nor what the values in the store mean.

#![deny(unsafe_code)]

#[expect(unsafe_code)]
mod abort;
mod connection;
#[expect(unsafe_code)]
mod descendants;
mod environment;
#[expect(unsafe_code)]
mod exit;
#[expect(unsafe_code)]
mod flush;
#[expect(unsafe_code)]
pub mod flusher;
#[expect(unsafe_code)]
mod identity;
mod job;
#[expect(unsafe_code)]
mod lifeline;
mod names;
mod nodes;
#[expect(unsafe_code)]
mod pmix;
#[expect(unsafe_code)]
mod rivals;
mod store;
mod unjoinable;

pub use abort::{abort, say};
pub use environment::{MEMORY_KINDS, environment};
pub use exit::end_alone;
pub use flush::{buffer_by_lines, flush_output};
pub use job::{Fence, Job};
pub use rivals::refuse_second_abi;
pub use tutti_launch::{hints, hosts, limits, locate};
pub use tutti_pmi::{Host, Program, Tally};
