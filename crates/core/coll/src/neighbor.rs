//! The neighbourhood collectives.

use crate::Party::Local;
use crate::builder::Builder;
use crate::{Neighbors, Span};

/// Sends `outgoing(i)` to the `i`-th destination, and receives `incoming(i)` from the `i`-th source.
///
/// Everything starts at once: a rank does not know the order of its neighbours' edges, so to wait could deadlock.
pub(crate) fn exchange(
    b: &mut Builder,
    neighbors: &Neighbors,
    outgoing: impl Fn(u32) -> Span,
    incoming: impl Fn(u32) -> Span,
) {
    let mut to_self = Vec::new();
    for (edge, &destination) in (0..).zip(&neighbors.destinations) {
        match destination {
            Some(rank) if rank == b.rank => to_self.push(outgoing(edge)),
            Some(rank) => b.send(Local(rank), outgoing(edge)),
            None => {}
        }
    }
    let mut to_self = to_self.into_iter();
    for turn in 0..neighbors.sources.len() as u32 {
        // A neighbour sends downwards first, and that block arrives here from above.
        let edge = if neighbors.cartesian { turn ^ 1 } else { turn };
        match neighbors.sources[edge as usize] {
            Some(rank) if rank != b.rank => b.receive(Local(rank), incoming(edge)),
            Some(_) => to_self.next().into_iter().for_each(|block| b.copy(block, incoming(edge))),
            None => {}
        }
    }
}
