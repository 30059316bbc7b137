//! The front end: the process that asked for a job, or that `ssh` or a scheduler started for one.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tutti_error::{Error, Result, bail, error};
use tutti_pmi::{Host, Launch};
use tutti_sys::poll::readable;
use tutti_sys::process::{self, Exit, Pid};
use tutti_sys::signal::{self, SIGCONT, SIGSTOP, SIGTSTP, SignalFd};
use tutti_sys::thread::without_signals;
use tutti_sys::{fd, host, limits};
use tutti_topology::Topology;

use crate::Settings;
use crate::agent::{self, Agent};
use crate::channel::call_back;
use crate::channel::frames::{self, frame};
use crate::head::remote_shell::RemoteShell;
use crate::head::tree::Tree;
use crate::head::{self, Head};
use crate::protocol::{Origin, Processes, ROOT, Setup};
use crate::start::binding::{presented_host, topology_variable};
use crate::start::host_variables::HostVariables;
use crate::stdio::input;
use crate::stdio::writer::print_error;
use crate::{scheduler, signals};

/// Runs a job to its end, as `mpiexec` does, and returns its exit status. An error means that it did
/// not start. This takes over the process: its standard input, its signals and its orphans. Another
/// thread may take those signals from it, unless that thread was started [`without_signals`].
pub fn run(launch: &Launch, settings: &Settings) -> Result<u8> {
    let signals = take_over(&[signals::passed_on(), vec![signals::STATUS]].concat())?;
    let (child, mut input) = fork_root(launch, settings, Origin::CommandLine)?;
    loop {
        if !matches!(readable([child.socket.as_fd(), signals.as_fd()], None), Ok([false, _])) {
            let notice = child.receive();
            if let (Notice::Ended { status, is_fatal: true }, Some(debugger)) = (&notice, settings.debugger) {
                (debugger.failed)(*status);
            }
            let Notice::Started { wants_input, processes } = notice else { return notice.status() };
            if let Some(debugger) = settings.debugger {
                (debugger.started)(processes);
                _ = debugger.holds_ranks.then(|| (&child.socket).write_all(&frame(&(SIGCONT, false))));
            }
            if let Some(input) = input.take().filter(|_| wants_input) {
                let copy = move || input::copy_stdin(input);
                without_signals(|| thread::Builder::new().spawn(copy)).map_err(cannot_watch)?;
            }
        }
        while let Some(received) = signals.take() {
            // This host's ranks are in our process group, so the terminal has signalled them too.
            _ = (&child.socket).write_all(&frame(&(received.number, received.typed)));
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
    let (child, _) = fork_root(launch, &Settings::default(), Origin::Spawn)?;
    match child.receive() {
        Notice::Started { .. } => {}
        Notice::NotStarted(cause) => bail!(Spawn, "{cause}"),
        _ => bail!(Spawn, "the job ended while it was being started"),
    }
    let wait = move || match child.receive() {
        Notice::Ended { status, is_fatal: true } => failed(status),
        Notice::AgentDied(status) => failed(report_death(status)),
        _ => {}
    };
    without_signals(|| thread::Builder::new().spawn(wait))
        .map_err(|cause| error!(Spawn, "cannot start a thread to wait for the job: {cause}"))
}

/// Is the agent of this host for a job from another, as `mpiexec` is with [`AGENT_FLAG`](crate::AGENT_FLAG),
/// and returns its exit status. This takes over the process.
pub fn run_agent(arguments: &[OsString]) -> Result<u8> {
    if arguments.is_empty() {
        return watch_agent(None);
    }
    // From here on the head ends the job. A failed task would have Slurm kill the other agents before their ranks flush.
    if let Some(socket) = call_back::call(arguments)? {
        _ = watch_agent(Some(socket)).inspect_err(|cause| print_error(&cause.to_string()));
    }
    Ok(0)
}

fn watch_agent(mut socket: Option<TcpStream>) -> Result<u8> {
    // A batch system may send these to every process of a job. The agent acts on those that ask it to end.
    let signals = take_over(&signals::passed_on())?;
    let env = scheduler::agents_variables();
    let child = Child::fork(|frontend| {
        let outcome = agent::event_loop::serve(&frontend, socket.take(), env)
            .inspect_err(|_| _ = process::kill_descendants(&[]));
        outcome
            .map_or_else(Notice::not_started, |()| Notice::Ended { status: 0, is_fatal: false })
            .send(&frontend);
    })?;
    // A socket closes with the agent, which standard output may not.
    let has_streams = socket.take().is_none();
    while matches!(readable([child.socket.as_fd(), signals.as_fd()], None), Ok([false, _])) {
        while let Some(received) = signals.take() {
            signal::send(child.pid, received.number);
        }
    }
    let notice = child.receive();
    if has_streams && matches!(notice, Notice::AgentDied(_)) {
        agent::event_loop::quit();
    }
    notice.status()
}

/// This host, with a slot for each CPU that a job may use.
pub fn own_host(launch: &Launch) -> Result<Host> {
    let cpus = Topology::new(presented_host(topology_variable(launch))?).affinity();
    Ok(Host { name: host(), slots: cpus.count().max(1) })
}

fn take_over(signals: &[i32]) -> Result<SignalFd> {
    process::become_subreaper().map_err(cannot_watch)?;
    SignalFd::new(signals).map_err(cannot_watch)
}

fn cannot_watch(cause: io::Error) -> Error {
    error!(Spawn, "cannot watch over a job: {cause}")
}

/// Forks the head and the agent of this host. The socket that comes with it is for the ranks' input.
fn fork_root(launch: &Launch, settings: &Settings, origin: Origin) -> Result<(Child, Option<UnixStream>)> {
    // All that reads the environment comes before the fork, which may copy its lock while that is held.
    let setup = Setup {
        host: ROOT,
        name: host(),
        report_bindings: settings.report_bindings,
        drop_in: settings.drop_in.clone(),
        readers: settings.readers.clone(),
        merges_streams: settings.merges_streams,
        terminal: fd::terminal_size(fd::stdout()).filter(|_| settings.output.files[0].is_none()),
        host_variables: HostVariables::new(&settings.explicit),
        holds_ranks: settings.debugger.is_some_and(|debugger| debugger.holds_ranks),
        link_timeout: link_timeout(launch)?,
        fault_tolerance: settings.is_fault_tolerant.then(tutti_sys::random),
        journals: settings.journals.as_ref().map(|(recording, _)| (*recording, tutti_journal::monotonic())),
    };
    let own = own_host(launch)?;
    let (tree, env) =
        (Tree::new(own, settings, RemoteShell::new(settings, launch)), env::vars_os().collect());
    let (input, their_input) = UnixStream::pair().map_err(cannot_watch)?;
    let mut input = Some(input);
    let child = Child::fork(|frontend| {
        input = None;
        if origin == Origin::Spawn {
            close_inherited(&[frontend.as_raw_fd(), their_input.as_raw_fd()]);
        }
        let agent =
            Agent::new(setup, env).map_err(|cause| error!(Spawn, "cannot set up the launcher: {cause}"));
        match agent.and_then(|agent| Ok((Head::new(launch, origin, settings, tree)?, agent))) {
            Ok((head, agent)) => head::event_loop::serve(frontend, their_input, settings, head, agent),
            Err(cause) => Notice::not_started(cause).send(&frontend),
        }
    })?;
    Ok((child, input))
}

/// `TUTTI_LINK_TIMEOUT` as the first program's ranks will read it, or else as we do.
pub fn link_timeout(launch: &Launch) -> Result<Duration> {
    const NAME: &str = "TUTTI_LINK_TIMEOUT";
    let value = launch.programs.first().and_then(|program| program.variable(NAME, &launch.env));
    let value = value.cloned().or_else(|| env::var_os(NAME));
    Ok(tutti_settings::Settings::from_lookup(|name| value.clone().filter(|_| name == NAME))?.link_timeout)
}

fn report_death(status: u8) -> u8 {
    let note = limits::behind_signal(i32::from(status) - 128);
    print_error(&format!("the agent on {} died, and its ranks with it{note}", host()));
    status
}

/// What the front end learns from its agent. Any notice but `Started` is the last.
#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    /// The head `wants_input` if ranks read it that do not have it themselves.
    Started {
        wants_input: bool,
        processes: Vec<Processes>,
    },
    NotStarted(String),
    /// Unless it `is_fatal`, every rank ran to its end, though one may have returned an error after finalizing.
    Ended {
        status: u8,
        is_fatal: bool,
    },
    AgentDied(u8),
}

impl Notice {
    pub fn not_started(cause: impl std::fmt::Display) -> Self {
        Self::NotStarted(limits::explain(cause))
    }

    pub fn send(self, mut frontend: &UnixStream) {
        _ = frontend.write_all(&frame(&self));
    }

    /// The exit status after the last notice, for a front end that has taken over its process.
    fn status(self) -> Result<u8> {
        match self {
            Self::Started { .. } => unreachable!("a job starts once"),
            Self::Ended { status, .. } => Ok(status),
            Self::NotStarted(cause) => bail!(Spawn, "{cause}"),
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
    _ = child.map(|child| frames::read::<()>(child.socket));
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
        let in_child = || {
            ours = None;
            work(theirs);
        };
        // Under another name it survives `killall -9 mpiexec`, and cleans up.
        // SAFETY: the agent and the relay use none of `std`'s streams, and at most read the environment.
        let pid = unsafe { process::fork(c"tutti-agent", in_child) };
        Ok(Self { pid: pid.map_err(cannot)?, socket: ours.expect("only the child has closed it") })
    }

    /// Waits for the next notice, and reaps the process after its last.
    fn receive(&self) -> Notice {
        let notice = frames::read(&self.socket);
        if let Some(started @ Notice::Started { .. }) = notice {
            return started;
        }
        let status = match process::wait_for(self.pid) {
            Some(Exit::Signal(number)) => signal::exit_status(number),
            _ => 1,
        };
        notice.unwrap_or(Notice::AgentDied(status))
    }
}

/// For a forked process. A copy of a program's sockets and files would keep them open after the program closes them.
fn close_inherited(keep: &[RawFd]) {
    // SAFETY: whatever owns the others belongs to the parent's code, which never runs again in this process.
    unsafe { process::close_all_but(keep) }
}
