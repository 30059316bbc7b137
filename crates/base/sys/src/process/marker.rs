//! A name that a process shows to code with which it shares no variable.

use std::fmt::Display;
use std::os::fd::IntoRawFd;

use rustix::fs::{MemfdFlags, memfd_create};

use super::{ancestors, descriptors_to};

/// The name, of up to 249 bytes, of an empty `memfd`. It can be seen among a process's descriptors.
pub struct Marker(pub String);

impl Marker {
    /// Adds one to this process, until it ends or runs another program.
    pub fn set(&self) {
        _ = memfd_create(&self.0, MemfdFlags::CLOEXEC).map(IntoRawFd::into_raw_fd);
    }

    /// How many this process has.
    pub fn count(&self) -> usize {
        self.count_in("self")
    }

    /// Whether this process or a living ancestor has one.
    pub fn is_in_ancestry(&self) -> bool {
        self.count() > 0 || ancestors().any(|pid| self.count_in(pid) > 0)
    }

    fn count_in(&self, process: impl Display) -> usize {
        descriptors_to(&format!("/memfd:{} (deleted)", self.0), process).count()
    }
}
