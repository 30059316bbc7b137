//! Windows: one-sided communication.
//!
//! A target is *mapped* if this process can load from and store to its memory. Whatever is done to a target is
//! written once, for a mapped one: `apply` moves and combines data, and `signal` updates the `control` words that
//! epochs are synchronized by. Any other target is sent a `message`, and does the same to itself. If all ranks are on one
//! host, their words are mapped even where their data is not, and a `single_copy` of the kernel's can take a message's place.
//! Between hosts, so can the `fabric`'s own reads, writes and atomics.
//! Above these, `transfer` holds the communication calls and `epoch` the synchronization calls. `faults` has what a death changes.
//!
//! This crate never knows an ABI's constants or C's pointers. It runs under the library's lock, but for what [`Targets`], [`ByMessages`] and [`Epochs`] can do.

#![deny(unsafe_code)]

#[expect(unsafe_code)]
mod apply;
#[expect(unsafe_code)]
mod attached;
#[expect(unsafe_code)]
mod control;
#[expect(unsafe_code)]
mod create;
mod epoch;
#[expect(unsafe_code)]
mod fabric;
mod faults;
mod heap;
mod hints;
#[expect(unsafe_code)]
mod host_copies;
#[expect(unsafe_code)]
mod memory;
mod message;
mod signal;
#[expect(unsafe_code)]
mod single_copy;
mod sync;
mod targets;
#[expect(unsafe_code)]
mod transfer;
mod waiting;
mod window;

pub use apply::Action;
pub use control::LockType;
pub use create::Contribution;
pub use epoch::{Epochs, Synchronizer};
pub use faults::{blame_death, break_off_at_fault};
pub use heap::Heap;
pub use message::{ByMessages, Completion};
pub use targets::Targets;
pub use transfer::{Location, RmaTransfer};
pub use waiting::POLLS_PER_PROGRESS;
pub use window::{Flavor, Part, Window};
