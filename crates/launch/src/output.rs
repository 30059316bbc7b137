//! Carrying the ranks' output to ours.
//!
//! One thread reads and writes it all. When our reader is slow the thread blocks, the pipes fill and
//! the ranks wait, while the agent stays free to end the job.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, epoll, poll};
use rustix::io::{Errno, ioctl_fionbio, read, retry_on_intr, write};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, OutputModes, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};
use slab::Slab;

use crate::lines::{Pending, tagged};
use crate::poll::{timeout_until, unwatch, watch};

/// The token of the socket to the agent's main thread. The others are keys of sources.
const BELL: u64 = u64::MAX;

/// Stands for a source that has ended, since its key will be reused.
const GONE: usize = usize::MAX;

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub fn name(self) -> &'static str {
        ["stdout", "stderr"][self as usize]
    }

    fn fd(self) -> BorrowedFd<'static> {
        [rustix::stdio::stdout(), rustix::stdio::stderr()][self as usize]
    }

    /// Our end and a rank's end of this stream. Where ours is a terminal, so is the rank's while the
    /// system has some left, since programs hold their output back from a pipe.
    pub fn channel(self) -> io::Result<(OwnedFd, OwnedFd)> {
        let terminal = matches!(self, Self::Stdout).then(|| self.terminal().ok()).flatten();
        let (ours, theirs) = terminal.map_or_else(|| pipe_with(PipeFlags::CLOEXEC), Ok)?;
        ioctl_fionbio(&ours, true)?;
        Ok((ours, theirs))
    }

    fn terminal(self) -> Result<(OwnedFd, OwnedFd), Errno> {
        let size = tcgetwinsize(self.fd())?;
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let ours = openpt(flags)?;
        unlockpt(&ours)?;
        let theirs = ioctl_tiocgptpeer(&ours, flags)?;
        let mut modes = tcgetattr(&theirs)?;
        modes.output_modes -= OutputModes::OPOST;
        tcsetattr(&theirs, OptionalActions::Now, &modes)?;
        tcsetwinsize(&theirs, size)?;
        Ok((ours, theirs))
    }

    fn write_all(self, mut bytes: &[u8]) -> Result<(), Errno> {
        while !bytes.is_empty() {
            match retry_on_intr(|| write(self.fd(), bytes)) {
                Ok(written) => bytes = &bytes[written..],
                Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&self.fd(), PollFlags::OUT)], None),
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }
}

/// One stream of one rank.
pub(crate) struct Source {
    fd: OwnedFd,
    stream: Stream,
    tag: Option<String>,
    pending: Pending,
}

impl Source {
    pub fn new(fd: OwnedFd, stream: Stream, tag: Option<String>) -> Self {
        Self { fd, stream, tag, pending: Pending::default() }
    }
}

enum Order {
    Carry(Vec<Source>),
    /// Carry what is left, print these lines on standard error, and stop.
    Finish(Vec<String>),
}

/// The handle of the thread. It becomes readable when the thread has stopped.
pub(crate) struct Output {
    orders: Sender<Order>,
    bell: UnixStream,
    thread: JoinHandle<io::Result<()>>,
}

impl Output {
    pub fn start() -> io::Result<Self> {
        let (bell, their_bell) = UnixStream::pair()?;
        let (orders, their_orders) = mpsc::channel();
        let poller = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        watch(&poller, &their_bell, BELL)?;
        let mut carrier = Carrier {
            poller,
            sources: Slab::new(),
            waiting: BTreeSet::new(),
            open_line: [None; 2],
            added: 0,
        };
        // Without a size, the standard library would look for one in the environment.
        let thread = thread::Builder::new().stack_size(1 << 20).spawn(move || {
            let outcome = carrier.run(&their_bell, &their_orders);
            // The pipes stay open until the agent exits, or the ranks would be blamed for dying of SIGPIPE.
            std::mem::forget(carrier);
            _ = their_bell.shutdown(Shutdown::Both);
            outcome
        })?;
        Ok(Self { orders, bell, thread })
    }

    pub fn carry(&self, sources: Vec<Source>) {
        self.order(Order::Carry(sources));
    }

    pub fn finish(&self, messages: Vec<String>) {
        self.order(Order::Finish(messages));
    }

    /// Why the thread stopped.
    pub fn join(self) -> io::Result<()> {
        self.thread.join().unwrap_or_else(|_| Err(io::Error::other("its thread panicked")))
    }

    fn order(&self, order: Order) {
        // A thread that has stopped is noticed by polling.
        _ = self.orders.send(order);
        _ = (&self.bell).write(&[0]);
    }
}

impl AsFd for Output {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

/// Prints a line on standard error without the standard library's lock, which a fork may have copied shut.
pub(crate) fn complain(message: &str) {
    _ = Stream::Stderr.write_all(format!("mpiexec: {message}\n").as_bytes());
}

struct Carrier {
    poller: OwnedFd,
    sources: Slab<Source>,
    /// The sources with an unfinished line, by when it is due.
    waiting: BTreeSet<(Instant, usize)>,
    /// For each stream, the source whose unfinished line went out last.
    open_line: [Option<usize>; 2],
    /// How many sources there have been.
    added: usize,
}

impl Carrier {
    fn run(&mut self, bell: &UnixStream, orders: &Receiver<Order>) -> io::Result<()> {
        let (mut events, mut buffer) = (Vec::with_capacity(256), Vec::with_capacity(1 << 16));
        loop {
            let timeout = timeout_until(self.waiting.first().map(|entry| entry.0));
            retry_on_intr(|| epoll::wait(&self.poller, spare_capacity(&mut events), timeout.as_ref()))?;
            for token in events.drain(..).map(|event: epoll::Event| event.data.u64()) {
                if token != BELL {
                    self.read(token as usize, &mut buffer)?;
                    continue;
                }
                read(bell, &mut [0])?;
                match orders.recv().map_err(io::Error::other)? {
                    Order::Carry(sources) => sources.into_iter().try_for_each(|source| self.add(source))?,
                    Order::Finish(messages) => return self.finish(messages, &mut buffer),
                }
            }
            // Time may have passed in a blocked write, so the end of the line may be there by now.
            let now = Instant::now();
            while let Some(&(_, key)) = self.waiting.first().filter(|entry| entry.0 <= now) {
                let got_more = self.read(key, &mut buffer)?;
                let due = self.sources.get(key).and_then(|source| source.pending.due());
                if due.is_some_and(|due| due <= now || !got_more) {
                    self.release(key, Pending::take)?;
                }
            }
        }
    }

    fn add(&mut self, source: Source) -> io::Result<()> {
        watch(&self.poller, &source.fd, self.sources.vacant_key() as u64)?;
        self.sources.insert(source);
        self.added += 1;
        Ok(())
    }

    fn finish(&mut self, messages: Vec<String>, buffer: &mut Vec<u8>) -> io::Result<()> {
        let keys: Vec<_> = self.sources.iter().map(|(key, _)| key).collect();
        for key in keys {
            while self.read(key, buffer)? {}
            if self.sources.contains(key) {
                self.release(key, Pending::take)?;
            }
        }
        for message in messages {
            if self.open_line[Stream::Stderr as usize].take().is_some() {
                Stream::Stderr.write_all(b"\n")?;
            }
            complain(&message);
        }
        Ok(())
    }

    /// Reads once, and says whether there was anything. At its end the source is removed.
    fn read(&mut self, key: usize, buffer: &mut Vec<u8>) -> io::Result<bool> {
        buffer.clear();
        let source = &self.sources[key];
        // Nothing is held back from a lone rank, nor from the echo of typing after a prompt.
        let alone = self.added <= 2;
        let typing = self.open_line[source.stream as usize] == Some(key);
        match retry_on_intr(|| read(&source.fd, spare_capacity(&mut *buffer))) {
            Err(Errno::AGAIN) => {}
            // A terminal ends with an error.
            Ok(0) | Err(_) => {
                self.release(key, Pending::take)?;
                let source = self.sources.remove(key);
                unwatch(&self.poller, Some(source.fd));
                if self.open_line[source.stream as usize] == Some(key) {
                    self.open_line[source.stream as usize] = Some(GONE);
                }
            }
            Ok(_) if alone || (typing && !buffer.contains(&b'\n')) => self.write(key, buffer)?,
            Ok(_) => self.release(key, |pending| pending.push(buffer, Instant::now()))?,
        }
        Ok(!buffer.is_empty())
    }

    /// Changes what a source holds back, and writes what that lets go.
    fn release(&mut self, key: usize, change: impl FnOnce(&mut Pending) -> Vec<u8>) -> io::Result<()> {
        let pending = &mut self.sources[key].pending;
        if let Some(due) = pending.due() {
            self.waiting.remove(&(due, key));
        }
        let ready = change(pending);
        self.waiting.extend(pending.due().map(|due| (due, key)));
        self.write(key, &ready)
    }

    fn write(&mut self, key: usize, bytes: &[u8]) -> io::Result<()> {
        let Some(&last) = bytes.last() else { return Ok(()) };
        let Source { stream, tag, .. } = &self.sources[key];
        let open = std::mem::replace(&mut self.open_line[*stream as usize], (last != b'\n').then_some(key));
        let Some(tag) = tag else { return Ok(stream.write_all(bytes)?) };
        if open.is_some_and(|open| open != key) {
            stream.write_all(b"\n")?;
        }
        Ok(stream.write_all(&tagged(bytes, tag, open == Some(key)))?)
    }
}
