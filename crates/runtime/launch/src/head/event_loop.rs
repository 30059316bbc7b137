//! The event loop on the front end's host, which joins the head, the root agent and the front end's streams.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use tutti_pmi::flush;
use tutti_sys::poll::readable;
use tutti_sys::process;
use tutti_sys::signal::{self, SIGPIPE};

use crate::Settings;
use crate::agent::Agent;
use crate::channel::frames;
use crate::frontend::Notice;
use crate::head::Head;
use crate::protocol::{Order, Report};
use crate::stdio::input;
use crate::stdio::sinks::Output;
use crate::stdio::writer::{Event, Task, Writer, print_error};

/// Once we have been told to stop, how long we wait for the last output to be flushed and to come,
const LAST_OUTPUT: Duration = flush::TIMEOUT.saturating_add(Duration::from_secs(1));
/// and then for it to be read.
const LAST_READ: Duration = Duration::from_millis(500);

/// All that the process does. The front end writes its standard input to `input`, if asked to.
pub(crate) fn serve(frontend: UnixStream, input: UnixStream, settings: &Settings, head: Head, agent: Agent) {
    let mut root = Root {
        frontend,
        has_frontend: true,
        input,
        wants_input: false,
        input_sent: 0,
        head,
        agent,
        tasks: Vec::new(),
        is_output_plain: settings.output == Output::default(),
        announced: false,
        done: false,
    };
    // The thread comes after the ranks: with two threads, the table of descriptors grows slowly.
    root.exchange();
    let journals = settings.journals.as_ref().map(|(_, pipe)| pipe.clone());
    let notice = match Writer::start(settings.output.clone(), journals) {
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
    /// Whether a rank has taken all the pieces of it that have been sent.
    wants_input: bool,
    input_sent: u64,
    head: Head,
    agent: Agent,
    tasks: Vec<Task>,
    is_output_plain: bool,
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
            self.tasks.drain(..).for_each(|task| output.send(task));
            self.head.notices.drain(..).for_each(|notice| output.send(Task::Print(notice)));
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
            let input = self.wants_input.then(|| self.input.as_fd());
            let [frontend, input, event] =
                self.agent.wait([frontend, input, Some(output.as_fd())], deadline)?;
            if frontend {
                self.read_frontend();
            }
            if input {
                self.send_input();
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
                Some(Report::Output(piece)) => self.tasks.push(Task::Write(piece)),
                Some(Report::InputTaken(pieces)) => self.wants_input |= pieces == self.input_sent,
                Some(Report::Time { host, asked }) => {
                    self.agent.execute(Order::Time { host, asked, time: tutti_journal::monotonic() });
                }
                Some(Report::Done) => self.done = true,
                Some(report) => self.head.handle(report),
                None => match self.head.next_order() {
                    Some(order) => {
                        if let (Order::Start(job), false) = (&order, self.is_output_plain) {
                            self.tasks.extend(self.head.hosts_of(*job).map(Task::AddJob));
                        }
                        self.agent.execute(order);
                    }
                    None => break,
                },
            }
        }
        if let Some(hosts) = self.head.input_hosts.as_ref().filter(|_| !self.announced) {
            (self.announced, self.wants_input) = (true, !hosts.is_empty());
            let processes = std::mem::take(&mut self.head.processes);
            Notice::Started { wants_input: self.wants_input, processes }.send(&self.frontend);
        }
    }

    fn send_input(&mut self) {
        let mut bytes = vec![0; input::PIECE];
        let length = self.input.read(&mut bytes).unwrap_or(0);
        (self.wants_input, self.input_sent) = (false, self.input_sent + 1);
        for &host in self.head.input_hosts.iter().flatten() {
            self.agent.execute(Order::Input { host, bytes: bytes[..length].to_vec() });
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
