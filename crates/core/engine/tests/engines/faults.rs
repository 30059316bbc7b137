//! Ranks that communicate, agree and shrink in rounds, while some die and some revoke, against ULFM's specification.
//!
//! Each rank hears of the deaths at its own time and in its own order, and the last frames of a dead rank may be lost. In half of
//! the jobs with traffic, shards open meanwhile.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use fastrand::Rng;
use tutti_engine::{AgreementId, Ballot, Context, Envelope, Membership, Pattern, RankMap, Subcontext, Team};
use tutti_error::{Class, Error};
use tutti_transport::{Limits, Peer};

use crate::collectives::{self, Part};
use crate::memory::{BLANK, Memory, noise};
use crate::network::Network;
use crate::process::{Networks, Op, Process, SHARD};

const LIMITS: Limits = Limits { eager: 512, fragment: 256, long_fragment: 4096 };
const ROUNDS: usize = 3;

/// One communicator: the survivors of the last one's agreement.
struct Round {
    members: Vec<Peer>,
    /// Each member's collectives, until it takes them.
    parts: Vec<VecDeque<Part>>,
    /// Whether its members wait for a revocation, in a receive that nothing matches.
    awaits_revocation: bool,
    is_revoked: bool,
    /// The ballots of those that have begun its agreement, each with the deaths that its rank knew of.
    ballots: Vec<Option<Ballot>>,
    decision: Option<Ballot>,
}

fn context(round: usize) -> Context {
    Context(7).derive(round as u64)
}

/// What the rank `from` sends to every other in a round.
fn message(seed: u64, round: usize, from: u32, tag: u32) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed ^ u64::from(from << 16 | tag << 8) ^ (round as u64) << 32);
    let len = rng.choice([4, 400, 9000]).unwrap();
    noise(&mut rng, len)
}

enum Stage {
    Entering,
    Communicating,
    Agreeing(AgreementId),
    Exiting,
    Gone,
}

struct Rank {
    process: Process,
    round: usize,
    stage: Stage,
    membership: Option<Rc<Membership>>,
    /// Each with what a receive must get.
    transfers: Vec<(Op, Memory, Option<Vec<u8>>)>,
    unstarted: VecDeque<Part>,
    running: Vec<(Op, Part)>,
}

struct Job {
    seed: u64,
    rng: Rng,
    has_traffic: bool,
    networks: Networks,
    ranks: Vec<Rank>,
    rounds: Vec<Round>,
    /// What the ranks have got back, and blanked. Nobody may write there again.
    returned: Vec<Memory>,
    returned_parts: Vec<Part>,
}

impl Job {
    fn new(seed: u64, has_traffic: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let size = rng.u32(2..=if has_traffic { 6 } else { 5 });
        let networks = [(); 2].map(|()| {
            let network = Network::new(size, seed);
            let mut settings = network.borrow_mut();
            (settings.slots, settings.delays) =
                (rng.choice([1, 3, 200]).unwrap(), rng.choice([0, 20, 60]).unwrap());
            (settings.copies, settings.refusals) =
                (rng.choice([0, 60, 100]).unwrap(), rng.choice([0, 30]).unwrap());
            settings.is_fault_tolerant = true;
            drop(settings);
            network
        });
        let (buffer_limit, can_open) = (rng.choice([500, usize::MAX]).unwrap(), has_traffic && rng.bool());
        let rank = |process| {
            let (round, membership, transfers, unstarted, running) = Default::default();
            let process = Process { can_open, ..process };
            Rank { process, round, stage: Stage::Entering, membership, transfers, unstarted, running }
        };
        let ranks =
            Process::all(&networks, LIMITS, rng.u32(..2), buffer_limit).into_iter().map(rank).collect();
        let (rounds, returned, returned_parts) = Default::default();
        let mut job = Self { seed, rng, has_traffic, networks, ranks, rounds, returned, returned_parts };
        job.add_round((0..size).map(Peer).collect());
        job
    }

    fn add_round(&mut self, members: Vec<Peer>) {
        let (number, size) = (self.rounds.len(), members.len() as u32);
        let collective = context(number).sub(Subcontext::LocalCollective).in_shard(SHARD);
        let mut parts = Vec::from_iter(members.iter().map(|_| VecDeque::new()));
        for call in 0..3 * u32::from(self.has_traffic) {
            let all = collectives::random(&mut self.rng, size, collective, 10 * number as u32 + call);
            for (rank, mut part) in (0..size).zip(all) {
                let local = (RankMap::List(members.as_slice().into()), collective);
                part.schedule.team = Rc::new(Team { rank, local, remote: None });
                parts[rank as usize].push_back(part);
            }
        }
        let (ballots, awaits_revocation) = (vec![None; members.len()], self.rng.u32(..4) == 0);
        self.rounds.push(Round {
            members,
            parts,
            awaits_revocation,
            is_revoked: false,
            ballots,
            decision: None,
        });
    }

    fn is_dead(&self, peer: Peer) -> bool {
        self.networks[0].borrow().ended.contains(&peer)
    }

    fn kill(&mut self, victim: usize) {
        if !matches!(std::mem::replace(&mut self.ranks[victim].stage, Stage::Gone), Stage::Gone) {
            self.networks.iter().for_each(|network| network.borrow_mut().kill(Peer(victim as u32)));
        }
    }

    /// Takes one step of a random rank. Returns `false` once all have gone.
    fn step(&mut self) -> bool {
        let alive = (0..self.ranks.len()).filter(|&rank| !matches!(self.ranks[rank].stage, Stage::Gone));
        let Some(me) = self.rng.choice(Vec::from_iter(alive)) else { return false };
        let rank = &mut self.ranks[me];
        match (self.rng.u32(..100), &rank.stage) {
            (0, _) => rank.process.open(),
            (1..10, _) => _ = rank.process.main.notice_ends(),
            (10..20, _) if rank.process.is_open => _ = rank.process.shard.notice_ends(),
            (10..70, _) if rank.process.can_open => rank.process.progress(&mut self.rng),
            (10..70, _) => _ = rank.process.main.progress(),
            (_, Stage::Entering) => self.enter(me),
            (_, Stage::Communicating) => self.communicate(me),
            (_, &Stage::Agreeing(id)) => {
                if let Some(decision) = rank.process.main.take_decision(id) {
                    self.decide(me, decision);
                }
            }
            (_, _) => {
                if rank.process.main.is_flushed() && rank.process.shard.is_flushed() {
                    rank.stage = Stage::Gone;
                    self.networks.iter().for_each(|network| network.borrow_mut().left.push(Peer(me as u32)));
                }
            }
        }
        true
    }

    fn place_of(&self, me: usize) -> u32 {
        self.rounds[self.ranks[me].round].members.iter().position(|it| it.0 == me as u32).unwrap() as u32
    }

    fn enter(&mut self, me: usize) {
        let (place, rank) = (self.place_of(me), &mut self.ranks[me]);
        let (round, context) = (&mut self.rounds[rank.round], context(rank.round));
        rank.membership =
            Some(rank.process.main.watch(context, vec![RankMap::List(round.members.as_slice().into())]));
        (rank.stage, rank.unstarted) =
            (Stage::Communicating, std::mem::take(&mut round.parts[place as usize]));
        let context = context.in_shard(SHARD);
        if round.awaits_revocation {
            let mut room = Memory::new(&[BLANK], 1, false);
            let pattern = Pattern::new(context, Some(place), Some(99));
            let op = rank.process.receive(Some(Peer(me as u32)), pattern, room.buffer());
            rank.transfers.push((op, room, None));
        }
        // Two messages with one tag must not be taken for each other, whichever is withdrawn.
        for (&peer, other) in round.members.iter().zip(0..).filter(|_| self.has_traffic) {
            for turn in 0..2 {
                let mut data = Memory::new(&message(self.seed, rank.round, place, turn), 1, self.rng.bool());
                let envelope = Envelope { context, source: place, tag: 0 };
                match rank.process.send(peer, envelope, &data.buffer(), &mut self.rng) {
                    Some(op) => rank.transfers.push((op, data, None)),
                    None => _ = data.take(),
                }
                let expected = message(self.seed, rank.round, other, turn);
                let mut room = Memory::new(&vec![BLANK; expected.len()], 1, self.rng.bool());
                let op = rank.process.receive(
                    Some(peer),
                    Pattern::new(context, Some(other), Some(0)),
                    room.buffer(),
                );
                rank.transfers.push((op, room, Some(expected)));
            }
        }
    }

    /// An error must have a cause.
    fn explain(&self, me: usize, error: &Error) {
        let round = &self.rounds[self.ranks[me].round];
        match error.class() {
            Class::Revoked => assert!(round.is_revoked),
            Class::ProcFailed => assert!(round.members.iter().any(|&peer| self.is_dead(peer))),
            _ => panic!("{error:?}"),
        }
    }

    fn end_collective(&mut self, me: usize, mut part: Part, error: Option<Error>) {
        match error {
            None => part.check(),
            Some(error) => {
                self.explain(me, &error);
                part.discard();
                // It may leave the others waiting in the next one.
                if self.rng.bool() {
                    self.ranks[me].unstarted.clear();
                }
            }
        }
        self.returned_parts.push(part);
    }

    fn communicate(&mut self, me: usize) {
        self.maybe_revoke(me);
        self.ranks[me].process.call_user_ops();
        let rank = &mut self.ranks[me];
        if let Some(part) =
            rank.unstarted.pop_front_if(|_| rank.running.is_empty() || self.rng.u32(..20) == 0)
        {
            match rank.process.start(&part.schedule, &mut self.rng) {
                Ok(op) => rank.running.push((op, part)),
                Err(result) => self.end_collective(me, part, result.err()),
            }
        }
        for (op, part) in std::mem::take(&mut self.ranks[me].running) {
            match self.ranks[me].process.finish(op) {
                Some(outcome) => self.end_collective(me, part, outcome.error),
                None => self.ranks[me].running.push((op, part)),
            }
        }
        let Rank { process, transfers, .. } = &mut self.ranks[me];
        for (op, mut memory, expected) in Vec::from_iter(transfers.extract_if(.., |it| process.is_done(it.0)))
        {
            let (error, data) = (self.ranks[me].process.finish(op).unwrap().error, memory.take());
            match error {
                Some(error) => self.explain(me, &error),
                None => assert!(expected.is_none_or(|expected| expected == data), "a receive has wrong data"),
            }
            self.returned.push(memory);
        }
        let rank = &self.ranks[me];
        if rank.transfers.len() + rank.unstarted.len() + rank.running.len() == 0 {
            self.vote(me);
        }
    }

    /// Where the members wait for it, one revokes only if no survivor knows of a revocation. So that must reach all.
    fn maybe_revoke(&mut self, me: usize) {
        let (number, dice) = (self.ranks[me].round, self.rng.u32(..1000));
        let knows =
            |rank: &Rank| !matches!(rank.stage, Stage::Gone) && rank.process.main.is_revoked(context(number));
        let round = &mut self.rounds[number];
        if if round.awaits_revocation { dice < 100 && !self.ranks.iter().any(knows) } else { dice == 0 } {
            round.is_revoked = true;
            self.ranks[me].process.main.revoke(context(number), round.members.iter().copied());
        }
    }

    fn vote(&mut self, me: usize) {
        let (place, rank) = (self.place_of(me), &mut self.ranks[me]);
        let (round, membership) = (&mut self.rounds[rank.round], rank.membership.as_ref().unwrap());
        rank.process.main.acknowledge(membership, self.rng.usize(..3));
        let places = |peers: Vec<Peer>| {
            BTreeSet::from_iter((0..).zip(&round.members).filter(|(_, it)| peers.contains(it)).map(|it| it.0))
        };
        let (failed, acknowledged) = (places(membership.failed()), places(membership.acknowledged()));
        let ballot = Ballot { flags: [!(1 << place), u32::MAX], acknowledged, ..Ballot::default() };
        round.ballots[place as usize] = Some(Ballot { failed, ..ballot.clone() });
        let members = RankMap::List(round.members.as_slice().into());
        rank.stage = Stage::Agreeing(rank.process.main.agree(context(rank.round), members, place, ballot));
    }

    fn decide(&mut self, me: usize, decision: Ballot) {
        let number = self.ranks[me].round;
        let round = &mut self.rounds[number];
        assert_eq!(*round.decision.get_or_insert(decision.clone()), decision, "two ranks decide differently");
        let (round, mut survivors) = (&self.rounds[number], Vec::new());
        for ((place, &peer), ballot) in (0..).zip(&round.members).zip(&round.ballots) {
            let has_counted = decision.flags[0] >> place & 1 == 0;
            assert!(ballot.is_some() || !has_counted);
            if decision.failed.contains(&place) {
                assert!(
                    self.is_dead(peer)
                        && self.ranks[me].membership.as_ref().unwrap().failed().contains(&peer)
                );
                let has_acknowledged = |it: &Ballot| it.acknowledged.contains(&place);
                assert!(
                    decision.acknowledged.contains(&place)
                        || !round.ballots.iter().flatten().all(has_acknowledged)
                );
            } else {
                let Ballot { failed, acknowledged, .. } = ballot.as_ref().expect("a survivor has voted");
                assert!(has_counted && failed.is_subset(&decision.failed));
                assert!(decision.acknowledged.is_subset(acknowledged));
                survivors.push(peer);
            }
        }
        if number + 1 == self.rounds.len() {
            self.add_round(survivors);
        }
        let rank = &mut self.ranks[me];
        (rank.round, rank.membership) = (number + 1, None);
        rank.stage = if rank.round == ROUNDS { Stage::Exiting } else { Stage::Entering };
    }

    /// Runs to its end, with deaths before some steps. Gives the number of steps.
    fn run(mut self, deaths: &[(usize, usize)]) -> usize {
        let mut steps = 0;
        while self.step() {
            for &(_, victim) in deaths.iter().filter(|&&(step, _)| step == steps) {
                self.kill(victim % self.ranks.len());
            }
            steps += 1;
            assert!(steps < 3_000_000, "the ranks hang, with the deaths {deaths:?}");
        }
        assert!(self.returned.iter().all(Memory::is_blank) && self.returned_parts.iter().all(Part::is_blank));
        steps
    }
}

/// Up to three ranks die amid messages and collectives.
pub fn run_with_traffic(seed: u64) {
    let mut rng = Rng::with_seed(!seed);
    let latest = rng.choice([100, 500, 3000]).unwrap();
    let deaths = Vec::from_iter((0..rng.u32(..=3)).map(|_| (rng.usize(..latest), rng.usize(..))));
    Job::new(seed, true).run(&deaths);
}

/// A rank dies at each step in turn of a job that only revokes, agrees and shrinks. Mostly it is the coordinator, and often
/// its successor follows soon.
pub fn run_with_a_death_at_each_step(seed: u64) {
    let mut rng = Rng::with_seed(!seed);
    for step in 0..Job::new(seed, false).run(&[]) {
        let victims = if rng.u32(..4) > 0 { [0, 1, 2] } else { [(); 3].map(|()| rng.usize(..)) };
        let deaths = [step, step + rng.usize(..60), step + rng.usize(..200)].into_iter().zip(victims);
        Job::new(seed, false).run(&Vec::from_iter(deaths.take(rng.usize(1..=3))));
    }
}
