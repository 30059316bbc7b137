//! Seeing a task begin and end. The runtime copies a task's data by rules of its own, so nothing can be added to that.
//! Instead, each function that tasks run gets a wrapper to itself.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

type Task = unsafe extern "C" fn(usize);

static FUNCTIONS: [[AtomicUsize; 16]; 16] = [const { [const { AtomicUsize::new(0) }; 16] }; 16];

unsafe extern "C" fn run<const ROW: usize, const COLUMN: usize>(data: usize) {
    // SAFETY: the runtime passes what the function in this place takes.
    unsafe { call(&FUNCTIONS[ROW][COLUMN], data) }
}

#[inline(never)]
unsafe fn call(function: &AtomicUsize, data: usize) {
    // SAFETY: the caller vouches for the data, and `wrapper` was given a task's function.
    tutti_sim_threads::run_task(|| unsafe {
        std::mem::transmute::<usize, Task>(function.load(SeqCst))(data)
    });
}

macro_rules! wrappers {
    ($($row:literal)+) => { [$(wrappers!($row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),+] };
    ($row:literal: $($column:literal)+) => { [$(run::<$row, $column>),+] };
}

static WRAPPERS: [[Task; 16]; 16] = wrappers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// What to give the runtime in place of a task's function. Once all wrappers are taken, that is the function itself.
pub fn wrapper(function: usize) -> usize {
    let is_its =
        |place: &AtomicUsize| place.compare_exchange(0, function, SeqCst, SeqCst).unwrap_or_else(|it| it);
    let place = FUNCTIONS.as_flattened().iter().position(|place| [0, function].contains(&is_its(place)));
    place.map_or(function, |place| WRAPPERS.as_flattened()[place] as usize)
}
