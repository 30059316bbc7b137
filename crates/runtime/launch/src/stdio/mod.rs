//! The ranks' standard streams.
//!
//! An agent reads its ranks' output in `sources`, which keeps `lines` whole. `flow` sends it up the tree, and the head's
//! `writer` puts it in `sinks`, whose names and prefixes are each a `pattern`. `input` goes the other way.

pub mod flow;
pub mod input;
pub mod lines;
pub mod pattern;
pub mod sinks;
pub mod sources;
pub mod writer;
