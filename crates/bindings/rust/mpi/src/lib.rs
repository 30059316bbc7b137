//! Safe MPI for Rust, with the library built in.
//!
//! ```
//! use tutti_mpi::op::Sum;
//!
//! fn main() -> tutti_mpi::Result {
//!     tutti_mpi::run(|mpi| {
//!         let world = mpi.world();
//!         let ranks = world.allreduce(1, Sum)?;
//!         println!("rank {} of {ranks}", world.rank());
//!         Ok(())
//!     })
//! }
//! ```
//!
//! Four ideas carry the whole interface.
//!
//! 1. **Everything borrows from [`Mpi`]**, so nothing outlives MPI, and its [thread level](runtime) decides
//!    what may go to another thread.
//! 2. **A [buffer] knows its count and datatype.** A call takes it, borrowed or owned, and gives it back.
//! 3. **An operation has one method.** The communicator's [form](request) makes it blocking, nonblocking or
//!    persistent: `world.send(..)`, `world.immediate().send(..)`, `world.persistent().send(..)`.
//! 4. **A failure ends the job.** A panic does so at once, and an error leaves [`run`] without finalizing. On
//!    its way out, only a failed [`scope`] or a window's dropped guard waits for peers. A job may ask to
//!    [survive deaths](fault_tolerance).
//!
//! # Features
//!
//! | Feature | Effect |
//! |---|---|
//! | `engine` (default) | Links Tutti into the program |
//! | `system` | Loads the installed `libmpi_abi.so.1` instead, of any maker |
//! | `ndarray` | Arrays and their views are buffers |
//! | `serde` | Sends any value that can be serialized |
//! | `complex` | The numbers of `num-complex` are elements |
//! | `cuda` | The slices and views of `cudarc` are buffers |
//!
//! This crate calls only the standard ABI's functions, which are in [`sys`]. It never knows which library
//! is behind them. Only [`testing`] reaches below the ABI: it has Tutti's launcher built in, to start a test's
//! ranks.

#[cfg(not(any(feature = "engine", feature = "system")))]
compile_error!("tutti-mpi needs a library: turn on its feature `engine` or `system`");

// So that the derive macro works in here too.
extern crate self as tutti_mpi;

pub mod attribute;
pub mod buffer;
pub mod collective;
pub mod comm;
pub mod datatype;
mod deferred;
pub mod error_handler;
pub mod fault_tolerance;
mod ffi;
pub mod file;
pub mod group;
pub mod info;
pub mod op;
pub mod p2p;
pub mod pack;
pub mod process;
pub mod request;
pub mod runtime;
#[cfg(feature = "serde")]
pub mod serde;
pub mod session;
pub mod testing;
pub mod topology;
pub mod window;

pub use buffer::{Element, View};
pub use comm::Comm;
pub use datatype::Datatype;
pub use file::File;
pub use group::Group;
pub use info::Info;
pub use p2p::{Any, Status};
pub use request::{Request, scope};
pub use runtime::{Funneled, Mpi, Multiple, Serialized, run};
pub use session::Session;
pub use tutti_error::{Class, Error};
pub use tutti_mpi_macros::{Element, test};
pub use tutti_mpi_sys as sys;
pub use window::Window;

/// The result of anything that can fail.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;
