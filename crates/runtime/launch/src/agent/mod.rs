//! The agent of one host. It takes orders and gives reports, and never knows whether the head is in its own
//! process or many hosts away.

pub mod detached;
mod end;
pub mod event_loop;
pub mod flush;
pub mod job;
pub mod journals;
mod probes;
pub mod ranks;
mod requests;
pub mod store;
pub mod subagents;

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use end::Phase;
use rustix::process::{getpid, set_child_subreaper};

use crate::agent::job::Job;
use crate::agent::journals::Journals;
use crate::agent::ranks::Ranks;
use crate::agent::store::Asker;
use crate::agent::subagents::{Branches, Reports};
use crate::poll::readable;
use crate::protocol::{
    HostId, JobId, Order, Piece, Plan, ROOT, RankId, Refusal, Report, Route, Setup, Stream,
};
use crate::signals::{self, Signals};
use crate::start::{Prepared, Starter};
use crate::stdio::flow::Flow;
use crate::stdio::input::Feeder;
use crate::stdio::sources::Sources;
use crate::sweep;

pub(crate) struct Agent {
    setup: Setup,
    phase: Phase,
    /// Whether what the ranks have left running is to outlive the job.
    ends_well: bool,
    starter: Starter,
    /// Deaths of children, and requests to end.
    signals: Signals,
    /// When it last heard of such a request.
    asked_at: Option<Instant>,
    jobs: HashMap<JobId, Job>,
    /// For the jobs that have ranks here. It holds their CPUs, so it stays while they run.
    prepared: HashMap<JobId, Prepared>,
    ranks: Ranks,
    sources: Sources,
    journals: Option<Journals>,
    flow: Flow,
    feeder: Feeder,
    branches: Branches,
    reports: VecDeque<Report>,
}

impl Agent {
    /// Takes over a process in which every signal is blocked. `env` is for the commands that start agents.
    pub fn new(setup: Setup, env: Vec<(OsString, OsString)>) -> io::Result<Self> {
        signals::reset_actions();
        set_child_subreaper(Some(getpid()))?;
        let requests = signals::passed_on().into_iter().filter(|number| signals::ENDING.contains(number));
        let journals = setup.journals.map(Journals::new);
        let question =
            journals.as_ref().filter(|_| setup.host != ROOT).and_then(|it| it.ask_time(setup.host));
        Ok(Self {
            setup,
            phase: Phase::Running,
            ends_well: false,
            starter: Starter::new()?,
            signals: Signals::catch(&Vec::from_iter(requests.chain([libc::SIGCHLD])))?,
            asked_at: None,
            jobs: HashMap::new(),
            prepared: HashMap::new(),
            ranks: Ranks::new()?,
            sources: Sources::new()?,
            journals,
            flow: Flow::default(),
            feeder: Feeder::new()?,
            branches: Branches::new(env)?,
            reports: question.into_iter().collect(),
        })
    }

    pub fn next_report(&mut self) -> Option<Report> {
        if let Some(report) = self.reports.pop_front() {
            return Some(report);
        }
        if let Some((piece, credits)) = self.flow.pop() {
            self.branches.send(credits, &Order::Credit);
            return Some(Report::Output(piece));
        }
        let is_drained = self.sources.is_empty()
            && self.journals.as_ref().is_none_or(Journals::is_empty)
            && self.flow.is_empty()
            && self.branches.is_empty();
        (matches!(self.phase, Phase::Draining) && is_drained).then(|| {
            self.phase = Phase::Done;
            Report::Done
        })
    }

    pub fn obey(&mut self, order: Order) {
        if let Order::Prepare(plan) = &order {
            self.jobs.insert(plan.job, Job::new(plan, self.setup.host, |host| self.branches.toward(host)));
        }
        // Those below come first, so that they work while we do.
        let below = match order.route() {
            Route::Nobody => Vec::new(),
            Route::Toward(host) => Vec::from_iter(self.branches.toward(host)),
            Route::Job(job) => self.jobs.get(&job).iter().flat_map(|job| &job.branches).copied().collect(),
            Route::All => self.branches.all(),
        };
        self.branches.send(below, &order);

        let here = self.setup.host;
        match order {
            Order::Connect { parent, host, name, command } if parent == here => {
                if let Err(cause) =
                    self.branches.connect(&command, Setup { host, name, ..self.setup.clone() })
                {
                    let cause = format!("{} cannot reach it: {cause}", self.setup.name);
                    self.reports.push_back(Report::Lost { host, greeted: false, cause });
                }
            }
            Order::Connect { parent, host, .. } => self.branches.extend_route(parent, host),
            Order::Prepare(plan) => self.prepare(&plan),
            Order::Start(job) => self.start(job),
            Order::Cancel(job) => {
                self.ranks.kill(|id| id.job == job);
                self.close_journals(|id| id.job == job);
                self.forget(job);
            }
            Order::Spawned { host, parent, result } if host == here => self.spawned(parent, result),
            Order::Named { host, rank, reply } if host == here => self.reply(rank, &reply.to_message()),
            Order::Value { job, key, value } => self.learn(job, key, value),
            Order::Release(job) => self.release(job),
            Order::Departed(job) => self.reports.extend(self.jobs.get_mut(&job).and_then(Job::depart)),
            Order::Signal { number, delivered } => {
                let delivered = delivered && here == ROOT;
                if signals::ENDING.contains(&number) && !delivered {
                    self.asked_at = Some(Instant::now());
                }
                self.ranks.signal(number, delivered);
            }
            Order::Input { host, bytes } if host == here => self.reports.extend(self.feeder.feed(bytes)),
            Order::Time { host, asked, time } if host == here => {
                if let Some(journals) = &mut self.journals {
                    journals.learn_time(asked, time);
                    self.reports.extend(journals.ask_time(here));
                }
            }
            Order::Ask(probe) => self.ask(probe),
            Order::Credit => self.flow.credit(),
            Order::Finish { is_well } => self.finish(is_well),
            Order::Kill => self.kill(),
            Order::Setup(_)
            | Order::Spawned { .. }
            | Order::Named { .. }
            | Order::Input { .. }
            | Order::Time { .. } => {}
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
            self.branches.deadline(),
            self.phase.deadline(),
        ];
        let [first, second, third] = others;
        let fds = [
            Some(self.signals.as_fd()),
            Some(self.ranks.as_fd()),
            Some(self.branches.as_fd()),
            Some(self.feeder.as_fd()),
            sources.map(AsFd::as_fd),
            first,
            second,
            third,
        ];
        let [signal, request, below, room, output, others @ ..] =
            readable(fds, deadlines.into_iter().flatten().min())?;

        let mut reports = Reports::new();
        // Deaths come first, so that a rank that only complains of one is not blamed.
        if signal {
            while let Some(received) = self.signals.next() {
                // A key reaches an agent that could not leave its owner's group, and is the owner's to tell.
                if received.number != libc::SIGCHLD && !received.typed {
                    self.asked_at = Some(Instant::now());
                    self.reports.push_back(Report::Signalled(received.number));
                }
            }
            while let Some((pid, exit)) = sweep::reap() {
                match self.ranks.reaped(pid) {
                    Some(id) => self.exited(id, exit),
                    None => self.branches.exited(pid, exit, &mut reports),
                }
            }
        }
        if request {
            self.serve_ranks()?;
        }
        if below {
            self.branches.receive(&mut reports)?;
        }
        self.branches.beat(&mut reports);
        reports.into_iter().for_each(|(branch, report)| self.pass_up(branch, report));
        if room {
            self.reports.extend(self.feeder.resume()?);
        }
        if self.flow.wants_own() {
            self.sources.read(output)?.into_iter().for_each(|piece| self.flow.push(None, piece));
            self.journals.iter_mut().flat_map(Journals::read).for_each(|piece| self.flow.push(None, piece));
        }
        self.advance_end();
        Ok(others)
    }

    fn pass_up(&mut self, branch: HostId, report: Report) {
        match report {
            Report::Output(piece) => self.flow.push(Some(branch), piece),
            Report::Fetch { job, key } => self.get(job, key, Asker::Branch(branch)),
            Report::Put { job, entries } => {
                self.jobs.entry(job).and_modify(|job| job.store.unfenced.extend(entries));
            }
            Report::Fence { job, ranks } => self.enter_fence(job, ranks),
            Report::Exited(id, code) => self.count_exit(id, code),
            report => self.reports.push_back(report),
        }
    }

    fn prepare(&mut self, plan: &Plan) {
        self.sources.lone = plan.lone;
        let ranks = self.jobs[&plan.job].ranks();
        if !ranks.is_empty() {
            let prepared = self.starter.prepare(plan, ranks, &self.setup);
            let result = prepared.map(|prepared| _ = self.prepared.insert(plan.job, prepared));
            self.reports.push_back(Report::Ready { job: plan.job, result });
        }
    }

    fn start(&mut self, job: JobId) {
        if self.prepared.contains_key(&job) {
            let result = self.start_ranks(job);
            self.reports.push_back(Report::Ready { job, result });
        }
    }

    fn start_ranks(&mut self, job: JobId) -> Result<(), Refusal> {
        let prepared = &self.prepared[&job];
        for (index, started) in self.starter.start(prepared, &self.setup)?.into_iter().enumerate() {
            let (rank, Setup { host, name, tag, .. }) = (started.rank, &self.setup);
            let id = RankId { job, rank };
            if self.setup.report_bindings {
                let line =
                    format!("mpiexec: rank {rank} on {name} is {}\n", prepared.placement.describe(index));
                self.flow
                    .push(None, Piece { from: id, stream: Stream::Stderr, tag: None, bytes: line.into() });
            }
            let watch = || {
                self.ranks.add(id, started.pid, started.socket)?;
                for (fd, stream) in [(started.stdout, Stream::Stdout), (started.stderr, Stream::Stderr)] {
                    let tag = tag.as_ref().map(|tag| tag.text(id, stream, *host, name));
                    self.sources.add(fd, id, stream, tag)?;
                }
                started.stdin.map_or(Ok(()), |pipe| self.feeder.attach(pipe))
            };
            watch().map_err(|cause| Refusal { rank, cause: format!("cannot watch rank {rank}: {cause}") })?;
        }
        Ok(())
    }

    fn count_exit(&mut self, id: RankId, code: Option<u8>) {
        self.reports.push_back(Report::Exited(id, code));
        if self.jobs.get_mut(&id.job).is_some_and(Job::count_exit) {
            self.forget(id.job);
        }
    }

    fn forget(&mut self, job: JobId) {
        self.jobs.remove(&job);
        self.prepared.remove(&job);
    }
}
