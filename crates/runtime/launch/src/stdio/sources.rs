//! Reading the output of this host's ranks.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Instant;

use slab::Slab;
use tutti_sys::fd::{nonblocking, open_terminal, pipe_capacity, read_more};
use tutti_sys::poll::{Epoll, EventFlags};
use tutti_sys::socket::transferred;

use crate::protocol::{Piece, RankId, Stream};
use crate::stdio::lines::Pending;

/// Our end and a rank's end of a stream. Given rows and columns it is a terminal while the system has some
/// left, since programs hold their output back from a pipe.
pub(crate) fn open_stream(terminal: Option<(u16, u16)>) -> io::Result<(OwnedFd, OwnedFd)> {
    let pipe = || io::pipe().map(|(ours, theirs)| (ours.into(), theirs.into()));
    terminal.and_then(|size| open_terminal(size).ok()).map_or_else(pipe, Ok)
}

/// More than a terminal holds.
const TERMINAL_BYTES: usize = 128 << 10;

/// One stream of one rank.
struct Source {
    fd: File,
    from: RankId,
    stream: Stream,
    pending: Pending,
    /// Once the ranks are gone, how many more bytes can be theirs. Another writer may never pause.
    left: usize,
}

pub(crate) struct Sources {
    /// Readable while one of them is.
    pub poller: Epoll,
    sources: Slab<Source>,
    /// The sources with an unfinished line, by when it is due.
    waiting: BTreeSet<(Instant, usize)>,
    /// For each stream, the rank whose unfinished line went out last.
    open_line: [Option<RankId>; 2],
    /// There is one rank in all, so no line needs to be kept whole.
    pub is_only_rank: bool,
    /// The ranks are gone, so a source ends when it is empty, whoever else holds it open.
    closing: bool,
    /// Those that have ended so.
    pub held: Vec<(File, Stream)>,
    buffer: Vec<u8>,
    ready: Vec<Piece>,
}

impl Sources {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            poller: Epoll::new()?,
            sources: Slab::new(),
            waiting: BTreeSet::new(),
            open_line: [None; 2],
            is_only_rank: false,
            closing: false,
            held: Vec::new(),
            buffer: Vec::with_capacity(1 << 16),
            ready: Vec::new(),
        })
    }

    pub fn add(&mut self, fd: OwnedFd, from: RankId, stream: Stream) -> io::Result<()> {
        let fd = nonblocking(fd)?;
        self.poller.add(&fd, self.sources.vacant_key() as u64, EventFlags::IN)?;
        self.sources.insert(Source { fd, from, stream, pending: Pending::default(), left: usize::MAX });
        Ok(())
    }

    pub fn close(&mut self) {
        self.closing = true;
        for (_, source) in &mut self.sources {
            source.left = pipe_capacity(&source.fd).unwrap_or(TERMINAL_BYTES);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// When to [`read`](Self::read) even if nothing is readable.
    pub fn deadline(&self) -> Option<Instant> {
        if self.closing && !self.is_empty() {
            Some(Instant::now())
        } else {
            self.waiting.first().map(|it| it.0)
        }
    }

    /// What can go out now. It reads each source once at most, and does not wait.
    pub fn read(&mut self, is_readable: bool) -> Vec<Piece> {
        let keys = match (self.closing, is_readable) {
            (true, _) => self.sources.iter().map(|(key, _)| key).collect(),
            (false, true) => self.poller.tokens().into_iter().map(|token| token as usize).collect(),
            (false, false) => Vec::new(),
        };
        keys.into_iter().for_each(|key| _ = self.read_one(key));
        // Time may have passed without credit, so the end of the line may be there by now.
        let now = Instant::now();
        while let Some(&(_, key)) = self.waiting.first().filter(|entry| entry.0 <= now) {
            let got_more = self.read_one(key);
            let due = self.sources.get(key).and_then(|source| source.pending.due());
            if due.is_some_and(|due| due <= now || !got_more) {
                self.release(key, |pending, _| pending.take());
            }
        }
        std::mem::take(&mut self.ready)
    }

    /// Says whether there was anything. At its end the source is removed.
    fn read_one(&mut self, key: usize) -> bool {
        self.buffer.clear();
        let source = &self.sources[key];
        // Nothing is held back from the echo of typing after a prompt.
        let typing = self.open_line[source.stream as usize] == Some(source.from);
        let outcome =
            if source.left == 0 { Ok(0) } else { transferred(read_more(&source.fd, &mut self.buffer)) };
        self.sources[key].left = source.left.saturating_sub(self.buffer.len());
        match outcome {
            Ok(0) if !self.closing => {}
            // A terminal ends with an error.
            Ok(0) | Err(_) => {
                self.release(key, |pending, _| pending.take());
                let Source { fd, stream, .. } = self.sources.remove(key);
                self.poller.remove(&fd);
                self.held.extend(outcome.is_ok().then_some((fd, stream)));
            }
            Ok(_) if self.is_only_rank || (typing && !self.buffer.contains(&b'\n')) => {
                self.release(key, |_, bytes| bytes.to_vec());
            }
            Ok(_) => self.release(key, |pending, bytes| pending.push(bytes, Instant::now())),
        }
        !self.buffer.is_empty()
    }

    /// Changes what a source holds back, given what was just read, and makes ready what that lets go.
    fn release(&mut self, key: usize, change: impl FnOnce(&mut Pending, &[u8]) -> Vec<u8>) {
        let Source { from, stream, pending, .. } = &mut self.sources[key];
        if let Some(due) = pending.due() {
            self.waiting.remove(&(due, key));
        }
        let bytes = change(pending, &self.buffer);
        self.waiting.extend(pending.due().map(|due| (due, key)));
        if let Some(&last) = bytes.last() {
            self.open_line[*stream as usize] = (last != b'\n').then_some(*from);
            self.ready.push(Piece { from: *from, stream: *stream, bytes });
        }
    }
}
