//! The cells of a receiver's [pool](crate::pool): any sender takes one for a payload, and the receiver frees it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::AtomicU64;

/// A cell is a power of two of these, and is aligned to its size.
const UNIT: usize = 1 << 10;
const WORDS: usize = 6;

/// The bytes of all cells.
pub const CELL_BYTES: usize = WORDS * 64 * UNIT;

/// The place of a payload of at most 32 units.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cell {
    first_unit: u32,
    pub len: u32,
}

impl Cell {
    /// What zeroed memory holds. No cell is so short.
    pub const NONE: Self = Self { first_unit: 0, len: 0 };

    pub fn offset(self) -> usize {
        self.first_unit as usize * UNIT
    }

    fn bits(self) -> u64 {
        ((1 << units(self.len as usize)) - 1) << (self.first_unit % 64)
    }
}

fn units(len: usize) -> usize {
    len.div_ceil(UNIT).next_power_of_two()
}

/// A bit for each unit that is taken.
#[derive(Default)]
#[repr(transparent)]
pub struct Cells([AtomicU64; WORDS]);

impl Cells {
    /// A cell for `len` bytes, if there is one. Each sender starts to search at a place of its own, so that it mostly
    /// comes back to pages that it has touched.
    pub fn take(&self, len: usize, sender: usize) -> Option<Cell> {
        let units = units(len);
        let (first_word, start) = (sender * units / 64, (sender * units % 64) as u32);
        let aligned = u64::MAX / ((1 << units) - 1);
        (first_word..first_word + WORDS).map(|at| at % WORDS).find_map(|at| {
            let find = |taken: u64| {
                let free = (0..units.ilog2()).fold(!taken, |free, step| free & free >> (1 << step)) & aligned;
                let unit = (free.rotate_right(start).trailing_zeros() + start) % 64;
                (free != 0).then_some(Cell { first_unit: at as u32 * 64 + unit, len: len as u32 })
            };
            find(self.0[at].fetch_update(Acquire, Relaxed, |taken| Some(taken | find(taken)?.bits())).ok()?)
        })
    }

    pub fn free(&self, cell: Cell) {
        self.0[cell.first_unit as usize / 64].fetch_and(!cell.bits(), Release);
    }
}
