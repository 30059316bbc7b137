//! The front end: the process that asked for a job, or that `ssh` started for one.

use std::env;
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tutti_error::{Error, Result, error};
use tutti_pmi::{Decoder, Host, Launch, Message, escape};
use tutti_sys::poll::readable;
use tutti_sys::process::{self, Exit, Pid};
use tutti_sys::signal::{self, SIGSTOP, SIGTSTP, SignalFd};
use tutti_sys::thread::without_signals;
use tutti_sys::{fd, host, limits};
use tutti_topology::Topology;

use crate::Settings;
use crate::agent::{self, Agent};
use crate::binding::presented_host;
use crate::head::remote_shell::RemoteShell;
use crate::head::tree::Tree;
use crate::head::{self, Head};
use crate::protocol::{Origin, ROOT, Setup};
use crate::signals;
use crate::stdio::input;
use crate::stdio::writer::print_error;

/// Runs a job to its end, as `mpiexec` does, and returns its exit status. An error means that it did
/// not start. This takes over the process: its standard input, its signals and its orphans. Another
/// thread may take those signals from it, unless that thread was started [`without_signals`].
pub fn run(launch: &Launch, settings: &Settings) -> Result<u8> {
    let signals = take_over(&[signals::passed_on(), vec![signals::STATUS]].concat())?;
    let (mut child, mut input) = fork_root(launch, settings, Origin::CommandLine)?;
    loop {
        if !matches!(readable([child.socket.as_fd(), signals.as_fd()], None), Ok([false, _])) {
            let message = child.receive();
            let Some(started) = message.as_ref().filter(|message| message.command() == "started") else {
                return child.end(message).status();
            };
            if let Some(input) = input.take().filter(|_| started.require("input") == Ok(true)) {
                let copy = move || input::copy_stdin(input);
                without_signals(|| thread::Builder::new().spawn(copy)).map_err(cannot_watch)?;
            }
        }
        while let Some(received) = signals.take() {
            // This host's ranks are in our process group, so the terminal has signalled them too.
            let order =
                Message::new("signal").with("number", received.number).with("delivered", received.typed);
            _ = child.socket.write_all(order.to_string().as_bytes());
            if received.number == SIGTSTP {
                signal::send(process::getpid(), SIGSTOP);
            }
        }
    }
}

/// Starts a child job of a program that has no `mpiexec`, and changes nothing in this process.
///
/// The job writes to our standard output and error, and is killed when this process ends in any way.
/// A thread that takes no signals waits for it and all that it spawns. If they are cut short, it
/// calls `failed` with the exit status. The cause has been reported on standard error by then.
pub fn spawn(launch: &Launch, failed: impl FnOnce(u8) + Send + 'static) -> Result<JoinHandle<()>> {
    let (mut child, _) = fork_root(launch, &Settings::default(), Origin::Spawn)?;
    let message = child.receive();
    if message.as_ref().is_none_or(|message| message.command() != "started") {
        return Err(match child.end(message) {
            End::NotStarted(cause) => cause,
            _ => error!(Spawn, "the job ended while it was being started"),
        });
    }
    let wait = move || match child.wait() {
        End::Finished(_) | End::NotStarted(_) => {}
        End::Failed(status) => failed(status),
        End::AgentDied(status) => failed(report_death(status)),
    };
    without_signals(|| thread::Builder::new().spawn(wait))
        .map_err(|cause| error!(Spawn, "cannot start a thread to wait for the job: {cause}"))
}

/// Is the agent of this host for a job from another, as `mpiexec` is with [`AGENT_FLAG`](crate::AGENT_FLAG),
/// and returns its exit status. This takes over the process.
pub fn run_agent() -> Result<u8> {
    // A batch system may send these to every process of a job. The agent acts on those that ask it to end.
    let signals = take_over(&signals::passed_on())?;
    let env = env::vars_os().collect();
    let child = Child::fork(|frontend| {
        let outcome = agent::event_loop::serve(&frontend, env);
        if outcome.is_err() {
            process::kill_descendants(&[]);
        }
        send_exit(&frontend, 0, false, outcome.err());
    })?;
    while matches!(readable([child.socket.as_fd(), signals.as_fd()], None), Ok([false, _])) {
        while let Some(received) = signals.take() {
            signal::send(child.pid, received.number);
        }
    }
    let end = child.wait();
    if matches!(end, End::AgentDied(_)) {
        agent::event_loop::quit();
    }
    end.status()
}

fn take_over(signals: &[i32]) -> Result<SignalFd> {
    process::become_subreaper().map_err(cannot_watch)?;
    SignalFd::new(signals).map_err(cannot_watch)
}

fn cannot_watch(cause: io::Error) -> Error {
    error!(Spawn, "cannot watch over a job: {cause}")
}

/// Forks the head and the agent of this host. The socket that comes with it is for rank 0's input.
fn fork_root(launch: &Launch, settings: &Settings, origin: Origin) -> Result<(Child, Option<UnixStream>)> {
    // All that reads the environment comes before the fork, which may copy its lock while that is held.
    let setup = Setup {
        host: ROOT,
        name: host(),
        binding: settings.binding,
        report_bindings: settings.report_bindings,
        drop_in: settings.drop_in.clone(),
        tag: settings.tag.clone(),
        terminal: fd::terminal_size(fd::stdout()),
        link_timeout: link_timeout(launch)?,
        journals: settings.journals.as_ref().map(|(recording, _)| (*recording, tutti_journal::monotonic())),
    };
    let own = Host { name: host(), slots: Topology::new(presented_host(launch)?).affinity().count().max(1) };
    let (tree, env) = (Tree::new(own, settings, RemoteShell::new(settings)), env::vars_os().collect());
    let (input, their_input) = UnixStream::pair().map_err(cannot_watch)?;
    let mut input = Some(input);
    let journals = settings.journals.as_ref().map(|(_, pipe)| pipe.clone());
    let child = Child::fork(|frontend| {
        input = None;
        if origin == Origin::Spawn {
            close_inherited(&[frontend.as_raw_fd(), their_input.as_raw_fd()]);
        }
        let agent =
            Agent::new(setup, env).map_err(|cause| error!(Spawn, "cannot set up the launcher: {cause}"));
        match agent.and_then(|agent| Ok((Head::new(launch, origin, settings, tree)?, agent))) {
            Ok((head, agent)) => head::event_loop::serve(frontend, their_input, journals, head, agent),
            Err(cause) => send_exit(&frontend, 0, false, Some(cause)),
        }
    })?;
    Ok((child, input))
}

/// As the first program's ranks will read it, or else as we do.
fn link_timeout(launch: &Launch) -> Result<Duration> {
    const NAME: &str = "TUTTI_LINK_TIMEOUT";
    let value = launch.programs.first().and_then(|program| program.variable(NAME, &launch.env));
    let value = value.cloned().or_else(|| env::var_os(NAME));
    Ok(tutti_settings::Settings::from_lookup(|name| value.clone().filter(|_| name == NAME))?.link_timeout)
}

/// Sends the agent's last message, which the front end reads as an [`End`].
pub(crate) fn send_exit(
    mut frontend: &UnixStream,
    status: u8,
    is_fatal: bool,
    start_failure: Option<impl Display>,
) {
    let mut message = Message::new("exit").with("status", status).with("fatal", is_fatal);
    if let Some(cause) = start_failure {
        message = message.with("start_failure", escape(limits::explain(cause)));
    }
    _ = frontend.write_all(message.to_string().as_bytes());
}

fn report_death(status: u8) -> u8 {
    let note = limits::behind_signal(i32::from(status) - 128);
    print_error(&format!("the agent on {} died, which ends the job{note}", host()));
    status
}

/// How a job ended, with its exit status.
enum End {
    /// Every rank ran to its end, though one may have returned an error after finalizing.
    Finished(u8),
    Failed(u8),
    AgentDied(u8),
    /// It did not start.
    NotStarted(Error),
}

impl End {
    /// For a front end that has taken over its process.
    fn status(self) -> Result<u8> {
        match self {
            Self::Finished(status) | Self::Failed(status) => Ok(status),
            Self::NotStarted(cause) => Err(cause),
            Self::AgentDied(status) => {
                process::kill_descendants(&[]);
                Ok(report_death(status))
            }
        }
    }
}

/// Runs `work` in a process that nobody waits for, with no descriptors but `keep` and the standard three. It has a
/// session of its own on return, so the hangup that may follow our exit spares it.
pub(crate) fn fork_detached(keep: &[RawFd], work: impl FnOnce()) {
    let child = Child::fork(|socket| {
        _ = process::setsid();
        drop(socket);
        close_inherited(keep);
        work();
    });
    _ = child.map(|mut child| child.receive());
}

/// The agent's process.
struct Child {
    pid: Pid,
    socket: UnixStream,
}

impl Child {
    /// `work` starts with every signal blocked, and gets the other end of the socket.
    fn fork(work: impl FnOnce(UnixStream)) -> Result<Self> {
        let cannot = |cause: io::Error| error!(Spawn, "cannot start the launcher's agent: {cause}");
        let (ours, theirs) = UnixStream::pair().map_err(cannot)?;
        let mut ours = Some(ours);
        // Under another name it survives `killall -9 mpiexec`, and cleans up.
        let pid = process::fork(c"tutti-agent", || {
            ours = None;
            work(theirs);
        });
        Ok(Self { pid: pid.map_err(cannot)?, socket: ours.expect("only the child has closed it") })
    }

    /// Reads no further than one message, so that `poll` sees the next.
    fn receive(&mut self) -> Option<Message> {
        let (mut decoder, mut byte) = (Decoder::default(), [0]);
        loop {
            self.socket.read_exact(&mut byte).ok()?;
            decoder.feed(&byte);
            if let Some(message) = decoder.pop().ok()? {
                return Some(message);
            }
        }
    }

    fn wait(mut self) -> End {
        let message = self.receive();
        self.end(message)
    }

    /// Reaps the process, given its last message.
    fn end(self, message: Option<Message>) -> End {
        let end = message.and_then(|message| {
            if message.get("start_failure").is_some() {
                return Some(End::NotStarted(error!(Spawn, "{}", message.text("start_failure"))));
            }
            let status = message.require("status").ok()?;
            Some(if message.require("fatal").ok()? { End::Failed(status) } else { End::Finished(status) })
        });
        let status = match process::wait_for(self.pid) {
            Some(Exit::Signal(number)) => signal::exit_status(number),
            _ => 1,
        };
        end.unwrap_or(End::AgentDied(status))
    }
}

/// For a forked process. A copy of a program's sockets and files would keep them open after the program closes them.
fn close_inherited(keep: &[RawFd]) {
    // SAFETY: whatever owns the others belongs to the parent's code, which never runs again in this process.
    unsafe { process::close_all_but(keep) }
}
