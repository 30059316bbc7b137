//! Playing a trace. Each rank is a value that asks of the model what the rank's process would.

mod actions;
mod collectives;
mod messages;
mod rank;
mod stuck;

use collectives::Collectives;
use messages::Message;
use rank::{Op, Rank, RankState};
use slab::Slab;
use tutti_error::{Result, bail};
use tutti_sim_protocol::Reply;
use tutti_simulator::{InProcess, Placement, Platform, Report};

use crate::{Notes, Trace};

/// What all ranks share.
struct Job<'a> {
    trace: &'a Trace,
    model: InProcess<'a>,
    ops: Slab<Op>,
    /// Those that have been sent but not received. A message's key is its serial number.
    messages: Slab<Message>,
    collectives: Collectives,
    notes: Notes,
}

/// Gives the result, and where it may differ from that of the program. A deadlock is an error.
pub fn play(trace: &Trace, platform: &Platform, placement: &Placement) -> Result<(Report, Notes)> {
    let (model, notes) = (InProcess::new(platform, placement), trace.notes.clone());
    let collectives = Collectives::new(trace, platform, placement);
    let mut job = Job { trace, model, ops: Slab::new(), messages: Slab::new(), collectives, notes };
    let mut ranks = Vec::from_iter((0..trace.ranks()).map(RankState::new));
    ranks.iter_mut().try_for_each(|state| Rank { job: &mut job, state }.run())?;
    loop {
        let replies = job.model.next_round()?;
        if replies.is_empty() {
            break;
        }
        for (number, reply) in replies {
            let Reply::Resume { now, alarm, notices } = reply else {
                bail!(Other, "rank {number} cannot go on")
            };
            Rank { job: &mut job, state: &mut ranks[number as usize] }.resume(now, alarm, notices)?;
        }
    }
    stuck::check(&job, &ranks)?;
    job.collectives.check(trace)?;
    if let Some(&Message { from, action, .. }) =
        job.messages.iter().map(|it| it.1).min_by_key(|it| (it.from, it.action))
    {
        job.notes.add("a message is never received", || trace.place(from, action));
    }
    Ok((job.model.report(), job.notes))
}
