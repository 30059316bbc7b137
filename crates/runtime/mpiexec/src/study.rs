//! A scaling study: one job for each of a list of rank counts, and a table of their times.

use std::fmt;
use std::fs::File;
use std::io::{Seek, SeekFrom};

use serde::Serialize;
use serde_json::{Map, Value};
use tutti_error::Result;
use tutti_launch::Readers;
use tutti_simulator::Seconds;
use tutti_sys::fd;

use crate::job::Job;
use crate::print_message;
use crate::report::{Destination, Report};

pub struct Study {
    pub jobs: Vec<Job>,
    pub report: Option<Destination>,
}

/// The report's section. It displays as a table.
#[derive(Serialize)]
struct Scaling {
    is_simulated: bool,
    runs: Vec<Run>,
}

#[derive(Serialize)]
struct Run {
    ranks: usize,
    /// The first run's time over this one's.
    speedup: f64,
    /// That, over how many times as many ranks this one has.
    efficiency: f64,
    #[serde(flatten)]
    times: Times,
    /// Whether real ranks have shared cores, so that the times include waiting for one.
    is_oversubscribed: bool,
    /// What `--report` would have of this run alone.
    report: Map<String, Value>,
}

/// The parts are means over the ranks, and add up to the whole.
#[derive(Serialize)]
struct Times {
    seconds: f64,
    computing_seconds: f64,
    transferring_seconds: f64,
    waiting_seconds: f64,
}

impl Study {
    /// Runs the jobs until one fails, and gives the exit status. An error means that the first did not start.
    pub fn run(self) -> Result<u8> {
        let mut whole = Report::new(self.jobs[0].command());
        let mut scaling = Scaling { is_simulated: self.jobs[0].simulation.is_some(), runs: Vec::new() };
        let (mut input, mut status, count) = (InputFile::find(), 0, self.jobs.len());
        for (number, mut job) in (1..).zip(self.jobs) {
            print_message(format!("run {number} of {count}, with -n {}", job.ranks()));
            if number > 1 && !input.as_mut().is_some_and(InputFile::rewind) {
                job.settings.readers = Readers(Vec::new());
            }
            let report;
            (status, report) = match job.measure(self.report.is_some()) {
                Ok(outcome) => outcome,
                Err(cause) if number == 1 => return Err(cause),
                Err(cause) => {
                    print_message(cause);
                    (crate::NOT_STARTED, Report::new(String::new()))
                }
            };
            if status != 0 {
                print_message(format!("the study ends here, since run {number} has failed"));
                whole.merge(report);
                break;
            }
            scaling.add(report.into_sections());
        }
        if !scaling.runs.is_empty() {
            print_message(&scaling);
        }
        whole.add("scaling", &scaling);
        Ok(whole.finish(self.report, status))
    }
}

/// Standard input, if it is a file, and where it stood at first. Any other input can be read by one run only.
struct InputFile(File, u64);

impl InputFile {
    fn find() -> Option<Self> {
        let mut file = File::from(fd::is_file(fd::stdin()).then(fd::stdin)?.try_clone_to_owned().ok()?);
        file.stream_position().ok().map(|start| Self(file, start))
    }

    fn rewind(&mut self) -> bool {
        self.0.seek(SeekFrom::Start(self.1)).is_ok()
    }
}

impl Scaling {
    fn add(&mut self, report: Map<String, Value>) {
        let section = &report[if self.is_simulated { "simulation" } else { "profile" }];
        let ranks = section["ranks"].as_array().map_or(&[][..], Vec::as_slice);
        let times =
            if self.is_simulated { Times::predicted(section) } else { Times::measured(section, ranks) };
        let ranks = ranks.len();
        let (first_ranks, first) = self.runs.first().map_or((ranks, &times), |run| (run.ranks, &run.times));
        // Without CPU time, one rank may take none at all.
        let speedup = if first.seconds == times.seconds { 1.0 } else { first.seconds / times.seconds };
        let efficiency = speedup * first_ranks as f64 / ranks as f64;
        let is_oversubscribed =
            section["oversubscribed_hosts"].as_array().is_some_and(|hosts| !hosts.is_empty());
        self.runs.push(Run { ranks, speedup, efficiency, times, is_oversubscribed, report });
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().expect("the tools report their times as numbers")
}

impl Times {
    fn new(seconds: f64, computing_seconds: f64, transferring_seconds: f64) -> Self {
        let waiting_seconds = (seconds - computing_seconds - transferring_seconds).max(0.0);
        Self { seconds, computing_seconds, transferring_seconds, waiting_seconds }
    }

    fn predicted(simulation: &Value) -> Self {
        let time = |key: &str| number(&simulation[key]);
        Self::new(time("predicted_seconds"), time("computing_seconds"), time("transferring_seconds"))
    }

    fn measured(profile: &Value, ranks: &[Value]) -> Self {
        let longest = ranks.iter().map(|rank| number(&rank["seconds"])).fold(0.0, f64::max);
        let [in_mpi, waiting] =
            ["mean_seconds", "waiting_seconds"].map(|key| number(&profile["in_mpi"][key]));
        Self::new(longest, number(&profile["outside_mpi"]["mean_seconds"]), (in_mpi - waiting).max(0.0))
    }
}

impl fmt::Display for Scaling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "scaling, in {} time", if self.is_simulated { "predicted" } else { "measured" })?;
        writeln!(f, "    ranks         time  speed-up  efficiency  computing  transferring  waiting")?;
        for Run { ranks, speedup, efficiency, times, .. } in &self.runs {
            let (time, efficiency) = (Seconds(times.seconds).to_string(), 100.0 * efficiency);
            let [computing, transferring, waiting] =
                [times.computing_seconds, times.transferring_seconds, times.waiting_seconds]
                    .map(|part| 100.0 * part / times.seconds.max(f64::MIN_POSITIVE));
            writeln!(
                f,
                "{ranks:>9} {time:>12} {speedup:>9.2} {efficiency:>10.1}% {computing:>9.1}% {transferring:>12.1}% {waiting:>7.1}%"
            )?;
        }
        let shared = self.runs.iter().filter(|run| run.is_oversubscribed).map(|run| run.ranks.to_string());
        let shared = Vec::from_iter(shared).join(", ");
        if !shared.is_empty() {
            writeln!(
                f,
                "    Ranks shared cores in the runs with {shared}, so those times include waiting for a core."
            )?;
        }
        Ok(())
    }
}
