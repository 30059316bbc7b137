//! A rank's main engine and one shard, which it opens at any time or never. Each has a network, and the two overtake each other.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use tutti_datatype::Buffer;
use tutti_engine::{
    Combiner, Engine, Envelope, Mode, OpId, Outcome, Patience, Pattern, Reducer, Schedule, Started,
};
use tutti_error::Result;
use tutti_transport::{Limits, Peer};

use crate::network::{Network, Port, ports};

pub const SHARD: u8 = 3;

pub type Networks = [Rc<RefCell<Network>>; 2];

/// An operation of either engine.
#[derive(Clone, Copy)]
pub struct Op {
    id: OpId,
    pub is_in_shard: bool,
}

pub struct Process {
    pub number: u8,
    pub main: Engine<Port>,
    pub shard: Engine<Port>,
    pub can_open: bool,
    pub is_open: bool,
    pub runs_in_shard: usize,
}

impl Process {
    /// One for each rank of the networks.
    pub fn all(networks: &Networks, limits: Limits, spins: u32, buffer_limit: usize) -> Vec<Self> {
        let [mains, shards] = [0, 1].map(|own| {
            let [ours, others] = [own, 1 - own].map(|it| ports(&networks[it], limits, spins));
            ours.into_iter().zip(others).map(|(mut port, other)| {
                port.other = Some(Box::new(other));
                Engine::new(port, buffer_limit)
            })
        });
        let process = |((main, shard), number)| Self {
            number,
            main,
            shard,
            can_open: true,
            is_open: false,
            runs_in_shard: 0,
        };
        mains.zip(shards).zip(0..).map(process).collect()
    }

    fn engine(&mut self, is_shard: bool) -> &mut Engine<Port> {
        if is_shard { &mut self.shard } else { &mut self.main }
    }

    pub fn open(&mut self) {
        if self.can_open && !std::mem::replace(&mut self.is_open, true) {
            self.main.open_shard(SHARD, &mut self.shard, vec![self.number]);
        }
    }

    pub fn pass_notices(&mut self) {
        while self.pass_notice() {}
    }

    /// Another thread may use the shard between two. Returns whether there was one.
    fn pass_notice(&mut self) -> bool {
        let Some(notice) = self.main.take_notice() else { return false };
        self.open();
        if self.is_open {
            self.main.notify(&mut self.shard, notice, |_, peer, address| address == [peer.0 as u8]);
        }
        true
    }

    /// Does one of the things that a wait does.
    pub fn progress(&mut self, rng: &mut Rng) {
        match rng.u32(..10) {
            0 => self.pass_notices(),
            1 => _ = self.pass_notice(),
            2 => _ = self.main.finish_moved(&mut self.shard),
            3..6 if self.is_open => _ = self.shard.progress(),
            6 if self.is_open => _ = self.main.poll_with(&mut self.shard),
            _ => _ = self.main.progress(),
        }
    }

    pub fn call_user_ops(&mut self) {
        while let Some(call) = self.main.take_user_op_call() {
            call.perform();
            self.main.finish_user_op_call(call);
        }
    }

    pub fn send(&mut self, to: Peer, envelope: Envelope, data: &Buffer, rng: &mut Rng) -> Option<Op> {
        let is_in_shard = self.is_open && self.main.switch(&mut self.shard, to);
        let mode = if rng.bool() { Mode::Standard } else { Mode::Synchronous };
        self.engine(is_in_shard).send(to, envelope, data, mode).op.map(|id| Op { id, is_in_shard })
    }

    /// As a thread does, it leaves the main engine alone unless that has leftovers.
    pub fn receive(&mut self, from: Option<Peer>, pattern: Pattern, room: Buffer) -> Op {
        if self.shard.has_leftovers() {
            self.pass_notices();
        }
        let is_in_shard = self.is_open && !self.main.has_leftover(&mut self.shard, pattern);
        Op { id: self.engine(is_in_shard).receive(from, pattern, room.into()), is_in_shard }
    }

    /// Starts a collective. Gives its result instead, if it has ended at once.
    pub fn start(&mut self, schedule: &Schedule, rng: &mut Rng) -> std::result::Result<Op, Result> {
        let (team, plan) = (&*schedule.team, &*schedule.plan);
        let is_users = matches!(schedule.reducer, Some(Reducer { combiner: Combiner::User(_), .. }));
        let is_in_shard = self.is_open && !is_users && rng.u32(..4) > 0 && self.shard.can_run(team, plan);
        if self.is_open && !is_in_shard {
            self.pass_notices();
            self.main.switch_all(&mut self.shard, team.partners(plan));
        }
        self.runs_in_shard += usize::from(is_in_shard);
        match self.engine(is_in_shard).start(schedule, Patience::Once) {
            Started::Done(result) => Err(result),
            Started::Pending(id) => Ok(Op { id, is_in_shard }),
        }
    }

    pub fn is_done(&self, op: Op) -> bool {
        if op.is_in_shard { &self.shard } else { &self.main }.is_done(op.id)
    }

    pub fn finish(&mut self, op: Op) -> Option<Outcome> {
        self.engine(op.is_in_shard).finish(op.id)
    }
}
