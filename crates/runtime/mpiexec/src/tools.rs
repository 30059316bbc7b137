//! The tools that read the ranks' journals. They share one thread, beside the one that waits for the job.

use std::io::{self, PipeReader};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::{fs, thread};

use tutti_checker::{Checker, Suppressions};
use tutti_error::{Result, ensure, error};
use tutti_journal::{Recording, Tool};
use tutti_launch::Settings;
use tutti_profile::{Drawings, Profiler, Trace, Tracer, TrafficCounter};
use tutti_replay::{Recorder, TraceFiles};
use tutti_simulator::platform::Config;
use tutti_sys::thread::without_signals;

use crate::print_message;
use crate::report::{Destination, Report};
use crate::simulation::Simulation;

/// What the command line asks of them.
#[derive(Clone, Default, PartialEq)]
pub struct Options {
    pub check: bool,
    pub seed: Option<u64>,
    pub suppress: Vec<PathBuf>,
    pub profile: bool,
    /// Whether the report needs a profile, though none is printed.
    pub measures: bool,
    pub trace: Option<PathBuf>,
    pub record: Option<Recorded>,
}

/// Where `-trace-ti` writes.
#[derive(Clone, PartialEq)]
pub struct Recorded {
    pub path: PathBuf,
    /// Whether all ranks' actions go into one file.
    pub is_one_file: bool,
}

/// The same once its list is open, with each rank's flop/s.
struct Record {
    list: Destination,
    is_one_file: bool,
    speeds: Vec<f64>,
}

impl Record {
    fn new(Recorded { path, is_one_file }: Recorded, simulation: Option<&Simulation>) -> Result<Self> {
        let speeds = simulation.map_or_else(|| vec![Config::default().own_speed], Simulation::speeds);
        Ok(Self { list: Destination::create("-trace-file", &path)?, is_one_file, speeds })
    }

    fn start(self) -> (PathBuf, Recorder) {
        let path = self.list.path.clone();
        let files = TraceFiles::new(self.list.emptied(), &path, self.is_one_file);
        (path, Recorder::new(files, self.speeds))
    }
}

pub struct Tools {
    recording: Recording,
    suppressions: Suppressions,
    profile: bool,
    trace: Option<Destination>,
    record: Option<Record>,
    /// Whether the report is a page, which shows a profile, a timeline and the traffic.
    page: bool,
}

impl Tools {
    pub fn new(
        options: Options,
        report: Option<&Destination>,
        simulation: Option<&Simulation>,
    ) -> Result<Self> {
        let Options { check, seed, suppress, profile, measures, trace, record } = options;
        ensure!(check || seed.is_none(), Arg, "--seed needs --check");
        ensure!(check || suppress.is_empty(), Arg, "--suppress needs --check");
        let mut suppressions = Suppressions::default();
        for path in suppress {
            let text = fs::read_to_string(&path)
                .map_err(|cause| error!(Arg, "--suppress: cannot read {path:?}: {cause}"))?;
            suppressions
                .extend(text.parse().map_err(|cause| error!(Arg, "--suppress: {path:?}, line {cause}"))?);
        }
        let trace = trace.map(|path| Destination::create("--trace", &path)).transpose()?;
        let are_one = trace.as_ref().zip(report).is_some_and(|(trace, report)| trace.is_same_file(report));
        ensure!(!are_one, Arg, "--trace and --report need a file each");
        let record = record.map(|record| Record::new(record, simulation)).transpose()?;
        let is_taken =
            |record: &Record| trace.iter().chain(report).any(|other| other.is_same_file(&record.list));
        ensure!(!record.as_ref().is_some_and(is_taken), Arg, "-trace-file needs a file of its own");
        let page = report.is_some_and(Destination::is_page);
        Ok(Self {
            recording: Recording {
                profile: profile || measures || page,
                trace: page || trace.is_some() || record.is_some(),
                intervals: record.is_some(),
                check,
                seed,
            },
            suppressions,
            profile,
            trace,
            record,
            page,
        })
    }

    /// Watches the job that `launch` runs. Gives its exit status, which a tool may have made a failure.
    pub fn watch(
        self,
        mut settings: Settings,
        report: &mut Report,
        launch: impl FnOnce(&Settings, &mut Report) -> Result<u8>,
    ) -> Result<u8> {
        if self.recording == Recording::default() {
            return launch(&settings, report);
        }
        let failed = |cause| error!(Other, "cannot read the ranks' journals: {cause}");
        let (journals, writer) = io::pipe().map_err(failed)?;
        settings.journals = Some((self.recording, Arc::new(writer)));
        let (command, is_fault_tolerant) = (report.command.clone(), settings.is_fault_tolerant);
        let (tell_failure, has_failed) = mpsc::channel();
        // The launcher's signals must not come to this thread.
        let reader = without_signals(|| {
            thread::spawn(move || self.read(journals, &command, is_fault_tolerant, &has_failed))
        });
        let status = launch(&settings, report);
        _ = tell_failure.send(!matches!(status, Ok(0)));
        drop(settings);
        let findings = reader.join().expect("a panic ends the process");
        let status = status?;
        let has_failed = findings.map_err(failed)?(report);
        Ok(status.max(has_failed.into()))
    }

    /// Gives what is to be done after the job's last output, which says whether the job is to fail.
    fn read(
        self,
        mut journals: PipeReader,
        command: &str,
        is_fault_tolerant: bool,
        has_failed: &mpsc::Receiver<bool>,
    ) -> io::Result<impl FnOnce(&mut Report) -> bool + use<>> {
        let (path, trace) = self.trace.map(|it| (it.path.clone(), Trace::new(it.emptied(), command))).unzip();
        let mut profiler = self.recording.profile.then(Profiler::default);
        let mut tracer = (self.page || trace.is_some()).then(|| Tracer::new(trace, self.page));
        let (list, mut recorder) = self.record.map(Record::start).unzip();
        let mut counter = self.page.then(TrafficCounter::default);
        let mut checker = self
            .recording
            .check
            .then(|| Checker::default().fault_tolerant(is_fault_tolerant).suppressing(self.suppressions));
        let tools = [
            as_tool(&mut profiler),
            as_tool(&mut tracer),
            as_tool(&mut counter),
            as_tool(&mut checker),
            as_tool(&mut recorder),
        ];
        let all = tutti_journal::read(&mut journals, &mut Vec::from_iter(tools.into_iter().flatten()));
        // After an error, the ranks must not be left to wait for room.
        io::copy(&mut journals, &mut io::sink())?;

        let all = all?;
        let has_failed = has_failed.recv().unwrap_or(true);
        let is_empty = all.as_slice().is_empty();
        let (written, timeline) = tracer.map_or((Ok(()), None), Tracer::finish);
        let recorded = list.zip(recorder.map(Recorder::finish));
        let profile = profiler.and_then(|profiler| profiler.finish(&all));
        let drawings = counter.map(|counter| Drawings { timeline, traffic: counter.finish(&all) });
        let verdict = checker.filter(|_| !is_empty).map(|checker| checker.finish(&all, has_failed));
        Ok(move |report: &mut Report| {
            if is_empty {
                print_message("nothing was recorded, since no rank initialized Tutti's MPI library");
            }
            if let Some(profile) = &profile {
                report.add("profile", profile);
                self.profile.then(|| print_message(profile));
            }
            report.drawings = drawings;
            if let (Some(path), Err(cause)) = (path, &written) {
                print_message(format!("cannot write all of {path:?}: {cause}"));
            }
            match &recorded {
                Some((_, Ok(notes))) => {
                    notes.iter().for_each(|note| print_message(format!("note: in a replay, {note}")))
                }
                Some((path, Err(cause))) => print_message(format!("{path:?} cannot be replayed: {cause}")),
                None => {}
            }
            if let Some(verdict) = &verdict {
                verdict.paragraphs().for_each(print_message);
                report.add("check", verdict);
            }
            let is_incomplete = written.is_err() || matches!(recorded, Some((_, Err(_))));
            is_empty || is_incomplete || verdict.is_some_and(|verdict| verdict.errors > 0)
        })
    }
}

fn as_tool(tool: &mut Option<impl Tool>) -> Option<&mut dyn Tool> {
    tool.as_mut().map(|tool| tool as _)
}
