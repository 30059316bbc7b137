//! The agents directly below this one, each at the far end of a command such as `ssh`.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::io::{Errno, ioctl_fionbio, read};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, Resource, getrlimit};
use tutti_error::{Result, error};
use tutti_pmi::Program;

use crate::channel::Link;
use crate::channel::frames::frame;
use crate::channel::heartbeat;
use crate::poll::{new_poller, ready_tokens, unwatch, watch};
use crate::process::{Exec, Exit, c_string, c_variable, pointers};
use crate::protocol::{HostId, Order, Report, Setup};
use crate::start::search;
use crate::{limits, sweep};

/// How much of a command's standard error is kept, to explain its failure.
const LAST_WORDS: usize = 1000;

/// How long a command gets to exit after its agent. What a login script has left running keeps `ssh` open.
const LINGER: Duration = Duration::from_secs(1);

/// Reports, each with the branch that it came by.
pub(crate) type Reports = Vec<(HostId, Report)>;

struct Branch {
    pid: Pid,
    /// Such as `ssh`.
    command: String,
    link: Link,
    /// Until it ends.
    stderr: Option<OwnedFd>,
    last_words: Vec<u8>,
    done: bool,
    /// When to kill the command, once its agent has sent its last report.
    kill_at: Option<Instant>,
}

/// It is readable while it has events.
pub(crate) struct Branches {
    poller: OwnedFd,
    by_host: BTreeMap<HostId, Branch>,
    /// The branch that leads to each host below.
    routes: HashMap<HostId, HostId>,
    /// The variables of the commands.
    env: Vec<(OsString, OsString)>,
}

impl Branches {
    pub fn new(env: Vec<(OsString, OsString)>) -> io::Result<Self> {
        Ok(Self { poller: new_poller()?, by_host: BTreeMap::new(), routes: HashMap::new(), env })
    }

    /// Runs `command`, and tells the agent that it starts its `setup`. Orders may follow at once.
    pub fn connect(&mut self, command: &[OsString], setup: Setup) -> Result {
        let name = command.first().cloned().unwrap_or_default();
        let path = self.env.iter().find(|(name, _)| name == "PATH").map(|(_, path)| &**path);
        let file = search::executable(&Program::new(&name, 1), path, Path::new("."), Path::new("."))?;
        let file = c_string(file.as_os_str())?;
        let argv = command.iter().map(|word| c_string(word)).collect::<Result<Vec<_>>>()?;
        let env = self.env.iter().map(|(name, value)| c_variable(name, value)).collect::<Result<Vec<_>>>()?;

        let start = || -> io::Result<Branch> {
            let pipe = || pipe_with(PipeFlags::CLOEXEC);
            let [(stdin, orders), (reports, stdout), (last_words, stderr)] = [pipe()?, pipe()?, pipe()?];
            let link = Link::new([reports, orders], setup.link_timeout, &self.poller, setup.host.into())?;
            ioctl_fionbio(&last_words, true)?;
            watch(&self.poller, &last_words, setup.host.into())?;
            let exec = Exec {
                file: &file,
                argv: &pointers(&argv),
                env: &pointers(&env),
                directory: c".",
                descriptors: &[(stdin.as_fd(), 0), (stdout.as_fd(), 1), (stderr.as_fd(), 2)],
                ceiling: None,
                cpus: None,
                // In the agent's group, it is out of reach of Ctrl-C and Ctrl-Z.
                group: None,
                file_limit: getrlimit(Resource::Nofile),
            };
            let command = Path::new(&name).file_name().unwrap_or(&name).to_string_lossy().into_owned();
            let (pid, stderr) = (exec.start()?, Some(last_words));
            Ok(Branch { pid, command, link, stderr, last_words: Vec::new(), done: false, kill_at: None })
        };
        let branch =
            start().map_err(|cause| error!(Spawn, "cannot run {name:?}: {}", limits::explain(cause)))?;
        let host = setup.host;
        heartbeat::start();
        self.by_host.insert(host, branch);
        self.routes.insert(host, host);
        self.send([host], &Order::Setup(setup));
        Ok(())
    }

    /// Notes that `host` will hang on `parent`, which is further down.
    pub fn extend_route(&mut self, parent: HostId, host: HostId) {
        if let Some(branch) = self.toward(parent) {
            self.routes.insert(host, branch);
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

    /// The commands, which are the agent's children but not the ranks' leavings.
    pub fn pids(&self) -> Vec<Pid> {
        self.by_host.values().map(|branch| branch.pid).collect()
    }

    pub fn send(&mut self, branches: impl IntoIterator<Item = HostId>, order: &Order) {
        let mut bytes = None;
        for host in branches {
            if let Some(branch) = self.by_host.get_mut(&host) {
                branch.link.send(bytes.get_or_insert_with(|| frame(order)));
            }
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.by_host.values().map(|branch| branch.kill_at.unwrap_or(branch.link.deadline())).min()
    }

    /// Collects what has come, without waiting.
    pub fn receive(&mut self, reports: &mut Reports) -> io::Result<()> {
        for token in ready_tokens(&self.poller)? {
            self.read(token as HostId, reports);
        }
        Ok(())
    }

    /// Sends the heartbeats that are due, and gives up on the silent and the lingering.
    pub fn beat(&mut self, reports: &mut Reports) {
        let now = Instant::now();
        let overdue =
            self.by_host.iter_mut().filter_map(|(&host, branch)| Some((host, branch.pid, branch.beat(now)?)));
        for (host, pid, how) in overdue.collect::<Vec<_>>() {
            sweep::kill([pid]);
            self.remove(host, &how, reports);
        }
    }

    /// Gives up on the hosts that have yet to answer, where nothing can have started.
    pub fn drop_unreached(&mut self) {
        let unreached = self.by_host.extract_if(.., |_, branch| !branch.link.is_greeted());
        sweep::kill(unreached.map(|(_, branch)| branch.pid));
    }

    /// Takes note of a child's end, if it is one of the commands.
    pub fn exited(&mut self, pid: Pid, exit: Exit, reports: &mut Reports) {
        let Some((&host, branch)) = self.by_host.iter_mut().find(|(_, branch)| branch.pid == pid) else {
            return;
        };
        while branch.read(&self.poller) {}
        // The status of the command explains more than whatever it has garbled.
        _ = branch.collect(host, reports);
        self.remove(host, &exit.to_string(), reports);
    }

    fn read(&mut self, host: HostId, reports: &mut Reports) {
        let Some(branch) = self.by_host.get_mut(&host) else { return };
        branch.read(&self.poller);
        if let Err(cause) = branch.collect(host, reports) {
            sweep::kill([branch.pid]);
            self.remove(host, &format!("does not lead to a working agent: {cause}"), reports);
        }
    }

    /// `how` follows the name of the command.
    fn remove(&mut self, host: HostId, how: &str, reports: &mut Reports) {
        self.routes.retain(|_, branch| *branch != host);
        let Some(branch) = self.by_host.remove(&host).filter(|branch| !branch.done) else { return };
        let words = String::from_utf8_lossy(&branch.last_words);
        let words: Vec<_> =
            words.split(char::is_control).map(str::trim).filter(|it| !it.is_empty()).collect();
        let colon = if words.is_empty() { "" } else { ": " };
        let cause = format!("{} {how}{colon}{}", branch.command, words.join("; "));
        reports.push((host, Report::Lost { host, greeted: branch.link.is_greeted(), cause }));
    }
}

impl Branch {
    /// Sends a heartbeat if one is due. If it is time to give up, says what the command did.
    fn beat(&mut self, now: Instant) -> Option<String> {
        let seconds = self.link.timeout().as_secs();
        match self.kill_at {
            Some(time) => (time <= now).then(|| "outlived its agent".into()),
            None if self.link.beat(now) => None,
            None => Some(format!("brought no answer for {seconds} s (TUTTI_LINK_TIMEOUT)")),
        }
    }

    /// Reads each stream once, and says whether anything came.
    fn read(&mut self, poller: &OwnedFd) -> bool {
        let mut bytes = [0; 4096];
        let length = match self.stderr.as_ref().map(|stderr| read(stderr, &mut bytes)) {
            None | Some(Err(Errno::AGAIN)) => 0,
            Some(Ok(length @ 1..)) => length,
            Some(_) => {
                unwatch(poller, self.stderr.take());
                0
            }
        };
        self.last_words.extend(&bytes[..length]);
        self.last_words.drain(..self.last_words.len().saturating_sub(LAST_WORDS));
        self.link.exchange(poller) || length > 0
    }

    fn collect(&mut self, host: HostId, reports: &mut Reports) -> Result {
        while self.kill_at.is_none()
            && let Some(report) = self.link.receive()?
        {
            match report {
                Report::Done | Report::Quit => {
                    (self.done, self.kill_at) = (report == Report::Done, Some(Instant::now() + LINGER))
                }
                report => reports.push((host, report)),
            }
        }
        Ok(())
    }
}

impl AsFd for Branches {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}
