//! Telling a deadlock from what the ranks say, and describing it.
//!
//! A rank that has waited for a while answers [`Question`]s. The [`Judge`] takes a [`Pulse`] from every rank, round
//! after round. Only when a report is due does each give a [`Statement`] of what it waits for, and those make a
//! [`Report`], which prints as text and serializes as JSON.
//!
//! This crate never knows processes, sockets or clocks, nor how a rank finds out what it says.

#![forbid(unsafe_code)]

mod grouping;
mod judge;
mod report;
mod statement;
mod text;

pub use judge::{Doubt, Judge, Pulse, Step, weight};
pub use report::{Evidence, Occasion, Report, Standing, Witness};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use statement::{Kind, Label, Message, Need, Object, Span, Statement, Wait};

/// The exit status of a job that is ended.
pub const EXIT_STATUS: u8 = 1;

/// What a rank is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    /// Its pulse, for this round. The first time, a rank asks itself, in no round.
    Pulse(Option<u64>),
    /// Its statement.
    Statement,
    /// Its statement, after which it will be killed.
    LastWords,
}

/// What a rank says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Answer {
    Pulse(Pulse),
    Statement(Box<Statement>),
}

/// The bytes in which any of these travels.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::new()).expect("every value has a known length")
}

/// The inverse of [`encode`].
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
