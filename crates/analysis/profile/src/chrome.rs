//! `--trace`: the Chrome trace format, as an array with one event on each line.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use serde_json::json;
use tutti_journal::Process;

use crate::category::Category;
use crate::tracer::{Arrow, Call, View};

/// How much is gathered for one write.
const BATCH: usize = 64 << 10;

const CLOSING: &[u8] = b"\n]\n";

/// Viewers show a track's number beside its name, and take 0 for the kernel. So a rank's is this plus the rank, and
/// those of further threads and spawned ranks count from twice this.
const FIRST_TRACK: u32 = 1_000_000;

/// The format's unit, to the nanosecond.
struct Microseconds(u64);

impl fmt::Display for Microseconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// A trace while it is written. A regular file is whole JSON after each write, in case `mpiexec` is killed.
pub struct Trace {
    file: File,
    /// Where the closing bracket is, unless the file is a pipe or the like.
    length: Option<u64>,
    /// Whole events.
    batch: Vec<u8>,
    /// The first failure, after which nothing is written.
    outcome: io::Result<()>,
    spawned_jobs: BTreeSet<u32>,
    /// The fields that put an event on each lane.
    tracks: Vec<String>,
    arrows: u64,
}

impl Trace {
    /// Starts an empty file. `command` names the job.
    pub fn new(file: File, command: &str) -> Self {
        let length = file.metadata().is_ok_and(|it| it.is_file()).then_some(0);
        let name = json!({ "ph": "M", "name": "process_name", "pid": 1, "args": { "name": command } });
        let (batch, (spawned_jobs, tracks)) = (format!("[\n{name}").into_bytes(), Default::default());
        let mut trace = Self { file, length, batch, outcome: Ok(()), spawned_jobs, tracks, arrows: 0 };
        trace.flush();
        trace
    }

    /// Whether all has been written.
    pub fn finish(mut self) -> io::Result<()> {
        self.flush();
        self.outcome?;
        if self.length.is_none() { self.file.write_all(CLOSING) } else { Ok(()) }
    }

    fn add(&mut self, event: impl FnOnce(&mut Vec<u8>, &[String]) -> io::Result<()>) {
        self.batch.extend(b",\n");
        event(&mut self.batch, &self.tracks).expect("a vector takes it");
        if self.batch.len() >= BATCH {
            self.flush();
        }
    }

    fn write_batch(&mut self) -> io::Result<()> {
        let Some(length) = self.length else { return self.file.write_all(&self.batch) };
        self.length = Some(length + self.batch.len() as u64);
        self.batch.extend(CLOSING);
        self.file.write_all_at(&self.batch, length).inspect_err(|_| {
            // What the disk had room for stays readable.
            _ = self.file.set_len(length);
            _ = self.file.write_all_at(CLOSING, length);
        })
    }
}

impl View for Trace {
    fn lane(&mut self, process: &Process, thread: u32) {
        let (pid, rank, host) = (process.job + 1, process.id.rank, &process.host);
        if process.job > 0 && self.spawned_jobs.insert(process.job) {
            let args = json!({ "name": format!("spawned job {}", process.job) });
            self.add(|to, _| write!(to, r#"{{"ph":"M","name":"process_name","pid":{pid},"args":{args}}}"#));
        }
        let is_main = process.job == 0 && thread == 0;
        let tid = FIRST_TRACK + if is_main { rank } else { FIRST_TRACK + self.tracks.len() as u32 };
        let track = format!(r#""pid":{pid},"tid":{tid}"#);
        let name = match thread {
            0 => format!("rank {rank} on {host}"),
            _ => format!("rank {rank} on {host}, thread {thread}"),
        };
        let facts = [("name", json!({ "name": name })), ("sort_index", json!({ "sort_index": rank }))];
        for (fact, args) in facts {
            self.add(|to, _| write!(to, r#"{{"ph":"M","name":"thread_{fact}",{track},"args":{args}}}"#));
        }
        self.tracks.push(track);
    }

    fn call(&mut self, call: &Call) {
        let (name, cat) = (call.routine.name(), Category::of(call.routine).name());
        let (ts, dur) = (Microseconds(call.start), Microseconds(call.end - call.start));
        self.add(|to, tracks| {
            let track = &tracks[call.lane as usize];
            write!(to, r#"{{"ph":"X","name":"{name}","cat":"{cat}",{track},"ts":{ts},"dur":{dur},"args":"#)?;
            serde_json::to_writer(&mut *to, &call.details)?;
            to.write_all(b"}")
        });
    }

    /// Each end is a mark of no length. Between the calls themselves, Perfetto would point the arrow at the one that
    /// began later, which is the send whenever a receiver waits.
    fn arrow(&mut self, &Arrow { from, to, tag, bytes }: &Arrow) {
        self.arrows += 1;
        let id = self.arrows;
        // Two hosts' clocks may disagree, and viewers drop an arrow into the past.
        let ends =
            [("sent", "out", from.lane, from.time), ("received", "in", to.lane, to.time.max(from.time + 1))];
        for (name, way, lane, time) in ends {
            self.add(|to, tracks| {
                let (track, ts) = (&tracks[lane as usize], Microseconds(time));
                write!(to, r#"{{"ph":"X","name":"{name}","cat":"message",{track},"ts":{ts},"dur":0,"#)?;
                write!(
                    to,
                    r#""bind_id":"{id:#x}","flow_{way}":true,"args":{{"tag":{tag},"bytes":{bytes}}}}}"#
                )
            });
        }
    }

    fn flush(&mut self) {
        if self.outcome.is_ok() && !self.batch.is_empty() {
            self.outcome = self.write_batch();
        }
        self.batch.clear();
    }
}
