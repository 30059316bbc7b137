//! Scan and exscan.
//!
//! The ranks below `r` form one whole subtree of the reduction tree for each set bit of `r`. Both algorithms
//! fold those subtrees' results from the left, and a scan then adds the rank's own operand.

use crate::Party::Local;
use crate::builder::Builder;
use crate::cube::distances;
use crate::exchange::exchange;
use crate::span::Blocks;
use crate::{Reduction, Span, slots, tuning};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Prefix {
    Inclusive,
    Exclusive,
}

pub(crate) fn scan(b: &mut Builder, op: Reduction, kind: Prefix, len: usize, in_place: bool) {
    let (input, output) = (Span::input(len, in_place), Span::receive(0, len));
    if b.size == 2 && b.rank == 1 && !tuning::scan_uses_slots(b, len, op.unit) {
        // The only operand to come is needed for nothing else, so it needs no scratch.
        return match kind {
            Prefix::Inclusive => b.combine(op, Local(0), input, output, true),
            Prefix::Exclusive => b.receive(Local(0), output),
        };
    }
    let below = if tuning::scan_uses_slots(b, len, op.unit) {
        let below = if kind == Prefix::Exclusive || !in_place { output } else { b.scratch(len) };
        slots::prefix(b, op, input, below)
    } else if tuning::scan_splits(b, len, op.unit) {
        let below = (b.rank > 0).then(|| if kind == Prefix::Exclusive { output } else { b.scratch(len) });
        transpose(b, op, input, below);
        below
    } else {
        double(b, op, input)
    };
    match (kind, below) {
        (Prefix::Inclusive, Some(below)) => b.reduce(op, below, input, output),
        (Prefix::Inclusive, None) => b.copy(input, output),
        (Prefix::Exclusive, Some(below)) => b.copy(below, output),
        (Prefix::Exclusive, None) => {}
    }
}

/// Recursive doubling. Returns the reduction of the ranks below this one.
fn double(b: &mut Builder, op: Reduction, input: Span) -> Option<Span> {
    // A subtree's result matters only if some rank lies beyond it.
    let (rank, size) = (b.rank, b.size);
    let matters = |distance: u32| rank | (2 * distance - 1) < size - 1;
    let joined = b.scratch(if matters(1) { input.len } else { 0 });
    let mut subtree = input;
    let mut subtrees_below = Vec::new();
    for distance in distances(size).filter(|distance| rank ^ distance < size) {
        let partner = Local(rank ^ distance);
        if rank & distance == 0 {
            b.send(partner, subtree);
            if matters(distance) {
                b.combine(op, partner, subtree, joined, false);
            }
            b.wait();
        } else {
            let theirs = b.scratch(input.len);
            subtrees_below.push(theirs);
            b.receive(partner, theirs);
            if matters(distance) {
                b.send(partner, subtree);
                b.wait();
                b.reduce(op, theirs, subtree, joined);
            }
            b.wait();
        }
        subtree = joined;
    }
    subtrees_below.into_iter().rev().reduce(|left, right| {
        b.reduce(op, left, right, right);
        right
    })
}

/// Each rank collects one segment of every operand, scans those, and returns the prefixes to their ranks.
/// Leaves the reduction of the ranks below this one in `below`.
fn transpose(b: &mut Builder, op: Reduction, input: Span, below: Option<Span>) {
    let segments = Blocks::even(input.len, op.unit, b.size);
    let nothing = input.part(0..0);
    // No prefix includes the last rank.
    let (rank, last) = (b.rank, b.size - 1);
    let width = segments.of(rank).len();
    let first = b.scratch(width.saturating_mul(last as usize)).part(0..width);
    // The segment of the rank before `end`, which becomes the reduction of all ranks before `end`.
    let prefix = |end: u32| if (1..=last).contains(&end) { first.nth(end - 1) } else { nothing };

    exchange(
        b,
        |peer| if rank < last { input.part(segments.of(peer)) } else { nothing },
        |peer| prefix(peer + 1),
    );
    // Brent and Kung's scan: up the tree for the subtrees' results, then down to fold them.
    let up = distances(b.size).map(|distance| (distance, 2));
    let down = distances(b.size).rev().map(|distance| (distance, 3));
    for (distance, multiple) in up.chain(down) {
        for end in (distance.saturating_mul(multiple)..=last).step_by(2 * distance as usize) {
            b.reduce(op, prefix(end - distance), prefix(end), prefix(end));
        }
    }
    exchange(b, prefix, |peer| below.map_or(nothing, |below| below.part(segments.of(peer))));
}
