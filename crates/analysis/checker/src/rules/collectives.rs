//! The members of a communicator must call the same collectives in the same order. This finds which calls belong
//! together, and `meeting` whether they agree.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tutti_journal::routine::Form;
use tutti_journal::{Collective, CommId, OpId, Outcome, Record};

use super::meeting::{Meeting, Part};
use crate::Kind;
use crate::context::Context;
use crate::replay::Gate;

/// How many collectives one member may be ahead of another.
const MAX_AHEAD: usize = 1 << 17;

/// The collectives that must come in one order: those of a communicator, or the starts of the persistent one that the
/// numbered meeting has made.
type Series = (CommId, Option<u64>);

/// A series, while its members have not all called equally many.
#[derive(Default)]
struct Queue {
    called: FxHashMap<usize, u64>,
    meetings: BTreeMap<u64, Meeting>,
}

#[derive(Default)]
pub struct Collectives {
    queues: FxHashMap<Series, Queue>,
    last_meeting: u64,
    running: FxHashMap<(usize, OpId), (Series, u64)>,
    /// The meetings that have made the persistent collectives that are not freed yet.
    makers: FxHashMap<(usize, OpId), u64>,
    /// After calls that differ, it is anyone's guess which belong together.
    out_of_step: FxHashSet<CommId>,
}

impl Collectives {
    /// For the start of a collective, gives the gate that all its members share.
    pub fn record(&mut self, cx: &mut Context, process: usize, record: &Record) -> Option<Rc<Gate>> {
        match record {
            Record::Collective(collective) => self.join(cx, process, collective),
            Record::Completed(op, completion) => {
                let (series, place) = self.running.remove(&(process, *op))?;
                let meeting = self.queues.get_mut(&series)?.meetings.get_mut(&place)?;
                meeting.running -= 1;
                meeting.failed += usize::from(completion.outcome == Outcome::Withdrawn);
                self.close(cx, series);
                None
            }
            Record::Retired(op) => {
                self.makers.remove(&(process, *op));
                None
            }
            _ => None,
        }
    }

    /// Judges the meetings that some member never came to, or never left.
    pub fn finish(&mut self, cx: &mut Context) {
        for (_, queue) in self.queues.drain() {
            for mut meeting in queue.meetings.into_values() {
                if !meeting.judge(cx) || meeting.judge_absence(cx) {
                    break;
                }
            }
        }
    }

    fn join(&mut self, cx: &mut Context, process: usize, collective: &Collective) -> Option<Rc<Gate>> {
        let part = Part::new(cx, process, collective);
        let series =
            (part.comm.id(), collective.starts.and_then(|op| self.makers.get(&(process, op)).copied()));
        if self.out_of_step.contains(&series.0) {
            return None;
        }
        let queue = self.queues.entry(series).or_default();
        if queue.meetings.len() > MAX_AHEAD {
            let summary = "collectives went unchecked, since a rank was too far ahead of another";
            cx.report(Kind::Unchecked, summary, [part.witness("is the first")]);
            self.give_up(series.0);
            return None;
        }
        let place = *queue.called.entry(process).and_modify(|called| *called += 1).or_default();
        let meeting = queue.meetings.entry(place).or_insert_with(|| {
            self.last_meeting += 1;
            let gate = Gate::of_all(part.comm.clone());
            Meeting { number: self.last_meeting, parts: Vec::new(), gate, running: 0, failed: 0 }
        });
        match collective.at.routine.form() {
            Form::Blocking => {
                meeting.running += 1;
                self.running.insert((process, collective.op), (series, place));
            }
            Form::Persistent if collective.starts.is_none() => {
                _ = self.makers.insert((process, collective.op), meeting.number)
            }
            _ => {}
        }
        meeting.parts.push(part);
        let gate = meeting.gate.clone();
        self.close(cx, series);
        Some(gate)
    }

    /// Judges the meetings that are over.
    fn close(&mut self, cx: &mut Context, series: Series) {
        let Some(Queue { meetings, .. }) = self.queues.get_mut(&series) else { return };
        while let Some(first) = meetings.first_entry() {
            let Meeting { parts, running, .. } = first.get();
            if *running > 0 || parts.len() < parts[0].comm.population() {
                return;
            }
            if !first.remove().judge(cx) {
                return self.give_up(series.0);
            }
        }
        self.queues.remove(&series);
    }

    fn give_up(&mut self, comm: CommId) {
        self.out_of_step.insert(comm);
        self.queues.retain(|series, _| series.0 != comm);
    }
}
