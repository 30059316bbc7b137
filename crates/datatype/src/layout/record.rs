//! Arrays of small structs, whose few runs are too short to be worth a loop of their own.

use super::Form;
use super::copy::{Cursor, Step};
use super::runs::take_run;

/// Beyond these, a pattern's own loops are long enough.
const MAX_RUNS: usize = 16;
const MAX_SIZE: usize = 512;

/// The widths of a [`Record::Moves`], and how many of each it can have.
const WIDTHS: [usize; 3] = [16, 8, 4];
const MAX_MOVES: usize = 3;

/// So many records stay in the first-level cache while their columns are copied.
const TILE: usize = 32;

pub(super) enum Record {
    /// Where the moves of each width start. The loop is the one that a compiler makes of a struct's fields.
    Moves([Vec<Step>; WIDTHS.len()]),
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
        let mut moves = WIDTHS.map(|_| Vec::new());
        for &((memory, packed), len) in runs {
            let mut done = 0;
            while done < len {
                // The last move of a run may go back over bytes that are done.
                let class = WIDTHS.iter().position(|&width| width <= (len - done).max(4))?;
                let start = done.min(len.checked_sub(WIDTHS[class])?);
                moves[class].push((memory.wrapping_add_unsigned(start), packed + start));
                done = start + WIDTHS[class];
            }
        }
        moves.iter().all(|each| each.len() <= MAX_MOVES).then_some(Self::Moves(moves))
    }

    /// Copies `count` records, a `step` apart, on the terms of [`Cursor`].
    #[inline(never)]
    pub unsafe fn copy<const PACK: bool>(&self, at: Cursor<PACK>, count: usize, step: Step) {
        match self {
            Self::Moves(moves) => {
                macro_rules! loops {
                    () => { [loops!(0), loops!(1), loops!(2), loops!(3)] };
                    ($a:literal) => { [loops!($a 0), loops!($a 1), loops!($a 2), loops!($a 3)] };
                    ($a:literal $b:literal) => { [loops!($a $b 0), loops!($a $b 1), loops!($a $b 2), loops!($a $b 3)] };
                    ($a:literal $b:literal $c:literal) => { rows::<PACK, $a, $b, $c> as Rows<PACK> };
                }
                let rows = const { &loops!() }[moves[0].len()][moves[1].len()][moves[2].len()];
                // SAFETY: the moves cover the record's runs and nothing else.
                unsafe { rows(moves, at, count, step) }
            }
            Self::Columns(runs) => {
                for first in (0..count).step_by(TILE) {
                    for &(start, len) in runs {
                        // SAFETY: this is one run of each record of the tile.
                        unsafe {
                            at.stepped(first, step).moved(start).strided(len, TILE.min(count - first), step)
                        }
                    }
                }
            }
        }
    }
}

type Rows<const PACK: bool> = unsafe fn(&[Vec<Step>; WIDTHS.len()], Cursor<PACK>, usize, Step);

/// With the numbers of moves known, their offsets stay in registers.
unsafe fn rows<const PACK: bool, const A: usize, const B: usize, const C: usize>(
    [a, b, c]: &[Vec<Step>; WIDTHS.len()],
    mut at: Cursor<PACK>,
    count: usize,
    step: Step,
) {
    let a: [Step; A] = std::array::from_fn(|index| a[index]);
    let b: [Step; B] = std::array::from_fn(|index| b[index]);
    let c: [Step; C] = std::array::from_fn(|index| c[index]);
    for _ in 0..count {
        // SAFETY: the caller vouches for each move of each record.
        unsafe {
            a.iter().for_each(|&start| at.moved(start).copy(WIDTHS[0]));
            b.iter().for_each(|&start| at.moved(start).copy(WIDTHS[1]));
            c.iter().for_each(|&start| at.moved(start).copy(WIDTHS[2]));
        }
        at = at.moved(step);
    }
}
