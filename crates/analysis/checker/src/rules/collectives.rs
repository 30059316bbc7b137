//! The members of a communicator must call the same collectives in the same order. This finds which calls belong
//! together, and `instance` whether they agree.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tutti_journal::routine::{Form, Row};
use tutti_journal::{Collective, CommId, OpId, Outcome, Record};

use super::instance::{Instance, Part};
use crate::Kind;
use crate::context::Context;
use crate::replay::Latch;

/// How many collectives one member may be ahead of another.
const MAX_AHEAD: usize = 1 << 17;

/// The collectives that must come in one order: those of a communicator, or the starts of the persistent one that the
/// numbered instance has made.
type Series = (CommId, Option<u64>);

/// A series, while its members have not all called equally many.
#[derive(Default)]
struct Queue {
    called: FxHashMap<usize, u64>,
    instances: BTreeMap<u64, Instance>,
}

#[derive(Default)]
pub struct Collectives {
    queues: FxHashMap<Series, Queue>,
    last_instance: u64,
    running: FxHashMap<(usize, OpId), (Series, u64)>,
    /// The instances that have made the persistent collectives that are not freed yet.
    persistent: FxHashMap<(usize, OpId), u64>,
    /// After calls that differ, nothing tells which belong together.
    pub out_of_step: FxHashSet<CommId>,
}

impl Collectives {
    /// For the start of a collective, gives the latch that all its members share.
    pub fn record(&mut self, cx: &mut Context, process: usize, record: &Record) -> Option<Rc<Latch>> {
        match record {
            Record::Collective(collective) => self.join(cx, process, collective),
            Record::Completed(op, completion) => {
                let (series, place) = self.running.remove(&(process, *op))?;
                let instance = self.queues.get_mut(&series)?.instances.get_mut(&place)?;
                instance.running -= 1;
                instance.failed += usize::from(completion.outcome == Outcome::Withdrawn);
                self.close(cx, series);
                None
            }
            Record::Retired(op) => {
                self.persistent.remove(&(process, *op));
                None
            }
            _ => None,
        }
    }

    /// Checks the instances that some member never entered, or never left.
    pub fn finish(&mut self, cx: &mut Context) {
        for (_, queue) in self.queues.drain() {
            for mut instance in queue.instances.into_values() {
                if !instance.check(cx) || instance.check_absence(cx) {
                    break;
                }
            }
        }
    }

    fn join(&mut self, cx: &mut Context, process: usize, collective: &Collective) -> Option<Rc<Latch>> {
        // These go on without the dead, and however far each rank has come with the other collectives.
        use Row::{CommAgree, CommIagree, CommIshrink, CommRevoke, CommShrink};
        if matches!(
            collective.at.routine.row(),
            CommAgree | CommIagree | CommShrink | CommIshrink | CommRevoke
        ) {
            return None;
        }
        let part = Part::new(cx, process, collective);
        let series =
            (part.comm.id(), collective.starts.and_then(|op| self.persistent.get(&(process, op)).copied()));
        if self.out_of_step.contains(&series.0) {
            return None;
        }
        let queue = self.queues.entry(series).or_default();
        if queue.instances.len() > MAX_AHEAD {
            let summary = "collectives went unchecked, since a rank was too far ahead of another";
            cx.report(Kind::Unchecked, summary, [part.note("is the first")]);
            self.give_up(series.0);
            return None;
        }
        let place = *queue.called.entry(process).and_modify(|called| *called += 1).or_default();
        let instance = queue.instances.entry(place).or_insert_with(|| {
            self.last_instance += 1;
            let latch = Latch::of_all(part.comm.clone());
            Instance { number: self.last_instance, parts: Vec::new(), latch, running: 0, failed: 0 }
        });
        match collective.at.routine.form() {
            Form::Blocking => {
                instance.running += 1;
                self.running.insert((process, collective.op), (series, place));
            }
            Form::Persistent if collective.starts.is_none() => {
                _ = self.persistent.insert((process, collective.op), instance.number)
            }
            _ => {}
        }
        instance.parts.push(part);
        let latch = instance.latch.clone();
        self.close(cx, series);
        Some(latch)
    }

    /// Checks the instances that are over.
    fn close(&mut self, cx: &mut Context, series: Series) {
        let Some(Queue { instances, .. }) = self.queues.get_mut(&series) else { return };
        while let Some(first) = instances.first_entry() {
            let Instance { parts, running, .. } = first.get();
            if *running > 0 || parts.len() < parts[0].comm.total_size() {
                return;
            }
            if !first.remove().check(cx) {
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
