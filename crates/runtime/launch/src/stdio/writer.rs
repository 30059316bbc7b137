//! Writing the output of all ranks to ours.
//!
//! A thread does it. When our reader is slow the thread blocks and gives no credit, the pipes fill and the
//! ranks wait, while the head stays free to end the job.

use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};

use tutti_sys::{limits, poll};

use crate::protocol::{Piece, Stream};
use crate::stdio::flow::CreditCounter;
use crate::stdio::sinks::{JobHosts, Output, Sinks, write_all};

/// What the thread reports.
pub(crate) enum Event {
    Credit,
    /// Writing has failed. The thread still writes what it can.
    Broken,
    Stopped,
}

/// What the thread does, in order.
pub(crate) enum Task {
    /// It comes before the job's output, unless that is passed on unchanged.
    AddJob(JobHosts),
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
    pub fn start(output: Output, journals: Option<Arc<PipeWriter>>) -> io::Result<Self> {
        let (their_events, events) = poll::channel()?;
        let (tasks, their_tasks) = mpsc::channel();
        // Without a size, the standard library would look for one in the environment.
        let work = || work(their_tasks, their_events, Sinks::new(output), journals);
        let thread = thread::Builder::new().stack_size(1 << 20).spawn(work)?;
        Ok(Self { tasks, events, thread })
    }

    pub fn send(&self, task: Task) {
        _ = self.tasks.send(task);
    }

    pub fn finish(&self, messages: Vec<String>) {
        messages.into_iter().for_each(|message| self.send(Task::Print(message)));
        self.send(Task::Finish);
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
    mut sinks: Sinks,
    journals: Option<Arc<PipeWriter>>,
) -> io::Result<()> {
    let (mut counter, mut outcome) = (CreditCounter::default(), Ok(()));
    let print = |sinks: &mut Sinks, message: &str| {
        sinks.end_error_line();
        print_error(message);
    };
    for task in tasks {
        let was_ok = outcome.is_ok();
        match task {
            Task::AddJob(job) => outcome = outcome.and(sinks.add_job(job)),
            Task::Write(piece) => {
                match piece.stream {
                    // This fails only if the front end is gone, which ends the job anyway.
                    Stream::Journal => _ = journals.as_deref().map(|mut pipe| pipe.write_all(&piece.bytes)),
                    Stream::Notice => print(&mut sinks, &String::from_utf8_lossy(&piece.bytes)),
                    Stream::Stdout | Stream::Stderr => outcome = outcome.and(sinks.write(&piece)),
                }
                (0..counter.add(&piece)).for_each(|_| events.send(Event::Credit));
            }
            Task::Print(message) => print(&mut sinks, &message),
            Task::Finish => break,
        }
        if was_ok && outcome.is_err() {
            events.send(Event::Broken);
        }
    }
    outcome.and(sinks.finish())
}

/// Prints a line on standard error.
pub(crate) fn print_error(message: &str) {
    _ = write_all(Stream::Stderr, format!("mpiexec: {}\n", limits::explain(message)).as_bytes());
}
