//! Where a job's time goes: the tools behind `mpiexec --profile`, `--trace` and `--report FILE.html`.
//!
//! | Module | Makes | From |
//! |---|---|---|
//! | `profile` | The [`Profile`], which `table` prints | Each process's totals, and the next |
//! | `waits` | How long each call waits for a late rank | Messages and collectives |
//! | `tracer` | Calls and arrows, which it hands to the next two | Records and messages |
//! | `chrome` | The file of a [`Trace`], as they come | Calls and arrows |
//! | `timeline` | A [`Timeline`] of bounded size, from `head_and_tail` and `shares` | Calls and arrows |
//! | `traffic` | The [`Traffic`] between ranks | Messages, accesses and collectives |
//! | `page` | The [`Page`], whose script draws all that | The report's sections |
//!
//! No tool's memory grows with the length of a job. Times are in nanoseconds, unless a name says otherwise.
//!
//! This crate never knows how journals reach it, or what the command line says.

#![forbid(unsafe_code)]

mod category;
mod chrome;
mod head_and_tail;
mod page;
mod profile;
mod shares;
mod spread;
mod table;
mod timeline;
mod tracer;
mod traffic;
mod waits;

pub use chrome::Trace;
pub use page::{Drawings, Page};
pub use profile::{Profile, Profiler};
pub use timeline::Timeline;
pub use tracer::Tracer;
pub use traffic::{Traffic, TrafficCounter};
