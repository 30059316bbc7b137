//! The matcher must find the pairs that a library has made, from the two sides' journals in any interleaving.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use fastrand::Rng;
use tutti_journal::*;

/// Rank 0 receives, and the others send.
const SIZE: u32 = 3;

const AT: At = At { routine: Routine(0), site: 0, thread: 0, time: 0 };

enum Entry {
    Start(Transfer),
    End(OpId, Outcome),
}

#[derive(Default)]
struct Library {
    journals: [VecDeque<Entry>; SIZE as usize],
    /// The operations that are not matched yet, each with its rank.
    queue: Vec<(u32, Transfer)>,
    /// The ends that the programs have not learnt of.
    unseen: Vec<(u32, OpId, Outcome)>,
    pairs: BTreeSet<(OpId, OpId)>,
}

impl Library {
    fn start(&mut self, rng: &mut Rng, op: OpId) {
        let rank = if rng.bool() { 0 } else { rng.u32(1..SIZE) };
        let (peer, tag) = match rank {
            0 => (rng.bool().then(|| rng.u32(1..SIZE)), rng.bool().then(|| rng.u32(..2))),
            _ => (Some(0), Some(rng.u32(..2))),
        };
        let new =
            (rank, Transfer { op, at: AT, comm: 0, peer, tag, pair: 0, chosen: None, data: Data::default() });
        self.journals[rank as usize].push_back(Entry::Start(new.1.clone()));
        let fits = |(source, send): &(u32, Transfer), (rank, receive): &(u32, Transfer)| {
            (*source > 0 && *rank == 0)
                && receive.peer.is_none_or(|peer| peer == *source)
                && (receive.tag.is_none() || receive.tag == send.tag)
        };
        let Some(place) = self.queue.iter().position(|old| fits(old, &new) || fits(&new, old)) else {
            return self.queue.push(new);
        };
        let old = self.queue.remove(place);
        let ((source, send), (_, receive)) = if rank == 0 { (old, new) } else { (new, old) };
        let received = Outcome::Received { source, tag: send.tag.unwrap(), bytes: 0 };
        self.unseen.extend([(source, send.op, Outcome::Done), (0, receive.op, received)]);
        self.pairs.insert((send.op, receive.op));
    }

    fn cancel(&mut self, place: usize) {
        let (rank, transfer) = self.queue.remove(place);
        self.unseen.push((rank, transfer.op, Outcome::Withdrawn));
    }

    fn tell(&mut self, place: usize) {
        let (rank, op, outcome) = self.unseen.swap_remove(place);
        self.journals[rank as usize].push_back(Entry::End(op, outcome));
    }
}

#[test]
fn finds_the_pairs_that_were_made() {
    for seed in 0..500 {
        let (rng, mut library) = (&mut Rng::with_seed(seed), Library::default());
        for op in 1..100 {
            match rng.u8(..10) {
                0 if !library.queue.is_empty() => library.cancel(rng.usize(..library.queue.len())),
                1..5 if !library.unseen.is_empty() => library.tell(rng.usize(..library.unseen.len())),
                _ => library.start(rng, op),
            }
        }
        (0..library.queue.len()).for_each(|_| library.cancel(0));
        (0..library.unseen.len()).for_each(|_| library.tell(0));

        let (mut matcher, mut pairs) = (Matcher::default(), BTreeSet::new());
        while library.journals.iter().any(|journal| !journal.is_empty()) {
            let rank = rng.u32(..SIZE);
            let local = (0..SIZE).map(|rank| ProcessId { job: 1, rank }).collect();
            let comm = Rc::new(Comm { context: 0, name: String::new(), rank, local, remote: None });
            match library.journals[rank as usize].pop_front() {
                Some(Entry::Start(receive)) if rank == 0 => matcher.receive(0, comm, receive),
                Some(Entry::Start(send)) => matcher.send(rank as usize, comm, send),
                Some(Entry::End(op, outcome)) => {
                    matcher.complete(
                        rank as usize,
                        op,
                        Completion { at: AT, began: 0, outcome, was_awaited: true },
                    );
                }
                None => {}
            }
        }
        for paired in matcher.results() {
            match paired {
                Paired::Both(Message { send, receive }) => {
                    _ = pairs.insert((send.transfer.op, receive.transfer.op))
                }
                Paired::Alone(_, why) => assert_eq!(why, Unpaired::Withdrawn, "seed {seed}"),
            }
        }
        assert_eq!(pairs, library.pairs, "seed {seed}");
    }
}

#[test]
fn holds_only_so_many_ends_whatever_their_tags() {
    const LIMIT: OpId = 1 << 20;
    let local = (0..SIZE).map(|rank| ProcessId { job: 1, rank }).collect();
    let comm = Rc::new(Comm { context: 0, name: String::new(), rank: 1, local, remote: None });
    let mut matcher = Matcher::default();
    for op in 0..=LIMIT {
        let (peer, tag) = (Some(0), Some(u32::from(op < LIMIT / 2)));
        let send = Transfer { op, at: AT, comm: 0, peer, tag, pair: 0, chosen: None, data: Data::default() };
        matcher.send(1, comm.clone(), send);
    }
    let given_up = matcher.results().filter(|it| matches!(it, Paired::Alone(_, Unpaired::Untraceable)));
    assert_eq!(given_up.count(), LIMIT as usize + 1);
}
