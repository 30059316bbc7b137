//! The side of the process that asked for a job.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, JoinHandle};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper, waitpid};
use tutti_error::{Result, bail, error};
use tutti_pmi::{Decoder, Launch, Message, unescape};

use crate::job::Origin;
use crate::output::complain;
use crate::poll::readable;
use crate::signals::{self, Blocked, Signals};
use crate::{Settings, agent, sweep};

/// Runs a job to its end, as `mpiexec` does, and returns its exit status. An error means that it did
/// not start. This takes over the process: its standard input, its signals and its orphans.
pub fn run(launch: &Launch, settings: &Settings) -> Result<u8> {
    let cannot = |cause: io::Error| error!(Spawn, "cannot watch over a job: {cause}");
    set_child_subreaper(Some(getpid())).map_err(|cause| cannot(cause.into()))?;
    let signals = Signals::catch(&signals::passed_on()).map_err(cannot)?;
    let mut agent = Agent::fork(launch, settings, Origin::CommandLine)?;
    while let Ok([false, _]) = readable([agent.socket.as_fd(), signals.as_fd()], None) {
        while let Some(signal) = signals.next() {
            // The ranks are in our process group, so the terminal has signalled them too.
            let order = Message::new("signal").with("number", signal.number).with("delivered", signal.typed);
            _ = agent.socket.write_all(order.to_string().as_bytes());
            if signal.number == libc::SIGTSTP {
                _ = rustix::process::kill_process(getpid(), rustix::process::Signal::STOP);
            }
        }
    }
    Ok(match agent.wait() {
        End::Finished(status) | End::Failed(status) => status,
        End::AgentDied(status) => {
            sweep::kill_descendants();
            report_death(status)
        }
    })
}

/// Starts a child job of a program that has no `mpiexec`, and changes nothing in this process.
///
/// The job writes to our standard output and error, and is killed when this process ends in any way.
/// A thread that takes no signals waits for it and all that it spawns. If they are cut short, it
/// calls `failed` with the exit status. The cause has been reported on standard error by then.
pub fn spawn(launch: &Launch, failed: impl FnOnce(u8) + Send + 'static) -> Result<JoinHandle<()>> {
    let agent = Agent::fork(launch, &Settings::default(), Origin::Spawn)?;
    let _blocked = Blocked::all();
    let thread = thread::Builder::new().spawn(|| match agent.wait() {
        End::Finished(_) => {}
        End::Failed(status) => failed(status),
        End::AgentDied(status) => failed(report_death(status)),
    });
    thread.map_err(|cause| error!(Spawn, "cannot start a thread to wait for the job: {cause}"))
}

fn report_death(status: u8) -> u8 {
    complain(&format!("the agent on {} died, which ends the job", crate::host()));
    status
}

/// How a job ended, with its exit status.
enum End {
    /// Every rank ran to its end, though one may have returned an error after finalizing.
    Finished(u8),
    Failed(u8),
    AgentDied(u8),
}

struct Agent {
    pid: Pid,
    socket: UnixStream,
}

impl Agent {
    fn fork(launch: &Launch, settings: &Settings, origin: Origin) -> Result<Self> {
        let cannot = |cause: io::Error| error!(Spawn, "cannot start the launcher's agent: {cause}");
        let (socket, theirs) = UnixStream::pair().map_err(cannot)?;
        let blocked = Blocked::all();
        // SAFETY: the child never returns to the caller. Of the locks that another thread could hold
        // it takes only the C library's, which fork resets; the `Launch` spares it the environment's.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            drop(socket);
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                if origin == Origin::Spawn {
                    close_inherited(theirs.as_raw_fd());
                }
                agent::serve(theirs, launch, settings, origin);
            }));
            // SAFETY: _exit has no preconditions. The owner's exit handlers must not run here.
            unsafe { libc::_exit(outcome.is_err().into()) }
        }
        let pid = Pid::from_raw(pid.max(0)).ok_or_else(|| cannot(io::Error::last_os_error()))?;
        drop((blocked, theirs));

        let mut agent = Self { pid, socket };
        let reply = agent.receive();
        if reply.as_ref().is_some_and(Message::succeeded) {
            return Ok(agent);
        }
        _ = agent.wait();
        let Some(reply) = reply else { bail!(Spawn, "the launcher's agent died while it started the job") };
        bail!(Spawn, "{}", String::from_utf8_lossy(&unescape(reply.get("msg").unwrap_or_default())))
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
        let end = self.receive().and_then(|message| {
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
fn close_inherited(keep: RawFd) {
    let listing = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = listing.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd > libc::STDERR_FILENO && fd != keep) {
        // SAFETY: whatever owns the descriptor belongs to the program, which never runs in this process.
        unsafe { libc::close(fd) };
    }
}
