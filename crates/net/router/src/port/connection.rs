//! A connection between the roots of two groups.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use tutti_sys::poll::{PollFd, PollFlags};
use tutti_sys::socket::{transferred, try_receive, try_send};
use zerocopy::IntoBytes;

/// Enough for the addresses of a million processes.
const MAX_WORDS: u64 = 1 << 27;

/// A connection between a port's owner and a client.
pub struct PortConnection(pub(crate) OwnedFd);

impl PortConnection {
    /// Gives the other end some words, and takes those that it gives in the same call.
    pub fn exchange(&self, ours: &[u64]) -> io::Result<Vec<u64>> {
        let mut len = 0u64;
        exchange_bytes(self.0.as_fd(), (ours.len() as u64).as_bytes(), len.as_mut_bytes(), None)?;
        if len > MAX_WORDS {
            return Err(io::Error::other(format!("it sends {len} words, but the limit is {MAX_WORDS}")));
        }
        let mut theirs = vec![0; len as usize];
        exchange_bytes(self.0.as_fd(), ours.as_bytes(), theirs.as_mut_bytes(), None)?;
        Ok(theirs)
    }
}

/// Sends and receives at once, since both ends send first. It reads no further than `theirs` goes.
pub(crate) fn exchange_bytes(
    socket: BorrowedFd,
    mut ours: &[u8],
    mut theirs: &mut [u8],
    deadline: Option<Instant>,
) -> io::Result<()> {
    loop {
        let mut wanted = PollFlags::empty();
        if !ours.is_empty() {
            ours = &ours[transferred(try_send(socket, ours))?..];
            wanted.set(PollFlags::OUT, !ours.is_empty());
        }
        if !theirs.is_empty() {
            let len = transferred(try_receive(socket, theirs))?;
            theirs = &mut theirs[len..];
            wanted.set(PollFlags::IN, !theirs.is_empty());
        }
        if wanted.is_empty() {
            return Ok(());
        }
        super::wait(&mut [PollFd::new(&socket, wanted)], deadline)?;
    }
}
