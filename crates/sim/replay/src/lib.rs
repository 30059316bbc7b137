//! SimGrid's time-independent traces, which `docs/replay.md` describes.
//!
//! | Module | Does |
//! |---|---|
//! | `record` | Writes a trace from the ranks' journals |
//! | `trace` | Reads one into a list of actions for each rank |
//! | `play` | Makes those actions' requests of the simulator's model, as the ranks' processes would |
//!
//! This crate never knows how long a transfer takes, nor which messages a collective needs.

#![forbid(unsafe_code)]

mod notes;
mod play;
mod record;
mod trace;

pub use notes::Notes;
pub use play::play;
pub use record::{Recorder, TraceFiles};
pub use trace::Trace;
