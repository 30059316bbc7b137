//! Ranks that open a shard at any time, or never, while messages and collectives are under way on two networks that overtake each other.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use tutti_engine::{Context, Envelope, Outcome, Pattern};
use tutti_transport::{Limits, Peer};

use crate::collectives::{self, Part};
use crate::memory::{BLANK, Memory, noise};
use crate::network::Network;
use crate::process::{Op, Process, SHARD};

const LIMITS: Limits = Limits { eager: 256, fragment: 64, long_fragment: 64 };
const CONTEXT: Context = Context(1).in_shard(SHARD);
const RANKS: u32 = 3;
/// From each rank to each.
const MESSAGES: u32 = 12;
const LONGEST: usize = 600;
const COLLECTIVES: u32 = 10;

struct Rank {
    number: u32,
    process: Process,
    /// The data of its messages to each rank. Each has its place in the list as its tag.
    sent: [Vec<Vec<u8>>; RANKS as usize],
    sends: Vec<(Option<Op>, Memory)>,
    receives: Vec<(Op, Memory)>,
    unstarted: VecDeque<Part>,
    running: Vec<(Op, Part)>,
}

impl Rank {
    fn send(&mut self, to: u32, rng: &mut Rng) {
        let (len, tag) = (rng.usize(..=LONGEST), self.sent[to as usize].len() as u32);
        let data = noise(rng, len);
        let mut memory = Memory::new(&data, 1, rng.bool());
        let envelope = Envelope { context: CONTEXT, source: self.number, tag };
        self.sends.push((self.process.send(Peer(to), envelope, &memory.buffer(), rng), memory));
        self.sent[to as usize].push(data);
    }

    fn receive(&mut self, rng: &mut Rng) {
        let mut memory = Memory::new(&[BLANK; LONGEST], 1, rng.bool());
        self.receives
            .push((self.process.receive(None, Pattern::new(CONTEXT, None, None), memory.buffer()), memory));
    }

    /// Collectives with one tag follow each other, as blocking ones do.
    fn start_collective(&mut self, rng: &mut Rng) {
        let is_free =
            |next: &mut Part| self.running.iter().all(|(_, it)| it.schedule.tag != next.schedule.tag);
        let Some(mut part) = self.unstarted.pop_front_if(is_free) else { return };
        match self.process.start(&part.schedule, rng) {
            Ok(op) => self.running.push((op, part)),
            Err(result) => (result.unwrap(), part.check()).1,
        }
    }

    fn finish_collectives(&mut self) {
        self.process.call_user_ops();
        for (op, mut part) in std::mem::take(&mut self.running) {
            if self.process.is_done(op) {
                self.finish(op);
                part.check();
            } else {
                self.running.push((op, part));
            }
        }
    }

    fn step(&mut self, rng: &mut Rng) {
        let to = rng.u32(..RANKS);
        match rng.u32(..240) {
            0 => self.process.open(),
            1..10 if self.sent[to as usize].len() < MESSAGES as usize => self.send(to, rng),
            10..20 if self.receives.len() < (RANKS * MESSAGES) as usize => self.receive(rng),
            20..25 => self.start_collective(rng),
            25..40 => self.finish_collectives(),
            _ => self.process.progress(rng),
        }
    }

    fn is_done(&self) -> bool {
        let mut ops = self.sends.iter().flat_map(|it| it.0).chain(self.receives.iter().map(|it| it.0));
        self.sends.len() + self.receives.len() == (2 * RANKS * MESSAGES) as usize
            && self.unstarted.len() + self.running.len() == 0
            && ops.all(|op| self.process.is_done(op))
    }

    fn finish(&mut self, op: Op) -> Outcome {
        self.process.finish(op).filter(|outcome| outcome.error.is_none()).expect("it has succeeded")
    }
}

fn network(seed: u64, rng: &mut Rng) -> Rc<RefCell<Network>> {
    let network = Network::new(RANKS, seed);
    let mut settings = network.borrow_mut();
    (settings.slots, settings.delays, settings.copies) = (rng.usize(1..8), rng.u32(..90), rng.u32(..=100));
    settings.refusals = rng.choice([0, 30, 100]).unwrap();
    drop(settings);
    network
}

/// Gives the numbers of messages that went through shards, and of plans that ran there.
pub fn run(seed: u64) -> [usize; 2] {
    let mut rng = Rng::with_seed(seed);
    let buffer_limit = if rng.bool() { 1000 } else { usize::MAX };
    let networks = [(); 2].map(|()| network(seed, &mut rng));
    let rank = |(process, number)| {
        let (sent, sends, receives, unstarted, running) = Default::default();
        let process = Process { can_open: rng.u32(..8) > 0, ..process };
        Rank { number, process, sent, sends, receives, unstarted, running }
    };
    let mut ranks: Vec<Rank> =
        Process::all(&networks, LIMITS, 0, buffer_limit).into_iter().zip(0..).map(rank).collect();
    let mut tag = 0;
    for call in 0..COLLECTIVES {
        tag += u32::from(rng.bool());
        let parts = collectives::random(&mut rng, RANKS, Context(2).in_shard(SHARD), call);
        for (rank, mut part) in ranks.iter_mut().zip(parts) {
            part.schedule.tag = tag;
            rank.unstarted.push_back(part);
        }
    }
    let mut steps = 0..20_000_000;
    while !ranks.iter().all(Rank::is_done) {
        steps.next().expect("the ranks hang");
        ranks[rng.usize(..RANKS as usize)].step(&mut rng);
    }
    for to in 0..RANKS as usize {
        let mut next_tags = [0; RANKS as usize];
        for (started, mut memory) in std::mem::take(&mut ranks[to].receives) {
            let Outcome { source, tag, len, .. } = ranks[to].finish(started);
            assert_eq!(tag, next_tags[source as usize], "a message has overtaken another");
            assert_eq!(memory.take()[..len], ranks[source as usize].sent[to][tag as usize]);
            next_tags[source as usize] += 1;
        }
    }
    assert!(networks.iter().all(|it| it.borrow().publications.is_empty()), "a publication is not released");
    let sends =
        ranks.iter().flat_map(|rank| &rank.sends).filter(|(send, _)| send.is_some_and(|it| it.is_in_shard));
    [sends.count(), ranks.iter().map(|rank| rank.process.runs_in_shard).sum()]
}
