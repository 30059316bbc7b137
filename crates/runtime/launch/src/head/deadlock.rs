//! The head's part in finding deadlocks: it sends the detector's probes, and collects snapshots for a report.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tutti_deadlock::{
    Detector, Exemption, JobSnapshot, Probe, RankEntry, RankState, Report, ReportKind, Step, Summary, decode,
    encode,
};
use tutti_site::{Backtrace, Place};

use crate::protocol::{RankId, Stack};

/// How long ranks have to answer for a status report, which those that do not wait never will. Then their stacks are read.
const STATUS_TIMEOUT: Duration = Duration::from_millis(700);

/// After a mismatch of collectives, how long the other ranks get to fail too, or to find that they wait. Then they have as
/// long again to answer.
const MISMATCH_DELAY: Duration = Duration::from_millis(500);

/// How long they have otherwise. All were waiting a moment ago, but one may have been stopped since.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Where the head leaves its last report for the front end.
#[derive(Clone, Debug)]
pub struct ReportFile(Arc<File>);

impl ReportFile {
    /// An empty one.
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(tutti_sys::memory::file("tutti-deadlock")?)))
    }

    /// The last report, if there has been one. Call this once the job has ended.
    pub fn report(&self) -> Option<Report> {
        let mut bytes = vec![0; self.0.metadata().ok()?.len() as usize];
        self.0.read_exact_at(&mut bytes, 0).ok()?;
        decode(&bytes).as_ref().map(JobSnapshot::report)
    }
}

struct Collection {
    kind: ReportKind,
    deadline: Instant,
    states: BTreeMap<RankId, RankState>,
    /// A probe to send if the collection is still open at that time.
    follow_up: Option<(Instant, Probe)>,
    /// The compiled frames and the lines of Python of ranks that may be running.
    stacks: BTreeMap<RankId, [Vec<Place>; 2]>,
    /// The ranks of which no more will be heard.
    complete: BTreeSet<RankId>,
}

pub(crate) struct Collector {
    detector: Detector<RankId>,
    began: Instant,
    collection: Option<Collection>,
    probes: VecDeque<Probe>,
    /// Where the ranks were at each warning.
    warned: BTreeSet<BTreeSet<(Option<String>, Place)>>,
    /// Where ranks that are about to end have failed, and the lines that say so.
    failures: BTreeMap<RankId, (Backtrace, String)>,
    deadlock_report: Option<ReportFile>,
}

impl Collector {
    pub fn new(deadlock_report: Option<ReportFile>) -> Self {
        let (detector, collection, probes, warned, failures) = Default::default();
        Self { detector, began: Instant::now(), collection, probes, warned, failures, deadlock_report }
    }

    pub fn add_summary(&mut self, id: RankId, summary: Summary) {
        self.detector.add(id, summary);
    }

    pub fn add_state(&mut self, id: RankId, state: RankState) {
        let is_final = |state: &RankState| matches!(state, RankState::Waiting(it) if !it.has_timer);
        if matches!(&state, RankState::Waiting(snapshot) if snapshot.standstill.is_some()) {
            self.open(ReportKind::Deadlock, None);
        }
        if let Some(collection) = &mut self.collection
            && !collection.states.get(&id).is_some_and(is_final)
        {
            collection.complete.extend(is_final(&state).then_some(id));
            collection.states.insert(id, state);
        }
    }

    pub fn add_stack(&mut self, id: RankId, stack: Stack) {
        match (stack, &mut self.collection) {
            (Stack::Failure(backtrace, lines), collection) => {
                self.failures.insert(id, (*backtrace, lines));
                collection.iter_mut().for_each(|it| _ = it.complete.insert(id));
            }
            (Stack::Compiled(places), Some(collection)) if collection.kind == ReportKind::Status => {
                collection.stacks.entry(id).or_default()[0] = places;
                collection.complete.insert(id);
            }
            (Stack::Script(places), Some(collection)) => collection.stacks.entry(id).or_default()[1] = places,
            _ => {}
        }
    }

    /// The lines that say where a rank has failed, each after a newline.
    pub fn place_of_failure(&self, id: RankId) -> &str {
        self.failures.get(&id).map_or("", |(_, lines)| lines)
    }

    pub fn forget(&mut self, id: RankId) {
        self.detector.forget(&id);
        self.failures.remove(&id);
    }

    pub fn request_status(&mut self) {
        if let Some(collection) = self.open(ReportKind::Status, Some(Probe::Snapshot)) {
            collection.follow_up = Some((Instant::now() + STATUS_TIMEOUT, Probe::Stack));
            self.probes.push_back(Probe::Script);
        }
    }

    /// A rank has aborted because its collective does not match another's.
    pub fn investigate_mismatch(&mut self) {
        if let Some(collection) = self.open(ReportKind::Mismatch, None) {
            let time = Instant::now() + MISMATCH_DELAY;
            (collection.follow_up, collection.deadline) =
                (Some((time, Probe::Snapshot)), time + MISMATCH_DELAY);
        }
    }

    /// Starts to gather snapshots, unless that is being done for as severe a cause.
    fn open(&mut self, kind: ReportKind, probe: Option<Probe>) -> Option<&mut Collection> {
        self.collection.as_ref().is_none_or(|open| open.kind < kind).then(|| {
            self.probes.extend(probe);
            let (states, follow_up, stacks) = Default::default();
            let (deadline, complete) = (Instant::now() + TIMEOUT, self.failures.keys().copied().collect());
            self.collection.insert(Collection { kind, deadline, states, follow_up, stacks, complete })
        })
    }

    /// When to ask for a probe and a report even if no answer comes.
    pub fn deadline(&self) -> Option<Instant> {
        let round = self.detector.deadline().map(|time| self.began + time);
        let collection =
            self.collection.as_ref().map(|it| it.follow_up.map_or(it.deadline, |(time, _)| time));
        round.into_iter().chain(collection).min()
    }

    /// What to ask all ranks now, given how many have not exited.
    pub fn next_probe(&mut self, living: usize) -> Option<Probe> {
        match self.detector.step(living, self.began.elapsed()) {
            Some(Step::Ask(round)) => self.probes.push_back(Probe::Summary(Some(round))),
            Some(Step::Warn(exemption)) => {
                _ = self.open(ReportKind::Warning(exemption), Some(Probe::Snapshot))
            }
            Some(Step::End) => _ = self.open(ReportKind::Deadlock, Some(Probe::FinalSnapshot)),
            None => {}
        }
        let follow_up =
            self.collection.as_mut().and_then(|it| it.follow_up.take_if(|it| it.0 <= Instant::now()));
        self.probes.extend(follow_up.map(|(_, probe)| probe));
        self.probes.pop_front()
    }

    /// A report that is due. `ranks` gives every rank with its host, and how it has ended if it has.
    pub fn next_report<'a>(
        &mut self,
        living: usize,
        ranks: impl Iterator<Item = (RankId, &'a str, Option<RankState>)>,
    ) -> Option<(ReportKind, String)> {
        let mut collection =
            self.collection.take_if(|it| it.complete.len() >= living || it.deadline <= Instant::now())?;
        let (mut kind, mut states) = (collection.kind, collection.states.clone());
        let mut stacks = std::mem::take(&mut collection.stacks);
        if states.values().any(|state| matches!(state, RankState::Waiting(it) if it.has_timer)) {
            // A simulation's ranks send their snapshots only once, so they are kept until the timers have run out.
            kind = ReportKind::Warning(Exemption::Timer);
            self.collection = Some(Collection { deadline: Instant::now() + TIMEOUT, ..collection });
        }
        let entry = |(id @ RankId { job, rank }, host, end): (_, &str, _)| {
            let (state, stack) = match self.failures.get(&id) {
                _ if let Some(end) = end => (end, None),
                Some((backtrace, _)) => (RankState::Failed, Some(backtrace.clone())),
                None => {
                    let stack = stacks.remove(&id).map(|[compiled, script]| Backtrace::new(compiled, script));
                    (states.remove(&id).unwrap_or(RankState::Running), stack)
                }
            };
            RankEntry { job, rank, host: host.into(), state, stack }
        };
        let job_snapshot = JobSnapshot { kind, ranks: ranks.map(entry).collect() };
        // A loop may poll in many places, so all such warnings count as the same.
        let sites = if kind == ReportKind::Warning(Exemption::Polling) {
            BTreeSet::new()
        } else {
            job_snapshot.sites()
        };
        if matches!(kind, ReportKind::Warning(_)) && !self.warned.insert(sites) {
            return None;
        }
        // Without memory for it, the text is still printed.
        _ = self
            .deadlock_report
            .as_ref()
            .map(|ReportFile(file)| file.write_all_at(&encode(&job_snapshot), 0));
        Some((kind, job_snapshot.report().to_string()))
    }
}
