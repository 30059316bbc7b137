//! Dying with the launcher's agent, even if that is killed before it can clean up.
//!
//! The kernel does this for the agent's own children. A rank behind a wrapper gives the agent the only
//! writing end of a pipe, and asks for SIGKILL as the signal that tells of the pipe's end.

use std::ffi::c_int;
use std::os::fd::{IntoRawFd, OwnedFd};

use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Signal, parent_process_death_signal};

/// Linux's value, which the `libc` crate lacks.
const F_SETSIG: c_int = 10;

pub(crate) struct Lifeline(OwnedFd);

impl Lifeline {
    /// Our end and the agent's, if this process needs one.
    pub fn new() -> Option<(Self, OwnedFd)> {
        if parent_process_death_signal() == Ok(Some(Signal::KILL)) {
            return None;
        }
        pipe_with(PipeFlags::CLOEXEC).ok().map(|(ours, theirs)| (Self(ours), theirs))
    }

    /// To be called once the agent has answered, so that one with no room for its end does not kill us.
    pub fn arm(self) {
        let fd = self.0.into_raw_fd();
        // SAFETY: these commands take integers, and the descriptor is ours for good.
        unsafe {
            libc::fcntl(fd, libc::F_SETOWN, libc::getpid());
            libc::fcntl(fd, F_SETSIG, libc::SIGKILL);
            libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC);
        }
    }
}
