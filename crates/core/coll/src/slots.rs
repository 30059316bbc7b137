//! The collectives of ranks that share a host's memory. Each rank publishes in slots that only it writes, and the others
//! copy or reduce straight out of those.
//!
//! A short collective is one round. A long one goes a piece at a time, so that it needs little shared memory and
//! stays in the cache. Every rank of the team must call the same function with the same lengths.

use crate::builder::Builder;
use crate::span::Blocks;
use crate::{Fold, Piece, Reduction, Span, tuning};

/// Cuts blocks of at most `len` bytes into pieces of at most `most`, but not inside an element.
fn pieces(len: usize, most: usize, unit: usize) -> impl Iterator<Item = Piece> {
    let step = (most / tuning::grain(unit)).max(1) * tuning::grain(unit);
    (0..len).step_by(step).map(move |start| Piece { start, len: step.min(len - start) })
}

fn longest(b: &Builder, block: impl Fn(u32) -> Span) -> usize {
    (0..b.size).map(|rank| block(rank).len).max().unwrap_or(0)
}

/// Holds all ranks until all have come.
pub(crate) fn barrier(b: &mut Builder) {
    let (all, round) = (b.parts(0..b.size, |_| Span::EMPTY), b.next_round());
    b.publish(round, all, Piece::EMPTY, false);
    b.collect(round, all, Piece::EMPTY, false);
}

/// Holds rank 0 until all have come.
pub(crate) fn arrive(b: &mut Builder) {
    let (others, round) = (b.parts_around(0, |_| Span::EMPTY), b.next_round());
    if b.rank == 0 {
        b.collect(round, others, Piece::EMPTY, false);
    } else {
        b.publish(round, others, Piece::EMPTY, false);
    }
}

/// Holds all until rank 0 has come.
pub(crate) fn release(b: &mut Builder) {
    from_root(b, 0, |_| Span::EMPTY, [Piece::EMPTY], false);
}

pub(crate) fn bcast(b: &mut Builder, root: u32, data: Span, unit: usize) {
    from_root(b, root, |_| data, pieces(data.len, tuning::bcast_piece(b, data.len), unit), false);
}

/// The root gives `all`. It must fit one publication.
pub(crate) fn scatter(b: &mut Builder, root: u32, blocks: &Blocks, all: Option<Span>, mine: Span) {
    let block = |rank| all.map_or(mine, |all| all.part(blocks.of(rank)));
    let len = (0..b.size).map(|rank| blocks.of(rank).len()).max().unwrap_or(0);
    from_root(b, root, block, (len > 0).then_some(Piece { start: 0, len }), true);
    if b.rank == root {
        b.copy(block(root), mine);
    }
}

fn from_root(
    b: &mut Builder,
    root: u32,
    block: impl Fn(u32) -> Span,
    pieces: impl IntoIterator<Item = Piece>,
    is_personal: bool,
) {
    let others = b.parts_around(root, block);
    for piece in pieces {
        let round = b.next_round();
        if b.rank == root {
            b.publish(round, others, piece, is_personal);
        } else {
            b.collect(round, others, piece, is_personal);
        }
    }
}

/// Each rank's `block` gets what that rank has as `mine`.
pub(crate) fn allgather(b: &mut Builder, mine: Span, block: impl Fn(u32) -> Span, unit: usize) {
    exchange(b, |_| mine, block, tuning::ALLGATHER_PIECE, unit, false);
}

/// Each rank's `incoming` block gets that rank's `outgoing` block for this one. The two may be the same.
pub(crate) fn alltoall(b: &mut Builder, outgoing: impl Fn(u32) -> Span, incoming: impl Fn(u32) -> Span) {
    exchange(b, outgoing, incoming, tuning::personal_piece(b), 1, true);
}

fn exchange(
    b: &mut Builder,
    outgoing: impl Fn(u32) -> Span,
    incoming: impl Fn(u32) -> Span,
    most: usize,
    unit: usize,
    is_personal: bool,
) {
    let (own, place) = (outgoing(b.rank), incoming(b.rank));
    if own.len > place.len {
        // This fails, and the publications then tell the others.
        b.copy(own, place);
    }
    let (to, from) = (b.parts(0..b.size, outgoing), b.parts(0..b.size, &incoming));
    for piece in pieces(longest(b, incoming), most, unit) {
        let round = b.next_round();
        b.publish(round, to, piece, is_personal);
        b.copy(piece.of(own), piece.of(place));
        b.collect(round, from, piece, is_personal);
    }
}

/// Reduces onto the root, which gives `output`, or with no root onto every rank.
pub(crate) fn reduce(b: &mut Builder, op: Reduction, root: Option<u32>, input: Span, output: Option<Span>) {
    if tuning::slots_split(b, input.len, root.is_some()) {
        return reduce_in_slices(b, op, root, input, output);
    }
    let gets_result = root.is_none_or(|root| root == b.rank);
    let others = match root {
        Some(root) => b.parts_around(root, |_| input),
        None => b.parts(0..b.size, |_| input),
    };
    for piece in pieces(input.len, tuning::reduce_piece(b, input.len, root.is_some()), op.unit) {
        let round = b.next_round();
        if root != Some(b.rank) {
            b.publish(round, others, piece, false);
        }
        if let Some(output) = output.filter(|_| gets_result) {
            b.collect_and_reduce(op, round, others, piece, false, Fold::Tree, piece.of(output));
        }
    }
}

/// Each rank reduces one slice of the vector, and publishes the result.
fn reduce_in_slices(b: &mut Builder, op: Reduction, root: Option<u32>, input: Span, output: Option<Span>) {
    let slices = Blocks::even(input.len, tuning::grain(op.unit), b.size);
    let operand = |rank| input.part(slices.of(rank));
    let (len, most) = (longest(b, operand), tuning::personal_piece(b));
    let output = output.filter(|_| root.is_none_or(|root| root == b.rank));
    // A rank without an output has room for one piece of its slice.
    let result = match output {
        Some(output) => output.part(slices.of(b.rank)),
        None => b.scratch(pieces(len, most, op.unit).next().map_or(0, |first| first.len)),
    };
    let operands = b.parts(0..b.size, operand);
    let readers = b.parts(root.map_or(0..b.size, |root| root..root + 1), |_| result);
    let results = output.map(|output| b.parts(0..b.size, |rank| output.part(slices.of(rank))));
    for piece in pieces(len, most, op.unit) {
        let [first, second] = [b.next_round(), b.next_round()];
        let own = Piece { start: output.map_or(0, |_| piece.start), len: piece.of(operand(b.rank)).len };
        b.publish(first, operands, piece, true);
        b.collect_and_reduce(op, first, operands, piece, true, Fold::Tree, own.of(result));
        if root != Some(b.rank) {
            b.publish(second, readers, own, false);
        }
        if let Some(results) = results {
            b.collect(second, results, piece, false);
        }
    }
}

/// Leaves the reduction of all ranks' `block` for this rank in `output`.
pub(crate) fn reduce_scatter(b: &mut Builder, op: Reduction, block: impl Fn(u32) -> Span, output: Span) {
    let all = b.parts(0..b.size, &block);
    for piece in pieces(longest(b, block), tuning::personal_piece(b), op.unit) {
        let round = b.next_round();
        b.publish(round, all, piece, true);
        b.collect_and_reduce(op, round, all, piece, true, Fold::Tree, piece.of(output));
    }
}

/// Returns the reduction of the ranks below this one, which it leaves in `below`.
pub(crate) fn prefix(b: &mut Builder, op: Reduction, input: Span, below: Span) -> Option<Span> {
    let (higher, lower) = (b.parts(b.rank + 1..b.size, |_| input), b.parts(0..b.rank, |_| input));
    for piece in pieces(input.len, tuning::reduce_piece(b, input.len, true), op.unit) {
        let round = b.next_round();
        if b.rank + 1 < b.size {
            b.publish(round, higher, piece, false);
        }
        if b.rank > 0 {
            b.collect_and_reduce(op, round, lower, piece, false, Fold::Prefix, piece.of(below));
        }
    }
    (b.rank > 0).then_some(below)
}
