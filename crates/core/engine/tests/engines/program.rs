//! A random program: each step is one call on one rank. What it sees is kept for the model.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use tutti_engine::{Arrival, Context, Engine, Envelope, Mode, OpId, Patience, Sending, Started, UserOpCall};
use tutti_transport::{Limits, Peer};

use crate::collectives::{self, Part};
use crate::memory::{BLANK, Memory, noise};
use crate::model::{self, Message, Receipt, Time, Wish};
use crate::network::{Network, Port, engines};

const CONTEXTS: u64 = 2;

struct Send {
    sending: Sending,
    to: usize,
    /// Its place among its receiver's messages.
    message: usize,
    memory: Memory,
    synchronous: bool,
    may_cancel: bool,
}

/// What a rank has in flight. A `usize` is a place among its receipts.
#[derive(Default)]
struct Rank {
    sends: Vec<Send>,
    receives: Vec<(OpId, usize, Memory)>,
    abandoned: Vec<(usize, Memory)>,
    arrivals: Vec<(Arrival, usize)>,
    unstarted: VecDeque<Part>,
    runs: Vec<(OpId, Part)>,
    user_op_calls: Vec<UserOpCall>,
    messages: Vec<Message>,
    receipts: Vec<Receipt>,
}

struct Program {
    rng: Rng,
    now: Time,
    network: Rc<RefCell<Network>>,
    engines: Vec<Engine<Port>>,
    ranks: Vec<Rank>,
    tags: u32,
    longest: usize,
    /// Memory that the engines may still read, and memory that they must never touch again.
    lent: Vec<Memory>,
    returned: Vec<Memory>,
}

pub fn run(seed: u64) {
    let mut program = Program::new(seed);
    for _ in 0..6 {
        // Each phase has its own mix of calls, so that either queue can grow deep.
        let weights: Vec<u32> = (0..10).map(|_| program.rng.choice([0, 1, 1, 3, 20]).unwrap()).collect();
        let calls: Vec<u32> =
            (0..).zip(weights).flat_map(|(call, weight)| vec![call; weight as usize]).collect();
        for _ in 0..program.rng.usize(..250) {
            let (rank, call) = (program.rng.usize(..program.ranks.len()), program.rng.choice(&calls));
            program.step(rank, call.copied().unwrap_or_default());
        }
        if program.rng.bool() {
            program.settle();
        }
    }
    program.complete();
    program.check();
}

impl Program {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let size = rng.choice([1, 2, 2, 2, 3, 3, 4, 5, 9]).unwrap();
        let longest = rng.choice([20, 300, 300, 300, 3000, 3000, 3000, 3000, 3000, 600_000]).unwrap();
        let fragment = if longest > 3000 { 4096 } else { rng.choice([64, 128, 1024]).unwrap() };
        let limits = Limits { eager: fragment * rng.usize(..6), fragment, long_fragment: 2 * fragment };
        let network = Network::new(size, rng.u64(..));
        {
            let network = &mut *network.borrow_mut();
            network.slots = rng.choice([1, 2, 5, 200]).unwrap();
            network.delays = rng.choice([0, 10, 60]).unwrap();
            network.copies = rng.choice([0, 60, 100]).unwrap();
            network.growth = rng.choice([0, 0, 10]).unwrap();
            network.refusals = rng.choice([0, 0, 30]).unwrap();
        }
        let engines =
            engines(&network, limits, rng.u32(..3), rng.choice([0, 500, 5000, usize::MAX]).unwrap());
        let mut ranks: Vec<_> = (0..size).map(|_| Rank::default()).collect();
        for tag in 0..rng.u32(..5) {
            let parts = collectives::random(&mut rng, size, Context(u64::MAX), tag);
            ranks.iter_mut().zip(parts).for_each(|(rank, part)| rank.unstarted.push_back(part));
        }
        let tags = rng.choice([1, 3, 30]).unwrap();
        Self { rng, now: 0, network, engines, ranks, tags, longest, lent: Vec::new(), returned: Vec::new() }
    }

    fn step(&mut self, rank: usize, call: u32) {
        self.now += 1;
        let wish = self.wish();
        match call {
            0 | 1 => _ = self.progress(rank),
            2 => self.send(Envelope { source: rank as u32, ..wish.like }, wish.like.source as usize),
            3 => self.receive(rank, wish, None),
            4 => _ = self.probe(rank, wish),
            5 => self.receive_arrival(rank),
            6 => self.cancel(rank),
            7 => self.abandon(rank),
            8 => self.start_collective(rank),
            _ => _ = self.call_user_op(rank),
        }
        self.reap(rank);
    }

    fn wish(&mut self) -> Wish {
        let Self { rng, .. } = self;
        let (context, source) = (Context(rng.u64(..CONTEXTS)), rng.u32(..self.ranks.len() as u32));
        let like = Envelope { context, source, tag: rng.u32(..self.tags) };
        Wish { like, any_source: rng.u32(..4) == 0, any_tag: rng.u32(..4) == 0 }
    }

    /// Mostly short, and often at the edge of a frame.
    fn length(&mut self) -> usize {
        let len = self.rng.usize(..=self.longest) >> self.rng.choice([0, 2, 4, 4, 6, 6, 8, 12]).unwrap();
        if self.rng.u32(..4) == 0 { len / 64 * 64 + self.rng.usize(..2) } else { len }
    }

    fn send(&mut self, envelope: Envelope, to: usize) {
        let len = self.length();
        let (data, rank, peer) = (noise(&mut self.rng, len), envelope.source as usize, Peer(to as u32));
        let mut memory = Memory::new(&data, 1, self.rng.u32(..4) == 0);
        let (engine, manner) = (&mut self.engines[rank], self.rng.u32(..5));
        let sending = match manner {
            0 => engine.send(peer, envelope, &memory.buffer(), Mode::Synchronous),
            1 => (engine.send_copy(peer, envelope, &memory.buffer()).unwrap(), memory.take()).0,
            _ => engine.send(peer, envelope, &memory.buffer(), Mode::Standard),
        };
        let message = self.ranks[to].messages.len();
        self.ranks[to].messages.push(Message {
            envelope,
            data,
            sent: self.now,
            cancelled: false,
            acknowledged: None,
        });
        self.ranks[rank].sends.push(Send {
            sending,
            to,
            message,
            memory,
            synchronous: manner == 0,
            may_cancel: true,
        });
    }

    fn open_receipt(&mut self, rank: usize, wish: Wish, probed: Option<usize>) -> usize {
        let receipts = &mut self.ranks[rank].receipts;
        receipts.push(Receipt {
            wish,
            posted: self.now,
            probed,
            outcome: None,
            starved: None,
            data: Vec::new(),
        });
        receipts.len() - 1
    }

    fn room(&mut self, probed: Option<usize>) -> Memory {
        let len = probed.filter(|_| self.rng.bool()).unwrap_or_else(|| self.length().max(self.length()));
        Memory::new(&vec![BLANK; len], 1, self.rng.u32(..4) == 0)
    }

    fn receive(&mut self, rank: usize, wish: Wish, probed: Option<usize>) {
        let (place, mut memory) = (self.open_receipt(rank, wish, probed), self.room(probed));
        let (engine, from, sink) = (&mut self.engines[rank], wish.source().map(Peer), memory.buffer().into());
        let hasty = from.filter(|_| self.rng.bool());
        let patience = if self.rng.bool() { Patience::Once } else { Patience::Spin };
        if let Some(outcome) =
            hasty.and_then(|from| engine.receive_now(from, wish.pattern(), &sink, patience))
        {
            let receipt = &mut self.ranks[rank].receipts[place];
            (receipt.outcome, receipt.data) = (Some(outcome), memory.take());
        } else {
            self.ranks[rank].receives.push((engine.receive(from, wish.pattern(), sink), place, memory));
        }
    }

    /// Probes in either way, and takes what it finds. Returns whether it found anything.
    fn probe(&mut self, rank: usize, wish: Wish) -> bool {
        let engine = &mut self.engines[rank];
        let Some((envelope, len)) = engine.probe(wish.pattern()).map(|it| (it.envelope(), it.size())) else {
            assert!(engine.take_arrival(wish.pattern()).is_none());
            return false;
        };
        if self.rng.bool() {
            self.receive(rank, Wish::exactly(envelope), Some(len));
        } else {
            let arrival = engine.take_arrival(wish.pattern()).unwrap();
            assert_eq!(arrival.envelope(), envelope);
            let place = self.open_receipt(rank, wish, Some(len));
            self.ranks[rank].arrivals.push((arrival, place));
        }
        true
    }

    fn receive_arrival(&mut self, rank: usize) {
        let Some((arrival, place)) = pick(&mut self.rng, &mut self.ranks[rank].arrivals) else { return };
        let mut memory = self.room(Some(arrival.size()));
        let receive = self.engines[rank].receive_arrival(arrival, memory.buffer().into());
        self.ranks[rank].receives.push((receive, place, memory));
    }

    fn cancel(&mut self, rank: usize) {
        let (engine, Rank { sends, receives, .. }) = (&mut self.engines[rank], &mut self.ranks[rank]);
        if self.rng.bool() {
            self.rng.choice(receives).inspect(|(receive, ..)| engine.cancel_receive(*receive));
        } else if let Some(send) = self.rng.choice(sends)
            && std::mem::take(&mut send.may_cancel)
        {
            engine.cancel_send(&mut send.sending);
        }
    }

    /// Abandons only what the model can do without the outcome of.
    fn abandon(&mut self, rank: usize) {
        let (engine, rank) = (&mut self.engines[rank], &mut self.ranks[rank]);
        if let Some(send) = rank.sends.pop_if(|send| send.may_cancel) {
            send.sending.op.inspect(|&op| engine.abandon(op));
            self.lent.push(send.memory);
        }
        let is_exact = |wish: Wish| !wish.any_source && !wish.any_tag;
        if let Some((op, place, memory)) = rank.receives.pop_if(|it| is_exact(rank.receipts[it.1].wish)) {
            engine.abandon(op);
            rank.abandoned.push((place, memory));
        }
    }

    fn start_collective(&mut self, rank: usize) {
        let Some(mut part) = self.ranks[rank].unstarted.pop_front() else { return };
        match self.engines[rank]
            .start(&part.schedule, if self.rng.bool() { Patience::Spin } else { Patience::Once })
        {
            Started::Done(result) => result.map(|()| part.check()).unwrap(),
            Started::Pending(op) => self.ranks[rank].runs.push((op, part)),
        }
    }

    /// Other calls come between taking the call of a user's operation and finishing it, as they do from other threads.
    fn progress(&mut self, rank: usize) -> bool {
        let moved = self.engines[rank].progress();
        self.ranks[rank].user_op_calls.extend(std::iter::from_fn(|| self.engines[rank].take_user_op_call()));
        moved
    }

    fn call_user_op(&mut self, rank: usize) -> bool {
        let Some(call) = pick(&mut self.rng, &mut self.ranks[rank].user_op_calls) else { return false };
        call.perform();
        self.engines[rank].finish_user_op_call(call);
        true
    }

    /// Finishes what is complete, and at once reuses its memory. A complete send may linger, to be cancelled.
    fn reap(&mut self, me: usize) {
        let (engine, rank) = (&mut self.engines[me], &mut self.ranks[me]);
        for (op, mut part) in rank.runs.extract_if(.., |(op, _)| engine.is_done(*op)).collect::<Vec<_>>() {
            assert!(engine.finish(op).unwrap().error.is_none());
            part.check();
        }
        for (op, place, mut memory) in
            rank.receives.extract_if(.., |it| engine.is_done(it.0)).collect::<Vec<_>>()
        {
            let receipt = &mut rank.receipts[place];
            (receipt.outcome, receipt.data) = (engine.finish(op), memory.take());
            self.returned.push(memory);
        }
        let is_over =
            |send: &mut Send| send.sending.op.is_none_or(|op| engine.is_done(op)) && self.rng.bool();
        for mut send in rank.sends.extract_if(.., is_over).collect::<Vec<_>>() {
            let outcome = send.sending.op.and_then(|op| engine.finish(op)).unwrap_or_default();
            assert!(outcome.error.is_none() && !(outcome.cancelled && send.may_cancel));
            let message = &mut self.ranks[send.to].messages[send.message];
            (message.cancelled, message.acknowledged) =
                (outcome.cancelled, send.synchronous.then_some(self.now));
            send.memory.take();
            self.returned.push(send.memory);
        }
    }

    /// Delivers every frame. A receive that is incomplete after that has no message to match.
    fn settle(&mut self) {
        self.now += 1;
        let delays = std::mem::take(&mut self.network.borrow_mut().delays);
        let everyone = 0..self.ranks.len();
        while everyone
            .clone()
            .fold(false, |moved, rank| self.progress(rank) | self.call_user_op(rank) | moved)
        {}
        assert!(self.network.borrow().is_empty());
        self.network.borrow_mut().delays = delays;
        for me in everyone {
            assert!(self.engines[me].is_flushed());
            self.reap(me);
            let Rank { receives, receipts, .. } = &mut self.ranks[me];
            receives.iter().for_each(|&(_, place, _)| receipts[place].starved = Some(self.now));
        }
    }

    /// Ends every operation: idle receives are cancelled, abandoned ones are fed, and all messages received.
    fn complete(&mut self) {
        self.settle();
        for me in 0..self.ranks.len() {
            self.ranks[me]
                .receives
                .iter()
                .for_each(|&(receive, ..)| self.engines[me].cancel_receive(receive));
            self.reap(me);
            assert!(self.ranks[me].receives.is_empty(), "an unmatched receive could not be cancelled");
            while !self.ranks[me].unstarted.is_empty() {
                self.start_collective(me);
            }
            for index in 0..self.ranks[me].abandoned.len() {
                self.now += 1;
                self.send(self.ranks[me].receipts[self.ranks[me].abandoned[index].0].wish.like, me);
            }
        }
        self.settle();
        for me in 0..self.ranks.len() {
            // Random wishes first, so that the queue is also emptied out of order.
            for _ in 0..100 {
                self.step(me, 4);
            }
            for context in (0..CONTEXTS).map(Context) {
                let like = Envelope { context, source: 0, tag: 0 };
                while self.probe(me, Wish { like, any_source: true, any_tag: true }) {}
            }
            while !self.ranks[me].arrivals.is_empty() {
                self.receive_arrival(me);
            }
        }
        for _ in 0..40 {
            self.settle();
        }
    }

    fn check(mut self) {
        for (rank, engine) in self.ranks.iter_mut().zip(&self.engines) {
            assert_eq!(
                (rank.sends.len(), rank.receives.len(), rank.runs.len()),
                (0, 0, 0),
                "operations hang"
            );
            assert!(engine.is_empty(), "an engine has kept something");
            assert!(self.network.borrow().publications.is_empty(), "a slot was never released");
            for (place, memory) in &mut rank.abandoned {
                rank.receipts[*place].data = memory.take();
            }
            model::check(&rank.messages, &rank.receipts);
        }
        assert!(self.returned.iter().all(Memory::is_blank), "memory was written after its operation ended");
    }
}

fn pick<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(rng.usize(..items.len())))
}
