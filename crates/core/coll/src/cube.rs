//! The hypercube on which ranks pair up, nearest partner first, and the shares that halving gives them.
//!
//! If the size is no power of two, each corner past the last rank is *extra*: it brings no operand, and the rank
//! opposite it in the lower half is its *proxy*. So any size takes a logarithmic number of rounds and keeps to
//! the reduction tree, and no rank acts for more than two corners.

use std::ops::Range;

use crate::builder::Builder;
use crate::{Party, Span};

/// The powers of two below `size`, rising: the distance between partners in each round.
pub(crate) fn distances(size: u32) -> impl DoubleEndedIterator<Item = u32> {
    (0..size.next_power_of_two().ilog2()).map(|round| 1 << round)
}

#[derive(Clone, Copy)]
pub(crate) struct Cube {
    /// This rank's own corner.
    pub me: u32,
    /// The distance in the last round, which is half the number of corners.
    pub top: u32,
    size: u32,
    origin: u32,
}

impl Cube {
    /// The cube that has the rank `origin` at corner 0.
    pub fn new(b: &Builder, origin: u32) -> Self {
        let me = (b.rank + b.size - origin) % b.size;
        Self { me, top: b.size.next_power_of_two() / 2, size: b.size, origin }
    }

    pub fn is_extra(self, corner: u32) -> bool {
        corner >= self.size
    }

    /// The corners that this rank acts for, its own first.
    pub fn corners(self) -> impl Iterator<Item = u32> {
        let opposite = self.me ^ self.top;
        [self.me].into_iter().chain(self.is_extra(opposite).then_some(opposite))
    }

    /// The rank that acts for `corner`, unless this rank does.
    pub fn proxy(self, corner: u32) -> Option<Party> {
        let real = if self.is_extra(corner) { corner - self.top } else { corner };
        (real != self.me).then_some(Party::Local((real + self.origin) % self.size))
    }

    /// Whether `corner` has an operand when the round at `distance` begins.
    pub fn has_operand(self, corner: u32, distance: u32) -> bool {
        !self.is_extra(corner - corner % distance)
    }

    /// The bytes that a halving leaves with the rank at `corner`, those of its extra corner included.
    pub fn left_with(self, shares: &Shares, corner: u32) -> Range<usize> {
        shares.after(if self.is_extra(corner ^ self.top) { self.top / 2 } else { self.top }, corner)
    }

    /// Undoes a halving, so that every rank ends with all of `data`.
    /// `has_all(corner, distance)` tells which corners need nothing in a round.
    pub fn spread(self, b: &mut Builder, shares: &Shares, data: Span, has_all: impl Fn(u32, u32) -> bool) {
        for distance in distances(self.size).rev() {
            for corner in self.corners() {
                let partner = corner ^ distance;
                let Some(proxy) = self.proxy(partner) else { continue };
                // An extra corner needs nothing: its proxy's own corner has the same share.
                let needs = |corner| !self.is_extra(corner) && !has_all(corner, distance);
                if needs(partner) {
                    b.send(proxy, data.part(shares.after(distance, corner)));
                }
                if needs(corner) {
                    b.receive(proxy, data.part(shares.after(distance, partner)));
                }
            }
            b.wait();
        }
    }
}

/// A vector of indivisible items, of which each round leaves the lower partner the first half.
pub(crate) struct Shares<'a> {
    items: usize,
    start: Box<dyn Fn(usize) -> usize + 'a>,
}

impl<'a> Shares<'a> {
    /// `start` maps an item, or `items` for the vector's end, to its offset.
    pub fn new(items: usize, start: impl Fn(usize) -> usize + 'a) -> Self {
        Self { items, start: Box::new(start) }
    }

    pub fn of_units(len: usize, unit: usize) -> Self {
        Self::new(len.div_ceil(unit.max(1)), move |item| item.saturating_mul(unit).min(len))
    }

    /// The items left to `corner` after the round at `distance`.
    pub fn items_after(&self, distance: u32, corner: u32) -> Range<usize> {
        distances(2 * distance).fold(0..self.items, |items, bit| half(items, corner & bit != 0))
    }

    /// The bytes left to `corner` after the round at `distance`.
    pub fn after(&self, distance: u32, corner: u32) -> Range<usize> {
        let items = self.items_after(distance, corner);
        (self.start)(items.start)..(self.start)(items.end)
    }

    /// The corner that is left with `item` after the round at `distance`.
    pub fn owner_after(&self, distance: u32, item: usize) -> u32 {
        distances(2 * distance).fold(0, |corner, bit| {
            if self.items_after(bit, corner).contains(&item) { corner } else { corner | bit }
        })
    }
}

fn half(items: Range<usize>, upper: bool) -> Range<usize> {
    let middle = items.start + items.len() / 2;
    if upper { middle..items.end } else { items.start..middle }
}
