//! The cells of a pool. `loom` checks that no two senders hold the same unit, and that each sees what the last has done there.

use std::sync::Arc;

use loom::thread;

use crate::cells::{CELL_BYTES, Cells};
use crate::explore;
use crate::sync::UnsafeCell;

const LARGEST: usize = 8 << 10;

#[derive(Default)]
struct Pool {
    cells: Cells,
    /// The KiB of the only large cell that is free.
    units: [UnsafeCell<u32>; LARGEST >> 10],
}

// SAFETY: `loom` reports any race.
unsafe impl Sync for Pool {}

#[test]
fn a_cell_has_one_holder_at_a_time() {
    explore(3, || {
        let pool = Arc::new(Pool::default());
        let all: Vec<_> = std::iter::from_fn(|| pool.cells.take(LARGEST, 0)).collect();
        assert_eq!((all.len(), all[0].offset()), (CELL_BYTES / LARGEST, 0));
        pool.cells.free(all[0]);
        let spawn = |(sender, len): (usize, usize)| {
            let pool = pool.clone();
            thread::spawn(move || {
                let Some(cell) = pool.cells.take(len, sender) else { return };
                let units = &pool.units[cell.offset() >> 10..(cell.offset() + len).div_ceil(1 << 10)];
                units.iter().for_each(|unit| unit.with_mut(|_| ()));
                pool.cells.free(cell);
            })
        };
        let senders = [(1, 33), (200, 3000), (7, LARGEST)].map(spawn);
        senders.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(pool.cells.take(LARGEST, 9).is_some() && pool.cells.take(33, 9).is_none());
    });
}
