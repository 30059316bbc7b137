//! How long calls wait for ranks that are late.
//!
//! A call waits from its start until the last rank that it needs has started its own part: the send for a receive, the
//! receive for a send, or the same collective. A part that starts only after the call has ended was not needed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tutti_journal::{At, CommId, Completion, Message, OpId, Processes, Record, Routine};

/// How many of a process's calls may still turn out to have waited longer, for another of their requests.
const MAX_OPEN_CALLS: usize = 1 << 10;

/// How many collectives of one communicator are kept for the members that are behind.
const MAX_INSTANCES: usize = 1 << 16;

/// A process, a routine, and the number of a call site or 0.
pub type Caller = (usize, Routine, u32);

/// A time, and a process that starts its part then.
type Start = (u64, usize);

/// One collective.
#[derive(Default)]
struct Instance {
    starts: Vec<Start>,
    ends: Vec<(usize, Completion)>,
}

/// The collectives of a communicator, until all members have completed equally many.
#[derive(Default)]
struct Series {
    members: usize,
    started: FxHashMap<usize, u64>,
    instances: BTreeMap<u64, Instance>,
}

/// How long a call has waited, and for which process.
#[derive(Clone, Copy)]
pub struct Wait {
    pub caller: Caller,
    pub nanoseconds: u64,
    pub late: usize,
}

/// Finds the [`Wait`]s.
#[derive(Default)]
pub struct Waits {
    series: FxHashMap<CommId, Series>,
    running: FxHashMap<(usize, OpId), (CommId, u64)>,
    /// By process, and then by the start and thread of a call.
    open: FxHashMap<usize, BTreeMap<(u64, u32), Wait>>,
    /// The calls that end MPI, which wait for the rest of their jobs.
    finalizing: FxHashMap<usize, At>,
    /// Those that are final, for the caller to take.
    pub found: Vec<Wait>,
}

impl Waits {
    pub fn record(&mut self, all: &Processes, process: usize, record: &Record) -> Option<()> {
        match *record {
            // Persistent collectives may start in any order, so they cannot be counted off with the others.
            Record::Collective(ref it) if it.starts.is_none() && all.are_recorded_at(it.at.time) => {
                let comm = all[process].comm(it.comm);
                let series = self.series.entry(comm.id()).or_default();
                let number = *series.started.entry(process).and_modify(|it| *it += 1).or_default();
                series.members = comm.total_size();
                series.instances.entry(number).or_default().starts.push((it.at.time, process));
                self.running.insert((process, it.op), (comm.id(), number));
                if series.instances.len() > MAX_INSTANCES {
                    series.instances.pop_first();
                }
            }
            Record::Completed(op, completion) => {
                let (comm, number) = self.running.remove(&(process, op))?;
                let series = self.series.get_mut(&comm)?;
                let ends = &mut series.instances.get_mut(&number)?.ends;
                ends.push((process, completion));
                let instance = (ends.len() == series.members).then(|| series.instances.remove(&number))??;
                if series.instances.is_empty() {
                    self.series.remove(&comm);
                }
                self.collective(instance);
            }
            Record::Finishing(at) => _ = self.finalizing.insert(process, at),
            _ => {}
        }
        None
    }

    pub fn message(&mut self, Message { send, receive }: &Message) {
        for (own, other) in [(send, receive), (receive, send)] {
            if let Some(completion) = &own.completion {
                self.note(own.process, completion, (other.transfer.at.time, other.process));
            }
        }
    }

    /// Makes all waits final.
    pub fn finish(&mut self, all: &Processes) {
        for series in std::mem::take(&mut self.series).into_values() {
            series.instances.into_values().for_each(|instance| self.collective(instance));
        }
        let mut last = FxHashMap::<u32, Start>::default();
        for (&process, at) in &self.finalizing {
            let start = last.entry(all[process].job).or_default();
            *start = (at.time, process).max(*start);
        }
        self.found.extend(self.finalizing.drain().map(|(process, at)| {
            let (time, late) = last[&all[process].job];
            Wait { caller: (process, at.routine, at.site), nanoseconds: time - at.time, late }
        }));
        self.found.extend(self.open.drain().flat_map(|(_, calls)| calls.into_values()));
    }

    fn collective(&mut self, Instance { mut starts, ends }: Instance) {
        starts.sort_unstable();
        for (process, completion) in ends {
            if let Some(&last) = starts[..starts.partition_point(|it| it.0 <= completion.at.time)].last() {
                self.note(process, &completion, last);
            }
        }
    }

    fn note(&mut self, process: usize, &Completion { at, began, .. }: &Completion, (time, late): Start) {
        if began < time && time <= at.time && late != process {
            let wait = Wait { caller: (process, at.routine, at.site), nanoseconds: time - began, late };
            let calls = self.open.entry(process).or_default();
            let longest = calls.entry((began, at.thread)).or_insert(wait);
            if longest.nanoseconds < wait.nanoseconds {
                *longest = wait;
            }
            if calls.len() > MAX_OPEN_CALLS {
                self.found.extend(calls.pop_first().map(|(_, wait)| wait));
            }
        }
    }
}
