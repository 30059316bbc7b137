//! How a rank finds its job: who it is, a key-value store to meet the others in, and how it ends the job.
//!
//! A rank uses PMI-1 or PMIx, whichever its launcher serves. With no launcher it is a job of one rank.
//! This crate never knows MPI's messages, nor what the values in the store mean. It needs `tutti_launch` only to spawn
//! without `mpiexec`.

#![deny(unsafe_code)]

#[expect(unsafe_code)]
mod abort;
mod connection;
mod deaths;
mod descendants;
mod environment;
mod exit;
#[expect(unsafe_code)]
mod flush;
#[expect(unsafe_code)]
pub mod flusher;
#[expect(unsafe_code)]
mod identity;
mod job;
mod native;
mod other_mpi;
#[expect(unsafe_code)]
mod pmix;
mod rejoin;
mod store;
mod unjoinable;
mod watch;

pub use abort::{abort, print_error};
pub use deaths::{Deaths, deaths};
pub use environment::{MEMORY_KINDS, environment};
pub use exit::end_alone;
pub use flush::{buffer_by_lines, flush_output};
pub use job::{Fence, Job};
pub use other_mpi::refuse_second_abi;
pub use tutti_launch::{Fate, RankId};
