//! The text of reports on many ranks.

use fastrand::Rng;
use tutti_deadlock::{
    JobSnapshot, Kind, Label, Need, Object, RankEntry, RankState, ReportKind, Snapshot, Span, Wait,
};
use tutti_site::Place;

/// The report on ranks that each wait at a line for a sender and a tag.
fn report(size: u32, mut waits: impl FnMut(u32) -> [u32; 3]) -> String {
    let entry = |rank| {
        let [line, from, tag] = waits(rank);
        let need = Need {
            kind: Kind::Message,
            peers: vec![Span::one(1, from)],
            rank: Some(from),
            tag: Some(tag),
            object: Some(Object { context: 1, label: Label::Communicator("MPI_COMM_WORLD".into()) }),
            bytes: None,
            members: Vec::new(),
        };
        let place = Place { file: Some("a.c".into()), line: Some(line), ..Place::default() };
        let wait = Wait { call: Some("MPI_Recv".into()), place, needs: vec![need], ..Wait::default() };
        let snapshot = Snapshot { job: 1, waits: vec![wait], ..Snapshot::default() };
        RankEntry {
            job: 0,
            rank,
            host: "ash".into(),
            state: RankState::Waiting(snapshot.into()),
            stack: None,
        }
    };
    JobSnapshot { kind: ReportKind::Deadlock, ranks: (0..size).map(entry).collect() }.report().to_string()
}

#[test]
fn patterns_are_said_once_and_the_odd_rank_stands_out() {
    let text = report(256, |rank| [3, rank ^ 4, if rank == 77 { 6 } else { 5 }]);
    let expected = "deadlock: no rank can ever go on
  ranks 0-76, 78-255 wait in MPI_Recv at a.c:3 for a message from rank r^4 with tag 5 on MPI_COMM_WORLD
  rank 77 waits in MPI_Recv at a.c:3 for a message from rank 73 with tag 6 on MPI_COMM_WORLD
(r is each rank's own number, and ranks wrap around)";
    assert_eq!(text, expected);
}

#[test]
fn any_job_fits_on_a_screen() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (size, lines, tags) = (rng.u32(1..=256), 1 << rng.u32(..8), 1 << rng.u32(..8));
        let text = report(size, |_| [rng.u32(..lines), rng.u32(..size), rng.u32(..tags)]);
        assert!((2..=32).contains(&text.lines().count()), "seed {seed}: {text}");
    }
}
