//! The coordinator of a simulation, which owns virtual time. It is a thread of `mpiexec`.
//!
//! It works in rounds. All ranks that are ready to run at one instant do so, side by side, each until it must wait.
//! Then `model` takes what they have asked for in the order of time and rank, whichever finished first, and moves
//! time on until some rank is ready again. So the result depends on nothing but the ranks' clocks.
//!
//! This crate never knows how processes are started, nor what a frame means.

#![forbid(unsafe_code)]

mod collective;
mod cores;
mod disks;
mod energy;
mod failures;
mod flow;
mod in_process;
mod model;
mod placement;
pub mod platform;
mod rank;
mod report;
mod rounds;

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

pub use failures::Tolerance;
pub use in_process::InProcess;
pub use placement::Placement;
pub use platform::Platform;
pub use report::{Report, Seconds};
use tutti_error::{Result, error};
use tutti_sim_protocol::{SimulationMemory, VARIABLE};

/// Simulates the job that `launch` starts and waits for. That is given a variable to set for every rank.
/// There is a report if all ranks have finished with MPI.
pub fn simulate<R>(
    platform: &Platform,
    placement: &Placement,
    tolerance: Tolerance,
    launch: impl FnOnce((OsString, OsString)) -> R,
) -> Result<(R, Option<Report>)> {
    let failed = |cause| error!(Other, "cannot simulate: {cause}");
    let memory = SimulationMemory::create(placement.ranks()).map_err(failed)?;
    for rank in 0..placement.ranks() {
        memory.write(rank, &placement.rank_config(platform, rank)).map_err(failed)?;
    }
    // The processor can then use in one rank what it has learnt of the branches in another.
    tutti_sys::process::disable_address_randomization();
    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        // The launcher's signals must not come to this thread.
        let coordinate = || rounds::coordinate(platform, placement, tolerance, &memory, &has_ended);
        let coordinator = tutti_sys::thread::without_signals(|| scope.spawn(coordinate));
        let result = launch((VARIABLE.into(), memory.path().into()));
        has_ended.store(true, Relaxed);
        memory.wake_coordinator();
        coordinator.thread().unpark();
        Ok((result, coordinator.join().expect("a panic ends the process")))
    })
}
