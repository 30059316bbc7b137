//! What simulated ranks and their coordinator send each other, and the memory that carries it.
//!
//! A rank runs until it must wait, noting what it asks of the network and when. Then it submits that [`Batch`],
//! and sleeps until it gets a [`Reply`]. This crate never knows how the coordinator decides.

mod costs;
mod memory;
mod messages;
mod overheads;
mod pool;
mod profile;
mod store;
mod waiter;

use std::ffi::{CStr, c_void};

pub use costs::{BEFORE_STREAM, Costs, MemoryCost, MessageCosts, PathCosts, Sender, first_messages};
pub use memory::SimulationMemory;
pub use messages::{Batch, Notice, Pause, RankConfig, Reply, Request};
pub use overheads::{Overhead, Overheads, Segment};
pub use profile::Profile;
pub use store::{PayloadBytes, Store, StoredPayload};
pub use waiter::Waiter;

/// The variable that gives a rank the path of its simulation's [`SimulationMemory`].
pub const VARIABLE: &str = "PMI_SIMULATION";

/// The preloaded library's pointer to the [`Services`], which is null until the rank has joined.
pub const SERVICES_SYMBOL: &CStr = c"tutti_sim_services";

/// What a rank does for `tutti_sim.h`, which declares the same fields.
#[repr(C)]
pub struct Services {
    /// The seconds that this rank has computed.
    pub computed: extern "C" fn() -> f64,
    /// Computes for so many seconds more, and so many flops.
    pub compute: extern "C" fn(seconds: f64, flops: f64),
    /// Memory that all ranks share, or null.
    pub share: extern "C" fn(len: usize) -> *mut c_void,
    /// Ends this rank's use of such memory, or returns `false` if it is none.
    pub unshare: extern "C" fn(*mut c_void) -> bool,
    /// The flop/s that this rank gets.
    pub speed: extern "C" fn() -> f64,
    /// The flop/s of the machine that simulates it.
    pub own_speed: extern "C" fn() -> f64,
    /// A MiB, zero at first, in which all ranks pool their samples. Null if each must keep its own.
    pub samples: extern "C" fn() -> *mut c_void,
}
