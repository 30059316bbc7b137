//! Writing a trace from the ranks' journals.
//!
//! SimGrid's format knows only the world, and only blocking collectives. So ranks become the world's, and each other
//! communicator's tags get negative numbers of their own. A collective that it cannot express is written twice: as
//! itself on a line that SimGrid takes for a comment, and as its plan's messages on lines that Tutti skips.

mod collective;
mod comms;
mod files;
mod script;
mod transfer;

use std::collections::BTreeSet;
use std::io;

use comms::Comms;
pub use files::TraceFiles;
use script::Script;
use tutti_journal::routine::{Name, Row};
use tutti_journal::{At, Processes, Record, Tool};

use crate::notes::{FILES, ONE_SIDED};

const THREADS: &str = "the calls of a rank's threads are in one sequence";
const PROBES: &str = "a probe takes no time, and waits for no message";
const TESTS: &str = "a test that failed takes no time, and one that succeeded is a wait";
const CONSTRUCTORS: &str = "making a communicator from a group takes no time";
const OTHER_JOB: &str = "the job has spawned or met another";

/// Less than so many seconds between two polls that fail is the loop around them, and no work.
const POLLING_LOOP: f64 = 1e-6;

/// The tool that writes a trace.
pub struct Recorder {
    output: Output,
    /// Each rank's flop/s, going round.
    speeds: Vec<f64>,
    /// By rank.
    scripts: Vec<Script>,
}

/// What all ranks' scripts write to.
struct Output {
    files: TraceFiles,
    comms: Comms,
    notes: BTreeSet<String>,
    /// Why the trace cannot be replayed.
    fault: Option<String>,
}

/// One rank's script, while it takes a record.
struct Writer<'a> {
    output: &'a mut Output,
    script: &'a mut Script,
    rank: u32,
    speed: f64,
}

impl Recorder {
    /// A second of a rank's computing is worth its place in `speeds`, going round, in flops.
    pub fn new(files: TraceFiles, speeds: Vec<f64>) -> Self {
        let output = Output { files, comms: Comms::default(), notes: BTreeSet::new(), fault: None };
        Self { output, speeds, scripts: Vec::new() }
    }

    fn writer(&mut self, rank: u32) -> Writer<'_> {
        let speed = self.speeds[rank as usize % self.speeds.len()];
        Writer { output: &mut self.output, script: &mut self.scripts[rank as usize], rank, speed }
    }

    /// Ends the files. Gives where a replay will differ from the run, or why there can be none.
    pub fn finish(mut self) -> io::Result<BTreeSet<String>> {
        (0..self.scripts.len() as u32).for_each(|rank| self.writer(rank).end());
        self.output.files.finish()?;
        self.output.fault.map_or(Ok(self.output.notes), |fault| Err(io::Error::other(fault)))
    }
}

impl Tool for Recorder {
    fn record(&mut self, all: &Processes, process: usize, record: &Record) {
        let process = &all[process];
        if process.job > 0 {
            return;
        }
        if let &Record::Hello { id, size, .. } = record {
            self.scripts.resize_with(size as usize, Script::default);
            self.output.comms.set_world(id.job, size);
        }
        let mut writer = self.writer(process.id.rank);
        match record {
            Record::Hello { .. } => _ = writer.line("init"),
            &Record::Interval { computed, slept } => writer.script.interval = (computed, slept),
            Record::Enter(at) => writer.enter(at),
            Record::Leave { .. } => writer.leave(),
            Record::Send(send) => writer.start_transfer(process.comm(send.comm), send, true),
            Record::Receive(receive) => writer.start_transfer(process.comm(receive.comm), receive, false),
            Record::Collective(call) => writer.start_collective(process.comm(call.comm), call),
            Record::Completed(op, completion) => writer.complete(*op, completion),
            Record::Access(_) | Record::Sync(..) => writer.note(ONE_SIDED),
            Record::Finishing(_) => writer.finalize(),
            Record::Finished => writer.script.has_finished = true,
            _ => {}
        }
    }
}

impl Writer<'_> {
    fn enter(&mut self, at: &At) {
        let (routine, is_poll) = (at.routine, at.routine.is_poll());
        let (computed, slept) = std::mem::take(&mut self.script.interval);
        let is_polling = is_poll && self.script.has_polled;
        if !is_polling || computed >= POLLING_LOOP {
            self.script.computed += computed;
        }
        self.script.slept += slept;
        self.script.has_polled = is_poll;
        if *self.script.thread.get_or_insert(at.thread) != at.thread {
            self.note(THREADS);
        }
        match routine.row() {
            Row::SessionInit | Row::Init | Row::InitThread => self.script.has_finished = false,
            Row::Probe | Row::Iprobe => self.note(PROBES),
            Row::CommCreateGroup | Row::CommCreateFromGroup | Row::IntercommCreateFromGroups => {
                self.note(CONSTRUCTORS)
            }
            Row::CommSpawn | Row::CommSpawnMultiple | Row::CommAccept | Row::CommConnect | Row::CommJoin => {
                self.invalidate(OTHER_JOB)
            }
            Row::CommRevoke => self.invalidate("the job has revoked a communicator"),
            _ if routine.has(Name::Fh) && routine.has(Name::Buf) => self.note(FILES),
            _ if is_poll => self.note(TESTS),
            _ => {}
        }
    }
}
