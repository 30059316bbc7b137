//! GCC's OpenMP runtime, which waits by system calls of its own making. LLVM's and Intel's wait on condition variables.

mod runtime;
mod tasks;

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use runtime::{Arguments, REGION, Symbol};
use tutti_sim_threads::{self as threads, Awaited, NO_KEY, has_threads};
use tutti_sys::futex;

/// Exports functions of the runtime's, in groups that one function of this file stands in for.
macro_rules! wrap {
    ($($wrapper:expr => $($name:ident)+;)+) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: usize, j: usize, k: usize,
        ) -> usize {
            static REAL: Symbol = Symbol::new(c_name!($name));
            let wrapper: fn(&dyn Fn(Arguments) -> usize, Arguments) -> usize = $wrapper;
            // SAFETY: the wrappers pass on the caller's arguments, or a function and data that do the same as the caller's.
            wrapper(&|arguments| unsafe { REAL.call(arguments) }, [a, b, c, d, e, f, g, h, i, j, k])
        }
    )+)+};
}

wrap! {
    |real, arguments| parallel(real, arguments, 0) =>
        GOMP_parallel GOMP_parallel_sections GOMP_parallel_loop_static GOMP_parallel_loop_dynamic
        GOMP_parallel_loop_guided GOMP_parallel_loop_runtime GOMP_parallel_loop_nonmonotonic_dynamic
        GOMP_parallel_loop_nonmonotonic_guided GOMP_parallel_loop_nonmonotonic_runtime
        GOMP_parallel_loop_maybe_nonmonotonic_runtime;
    parallel_reductions => GOMP_parallel_reductions;
    barrier =>
        GOMP_barrier GOMP_barrier_cancel GOMP_loop_end GOMP_loop_end_cancel GOMP_sections_end GOMP_sections_end_cancel;
    share_work =>
        GOMP_single_start GOMP_sections_next GOMP_loop_dynamic_next GOMP_loop_guided_next GOMP_loop_runtime_next
        GOMP_loop_nonmonotonic_dynamic_next GOMP_loop_nonmonotonic_guided_next GOMP_loop_nonmonotonic_runtime_next
        GOMP_loop_maybe_nonmonotonic_runtime_next GOMP_loop_ull_dynamic_next GOMP_loop_ull_guided_next
        GOMP_loop_ull_runtime_next GOMP_loop_ull_nonmonotonic_dynamic_next GOMP_loop_ull_nonmonotonic_guided_next
        GOMP_loop_ull_nonmonotonic_runtime_next GOMP_loop_ull_maybe_nonmonotonic_runtime_next
        GOMP_ordered_end GOMP_doacross_post GOMP_doacross_ull_post;
    |real, arguments| await_key(real, arguments, NO_KEY) =>
        GOMP_taskwait GOMP_taskwait_depend GOMP_taskgroup_end GOMP_ordered_start;
    |real, arguments| await_key(real, arguments, CRITICAL) => GOMP_critical_start;
    |real, arguments| unlock(real, arguments, CRITICAL) => GOMP_critical_end;
    |real, arguments| await_key(real, arguments, arguments[0]) =>
        GOMP_critical_name_start omp_set_lock omp_set_lock_ omp_set_nest_lock omp_set_nest_lock_;
    |real, arguments| unlock(real, arguments, arguments[0]) =>
        GOMP_critical_name_end omp_unset_lock omp_unset_lock_ omp_unset_nest_lock omp_unset_nest_lock_;
    |real, arguments| real(offer_tasks(arguments, 1)) => GOMP_task;
    |real, arguments| await_key(real, offer_tasks(arguments, usize::MAX), NO_KEY) => GOMP_taskloop GOMP_taskloop_ull;
}

type Real<'a> = &'a dyn Fn(Arguments) -> usize;

/// The key of the critical section that has no name.
const CRITICAL: usize = 1;

/// A thread's view of its team.
#[derive(Clone, Copy)]
struct Team {
    /// That of its next barrier. It starts as the region's address, and its lowest bit alternates.
    key: usize,
    size: usize,
}

thread_local!(static TEAM: Cell<Option<Team>> = const { Cell::new(None) });

/// What a team's members get in place of the program's data.
#[repr(C)]
struct Region {
    /// Where the runtime looks for the region's reductions.
    reductions: usize,
    function: unsafe extern "C" fn(usize),
    data: usize,
    fork: f64,
    started: AtomicU32,
}

fn parallel_reductions(real: Real, arguments: Arguments) -> usize {
    // SAFETY: this function's data starts with a pointer.
    parallel(real, arguments, unsafe { *(arguments[1] as *const usize) })
}

fn parallel(real: Real, mut arguments: Arguments, reductions: usize) -> usize {
    let (outer_region, outer_team) = (REGION.replace(arguments[0]), TEAM.take());
    let result = match threads::fork_team() {
        None => real(arguments),
        Some(fork) => {
            // SAFETY: these functions' first argument is such a function.
            let function = unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(usize)>(arguments[0]) };
            let region =
                Region { reductions, function, data: arguments[1], fork, started: AtomicU32::new(0) };
            (arguments[0], arguments[1]) =
                (member as *const () as usize, (&raw const region).expose_provenance());
            let result = real(arguments);
            TEAM.get().inspect(|team| threads::dismiss(team.key));
            result
        }
    };
    REGION.set(outer_region);
    TEAM.set(outer_team);
    result
}

extern "C" fn member(region: &Region) {
    static TEAM_SIZE: Symbol = Symbol::new(c"omp_get_num_threads");
    REGION.set(region.function as usize);
    // SAFETY: it takes nothing, and gives an `int`.
    let size = unsafe { TEAM_SIZE.call([0; 11]) } as u32;
    TEAM.set(Some(Team { key: std::ptr::from_ref(region).addr(), size: size as usize }));
    // No member may get ahead of one whose clock has not started.
    threads::join_team(region.fork);
    if region.started.fetch_add(1, SeqCst) + 1 == size {
        futex::wake(&region.started);
    }
    while let started = region.started.load(SeqCst)
        && started < size
    {
        futex::wait(&region.started, started, Duration::MAX);
    }
    threads::start_member(region.fork);
    // SAFETY: this is what the runtime would have called.
    unsafe { (region.function)(region.data) };
    TEAM.get().inspect(|team| threads::reach_barrier(team.key, Some(team.size)));
}

fn barrier(real: Real, arguments: Arguments) -> usize {
    let Some(team) = TEAM.get() else { return real(arguments) };
    threads::reach_barrier(team.key, Some(team.size));
    let result = real(arguments);
    threads::leave_barrier(team.key);
    TEAM.set(Some(Team { key: team.key ^ 1, ..team }));
    result
}

/// The thread that asks first in virtual time gets the work.
fn share_work(real: Real, arguments: Arguments) -> usize {
    has_threads().then(threads::await_turn);
    real(arguments)
}

fn await_key(real: Real, arguments: Arguments, key: usize) -> usize {
    let result = threads::wait(Awaited::Uncertain(key), None, || None, None, |_| Some(real(arguments)));
    result.expect("it has no limit")
}

fn unlock(real: Real, arguments: Arguments, key: usize) -> usize {
    threads::release(key, None, || real(arguments))
}

/// Has so many of the threads that idle at the team's barrier come for a task.
fn offer_tasks(mut arguments: Arguments, threads: usize) -> Arguments {
    if let Some(team) = TEAM.get() {
        threads::offer_tasks(team.key, threads);
        arguments[0] = tasks::wrapper(arguments[0]);
    }
    arguments
}
