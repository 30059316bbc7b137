//! Random collectives, each with what every rank must end up with.

use std::rc::Rc;

use fastrand::Rng;
use tutti_coll::{Collective, Levels, Reduction, Root, Shape};
use tutti_datatype::Operation;
use tutti_engine::{Combiner, Context, Flow, RankMap, Reducer, Schedule, Team};

use crate::memory::{BLANK, Memory, noise};

/// One rank's part in a collective.
pub struct Part {
    pub schedule: Schedule,
    send: Memory,
    receive: Memory,
    expected: Vec<u8>,
}

impl Part {
    pub fn check(&mut self) {
        self.send.take();
        assert!(self.receive.take() == self.expected, "wrong result of {:?}", self.schedule.plan);
    }

    /// Takes its buffers back after a failure.
    pub fn discard(&mut self) {
        self.send.take();
        self.receive.take();
    }

    pub fn is_blank(&self) -> bool {
        self.send.is_blank() && self.receive.is_blank()
    }
}

/// Composes two maps `x -> ax + b` of 16-bit numbers, which is associative but does not commute.
fn compose(left: u32, right: u32) -> u32 {
    let (a, b, c, d) = (left >> 16 | 1, left & 0xffff, right >> 16 | 1, right & 0xffff);
    (a * c) << 16 | (b * c + d) & 0xffff
}

fn fold(inputs: &[Vec<u8>], combine: fn(u32, u32) -> u32) -> Vec<u8> {
    let word = |bytes: &[u8]| u32::from_ne_bytes(bytes.try_into().unwrap());
    inputs[1..].iter().fold(inputs[0].clone(), |left, right| {
        let pairs = left.chunks(4).zip(right.chunks(4));
        pairs.flat_map(|(left, right)| combine(word(left), word(right)).to_ne_bytes()).collect()
    })
}

fn user_operation(stride: usize) -> Combiner {
    Combiner::User(Rc::new(move |input, inout, count| {
        for offset in (0..count).map(|index| index * stride) {
            // SAFETY: the engine passes `count` elements on both sides.
            unsafe {
                let (left, right) = (input.add(offset).cast::<u32>(), inout.add(offset).cast::<u32>());
                right.write_unaligned(compose(left.read_unaligned(), right.read_unaligned()));
            }
        }
    }))
}

/// Every rank's part in one collective.
pub fn random(rng: &mut Rng, size: u32, context: Context, tag: u32) -> Vec<Part> {
    let (kind, user, oversubscribed, root) = (rng.u32(..8), rng.bool(), rng.bool(), rng.u32(..size));
    let longest = rng.choice([3, 3, 40, 40, 400, 2000, 2000, 24_000]).unwrap();
    let (len, ranks) = (4 * rng.usize(..=longest), size as usize);
    let (reduces, in_place) = (kind < 4, kind < 2 && rng.bool());
    let input_len = if matches!(kind, 3 | 4) { len * ranks } else { len };
    let inputs: Vec<_> = (0..size).map(|_| noise(rng, input_len)).collect();
    let combine = if user { compose } else { u32::wrapping_add };
    let (total, exact, has_slots) = (fold(&inputs, combine), rng.bool(), rng.bool());

    let part = |rank: u32| {
        let reduction = Reduction { unit: 4, commutative: !user, exact, fusable: !user && rng.bool() };
        let (me, is_root, rooted) = (rank as usize, rank == root, Root::Rank(root));
        let block = |data: &Vec<u8>| data[me * len..][..len].to_vec();
        let (collective, expected) = match kind {
            0 => (Collective::Allreduce { len, reduction, in_place }, total.clone()),
            1 => (Collective::Scan { len, reduction, in_place }, fold(&inputs[..=me], combine)),
            2 => (
                Collective::Reduce { root: rooted, len, reduction, in_place },
                if is_root { total.clone() } else { Vec::new() },
            ),
            3 => (Collective::ReduceScatterBlock { receive: len, reduction, in_place }, block(&total)),
            4 => (
                Collective::Alltoall { send: len, receive: len, in_place },
                inputs.iter().flat_map(block).collect(),
            ),
            5 => (Collective::Allgather { send: len, receive: len, in_place }, inputs.concat()),
            6 => (Collective::Bcast { root: rooted, len }, inputs[root as usize].clone()),
            _ => (Collective::Barrier, Vec::new()),
        };
        let before =
            if in_place || kind == 6 && is_root { &inputs[me] } else { &vec![BLANK; expected.len()] };
        let scattered = (user || !reduces) && rng.bool();
        let (mut send, mut receive) =
            (Memory::new(&inputs[me], 4, scattered), Memory::new(before, 4, scattered));
        let reducer = reduces.then(|| {
            let sum = |map| Combiner::Kernel(Operation::Sum.kernel(map).unwrap());
            let combiner = if user { user_operation(send.stride) } else { sum(&send.map) };
            Reducer { combiner, map: send.map.clone(), send: send.base(), receive: receive.base() }
        });
        let everyone = RankMap::Range { first: 0, stride: 1, len: size };
        let schedule = Schedule {
            exact: false,
            flow: rng
                .choice([
                    Flow::Even,
                    Flow::OneToMany,
                    Flow::ManyToOne { is_wide: false },
                    Flow::ManyToOne { is_wide: true },
                ])
                .unwrap(),
            plan: Rc::new(tutti_coll::plan(
                &Shape {
                    rank,
                    size,
                    remote_size: None,
                    oversubscribed,
                    hosts: None,
                    slots: has_slots.then(Levels::default),
                },
                &collective,
            )),
            team: Rc::new(Team { rank, local: (everyone, context), remote: None }),
            tag,
            stamp: Schedule::stamp(0, tag.into()).into(),
            send: [send.buffer()].into(),
            receive: [receive.buffer()].into(),
            reducer,
        };
        Part { schedule, send, receive, expected }
    };
    (0..size).map(part).collect()
}
