//! Random accesses to a window, against a comparison of every pair, byte by byte.

use std::collections::BTreeSet;

use fastrand::Rng;
use tutti_datatype::{Constructor, Predefined, TypeMap};
use tutti_journal::{Access, At, Data, Outcome, Record, Sync};

use crate::job::{Job, WORLD, routine};

const SIZE: u32 = 3;

/// Each with its operation.
const CALLS: [(&str, Option<&str>); 4] = [
    ("MPI_Get", None),
    ("MPI_Put", None),
    ("MPI_Accumulate", Some("MPI_SUM")),
    ("MPI_Accumulate", Some("MPI_MAX")),
];
const GET: usize = 0;
const PUT: usize = 1;

/// A round, which a barrier or fence ends, and a step in it.
type Moment = (usize, usize);

struct Issued {
    origin: u32,
    target: u32,
    call: usize,
    bytes: BTreeSet<u64>,
    issued: Moment,
    completed: Option<Moment>,
}

impl Issued {
    fn precedes(&self, other: &Self) -> bool {
        self.completed
            .is_some_and(|at| at.0 < other.issued.0 || self.origin == other.origin && at < other.issued)
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let accumulate = self.call > PUT && other.call > PUT;
        let commute = (self.call, other.call) == (GET, GET)
            || accumulate && (self.call == other.call || self.origin == other.origin);
        self.target == other.target
            && !(commute
                || self.precedes(other)
                || other.precedes(self)
                || self.bytes.is_disjoint(&other.bytes))
    }
}

/// Its label is its place in `accesses`.
fn issue(rng: &mut Rng, job: &mut Job, accesses: &mut Vec<Issued>, origin: u32, issued: Moment) {
    let (call, rank, address) = (rng.usize(..4), rng.u32(..2), 4 * rng.u64(..24));
    let (count, stride) = (rng.u64(1..5), rng.u64(1..4));
    let old = TypeMap::from(Predefined::Int);
    let vector = Constructor::Vector { count: count as _, blocklength: 1, stride: stride as _, old };
    let target = job.data(origin, address, 1, &TypeMap::new(&vector).unwrap());
    let (at, operation) =
        (job.call(origin, routine(CALLS[call].0), accesses.len()), CALLS[call].1.map(String::from));
    let [result, own] = [call == GET, call != GET].map(|exists| exists.then(Data::default));
    job.write(
        origin,
        Record::Access(Access {
            op: None,
            at,
            window: WORLD,
            rank,
            operation,
            target,
            origin: own,
            compare: None,
            result,
        }),
    );
    let bytes =
        (0..count).flat_map(|block| (0..4).map(move |byte| address + 4 * stride * block + byte)).collect();
    accesses.push(Issued { origin, target: rank, call, bytes, issued, completed: None });
}

fn complete(accesses: &mut [Issued], now: Moment, which: impl Fn(&Issued) -> bool) {
    accesses.iter_mut().filter(|it| which(it)).for_each(|it| _ = it.completed.get_or_insert(now));
}

#[test]
fn accesses_conflict_unless_something_orders_them() {
    let mut outcomes = [0; 2];
    let [barrier, fence] = ["MPI_Barrier", "MPI_Win_fence"].map(routine);
    // Before every access, so that nobody can have seen one through the window.
    let early = At { routine: barrier, site: 0, thread: 0, time: 0 };
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let (mut job, mut accesses, is_passive) = (Job::new(SIZE), Vec::new(), rng.bool());
        for (round, rank) in (0..4).flat_map(|round| (0..SIZE).map(move |rank| (round, rank))) {
            if is_passive && round == 0 {
                job.write(rank, Record::Sync(early, WORLD, Sync::Lock { rank: None, is_exclusive: false }));
            }
            for now in (0..rng.usize(..4)).map(|step| (round, step)) {
                if !is_passive || rng.bool() {
                    issue(rng, &mut job, &mut accesses, rank, now);
                    continue;
                }
                let (target, is_local) = (rng.bool().then(|| rng.u32(..2)), rng.bool());
                let flush = if is_local { Sync::FlushLocal } else { Sync::Flush };
                job.write(rank, Record::Sync(early, WORLD, flush(target)));
                complete(&mut accesses, now, |it| {
                    it.origin == rank
                        && target.is_none_or(|target| target == it.target)
                        && (!is_local || it.call == GET)
                });
            }
            let is_fence = !is_passive && (seed >> round) & 3 > 0;
            job.collective(
                rank,
                At { routine: if is_fence { fence } else { barrier }, ..early },
                Outcome::Done,
            );
            complete(&mut accesses, (round, usize::MAX), |it| is_fence && it.origin == rank);
        }

        let found = job.check(rng).findings;
        for finding in &found {
            let [a, b] = [0, 1].map(|side| &accesses[finding.sides[side].place.offset as usize]);
            assert!(a.conflicts_with(b), "seed {seed}: {finding}");
        }
        let has_conflict =
            (0..accesses.len()).any(|a| accesses[..a].iter().any(|b| b.conflicts_with(&accesses[a])));
        assert_eq!(!found.is_empty(), has_conflict, "seed {seed}");
        outcomes[usize::from(has_conflict)] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}
