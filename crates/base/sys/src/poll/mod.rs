//! Waiting for descriptors. With no deadline or timeout, a wait has no limit.

mod channel;

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

pub use channel::{Receiver, Sender, channel};
pub use rustix::event::epoll::EventFlags;
use rustix::event::epoll::{self, Event, EventData};
pub use rustix::event::{PollFd, PollFlags};
use rustix::event::{Timespec, poll};
use rustix::io::retry_on_intr;

/// Waits until a descriptor has an event, and tells whether one had before the deadline.
pub fn wait(fds: &mut [PollFd], deadline: Option<Instant>) -> io::Result<bool> {
    let left = || Timespec::try_from(deadline?.saturating_duration_since(Instant::now())).ok();
    Ok(retry_on_intr(|| poll(fds, left().as_ref()))? > 0)
}

/// Like [`wait`], for a caller that loops anyway: a signal or an error ends the sleep too.
pub fn sleep(fds: &mut [PollFd], timeout: Option<Duration>) -> bool {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    poll(fds, timeout.as_ref()).is_ok_and(|ready| ready > 0)
}

/// Which of the descriptors that are there are readable or closed, as soon as one is or the deadline has come.
pub fn readable<'a, const N: usize>(
    fds: [impl Into<Option<BorrowedFd<'a>>>; N],
    deadline: Option<Instant>,
) -> io::Result<[bool; N]> {
    let fds = fds.map(Into::into);
    let mut polled: Vec<_> = fds.iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    wait(&mut polled, deadline)?;
    let mut answers = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(fds.map(|fd| fd.is_some() && answers.next() == Some(true)))
}

/// Whether a descriptor is readable or closed now.
pub fn is_readable(fd: impl AsFd) -> bool {
    matches!(wait(&mut [PollFd::new(&fd, PollFlags::IN)], Some(Instant::now())), Ok(true))
}

/// A set of descriptors, each with a token. It is readable itself while one of them has an event.
pub struct Epoll(OwnedFd);

impl Epoll {
    /// An empty set.
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    /// Reports these events of `fd` under `token`.
    pub fn add(&self, fd: impl AsFd, token: u64, events: EventFlags) -> io::Result<()> {
        Ok(epoll::add(&self.0, fd, EventData::new_u64(token), events)?)
    }

    /// Changes what is reported of `fd`, if it is in the set.
    pub fn modify(&self, fd: impl AsFd, token: u64, events: EventFlags) {
        _ = epoll::modify(&self.0, fd, EventData::new_u64(token), events);
    }

    /// Takes `fd` out, if it is in the set. Closing it is not enough while a fork holds a copy.
    pub fn remove(&self, fd: impl AsFd) {
        _ = epoll::delete(&self.0, fd);
    }

    /// The tokens and events of as many descriptors as fit in `room`, without waiting.
    #[inline]
    pub fn ready<'a>(
        &self,
        room: &'a mut [MaybeUninit<Event>],
    ) -> impl Iterator<Item = (u64, EventFlags)> + use<'a> {
        // rustix leaves the last argument unset, which Valgrind reports, and libc's function is a cancellation point.
        let (fd, zero) = (self.0.as_raw_fd() as usize, 0_usize);
        // SAFETY: an `Event` is the kernel's struct. The kernel writes at most `room.len()`, and says how many.
        let events = unsafe {
            let count =
                libc::syscall(libc::SYS_epoll_pwait, fd, room.as_mut_ptr(), room.len(), zero, zero, zero);
            room[..count.try_into().unwrap_or(0)].assume_init_ref()
        };
        events.iter().map(|&Event { flags, data }| (data.u64(), flags))
    }

    /// The tokens of up to 256 descriptors that have events, without waiting.
    pub fn tokens(&self) -> Vec<u64> {
        self.ready(&mut [MaybeUninit::uninit(); 256]).map(|(token, _)| token).collect()
    }
}

impl AsFd for Epoll {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
