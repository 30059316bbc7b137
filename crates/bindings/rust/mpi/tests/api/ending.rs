//! A rank that fails ends the job, while the others wait for it. The test's failure shows its output.

use std::hint::black_box;
use std::{mem, panic, ptr, thread};

use tutti_mpi::{Info, Mpi, Result, Window, scope};

/// Rank 1 runs `failure`, and the others wait for a message that never comes.
fn on_rank_1(mpi: &Mpi, failure: impl FnOnce() -> Result) -> Result {
    if mpi.world().rank() == 1 { failure() } else { mpi.world().recv(0, 1).map(drop) }
}

#[tutti_mpi::test(ranks = 3)]
#[should_panic(expected = "[1] the mesh is torn")]
fn a_panic_on_any_thread(mpi: Mpi) -> Result {
    on_rank_1(&mpi, || {
        _ = thread::spawn(|| panic!("the mesh is torn")).join();
        mpi.world().barrier()
    })
}

#[tutti_mpi::test(ranks = 2)]
#[should_panic(expected = "no such sum")]
fn a_panic_in_an_operation(mpi: Mpi) -> Result {
    mpi.world().allreduce(1, |_: i32, _: i32| -> i32 { panic!("no such sum") }).map(drop)
}

#[tutti_mpi::test(ranks = 2)]
#[should_panic(expected = "exit status: 101")]
fn unwinding_from_a_scope_without_the_hook(mpi: Mpi) -> Result {
    on_rank_1(&mpi, || {
        let (world, mut memory) = (mpi.world(), 0);
        _ = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            scope(|scope| -> Result {
                mem::forget(world.immediate_in(scope).recv(&mut memory, 0)?);
                panic::resume_unwind(Box::new(()))
            })
        }));
        world.send(1, 0).map(drop)
    })
}

#[tutti_mpi::test(ranks = 3)]
#[should_panic(expected = "rank 1 on")]
fn an_error_with_a_window_open() -> Result {
    tutti_mpi::run(|mpi| {
        let _window = Window::<u8>::allocate(&mpi.world(), 1, &Info::NONE)?;
        on_rank_1(&mpi, || mpi.world().send(1, 99).map(drop))
    })
}

#[tutti_mpi::test(ranks = 2)]
#[should_panic(expected = "address 0x10 is not mapped: a null pointer\n  at ")]
#[cfg_attr(feature = "system", ignore = "a shared library leaves the signal to Rust's handler")]
fn a_crash_has_its_stack(mpi: Mpi) -> Result {
    on_rank_1(&mpi, || {
        // SAFETY: none; the process is to die of it.
        unsafe { ptr::without_provenance_mut::<u8>(16).write_volatile(1) };
        Ok(())
    })
}

#[tutti_mpi::test(ranks = 2)]
#[should_panic(expected = "has overflowed its stack")]
fn rust_still_reports_a_stack_overflow(mpi: Mpi) -> Result {
    on_rank_1(&mpi, || mpi.world().send(recurse(0), 0).map(drop))
}

#[inline(never)]
fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}

#[tutti_mpi::test(ranks = 1)]
#[should_panic(expected = "has outlived the call of `run`")]
fn mpi_is_not_finalized_under_its_owner() -> Result {
    tutti_mpi::run(|mpi| -> Result<Mpi> { Ok(mpi) }).map(drop)
}

#[tutti_mpi::test(ranks = 2, timeout = 1)]
#[should_panic(expected = "exit status: 124")]
fn a_job_that_hangs() {
    loop {
        thread::park();
    }
}
