//! Passing deadlock probes to this host's ranks, and their answers to the head.

use tutti_deadlock::{Answer, Probe, RankState, encode};
use tutti_pmi::{Message, escape};

use super::Agent;
use crate::places::locate;
use crate::protocol::{RankId, Report};

impl Agent {
    pub(super) fn send_probe(&mut self, probe: Probe) {
        let message = Message::new("question").with("body", escape(encode(&probe)));
        for (&job, state) in self.jobs.iter_mut() {
            for (rank, rank_state, takes_probes) in state.probe_targets(probe) {
                let id = RankId { job, rank };
                if takes_probes {
                    // A rank that has broken its socket is noticed in other ways.
                    _ = self.ranks.reply(id, &message, None);
                }
                if !matches!(probe, Probe::Summary(_)) {
                    let rank_state = if self.ranks.is_stopped(id) { RankState::Stopped } else { rank_state };
                    self.reports.push_back(Report::RankState(id, rank_state));
                }
            }
        }
    }

    pub(super) fn report_answer(&mut self, id: RankId, answer: Answer) {
        self.reports.push_back(match answer {
            Answer::Summary(summary) => Report::Summary(id, summary),
            Answer::Snapshot(mut snapshot) => {
                snapshot.locate(locate);
                Report::RankState(id, RankState::Waiting(snapshot))
            }
        });
    }
}
