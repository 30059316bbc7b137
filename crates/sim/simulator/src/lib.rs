//! The coordinator of a simulation, which owns virtual time. It is a thread of `mpiexec`.
//!
//! It works in rounds. All ranks that have cause to run at one instant do so, side by side, each until it must wait.
//! Then `world` takes what they have asked for in the order of time and rank, whichever finished first, and moves
//! time on until some rank has cause to run again. So the result depends on nothing but the ranks' clocks.
//!
//! This crate never knows how processes are started, nor what a frame means.

#![forbid(unsafe_code)]

mod collective;
pub mod flow;
mod placement;
pub mod platform;
mod rank;
mod report;
mod rounds;
mod world;

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

pub use crate::platform::Platform;
pub use placement::Placement;
pub use report::Report;
use tutti_error::{Result, error};
use tutti_sim_protocol::{Hall, VARIABLE};

/// Simulates the job that `launch` starts and waits for. That is given a variable to set for every rank.
/// There is a report if all ranks have finished with MPI.
pub fn simulate<R>(
    platform: &Platform,
    placement: &Placement,
    launch: impl FnOnce((OsString, OsString)) -> R,
) -> Result<(R, Option<Report>)> {
    let failed = |cause| error!(Other, "cannot simulate: {cause}");
    let hall = Hall::create(placement.ranks()).map_err(failed)?;
    for rank in 0..placement.ranks() {
        hall.write(rank, &placement.welcome(platform, rank)).map_err(failed)?;
    }
    tutti_sim_protocol::fix_addresses();
    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        // The launcher's signals must not come to this thread.
        let coordinate = || rounds::coordinate(platform, placement, &hall, &has_ended);
        let coordinator = tutti_sys::thread::without_signals(|| scope.spawn(coordinate));
        let result = launch((VARIABLE.into(), hall.path().into()));
        has_ended.store(true, Relaxed);
        hall.rouse();
        coordinator.thread().unpark();
        Ok((result, coordinator.join().expect("a panic ends the process")))
    })
}
