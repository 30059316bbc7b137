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
use tutti_site::Place;

use crate::protocol::RankId;

/// How long ranks have to answer for a status report, which those that do not wait never will.
const STATUS_TIMEOUT: Duration = Duration::from_millis(700);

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
    /// How many of them are final snapshots.
    snapshots: usize,
}

pub(crate) struct Collector {
    detector: Detector<RankId>,
    began: Instant,
    collection: Option<Collection>,
    probes: VecDeque<Probe>,
    /// Where the ranks were at each warning.
    warned: BTreeSet<BTreeSet<(Option<String>, Place)>>,
    deadlock_report: Option<ReportFile>,
}

impl Collector {
    pub fn new(deadlock_report: Option<ReportFile>) -> Self {
        let (detector, collection, probes, warned) = Default::default();
        Self { detector, began: Instant::now(), collection, probes, warned, deadlock_report }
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
            collection.snapshots += usize::from(is_final(&state));
            collection.states.insert(id, state);
        }
    }

    pub fn forget(&mut self, id: RankId) {
        self.detector.forget(&id);
    }

    pub fn request_status(&mut self) {
        self.open(ReportKind::Status, Some(Probe::Snapshot));
    }

    /// Starts to gather snapshots, unless that is being done for as severe a cause.
    fn open(&mut self, kind: ReportKind, probe: Option<Probe>) {
        if self.collection.as_ref().is_none_or(|open| open.kind < kind) {
            let deadline = Instant::now() + if kind == ReportKind::Status { STATUS_TIMEOUT } else { TIMEOUT };
            self.collection = Some(Collection { kind, deadline, states: BTreeMap::new(), snapshots: 0 });
            self.probes.extend(probe);
        }
    }

    /// When to ask for a probe and a report even if no answer comes.
    pub fn deadline(&self) -> Option<Instant> {
        let round = self.detector.deadline().map(|time| self.began + time);
        round.into_iter().chain(self.collection.as_ref().map(|collection| collection.deadline)).min()
    }

    /// What to ask all ranks now, given how many have not exited.
    pub fn next_probe(&mut self, living: usize) -> Option<Probe> {
        match self.detector.step(living, self.began.elapsed()) {
            Some(Step::Ask(round)) => self.probes.push_back(Probe::Summary(Some(round))),
            Some(Step::Warn(exemption)) => self.open(ReportKind::Warning(exemption), Some(Probe::Snapshot)),
            Some(Step::End) => self.open(ReportKind::Deadlock, Some(Probe::FinalSnapshot)),
            None => {}
        }
        self.probes.pop_front()
    }

    /// A report that is due. `ranks` gives every rank with its host, and whether it has exited.
    pub fn next_report<'a>(
        &mut self,
        living: usize,
        ranks: impl Iterator<Item = (RankId, &'a str, bool)>,
    ) -> Option<(ReportKind, String)> {
        let collection =
            self.collection.take_if(|it| it.snapshots >= living || it.deadline <= Instant::now())?;
        let (mut kind, mut states) = (collection.kind, collection.states.clone());
        if states.values().any(|state| matches!(state, RankState::Waiting(it) if it.has_timer)) {
            // A simulation's ranks send their snapshots only once, so they are kept until the timers have run out.
            kind = ReportKind::Warning(Exemption::Timer);
            self.collection = Some(Collection { deadline: Instant::now() + TIMEOUT, ..collection });
        }
        let entry = |(id @ RankId { job, rank }, host, has_exited): (_, &str, _)| {
            let state = if has_exited { Some(RankState::Exited) } else { states.remove(&id) };
            RankEntry { job, rank, host: host.into(), state: state.unwrap_or(RankState::Running) }
        };
        let job_snapshot = JobSnapshot { kind, ranks: ranks.map(entry).collect() };
        if matches!(kind, ReportKind::Warning(_)) && !self.warned.insert(job_snapshot.sites()) {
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
