//! What simulated ranks and their coordinator say to each other, and the memory that carries it.
//!
//! A rank runs until it must wait, noting what it asks of the network and when. Then it hands that [`Turn`] over,
//! and sleeps until it gets a [`Reply`]. This crate never knows how the coordinator decides.

mod hall;
mod messages;
mod patience;
mod pool;
mod store;

use std::ffi::{CStr, c_void};

pub use hall::Hall;
pub use messages::{Dispatch, Notice, Pause, Reply, Request, Turn, Welcome};
pub use patience::{Patience, real_time};
pub use store::{Cargo, Contents, Store};

/// The variable that gives a rank the path of its simulation's [`Hall`].
pub const VARIABLE: &str = "PMI_SIMULATION";

/// The preloaded library's pointer to the [`Services`], which is null until the rank has joined.
pub const SERVICES_SYMBOL: &CStr = c"tutti_sim_services";

/// Has the programs that this thread starts laid out alike in memory, where the kernel allows it. The processor can
/// then use in one rank what it has learnt of the branches in another.
pub fn fix_addresses() {
    // SAFETY: the first call only asks, and the second changes nothing but what later programs get.
    unsafe { libc::personality((libc::personality(0xffff_ffff) | libc::ADDR_NO_RANDOMIZE) as _) };
}

/// What a rank does for the preloaded library and for `tutti_sim.h`, which declares the first four fields.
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
    /// What the monotonic clock shows in nanoseconds, or -1 on a thread that lives in real time.
    pub monotonic: extern "C" fn() -> i64,
    /// Sleeps, or returns `false` on a thread that lives in real time.
    pub sleep: extern "C" fn(seconds: f64) -> bool,
}
