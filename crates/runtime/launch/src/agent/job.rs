//! One job as one agent sees it: how far each of this host's ranks has come, and the answers to their PMI-1
//! requests. No I/O.

use std::collections::{BTreeMap, BTreeSet};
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
use crate::protocol::{Failure, FailureKind, HostId, JobId, JobSpec, Origin, RankId, Report};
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
    /// Those that lead to other ranks.
    pub subagents: BTreeSet<HostId>,
    pub store: Store,
    /// How many MPI programs each rank has run here, one after the other.
    runs: BTreeMap<u32, u32>,
    /// The shared memory of each such run, and how many ranks have yet to take it.
    memories: BTreeMap<u32, (Rc<OwnedFd>, usize)>,
    /// How many ranks are at and below this agent, and how many of those are in the fence, or have exited.
    below: u32,
    in_fence: u32,
    exited: u32,
    /// A rank has exited, on whichever host.
    departed: bool,
}

impl LocalJob {
    /// `toward` gives the subagent that leads to a host, if one does.
    pub fn new(spec: &JobSpec, host: HostId, toward: impl Fn(HostId) -> Option<HostId>) -> Self {
        let programs = spec.launch.programs.iter().enumerate();
        let appnums = programs.flat_map(|(appnum, program)| (0..program.ranks).map(move |_| appnum));
        let (mut ranks, mut subagents, mut below) = (BTreeMap::new(), BTreeSet::new(), 0);
        for ((rank, appnum), &place) in (0..).zip(appnums).zip(&spec.hosts) {
            if place == host {
                ranks.insert(rank, Rank { appnum, ..Rank::default() });
            } else if let Some(subagent) = toward(place) {
                subagents.insert(subagent);
            } else {
                continue;
            }
            below += 1;
        }
        Self {
            id: spec.job,
            name: spec.name.clone(),
            origin: spec.origin,
            size: spec.hosts.len(),
            universe_size: spec.universe_size,
            ranks,
            subagents,
            store: Store::default(),
            runs: BTreeMap::new(),
            memories: BTreeMap::new(),
            below,
            in_fence: 0,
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
            }
            ("init", _) => {
                let cause = "started a second MPI program before the first had finalized".to_owned();
                return fail(Failure { kind: FailureKind::Crashed, status: 1, cause });
            }
            ("answer", Stage::Joined | Stage::InFence | Stage::Finished) => {
                let answer = decode(&unescape(request.get("body").unwrap_or_default()));
                state.takes_probes = true;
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

    /// Counts ranks at or below this agent into the fence, and returns the reports for the agent above.
    pub fn enter_fence(&mut self, ranks: u32) -> Vec<Report> {
        self.in_fence += ranks;
        if self.departed || self.in_fence < self.below {
            return Vec::from_iter(self.blocked_fence());
        }
        let (job, entries) = (self.id, Vec::from_iter(self.store.unfenced.clone()));
        let puts = entries.chunks(BATCH).map(|entries| Report::Put {
            job,
            entries: entries.to_vec(),
            is_posted: false,
        });
        puts.chain([Report::Fence { job, ranks: self.below }]).collect()
    }

    /// Ends the fence, and returns the ranks to tell.
    pub fn release(&mut self) -> Vec<u32> {
        self.in_fence = 0;
        self.store.release();
        self.ranks.values_mut().for_each(|rank| rank.stage = Stage::Joined);
        self.ranks.keys().copied().collect()
    }

    /// Notes that no fence can complete any more.
    pub fn depart(&mut self) -> Option<Report> {
        self.departed = true;
        self.blocked_fence()
    }

    fn blocked_fence(&self) -> Option<Report> {
        (self.departed && self.in_fence > 0).then_some(Report::FenceBlocked(self.id))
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
            (Exit::Code(code), Stage::Joined | Stage::InFence) => {
                left(code.max(1), format!("{exit} without finalizing MPI"))
            }
            (Exit::Code(code @ 1..), Stage::NotJoined) => left(code, exit.to_string()),
            (Exit::Code(_), Stage::NotJoined) if self.origin == Origin::Spawn => {
                left(1, "exited without initializing MPI, while its parent waits for it".to_owned())
            }
            (Exit::Code(code), _) => return Ok(code),
        })
    }

    /// Counts the exit of a rank at or below this agent, and says whether it was the last.
    pub fn count_exit(&mut self) -> bool {
        self.exited += 1;
        self.exited == self.below
    }
}

fn aborted(request: &Message) -> Failure {
    let code = request.require("exitcode").unwrap_or(1);
    let message = request.text("message");
    let cause = format!("aborted with code {code}{}{message}", if message.is_empty() { "" } else { ": " });
    Failure { kind: FailureKind::Aborted, status: exit_status(code), cause }
}
