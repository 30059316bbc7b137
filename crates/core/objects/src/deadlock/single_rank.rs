//! The only rank of a job needs no launcher to ask it probes, and may have none.

use std::time::Duration;

use tutti_bootstrap::{end_alone, print_error};
use tutti_deadlock::{
    Answer, Detector, EXIT_STATUS, JobSnapshot, Probe, RankEntry, RankState, ReportKind, Step,
};
use tutti_launch::locate;
use tutti_sys::host;

#[derive(Default)]
pub struct SingleRank {
    detector: Detector<()>,
    /// Why a report is due.
    kind: Option<ReportKind>,
    has_warned: bool,
}

impl SingleRank {
    pub fn next_probe(&mut self, now: Duration) -> Option<Probe> {
        match self.detector.step(1, now) {
            Some(Step::Ask(round)) => return Some(Probe::Summary(Some(round))),
            Some(Step::End) => self.kind = Some(ReportKind::Deadlock),
            Some(Step::Warn(exemption)) if !self.has_warned => {
                self.kind = Some(ReportKind::Warning(exemption))
            }
            _ => {}
        }
        self.kind.map(|_| Probe::Snapshot)
    }

    pub fn add(&mut self, answer: Answer) {
        let mut snapshot = match answer {
            Answer::Summary(summary) => return self.detector.add((), summary),
            Answer::Snapshot(snapshot) => snapshot,
            Answer::Script(_) | Answer::Failure(_) => return,
        };
        let Some(kind) = self.kind.take() else { return };
        snapshot.locate(locate);
        let entry =
            RankEntry { job: 0, rank: 0, host: host(), state: RankState::Waiting(snapshot), stack: None };
        print_error(&JobSnapshot { kind, ranks: vec![entry] }.report().to_string());
        self.has_warned = true;
        if kind == ReportKind::Deadlock {
            end_alone(EXIT_STATUS);
        }
    }
}
