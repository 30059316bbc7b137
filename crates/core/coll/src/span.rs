//! Arithmetic on spans. It saturates, so that an absurd length ends as scratch that cannot be allocated.

use std::ops::Range;

use crate::{Area, Span};

impl Span {
    /// What a bare signal carries.
    pub(crate) const EMPTY: Self = Self { area: Area::Scratch, offset: 0, len: 0 };

    /// The first `len` bytes of the send area `index`.
    pub(crate) fn send(index: u32, len: usize) -> Self {
        Self { area: Area::Send(index), offset: 0, len }
    }

    /// The first `len` bytes of the receive area `index`.
    pub(crate) fn receive(index: u32, len: usize) -> Self {
        Self { area: Area::Receive(index), offset: 0, len }
    }

    /// Where a reduction's operand is.
    pub(crate) fn input(len: usize, in_place: bool) -> Self {
        if in_place { Self::receive(0, len) } else { Self::send(0, len) }
    }

    /// The span `index` places on, in a row of spans as long as this one.
    pub(crate) fn nth(self, index: u32) -> Self {
        Self { offset: self.offset.saturating_add(self.len.saturating_mul(index as usize)), ..self }
    }

    /// `count` spans in a row, beginning with this one.
    pub(crate) fn times(self, count: u32) -> Self {
        Self { len: self.len.saturating_mul(count as usize), ..self }
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        let end = |span: Self| span.offset.saturating_add(span.len);
        self.area == other.area && self.offset.max(other.offset) < end(self).min(end(other))
    }

    pub(crate) fn part(self, bytes: Range<usize>) -> Self {
        Self { area: self.area, offset: self.offset.saturating_add(bytes.start), len: bytes.len() }
    }
}

/// A span that holds the part of a longer vector that begins at byte `start`.
#[derive(Clone, Copy)]
pub(crate) struct Excerpt {
    pub span: Span,
    pub start: usize,
}

impl Excerpt {
    pub fn whole(span: Span) -> Self {
        Self { span, start: 0 }
    }

    /// Where these bytes of the vector are.
    pub fn at(self, bytes: Range<usize>) -> Span {
        self.span.part(bytes.start - self.start..bytes.end - self.start)
    }
}

/// How a vector divides into one block for each rank.
pub(crate) enum Blocks {
    /// All have this length.
    Equal(usize),
    /// Each begins at one of these offsets; the last offset is the vector's end.
    At(Vec<usize>),
}

impl Blocks {
    pub fn of_lengths(lengths: &[usize]) -> Self {
        let ends = lengths.iter().scan(0, |end: &mut usize, &len| {
            *end = end.saturating_add(len);
            Some(*end)
        });
        Self::At([0].into_iter().chain(ends).collect())
    }

    /// Cuts `len` bytes into `count` blocks that are as equal as multiples of `unit` can be.
    /// The last block takes any bytes past the last whole unit.
    pub fn even(len: usize, unit: usize, count: u32) -> Self {
        let (units, count) = (len / unit.max(1), count as usize);
        let starts = (0..count).map(|i| (units / count * i + i.min(units % count)) * unit);
        Self::At(starts.chain([len]).collect())
    }

    /// The blocks of some ranks, end to end.
    pub fn of_ranks(&self, ranks: &[u32]) -> Self {
        match *self {
            Self::Equal(len) => Self::Equal(len),
            Self::At(_) => {
                Self::of_lengths(&ranks.iter().map(|&rank| self.of(rank).len()).collect::<Vec<_>>())
            }
        }
    }

    pub fn start(&self, rank: u32) -> usize {
        match self {
            Self::Equal(len) => len.saturating_mul(rank as usize),
            Self::At(offsets) => offsets[rank as usize],
        }
    }

    /// The mean length of the first `count` blocks.
    pub fn mean(&self, count: u32) -> usize {
        self.start(count) / count as usize
    }

    pub fn of(&self, rank: u32) -> Range<usize> {
        self.of_all(rank..rank + 1)
    }

    pub fn of_all(&self, ranks: Range<u32>) -> Range<usize> {
        self.start(ranks.start)..self.start(ranks.end)
    }
}
