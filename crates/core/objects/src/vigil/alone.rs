//! The only rank of a job needs no launcher to ask it questions, and may have none.

use std::time::Duration;

use tutti_bootstrap::{end_alone, locate, say};
use tutti_deadlock::{Answer, EXIT_STATUS, Evidence, Judge, Occasion, Question, Standing, Step, Witness};
use tutti_sys::host;

#[derive(Default)]
pub struct Alone {
    judge: Judge<()>,
    /// Why a report is due.
    occasion: Option<Occasion>,
    has_warned: bool,
}

impl Alone {
    pub fn next_question(&mut self, now: Duration) -> Option<Question> {
        match self.judge.step(1, now) {
            Some(Step::Ask(round)) => return Some(Question::Pulse(Some(round))),
            Some(Step::End) => self.occasion = Some(Occasion::Deadlock),
            Some(Step::Warn(doubt)) if !self.has_warned => self.occasion = Some(Occasion::Warning(doubt)),
            _ => {}
        }
        self.occasion.map(|_| Question::Statement)
    }

    pub fn hear(&mut self, answer: Answer) {
        let mut statement = match answer {
            Answer::Pulse(pulse) => return self.judge.hear((), pulse),
            Answer::Statement(statement) => statement,
        };
        let Some(occasion) = self.occasion.take() else { return };
        statement.locate(locate);
        let witness = Witness { job: 0, rank: 0, host: host(), standing: Standing::Waiting(statement) };
        say(&Evidence { occasion, witnesses: vec![witness] }.report().to_string());
        self.has_warned = true;
        if occasion == Occasion::Deadlock {
            end_alone(EXIT_STATUS);
        }
    }
}
