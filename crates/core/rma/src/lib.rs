//! Windows: one-sided communication.
//!
//! A target is *near* if its memory is mapped in this process, and else *far*. Whatever is done to a target is
//! written once, as something that a near process does: `apply` moves and combines data, and `control` works
//! the words that epochs are synchronized by. For a far target, `message` has the target do the same to itself.
//! Above these, `transfer` holds the communication calls and `epoch` the synchronization calls.
//!
//! This crate never knows an ABI's constants or C's pointers. Like the other objects, it runs under the one lock.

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
mod heap;
mod hints;
#[expect(unsafe_code)]
mod memory;
mod message;
mod room;
mod signal;
mod sync;
#[expect(unsafe_code)]
mod transfer;
mod window;

pub use apply::Verb;
pub use control::LockType;
pub use create::Contribution;
pub use heap::Heap;
pub use message::{Agent, Completion};
pub use transfer::{Location, Transfer};
pub use window::{Flavor, Part, Window};
