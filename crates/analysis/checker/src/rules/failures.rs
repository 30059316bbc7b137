//! Calls that the library has refused, whether that ended the job or the program went on.

use std::collections::BTreeMap;

use tutti_journal::{Fault, Record};

use crate::Kind;
use crate::context::Context;
use crate::findings::Note;

/// By process, a failure that is the last thing it did so far.
#[derive(Default)]
pub struct Failures(BTreeMap<usize, Failure>);

struct Failure {
    note: Note,
    class: String,
}

impl Failure {
    fn report(self, cx: &mut Context, kind: Kind) {
        let summary = match kind {
            Kind::FailedCall => format!("a call failed with {}", self.class),
            _ => format!("a call returned {}, and the program went on", self.class),
        };
        cx.report(kind, summary, [self.note]);
    }
}

impl Failures {
    pub fn record(&mut self, cx: &mut Context, process: usize, record: &Record) {
        let earlier = match record {
            Record::Fault(at, Fault::Failed { class, message }) => self
                .0
                .insert(process, Failure { note: Note::new(process, *at, message), class: class.clone() }),
            _ => self.0.remove(&process),
        };
        earlier.into_iter().for_each(|failure| failure.report(cx, Kind::ReturnedError));
    }

    /// `mpiexec` has already printed a fatal error, so that is left out if the check has found its cause.
    pub fn finish(&mut self, cx: &mut Context, has_failed: bool) {
        if !cx.findings.has_errors() {
            let kind = if has_failed { Kind::FailedCall } else { Kind::ReturnedError };
            std::mem::take(&mut self.0).into_values().for_each(|failure| failure.report(cx, kind));
        }
    }
}
