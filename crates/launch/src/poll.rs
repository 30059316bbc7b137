//! Waiting for descriptors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};
use rustix::io::retry_on_intr;

/// Which descriptors are readable or closed, as soon as one is or the deadline has come.
pub(crate) fn readable<const N: usize>(
    fds: [BorrowedFd; N],
    deadline: Option<Instant>,
) -> io::Result<[bool; N]> {
    let mut fds = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    retry_on_intr(|| poll(&mut fds, timeout_until(deadline).as_ref()))?;
    Ok(fds.map(|fd| !fd.revents().is_empty()))
}

pub(crate) fn is_readable(fd: impl AsFd) -> bool {
    matches!(readable([fd.as_fd()], Some(Instant::now())), Ok([true]))
}

pub(crate) fn timeout_until(deadline: Option<Instant>) -> Option<Timespec> {
    deadline?.saturating_duration_since(Instant::now()).try_into().ok()
}

pub(crate) fn watch(poller: &OwnedFd, fd: impl AsFd, token: u64) -> io::Result<()> {
    Ok(epoll::add(poller, fd, epoll::EventData::new_u64(token), epoll::EventFlags::IN)?)
}

/// Closing is not enough: a rank that is being started holds a copy, which keeps it in the poller.
pub(crate) fn unwatch(poller: &OwnedFd, fd: Option<impl AsFd>) {
    _ = fd.map(|fd| epoll::delete(poller, fd));
}
