//! The result, as text and as JSON.

use std::fmt;

use serde::{Deserialize, Serialize};
use tutti_site::Place;

use crate::Suppressions;

/// How many findings the text has.
const MAX_PRINTED: usize = 50;

/// How many ranges of ranks it has for each.
const MAX_RANGES: usize = 8;

/// What is wrong, in the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// What is sent is not what is received.
    Signature,
    /// Ranks disagree in a collective.
    Collective,
    /// The job would hang if sends were not buffered.
    Buffering,
    /// Data has changed while it was being sent.
    ChangedBuffer,
    /// Two operations use the same memory at once, and one of them writes it.
    OverlappingBuffers,
    /// The program touches a buffer that a pending operation writes.
    Race,
    /// A request was never completed.
    IncompleteRequest,
    /// A message was never received.
    LostMessage,
    /// A window is used outside an epoch.
    Epoch,
    /// Two accesses to a window conflict.
    Conflict,
    /// What a fence asserts is false.
    Assertion,
    /// A window is used after its memory has been given up.
    WindowMemory,
    /// The thread level does not allow a call.
    Thread,
    /// A call has objects of two sessions.
    Session,
    /// A buffer does not fit into the variable or block that it starts in.
    BufferSize,
    /// A buffer's variable has another type than its datatype.
    BufferType,
    /// The library has refused a call, and the rank has ended there.
    FailedCall,
    /// It has refused one, and the program has gone on.
    ReturnedError,
    /// A buffer seems to be too small or of another type.
    SuspectBuffer,
    /// The request of an active receive was freed.
    FreedReceive,
    /// A load or store seems to race with an operation.
    PossibleRace,
    /// A window's memory is given up just before the window is.
    EarlyFree,
    /// A receive could have matched another sender.
    Wildcard,
    /// An object was never freed.
    Leak,
    /// The checker has lost track of something.
    Unchecked,
}

/// Only errors make the job fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs)]
pub enum Severity {
    Error,
    Warning,
}

impl Kind {
    pub(crate) fn severity(self) -> Severity {
        match self {
            Self::Wildcard | Self::Leak | Self::Unchecked => Severity::Warning,
            Self::ReturnedError | Self::SuspectBuffer | Self::FreedReceive => Severity::Warning,
            Self::PossibleRace | Self::EarlyFree => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

/// A call that has a part in a finding.
#[derive(Clone, Debug, Serialize)]
pub struct Side {
    /// 0, or the number of a spawned job.
    pub job: u32,
    /// The caller's rank in that job.
    pub rank: u32,
    /// Where it ran.
    pub host: String,
    /// Such as `MPI_Send`. An instruction of the program is a `load`, a `store`, or a `load or store`.
    pub call: &'static str,
    /// Where the program makes the call.
    pub place: Place,
    /// What the call does.
    pub detail: String,
}

/// All that is wrong in one way at the same source lines.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    pub summary: String,
    /// The calls of one occurrence.
    pub sides: Vec<Side>,
    /// How many occurrences there were.
    pub count: u64,
    /// The ranks that had a part in any, in ascending order.
    pub ranks: Vec<u32>,
}

/// All that the checker has found.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs)]
pub struct Verdict {
    pub errors: usize,
    pub warnings: usize,
    /// Errors first.
    pub findings: Vec<Finding>,
    /// How many more a file of suppressions has hidden.
    pub suppressed: usize,
    /// Whether the job has failed by itself, so that the check has seen only a part of it.
    pub job_failed: bool,
}

impl Verdict {
    pub(crate) fn new(mut findings: Vec<Finding>, suppressions: &Suppressions, job_failed: bool) -> Self {
        let suppressed = findings.extract_if(.., |finding| suppressions.hide(finding)).count();
        let errors = findings.iter().filter(|it| it.severity == Severity::Error).count();
        Self { errors, warnings: findings.len() - errors, findings, suppressed, job_failed }
    }

    /// The text, in paragraphs.
    pub fn paragraphs(&self) -> impl Iterator<Item = String> {
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let totals = format!("{} and {}", counted(self.errors, "error"), counted(self.warnings, "warning"));
        let mut last = match self.findings.len() {
            0 if self.job_failed => "the job failed, and the check found no further cause".into(),
            0 if self.suppressed > 0 => "the check found nothing else".into(),
            0 => "the check found nothing wrong".into(),
            1..=MAX_PRINTED => format!("the check found {totals}"),
            _ => format!(
                "the check found {totals}; these are the first {MAX_PRINTED}, and --report writes all"
            ),
        };
        if self.suppressed > 0 {
            last += &format!(" ({} suppressed)", counted(self.suppressed, "finding"));
        }
        self.findings.iter().take(MAX_PRINTED).map(Finding::to_string).chain([last])
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.paragraphs().try_for_each(|paragraph| writeln!(f, "{paragraph}"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A serializer for `Formatter` comes with serde, so the text and the JSON have the same names.
        self.severity.serialize(&mut *f)?;
        write!(f, ": {} [", self.summary)?;
        self.kind.serialize(&mut *f)?;
        f.write_str("]")?;
        for Side { job, rank, call, place, detail, .. } in &self.sides {
            let job = if *job > 0 { format!(" of spawned job {job}") } else { String::new() };
            write!(f, "\n  rank {rank}{job}, {call} at {place}: {detail}")?;
        }
        let is_shown = |rank: &u32| self.sides.iter().any(|side| side.rank == *rank);
        if self.count > 1 || !self.ranks.iter().all(is_shown) {
            let times = if self.count == 1 { "once".into() } else { format!("{} times", self.count) };
            write!(f, "\n  {times} in all, with {}", ranges(&self.ranks))?;
        }
        Ok(())
    }
}

/// Such as `ranks 0-3, 7`.
fn ranges(ranks: &[u32]) -> String {
    let mut ranges = ranks.chunk_by(|rank, next| rank + 1 == *next).map(|range| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    });
    let listed = Vec::from_iter(ranges.by_ref().take(MAX_RANGES)).join(", ");
    match (ranks.len(), ranges.next()) {
        (1, _) => format!("rank {listed}"),
        (_, None) => format!("ranks {listed}"),
        (count, Some(_)) => format!("{count} ranks: {listed}, ..."),
    }
}
