//! Passing deadlock probes to this host's ranks, and their answers and stacks to the head.

use tutti_deadlock::{Answer, Probe, RankState, encode};
use tutti_pmi::{Message, escape, flush};
use tutti_sys::named_thread::ForeignThread;
use tutti_sys::process::Pid;

use super::Agent;
use crate::places::{locate, sample};
use crate::protocol::{RankId, Report, Stack};

fn signal_stack_thread(pid: Pid) {
    ForeignThread::signal(pid, flush::THREAD_NAME, flush::STACK_SIGNAL);
}

impl Agent {
    pub(super) fn send_probe(&mut self, probe: Probe) {
        match probe {
            Probe::Script => self.ranks.programs().for_each(|(_, pid)| signal_stack_thread(pid)),
            Probe::Stack => {
                let (ids, processes): (Vec<_>, Vec<_>) = self.ranks.programs().unzip();
                let stacks = ids.into_iter().zip(sample(&processes));
                self.reports.extend(stacks.map(|(id, places)| Report::Stack(id, Stack::Compiled(places))));
            }
            _ => self.ask_ranks(probe),
        }
    }

    fn ask_ranks(&mut self, probe: Probe) {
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
            Answer::Script(places) => Report::Stack(id, Stack::Script(places)),
            Answer::Failure(failure) => {
                let is_crash = failure.is_crash;
                let (backtrace, lines) = failure.locate(locate);
                // The rank puts off its death until now.
                self.ranks.program(id).filter(|_| is_crash).into_iter().for_each(signal_stack_thread);
                Report::Stack(id, Stack::Failure(backtrace.into(), lines))
            }
        });
    }
}
