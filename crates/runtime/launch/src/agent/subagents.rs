//! The *subagents*: those directly below this one, each at the far end of a command such as `ssh`.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use tutti_error::{Result, error};
use tutti_pmi::Program;
use tutti_sys::fd::nonblocking;
use tutti_sys::limits;
use tutti_sys::poll::{Epoll, EventFlags};
use tutti_sys::process::{Exec, Exit, Pid, kill_children};
use tutti_sys::socket::transferred;

use crate::channel::Channel;
use crate::channel::frames::frame;
use crate::channel::heartbeat;
use crate::protocol::{HostId, Order, Report, Setup};
use crate::start::{c_string, c_variable, search};

/// How much of a command's standard error is kept, to explain its failure.
const STDERR_TAIL: usize = 1000;

/// How long a command gets to exit after its agent. What a login script has left running keeps `ssh` open.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// Reports, each with the subagent that it came by.
pub(crate) type Reports = Vec<(HostId, Report)>;

struct Subagent {
    pid: Pid,
    /// Such as `ssh`.
    command: String,
    channel: Channel,
    /// Until it ends.
    stderr: Option<File>,
    stderr_tail: Vec<u8>,
    done: bool,
    /// When to kill the command, once its agent has sent its last report.
    kill_at: Option<Instant>,
}

pub(crate) struct Subagents {
    /// Readable while there is something to [`receive`](Self::receive).
    pub poller: Epoll,
    by_host: BTreeMap<HostId, Subagent>,
    /// The subagent that leads to each host below.
    routes: HashMap<HostId, HostId>,
    /// The variables of the commands.
    env: Vec<(OsString, OsString)>,
}

impl Subagents {
    pub fn new(env: Vec<(OsString, OsString)>) -> io::Result<Self> {
        Ok(Self { poller: Epoll::new()?, by_host: BTreeMap::new(), routes: HashMap::new(), env })
    }

    /// Runs `command`, and tells the agent that it starts its `setup`. Orders may follow at once.
    pub fn connect(&mut self, command: &[OsString], setup: Setup) -> Result {
        let name = command.first().cloned().unwrap_or_default();
        let path = self.env.iter().find(|(name, _)| name == "PATH").map(|(_, path)| &**path);
        let file = search::executable(&Program::new(&name, 1), path, Path::new("."), Path::new("."))?;
        let file = c_string(file.as_os_str())?;
        let argv = command.iter().map(|word| c_string(word)).collect::<Result<Vec<_>>>()?;
        let env = self.env.iter().map(|(name, value)| c_variable(name, value)).collect::<Result<Vec<_>>>()?;

        let start = || -> io::Result<Subagent> {
            let [(stdin, orders), (reports, stdout), (errors, stderr)] =
                [io::pipe()?, io::pipe()?, io::pipe()?];
            let channel = Channel::new(
                [reports.into(), orders.into()],
                setup.link_timeout,
                &self.poller,
                setup.host.into(),
            )?;
            let errors = nonblocking(errors)?;
            self.poller.add(&errors, setup.host.into(), EventFlags::IN)?;
            let descriptors = &[(stdin.as_fd(), 0), (stdout.as_fd(), 1), (stderr.as_fd(), 2)];
            // It stays in the agent's group, out of reach of Ctrl-C and Ctrl-Z.
            let exec = Exec { file: &file, argv: &argv, env: &[&env], descriptors, ..Exec::default() };
            let command = Path::new(&name).file_name().unwrap_or(&name).to_string_lossy().into_owned();
            let (pid, stderr) = (exec.start()?, Some(errors));
            Ok(Subagent {
                pid,
                command,
                channel,
                stderr,
                stderr_tail: Vec::new(),
                done: false,
                kill_at: None,
            })
        };
        let subagent =
            start().map_err(|cause| error!(Spawn, "cannot run {name:?}: {}", limits::explain(cause)))?;
        let host = setup.host;
        heartbeat::start();
        self.by_host.insert(host, subagent);
        self.routes.insert(host, host);
        self.send([host], &Order::Setup(setup));
        Ok(())
    }

    /// Notes that `host` will be below `parent`, which is further down.
    pub fn extend_route(&mut self, parent: HostId, host: HostId) {
        if let Some(subagent) = self.toward(parent) {
            self.routes.insert(host, subagent);
        }
    }

    pub fn toward(&self, host: HostId) -> Option<HostId> {
        self.routes.get(&host).copied()
    }

    pub fn all(&self) -> Vec<HostId> {
        self.by_host.keys().copied().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.by_host.is_empty()
    }

    /// The commands, which are the agent's children but were not started by ranks.
    pub fn pids(&self) -> Vec<Pid> {
        self.by_host.values().map(|subagent| subagent.pid).collect()
    }

    pub fn send(&mut self, subagents: impl IntoIterator<Item = HostId>, order: &Order) {
        let mut bytes = None;
        for host in subagents {
            if let Some(subagent) = self.by_host.get_mut(&host) {
                subagent.channel.send(bytes.get_or_insert_with(|| frame(order)));
            }
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.by_host.values().map(|subagent| subagent.kill_at.unwrap_or(subagent.channel.deadline())).min()
    }

    /// Collects what has come, without waiting.
    pub fn receive(&mut self, reports: &mut Reports) {
        self.poller.tokens().into_iter().for_each(|token| self.read(token as HostId, reports));
    }

    /// Sends the heartbeats that are due, and kills the commands that are silent or have outlived their agents.
    pub fn beat(&mut self, reports: &mut Reports) {
        let now = Instant::now();
        let overdue = self
            .by_host
            .iter_mut()
            .filter_map(|(&host, subagent)| Some((host, subagent.pid, subagent.beat(now)?)));
        for (host, pid, how) in overdue.collect::<Vec<_>>() {
            kill_children([pid]);
            self.remove(host, &how, reports);
        }
    }

    /// Gives up on the hosts that have yet to answer, where nothing can have started.
    pub fn drop_unreached(&mut self) {
        let unreached = self.by_host.extract_if(.., |_, subagent| !subagent.channel.is_connected());
        kill_children(unreached.map(|(_, subagent)| subagent.pid));
    }

    /// Takes note of a child's end, if it is one of the commands.
    pub fn exited(&mut self, pid: Pid, exit: Exit, reports: &mut Reports) {
        let Some((&host, subagent)) = self.by_host.iter_mut().find(|(_, subagent)| subagent.pid == pid)
        else {
            return;
        };
        while subagent.read(&self.poller) {}
        // The status of the command explains more than whatever it has garbled.
        _ = subagent.collect(host, reports);
        self.remove(host, &exit.to_string(), reports);
    }

    fn read(&mut self, host: HostId, reports: &mut Reports) {
        let Some(subagent) = self.by_host.get_mut(&host) else { return };
        subagent.read(&self.poller);
        if let Err(cause) = subagent.collect(host, reports) {
            kill_children([subagent.pid]);
            self.remove(host, &format!("does not lead to a working agent: {cause}"), reports);
        }
    }

    /// `how` follows the name of the command.
    fn remove(&mut self, host: HostId, how: &str, reports: &mut Reports) {
        self.routes.retain(|_, subagent| *subagent != host);
        let Some(subagent) = self.by_host.remove(&host).filter(|subagent| !subagent.done) else { return };
        let words = String::from_utf8_lossy(&subagent.stderr_tail);
        let words: Vec<_> =
            words.split(char::is_control).map(str::trim).filter(|it| !it.is_empty()).collect();
        let colon = if words.is_empty() { "" } else { ": " };
        let cause = format!("{} {how}{colon}{}", subagent.command, words.join("; "));
        reports.push((host, Report::Lost { host, was_connected: subagent.channel.is_connected(), cause }));
    }
}

impl Subagent {
    /// Sends a heartbeat if one is due. If it is time to give up, says what the command did.
    fn beat(&mut self, now: Instant) -> Option<String> {
        let seconds = self.channel.timeout().as_secs();
        match self.kill_at {
            Some(time) => (time <= now).then(|| "outlived its agent".into()),
            None if self.channel.beat(now) => None,
            None => Some(format!("brought no answer for {seconds} s (TUTTI_LINK_TIMEOUT)")),
        }
    }

    /// Reads each stream once, and says whether anything came.
    fn read(&mut self, poller: &Epoll) -> bool {
        let mut bytes = [0; 4096];
        let length = match self.stderr.as_mut().map_or(Ok(0), |stderr| transferred(stderr.read(&mut bytes))) {
            Ok(length) => length,
            Err(_) => {
                self.stderr.take().inspect(|stderr| poller.remove(stderr));
                0
            }
        };
        self.stderr_tail.extend(&bytes[..length]);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL));
        self.channel.exchange(poller) || length > 0
    }

    fn collect(&mut self, host: HostId, reports: &mut Reports) -> Result {
        while self.kill_at.is_none()
            && let Some(report) = self.channel.receive()?
        {
            match report {
                Report::Done | Report::Quit => {
                    (self.done, self.kill_at) = (report == Report::Done, Some(Instant::now() + EXIT_TIMEOUT))
                }
                report => reports.push((host, report)),
            }
        }
        Ok(())
    }
}
