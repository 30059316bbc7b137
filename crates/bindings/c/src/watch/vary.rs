//! `--seed`: has wildcards match other messages than they would, but none that MPI's rules forbid.
//!
//! A wildcard receive ranks its sources by the seed, waits a while for the first, and takes the best that has sent
//! something. One that is posted before anything is sent cannot choose, so after each collective the ranks also start
//! to send in turns. Both pauses shrink as they add up, which bounds their cost to some seconds.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::thread;
use std::time::{Duration, Instant};

use tutti_journal::routine::{Form, Name, Row};
use tutti_objects::{Comm, Process, Source, lock};

use super::{WATCHER, Watched, Watcher, with_watcher};
use crate::mpi::Mpi;

/// How long the first wildcard waits. The first round of turns takes half as long.
const PATIENCE: Duration = Duration::from_millis(120);

/// After so many pauses they are half as long, and after the limit there are none.
const HALF_LIFE: u32 = 16;
const LIMIT: u32 = 1024;

pub struct Variation {
    seed: Option<u64>,
    wildcards: u64,
    disappointments: u32,
    collectives: u64,
    turns: u32,
    has_had_turn: bool,
}

impl Variation {
    pub fn new(seed: Option<u64>) -> Self {
        Self { seed, wildcards: 0, disappointments: 0, collectives: 0, turns: 0, has_had_turn: false }
    }

    pub fn note_collective(&mut self) {
        (self.collectives, self.has_had_turn) = (self.collectives + 1, false);
    }
}

fn lot(ticket: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    ticket.hash(&mut hasher);
    hasher.finish()
}

fn patience(pauses: u32) -> Duration {
    if pauses < LIMIT { PATIENCE * HALF_LIFE / (HALF_LIFE + pauses) } else { Duration::ZERO }
}

/// Makes progress until `ready` holds, or for so long. The wait routine's sleeps would be too coarse.
fn pause(process: &Process, limit: Duration, mut ready: impl FnMut() -> bool) {
    if process.is_simulated {
        return process.wait_at_most(limit, ready);
    }
    let end = Instant::now() + limit;
    process.progress();
    while !ready() && Instant::now() < end {
        lock::unlocked(|| thread::sleep(Duration::from_micros(100)));
        process.progress();
    }
}

/// Comes just before the call runs, without the lock.
pub(super) fn vary(call: &mut Watched) {
    let args = call.args;
    let is_wild = matches!(args.row(), Row::Recv | Row::Probe | Row::Iprobe | Row::Mprobe | Row::Improbe)
        && args.int(Name::Source) == abi::MPI_ANY_SOURCE.into();
    let sends =
        matches!(args.row(), Row::Send | Row::Ssend | Row::Bsend | Row::Rsend | Row::Start | Row::Startall);
    // Another thread might take the message that was chosen.
    let seed = |watcher: &mut Watcher, _| watcher.variation.seed.filter(|_| watcher.threads.is_alone());
    if (is_wild || sends)
        && args.form() != Form::Persistent
        && let Some(seed) = with_watcher(seed)
    {
        Mpi::with(|mpi| if sends { await_turn(mpi, seed) } else { choose_source(call, seed) });
    }
}

fn variation<R>(mpi: &Mpi, work: impl FnOnce(&mut Variation) -> R) -> Option<R> {
    Some(work(&mut WATCHER.get(mpi).get()?.borrow_mut().variation))
}

fn await_turn(mpi: &Mpi, seed: u64) -> Option<()> {
    let (round, turns) = variation(mpi, |it| {
        (!std::mem::replace(&mut it.has_had_turn, true)).then(|| {
            it.turns += 1;
            (it.collectives, it.turns)
        })
    })??;
    let process = mpi.joined()?;
    let own = lot((seed, round, process.rank));
    let ahead = (0..process.size).filter(|rank| lot((seed, round, rank)) < own).count() as u32;
    pause(process, patience(turns) / 2 * ahead / process.size, || false);
    Some(())
}

fn choose_source(call: &mut Watched, seed: u64) -> Option<()> {
    let args = call.args;
    let (comm, tag) = (args.object::<Comm>(Name::Comm)?, args.natural(Name::Tag));
    let has_sent = |source| comm.probe(source, tag).is_ok_and(|found| found.is_some());
    if args.has(Name::Flag) {
        // A poll waits only if it would succeed.
        comm.process.progress();
        has_sent(Source::Any).then_some(())?;
    }
    let (number, disappointments) = variation(args.mpi, |it| {
        it.wildcards += 1;
        (it.wildcards, it.disappointments)
    })?;
    let is_own = |source| comm.remote.is_none() && source == comm.rank;
    let mut sources = Vec::from_iter(0..comm.peer_count());
    sources.sort_by_cached_key(|&source| lot((seed, comm.process.rank, number, source)));
    sources.retain(|&source| !is_own(source) || has_sent(Source::Rank(source)));
    let first = *sources.first()?;
    pause(comm.process, patience(disappointments), || has_sent(Source::Rank(first)));
    let best = sources.into_iter().find(|&source| has_sent(Source::Rank(source)));
    variation(args.mpi, |it| it.disappointments += u32::from(best != Some(first)));
    call.pass(Name::Source, best?.into());
    Some(())
}
