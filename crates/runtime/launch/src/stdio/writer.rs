//! Writing the output of all ranks to ours.
//!
//! A thread does it. When our reader is slow the thread blocks and gives no credit, the pipes fill and the
//! ranks wait, while the head stays free to end the job.

use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};

use tutti_sys::{fd, limits, poll};

use crate::protocol::{Piece, RankId, Stream};
use crate::stdio::flow::CreditCounter;
use crate::stdio::lines::tagged;

/// What the thread reports.
pub(crate) enum Event {
    Credit,
    /// Writing has failed. The thread drops all further output.
    Broken,
    Stopped,
}

enum Task {
    Write(Piece),
    /// Print this on standard error.
    Print(String),
    Finish,
}

/// The handle of the thread. It is readable while there may be an [`Event`].
pub(crate) struct Writer {
    tasks: Sender<Task>,
    events: poll::Receiver<Event>,
    thread: JoinHandle<io::Result<()>>,
}

impl Writer {
    pub fn start(journals: Option<Arc<PipeWriter>>) -> io::Result<Self> {
        let (their_events, events) = poll::channel()?;
        let (tasks, their_tasks) = mpsc::channel();
        // Without a size, the standard library would look for one in the environment.
        let thread =
            thread::Builder::new().stack_size(1 << 20).spawn(|| work(their_tasks, their_events, journals))?;
        Ok(Self { tasks, events, thread })
    }

    pub fn write(&self, piece: Piece) {
        _ = self.tasks.send(Task::Write(piece));
    }

    pub fn print(&self, message: String) {
        _ = self.tasks.send(Task::Print(message));
    }

    pub fn finish(&self, messages: Vec<String>) {
        messages.into_iter().for_each(|message| self.print(message));
        _ = self.tasks.send(Task::Finish);
    }

    pub fn next_event(&self) -> Option<Event> {
        let event = self.events.try_recv();
        event.map_or_else(|cause| (cause == TryRecvError::Disconnected).then_some(Event::Stopped), Some)
    }

    /// Whether all was written.
    pub fn join(self) -> io::Result<()> {
        self.thread.join().unwrap_or_else(|_| Err(io::Error::other("its thread panicked")))
    }
}

impl AsFd for Writer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}

fn work(
    tasks: Receiver<Task>,
    events: poll::Sender<Event>,
    journals: Option<Arc<PipeWriter>>,
) -> io::Result<()> {
    // For each stream, the rank whose unfinished line went out last.
    let mut open_line = [None; 2];
    let (mut counter, mut outcome) = (CreditCounter::default(), Ok(()));
    for task in tasks {
        match task {
            Task::Write(piece) => {
                if piece.stream == Stream::Journal {
                    // This fails only if the front end is gone, which ends the job anyway.
                    _ = journals.as_deref().map(|mut pipe| pipe.write_all(&piece.bytes));
                } else if outcome.is_ok() {
                    outcome = write_piece(&piece, &mut open_line[piece.stream as usize]);
                    if outcome.is_err() {
                        events.send(Event::Broken);
                    }
                }
                (0..counter.add(&piece)).for_each(|_| events.send(Event::Credit));
            }
            Task::Print(message) => {
                if open_line[Stream::Stderr as usize].take().is_some() {
                    _ = write_all(Stream::Stderr, b"\n");
                }
                print_error(&message);
            }
            Task::Finish => break,
        }
    }
    outcome
}

fn write_piece(Piece { from, stream, tag, bytes }: &Piece, open_line: &mut Option<RankId>) -> io::Result<()> {
    let open = std::mem::replace(open_line, (!bytes.ends_with(b"\n")).then_some(*from));
    let Some(tag) = tag else { return write_all(*stream, bytes) };
    if open.is_some_and(|open| open != *from) {
        write_all(*stream, b"\n")?;
    }
    write_all(*stream, &tagged(bytes, tag, open == Some(*from)))
}

pub(crate) fn write_all(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    fd::write_all([fd::stdout(), fd::stderr()][stream as usize], bytes)
}

/// Prints a line on standard error.
pub(crate) fn print_error(message: &str) {
    _ = write_all(Stream::Stderr, format!("mpiexec: {}\n", limits::explain(message)).as_bytes());
}
