//! Passing questions on deadlocks to this host's ranks, and their answers to the head.

use tutti_deadlock::{Answer, Question, Standing, encode};
use tutti_pmi::{Message, escape};

use super::Agent;
use crate::places::locate;
use crate::protocol::{RankId, Report};

impl Agent {
    pub(super) fn ask(&mut self, question: Question) {
        let message = Message::new("question").with("body", escape(encode(&question)));
        for (&job, state) in self.jobs.iter_mut() {
            for (rank, standing, listens) in state.pose(question) {
                let id = RankId { job, rank };
                if listens {
                    // A rank that has broken its socket is heard of in other ways.
                    _ = self.ranks.reply(id, &message, None);
                }
                if !matches!(question, Question::Pulse(_)) {
                    let standing = if self.ranks.is_stopped(id) { Standing::Stopped } else { standing };
                    self.reports.push_back(Report::Standing(id, standing));
                }
            }
        }
    }

    pub(super) fn hear(&mut self, id: RankId, answer: Answer) {
        self.reports.push_back(match answer {
            Answer::Pulse(pulse) => Report::Pulse(id, pulse),
            Answer::Statement(mut statement) => {
                statement.locate(locate);
                Report::Standing(id, Standing::Waiting(statement))
            }
        });
    }
}
