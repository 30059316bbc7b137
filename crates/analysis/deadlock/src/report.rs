//! Putting the ranks' snapshots together: who holds up a collective or a lock, and which messages nearly fit.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tutti_site::{Backtrace, Place};

use crate::{Exemption, Kind, Label, Message, Need, Object, Snapshot, Span, Wait};

/// The most near misses that are listed for one rank.
const NEAR_MISSES: usize = 3;

/// The bits of a collective's tag that number it within its series.
const NUMBER_BITS: u32 = 30;
const SERIES: u32 = 3;

/// Why there is a report, from the least severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ReportKind {
    /// The user has asked.
    Status,
    /// The job would be ended, but for this.
    Warning(Exemption),
    /// A rank has aborted, since its collective does not match another's.
    Mismatch,
    /// The job is ended.
    Deadlock,
}

/// What is known of a rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RankState {
    /// It has not initialized MPI.
    Starting,
    /// It computes, sleeps, polls, or waits only briefly.
    Running,
    /// It has been stopped by a signal or a debugger.
    Stopped,
    /// It has waited for a while.
    Waiting(Box<Snapshot>),
    /// It has finalized MPI, and still runs.
    Finalized,
    /// It has crashed or aborted, and is not gone yet.
    Failed,
    /// It is gone.
    Exited,
    /// It has died, and its fault-tolerant job has gone on.
    Died,
}

/// A rank as the launcher knows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct RankEntry {
    /// The job of the command line is 0, and spawned jobs count from 1.
    pub job: u32,
    pub rank: u32,
    pub host: String,
    pub state: RankState,
    /// Of a rank that runs, or has failed.
    pub stack: Option<Backtrace>,
}

/// All that a report is made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct JobSnapshot {
    pub kind: ReportKind,
    /// All ranks of the jobs that run, in order.
    pub ranks: Vec<RankEntry>,
}

/// Ranks by their launcher's number for their job, if it has one.
pub(crate) type Ranks = Span<Option<u32>>;

/// Who waits for what. Its fields are those of the JSON form.
#[derive(Serialize)]
pub struct Report {
    #[serde(skip)]
    pub(crate) kind: ReportKind,
    verdict: &'static str,
    #[serde(rename = "doubt")]
    exemption: Option<Exemption>,
    pub(crate) simulated_seconds: Option<f64>,
    pub(crate) ranks: Vec<Rank>,
}

#[derive(Serialize)]
pub(crate) struct Rank {
    pub job: u32,
    pub rank: u32,
    /// Absent for a simulated rank that has exited.
    pub host: Option<String>,
    pub state: State,
    pub waits: Vec<Call>,
    pub other_threads: u32,
    pub unmatched_messages: usize,
    pub near_misses: Vec<NearMiss>,
    pub stack: Option<Backtrace>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Starting,
    Running,
    Stopped,
    Waiting,
    Finalized,
    Failed,
    Exited,
    Died,
}

#[derive(Serialize)]
pub(crate) struct Call {
    pub call: Option<String>,
    pub place: Place,
    pub needs: Vec<Dependency>,
    pub more_needs: usize,
    pub polls: bool,
}

#[derive(Serialize)]
pub(crate) struct Dependency {
    pub kind: Kind,
    pub ranks: Vec<Ranks>,
    pub local_rank: Option<u32>,
    pub tag: Option<u32>,
    pub on: Option<String>,
    pub bytes: Option<usize>,
    /// Those that hold a lock, or that have not come to a collective.
    pub held_up_by: Vec<Ranks>,
    /// Whether it is a collective to which all members are known to have come.
    #[serde(skip)]
    pub is_joined: bool,
}

#[derive(Serialize)]
pub(crate) struct NearMiss {
    pub from: Ranks,
    pub to: Ranks,
    pub tag: u32,
    pub on: String,
    pub bytes: usize,
    pub differs: &'static str,
}

impl JobSnapshot {
    /// The calls and places in it, which tell a new situation from one that merely comes again.
    pub fn sites(&self) -> BTreeSet<(Option<String>, Place)> {
        let waits = self.snapshots().flat_map(|(_, snapshot)| &snapshot.waits);
        waits.map(|wait| (wait.call.clone(), wait.place.clone())).collect()
    }

    /// The report.
    pub fn report(&self) -> Report {
        let mut index = Index::new(self);
        let (verdict, exemption) = match self.kind {
            ReportKind::Deadlock => ("deadlock", None),
            ReportKind::Warning(exemption) => ("warning", Some(exemption)),
            ReportKind::Mismatch => ("mismatch", None),
            ReportKind::Status => ("none", None),
        };
        Report {
            kind: self.kind,
            verdict,
            exemption,
            simulated_seconds: index.simulated_seconds,
            ranks: self.ranks.iter().map(|entry| index.rank(entry)).collect(),
        }
    }

    fn snapshots(&self) -> impl Iterator<Item = (&RankEntry, &Snapshot)> {
        self.ranks.iter().filter_map(|entry| match &entry.state {
            RankState::Waiting(snapshot) => Some((entry, &**snapshot)),
            _ => None,
        })
    }
}

fn needs(snapshot: &Snapshot) -> impl Iterator<Item = &Need> {
    snapshot.waits.iter().flat_map(|wait| &wait.needs)
}

/// A context, a tag and the members.
type Collective<'a> = (u64, Option<u32>, &'a [Span]);

/// The snapshots, indexed so that a report takes about linear time.
#[derive(Default)]
struct Index<'a> {
    simulated_seconds: Option<f64>,
    jobs: HashMap<u64, u32>,
    snapshots: BTreeMap<(u64, u32), &'a Snapshot>,
    /// By context and sender, the unmatched messages and who has them.
    unmatched: HashMap<(u64, Span), Vec<(Span, &'a Message)>>,
    /// By context and target.
    holders: HashMap<(u64, Span), Vec<(u64, u32)>>,
    absent: HashMap<Collective<'a>, Vec<Ranks>>,
    /// By context, the numbers of the objects that have no name.
    numbers: HashMap<u64, usize>,
}

impl<'a> Index<'a> {
    fn new(job_snapshot: &'a JobSnapshot) -> Self {
        let simulated_seconds = job_snapshot.snapshots().find_map(|(_, it)| Some(it.standstill.as_ref()?.0));
        let mut it = Self { simulated_seconds, ..Self::default() };
        for (&RankEntry { job, rank, .. }, snapshot) in job_snapshot.snapshots() {
            it.jobs.insert(snapshot.job, job);
            it.snapshots.insert((snapshot.job, rank), snapshot);
            for message in &snapshot.unmatched {
                let unmatched = it.unmatched.entry((message.object.context, message.from)).or_default();
                unmatched.push((Span::one(snapshot.job, rank), message));
            }
            for &lock in &snapshot.locks {
                it.holders.entry(lock).or_default().push((snapshot.job, rank));
            }
        }
        it
    }

    fn rank(&mut self, RankEntry { job, rank, host, state, stack }: &'a RankEntry) -> Rank {
        let (state, snapshot) = match state {
            RankState::Starting => (State::Starting, None),
            RankState::Running => (State::Running, None),
            RankState::Stopped => (State::Stopped, None),
            RankState::Waiting(snapshot) => (State::Waiting, Some(&**snapshot)),
            RankState::Finalized => (State::Finalized, None),
            RankState::Failed => (State::Failed, None),
            RankState::Exited => (State::Exited, None),
            RankState::Died => (State::Died, None),
        };
        Rank {
            job: *job,
            rank: *rank,
            host: match snapshot.and_then(|it| it.standstill.as_ref()) {
                Some((_, host)) => Some(host.clone()),
                None => self.simulated_seconds.is_none().then(|| host.clone()),
            },
            state,
            waits: snapshot.iter().flat_map(|it| &it.waits).map(|wait| self.call(wait)).collect(),
            other_threads: snapshot.map_or(0, |it| it.free_threads),
            unmatched_messages: snapshot.map_or(0, |it| it.unmatched_count),
            near_misses: snapshot.map(|it| self.near_misses(*rank, it)).unwrap_or_default(),
            stack: stack.clone().filter(|_| snapshot.is_none()),
        }
    }

    fn call(&mut self, Wait { call, place, needs, more_needs, polls, .. }: &'a Wait) -> Call {
        let needs = needs.iter().map(|need| self.need(need)).collect();
        Call { call: call.clone(), place: place.clone(), needs, more_needs: *more_needs, polls: *polls }
    }

    fn need(&mut self, need: &'a Need) -> Dependency {
        let context = need.object.as_ref().map_or(0, |object| object.context);
        let held_up_by = match (need.kind, need.peers.first()) {
            (Kind::Collective | Kind::Finalize, _) => self.absent(context, need),
            (Kind::Lock, Some(&target)) => self
                .numbered(&Span::cover(self.holders.get(&(context, target)).into_iter().flatten().copied())),
            _ => Vec::new(),
        };
        Dependency {
            kind: need.kind,
            ranks: self.numbered(&need.peers),
            local_rank: need.rank,
            tag: need.tag.filter(|_| need.kind != Kind::Collective),
            on: need.object.as_ref().map(|object| self.name(object)),
            bytes: need.bytes,
            is_joined: held_up_by.is_empty() && !need.members.is_empty(),
            held_up_by,
        }
    }

    /// The members that have not come to a collective, as far as their snapshots show.
    fn absent(&mut self, context: u64, need: &'a Need) -> Vec<Ranks> {
        // Nothing tells who has been through a collective that is in no series, but its awaited peers have not.
        let is_counted =
            need.kind != Kind::Collective || need.tag.is_none_or(|tag| tag >> NUMBER_BITS < SERIES);
        let members = if is_counted { &need.members } else { &need.peers };
        let key = (context, need.tag, &members[..]);
        if let Some(absent) = self.absent.get(&key) {
            return absent.clone();
        }
        let is_same = |other: &Need| {
            (other.kind, other.tag) == (need.kind, need.tag)
                && other.object.as_ref().map_or(0, |object| object.context) == context
        };
        let has_come = |snapshot: &&Snapshot| {
            let next = snapshot.next_collectives.iter().find(|next| next.0 == context).zip(need.tag);
            needs(snapshot).any(is_same)
                || next.is_some_and(|((_, next), tag)| next.get((tag >> NUMBER_BITS) as usize) > Some(&tag))
        };
        let members = members.iter().flat_map(Span::ranks);
        let absent =
            self.numbered(&Span::cover(members.filter(|it| !self.snapshots.get(it).is_some_and(has_come))));
        self.absent.entry(key).or_insert(absent).clone()
    }

    fn near_misses(&mut self, rank: u32, snapshot: &'a Snapshot) -> Vec<NearMiss> {
        let (me, mut found) = (Span::one(snapshot.job, rank), Vec::new());
        for need in needs(snapshot) {
            let differs = |message| match need.mismatches(message)? {
                [false, false, false] => Some("destination"),
                [true, false, false] => Some("sender"),
                [false, true, false] => Some("tag"),
                [false, false, true] => Some("communicator"),
                _ => None,
            };
            let own = snapshot.unmatched.iter().filter_map(|message| Some((me, message, differs(message)?)));
            found.extend(own.filter(|it| it.2 != "destination"));
            let key =
                need.object.as_ref().zip(need.peers.first()).map(|(object, &from)| (object.context, from));
            let unmatched = key.and_then(|key| self.unmatched.get(&key)).into_iter().flatten();
            let unmatched =
                unmatched.filter(|(to, message)| *to != me && differs(message) == Some("destination"));
            found.extend(unmatched.take(1).map(|&(to, message)| (to, message, "destination")));
        }
        let is_new = |&(place, it): &(usize, &(Span, &Message, _))| !found[..place].contains(it);
        let near_miss = |(_, &(to, message, differs)): (_, &(Span, &Message, _))| NearMiss {
            from: self.numbered(&[message.from])[0],
            to: self.numbered(&[to])[0],
            tag: message.tag,
            on: self.name(&message.object),
            bytes: message.bytes,
            differs,
        };
        found.iter().enumerate().filter(is_new).take(NEAR_MISSES).map(near_miss).collect()
    }

    fn numbered(&self, spans: &[Span]) -> Vec<Ranks> {
        spans
            .iter()
            .map(|&Span { job, first, last }| Span { job: self.jobs.get(&job).copied(), first, last })
            .collect()
    }

    fn name(&mut self, Object { context, label }: &Object) -> String {
        let (noun, name) = match label {
            Label::Communicator(name) if name.starts_with("MPI_COMM_") => return name.clone(),
            Label::Communicator(name) => ("communicator", name),
            Label::Window(name) => ("window", name),
            Label::File(name) => ("file", name),
        };
        if !name.is_empty() {
            return format!("{noun} \"{name}\"");
        }
        let next = self.numbers.len() + 1;
        format!("unnamed {noun} {}", self.numbers.entry(*context).or_insert(next))
    }
}
