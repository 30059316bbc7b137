//! The report on a trace that deadlocks.

use std::fmt::Write;

use tutti_error::{Result, bail};
use tutti_simulator::Seconds;

use super::Job;
use super::rank::{Awaited, RankState};

/// How many ranks are shown.
const SHOWN: usize = 8;

/// Fails unless all ranks have come to their ends. Nothing more can happen.
pub(super) fn check(job: &Job, ranks: &[RankState]) -> Result {
    let stuck =
        Vec::from_iter(ranks.iter().filter(|it| !matches!(it.awaited, Awaited::Never | Awaited::OtherRanks)));
    if stuck.is_empty() {
        return Ok(());
    }
    let mut lines = String::new();
    for rank in stuck.iter().take(SHOWN) {
        let (number, last) = (rank.number, rank.next - 1);
        let op = match rank.awaited {
            Awaited::Op(op) => Some(op),
            Awaited::AllRequests | Awaited::AnyRequest => rank.requests.front().map(|request| request.op),
            _ => None,
        };
        let start = op.map_or(last, |op| job.ops[op].action);
        _ = write!(lines, "\n  rank {number} waits for {}", job.trace.quote(number, start));
    }
    if stuck.len() > SHOWN {
        _ = write!(lines, "\n  and {} more", stuck.len() - SHOWN);
    }
    let (time, count, all) = (Seconds(job.model.now()), stuck.len(), ranks.len());
    bail!(Other, "the trace deadlocks at {time}, with {count} of its {all} ranks waiting:{lines}")
}
