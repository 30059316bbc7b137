//! The side of the process that asked for a job, or that `ssh` started for one.

use std::env;
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper, waitpid};
use rustix::termios::tcgetwinsize;
use rustix::thread::sched_getaffinity;
use tutti_error::{Error, Result, error};
use tutti_pmi::{Decoder, Host, Launch, Message, escape, unescape};

use crate::agent::{self, Agent};
use crate::head::remote_shell::Reach;
use crate::head::tree::Tree;
use crate::head::{self, Head};
use crate::poll::readable;
use crate::process::open_descriptors;
use crate::protocol::{Origin, ROOT, Setup};
use crate::signals::{self, Signals};
use crate::stdio::input;
use crate::stdio::writer::complain;
use crate::{Settings, limits, sweep};
use tutti_sys::host;
use tutti_sys::thread::without_signals;

/// Runs a job to its end, as `mpiexec` does, and returns its exit status. An error means that it did
/// not start. This takes over the process: its standard input, its signals and its orphans. Another
/// thread may take those signals from it, unless that thread was started [`without_signals`].
pub fn run(launch: &Launch, settings: &Settings) -> Result<u8> {
    let signals = take_over(&[signals::passed_on(), vec![signals::PICTURE]].concat())?;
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
        while let Some(signal) = signals.next() {
            // This host's ranks are in our process group, so the terminal has signalled them too.
            let order = Message::new("signal").with("number", signal.number).with("delivered", signal.typed);
            _ = child.socket.write_all(order.to_string().as_bytes());
            if signal.number == libc::SIGTSTP {
                _ = rustix::process::kill_process(getpid(), rustix::process::Signal::STOP);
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
            End::Refused(cause) => cause,
            _ => error!(Spawn, "the job ended while it was being started"),
        });
    }
    let wait = move || match child.wait() {
        End::Finished(_) | End::Refused(_) => {}
        End::Failed(status) => failed(status),
        End::AgentDied(status) => failed(report_death(status)),
    };
    without_signals(|| thread::Builder::new().spawn(wait))
        .map_err(|cause| error!(Spawn, "cannot start a thread to wait for the job: {cause}"))
}

/// Is the agent of this host for a job from another, as `mpiexec` is with [`AGENT_FLAG`](crate::AGENT_FLAG),
/// and returns its exit status. This takes over the process.
pub fn run_agent() -> Result<u8> {
    // A batch system may send these to every process of a job. The agent heeds those that ask it to end.
    let signals = take_over(&signals::passed_on())?;
    let env = env::vars_os().collect();
    let child = Child::fork(|owner| {
        let outcome = agent::event_loop::serve(&owner, env);
        if outcome.is_err() {
            sweep::kill_descendants(&[]);
        }
        tell_exit(&owner, 0, false, outcome.err());
    })?;
    while matches!(readable([child.socket.as_fd(), signals.as_fd()], None), Ok([false, _])) {
        while let Some(signal) = signals.next() {
            signals::send(child.pid, signal.number);
        }
    }
    let end = child.wait();
    if matches!(end, End::AgentDied(_)) {
        agent::event_loop::quit();
    }
    end.status()
}

fn take_over(signals: &[i32]) -> Result<Signals> {
    set_child_subreaper(Some(getpid())).map_err(|cause| cannot_watch(cause.into()))?;
    Signals::catch(signals).map_err(cannot_watch)
}

fn cannot_watch(cause: io::Error) -> Error {
    error!(Spawn, "cannot watch over a job: {cause}")
}

/// Forks the head and the agent of this host. The socket that comes with it is for rank 0's input.
fn fork_root(launch: &Launch, settings: &Settings, origin: Origin) -> Result<(Child, Option<UnixStream>)> {
    // All that reads the environment comes before the fork, which may copy its lock shut.
    let setup = Setup {
        host: ROOT,
        name: host(),
        binding: settings.binding,
        report_bindings: settings.report_bindings,
        drop_in: settings.drop_in.clone(),
        tag: settings.tag.clone(),
        terminal: tcgetwinsize(rustix::stdio::stdout()).ok().map(|size| (size.ws_row, size.ws_col)),
        link_timeout: link_timeout(launch)?,
        journals: settings.journals.as_ref().map(|(recording, _)| (*recording, tutti_journal::monotonic())),
    };
    let own = Host { name: host(), slots: sched_getaffinity(None).map_or(1, |cpus| cpus.count()) };
    let (tree, env) = (Tree::new(own, settings, Reach::new(settings)), env::vars_os().collect());
    let (input, their_input) = UnixStream::pair().map_err(cannot_watch)?;
    let mut input = Some(input);
    let journals = settings.journals.as_ref().map(|(_, pipe)| pipe.clone());
    let child = Child::fork(|owner| {
        input = None;
        if origin == Origin::Spawn {
            close_inherited(&[owner.as_raw_fd(), their_input.as_raw_fd()]);
        }
        let agent =
            Agent::new(setup, env).map_err(|cause| error!(Spawn, "cannot set up the launcher: {cause}"));
        match agent.and_then(|agent| Ok((Head::new(launch, origin, settings, tree)?, agent))) {
            Ok((head, agent)) => head::event_loop::serve(owner, their_input, journals, head, agent),
            Err(cause) => tell_exit(&owner, 0, false, Some(cause)),
        }
    })?;
    Ok((child, input))
}

/// As the first program's ranks will read it, or else as we do.
fn link_timeout(launch: &Launch) -> Result<Duration> {
    const NAME: &str = "TUTTI_LINK_TIMEOUT";
    let mut variables =
        launch.env.iter().chain(launch.programs.iter().take(1).flat_map(|program| &program.env));
    let value = variables.rfind(|(name, _)| name == NAME).map(|(_, value)| value.clone());
    let value = value.or_else(|| env::var_os(NAME));
    Ok(tutti_settings::Settings::from_lookup(|name| value.clone().filter(|_| name == NAME))?.link_timeout)
}

/// Sends the agent's last message, which the owner reads as an [`End`].
pub(crate) fn tell_exit(mut owner: &UnixStream, status: u8, is_fatal: bool, refusal: Option<impl Display>) {
    let mut message = Message::new("exit").with("status", status).with("fatal", is_fatal);
    if let Some(cause) = refusal {
        message = message.with("refusal", escape(limits::explain(cause)));
    }
    _ = owner.write_all(message.to_string().as_bytes());
}

fn report_death(status: u8) -> u8 {
    let note = limits::behind_signal(i32::from(status) - 128);
    complain(&format!("the agent on {} died, which ends the job{note}", host()));
    status
}

/// How a job ended, with its exit status.
enum End {
    /// Every rank ran to its end, though one may have returned an error after finalizing.
    Finished(u8),
    Failed(u8),
    AgentDied(u8),
    /// It did not start.
    Refused(Error),
}

impl End {
    /// For an owner that has taken over its process.
    fn status(self) -> Result<u8> {
        match self {
            Self::Finished(status) | Self::Failed(status) => Ok(status),
            Self::Refused(cause) => Err(cause),
            Self::AgentDied(status) => {
                sweep::kill_descendants(&[]);
                Ok(report_death(status))
            }
        }
    }
}

/// Runs `life` in a process that nobody waits for, with no descriptors but `keep` and the standard three. It has a
/// session of its own on return, so the hangup that may follow our exit spares it.
pub(crate) fn fork_away(keep: &[RawFd], life: impl FnOnce()) {
    let child = Child::fork(|socket| {
        _ = rustix::process::setsid();
        drop(socket);
        close_inherited(keep);
        life();
    });
    _ = child.map(|mut child| child.receive());
}

/// The agent's process.
struct Child {
    pid: Pid,
    socket: UnixStream,
}

impl Child {
    /// `life` starts with every signal blocked, and gets the other end of the socket.
    fn fork(life: impl FnOnce(UnixStream)) -> Result<Self> {
        let cannot = |cause: io::Error| error!(Spawn, "cannot start the launcher's agent: {cause}");
        let (socket, theirs) = UnixStream::pair().map_err(cannot)?;
        without_signals(|| {
            // SAFETY: the child never returns to the caller. Of the locks that another thread could hold
            // it takes only the C library's, which fork resets.
            let pid = unsafe { libc::fork() };
            if pid == 0 {
                drop(socket);
                // Under another name it survives `killall -9 mpiexec`, and cleans up.
                _ = rustix::thread::set_name(c"tutti-agent");
                let outcome = catch_unwind(AssertUnwindSafe(|| life(theirs)));
                // SAFETY: _exit has no preconditions. The owner's exit handlers must not run here.
                unsafe { libc::_exit(outcome.is_err().into()) }
            }
            let pid = Pid::from_raw(pid.max(0)).ok_or_else(|| cannot(io::Error::last_os_error()))?;
            Ok(Self { pid, socket })
        })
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
            if let Some(cause) = message.get("refusal") {
                return Some(End::Refused(error!(Spawn, "{}", String::from_utf8_lossy(&unescape(cause)))));
            }
            let status = message.require("status").ok()?;
            Some(if message.require("fatal").ok()? { End::Failed(status) } else { End::Finished(status) })
        });
        // This fails if the program has reaped the agent itself, or ignores SIGCHLD.
        let death = retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty())).ok().flatten();
        let signal = death.and_then(|(_, death)| death.terminating_signal());
        end.unwrap_or(End::AgentDied(signal.map_or(1, signals::exit_status)))
    }
}

/// A copy of a program's sockets and files would keep them open after the program closes them.
fn close_inherited(keep: &[RawFd]) {
    let open = open_descriptors().unwrap_or_default();
    for fd in open.into_iter().filter(|&fd| fd > libc::STDERR_FILENO && !keep.contains(&fd)) {
        // SAFETY: whatever owns the descriptor belongs to the program, which never runs in this process.
        unsafe { libc::close(fd) };
    }
}
