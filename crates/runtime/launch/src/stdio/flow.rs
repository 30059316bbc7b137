//! Holding output back until there is room for it above. No I/O.
//!
//! Output shares each link with heartbeats and failures. It goes up only against credit, so a slow reader
//! makes the ranks wait, but never a link.

use std::collections::{HashMap, VecDeque};
use std::iter;

use crate::protocol::{HostId, Piece};

/// What one credit pays for. An agent starts with two.
const CREDIT: usize = 128 << 10;

fn cost(piece: &Piece) -> usize {
    size_of::<Piece>() + piece.tag.as_ref().map_or(0, String::len) + piece.bytes.len()
}

/// What has been passed on for one sender, and not yet credited.
#[derive(Default)]
pub(crate) struct Debt(usize);

impl Debt {
    /// Adds a piece, and returns how many credits are now due.
    pub fn add(&mut self, piece: &Piece) -> usize {
        let total = self.0 + cost(piece);
        self.0 = total % CREDIT;
        total / CREDIT
    }
}

#[derive(Default)]
pub(crate) struct Flow {
    /// Each with the branch that it came by, unless it is from this host.
    queue: VecDeque<(Option<HostId>, Piece)>,
    own: usize,
    unpaid: usize,
    debts: HashMap<HostId, Debt>,
}

impl Flow {
    pub fn push(&mut self, branch: Option<HostId>, piece: Piece) {
        self.own += usize::from(branch.is_none());
        self.queue.push_back((branch, piece));
    }

    /// The next piece if there is room for it, and its branch once for each credit that this earns it.
    pub fn pop(&mut self) -> Option<(Piece, impl Iterator<Item = HostId> + use<>)> {
        let (branch, piece) = self.queue.pop_front_if(|_| self.unpaid < 2 * CREDIT)?;
        self.unpaid += cost(&piece);
        self.own -= usize::from(branch.is_none());
        let credits =
            branch.map(|branch| iter::repeat_n(branch, self.debts.entry(branch).or_default().add(&piece)));
        Some((piece, credits.into_iter().flatten()))
    }

    pub fn credit(&mut self) {
        self.unpaid = self.unpaid.saturating_sub(CREDIT);
    }

    /// Whether to read more from this host's ranks.
    pub fn wants_own(&self) -> bool {
        self.own == 0
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }
}
