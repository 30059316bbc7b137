//! `mpiexec --check`: a [`Tool`] that finds misuses of MPI in the ranks' journals, and ends with a [`Verdict`].
//!
//! Each kind of rule is a file in `rules`. Some check records as they come. Those that need the happens-before
//! order check a `replay`, in which nothing is buffered and each process has a vector clock.
//!
//! A rule that cannot be sure reports nothing. This crate never knows an ABI, a rank's memory, or how a job is run.

#![forbid(unsafe_code)]

mod context;
mod elements;
mod findings;
mod regions;
mod replay;
mod rules;
mod signature;
mod suppressions;
mod verdict;

use context::{Context, Known};
use findings::Findings;
use rules::{Buffers, Collectives, Declarations, Failures, Messages, Objects, Ordered, Threads};
pub use suppressions::Suppressions;
use tutti_journal::{End, Message, Processes, Record, Tool, Unpaired};
pub use verdict::{Finding, Kind, Severity, Side, Verdict};

/// The tool.
#[derive(Default)]
pub struct Checker {
    known: Known,
    findings: Findings,
    rules: Rules,
    suppressions: Suppressions,
}

#[derive(Default)]
struct Rules {
    messages: Messages,
    collectives: Collectives,
    buffers: Buffers,
    ordered: Ordered,
    objects: Objects,
    threads: Threads,
    failures: Failures,
    declarations: Declarations,
}

impl Checker {
    /// For a job that goes on when a rank dies.
    pub fn fault_tolerant(mut self, is_fault_tolerant: bool) -> Self {
        self.known.is_fault_tolerant = is_fault_tolerant;
        self
    }

    /// For a verdict that leaves some findings out.
    pub fn suppressing(self, suppressions: Suppressions) -> Self {
        Self { suppressions, ..self }
    }

    /// Checks what was left open when the journals ended. A job that `has_failed` has a status other than 0.
    pub fn finish(mut self, all: &Processes, has_failed: bool) -> Verdict {
        let (rules, cx) = &mut self.split(all);
        rules.collectives.finish(cx);
        rules.ordered.finish(cx, &rules.collectives.out_of_step);
        rules.objects.finish(cx, has_failed);
        rules.failures.finish(cx, has_failed);
        Verdict::new(self.findings.into_list(all), &self.suppressions, has_failed)
    }

    fn split<'a>(&'a mut self, all: &'a Processes) -> (&'a mut Rules, Context<'a>) {
        (&mut self.rules, Context { all, known: &self.known, findings: &mut self.findings })
    }
}

impl Tool for Checker {
    fn record(&mut self, all: &Processes, process: usize, record: &Record) {
        self.known.learn(all, process, record);
        let (rules, cx) = &mut self.split(all);
        rules::faults::record(cx, process, record);
        rules.failures.record(cx, process, record);
        rules.objects.record(cx, process, record);
        rules.threads.record(cx, process, record);
        rules.declarations.record(cx, process, record);
        rules.messages.record(cx, process, record);
        rules.buffers.record(cx, process, record);
        let latch = rules.collectives.record(cx, process, record);
        rules.ordered.record(cx, process, record, latch);
    }

    fn message(&mut self, all: &Processes, message: &Message) {
        let (rules, cx) = &mut self.split(all);
        rules.messages.message(cx, message);
        rules.ordered.builder.message(message);
    }

    fn unpaired(&mut self, all: &Processes, end: &End, why: Unpaired) {
        let (rules, cx) = &mut self.split(all);
        rules.messages.unpaired(cx, end, why);
        rules.ordered.builder.unpaired(end, why);
    }
}
