//! A rank's random loads, stores and sends in its window, against a comparison with every access, byte by byte.

use std::ops::Range;

use fastrand::Rng;
use tutti_datatype::{Predefined, TypeMap};
use tutti_journal::{Access, At, Data, Exposure, Outcome, Record};

use crate::job::{Job, WORLD, routine};

const BASE: u64 = 0x1000;
const OWNER: u32 = 0;
const ORIGIN: u32 = 1;

struct Use {
    rank: u32,
    epoch: usize,
    bytes: Range<u64>,
    writes: bool,
}

impl Use {
    fn conflicts_with(&self, other: &Self) -> bool {
        self.rank != other.rank
            && self.epoch == other.epoch
            && (self.writes || other.writes)
            && self.bytes.clone().any(|byte| other.bytes.contains(&byte))
    }
}

/// Gives its displacements, and whether it writes.
fn make_use(rng: &mut Rng, job: &mut Job, rank: u32, label: usize) -> (Range<u64>, bool) {
    let (start, len, writes, byte) =
        (rng.u64(..24), rng.u64(1..5), rng.bool(), TypeMap::from(Predefined::Byte));
    if rank == ORIGIN {
        let at = job.call(rank, routine(if writes { "MPI_Accumulate" } else { "MPI_Get" }), label);
        let operation = writes.then(|| "MPI_BOR".into());
        let target = job.data(rank, start, len as usize, &byte);
        let [origin, result] = [writes, !writes].map(|exists| exists.then(Data::default));
        let access = Access {
            op: None,
            at,
            window: WORLD,
            rank: OWNER,
            operation,
            target,
            origin,
            compare: None,
            result,
        };
        job.write(rank, Record::Access(access));
        return (start..start + len, writes);
    }
    let at = job.call(rank, routine("MPI_Isend"), label);
    if writes || rng.bool() {
        job.write(rank, Record::Touch { at, window: WORLD, displacement: start, is_store: writes });
        return (start..start + 1, writes);
    }
    let data = job.data(rank, BASE + start, len as usize, &byte);
    job.transfer(rank, Record::Send, at, [ORIGIN, 0], data);
    (start..start + len, false)
}

#[test]
fn an_owner_conflicts_with_the_accesses_of_its_epoch() {
    let mut outcomes = [0; 2];
    let fence = At { routine: routine("MPI_Win_fence"), site: 0, thread: 0, time: 0 };
    for seed in 0..1000 {
        let (rng, mut job, mut uses) = (&mut Rng::with_seed(seed), Job::new(2), Vec::new());
        let exposure = Exposure { at: fence, window: WORLD, memory: BASE..BASE + 32, base: BASE };
        job.write(OWNER, Record::Exposed(exposure));
        for (epoch, rank) in (0..6).flat_map(|epoch| [(epoch, OWNER), (epoch, ORIGIN)]) {
            // One access at most, so that no two conflict.
            for _ in 0..rng.usize(..if rank == OWNER { 5 } else { 2 }) {
                let (bytes, writes) = make_use(rng, &mut job, rank, uses.len());
                uses.push(Use { rank, epoch, bytes, writes });
            }
            job.collective(rank, fence, Outcome::Done);
        }

        let mut found = job.check(rng).findings;
        found.retain(|finding| finding.summary.contains("window"));
        for finding in &found {
            let [a, b] = [0, 1].map(|side| &uses[finding.sides[side].place.offset as usize]);
            assert!(a.conflicts_with(b), "seed {seed}: {finding}");
        }
        let has_conflict = uses.iter().any(|a| uses.iter().any(|b| a.conflicts_with(b)));
        assert_eq!(!found.is_empty(), has_conflict, "seed {seed}");
        outcomes[usize::from(has_conflict)] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}
