//! Where the slots, receipts and cells of a host's ranks lie.
//!
//! First come each rank's slots and receipts, on pages of its own. Then come the cells, number by number, so that a job which
//! uses few of them needs few page tables.

use std::ops::Range;

use tutti_sys::memory::page_size;
use tutti_transport::Label;

use super::protocol::{Header, Receipts};

/// As many as [`Receipts`] have bits.
pub const SLOTS: u32 = 64;

/// The bytes that a slot holds by itself. The first 32 are in the cache line of its stamp.
pub const INLINE: usize = size_of::<Slot>() - size_of::<Header<Contents>>();

/// Longer publications lie in cells, which have two sizes.
pub const SMALL_CELLS: Cells = Cells { numbers: 0..12, len: 32 << 10 };
pub const LARGE_CELLS: Cells = Cells { numbers: 12..16, len: 512 << 10 };

pub struct Cells {
    pub numbers: Range<u8>,
    pub len: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Contents {
    pub label: Label,
    pub len: u32,
    /// It means nothing unless `len` is above [`INLINE`].
    pub cell: u8,
}

/// It takes whole pairs of cache lines, which processors fetch together.
#[repr(C, align(128))]
pub struct Slot {
    pub header: Header<Contents>,
    inline: [u8; 1120],
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub ranks: usize,
}

impl Layout {
    /// The bytes of one rank's slots and receipts.
    pub fn table_len(self) -> usize {
        self.receipts(self.ranks).next_multiple_of(page_size())
    }

    /// Where in a reader's table its receipts for a writer lie.
    pub fn receipts(self, writer: usize) -> usize {
        SLOTS as usize * size_of::<Slot>() + writer * size_of::<Receipts>()
    }

    /// The bytes of a rank's cell. The cell after the last begins where all memory ends.
    pub fn cell(self, rank: usize, number: u8) -> Range<usize> {
        let small = usize::from(number.min(SMALL_CELLS.numbers.end));
        let before = small * SMALL_CELLS.len + (usize::from(number) - small) * LARGE_CELLS.len;
        let len = if SMALL_CELLS.numbers.contains(&number) { SMALL_CELLS.len } else { LARGE_CELLS.len };
        let start = self.ranks * (self.table_len() + before) + rank * len;
        start..start + len
    }

    pub fn len(self) -> usize {
        self.cell(0, LARGE_CELLS.numbers.end).start
    }
}
