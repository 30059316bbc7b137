//! Adding the steps in slots to a plan.

use std::ops::Range;

use crate::builder::Builder;
use crate::{Fold, Part, Parts, Piece, Reduction, SlotTransfer, Span, Step};

impl Builder {
    /// Every rank of the team counts each round, even one in which it has no part.
    pub fn next_round(&mut self) -> u64 {
        self.round = self.round.wrapping_add(1);
        self.round
    }

    /// Lists some ranks with their blocks.
    pub fn parts(&mut self, ranks: Range<u32>, block: impl Fn(u32) -> Span) -> Parts {
        let start = self.plan.parts.len() as u32;
        self.plan.parts.extend(ranks.map(|rank| Part { rank, block: block(rank) }));
        Parts { start, end: self.plan.parts.len() as u32 }
    }

    /// Lists all ranks on the root, and the root on the others.
    pub fn parts_around(&mut self, root: u32, block: impl Fn(u32) -> Span) -> Parts {
        self.parts(if self.rank == root { 0..self.size } else { root..root + 1 }, block)
    }

    fn transfer(&mut self, round: u64, parts: Parts, piece: Piece, is_personal: bool) -> SlotTransfer {
        self.wait();
        SlotTransfer { round, parts, piece, index: is_personal.then_some(self.rank) }
    }

    /// A publication `is_personal` if each reader has a block of its own.
    pub fn publish(&mut self, round: u64, to: Parts, piece: Piece, is_personal: bool) {
        let transfer = self.transfer(round, to, piece, is_personal);
        self.plan.steps.push(Step::Publish(transfer));
    }

    pub fn collect(&mut self, round: u64, from: Parts, piece: Piece, is_personal: bool) {
        let transfer = self.transfer(round, from, piece, is_personal);
        self.plan.steps.extend([Step::Collect(transfer), Step::Wait]);
    }

    /// Leaves the reduction of the listed ranks' pieces in `into`.
    #[expect(clippy::too_many_arguments)]
    pub fn collect_and_reduce(
        &mut self,
        op: Reduction,
        round: u64,
        from: Parts,
        piece: Piece,
        is_personal: bool,
        fold: Fold,
        into: Span,
    ) {
        let from = self.transfer(round, from, piece, is_personal);
        let (me, parts) = (self.rank, self.plan.parts_of(&from));
        let ranks = parts[0].rank..parts[0].rank + parts.len() as u32;
        let mine = parts.iter().find(|part| part.rank == me).map(|part| piece.of(part.block));
        if op.fusable && mine.is_none_or(|mine| mine == into || !mine.overlaps(into)) {
            return self.plan.steps.push(Step::CollectReduce { from, fold, into });
        }
        let first = self.temporary(into.times(ranks.len() as u32).len).part(0..into.len);
        let operand = |rank: u32| first.nth(rank - ranks.start);
        mine.inspect(|&mine| self.copy(mine, operand(me)));
        let (parts, piece) = (self.parts(ranks.clone(), operand), Piece { start: 0, ..piece });
        self.plan.steps.extend([Step::Collect(SlotTransfer { parts, piece, ..from }), Step::Wait]);
        let result = self.fold(op, fold, first, ranks.len() as u32);
        self.copy(result, into);
    }

    /// Reduces a row of `count` operands, of which the first is given. Returns which of them has the result.
    fn fold(&mut self, op: Reduction, fold: Fold, first: Span, count: u32) -> Span {
        if count == 1 {
            return first;
        }
        let left = match fold {
            Fold::Prefix if !count.is_power_of_two() => count & (count - 1),
            _ => count.next_power_of_two() / 2,
        };
        let (left, right) =
            (self.fold(op, fold, first, left), self.fold(op, fold, first.nth(left), count - left));
        self.reduce(op, left, right, right);
        right
    }
}
