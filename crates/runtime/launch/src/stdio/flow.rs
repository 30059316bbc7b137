//! Holding output back until there is room for it above. No I/O.
//!
//! Output shares each channel with heartbeats and failures. It goes up only against credit, so a slow reader
//! makes the ranks wait, but never a channel.

use std::collections::{HashMap, VecDeque};
use std::iter;

use crate::protocol::{HostId, Piece};

/// How many bytes one credit allows. An agent starts with two.
const CREDIT: usize = 128 << 10;

fn cost(piece: &Piece) -> usize {
    size_of::<Piece>() + piece.bytes.len()
}

/// What has been passed on for one sender, and not yet credited.
#[derive(Default)]
pub(crate) struct CreditCounter(usize);

impl CreditCounter {
    /// Adds a piece, and returns how many credits are now due.
    pub fn add(&mut self, piece: &Piece) -> usize {
        let total = self.0 + cost(piece);
        self.0 = total % CREDIT;
        total / CREDIT
    }
}

#[derive(Default)]
pub(crate) struct FlowControl {
    /// Each with the subagent that it came by, unless it is from this host.
    queue: VecDeque<(Option<HostId>, Piece)>,
    /// How many of those are from this host.
    own: usize,
    /// The bytes that have gone up, and have not been credited.
    uncredited: usize,
    counters: HashMap<HostId, CreditCounter>,
}

impl FlowControl {
    pub fn push(&mut self, subagent: Option<HostId>, piece: Piece) {
        self.own += usize::from(subagent.is_none());
        self.queue.push_back((subagent, piece));
    }

    /// The next piece if there is room for it, and its subagent once for each credit that this gives it.
    pub fn pop(&mut self) -> Option<(Piece, impl Iterator<Item = HostId> + use<>)> {
        let (subagent, piece) = self.queue.pop_front_if(|_| self.uncredited < 2 * CREDIT)?;
        self.uncredited += cost(&piece);
        self.own -= usize::from(subagent.is_none());
        let credits = subagent
            .map(|subagent| iter::repeat_n(subagent, self.counters.entry(subagent).or_default().add(&piece)));
        Some((piece, credits.into_iter().flatten()))
    }

    pub fn credit(&mut self) {
        self.uncredited = self.uncredited.saturating_sub(CREDIT);
    }

    /// Whether to read more from this host's ranks.
    pub fn wants_own(&self) -> bool {
        self.own == 0
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }
}
