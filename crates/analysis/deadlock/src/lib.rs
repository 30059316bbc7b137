//! Detecting a deadlock from the ranks' answers, and describing it.
//!
//! A rank that has waited for a while answers [`Probe`]s. The [`Detector`] takes a [`Summary`] from every rank, round
//! after round. Only when a report is due does each give a [`Snapshot`] of what it waits for, and those make a
//! [`Report`], which prints as text and serializes as JSON.
//!
//! This crate never knows processes, sockets or clocks, nor how a rank finds its answers.

#![forbid(unsafe_code)]

mod detector;
mod failure;
mod grouping;
mod report;
mod snapshot;
mod text;

pub use detector::{Detector, Exemption, Step, Summary, weight};
pub use failure::Failure;
pub use report::{JobSnapshot, RankEntry, RankState, Report, ReportKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use snapshot::{Kind, Label, Message, Need, Object, Snapshot, Span, Wait};

/// The exit status of a job that is ended.
pub const EXIT_STATUS: u8 = 1;

/// What the launcher asks a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Probe {
    /// Its summary, for this round. The first time, a rank sends it unasked, in no round.
    Summary(Option<u64>),
    /// Its snapshot.
    Snapshot,
    /// Its snapshot, after which it will be killed.
    FinalSnapshot,
    /// Its lines of Python, which it tells whether it waits or not. The question goes by a signal.
    Script,
    /// Its compiled stack, which its agent reads without asking.
    Stack,
}

/// A rank's answer to a [`Probe`], or its last words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Answer {
    Summary(Summary),
    Snapshot(Box<Snapshot>),
    Script(Vec<tutti_site::Place>),
    Failure(Failure),
}

/// The bytes in which any of these travels.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::new()).expect("every value has a known length")
}

/// The inverse of [`encode`].
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
