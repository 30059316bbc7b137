//! Datatypes that are built in random ways, against the lists of basic types that they spell.

use fastrand::Rng;
use tutti_checker::Verdict;
use tutti_datatype::{Constructor, Predefined, TypeMap};
use tutti_journal::Record;

use crate::job::{Job, routine};

const BASIC: [Predefined; 3] = [Predefined::Int, Predefined::Float, Predefined::Double];

fn repeated(count: usize, old: TypeMap) -> TypeMap {
    TypeMap::new(&Constructor::Contiguous { count: count as _, old }).unwrap()
}

fn joined(members: [TypeMap; 2]) -> TypeMap {
    let second = members[0].true_lb() + members[0].true_extent();
    let (blocklengths, displacements) = (vec![1, 1], vec![0, second as _]);
    TypeMap::new(&Constructor::Struct { blocklengths, displacements, types: members.into() }).unwrap()
}

/// One of the many datatypes with this signature.
fn spell(rng: &mut Rng, list: &[Predefined]) -> TypeMap {
    let period = (1..list.len()).find(|&period| list.chunks(period).all(|chunk| chunk == &list[..period]));
    match (list, period) {
        (&[basic], _) => basic.into(),
        ([Predefined::Float, Predefined::Int], _) if rng.bool() => Predefined::FloatInt.into(),
        (_, Some(period)) if rng.bool() => repeated(list.len() / period, spell(rng, &list[..period])),
        _ => {
            let halves = list.split_at(rng.usize(1..list.len()));
            joined([spell(rng, halves.0), spell(rng, halves.1)])
        }
    }
}

fn exchange(rng: &mut Rng, sides: [(usize, TypeMap); 2]) -> Verdict {
    let mut job = Job::new(2);
    let calls: [(_, fn(_) -> _); 2] = [("MPI_Send", Record::Send), ("MPI_Recv", Record::Receive)];
    for (rank, ((count, map), (name, kind))) in (0..).zip(sides.into_iter().zip(calls)) {
        let (at, data) = (job.call(rank, routine(name), 0), job.data(rank, 0, count, &map));
        let op = job.transfer(rank, kind, at, [1 - rank, 0], data);
        job.wait(rank, at, op);
    }
    job.check(rng)
}

#[test]
fn a_message_must_be_a_prefix_of_its_receive() {
    let mut outcomes = [0; 3];
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let motif = Vec::from_iter((0..rng.usize(1..5)).map(|_| BASIC[rng.usize(..3)]));
        let lists = [(); 2].map(|()| {
            let mut list = motif.repeat(rng.usize(1..6));
            let place = rng.usize(..list.len());
            match rng.u8(..6) {
                0 => list[place] = BASIC[rng.usize(..3)],
                1 => list.truncate(place + 1),
                _ => {}
            }
            (rng.usize(1..4), list)
        });
        let sides = lists.each_ref().map(|(count, list)| (*count, spell(rng, list)));
        let found = exchange(rng, sides).findings;

        let [sent, received] = lists.map(|(count, list)| list.repeat(count));
        let (outcome, expected) = match sent.iter().zip(&received).position(|(a, b)| a != b) {
            Some(place) => {
                let detail = &found.first().expect("a finding").sides[0].detail;
                let words = format!("basic element {place} is {}", sent[place].name());
                assert!(place == 0 || detail.ends_with(&words), "seed {seed}: {detail}, not {words}");
                (0, Some("a send and its receive differ in type"))
            }
            None if sent.len() > received.len() => (1, Some("a message is longer than its receive")),
            None => (2, None),
        };
        assert_eq!(Vec::from_iter(found.iter().map(|it| &*it.summary)), expected.as_slice(), "seed {seed}");
        outcomes[outcome] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}

#[test]
fn a_difference_is_found_after_a_trillion_elements() {
    let [int, float] = [Predefined::Int, Predefined::Float].map(TypeMap::from);
    let pair = joined([int.clone(), float]);
    let doubled = (0..39).fold(pair.clone(), |half, _| joined([half.clone(), half]));
    let found = exchange(&mut Rng::with_seed(0), [(1, joined([doubled, repeated(2, int)])), (1 << 40, pair)]);
    let detail = &found.findings[0].sides[1].detail;
    assert!(detail.ends_with(&format!("basic element {} is MPI_FLOAT", (1_u64 << 40) + 1)), "{detail}");
}
