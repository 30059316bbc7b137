//! The agent of one host. It takes orders and gives reports, and never knows whether the head is in its own
//! process or many hosts away.

mod callers;
mod commands;
mod deaths;
pub mod detached;
mod end;
pub mod event_loop;
pub mod job;
pub mod journals;
mod probes;
pub mod ranks;
mod requests;
pub mod store;
pub mod subagents;

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use tutti_sys::poll::readable;
use tutti_sys::process;
use tutti_sys::signal::{self, SIGCHLD, SIGCONT, SignalFd};

use crate::agent::job::LocalJob;
use crate::agent::journals::Journals;
use crate::agent::ranks::Ranks;
use crate::agent::store::Requester;
use crate::agent::subagents::{Reports, Subagents};
use crate::protocol::{
    HostId, JobId, JobSpec, Order, Piece, ROOT, RankId, Report, Setup, StartFailure, Stream,
};
use crate::start::binding::capacity;
use crate::start::{Prepared, Starter};
use crate::stdio::flow::FlowControl;
use crate::stdio::input::InputPipes;
use crate::stdio::sources::Sources;
use crate::{DeathLog, Fate, signals};
use end::Phase;

pub(crate) struct Agent {
    setup: Setup,
    phase: Phase,
    /// Whether what the ranks have left running is to outlive the job.
    pub ends_in_success: bool,
    starter: Starter,
    /// Deaths of children, and requests to end.
    signals: SignalFd,
    /// When it last got such a request.
    asked_at: Option<Instant>,
    jobs: HashMap<JobId, LocalJob>,
    /// For the jobs that have ranks here. It holds their CPUs, so it stays while they run.
    prepared: HashMap<JobId, Prepared>,
    ranks: Ranks,
    sources: Sources,
    journals: Option<Journals>,
    /// Present if the launch is fault tolerant.
    death_log: Option<(DeathLog, File)>,
    flow: FlowControl,
    input: InputPipes,
    subagents: Subagents,
    reports: VecDeque<Report>,
}

impl Agent {
    /// Takes over a process in which every signal is blocked. `env` is what the host has given it.
    pub fn new(setup: Setup, env: Vec<(OsString, OsString)>) -> io::Result<Self> {
        signal::reset_actions(&signals::NEEDED);
        process::become_subreaper()?;
        let requests = signals::passed_on().into_iter().filter(|number| signals::ENDING.contains(number));
        let journals = setup.journals.map(Journals::new);
        let time_request =
            journals.as_ref().filter(|_| setup.host != ROOT).and_then(|it| it.ask_time(setup.host));
        let ranks = Ranks::new(setup.fault_tolerance.is_some())?;
        Ok(Self {
            death_log: setup.fault_tolerance.map(|_| DeathLog::create()).transpose()?,
            setup,
            phase: Phase::Running,
            ends_in_success: false,
            starter: Starter::new(ranks.address.clone(), env.clone())?,
            signals: SignalFd::new(&Vec::from_iter(requests.chain([SIGCHLD])))?,
            asked_at: None,
            jobs: HashMap::new(),
            prepared: HashMap::new(),
            ranks,
            sources: Sources::new()?,
            journals,
            flow: FlowControl::default(),
            input: InputPipes::new()?,
            subagents: Subagents::new(env)?,
            reports: time_request.into_iter().collect(),
        })
    }

    pub fn next_report(&mut self) -> Option<Report> {
        if let Some(report) = self.reports.pop_front() {
            return Some(report);
        }
        if let Some((piece, credits)) = self.flow.pop() {
            self.subagents.send(credits, &Order::Credit);
            return Some(Report::Output(piece));
        }
        let is_drained = self.sources.is_empty()
            && self.journals.as_ref().is_none_or(Journals::is_empty)
            && self.flow.is_empty()
            && self.subagents.is_empty();
        (matches!(self.phase, Phase::Draining) && is_drained).then(|| {
            self.phase = Phase::Done;
            Report::Done
        })
    }

    /// The subagents that need an order.
    fn next_hops(&self, order: &Order) -> Vec<HostId> {
        match *order {
            Order::Setup(_) | Order::Submit { .. } | Order::Value { .. } | Order::Credit => Vec::new(),
            Order::Connect { parent: host, .. }
            | Order::Reply { host, .. }
            | Order::Time { host, .. }
            | Order::Input { host, .. } => Vec::from_iter(self.subagents.toward(host)),
            Order::Prepare(JobSpec { job, .. })
            | Order::Start(job)
            | Order::Cancel(job)
            | Order::Release(job)
            | Order::Departed(job) => {
                self.jobs.get(&job).iter().flat_map(|job| job.subagents.keys()).copied().collect()
            }
            Order::Survey { .. }
            | Order::Signal { .. }
            | Order::Died { .. }
            | Order::Left(_)
            | Order::Expel(_)
            | Order::Probe(_)
            | Order::Finish { .. }
            | Order::Kill => self.subagents.all(),
        }
    }

    pub fn execute(&mut self, order: Order) {
        if let Order::Prepare(spec) = &order {
            self.jobs.insert(spec.job, LocalJob::new(spec, &self.setup, |host| self.subagents.toward(host)));
        }
        // Those below come first, so that they work while we do.
        self.subagents.send(self.next_hops(&order), &order);

        let here = self.setup.host;
        match order {
            Order::Connect { parent, host, name, command } if parent == here => {
                let outcome = self.subagents.connect(&command, Setup { host, name, ..self.setup.clone() });
                self.note_unreachable([host], outcome);
            }
            Order::Submit { scheduler, hosts, command } => {
                let setups =
                    hosts.iter().cloned().map(|(host, name)| Setup { host, name, ..self.setup.clone() });
                let outcome = self.subagents.submit(scheduler, &command, setups.collect());
                self.note_unreachable(hosts.into_iter().map(|(host, _)| host), outcome);
            }
            Order::Connect { parent, host, .. } => self.subagents.extend_route(parent, host),
            Order::Survey { placement, topology } => {
                self.reports.push_back(Report::Capacity(here, capacity(&placement, topology.as_ref())));
            }
            Order::Prepare(spec) => self.prepare(&spec),
            Order::Start(job) => self.start(job),
            Order::Cancel(job) => {
                self.ranks.kill(|id| id.job == job);
                self.close_journals(|id| id.job == job);
                self.forget(job);
            }
            Order::Reply { host, rank, message } if host == here => self.reply(rank, &message),
            Order::Value { job, key, value } => self.learn(job, key, value),
            Order::Release(job) => self.release(job),
            Order::Departed(job) => self.reports.extend(self.jobs.get_mut(&job).and_then(LocalJob::depart)),
            Order::Died { ranks, are_lost } => self.note_deaths(&ranks, are_lost),
            Order::Left(ranks) => self.log(&ranks, Fate::Left),
            Order::Expel(ranks) => ranks.into_iter().for_each(|id| self.ranks.expel(id)),
            Order::Signal { number: SIGCONT, .. } if self.setup.holds_ranks => self.setup.holds_ranks = false,
            Order::Signal { number, delivered } => {
                let delivered = delivered && here == ROOT;
                if signals::ENDING.contains(&number) && !delivered {
                    self.asked_at = Some(Instant::now());
                }
                self.ranks.signal(number, delivered);
            }
            Order::Input { host, bytes } if host == here => self.reports.extend(self.input.feed(bytes)),
            Order::Time { host, asked, time } if host == here => {
                if let Some(journals) = &mut self.journals {
                    journals.learn_time(asked, time);
                    self.reports.extend(journals.ask_time(here));
                }
            }
            Order::Probe(probe) => self.send_probe(probe),
            Order::Credit => self.flow.credit(),
            Order::Finish { is_success } => self.finish(is_success),
            Order::Kill => self.kill(),
            Order::Setup(_) | Order::Reply { .. } | Order::Input { .. } | Order::Time { .. } => {}
        }
    }

    fn note_unreachable(&mut self, hosts: impl IntoIterator<Item = HostId>, outcome: tutti_error::Result) {
        if let Err(cause) = outcome {
            let cause = format!("{} cannot reach it: {cause}", self.setup.name);
            let lost = |host| Report::Lost { host, was_connected: false, cause: cause.clone() };
            self.reports.extend(hosts.into_iter().map(lost));
        }
    }

    /// Waits until something happens, and does its own part of that. Says which of `others` are readable.
    /// The caller has taken every report.
    pub fn wait(
        &mut self,
        others: [Option<BorrowedFd>; 3],
        deadline: Option<Instant>,
    ) -> io::Result<[bool; 3]> {
        // Output that has nowhere to go stays in the ranks' pipes.
        let sources = self.flow.wants_own().then_some(&self.sources);
        let journals = sources.and(self.journals.as_ref()).and_then(Journals::deadline);
        let deadlines = [
            deadline,
            journals,
            sources.and_then(Sources::deadline),
            self.subagents.deadline(),
            self.phase.deadline(),
        ];
        let [first, second, third] = others;
        let fds = [
            Some(self.signals.as_fd()),
            Some(self.ranks.poller.as_fd()).filter(|_| !self.setup.holds_ranks),
            Some(self.subagents.poller.as_fd()),
            Some(self.input.poller.as_fd()),
            sources.map(|sources| sources.poller.as_fd()),
            first,
            second,
            third,
        ];
        let [signal, request, below, room, output, others @ ..] =
            readable(fds, deadlines.into_iter().flatten().min())?;

        let mut reports = Reports::new();
        // Deaths come first, so that a rank that only complains of one is not blamed.
        if signal {
            while let Some(received) = self.signals.take() {
                // Ctrl-C reaches an agent that could not leave the front end's group, but the front end reports it.
                if received.number != SIGCHLD && !received.typed {
                    self.asked_at = Some(Instant::now());
                    self.reports.push_back(Report::Signalled(received.number));
                }
            }
            while let Some((pid, exit)) = process::reap() {
                match self.ranks.reaped(pid) {
                    Some(id) => self.exited(id, exit),
                    None => self.subagents.exited(pid, exit, &mut reports),
                }
            }
        }
        if request {
            self.serve_ranks();
        }
        if below {
            self.subagents.receive(&mut reports);
        }
        self.subagents.beat(&mut reports);
        reports.into_iter().for_each(|(subagent, report)| self.pass_up(subagent, report));
        if room {
            self.reports.extend(self.input.resume());
        }
        if self.flow.wants_own() {
            self.sources.read(output).into_iter().for_each(|piece| self.flow.push(None, piece));
            self.journals.iter_mut().flat_map(Journals::read).for_each(|piece| self.flow.push(None, piece));
        }
        self.advance_end();
        Ok(others)
    }

    fn pass_up(&mut self, subagent: HostId, report: Report) {
        match report {
            Report::Output(piece) => self.flow.push(Some(subagent), piece),
            Report::Fetch { job, key } => self.get(job, key, Requester::Subagent(subagent)),
            Report::Put { job, entries, is_posted: false } => {
                self.jobs.entry(job).and_modify(|job| job.put_from(subagent, entries));
            }
            Report::Fence(job) => self.enter_fence(job, Some(subagent)),
            Report::Exited(id, code) => self.count_exit(id, code),
            report => self.reports.push_back(report),
        }
    }

    fn prepare(&mut self, spec: &JobSpec) {
        self.sources.is_only_rank = spec.is_only_rank;
        let ranks = self.jobs[&spec.job].ranks();
        if !ranks.is_empty() {
            let prepared = self.starter.prepare(spec, ranks, &self.setup);
            let result = prepared.map(|prepared| _ = self.prepared.insert(spec.job, prepared));
            self.reports.push_back(Report::Ready { job: spec.job, result });
        }
    }

    fn start(&mut self, job: JobId) {
        if self.prepared.contains_key(&job) {
            let result = self.start_ranks(job);
            self.reports.push_back(Report::Ready { job, result });
        }
    }

    fn start_ranks(&mut self, job: JobId) -> Result<(), StartFailure> {
        let prepared = &self.prepared[&job];
        let all = self.starter.start(prepared, &self.setup)?;
        self.reports.extend(prepared.processes(&all, &self.setup.name).into_iter().map(Report::Processes));
        for (index, started) in all.into_iter().enumerate() {
            let (rank, name) = (started.rank, &self.setup.name);
            let id = RankId { job, rank };
            if self.setup.report_bindings {
                let line = format!("rank {rank} on {name} is {}", prepared.pinning.describe(index));
                self.flow.push(None, Piece { from: id, stream: Stream::Notice, bytes: line.into() });
            }
            let watch = || {
                self.ranks.add(id, started.pid, started.socket)?;
                for (fd, stream) in [(started.stdout, Stream::Stdout), (started.stderr, Stream::Stderr)] {
                    self.sources.add(fd, id, stream)?;
                }
                started.stdin.map_or(Ok(()), |pipe| self.input.attach(pipe))
            };
            let failed = |cause| StartFailure { rank, cause: format!("cannot watch rank {rank}: {cause}") };
            watch().map_err(failed)?;
        }
        Ok(())
    }

    fn count_exit(&mut self, id: RankId, code: Option<u8>) {
        self.reports.push_back(Report::Exited(id, code));
        self.count_gone(id);
    }

    fn count_gone(&mut self, id: RankId) {
        if self.jobs.get_mut(&id.job).is_some_and(|job| job.count_exit(id.rank)) {
            self.forget(id.job);
        }
    }

    fn forget(&mut self, job: JobId) {
        self.jobs.remove(&job);
        self.prepared.remove(&job);
    }
}
