//! Ranks that open a shard at any time, or never, while messages and collectives are under way on two networks that overtake each other.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use tutti_engine::{Combiner, Context, Engine, Envelope, Mode, OpId, Outcome, Patience, Pattern, Reducer};
use tutti_transport::{Limits, Peer};

use crate::collectives::{self, Part};
use crate::memory::{BLANK, Memory, noise};
use crate::network::{Network, Port, ports};

const LIMITS: Limits = Limits { eager: 256, fragment: 64, long_fragment: 64 };
const SHARD: u8 = 3;
const CONTEXT: Context = Context(1).in_shard(SHARD);
const RANKS: u32 = 3;
/// From each rank to each.
const MESSAGES: u32 = 12;
const LONGEST: usize = 600;
const COLLECTIVES: u32 = 10;

/// An operation, and whether it is the shard's.
type Started = (OpId, bool);

struct Rank {
    number: u32,
    main: Engine<Port>,
    shard: Engine<Port>,
    can_open: bool,
    is_open: bool,
    /// The data of its messages to each rank. Each has its place in the list as its tag.
    sent: [Vec<Vec<u8>>; RANKS as usize],
    sends: Vec<(Option<Started>, Memory)>,
    receives: Vec<(Started, Memory)>,
    unstarted: VecDeque<Part>,
    running: Vec<(Started, Part)>,
    runs_in_shard: usize,
}

impl Rank {
    fn engine(&mut self, is_shard: bool) -> &mut Engine<Port> {
        if is_shard { &mut self.shard } else { &mut self.main }
    }

    fn open(&mut self) {
        if self.can_open && !std::mem::replace(&mut self.is_open, true) {
            self.main.open_shard(SHARD, &mut self.shard, vec![self.number as u8]);
        }
    }

    fn pass_notices(&mut self) {
        while let Some(notice) = self.main.take_notice() {
            self.open();
            if self.is_open {
                self.main.notify(&mut self.shard, notice, |_, peer, address| address == [peer.0 as u8]);
            }
        }
    }

    fn send(&mut self, to: u32, rng: &mut Rng) {
        let (len, tag) = (rng.usize(..=LONGEST), self.sent[to as usize].len() as u32);
        let data = noise(rng, len);
        let mut memory = Memory::new(&data, 1, rng.bool());
        let is_shard = self.is_open && self.main.switch(&mut self.shard, Peer(to));
        let envelope = Envelope { context: CONTEXT, source: self.number, tag };
        let mode = if rng.bool() { Mode::Standard } else { Mode::Synchronous };
        let op = self.engine(is_shard).send(Peer(to), envelope, &memory.buffer(), mode).op;
        self.sends.push((op.map(|op| (op, is_shard)), memory));
        self.sent[to as usize].push(data);
    }

    /// As a thread does, it leaves the main engine alone unless that has leftovers.
    fn receive(&mut self, rng: &mut Rng) {
        let pattern = Pattern::new(CONTEXT, None, None);
        let mut memory = Memory::new(&[BLANK; LONGEST], 1, rng.bool());
        if self.shard.has_leftovers() {
            self.pass_notices();
        }
        let is_shard = self.is_open && !self.main.has_leftover(&mut self.shard, pattern);
        let op = self.engine(is_shard).receive(None, pattern, memory.buffer().into());
        self.receives.push(((op, is_shard), memory));
    }

    /// Collectives with one tag follow each other, as blocking ones do.
    fn start_collective(&mut self, rng: &mut Rng) {
        let is_free =
            |next: &mut Part| self.running.iter().all(|(_, it)| it.schedule.tag != next.schedule.tag);
        let Some(mut part) = self.unstarted.pop_front_if(is_free) else { return };
        let (team, plan) = (&*part.schedule.team, &*part.schedule.plan);
        let is_users = matches!(part.schedule.reducer, Some(Reducer { combiner: Combiner::User(_), .. }));
        let is_shard = self.is_open && !is_users && rng.u32(..4) > 0 && self.shard.can_run(team, plan);
        if self.is_open && !is_shard {
            self.pass_notices();
            self.main.switch_all(&mut self.shard, team.partners(plan));
        }
        self.runs_in_shard += usize::from(is_shard);
        match self.engine(is_shard).start(&part.schedule, Patience::Once) {
            tutti_engine::Started::Done(result) => (result.unwrap(), part.check()).1,
            tutti_engine::Started::Pending(op) => self.running.push(((op, is_shard), part)),
        }
    }

    fn finish_collectives(&mut self) {
        while let Some(call) = self.main.take_user_op_call() {
            call.perform();
            self.main.finish_user_op_call(call);
        }
        for (started @ (op, is_shard), mut part) in std::mem::take(&mut self.running) {
            if self.engine(is_shard).is_done(op) {
                self.finish(started);
                part.check();
            } else {
                self.running.push((started, part));
            }
        }
    }

    fn step(&mut self, rng: &mut Rng) {
        let to = rng.u32(..RANKS);
        match rng.u32(..240) {
            0 => self.open(),
            1..10 if self.sent[to as usize].len() < MESSAGES as usize => self.send(to, rng),
            10..20 if self.receives.len() < (RANKS * MESSAGES) as usize => self.receive(rng),
            20..60 => self.pass_notices(),
            60..80 => _ = self.main.finish_moved(&mut self.shard),
            80..140 if self.is_open => _ = self.shard.progress(),
            200..205 => self.start_collective(rng),
            205..220 => self.finish_collectives(),
            220..240 if self.is_open => _ = self.main.poll_with(&mut self.shard),
            _ => _ = self.main.progress(),
        }
    }

    fn is_done(&self) -> bool {
        let is_done = |&(op, is_shard): &Started| if is_shard { &self.shard } else { &self.main }.is_done(op);
        self.sends.len() + self.receives.len() == (2 * RANKS * MESSAGES) as usize
            && self.unstarted.len() + self.running.len() == 0
            && self.sends.iter().flat_map(|it| &it.0).chain(self.receives.iter().map(|it| &it.0)).all(is_done)
    }

    fn finish(&mut self, (op, is_shard): Started) -> Outcome {
        self.engine(is_shard).finish(op).filter(|outcome| outcome.error.is_none()).expect("it has succeeded")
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
    let [mains, shards] = [0, 1].map(|own| {
        let both = ports(&networks[own], LIMITS, 0).into_iter().zip(ports(&networks[1 - own], LIMITS, 0));
        Vec::from_iter(both.map(|(mut port, other)| {
            port.other = Some(Box::new(other));
            Engine::new(port, buffer_limit)
        }))
    });
    let rank = |((main, shard), number)| {
        let (is_open, sent, sends, receives, unstarted, running, runs_in_shard) = Default::default();
        let can_open = rng.u32(..8) > 0;
        Rank {
            number,
            main,
            shard,
            can_open,
            is_open,
            sent,
            sends,
            receives,
            unstarted,
            running,
            runs_in_shard,
        }
    };
    let mut ranks: Vec<Rank> = mains.into_iter().zip(shards).zip(0..).map(rank).collect();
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
    let sends = ranks.iter().flat_map(|rank| &rank.sends).filter(|(send, _)| matches!(send, Some((_, true))));
    [sends.count(), ranks.iter().map(|rank| rank.runs_in_shard).sum()]
}
