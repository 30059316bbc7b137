//! One job as one agent sees it: how far each of this host's ranks has come, and the answers to their PMI-1
//! requests. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use tutti_deadlock::{Answer, Probe, RankState, decode};
use tutti_error::{Result, bail, ensure};
use tutti_pmi::{Launch, Message, exit_status, unescape};
use tutti_sys::process::Exit;
use tutti_sys::signal;

use crate::agent::store::Store;
use crate::head::names;
use crate::protocol::{Failure, FailureKind, HostId, JobId, JobSpec, Origin, RankId, Report, Setup};
use crate::signals;

const MAX_KEY: usize = 64;
const MAX_VALUE: usize = 1024;

/// The most entries in one report.
const BATCH: usize = 1024;

/// What to do about a request.
pub(crate) enum Action {
    Reply(Message),
    Get(String),
    /// As a put, but for all to get without a fence.
    Post(Vec<(String, String)>),
    EnterFence,
    Share,
    OpenJournal,
    SendDeathLog,
    /// Any reply comes from the head.
    Report(Report),
    /// A library of another version may be unintelligible, which only keeps a deadlock from being found.
    Answer(Option<Answer>),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// It has sent nothing, and may not be an MPI program at all.
    #[default]
    NotJoined,
    Joined,
    InFence,
    Finished,
    /// The others go on without it, though its wrapper may still run.
    Dead,
}

#[derive(Default)]
struct Rank {
    stage: Stage,
    appnum: usize,
    /// It has asked how long a value can be, and may have no room for more.
    limited: bool,
    /// It has reported a long wait since it joined, so it knows what to do with a probe.
    takes_probes: bool,
    /// It has been asked for a snapshot. Further such probes would pile up in its socket while it computes.
    is_snapshot_pending: bool,
}

pub(crate) struct LocalJob {
    id: JobId,
    name: String,
    origin: Origin,
    size: usize,
    universe_size: u32,
    /// Those on this host.
    ranks: BTreeMap<u32, Rank>,
    /// The subagent that leads to each rank below, and whether that rank has died.
    remote: HashMap<u32, (HostId, bool)>,
    /// How many ranks that have not died each subagent leads to.
    pub subagents: BTreeMap<HostId, u32>,
    is_fault_tolerant: bool,
    pub store: Store,
    /// How many MPI programs each rank has run here, one after the other.
    runs: BTreeMap<u32, u32>,
    /// The shared memory of each such run, and how many ranks have yet to take it.
    memories: BTreeMap<u32, (Rc<OwnedFd>, usize)>,
    /// How many of this host's ranks have not died, and how many of those are in the fence.
    living: u32,
    in_fence: u32,
    /// The subagents whose living ranks all are.
    fenced: BTreeSet<HostId>,
    /// Whether the agent above has been told the same of this one.
    has_reported_fence: bool,
    /// How many ranks at and below this agent have exited.
    exited: usize,
    /// A rank has exited, on whichever host.
    departed: bool,
}

impl LocalJob {
    /// `toward` gives the subagent that leads to a host, if one does.
    pub fn new(spec: &JobSpec, setup: &Setup, toward: impl Fn(HostId) -> Option<HostId>) -> Self {
        let programs = spec.launch.programs.iter().enumerate();
        let appnums = programs.flat_map(|(appnum, program)| (0..program.ranks).map(move |_| appnum));
        let (mut ranks, mut remote, mut subagents) = (BTreeMap::new(), HashMap::new(), BTreeMap::new());
        for ((rank, appnum), &place) in (0..).zip(appnums).zip(&spec.hosts) {
            if place == setup.host {
                ranks.insert(rank, Rank { appnum, ..Rank::default() });
            } else if let Some(subagent) = toward(place) {
                remote.insert(rank, (subagent, false));
                *subagents.entry(subagent).or_default() += 1;
            }
        }
        Self {
            id: spec.job,
            name: spec.name.clone(),
            origin: spec.origin,
            size: spec.hosts.len(),
            universe_size: spec.universe_size,
            living: ranks.len() as u32,
            ranks,
            remote,
            subagents,
            is_fault_tolerant: setup.fault_tolerance.is_some(),
            store: Store::default(),
            runs: BTreeMap::new(),
            memories: BTreeMap::new(),
            in_fence: 0,
            fenced: BTreeSet::new(),
            has_reported_fence: false,
            exited: 0,
            departed: false,
        }
    }

    /// The ranks on this host, each with the number of its program.
    pub fn ranks(&self) -> Vec<(u32, usize)> {
        self.ranks.iter().map(|(&rank, state)| (rank, state.appnum)).collect()
    }

    /// Whether a rank is between the start and the finish of MPI.
    pub fn is_active(&self, rank: u32) -> bool {
        matches!(self.ranks[&rank].stage, Stage::Joined | Stage::InFence)
    }

    /// An error means that the rank broke the protocol.
    pub fn request(&mut self, rank: u32, request: &Message) -> Result<Action> {
        let success = Message::success;
        let id = RankId { job: self.id, rank };
        let name = |what| {
            Ok(Action::Report(Report::Name { rank: id, service: request.require("service")?, request: what }))
        };
        let fail = |failure| Ok(Action::Report(Report::Failed(id, failure)));
        let is_active = self.is_active(rank);
        let state = self.ranks.get_mut(&rank).expect("only this host's ranks have sockets");
        let reply = match (request.command(), state.stage) {
            // Its wrapper has started another program, which cannot take its place.
            ("init", Stage::Dead) => Message::failure("response_to_init", "rank_has_died"),
            (_, Stage::Dead) => return Ok(Action::Answer(None)),
            ("expel", _) if self.is_fault_tolerant => return expel(id, request).map(Action::Report),
            ("abort", _) => return fail(aborted(request)),
            // A job's only rank may start over, as it does when a debugger runs it again.
            ("init", _) if !is_active || self.size == 1 => {
                let version: u32 = request.require("pmi_version")?;
                ensure!(version == 1, Other, "it asked for PMI-{version}, but only PMI-1 is served");
                *state = Rank { stage: Stage::Joined, appnum: state.appnum, ..Rank::default() };
                success("response_to_init")
                    .with("pmi_version", 1)
                    .with("pmi_subversion", 1)
                    .with("deadlocks", 1)
                    .with("fault_tolerant", u8::from(self.is_fault_tolerant))
            }
            ("init", _) => {
                let cause = "started a second MPI program before the first had finalized".to_owned();
                return fail(Failure { kind: FailureKind::Crashed, status: 1, cause });
            }
            ("answer", _) => {
                let answer = decode(&unescape(request.get("body").unwrap_or_default()));
                state.takes_probes |= !matches!(answer, Some(Answer::Script(_) | Answer::Failure(_)));
                state.is_snapshot_pending &= !matches!(answer, Some(Answer::Snapshot(_)));
                return Ok(Action::Answer(answer));
            }
            ("get", Stage::Joined | Stage::InFence | Stage::Finished) => {
                return request.require("key").map(Action::Get);
            }
            // A rank's sessions go on while its `MPI_Init` is in the fence.
            (command, Stage::NotJoined | Stage::Finished)
            | (command @ ("barrier_in" | "finalize"), Stage::InFence) => {
                bail!(Other, "it sent {command:.40} before init or during a barrier")
            }
            ("get_maxes", _) => {
                state.limited = true;
                let maxes = success("maxes").with("kvsname_max", 256);
                maxes.with("keylen_max", MAX_KEY).with("vallen_max", MAX_VALUE)
            }
            ("get_my_kvsname", _) => success("my_kvsname").with("kvsname", &self.name),
            ("get_appnum", _) => success("appnum").with("appnum", state.appnum),
            ("get_universe_size", _) => success("universe_size").with("size", self.universe_size),
            (command @ ("put" | "post"), _) => {
                let (key, value): (String, String) = (request.require("key")?, request.require("value")?);
                let fits = key.len() <= MAX_KEY && value.len() <= MAX_VALUE;
                ensure!(fits, Other, "it put a key over {MAX_KEY} bytes or a value over {MAX_VALUE}");
                if command == "post" {
                    return Ok(Action::Post(vec![(key, value)]));
                }
                self.store.unfenced.insert(key, value);
                success("put_result")
            }
            ("barrier_in", _) => {
                state.stage = Stage::InFence;
                return Ok(Action::EnterFence);
            }
            ("share", _) => return Ok(Action::Share),
            ("deaths", _) => return Ok(Action::SendDeathLog),
            ("journal", _) => return Ok(Action::OpenJournal),
            ("spawn", _) => {
                return Ok(Action::Report(Report::Spawn {
                    parent: id,
                    launch: Launch::from_message(request)?,
                }));
            }
            ("publish_name", _) => return name(names::Request::Publish { port: request.require("port")? }),
            ("unpublish_name", _) => return name(names::Request::Unpublish),
            ("lookup_name", _) => return name(names::Request::LookUp),
            ("finalize", _) => {
                state.stage = Stage::Finished;
                success("finalize_ack")
            }
            (command, _) => bail!(Other, "it sent the unsupported command {command:.40}"),
        };
        Ok(Action::Reply(reply))
    }

    /// Takes a rank's offer of shared memory. Gives the number of its run, and the first offer of that run.
    pub fn share(&mut self, rank: u32, offer: OwnedFd) -> (u32, Rc<OwnedFd>) {
        let run = *self.runs.entry(rank).and_modify(|run| *run += 1).or_default();
        let (memory, takers) = self.memories.entry(run).or_insert((offer.into(), self.ranks.len()));
        let memory = memory.clone();
        *takers -= 1;
        self.memories.retain(|_, (_, takers)| *takers > 0);
        (run, memory)
    }

    /// Each rank on this host, with what is known of it without asking, and whether to send it the probe.
    pub fn probe_targets(&mut self, probe: Probe) -> impl Iterator<Item = (u32, RankState, bool)> {
        self.ranks.iter_mut().map(move |(&rank, state)| {
            let rank_state = match state.stage {
                Stage::NotJoined | Stage::InFence => RankState::Starting,
                Stage::Joined => RankState::Running,
                Stage::Finished => RankState::Finalized,
                Stage::Dead => RankState::Died,
            };
            let takes_probes = state.takes_probes && state.stage == Stage::Joined;
            let is_repeat = takes_probes
                && probe == Probe::Snapshot
                && mem::replace(&mut state.is_snapshot_pending, true);
            (rank, rank_state, takes_probes && !is_repeat)
        })
    }

    /// The reply to a `get`. Only the map of a job on very uneven hosts is ever too long for a rank.
    pub fn get_result(&self, rank: u32, value: Option<&str>) -> Message {
        match value.filter(|value| value.len() <= MAX_VALUE || !self.ranks[&rank].limited) {
            Some(value) => Message::success("get_result").with("value", value),
            None => Message::failure("get_result", "key_not_found"),
        }
    }

    /// Takes what a subagent's ranks have put. Once those have died, it could come too late for some to see.
    pub fn put_from(&mut self, subagent: HostId, entries: Vec<(String, String)>) {
        if self.subagents.contains_key(&subagent) {
            self.store.unfenced.extend(entries);
        }
    }

    /// Counts one rank of this host into the fence, or all of a subagent's. Returns the reports for the agent above.
    pub fn enter_fence(&mut self, subagent: Option<HostId>) -> Vec<Report> {
        self.in_fence += u32::from(subagent.is_none());
        self.fenced.extend(subagent.filter(|it| self.subagents.contains_key(it)));
        self.report_fence()
    }

    /// No fence waits for this rank any more. Returns the reports for the agent above.
    pub fn note_death(&mut self, rank: u32) -> Vec<Report> {
        if let Some(state) = self.ranks.get_mut(&rank) {
            let stage = mem::replace(&mut state.stage, Stage::Dead);
            self.in_fence -= u32::from(stage == Stage::InFence);
            self.living -= u32::from(stage != Stage::Dead);
        } else if let Some((subagent, is_dead @ false)) = self.remote.get_mut(&rank) {
            *is_dead = true;
            if *self.subagents.entry(*subagent).and_modify(|living| *living -= 1).or_default() == 0 {
                self.subagents.remove(subagent);
                self.fenced.remove(subagent);
            }
        }
        self.report_fence()
    }

    fn has_any_in_fence(&self) -> bool {
        self.in_fence > 0 || !self.fenced.is_empty()
    }

    fn report_fence(&mut self) -> Vec<Report> {
        let is_full = self.in_fence == self.living && self.fenced.len() == self.subagents.len();
        if self.departed || !is_full || !self.has_any_in_fence() {
            return Vec::from_iter(self.blocked_fence());
        }
        if mem::replace(&mut self.has_reported_fence, true) {
            return Vec::new();
        }
        let (job, entries) = (self.id, Vec::from_iter(self.store.unfenced.clone()));
        let puts = entries.chunks(BATCH).map(|entries| Report::Put {
            job,
            entries: entries.to_vec(),
            is_posted: false,
        });
        puts.chain([Report::Fence(job)]).collect()
    }

    /// Ends the fence, and returns the ranks to tell.
    pub fn release(&mut self) -> Vec<u32> {
        (self.in_fence, self.has_reported_fence) = (0, false);
        self.fenced.clear();
        self.store.release();
        let waiting = self.ranks.iter_mut().filter(|(_, state)| state.stage == Stage::InFence);
        waiting.map(|(&rank, state)| (state.stage = Stage::Joined, rank).1).collect()
    }

    /// Notes that no fence can complete any more.
    pub fn depart(&mut self) -> Option<Report> {
        self.departed = true;
        self.blocked_fence()
    }

    fn blocked_fence(&self) -> Option<Report> {
        (self.departed && self.has_any_in_fence()).then_some(Report::FenceBlocked(self.id))
    }

    /// The exit code of a rank on this host, unless its end is a failure of the job.
    pub fn exit_code(&self, rank: u32, exit: Exit) -> std::result::Result<u8, Failure> {
        let left = |status, cause| Failure { kind: FailureKind::Left, status, cause };
        Err(match (exit, self.ranks[&rank].stage) {
            (Exit::Signal(number), _) => {
                let asked = signals::ENDING.contains(&number);
                let kind = if asked { FailureKind::Left } else { FailureKind::Crashed };
                Failure { kind, status: signal::exit_status(number), cause: exit.to_string() }
            }
            (Exit::Code(code), Stage::Joined | Stage::InFence | Stage::Dead) => {
                left(code.max(1), format!("{exit} without finalizing MPI"))
            }
            (Exit::Code(code @ 1..), Stage::NotJoined) => left(code, exit.to_string()),
            (Exit::Code(_), Stage::NotJoined) if self.origin == Origin::Spawn => {
                left(1, "exited without initializing MPI, while its parent waits for it".to_owned())
            }
            (Exit::Code(_), Stage::NotJoined) if self.is_fault_tolerant => {
                left(0, "exited without initializing MPI".to_owned())
            }
            (Exit::Code(code), _) => return Ok(code),
        })
    }

    /// Counts the exit of a rank if it is at or below this agent, and says whether it was the last.
    pub fn count_exit(&mut self, rank: u32) -> bool {
        self.exited += usize::from(self.ranks.contains_key(&rank) || self.remote.contains_key(&rank));
        self.exited == self.ranks.len() + self.remote.len()
    }
}

/// The request lists `JOB.RANK,...`.
fn expel(by: RankId, request: &Message) -> Result<Report> {
    let parse = |word: &str| {
        let (job, rank) = word.split_once('.')?;
        Some(RankId { job: job.parse().ok()?, rank: rank.parse().ok()? })
    };
    let ranks: Option<_> = request.require::<String>("ranks")?.split(',').map(parse).collect();
    let Some(ranks) = ranks else { bail!(Other, "it sent a list of ranks that makes no sense") };
    let failure = match request.get("exitcode") {
        Some(_) => aborted(request),
        None => Failure { kind: FailureKind::Left, status: 1, cause: request.text("message") },
    };
    Ok(Report::Expel { by, ranks, failure })
}

fn aborted(request: &Message) -> Failure {
    let code = request.require("exitcode").unwrap_or(1);
    let message = request.text("message");
    let cause = format!("aborted with code {code}{}{message}", if message.is_empty() { "" } else { ": " });
    Failure { kind: FailureKind::Aborted, status: exit_status(code), cause }
}
