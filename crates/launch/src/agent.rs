//! The agent's event loop.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::process::{getpid, set_child_subreaper};
use rustix::thread::sched_getaffinity;
use tutti_error::{Result, error};
use tutti_pmi::{Decoder, Launch, Message, escape};

use crate::binding::Placement;
use crate::ending::Ending;
use crate::job::{Action, Exit, Failure, Job, Origin};
use crate::output::{Output, Source, Stream, complain};
use crate::poll::readable;
use crate::ranks::{Event, RankId, Ranks};
use crate::signals::{self, Signals};
use crate::start::Starter;
use crate::{Settings, host, sweep};

/// How long the last output may wait for a stuck reader, once we have been told to stop.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// The whole life of the agent, which starts with every signal blocked.
pub(crate) fn serve(owner: UnixStream, launch: &Launch, settings: &Settings, origin: Origin) {
    let tell = |message: Message| _ = (&owner).write_all(message.to_string().as_bytes());
    let cannot = |cause| error!(Spawn, "cannot set up the launcher: {cause}");
    let started = Agent::new(&owner, settings, origin).map_err(cannot).and_then(|mut agent| {
        // The thread comes after the ranks: with two threads, the table of descriptors grows slowly.
        let sources = agent.start(launch, origin)?;
        let output = Output::start().map_err(cannot)?;
        output.carry(sources);
        Ok((agent, output))
    });
    match started {
        Err(cause) => {
            sweep::kill_descendants();
            tell(spawn_result(Err(cause)));
        }
        Ok((mut agent, output)) => {
            tell(spawn_result(Ok(())));
            if let Err(cause) = agent.run(&output) {
                agent.ending.stop(1, Some(format!("the launcher failed: {cause}")));
            }
            let status = agent.clean_up(output);
            tell(Message::new("exit").with("status", status).with("fatal", agent.ending.is_fatal()));
        }
    }
}

fn spawn_result(result: Result) -> Message {
    let reply = Message::new("spawn_result");
    match result {
        Ok(()) => reply.with("rc", 0),
        Err(cause) => reply.with("rc", -1).with("msg", escape(format!("{:.2000}", cause.to_string()))),
    }
}

struct Running {
    job: Job,
    size: usize,
    alive: usize,
    _placement: Placement,
}

struct Agent<'a> {
    owner: &'a UnixStream,
    orders: Decoder,
    settings: &'a Settings,
    starter: Starter,
    deaths: Signals,
    ranks: Ranks,
    jobs: HashMap<u32, Running>,
    /// The job of the command line is 0, and spawned jobs count from 1.
    next_job: u32,
    ending: Ending,
}

impl<'a> Agent<'a> {
    fn new(owner: &'a UnixStream, settings: &'a Settings, origin: Origin) -> io::Result<Self> {
        // Under another name it survives `killall -9 mpiexec`, and cleans up.
        rustix::thread::set_name(c"tutti-agent")?;
        signals::reset_actions();
        set_child_subreaper(Some(getpid()))?;
        Ok(Self {
            owner,
            orders: Decoder::default(),
            settings,
            starter: Starter::new()?,
            deaths: Signals::catch(&[libc::SIGCHLD])?,
            ranks: Ranks::new()?,
            jobs: HashMap::new(),
            next_job: (origin == Origin::Spawn).into(),
            ending: Ending::new(settings.timeout),
        })
    }

    fn start(&mut self, launch: &Launch, origin: Origin) -> Result<Vec<Source>> {
        let (started, placement) = self.starter.start(launch, origin, self.settings)?;
        let (number, size) = (self.next_job, started.len());
        self.next_job += 1;
        let cpus = sched_getaffinity(None).map_or(1, |cpus| cpus.count());
        // A spawned job shares its universe with its parent, even one that no agent has started.
        let others =
            self.jobs.values().map(|job| job.alive).sum::<usize>().max((origin == Origin::Spawn).into());
        let universe_size = self.settings.universe_size.unwrap_or(cpus.max((others + size) as u32));
        let job =
            Job::new(format!("tutti_{}_{number}", getpid().as_raw_pid()), launch, origin, universe_size);
        self.jobs.insert(number, Running { job, size, alive: size, _placement: placement });

        let mut sources = Vec::new();
        for (rank, started) in started.into_iter().enumerate() {
            if let Err(cause) = self.ranks.add(RankId { job: number, rank }, started.pid, started.socket) {
                self.ending.stop(1, Some(format!("cannot watch rank {rank}: {cause}")));
            }
            for (fd, stream) in [(started.stdout, Stream::Stdout), (started.stderr, Stream::Stderr)] {
                let tag = self.settings.tag.as_ref().map(|tag| tag.text(number, rank, stream.name()));
                sources.push(Source::new(fd, stream, tag));
            }
        }
        Ok(sources)
    }

    fn run(&mut self, output: &Output) -> io::Result<()> {
        while (!self.jobs.is_empty() || sweep::has_children()) && !self.ending.is_due() {
            let fds = [self.owner.as_fd(), self.deaths.as_fd(), self.ranks.as_fd(), output.as_fd()];
            let [order, death, request, output_stopped] = readable(fds, self.ending.deadline())?;
            if output_stopped {
                self.ending.stop(1, None);
            }
            if order {
                self.obey();
            }
            // Deaths come first, so that a rank that only complains of one is not blamed.
            if death {
                self.deaths.next();
                while let Some((id, exit)) = self.ranks.reap() {
                    self.answer(id, output);
                    self.exited(id, exit);
                }
            }
            for event in if request { self.ranks.events()? } else { Vec::new() } {
                match event {
                    Event::Request(id) => self.answer(id, output),
                    Event::WrappedExit(id) => self.wrapped_exit(id, output),
                }
            }
        }
        Ok(())
    }

    /// Passes on the owner's signals. Returns whether the owner is still there.
    fn obey(&mut self) -> bool {
        let mut bytes = [0; 256];
        let Ok(length @ 1..) = self.owner.read(&mut bytes) else {
            self.ending.stop(1, None);
            return false;
        };
        self.orders.feed(&bytes[..length]);
        while let Ok(Some(order)) = self.orders.pop() {
            let Ok(signal) = order.require("number") else { continue };
            if order.require("delivered") != Ok(true) {
                self.ranks.signal(signal);
            }
            self.ending.signalled(signal);
        }
        true
    }

    fn answer(&mut self, id: RankId, output: &Output) {
        if let Err(cause) = self.try_answer(id, output) {
            self.crash(
                id.job,
                Failure { rank: id.rank, status: 1, cause: format!("broke the PMI protocol: {cause}") },
            );
        }
    }

    fn try_answer(&mut self, id: RankId, output: &Output) -> Result {
        while let Some(request) = self.ranks.receive(id)? {
            let Some(running) = self.jobs.get_mut(&id.job) else { break };
            match running.job.request(id.rank, &request)? {
                Action::Nothing => {}
                Action::Reply(reply) => self.ranks.reply(id, &reply)?,
                Action::Release(reply) => {
                    (0..running.size).try_for_each(|rank| self.ranks.reply(RankId { rank, ..id }, &reply))?;
                }
                Action::Spawn(launch) => {
                    let result = self.start(&launch, Origin::Spawn).map(|sources| output.carry(sources));
                    self.ranks.reply(id, &spawn_result(result))?;
                }
                Action::Fail(failure) => self.crash(id.job, failure),
            }
        }
        Ok(())
    }

    fn exited(&mut self, id: RankId, exit: Exit) {
        self.ranks.remove(id);
        let Some(running) = self.jobs.get_mut(&id.job) else { return };
        let failure = running.job.exited(id.rank, exit);
        running.alive -= 1;
        if running.alive == 0 {
            self.jobs.remove(&id.job);
        }
        if self.jobs.is_empty() {
            self.ending.ranks_gone();
        }
        match (failure, exit) {
            (Some(failure), Exit::Signal(signal)) if !signals::ENDING.contains(&signal) => {
                self.crash(id.job, failure)
            }
            (Some(Failure { rank, status, cause }), _) => {
                self.ending.fail(status, blame(RankId { rank, ..id }, &cause))
            }
            (None, Exit::Code(code @ 1..)) => {
                self.ending.note(code, blame(id, &format!("exited with code {code}")))
            }
            (None, _) => {}
        }
    }

    /// A job's only rank strands nobody, and its wrapper may be a debugger that runs it again.
    fn wrapped_exit(&mut self, id: RankId, output: &Output) {
        self.answer(id, output);
        if self.ranks.take_wrapped_exit(id)
            && self.jobs.get(&id.job).is_some_and(|running| running.job.is_active(id.rank))
            && (self.next_job > 1 || self.jobs[&id.job].size > 1)
        {
            self.ending.suspect(blame(id, "ended without finalizing MPI, though its wrapper still runs"));
        }
    }

    fn crash(&mut self, job: u32, Failure { rank, status, cause }: Failure) {
        self.ending.crash(status, blame(RankId { job, rank }, &cause));
    }

    /// Kills all that is left, lets the output drain, and returns the exit status.
    fn clean_up(&mut self, output: Output) -> u8 {
        self.ranks.kill();
        self.ending.ranks_gone();
        let stragglers = sweep::kill_descendants();

        let (status, message) = self.ending.verdict();
        let mut messages = Vec::from_iter(message);
        if stragglers > 0 && !self.ending.is_fatal() {
            let noun = if stragglers == 1 { "process" } else { "processes" };
            messages
                .push(format!("killed {stragglers} {noun} that the ranks had left running on {}", host()));
        }
        output.finish(messages);
        let killed_at = Instant::now();
        loop {
            let patience = self.ending.urgent_since().map(|since| since.max(killed_at) + LAST_OUTPUT);
            match readable([output.as_fd(), self.owner.as_fd()], patience) {
                Ok([true, _]) => break,
                Ok([false, true]) if self.obey() => {}
                Ok([false, true]) => {
                    _ = readable([output.as_fd()], Some(Instant::now() + LAST_OUTPUT));
                    return status;
                }
                _ => return status.max(1),
            }
        }
        match output.join() {
            Ok(()) => status,
            // As quiet as any other program before `| head`.
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => signals::exit_status(libc::SIGPIPE),
            Err(cause) => {
                complain(&format!("cannot write the job's output: {cause}"));
                status.max(1)
            }
        }
    }
}

fn blame(id: RankId, cause: &str) -> String {
    let job = if id.job > 0 { format!(" of spawned job {}", id.job) } else { String::new() };
    format!("rank {}{job} on {} {cause}", id.rank, host())
}
