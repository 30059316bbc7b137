//! The *subagents*: those directly below this one. Each is at the far end of a command such as `ssh`, or was started by
//! a scheduler's command and has [called back](call_back).

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use tutti_error::{Error, Result, error};
use tutti_sys::limits;
use tutti_sys::poll::{Epoll, EventFlags};
use tutti_sys::process::{Exit, Pid, kill_children};
use tutti_sys::socket::{tcp, try_send};

use crate::agent::callers::Callers;
use crate::agent::commands::Command;
use crate::channel::call_back::{Key, Proof};
use crate::channel::frames::frame;
use crate::channel::{Channel, heartbeat};
use crate::protocol::{HostId, Order, Report, Setup};
use crate::scheduler::{Scheduler, slurm};

/// How long a command gets to exit after its agent. What a login script has left running keeps `ssh` open.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// The same for a scheduler's command, which has the end of its tasks to record.
const SCHEDULER_EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// The poller's tokens: a subagent's is its host, and a command's is this plus its first host.
const COMMANDS: u64 = 1 << 32;
const CALLERS: u64 = u64::MAX;

/// Reports, each with the subagent that it came by.
pub(crate) type Reports = Vec<(HostId, Report)>;

struct Subagent {
    /// The first host of the command that has started it.
    command: HostId,
    name: String,
    channel: Channel,
    calls_back: bool,
    /// When to stop waiting for its command to explain, once it has failed.
    give_up_at: Option<Instant>,
}

pub(crate) struct Subagents {
    /// Readable while there is something to [`receive`](Self::receive).
    pub poller: Epoll,
    by_host: BTreeMap<HostId, Subagent>,
    /// By their first hosts.
    commands: BTreeMap<HostId, Command>,
    /// Where agents call back, and its port, once any is to.
    callers: Option<(Callers<TcpListener, { size_of::<Proof>() }>, u16)>,
    /// The host and the answer for each greeting that is yet to come.
    awaited: HashMap<Proof, (HostId, Proof)>,
    /// The subagent that leads to each host below.
    routes: HashMap<HostId, HostId>,
    /// The variables of the commands.
    env: Vec<(OsString, OsString)>,
}

fn cannot_connect(cause: io::Error) -> Error {
    error!(Spawn, "cannot open a connection: {}", limits::explain(cause))
}

impl Subagents {
    pub fn new(env: Vec<(OsString, OsString)>) -> io::Result<Self> {
        let (by_host, commands, callers, awaited, routes) = Default::default();
        Ok(Self { poller: Epoll::new()?, by_host, commands, callers, awaited, routes, env })
    }

    /// Runs `words`, and tells the agent that it starts its `setup`. Orders may follow at once.
    pub fn connect(&mut self, words: &[OsString], setup: Setup) -> Result {
        let (stdin, orders) = io::pipe().map_err(cannot_connect)?;
        let (reports, stdout) = io::pipe().map_err(cannot_connect)?;
        let (host, mut channel) = (setup.host, Channel::new(setup.link_timeout));
        channel.attach([reports.into(), orders.into()], &self.poller, host.into()).map_err(cannot_connect)?;
        let streams = [stdin.as_fd(), stdout.as_fd()];
        let mut command =
            Command::start(words, &self.env, streams, &self.poller, COMMANDS + u64::from(host))?;
        (command.agents, command.exit_timeout) = (1, EXIT_TIMEOUT);
        self.commands.insert(host, command);
        self.add(setup, host, channel, false);
        Ok(())
    }

    /// The same for a scheduler's command, which starts an agent for each of the `setups`.
    pub fn submit(&mut self, scheduler: Scheduler, words: &[OsString], setups: Vec<Setup>) -> Result {
        let (first, is_slurm) = (&setups[0], scheduler == Scheduler::Slurm);
        let mut env = self.env.clone();
        env.retain(|(name, _)| {
            !(first.host_variables.is_granted(name)
                || is_slurm && slurm::is_option_for_ranks(&name.to_string_lossy()))
        });
        let (key, port) = (Key::new(scheduler, &mut env)?, self.listen(is_slurm).map_err(cannot_connect)?);
        let words = [words, &key.arguments(port, (!is_slurm).then_some(&first.name))].concat();
        let null = File::options().read(true).write(true).open("/dev/null").map_err(cannot_connect)?;
        let host = first.host;
        let mut command =
            Command::start(&words, &env, [null.as_fd(); 2], &self.poller, COMMANDS + u64::from(host))?;
        (command.agents, command.exit_timeout) = (setups.len(), SCHEDULER_EXIT_TIMEOUT);
        self.commands.insert(host, command);
        for setup in setups {
            let [greeting, answer] = key.proofs(&setup.name);
            self.awaited.insert(greeting, (setup.host, answer));
            let channel = Channel::new(setup.link_timeout);
            self.add(setup, host, channel, true);
        }
        Ok(())
    }

    fn add(&mut self, setup: Setup, command: HostId, channel: Channel, calls_back: bool) {
        let (host, name) = (setup.host, setup.name.clone());
        heartbeat::start();
        self.by_host.insert(host, Subagent { command, name, channel, calls_back, give_up_at: None });
        self.routes.insert(host, host);
        self.send([host], &Order::Setup(setup));
    }

    /// The port at which agents call back.
    fn listen(&mut self, is_slurm: bool) -> io::Result<u16> {
        if let Some((_, port)) = self.callers {
            return Ok(port);
        }
        let mut open_ports = is_slurm.then(slurm::srun_ports).flatten().into_iter().flatten();
        let listener = open_ports.find_map(|port| tcp::listen_everywhere(port).ok());
        let listener = listener.map_or_else(|| tcp::listen_everywhere(0), Ok)?;
        let (port, callers) = (listener.local_addr()?.port(), Callers::new(listener)?);
        self.poller.add(&callers, CALLERS, EventFlags::IN)?;
        Ok(self.callers.insert((callers, port)).1)
    }

    /// A caller that is not awaited is hung up on. An agent whose call fails here runs into its timeout.
    fn admit(&mut self, socket: OwnedFd, greeting: Proof) -> io::Result<()> {
        let Some((host, answer)) = self.awaited.remove(&greeting) else { return Ok(()) };
        let Some(subagent) = self.by_host.get_mut(&host) else { return Ok(()) };
        let socket = TcpStream::from(socket);
        socket.set_nodelay(true)?;
        try_send(&socket, &answer)?;
        subagent.channel.attach([socket.try_clone()?.into(), socket.into()], &self.poller, host.into())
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
        self.commands.is_empty()
    }

    /// The commands, which are the agent's children but were not started by ranks.
    pub fn pids(&self) -> Vec<Pid> {
        self.commands.values().map(|command| command.pid).collect()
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
        let subagents =
            self.by_host.values().map(|subagent| subagent.give_up_at.unwrap_or(subagent.channel.deadline()));
        subagents.chain(self.commands.values().filter_map(|command| command.kill_at)).min()
    }

    /// Collects what has come, without waiting.
    pub fn receive(&mut self, reports: &mut Reports) {
        for token in self.poller.tokens() {
            match token {
                CALLERS => {
                    let callers = self.callers.as_mut().map(|(callers, _)| callers.take());
                    callers
                        .into_iter()
                        .flatten()
                        .for_each(|(socket, greeting)| _ = self.admit(socket, greeting));
                }
                COMMANDS.. => _ = self.commands.get_mut(&(token as HostId)).map(|it| it.read(&self.poller)),
                _ => {
                    if let Err(cause) = self.read(token as HostId, reports) {
                        self.lose(
                            token as HostId,
                            &format!("does not lead to a working agent: {cause}"),
                            reports,
                        );
                    }
                }
            }
        }
    }

    /// Sends the heartbeats that are due, gives up on silent agents, and kills the commands that have outlived theirs.
    pub fn beat(&mut self, reports: &mut Reports) {
        let now = Instant::now();
        let overdue =
            self.by_host.iter_mut().filter_map(|(&host, subagent)| Some((host, subagent.beat(now)?)));
        for (host, how) in overdue.collect::<Vec<_>>() {
            self.lose(host, &how, reports);
        }
        let due = self.commands.extract_if(.., |_, command| command.kill_at.is_some_and(|time| time <= now));
        kill_children(due.map(|(_, command)| command.pid));
    }

    /// Gives up on the hosts that have yet to answer, where nothing can have started.
    pub fn drop_unreached(&mut self) {
        let unreached = self.by_host.iter().filter(|(_, subagent)| !subagent.channel.is_connected());
        Vec::from_iter(unreached.map(|(&host, _)| host))
            .into_iter()
            .for_each(|host| self.remove(host, false));
    }

    /// Takes note of a child's end, if it is one of the commands.
    pub fn exited(&mut self, pid: Pid, exit: Exit, reports: &mut Reports) {
        let Some((first, mut command)) = self.commands.extract_if(.., |_, command| command.pid == pid).next()
        else {
            return;
        };
        while command.read(&self.poller) {}
        let mut hosts = Vec::from_iter(self.by_host.iter().filter(|(_, subagent)| subagent.command == first));
        // The first loss is the one that the user reads, and the others may only be its result.
        hosts.sort_by_cached_key(|(_, subagent)| command.first_mention(&subagent.name));
        for host in Vec::from_iter(hosts.into_iter().map(|(&host, _)| host)) {
            // The status of the command explains more than whatever it has garbled.
            while self.read(host, reports).unwrap_or(false) {}
            reports.extend(self.loss(host, command.explain(&exit.to_string())));
            self.remove(host, false);
        }
    }

    /// Reads once from a subagent, and says whether anything came.
    fn read(&mut self, host: HostId, reports: &mut Reports) -> Result<bool> {
        let Some(subagent) = self.by_host.get_mut(&host) else { return Ok(false) };
        let has_come = subagent.channel.exchange(&self.poller);
        let (command, mut is_signalled) = (subagent.command, None);
        let mut has_failed = subagent.calls_back && subagent.channel.is_closed();
        while subagent.give_up_at.is_none()
            && let Some(report) = subagent.channel.receive()?
        {
            match report {
                Report::Done => {
                    self.remove(host, true);
                    return Ok(false);
                }
                Report::Quit => has_failed = true,
                Report::Signalled(number) if subagent.calls_back => is_signalled = Some(number),
                report => reports.push((host, report)),
            }
        }
        if has_failed {
            subagent.fail();
        }
        reports.extend(
            is_signalled.filter(|_| !self.fail_unreached(command)).map(|it| (host, Report::Signalled(it))),
        );
        Ok(has_come)
    }

    /// Slurm signals the other tasks of a step if one cannot start, and then that is the news. Says whether any may be such.
    fn fail_unreached(&mut self, command: HostId) -> bool {
        let unreached =
            self.by_host.values_mut().filter(|it| it.command == command && !it.channel.is_connected());
        unreached.map(Subagent::fail).count() > 0
    }

    /// `how` follows the name of the command.
    fn lose(&mut self, host: HostId, how: &str, reports: &mut Reports) {
        let command = self.by_host.get(&host).and_then(|subagent| self.commands.get(&subagent.command));
        reports.extend(command.and_then(|command| self.loss(host, command.explain(how))));
        self.remove(host, false);
    }

    fn loss(&self, host: HostId, cause: String) -> Option<(HostId, Report)> {
        let was_connected = self.by_host.get(&host)?.channel.is_connected();
        Some((host, Report::Lost { host, was_connected, cause }))
    }

    /// Closes a channel. A command's last agent takes it along: at once, unless that agent `is_done`.
    fn remove(&mut self, host: HostId, is_done: bool) {
        self.routes.retain(|_, subagent| *subagent != host);
        let Some(subagent) = self.by_host.remove(&host) else { return };
        subagent.channel.detach(&self.poller);
        let Some(command) = self.commands.get_mut(&subagent.command) else { return };
        command.agents -= 1;
        if command.agents == 0 && is_done {
            command.kill_at = Some(Instant::now() + command.exit_timeout);
        } else if command.agents == 0 {
            kill_children(self.commands.remove(&subagent.command).map(|command| command.pid));
        }
    }
}

impl Subagent {
    fn fail(&mut self) {
        self.give_up_at.get_or_insert(Instant::now() + EXIT_TIMEOUT);
    }

    /// Sends a heartbeat if one is due. If it is time to give up, says what the command did.
    fn beat(&mut self, now: Instant) -> Option<String> {
        let seconds = self.channel.timeout().as_secs();
        match self.give_up_at {
            Some(time) => (time <= now).then(|| "outlived its agent".into()),
            None if self.channel.beat(now) => None,
            None => Some(format!("brought no answer for {seconds} s (TUTTI_LINK_TIMEOUT)")),
        }
    }
}
