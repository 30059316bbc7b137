//! The head's part in finding deadlocks: it puts the judge's questions, and gathers statements for a report.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, memfd_create};
use tutti_deadlock::{
    Doubt, Evidence, Judge, Occasion, Pulse, Question, Report, Standing, Step, Witness, decode, encode,
};
use tutti_site::Place;

use crate::protocol::RankId;

/// How long ranks have to answer for a picture, which those that do not wait never will.
const GLANCE: Duration = Duration::from_millis(700);

/// How long they have otherwise. All were waiting a moment ago, but one may have been stopped since.
const PATIENCE: Duration = Duration::from_secs(10);

/// Where the head leaves its last report for the owner.
#[derive(Clone, Debug)]
pub struct Dossier(Arc<File>);

impl Dossier {
    /// An empty one.
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(memfd_create("tutti-deadlock", MemfdFlags::CLOEXEC)?.into())))
    }

    /// The last report, if there has been one. Call this once the job has ended.
    pub fn report(&self) -> Option<Report> {
        let mut bytes = vec![0; self.0.metadata().ok()?.len() as usize];
        self.0.read_exact_at(&mut bytes, 0).ok()?;
        decode(&bytes).as_ref().map(Evidence::report)
    }
}

struct Hearing {
    occasion: Occasion,
    deadline: Instant,
    standings: BTreeMap<RankId, Standing>,
    /// How many of them are final statements.
    statements: usize,
}

pub(crate) struct Inquest {
    judge: Judge<RankId>,
    began: Instant,
    hearing: Option<Hearing>,
    questions: VecDeque<Question>,
    /// Where the ranks were at each warning.
    warned: BTreeSet<BTreeSet<(Option<String>, Place)>>,
    dossier: Option<Dossier>,
}

impl Inquest {
    pub fn new(dossier: Option<Dossier>) -> Self {
        let (judge, hearing, questions, warned) = Default::default();
        Self { judge, began: Instant::now(), hearing, questions, warned, dossier }
    }

    pub fn hear_pulse(&mut self, id: RankId, pulse: Pulse) {
        self.judge.hear(id, pulse);
    }

    pub fn hear_standing(&mut self, id: RankId, standing: Standing) {
        let is_final = |standing: &Standing| matches!(standing, Standing::Waiting(it) if !it.has_timer);
        if matches!(&standing, Standing::Waiting(statement) if statement.standstill.is_some()) {
            self.open(Occasion::Deadlock, None);
        }
        if let Some(hearing) = &mut self.hearing
            && !hearing.standings.get(&id).is_some_and(is_final)
        {
            hearing.statements += usize::from(is_final(&standing));
            hearing.standings.insert(id, standing);
        }
    }

    pub fn forget(&mut self, id: RankId) {
        self.judge.forget(&id);
    }

    pub fn ask_for_picture(&mut self) {
        self.open(Occasion::Picture, Some(Question::Statement));
    }

    /// Starts to gather statements, unless that is being done for as grave a cause.
    fn open(&mut self, occasion: Occasion, question: Option<Question>) {
        if self.hearing.as_ref().is_none_or(|open| open.occasion < occasion) {
            let deadline = Instant::now() + if occasion == Occasion::Picture { GLANCE } else { PATIENCE };
            self.hearing = Some(Hearing { occasion, deadline, standings: BTreeMap::new(), statements: 0 });
            self.questions.extend(question);
        }
    }

    /// When to ask for a question and a report even if nothing is heard.
    pub fn deadline(&self) -> Option<Instant> {
        let round = self.judge.deadline().map(|time| self.began + time);
        round.into_iter().chain(self.hearing.as_ref().map(|hearing| hearing.deadline)).min()
    }

    /// What to ask all ranks now, given how many have not exited.
    pub fn next_question(&mut self, living: usize) -> Option<Question> {
        match self.judge.step(living, self.began.elapsed()) {
            Some(Step::Ask(round)) => self.questions.push_back(Question::Pulse(Some(round))),
            Some(Step::Warn(doubt)) => self.open(Occasion::Warning(doubt), Some(Question::Statement)),
            Some(Step::End) => self.open(Occasion::Deadlock, Some(Question::LastWords)),
            None => {}
        }
        self.questions.pop_front()
    }

    /// A report that is due. `ranks` gives every rank with its host, and whether it has exited.
    pub fn next_report<'a>(
        &mut self,
        living: usize,
        ranks: impl Iterator<Item = (RankId, &'a str, bool)>,
    ) -> Option<(Occasion, String)> {
        let hearing = self.hearing.take_if(|it| it.statements >= living || it.deadline <= Instant::now())?;
        let (mut occasion, mut standings) = (hearing.occasion, hearing.standings.clone());
        if standings.values().any(|standing| matches!(standing, Standing::Waiting(it) if it.has_timer)) {
            // A simulation's ranks make their statements only once, so they are kept until the timers have run out.
            occasion = Occasion::Warning(Doubt::Timer);
            self.hearing = Some(Hearing { deadline: Instant::now() + PATIENCE, ..hearing });
        }
        let witness = |(id @ RankId { job, rank }, host, has_exited): (_, &str, _)| {
            let standing = if has_exited { Some(Standing::Exited) } else { standings.remove(&id) };
            Witness { job, rank, host: host.into(), standing: standing.unwrap_or(Standing::Running) }
        };
        let evidence = Evidence { occasion, witnesses: ranks.map(witness).collect() };
        if matches!(occasion, Occasion::Warning(_)) && !self.warned.insert(evidence.sites()) {
            return None;
        }
        // Without memory for it, the text is still printed.
        _ = self.dossier.as_ref().map(|Dossier(file)| file.write_all_at(&encode(&evidence), 0));
        Some((occasion, evidence.report().to_string()))
    }
}
