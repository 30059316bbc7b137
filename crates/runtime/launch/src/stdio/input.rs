//! Standard input for ranks that do not have the front end's own: from the front end to the head, and from agents to ranks.
//!
//! The next piece is read when a rank has taken the last. So if none reads, that holds back the writer and nothing else, and
//! what slower ranks have yet to read waits in their agents.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeWriter, Write};
use std::ops::RangeInclusive;
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tutti_sys::fd::{Errno, nonblocking, read, stdin};
use tutti_sys::poll::{Epoll, EventFlags, readable};

use crate::protocol::{HostId, ROOT, Report};

/// The most bytes in one piece.
pub(crate) const PIECE: usize = 1 << 16;

/// How often a job in the background tries whether the terminal is its own again.
const BACKGROUND: Duration = Duration::from_millis(200);

/// The ranks that each get all of standard input. By default it is rank 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Readers(pub Vec<RangeInclusive<u32>>);

impl Default for Readers {
    fn default() -> Self {
        Self(vec![0..=0])
    }
}

impl Readers {
    pub(crate) fn contains(&self, rank: u32) -> bool {
        self.0.iter().any(|range| range.contains(&rank))
    }

    /// Whether a reader on this host is the only one, and can have the front end's own descriptor.
    pub(crate) fn is_direct(&self, host: HostId) -> bool {
        host == ROOT && matches!(&self.0[..], [only] if only.start() == only.end())
    }

    /// Where input has to be sent, given the host of each rank.
    pub(crate) fn hosts(&self, hosts: &[HostId]) -> BTreeSet<HostId> {
        let hosts = (0..).zip(hosts).filter(|&(rank, &host)| self.contains(rank) && !self.is_direct(host));
        hosts.map(|(_, &host)| host).collect()
    }
}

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

/// The pipes to this host's readers.
pub(crate) struct InputPipes {
    /// Readable when it is time to [`resume`](Self::resume).
    pub poller: Epoll,
    pipes: Vec<Pipe>,
    /// How many pieces have come, and how many of them have been reported as taken.
    pieces: u64,
    taken: u64,
}

struct Pipe {
    fd: File,
    unwritten: VecDeque<Rc<[u8]>>,
    /// How much of the first of those has been written.
    offset: usize,
}

impl Pipe {
    /// Says whether to keep it, which is until its rank closes it or the input ends.
    fn write(&mut self) -> bool {
        while let Some(piece) = self.unwritten.front() {
            match self.fd.write(&piece[self.offset..]) {
                Ok(0) => return false,
                Ok(written) => self.offset += written,
                Err(cause) => return cause.kind() == ErrorKind::WouldBlock,
            }
            if self.offset == piece.len() {
                (self.offset, _) = (0, self.unwritten.pop_front());
            }
        }
        true
    }
}

impl InputPipes {
    pub fn new() -> io::Result<Self> {
        Ok(Self { poller: Epoll::new()?, pipes: Vec::new(), pieces: 0, taken: 0 })
    }

    pub fn attach(&mut self, pipe: PipeWriter) -> io::Result<()> {
        let fd = nonblocking(pipe)?;
        self.poller.add(&fd, 0, EventFlags::OUT | EventFlags::ET)?;
        self.pipes.push(Pipe { fd, unwritten: VecDeque::new(), offset: 0 });
        Ok(())
    }

    /// No bytes mean the end.
    pub fn feed(&mut self, bytes: Vec<u8>) -> Option<Report> {
        self.pieces += u64::from(!bytes.is_empty());
        let piece = Rc::<[u8]>::from(bytes);
        self.pipes.iter_mut().for_each(|pipe| pipe.unwritten.push_back(piece.clone()));
        self.write()
    }

    pub fn resume(&mut self) -> Option<Report> {
        self.poller.tokens();
        self.write()
    }

    fn write(&mut self) -> Option<Report> {
        self.pipes.retain_mut(Pipe::write);
        let is_news = self.taken < self.pieces && self.pipes.iter().any(|pipe| pipe.unwritten.is_empty());
        is_news.then(|| {
            self.taken = self.pieces;
            Report::InputTaken(self.taken)
        })
    }
}
