//! Writing the output of all ranks to ours.
//!
//! A thread does it. When our reader is slow the thread blocks and gives no credit, the pipes fill and the
//! ranks wait, while the head stays free to end the job.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr, write};

use crate::limits;
use crate::protocol::{Piece, RankId, Stream};
use crate::stdio::flow::Debt;
use crate::stdio::lines::tagged;

/// What the thread tells.
pub(crate) enum News {
    Credit,
    /// Writing has failed. The thread drops all further output.
    Broken,
    Stopped,
}

enum Task {
    Write(Piece),
    /// Print this on standard error.
    Say(String),
    Finish,
}

/// The handle of the thread. It is readable while there is [`News`].
pub(crate) struct Output {
    tasks: Sender<Task>,
    news: UnixStream,
    thread: JoinHandle<io::Result<()>>,
}

impl Output {
    pub fn start(journals: Option<Arc<PipeWriter>>) -> io::Result<Self> {
        let (news, their_news) = UnixStream::pair()?;
        let (tasks, their_tasks) = mpsc::channel();
        // Without a size, the standard library would look for one in the environment.
        let thread =
            thread::Builder::new().stack_size(1 << 20).spawn(|| work(their_tasks, their_news, journals))?;
        Ok(Self { tasks, news, thread })
    }

    pub fn write(&self, piece: Piece) {
        _ = self.tasks.send(Task::Write(piece));
    }

    pub fn say(&self, message: String) {
        _ = self.tasks.send(Task::Say(message));
    }

    pub fn finish(&self, messages: Vec<String>) {
        messages.into_iter().for_each(|message| self.say(message));
        _ = self.tasks.send(Task::Finish);
    }

    pub fn news(&self) -> News {
        let mut byte = [0];
        match (&self.news).read(&mut byte) {
            Ok(1) if byte[0] == News::Credit as u8 => News::Credit,
            Ok(1) => News::Broken,
            _ => News::Stopped,
        }
    }

    /// Whether all was written.
    pub fn join(self) -> io::Result<()> {
        self.thread.join().unwrap_or_else(|_| Err(io::Error::other("its thread panicked")))
    }
}

impl AsFd for Output {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.news.as_fd()
    }
}

fn work(tasks: Receiver<Task>, mut news: UnixStream, journals: Option<Arc<PipeWriter>>) -> io::Result<()> {
    // For each stream, the rank whose unfinished line went out last.
    let mut open_line = [None; 2];
    let (mut debt, mut outcome) = (Debt::default(), Ok(()));
    for task in tasks {
        match task {
            Task::Write(piece) => {
                if piece.stream == Stream::Journal {
                    // This fails only if the owner is gone, which ends the job anyway.
                    _ = journals.as_deref().map(|mut pipe| pipe.write_all(&piece.bytes));
                } else if outcome.is_ok() {
                    outcome = write_piece(&piece, &mut open_line[piece.stream as usize]);
                    if outcome.is_err() {
                        news.write_all(&[News::Broken as u8])?;
                    }
                }
                news.write_all(&vec![News::Credit as u8; debt.add(&piece)])?;
            }
            Task::Say(message) => {
                if open_line[Stream::Stderr as usize].take().is_some() {
                    _ = write_all(Stream::Stderr, b"\n");
                }
                complain(&message);
            }
            Task::Finish => break,
        }
    }
    Ok(outcome?)
}

fn write_piece(
    Piece { from, stream, tag, bytes }: &Piece,
    open_line: &mut Option<RankId>,
) -> Result<(), Errno> {
    let open = std::mem::replace(open_line, (!bytes.ends_with(b"\n")).then_some(*from));
    let Some(tag) = tag else { return write_all(*stream, bytes) };
    if open.is_some_and(|open| open != *from) {
        write_all(*stream, b"\n")?;
    }
    write_all(*stream, &tagged(bytes, tag, open == Some(*from)))
}

pub(crate) fn write_all(stream: Stream, mut bytes: &[u8]) -> Result<(), Errno> {
    let fd = [rustix::stdio::stdout(), rustix::stdio::stderr()][stream as usize];
    while !bytes.is_empty() {
        match retry_on_intr(|| write(fd, bytes)) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None),
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

/// Prints a line on standard error without the standard library's lock, which a fork may have copied shut.
pub(crate) fn complain(message: &str) {
    _ = write_all(Stream::Stderr, format!("mpiexec: {}\n", limits::explain(message)).as_bytes());
}
