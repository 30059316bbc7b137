//! What a completed operation reports.

use tutti_engine::{Arrival, Envelope, Outcome};
use tutti_error::Error;

/// A status's source or tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// A rank or a tag, or whatever a generalized request has put there.
    Value(i32),
    /// `MPI_ANY_SOURCE` or `MPI_ANY_TAG`
    Any,
    /// `MPI_PROC_NULL`
    ProcNull,
}

/// A status, and the operation's error if it failed.
#[derive(Clone, Debug)]
pub struct Status {
    /// The sender's rank.
    pub source: Field,
    /// The message's tag.
    pub tag: Field,
    /// The packed bytes that were received, read or written.
    pub len: usize,
    /// Whether the operation was cancelled.
    pub cancelled: bool,
    /// What went wrong.
    pub error: Option<Error>,
}

impl Status {
    /// The standard's empty status.
    pub const EMPTY: Self =
        Self { source: Field::Any, tag: Field::Any, len: 0, cancelled: false, error: None };

    /// What a receive from `MPI_PROC_NULL` reports.
    pub const PROC_NULL: Self =
        Self { source: Field::ProcNull, tag: Field::Any, len: 0, cancelled: false, error: None };

    /// Of a receive.
    #[inline]
    pub fn received(outcome: Outcome) -> Self {
        let Outcome { source, tag, len, cancelled, error } = outcome;
        if cancelled {
            return Self { cancelled, ..Self::EMPTY };
        }
        Self { source: Field::Value(source as i32), tag: Field::Value(tag as i32), len, cancelled, error }
    }

    /// Of a send or a collective.
    #[inline]
    pub fn ended(outcome: Outcome) -> Self {
        Self { cancelled: outcome.cancelled, error: outcome.error, ..Self::EMPTY }
    }

    /// Of a probe.
    pub(crate) fn probed(arrival: &Arrival) -> Self {
        let Envelope { source, tag, .. } = arrival.envelope();
        Self::received(Outcome { source, tag, len: arrival.size(), ..Outcome::default() })
    }
}
