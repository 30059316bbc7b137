//! The ranks' standard streams.
//!
//! An agent reads its ranks' output in `sources`, which keeps `lines` whole. `flow` sends it up the tree, and the head's
//! `writer` puts it on its own streams. `input` goes the other way, to a rank 0 on another host.

pub mod flow;
pub mod input;
pub mod lines;
pub mod sources;
pub mod writer;
