//! The event loop on the front end's host, which joins the head, the root agent and the front end's streams.

use std::io::{self, PipeWriter, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tutti_pmi::flush;
use tutti_sys::poll::readable;
use tutti_sys::process;
use tutti_sys::signal::{self, SIGPIPE};

use crate::agent::Agent;
use crate::channel::frames;
use crate::frontend::Notice;
use crate::head::Head;
use crate::protocol::{HostId, Order, Origin, Piece, ROOT, Report};
use crate::stdio::input;
use crate::stdio::writer::{Event, Writer, print_error};

/// Once we have been told to stop, how long we wait for the last output to be flushed and to come,
const LAST_OUTPUT: Duration = flush::TIMEOUT.saturating_add(Duration::from_secs(1));
/// and then for it to be read.
const LAST_READ: Duration = Duration::from_millis(500);

/// All that the process does. The front end writes its standard input to `input`, if asked to.
pub(crate) fn serve(
    frontend: UnixStream,
    input: UnixStream,
    journals: Option<Arc<PipeWriter>>,
    head: Head,
    agent: Agent,
) {
    let mut root = Root {
        frontend,
        has_frontend: true,
        input,
        input_wanted: None,
        head,
        agent,
        pieces: Vec::new(),
        announced: false,
        done: false,
    };
    // The thread comes after the ranks: with two threads, the table of descriptors grows slowly.
    root.exchange();
    let notice = match Writer::start(journals) {
        Ok(output) => {
            let ended = Notice::Ended { status: root.run(output), is_fatal: root.head.ending.is_fatal() };
            root.head.start_failure.take().map_or(ended, Notice::not_started)
        }
        Err(cause) => {
            process::kill_descendants(&[]);
            Notice::not_started(format!("cannot start a thread for the job's output: {cause}"))
        }
    };
    root.agent.leave();
    notice.send(&root.frontend);
}

struct Root {
    frontend: UnixStream,
    has_frontend: bool,
    input: UnixStream,
    /// The host of rank 0, while that waits for input from us.
    input_wanted: Option<HostId>,
    head: Head,
    agent: Agent,
    pieces: Vec<Piece>,
    announced: bool,
    done: bool,
}

impl Root {
    /// Returns the exit status.
    fn run(&mut self, output: Writer) -> u8 {
        if let Err(cause) = self.watch(&output) {
            self.head.ending.stop(1, Some(format!("the launcher failed: {cause}")));
        }
        // An agent that is still there ends its ranks when its channel closes.
        if !self.agent.ends_in_success {
            process::kill_descendants(&[]);
        }
        let (status, messages) = self.head.outcome();
        output.finish(messages);

        let since = Instant::now();
        loop {
            let deadline = self.head.ending.urgent_since().map(|urgent| urgent.max(since) + LAST_READ);
            match readable([Some(output.as_fd()), self.has_frontend.then(|| self.frontend.as_fd())], deadline)
            {
                Ok([true, _]) if matches!(output.next_event(), Some(Event::Stopped)) => break,
                Ok([true, _]) => {}
                Ok([false, true]) => self.read_frontend(),
                _ => return status.max(1),
            }
        }
        match output.join() {
            Ok(()) => status,
            // As quiet as any other program before `| head`.
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => signal::exit_status(SIGPIPE),
            Err(cause) => {
                print_error(&format!("cannot write the job's output: {cause}"));
                status.max(1)
            }
        }
    }

    /// Runs until every agent is done, or nobody wants to wait for that.
    fn watch(&mut self, output: &Writer) -> io::Result<()> {
        loop {
            self.exchange();
            self.pieces.drain(..).for_each(|piece| output.write(piece));
            self.head.notices.drain(..).for_each(|notice| output.print(notice));
            if self.done {
                return Ok(());
            }
            let deadline = match self.head.killed_at {
                None => self.head.deadline(),
                Some(killed) => {
                    self.head.ending.urgent_since().map(|urgent| urgent.max(killed) + LAST_OUTPUT)
                }
            };
            if self.head.killed_at.is_some() && deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                // Output is lost, which must not look like success.
                self.head.ending.note(1, None);
                return Ok(());
            }
            let frontend = self.has_frontend.then(|| self.frontend.as_fd());
            let input = self.input_wanted.map(|_| self.input.as_fd());
            let [frontend, input, event] =
                self.agent.wait([frontend, input, Some(output.as_fd())], deadline)?;
            if frontend {
                self.read_frontend();
            }
            if let Some(host) = self.input_wanted.take_if(|_| input) {
                let mut bytes = vec![0; input::PIECE];
                let length = self.input.read(&mut bytes).unwrap_or(0);
                bytes.truncate(length);
                self.agent.execute(Order::Input { host, bytes });
            }
            match event.then(|| output.next_event()).flatten() {
                Some(Event::Credit) => self.agent.execute(Order::Credit),
                Some(Event::Broken) => self.head.ending.stop(1, None),
                Some(Event::Stopped) => {
                    return Err(io::Error::other("the thread for the output has stopped"));
                }
                None => {}
            }
        }
    }

    /// Passes orders and reports between the head and the agent until neither has any.
    fn exchange(&mut self) {
        loop {
            match self.agent.next_report() {
                Some(Report::Output(piece)) => self.pieces.push(piece),
                Some(Report::InputTaken) => self.input_wanted = self.head.first_host,
                Some(Report::Time { host, asked }) => {
                    self.agent.execute(Order::Time { host, asked, time: tutti_journal::monotonic() });
                }
                Some(Report::Done) => self.done = true,
                Some(report) => self.head.handle(report),
                None => match self.head.next_order() {
                    Some(order) => self.agent.execute(order),
                    None => break,
                },
            }
        }
        if let Some(host) = self.head.first_host.filter(|_| !self.announced) {
            self.announced = true;
            self.input_wanted =
                Some(host).filter(|&host| host != ROOT && self.head.origin == Origin::CommandLine);
            Notice::Started { wants_input: self.input_wanted.is_some() }.send(&self.frontend);
        }
    }

    /// It sends only the signals that it gets.
    fn read_frontend(&mut self) {
        match frames::read(&self.frontend) {
            Some((number, delivered)) => self.head.signal(number, delivered),
            None => {
                self.has_frontend = false;
                self.head.ending.abandon();
            }
        }
    }
}
