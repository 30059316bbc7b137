//! Standard input for a rank 0 on another host: from the owner to the head, and from its agent to the rank.
//!
//! One piece is under way at a time, so a rank that does not read holds back the writer and nothing else.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::stdio::stdin;
use rustix::termios::isatty;

use crate::poll::{new_poller, readable, ready_tokens, watch_room};
use crate::protocol::Report;

/// The most bytes in one piece.
pub(crate) const PIECE: usize = 1 << 16;

/// How often a job in the background tries whether the terminal is its own again.
const BACKGROUND: Duration = Duration::from_millis(200);

/// Copies the owner's standard input to the head, which may not read a terminal from its process group.
/// SIGTTIN is blocked, so that a job in the background is not stopped for input that it may never want.
pub(crate) fn copy_stdin(mut head: UnixStream) {
    let mut bytes = vec![0; PIECE];
    loop {
        match read(stdin(), &mut bytes[..]) {
            Ok(length @ 1..) if head.write_all(&bytes[..length]).is_ok() => {}
            Err(Errno::IO) if isatty(stdin()) => thread::sleep(BACKGROUND),
            Err(Errno::AGAIN | Errno::INTR) => _ = readable([stdin()], None),
            _ => return,
        }
    }
}

/// The pipe to rank 0. It is readable when it is time to [`resume`](Self::resume).
pub(crate) struct Feeder {
    poller: OwnedFd,
    pipe: Option<OwnedFd>,
    unwritten: VecDeque<u8>,
}

impl Feeder {
    pub fn new() -> io::Result<Self> {
        Ok(Self { poller: new_poller()?, pipe: None, unwritten: VecDeque::new() })
    }

    pub fn attach(&mut self, pipe: OwnedFd) -> io::Result<()> {
        ioctl_fionbio(&pipe, true)?;
        watch_room(&self.poller, &pipe, 0)?;
        self.pipe = Some(pipe);
        Ok(())
    }

    /// No bytes mean the end.
    pub fn feed(&mut self, bytes: Vec<u8>) -> Option<Report> {
        self.pipe.take_if(|_| bytes.is_empty());
        self.unwritten = bytes.into();
        self.write()
    }

    pub fn resume(&mut self) -> io::Result<Option<Report>> {
        ready_tokens(&self.poller)?;
        Ok(self.write())
    }

    /// A pipe that the rank has closed takes nothing, like a full one.
    fn write(&mut self) -> Option<Report> {
        let pipe = self.pipe.as_ref().filter(|_| !self.unwritten.is_empty())?;
        let written = write(pipe, self.unwritten.make_contiguous()).ok()?;
        self.unwritten.drain(..written);
        self.unwritten.is_empty().then_some(Report::InputTaken)
    }
}

impl AsFd for Feeder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}
