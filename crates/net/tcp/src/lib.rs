//! The fabric that needs nothing but the kernel: one TCP connection for each pair of processes that talk.
//!
//! A thread, the [`Gate`], makes connections and keeps strangers out, so that neither waits for a process that
//! computes. A connection that has proved the secret becomes a `link`, which the caller's own thread reads and
//! writes; only what it leaves unwritten goes to a second thread, the `flusher`.
//!
//! This crate never knows what a frame means.

#![deny(unsafe_code)]

mod address;
mod early;
#[expect(unsafe_code)]
mod fabric;
mod flusher;
mod gate;
mod interfaces;
mod link;
#[expect(unsafe_code)]
mod probe;
#[expect(unsafe_code)]
mod socket;

pub use address::Address;
pub use fabric::Tcp;
pub use gate::{Gate, News};
pub use interfaces::pinned_address;
pub use probe::{Finding, Probe, Responder};
