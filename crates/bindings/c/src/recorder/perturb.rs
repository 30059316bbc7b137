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

use super::{RECORDER, RecordedCall, Recorder, with_recorder};
use crate::state::Mpi;

/// How long the first wildcard waits. The first round of delays takes half as long.
const LONGEST_PAUSE: Duration = Duration::from_millis(120);

/// After so many pauses they are half as long, and after the limit there are none.
const HALF_LIFE: u32 = 16;
const LIMIT: u32 = 1024;

pub struct Perturbation {
    seed: Option<u64>,
    wildcards: u64,
    misses: u32,
    collectives: u64,
    delays: u32,
    has_delayed: bool,
}

impl Perturbation {
    pub fn new(seed: Option<u64>) -> Self {
        Self { seed, wildcards: 0, misses: 0, collectives: 0, delays: 0, has_delayed: false }
    }

    pub fn note_collective(&mut self) {
        (self.collectives, self.has_delayed) = (self.collectives + 1, false);
    }
}

fn seeded_hash(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

fn pause_limit(pauses: u32) -> Duration {
    if pauses < LIMIT { LONGEST_PAUSE * HALF_LIFE / (HALF_LIFE + pauses) } else { Duration::ZERO }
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
pub(super) fn perturb(call: &mut RecordedCall) {
    let args = call.args;
    let is_wild = matches!(args.row(), Row::Recv | Row::Probe | Row::Iprobe | Row::Mprobe | Row::Improbe)
        && args.int(Name::Source) == abi::MPI_ANY_SOURCE.into();
    let sends =
        matches!(args.row(), Row::Send | Row::Ssend | Row::Bsend | Row::Rsend | Row::Start | Row::Startall);
    // Another thread might take the message that was chosen.
    let seed =
        |recorder: &mut Recorder, _| recorder.perturbation.seed.filter(|_| recorder.threads.is_alone());
    if (is_wild || sends)
        && args.form() != Form::Persistent
        && let Some(seed) = with_recorder(seed)
    {
        Mpi::with(|mpi| if sends { delay_first_send(mpi, seed) } else { choose_source(call, seed) });
    }
}

fn perturbation<R>(mpi: &Mpi, work: impl FnOnce(&mut Perturbation) -> R) -> Option<R> {
    Some(work(&mut RECORDER.get(mpi).get()?.borrow_mut().perturbation))
}

fn delay_first_send(mpi: &Mpi, seed: u64) -> Option<()> {
    let (round, delays) = perturbation(mpi, |it| {
        (!std::mem::replace(&mut it.has_delayed, true)).then(|| {
            it.delays += 1;
            (it.collectives, it.delays)
        })
    })??;
    let process = mpi.joined()?;
    let own = seeded_hash((seed, round, process.rank));
    let ahead = (0..process.size).filter(|rank| seeded_hash((seed, round, rank)) < own).count() as u32;
    pause(process, pause_limit(delays) / 2 * ahead / process.size, || false);
    Some(())
}

fn choose_source(call: &mut RecordedCall, seed: u64) -> Option<()> {
    let args = call.args;
    let (comm, tag) = (args.object::<Comm>(Name::Comm)?, args.non_negative(Name::Tag));
    let has_sent = |source| comm.probe(source, tag).is_ok_and(|found| found.is_some());
    if args.has(Name::Flag) {
        // A poll waits only if it would succeed.
        comm.process.progress();
        has_sent(Source::Any).then_some(())?;
    }
    let (number, misses) = perturbation(args.mpi, |it| {
        it.wildcards += 1;
        (it.wildcards, it.misses)
    })?;
    let is_own = |source| comm.remote.is_none() && source == comm.rank;
    let mut sources = Vec::from_iter(0..comm.peer_count());
    sources.sort_by_cached_key(|&source| seeded_hash((seed, comm.process.rank, number, source)));
    sources.retain(|&source| !is_own(source) || has_sent(Source::Rank(source)));
    let first = *sources.first()?;
    pause(comm.process, pause_limit(misses), || has_sent(Source::Rank(first)));
    let best = sources.into_iter().find(|&source| has_sent(Source::Rank(source)));
    perturbation(args.mpi, |it| it.misses += u32::from(best != Some(first)));
    call.pass(Name::Source, best?.into());
    Some(())
}
