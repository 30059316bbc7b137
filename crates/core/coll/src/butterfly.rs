//! The two ways to reduce on the [cube](crate::cube). Both need at least two ranks.

use crate::builder::Builder;
use crate::cube::{Cube, Shares, distances};
use crate::span::Excerpt;
use crate::{Reduction, Span};

/// Recursive doubling: partners swap whole vectors, and every rank ends with the result in `output`.
pub(crate) fn double(b: &mut Builder, op: Reduction, input: Span, output: Span) {
    let cube = Cube::new(b, 0);
    let mut operands = [Some(input), None];
    // An operand is still being sent while the next is computed, so each corner alternates between two spans.
    let mut spares = [None, None];
    for distance in distances(b.size) {
        if let (true, [Some(mine), Some(extras)]) = (distance == cube.top, operands) {
            return b.reduce(op, mine, extras, output);
        }
        for ((corner, operand), spare) in cube.corners().zip(&mut operands).zip(&mut spares) {
            let partner = corner ^ distance;
            let Some(proxy) = cube.proxy(partner) else { continue };
            if let Some(mine) = *operand {
                b.send(proxy, mine);
            }
            if cube.has_operand(partner, distance) {
                let into =
                    if distance == cube.top { output } else { spare.unwrap_or_else(|| b.scratch(input.len)) };
                match *operand {
                    Some(mine) => b.combine(op, proxy, mine, into, partner < corner),
                    None => b.receive(proxy, into),
                }
                *spare = operand.replace(into).filter(|&old| old != input);
            }
        }
        b.wait();
    }
}

/// Recursive halving: each rank ends with the result for the last shares of the corners that it acts for.
/// Returns where that is: in `work` if given, or else in scratch. Either spans the rank's first share.
pub(crate) fn halve(
    b: &mut Builder,
    op: Reduction,
    shares: &Shares,
    input: Span,
    work: Option<Excerpt>,
) -> Excerpt {
    let cube = Cube::new(b, 0);
    // A corner's shares shrink, so the one that it keeps in its first round with an operand spans the rest.
    let mut reserve = |corner: u32| {
        let first = distances(b.size).find(|&distance| cube.has_operand(corner, 2 * distance));
        b.excerpt(shares.after(first.unwrap_or(cube.top), corner))
    };
    let work = work.unwrap_or_else(|| reserve(cube.me));
    let works: Vec<_> = [work].into_iter().chain(cube.corners().skip(1).map(reserve)).collect();
    let mut operands = [Some(Excerpt::whole(input)), None];
    for distance in distances(b.size) {
        if let (true, [Some(mine), Some(extras)]) = (distance == cube.top, operands) {
            let both = shares.after(distance / 2, cube.me);
            b.reduce(op, mine.at(both.clone()), extras.at(both.clone()), work.at(both));
            break;
        }
        for ((corner, operand), into) in cube.corners().zip(&mut operands).zip(&works) {
            let partner = corner ^ distance;
            let Some(proxy) = cube.proxy(partner) else { continue };
            if let Some(mine) = *operand {
                b.send(proxy, mine.at(shares.after(distance, partner)));
            }
            if cube.has_operand(partner, distance) {
                let kept = shares.after(distance, corner);
                match operand.replace(*into) {
                    Some(mine) => {
                        b.combine(op, proxy, mine.at(kept.clone()), into.at(kept), partner < corner)
                    }
                    None => b.receive(proxy, into.at(kept)),
                }
            }
        }
        b.wait();
    }
    work
}
