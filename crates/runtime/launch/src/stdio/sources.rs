//! Reading the output of this host's ranks.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, ioctl_fionbio, read};
use rustix::pipe::{PipeFlags, fcntl_getpipe_size, pipe_with};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, OutputModes, Winsize, tcgetattr, tcsetattr, tcsetwinsize};
use slab::Slab;

use crate::poll::{new_poller, ready_tokens, unwatch, watch};
use crate::protocol::{Piece, RankId, Stream};
use crate::stdio::lines::Pending;

/// Our end and a rank's end of a stream. Given rows and columns it is a terminal while the system has some
/// left, since programs hold their output back from a pipe.
pub(crate) fn channel(terminal: Option<(u16, u16)>) -> io::Result<(OwnedFd, OwnedFd)> {
    let terminal = terminal.and_then(|size| open_terminal(size).ok());
    let (ours, theirs) = terminal.map_or_else(|| pipe_with(PipeFlags::CLOEXEC), Ok)?;
    ioctl_fionbio(&ours, true)?;
    Ok((ours, theirs))
}

fn open_terminal((ws_row, ws_col): (u16, u16)) -> Result<(OwnedFd, OwnedFd), Errno> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = openpt(flags)?;
    unlockpt(&ours)?;
    let theirs = ioctl_tiocgptpeer(&ours, flags)?;
    let mut modes = tcgetattr(&theirs)?;
    modes.output_modes -= OutputModes::OPOST;
    tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    tcsetwinsize(&theirs, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((ours, theirs))
}

/// More than a terminal holds.
const TERMINAL_BYTES: usize = 128 << 10;

/// One stream of one rank.
struct Source {
    fd: OwnedFd,
    from: RankId,
    stream: Stream,
    tag: Option<String>,
    pending: Pending,
    /// Once the ranks are gone, how many more bytes can be theirs. Another writer may never pause.
    left: usize,
}

/// It is readable while one of them is.
pub(crate) struct Sources {
    poller: OwnedFd,
    sources: Slab<Source>,
    /// The sources with an unfinished line, by when it is due.
    waiting: BTreeSet<(Instant, usize)>,
    /// For each stream, the rank whose unfinished line went out last.
    open_line: [Option<RankId>; 2],
    /// There is one rank in all, so no line needs to be kept whole.
    pub lone: bool,
    /// The ranks are gone, so a source ends when it is empty, whoever else holds it open.
    closing: bool,
    /// Those that have ended so.
    pub held: Vec<(OwnedFd, Stream)>,
    buffer: Vec<u8>,
    ready: Vec<Piece>,
}

impl Sources {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            poller: new_poller()?,
            sources: Slab::new(),
            waiting: BTreeSet::new(),
            open_line: [None; 2],
            lone: false,
            closing: false,
            held: Vec::new(),
            buffer: Vec::with_capacity(1 << 16),
            ready: Vec::new(),
        })
    }

    pub fn add(&mut self, fd: OwnedFd, from: RankId, stream: Stream, tag: Option<String>) -> io::Result<()> {
        watch(&self.poller, &fd, self.sources.vacant_key() as u64)?;
        self.sources.insert(Source { fd, from, stream, tag, pending: Pending::default(), left: usize::MAX });
        Ok(())
    }

    pub fn close(&mut self) {
        self.closing = true;
        for (_, source) in &mut self.sources {
            source.left = fcntl_getpipe_size(&source.fd).unwrap_or(TERMINAL_BYTES);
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
    pub fn read(&mut self, is_readable: bool) -> io::Result<Vec<Piece>> {
        let keys = match (self.closing, is_readable) {
            (true, _) => self.sources.iter().map(|(key, _)| key).collect(),
            (false, true) => ready_tokens(&self.poller)?.into_iter().map(|token| token as usize).collect(),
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
        Ok(std::mem::take(&mut self.ready))
    }

    /// Says whether there was anything. At its end the source is removed.
    fn read_one(&mut self, key: usize) -> bool {
        self.buffer.clear();
        let source = &self.sources[key];
        // Nothing is held back from the echo of typing after a prompt.
        let typing = self.open_line[source.stream as usize] == Some(source.from);
        let outcome = if source.left == 0 {
            Err(Errno::AGAIN)
        } else {
            read(&source.fd, spare_capacity(&mut self.buffer))
        };
        self.sources[key].left = source.left.saturating_sub(self.buffer.len());
        match outcome {
            Err(Errno::AGAIN) if !self.closing => {}
            // A terminal ends with an error.
            Ok(0) | Err(_) => {
                self.release(key, |pending, _| pending.take());
                let Source { fd, stream, .. } = self.sources.remove(key);
                unwatch(&self.poller, Some(&fd));
                self.held.extend((outcome == Err(Errno::AGAIN)).then_some((fd, stream)));
            }
            Ok(_) if self.lone || (typing && !self.buffer.contains(&b'\n')) => {
                self.release(key, |_, bytes| bytes.to_vec());
            }
            Ok(_) => self.release(key, |pending, bytes| pending.push(bytes, Instant::now())),
        }
        !self.buffer.is_empty()
    }

    /// Changes what a source holds back, given what was just read, and makes ready what that lets go.
    fn release(&mut self, key: usize, change: impl FnOnce(&mut Pending, &[u8]) -> Vec<u8>) {
        let Source { from, stream, tag, pending, .. } = &mut self.sources[key];
        if let Some(due) = pending.due() {
            self.waiting.remove(&(due, key));
        }
        let bytes = change(pending, &self.buffer);
        self.waiting.extend(pending.due().map(|due| (due, key)));
        if let Some(&last) = bytes.last() {
            self.open_line[*stream as usize] = (last != b'\n').then_some(*from);
            self.ready.push(Piece { from: *from, stream: *stream, tag: tag.clone(), bytes });
        }
    }
}

impl AsFd for Sources {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}
