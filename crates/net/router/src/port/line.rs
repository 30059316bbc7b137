//! A connection between two leaders.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use zerocopy::IntoBytes;

use crate::port::socket::Deadline;

/// Enough for the addresses of a million processes.
const MAX_WORDS: u64 = 1 << 27;

/// A connection between a port's owner and a client.
pub struct Line(pub(crate) OwnedFd);

impl Line {
    /// Gives the other end some words, and takes those that it gives in the same call.
    pub fn swap(&self, ours: &[u64]) -> io::Result<Vec<u64>> {
        let mut len = 0u64;
        swap_bytes(self.0.as_fd(), (ours.len() as u64).as_bytes(), len.as_mut_bytes(), Deadline::NEVER)?;
        if len > MAX_WORDS {
            return Err(io::Error::other(format!("it sends {len} words, but the limit is {MAX_WORDS}")));
        }
        let mut theirs = vec![0; len as usize];
        swap_bytes(self.0.as_fd(), ours.as_bytes(), theirs.as_mut_bytes(), Deadline::NEVER)?;
        Ok(theirs)
    }
}

/// Sends and receives at once, since both ends send first. It reads no further than `theirs` goes.
pub(crate) fn swap_bytes(
    socket: BorrowedFd,
    mut ours: &[u8],
    mut theirs: &mut [u8],
    deadline: Deadline,
) -> io::Result<()> {
    let moved = |result| match result {
        Ok(0) => Err(io::Error::new(ErrorKind::UnexpectedEof, "the other end has hung up")),
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        other => Ok(other?),
    };
    loop {
        let mut wanted = PollFlags::empty();
        if !ours.is_empty() {
            ours = &ours[moved(send(socket, ours, SendFlags::DONTWAIT | SendFlags::NOSIGNAL))?..];
            wanted.set(PollFlags::OUT, !ours.is_empty());
        }
        if !theirs.is_empty() {
            let len = moved(recv(socket, &mut *theirs, RecvFlags::DONTWAIT).map(|(len, _)| len))?;
            theirs = &mut theirs[len..];
            wanted.set(PollFlags::IN, !theirs.is_empty());
        }
        if wanted.is_empty() {
            return Ok(());
        }
        deadline.poll(&mut [PollFd::new(&socket, wanted)])?;
    }
}
