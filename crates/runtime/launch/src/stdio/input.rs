//! Standard input for a rank 0 on another host: from the front end to the head, and from its agent to the rank.
//!
//! One piece is under way at a time, so a rank that does not read holds back the writer and nothing else.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use tutti_sys::fd::{Errno, nonblocking, read, stdin};
use tutti_sys::poll::{Epoll, EventFlags, readable};

use crate::protocol::Report;

/// The most bytes in one piece.
pub(crate) const PIECE: usize = 1 << 16;

/// How often a job in the background tries whether the terminal is its own again.
const BACKGROUND: Duration = Duration::from_millis(200);

/// Copies the front end's standard input to the head, which may not read a terminal from its process group.
/// SIGTTIN is blocked, so that a job in the background is not stopped for input that it may never want.
pub(crate) fn copy_stdin(mut head: UnixStream) {
    let mut bytes = vec![0; PIECE];
    loop {
        match read(stdin(), &mut bytes[..]) {
            Ok(length @ 1..) if head.write_all(&bytes[..length]).is_ok() => {}
            Err(Errno::IO) if stdin().is_terminal() => thread::sleep(BACKGROUND),
            Err(Errno::AGAIN | Errno::INTR) => _ = readable([stdin()], None),
            _ => return,
        }
    }
}

/// The pipe to rank 0.
pub(crate) struct InputPipe {
    /// Readable when it is time to [`resume`](Self::resume).
    pub poller: Epoll,
    pipe: Option<File>,
    unwritten: VecDeque<u8>,
}

impl InputPipe {
    pub fn new() -> io::Result<Self> {
        Ok(Self { poller: Epoll::new()?, pipe: None, unwritten: VecDeque::new() })
    }

    pub fn attach(&mut self, pipe: PipeWriter) -> io::Result<()> {
        let pipe = nonblocking(pipe)?;
        self.poller.add(&pipe, 0, EventFlags::OUT | EventFlags::ET)?;
        self.pipe = Some(pipe);
        Ok(())
    }

    /// No bytes mean the end.
    pub fn feed(&mut self, bytes: Vec<u8>) -> Option<Report> {
        self.pipe.take_if(|_| bytes.is_empty());
        self.unwritten = bytes.into();
        self.write()
    }

    pub fn resume(&mut self) -> Option<Report> {
        self.poller.tokens();
        self.write()
    }

    /// A pipe that the rank has closed takes nothing, like a full one.
    fn write(&mut self) -> Option<Report> {
        let pipe = self.pipe.as_mut().filter(|_| !self.unwritten.is_empty())?;
        let written = pipe.write(self.unwritten.make_contiguous()).ok()?;
        self.unwritten.drain(..written);
        self.unwritten.is_empty().then_some(Report::InputTaken)
    }
}
