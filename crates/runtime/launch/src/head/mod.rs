//! The head: the one place that knows every job and host. It turns reports into orders. No I/O.

pub mod deadlock;
mod deaths;
pub mod ending;
pub mod event_loop;
pub mod names;
pub mod remote_shell;
mod survey;
pub mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::iter;
use std::time::Instant;

use tutti_deadlock::{EXIT_STATUS, RankState, ReportKind};
use tutti_error::{COLLECTIVE_MISMATCH, Result, ensure};
use tutti_pmi::{Launch, MAX_RANKS, Message, mapping};
use tutti_sys::signal;

use crate::head::deadlock::Collector;
use crate::head::deaths::Deaths;
use crate::head::ending::Ending;
use crate::head::names::Names;
use crate::head::survey::Survey;
use crate::head::tree::Tree;
use crate::placement::Placement;
use crate::protocol::{
    Failure, FailureKind, HostId, JobId, JobSpec, Order, Origin, Processes, ROOT, RankId, Report,
    StartFailure,
};
use crate::stdio::input::Readers;
use crate::stdio::sinks::JobHosts;
use crate::{Settings, signals};

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Preparing,
    Starting,
    Running,
}

struct JobState {
    /// The rank that asked for it and that rank's host, unless the front end did.
    parent: Option<(RankId, HostId)>,
    stage: Stage,
    hosts: Vec<HostId>,
    /// How many hosts there are, and how many have yet to answer in this stage.
    width: usize,
    awaited: usize,
    exited: Vec<bool>,
    alive: usize,
    values: HashMap<String, String>,
    /// The first rank that exited without ending the job, and its exit code.
    departed: Option<(u32, u8)>,
}

impl JobState {
    fn living(&self) -> impl Iterator<Item = (u32, HostId)> {
        (0..).zip(self.hosts.iter().copied()).filter(|&(rank, _)| !self.exited[rank as usize])
    }
}

pub(crate) struct Head {
    /// That of the front end's job.
    pub origin: Origin,
    /// The hosts that the front end's standard input is sent to, once its job runs.
    pub input_hosts: Option<BTreeSet<HostId>>,
    /// Those of the front end's job, until it has been told.
    pub processes: Vec<Processes>,
    readers: Readers,
    /// Why the front end's job did not start.
    pub start_failure: Option<String>,
    pub ending: Ending,
    pub killed_at: Option<Instant>,
    /// What is to be printed while the job goes on.
    pub notices: Vec<String>,
    collector: Collector,
    /// The status and message of a rank that has aborted in a collective, while the others tell where they are.
    mismatch: Option<(u8, String)>,
    is_fault_tolerant: bool,
    deaths: Deaths,
    tree: Tree,
    placement: Placement,
    survey: Survey,
    universe_size: Option<u32>,
    jobs: BTreeMap<JobId, JobState>,
    next_job: JobId,
    names: Names,
    /// How many ranks there have been.
    ranks: usize,
    orders: VecDeque<Order>,
    /// How many processes the ranks had left running on each host.
    leftovers: BTreeMap<HostId, usize>,
    /// The first agent that went missing while the job was being ended.
    unconfirmed: Option<String>,
}

impl Head {
    pub fn new(launch: &Launch, origin: Origin, settings: &Settings, tree: Tree) -> Result<Self> {
        let mut head = Self {
            origin,
            input_hosts: None,
            processes: Vec::new(),
            readers: settings.readers.clone(),
            start_failure: None,
            ending: Ending::new(settings.timeout),
            killed_at: None,
            notices: Vec::new(),
            collector: Collector::new(settings.deadlock_report.clone()),
            mismatch: None,
            is_fault_tolerant: settings.is_fault_tolerant,
            deaths: Deaths::default(),
            tree,
            placement: settings.placement.clone(),
            survey: Survey::default(),
            universe_size: settings.universe_size,
            jobs: BTreeMap::new(),
            next_job: (origin == Origin::Spawn).into(),
            names: Names::default(),
            ranks: 0,
            orders: VecDeque::new(),
            leftovers: BTreeMap::new(),
            unconfirmed: None,
        };
        if !head.placement.needs_hardware() {
            return head.launch(launch.clone(), None).map(|()| head);
        }
        let (survey, orders) = Survey::start(launch, &head.placement, &mut head.tree)?;
        Ok(Self { survey, orders: orders.into(), ..head })
    }

    /// Where a job's ranks are, unless it has been cancelled.
    pub fn hosts_of(&self, job: JobId) -> Option<JobHosts> {
        let hosts = self.jobs.get(&job)?.hosts.clone();
        let names = hosts.iter().map(|&host| (host, self.tree.name(host).to_owned())).collect();
        Some(JobHosts { job, hosts, names })
    }

    pub fn next_order(&mut self) -> Option<Order> {
        if self.is_probing() {
            self.probe();
        }
        if self.killed_at.is_none() && self.ending.is_due() {
            self.killed_at = Some(Instant::now());
            self.ending.ranks_gone();
            self.orders = [Order::Kill].into();
        }
        self.orders.pop_front()
    }

    /// When to ask for an order even if no report comes, unless the ranks have been killed.
    pub fn deadline(&self) -> Option<Instant> {
        let probes = self.collector.deadline().filter(|_| self.is_probing());
        probes.into_iter().chain(self.ending.deadline()).min()
    }

    fn is_probing(&self) -> bool {
        self.killed_at.is_none() && !self.ending.is_fatal() && !self.jobs.is_empty()
    }

    fn probe(&mut self) {
        let living = self.jobs.values().map(|job| job.alive).sum::<usize>() - self.deaths.lingering.len();
        self.orders.extend(iter::from_fn(|| self.collector.next_probe(living)).map(Order::Probe));
        let (tree, deaths) = (&self.tree, &self.deaths);
        let ranks = self.jobs.iter().flat_map(|(&job, state)| {
            let ranks = (0..).zip(&state.hosts).zip(&state.exited);
            ranks.map(move |((rank, &host), &exited)| {
                let id = RankId { job, rank };
                let end = if deaths.includes(id) {
                    Some(RankState::Died)
                } else {
                    exited.then_some(RankState::Exited)
                };
                (id, tree.name(host), end)
            })
        });
        match self.collector.next_report(living, ranks) {
            Some((ReportKind::Deadlock, report)) => self.ending.stop(EXIT_STATUS, Some(report)),
            Some((ReportKind::Mismatch, report)) if let Some((status, message)) = self.mismatch.take() => {
                self.ending.stop(status, Some(format!("{message}\n{report}")));
            }
            Some((_, report)) => self.notices.push(report),
            None => {}
        }
    }

    /// The front end got a signal.
    pub fn signal(&mut self, number: i32, delivered: bool) {
        if number == signals::STATUS {
            return self.collector.request_status();
        }
        self.pass_on(number, delivered);
        self.ending.signalled(number);
    }

    fn pass_on(&mut self, number: i32, delivered: bool) {
        let is_preparing =
            self.input_hosts.is_none() && self.jobs.values().all(|job| job.stage == Stage::Preparing);
        if is_preparing && signals::ENDING.contains(&number) {
            self.ending.stop(signal::exit_status(number), None);
        }
        self.orders.push_back(Order::Signal { number, delivered });
    }

    pub fn handle(&mut self, mut report: Report) {
        match &mut report {
            Report::Failed(id, failure) => failure.cause += self.collector.place_of_failure(*id),
            Report::Died(id, failure) => failure.cause += &self.place_of_death(*id),
            _ => {}
        }
        match report {
            Report::KilledLeftovers { host, processes } => _ = self.leftovers.insert(host, processes),
            Report::Lost { host, was_connected: true, cause } if self.killed_at.is_some() => {
                let name = self.tree.name(host);
                self.unconfirmed.get_or_insert(format!("lost {name} while the job ended: {cause}"));
            }
            // From here on, ranks fail because we kill their peers.
            _ if self.killed_at.is_some() => {}
            Report::Lost { host, was_connected: true, cause }
                if self.is_fault_tolerant && !self.ending.has_begun() =>
            {
                self.survive_loss(host, &cause)
            }
            Report::Lost { host, was_connected: true, cause } => self.lost(host, &cause),
            Report::Lost { host, was_connected: false, cause } => self.unreachable(host, &cause),
            Report::Signalled(number) => {
                if self.ending.agent_signalled() {
                    self.pass_on(number, false);
                }
            }
            Report::Capacity(host, capacity) => {
                if let Some(launch) = self.survey.add(host, capacity, &self.placement, &mut self.tree)
                    && let Err(cause) = self.launch(launch, None)
                {
                    self.fail_to_start(cause.to_string());
                }
            }
            Report::Processes(processes) => self.processes.push(processes),
            Report::Ready { job, result: Ok(()) } => self.ready(job),
            Report::Ready { job, result: Err(start_failure) } => self.cancel(job, start_failure),
            Report::Spawn { parent, launch } => {
                let Some(host) = self.host_of(parent) else { return };
                if let Err(cause) = self.launch(launch, Some((parent, host))) {
                    self.answer_spawn(parent, host, Err(cause.to_string()));
                }
            }
            Report::Name { rank, service, request } => {
                let Some(host) = self.host_of(rank) else { return };
                let message = self.names.answer(rank, host, service, request, !self.tree.has_subagents());
                self.orders.push_back(Order::Reply { host, rank, message });
            }
            Report::Put { job, entries, .. } => {
                _ = self.jobs.entry(job).and_modify(|job| job.values.extend(entries))
            }
            Report::Fence(job) => {
                self.report_absences(job);
                self.orders.push_back(Order::Release(job));
            }
            Report::Fetch { job, key } => {
                let value = self.jobs.get(&job).and_then(|job| job.values.get(&key)).cloned();
                self.orders.push_back(Order::Value { job, key, value });
            }
            Report::FenceBlocked(job) => {
                let Some((rank, code)) = self.jobs.get(&job).and_then(|job| job.departed) else { return };
                let cause =
                    format!("exited with code {code} while other ranks wait for it to initialize MPI");
                self.failed(
                    RankId { job, rank },
                    Failure { kind: FailureKind::Left, status: code.max(1), cause },
                );
            }
            Report::Summary(id, summary) if self.host_of(id).is_some() => {
                self.collector.add_summary(id, summary)
            }
            Report::Summary(..) => {}
            Report::RankState(id, rank_state) => self.collector.add_state(id, rank_state),
            Report::Stack(id, stack) => self.collector.add_stack(id, stack),
            Report::Failed(id, failure) => self.failed(id, failure),
            Report::Died(id, failure) => self.died(id, failure),
            Report::Expel { by, ranks, failure } => self.expel(by, ranks, failure),
            Report::Exited(id, code) => self.exited(id, code),
            // These are for the loop around us.
            Report::Output(_) | Report::Time { .. } | Report::InputTaken(_) | Report::Done | Report::Quit => {
            }
        }
    }

    /// The exit status, and the lines to print.
    pub fn outcome(&self) -> (u8, Vec<String>) {
        let (status, message) = self.ending.outcome();
        let leftovers =
            self.leftovers.first_key_value().filter(|_| !self.ending.is_fatal()).map(|(&host, _)| {
                let processes: usize = self.leftovers.values().sum();
                let noun = if processes == 1 { "process" } else { "processes" };
                let others = if self.leftovers.len() > 1 { " and other hosts" } else { "" };
                format!(
                    "killed {processes} {noun} that the ranks had left running on {}{others}",
                    self.tree.name(host)
                )
            });
        (status, [message, self.unconfirmed.clone(), leftovers].into_iter().flatten().collect())
    }

    fn launch(&mut self, mut launch: Launch, parent: Option<(RankId, HostId)>) -> Result {
        let size: u64 = launch.programs.iter().map(|program| u64::from(program.ranks)).sum();
        ensure!(
            (1..=MAX_RANKS.into()).contains(&size),
            Spawn,
            "a job has 1 to {MAX_RANKS} ranks, not {size}"
        );
        let (job, size) = (self.next_job, size as usize);
        let origin = if parent.is_some() { Origin::Spawn } else { self.origin };
        // A spawned job shares its universe with its parent, even one that no agent has started.
        let others =
            self.jobs.values().map(|job| job.alive).sum::<usize>().max((origin == Origin::Spawn).into());
        let universe_size = self.universe_size.unwrap_or(self.tree.slots().max((others + size) as u32));

        let placement =
            if origin == Origin::Spawn { self.placement.for_spawned() } else { self.placement.clone() };
        let mut hosts = self.tree.place(&launch.programs)?;
        let mut rest = &mut hosts[..];
        for program in &mut launch.programs {
            let own = rest.split_off_mut(..program.ranks as usize).expect("each rank has a host");
            placement.rank(own, |host| self.survey.cycle(host));
            program.hosts = [].into();
        }
        if hosts.iter().any(|&host| host != ROOT) {
            launch.check_size().inspect_err(|_| hosts.iter().for_each(|&host| self.tree.free_slot(host)))?;
        }
        self.orders.extend(self.tree.connect(&hosts));
        self.next_job += 1;
        self.ranks += size;
        let width = HashSet::<&HostId>::from_iter(&hosts).len();
        let mapping = mapping::encode(&hosts).map(|text| (mapping::KEY.to_owned(), text));
        let values = launch.preput.iter().cloned().chain(mapping).collect();
        let name = format!("tutti_{:016x}_{job}", RandomState::new().hash_one(job));
        let is_only_rank = self.ranks == 1;
        let spec = JobSpec {
            job,
            name,
            origin,
            launch,
            hosts: hosts.clone(),
            placement,
            universe_size,
            is_only_rank,
        };
        self.orders.push_back(Order::Prepare(spec));
        let (stage, exited) = (Stage::Preparing, vec![false; size]);
        let state = JobState {
            parent,
            stage,
            hosts,
            width,
            awaited: width,
            exited,
            alive: size,
            values,
            departed: None,
        };
        self.jobs.insert(job, state);
        Ok(())
    }

    fn answer_spawn(&mut self, rank: RankId, host: HostId, result: std::result::Result<JobId, String>) {
        let message = match result {
            Ok(job) => Message::success("spawn_result").with("job", job),
            Err(cause) => Message::failure("spawn_result", &format!("{cause:.2000}")),
        };
        self.orders.push_back(Order::Reply { host, rank, message });
    }

    /// No rank starts until every host has found its programs.
    fn ready(&mut self, id: JobId) {
        let Some(job) = self.jobs.get_mut(&id) else { return };
        job.awaited -= 1;
        if job.awaited > 0 {
            return;
        }
        if job.stage == Stage::Preparing {
            (job.stage, job.awaited) = (Stage::Starting, job.width);
            return self.orders.push_back(Order::Start(id));
        }
        job.stage = Stage::Running;
        match job.parent {
            Some((parent, host)) => self.answer_spawn(parent, host, Ok(id)),
            None if self.origin == Origin::Spawn => self.input_hosts = Some(BTreeSet::new()),
            None => self.input_hosts = Some(self.readers.hosts(&job.hosts)),
        }
    }

    fn cancel(&mut self, id: JobId, StartFailure { rank, mut cause }: StartFailure) {
        let Some(job) = self.jobs.remove(&id) else { return };
        if job.hosts.iter().any(|&host| host != ROOT) {
            cause =
                format!("cannot start rank {rank} on {}: {cause}", self.tree.name(job.hosts[rank as usize]));
        }
        job.living().for_each(|(_, host)| self.tree.free_slot(host));
        job.living().for_each(|(rank, _)| self.collector.forget(RankId { job: id, rank }));
        self.names.withdraw(|rank| rank.job == id);
        self.deaths.lingering.retain(|rank| rank.job != id);
        self.orders.push_back(Order::Cancel(id));
        match job.parent {
            Some((parent, host)) => self.answer_spawn(parent, host, Err(cause)),
            None => self.fail_to_start(cause),
        }
        self.finish_if_idle();
    }

    fn fail_to_start(&mut self, cause: String) {
        self.survey.abandon();
        self.start_failure = Some(cause);
        self.ending.stop(1, None);
    }

    /// Only the jobs that wait for this host, or for one that it was to start, fail.
    fn unreachable(&mut self, host: HostId, cause: &str) {
        let cut_off = self.tree.disconnect(host);
        self.cancel_jobs_on(host, &cut_off, cause, |_| true);
    }

    /// `cut_off` are a host that has no agent, and those below it.
    fn cancel_jobs_on(
        &mut self,
        host: HostId,
        cut_off: &HashSet<HostId>,
        cause: &str,
        which: fn(&JobState) -> bool,
    ) {
        if self.survey.is_open() {
            self.fail_to_start(format!("cannot ask {} about its hardware: {cause}", self.tree.name(host)));
        }
        for id in Vec::from_iter(self.jobs.iter().filter(|(_, job)| which(job)).map(|(&id, _)| id)) {
            let job = &self.jobs[&id];
            let own =
                job.living().find(|&(_, place)| place == host).map(|(rank, _)| (rank, cause.to_owned()));
            let below = job.living().find(|(_, place)| cut_off.contains(place));
            let below =
                below.map(|(rank, _)| (rank, format!("on the way, {}: {cause}", self.tree.name(host))));
            if let Some((rank, cause)) = own.or(below) {
                self.cancel(id, StartFailure { rank, cause });
            }
        }
    }

    fn lost(&mut self, host: HostId, cause: &str) {
        let rank = self.jobs.iter().find_map(|(&job, state)| {
            state.living().find(|&(_, place)| place == host).map(|(rank, _)| RankId { job, rank })
        });
        let who = rank.and_then(|id| self.describe(id));
        let who = who.unwrap_or_else(|| format!("the agent on {}", self.tree.name(host)));
        self.ending.fail(FailureKind::Left, 1, format!("{who} is lost: {cause}"));
    }

    fn failed(&mut self, id: RankId, Failure { kind, status, cause }: Failure) {
        let Some(message) = self.describe(id).map(|who| format!("{who} {cause}")) else { return };
        if kind == FailureKind::Aborted && cause.contains(COLLECTIVE_MISMATCH) && self.is_probing() {
            self.mismatch.get_or_insert((status, message));
            return self.collector.investigate_mismatch();
        }
        if let Some((status, message)) = self.mismatch.take() {
            self.ending.stop(status, Some(message));
        }
        match kind {
            // The only rank leaves nobody waiting, and its wrapper may be a debugger that runs it again.
            FailureKind::Vanished { .. } if self.ranks == 1 && self.origin == Origin::CommandLine => {}
            FailureKind::Aborted if !self.tree.has_subagents() => {
                self.ending.fail(FailureKind::Crashed, status, message)
            }
            FailureKind::Vanished { has_trap: true } => {
                self.ending.fail(kind, status, message);
                self.ending.await_trap(id);
            }
            _ => self.ending.fail(kind, status, message),
        }
    }

    fn exited(&mut self, id: RankId, code: Option<u8>) {
        if let Some(code @ 1..) = code
            && let Some(who) = self.describe(id)
        {
            self.ending.note(code, Some(format!("{who} exited with code {code}")));
        }
        if self.is_fault_tolerant && code.is_some() {
            self.survived(id);
        }
        self.ending.exited(id);
        self.names.withdraw(|rank| rank == id);
        self.collector.forget(id);
        self.deaths.lingering.remove(&id);
        let Some(job) = self.jobs.get_mut(&id.job) else { return };
        self.tree.free_slot(job.hosts[id.rank as usize]);
        job.exited[id.rank as usize] = true;
        job.alive -= 1;
        if job.alive == 0 {
            self.jobs.remove(&id.job);
            self.finish_if_idle();
        } else if let (None, Some(code)) = (job.departed, code) {
            job.departed = Some((id.rank, code));
            self.orders.push_back(Order::Departed(id.job));
        }
    }

    fn finish_if_idle(&mut self) {
        if self.jobs.is_empty() {
            self.judge_deaths();
            self.ending.ranks_gone();
            self.orders.push_back(Order::Finish { is_success: self.ending.is_success() });
        }
    }

    fn host_of(&self, id: RankId) -> Option<HostId> {
        self.jobs.get(&id.job)?.hosts.get(id.rank as usize).copied()
    }

    /// Such as `rank 3 of spawned job 1 on ash`, unless its job has been cancelled.
    fn describe(&self, id: RankId) -> Option<String> {
        let job = if id.job > 0 { format!(" of spawned job {}", id.job) } else { String::new() };
        Some(format!("rank {}{job} on {}", id.rank, self.tree.name(self.host_of(id)?)))
    }
}
