//! Waiting for descriptors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

/// Which of the descriptors that are there are readable or closed, as soon as one is or the deadline has come.
pub(crate) fn readable<'a, const N: usize>(
    fds: [impl Into<Option<BorrowedFd<'a>>>; N],
    deadline: Option<Instant>,
) -> io::Result<[bool; N]> {
    let fds = fds.map(Into::into);
    let mut polled: Vec<_> = fds.iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    retry_on_intr(|| poll(&mut polled, timeout_until(deadline).as_ref()))?;
    let mut answers = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(fds.map(|fd| fd.is_some() && answers.next() == Some(true)))
}

/// The tokens of a poller's events, without waiting.
pub(crate) fn ready_tokens(poller: &OwnedFd) -> io::Result<Vec<u64>> {
    let mut events = Vec::with_capacity(256);
    epoll::wait(poller, rustix::buffer::spare_capacity(&mut events), Some(&Timespec::default()))?;
    Ok(events.iter().map(|event| event.data.u64()).collect())
}

pub(crate) fn is_readable(fd: impl AsFd) -> bool {
    matches!(readable([fd.as_fd()], Some(Instant::now())), Ok([true]))
}

fn timeout_until(deadline: Option<Instant>) -> Option<Timespec> {
    deadline?.saturating_duration_since(Instant::now()).try_into().ok()
}

/// A set of descriptors, which is readable itself while one of them has an event.
pub(crate) fn new_poller() -> io::Result<OwnedFd> {
    Ok(epoll::create(epoll::CreateFlags::CLOEXEC)?)
}

/// The poller gives `token` for as long as `fd` is readable.
pub(crate) fn watch(poller: &OwnedFd, fd: impl AsFd, token: u64) -> io::Result<()> {
    Ok(epoll::add(poller, fd, EventData::new_u64(token), EventFlags::IN)?)
}

/// The poller gives `token` once each time that `fd` gets room for writing.
pub(crate) fn watch_room(poller: &OwnedFd, fd: impl AsFd, token: u64) -> io::Result<()> {
    Ok(epoll::add(poller, fd, EventData::new_u64(token), EventFlags::OUT | EventFlags::ET)?)
}

/// Closing is not enough: a rank that is being started holds a copy, which keeps it in the poller.
pub(crate) fn unwatch(poller: &OwnedFd, fd: Option<impl AsFd>) {
    _ = fd.map(|fd| epoll::delete(poller, fd));
}
