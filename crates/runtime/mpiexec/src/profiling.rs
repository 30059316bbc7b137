//! `--profile`, `--trace`, and what they add to a page.

use std::io;
use std::path::PathBuf;

use tutti_journal::{Processes, Tool};
use tutti_profile::{Drawings, Profile, Profiler, Trace, Tracer, TrafficCounter};

use crate::report::{Destination, Report};
use crate::say;

/// What is wanted.
pub struct Profiling {
    pub table: bool,
    pub trace: Option<Destination>,
    pub page: bool,
    /// What the job is called.
    pub command: String,
}

/// The tools for that, while the job runs.
pub struct Running {
    table: bool,
    trace: Option<PathBuf>,
    profiler: Option<Profiler>,
    tracer: Option<Tracer>,
    counter: Option<TrafficCounter>,
}

pub struct Results {
    table: bool,
    profile: Option<Profile>,
    drawings: Option<Drawings>,
    unwritten: Option<(PathBuf, io::Error)>,
}

impl Profiling {
    /// Whether the totals are not enough.
    pub fn needs_calls(&self) -> bool {
        self.page || self.trace.is_some()
    }

    pub fn start(self) -> Running {
        let (needs_calls, Self { table, trace, page, command }) = (self.needs_calls(), self);
        let (path, trace) = trace.map(|it| (it.path.clone(), Trace::new(it.emptied(), &command))).unzip();
        Running {
            table,
            trace: path,
            profiler: (table || page).then(Profiler::default),
            tracer: needs_calls.then(|| Tracer::new(trace, page)),
            counter: page.then(TrafficCounter::default),
        }
    }
}

impl Running {
    pub fn tools(&mut self) -> impl Iterator<Item = &mut dyn Tool> {
        let profiler = self.profiler.as_mut().map(|it| it as &mut dyn Tool);
        let others = [self.tracer.as_mut().map(|it| it as _), self.counter.as_mut().map(|it| it as _)];
        profiler.into_iter().chain(others.into_iter().flatten())
    }

    pub fn finish(self, all: &Processes) -> Results {
        let (written, timeline) = self.tracer.map_or((Ok(()), None), Tracer::finish);
        Results {
            table: self.table,
            profile: self.profiler.and_then(Profiler::finish),
            drawings: self.counter.map(|counter| Drawings { timeline, traffic: counter.finish(all) }),
            unwritten: self.trace.zip(written.err()),
        }
    }
}

impl Results {
    /// Gives whether something has failed.
    pub fn tell(self, report: &mut Report) -> bool {
        if let Some(profile) = &self.profile {
            report.add("profile", profile);
            self.table.then(|| say(profile));
        }
        report.drawings = self.drawings;
        self.unwritten
            .inspect(|(path, cause)| say(format!("cannot write all of {path:?}: {cause}")))
            .is_some()
    }
}
