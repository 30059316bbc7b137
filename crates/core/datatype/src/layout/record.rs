//! Arrays of small structs, whose few runs are too short to be worth a loop of their own.

use super::Form;
use super::copy::{Cursor, Step};
use super::runs::take_run;

/// Beyond these, a pattern's own loops are long enough.
const MAX_RUNS: usize = 16;
const MAX_SIZE: usize = 512;

/// The widths of a [`Record::Moves`], and how many of each it can have.
const WIDTHS: [usize; 5] = [16, 8, 4, 2, 1];
const MAX_MOVES: [usize; 5] = [3, 3, 3, 1, 1];

/// So many bytes of records stay in the first-level cache while their columns are copied.
const TILE: usize = 8192;

/// Where the moves of each width start.
type Starts = [[Step; 3]; WIDTHS.len()];

pub(super) enum Record {
    /// How many moves of each width. The loop is the one that a compiler makes of a struct's fields.
    Moves([usize; WIDTHS.len()], Box<Starts>),
    /// Where each run starts, and its length. The loop takes one run from many records at a time.
    Columns(Vec<(Step, usize)>),
}

impl Record {
    pub fn new(form: &Form, size: usize) -> Option<Self> {
        if size > MAX_SIZE {
            return None;
        }
        let mut runs = Vec::new();
        let mut rest = 0..size;
        while let Some((offset, len)) = take_run(&mut rest, |position| form.locate(position)) {
            if runs.len() == MAX_RUNS {
                return None;
            }
            runs.push(((offset, rest.start - len), len));
        }
        Some(Self::moves(&runs).unwrap_or(Self::Columns(runs)))
    }

    fn moves(runs: &[(Step, usize)]) -> Option<Self> {
        let (mut counts, mut starts) = ([0; WIDTHS.len()], Starts::default());
        for &((memory, packed), len) in runs {
            let mut done = 0;
            while done < len {
                // The last move of a run may go back over bytes that are done.
                let class = WIDTHS.iter().position(|&width| width <= (len - done).max(len.min(4)))?;
                let start = done.min(len - WIDTHS[class]);
                *starts[class][..MAX_MOVES[class]].get_mut(counts[class])? =
                    (memory.wrapping_add_unsigned(start), packed + start);
                counts[class] += 1;
                done = start + WIDTHS[class];
            }
        }
        Some(Self::Moves(counts, Box::new(starts)))
    }

    /// Copies `count` records, a `step` apart, on the terms of [`Cursor`].
    #[inline(never)]
    pub unsafe fn copy<const PACK: bool>(&self, at: Cursor<PACK>, count: usize, step: Step) {
        match self {
            &Self::Moves([a, b, c, d, e], ref starts) => {
                // A table with one loop for each combination up to `MAX_MOVES`.
                macro_rules! loops {
                    ([$($chosen:literal)*]) => { rows::<PACK, $($chosen),*> as Rows<PACK> };
                    ([$($chosen:literal)*] 1 $($rest:tt)*) => {
                        [loops!([$($chosen)* 0] $($rest)*), loops!([$($chosen)* 1] $($rest)*)]
                    };
                    ([$($chosen:literal)*] 3 $($rest:tt)*) => {[
                        loops!([$($chosen)* 0] $($rest)*), loops!([$($chosen)* 1] $($rest)*),
                        loops!([$($chosen)* 2] $($rest)*), loops!([$($chosen)* 3] $($rest)*),
                    ]};
                }
                let rows = const { &loops!([] 3 3 3 1 1) }[a][b][c][d][e];
                // SAFETY: the moves cover the record's runs and nothing else.
                unsafe { rows(starts, at, count, step) }
            }
            Self::Columns(runs) => {
                let tile = TILE / step.0.unsigned_abs().clamp(step.1, MAX_SIZE);
                for first in (0..count).step_by(tile) {
                    for &(start, len) in runs {
                        // SAFETY: this is one run of each record of the tile.
                        unsafe {
                            at.stepped(first, step).moved(start).strided(len, tile.min(count - first), step)
                        }
                    }
                }
            }
        }
    }
}

type Rows<const PACK: bool> = unsafe fn(&Starts, Cursor<PACK>, usize, Step);

/// With the numbers of moves known, their offsets stay in registers.
unsafe fn rows<
    const PACK: bool,
    const A: usize,
    const B: usize,
    const C: usize,
    const D: usize,
    const E: usize,
>(
    [a, b, c, d, e]: &Starts,
    mut at: Cursor<PACK>,
    mut count: usize,
    step: Step,
) {
    while count > 0 {
        // SAFETY: the caller vouches for each move of each record.
        unsafe {
            first_moves::<PACK, A, { WIDTHS[0] }>(at, a);
            first_moves::<PACK, B, { WIDTHS[1] }>(at, b);
            first_moves::<PACK, C, { WIDTHS[2] }>(at, c);
            first_moves::<PACK, D, { WIDTHS[3] }>(at, d);
            first_moves::<PACK, E, { WIDTHS[4] }>(at, e);
        }
        (at, count) = (at.moved(step), count - 1);
    }
}

/// It has no loop, and no check in any profile, since it is inlined into hundreds of [`rows`].
#[inline]
unsafe fn first_moves<const PACK: bool, const N: usize, const WIDTH: usize>(
    at: Cursor<PACK>,
    &[first, second, third]: &[Step; 3],
) {
    // SAFETY: the caller vouches for these moves.
    unsafe {
        if N > 0 {
            at.moved(first).one_move::<WIDTH>();
        }
        if N > 1 {
            at.moved(second).one_move::<WIDTH>();
        }
        if N > 2 {
            at.moved(third).one_move::<WIDTH>();
        }
    }
}
