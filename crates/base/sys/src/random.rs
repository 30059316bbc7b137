//! The kernel's random numbers.

use rustix::rand::{GetRandomFlags, getrandom};

/// A number that no other process can guess.
pub fn random() -> u64 {
    let mut bytes = [0; 8];
    rustix::io::retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty())).expect("getrandom failed");
    u64::from_ne_bytes(bytes)
}
