//! Direct exchanges, in which every rank sends every peer its block itself.
//!
//! Both ends start a message in the same turn, and all ranks take the turns in order. The earliest unfinished
//! message has therefore always been started at both ends, so each rank may choose for itself when to wait.

use crate::builder::Builder;
use crate::{Span, tuning};

/// Sends `outgoing(peer)` to each peer, and receives `incoming(peer)` from it.
pub(crate) fn exchange(b: &mut Builder, outgoing: impl Fn(u32) -> Span, incoming: impl Fn(u32) -> Span) {
    let turns = b.size.max(b.peers());
    let mut throttle = Throttle::default();
    // Turn 0 is the rank's own block. It comes last so that no peer waits for the copy.
    for turn in (1..turns).chain([0]) {
        let (to, from) = ((b.rank + turn) % turns, (b.rank + turns - turn) % turns);
        if b.is_me(to) {
            b.copy(outgoing(to), incoming(from));
            continue;
        }
        let sent = (to < b.peers()).then(|| outgoing(to));
        let received = (from < b.peers()).then(|| incoming(from));
        throttle
            .admit(b, [sent, received].iter().flatten().fold(0, |sum, span| span.len.saturating_add(sum)));
        if let Some(data) = sent {
            b.send(b.peer(to), data);
        }
        if let Some(data) = received {
            b.receive(b.peer(from), data);
        }
    }
    b.wait();
}

/// Replaces `block(peer)` with the block that each peer has for this rank, a piece at a time.
pub(crate) fn swap(b: &mut Builder, block: impl Fn(u32) -> Span) {
    let mut throttle = Throttle::default();
    for turn in 0..b.size {
        let peer = (turn + b.size - b.rank) % b.size;
        if peer == b.rank {
            continue;
        }
        let block = block(peer);
        let most = tuning::swap_piece(block.len);
        for start in (0..block.len).step_by(most) {
            let piece = block.part(start..start + most.min(block.len - start));
            throttle.admit(b, 2 * piece.len);
            let old = b.temporary(piece.len);
            b.copy(piece, old);
            b.send(b.peer(peer), old);
            b.receive(b.peer(peer), piece);
        }
    }
    b.wait();
}

/// Bounds what is in flight.
#[derive(Default)]
struct Throttle {
    turns: usize,
    bytes: usize,
}

impl Throttle {
    /// Makes room for a turn that moves `bytes`.
    fn admit(&mut self, b: &mut Builder, bytes: usize) {
        if bytes == 0 {
            return;
        }
        if self.turns == tuning::SENDS_IN_FLIGHT || self.bytes.saturating_add(bytes) > tuning::BYTES_IN_FLIGHT
        {
            b.wait();
            *self = Self::default();
        }
        self.turns += 1;
        self.bytes += bytes;
    }
}
