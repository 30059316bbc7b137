//! Random programs of sends and receives, with every message, probe and answer delayed at random.
//!
//! Receives name their senders, so where such a program ends does not depend on timing, and is found by simply running it.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use tutti_deadlock::{Detector, Exemption, Step, Summary, weight};

const JOB: u64 = 7;
const TICK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug)]
enum Op {
    Send(usize),
    Receive(usize),
}

/// How many operations each rank gets through.
fn ends(programs: &[Vec<Op>]) -> Vec<usize> {
    let (mut done, mut held) = (vec![0; programs.len()], vec![vec![0; programs.len()]; programs.len()]);
    for _ in programs.iter().flatten() {
        for (rank, program) in programs.iter().enumerate() {
            match program.get(done[rank]) {
                Some(&Op::Send(to)) => held[to][rank] += 1,
                Some(&Op::Receive(from)) if held[rank][from] > 0 => held[rank][from] -= 1,
                _ => continue,
            }
            done[rank] += 1;
        }
    }
    done
}

/// The messages from one rank to another that have come so far.
#[derive(Clone, Copy, Default)]
struct Channel {
    sent: u64,
    arrived: u64,
    seen: u64,
    received: u64,
}

#[derive(Default)]
struct Rank {
    done: usize,
    /// Counts all that it does.
    events: u64,
    probes: VecDeque<Option<u64>>,
    /// The probe that it has received, and whether it has since looked and found nothing.
    received: Option<(Option<u64>, bool)>,
    /// On their way to the detector. An exit is `None`.
    answers: VecDeque<Option<Summary>>,
    is_known: bool,
    has_exited: bool,
}

struct Model {
    programs: Vec<Vec<Op>>,
    hosts: Vec<u32>,
    ranks: Vec<Rank>,
    /// By sender and receiver.
    channels: Vec<Vec<Channel>>,
    exemption: Option<Exemption>,
}

impl Model {
    fn new(rng: &mut Rng) -> Self {
        let size = rng.usize(1..5);
        let mut programs = vec![Vec::new(); size];
        for _ in 0..rng.usize(1..12) {
            let (from, to) = (rng.usize(..size), rng.usize(..size));
            programs[from].push(Op::Send(to));
            programs[to].push(Op::Receive(from));
        }
        if rng.bool() {
            rng.shuffle(&mut programs[0]);
        }
        Self {
            programs,
            hosts: (0..size).map(|_| rng.u32(..2)).collect(),
            ranks: (0..size).map(|_| Rank { probes: [None].into(), ..Rank::default() }).collect(),
            channels: vec![vec![Channel::default(); size]; size],
            exemption: (rng.u8(..8) == 0).then_some(Exemption::Threads),
        }
    }

    /// Lets a rank do one thing. Returns whether there was any.
    fn poll(&mut self, me: usize) -> bool {
        if let Some(from) = self.channels.iter_mut().find(|from| from[me].seen < from[me].arrived) {
            from[me].seen += 1;
            return true;
        }
        match self.programs[me].get(self.ranks[me].done) {
            Some(&Op::Send(to)) => {
                self.channels[me][to].sent += 1;
                self.channels[me][to].arrived += u64::from(self.hosts[me] == self.hosts[to]);
            }
            Some(&Op::Receive(from)) => match &mut self.channels[from][me] {
                channel if channel.received < channel.seen => channel.received += 1,
                _ => return false,
            },
            None => {
                // A rank stays until the network has delivered what it has sent.
                self.ranks[me].has_exited = self.channels[me].iter().all(|it| it.arrived == it.sent);
                if self.ranks[me].has_exited {
                    self.ranks[me].answers.push_back(None);
                }
                return true;
            }
        }
        self.ranks[me].done += 1;
        true
    }

    fn summary(&self, me: usize, round: Option<u64>) -> Summary {
        let name = |rank: usize| (JOB, rank as u32);
        let balance = |peer: usize| {
            let sent = self.channels[me][peer].sent.wrapping_mul(weight(name(me), name(peer)));
            (JOB, sent.wrapping_sub(self.channels[peer][me].seen.wrapping_mul(weight(name(peer), name(me)))))
        };
        let is_far = |&peer: &usize| self.hosts[peer] != self.hosts[me] && !self.ranks[peer].has_exited;
        let balances = (0..self.ranks.len()).filter(is_far).map(balance).collect();
        Summary {
            round,
            job: JOB,
            state: self.ranks[me].events,
            exemption: self.exemption,
            balances,
            ..Summary::default()
        }
    }

    fn run(&mut self, me: usize) {
        if let Some((round, true)) = self.ranks[me].received {
            let summary = self.summary(me, round);
            self.ranks[me].answers.push_back(Some(summary));
            self.ranks[me].received = None;
        } else if self.poll(me) {
            self.ranks[me].events += 1;
        } else {
            let rank = &mut self.ranks[me];
            let looked = rank.received.map(|(round, _)| (round, true));
            rank.received = looked.or_else(|| Some((rank.probes.pop_front()?, false)));
        }
    }
}

/// The verdicts, each with how far the ranks had come.
fn verdicts(model: &mut Model, rng: &mut Rng) -> Vec<(Step, Vec<usize>)> {
    let size = model.ranks.len();
    let (mut detector, mut living, mut verdicts) = (Detector::default(), size, Vec::new());
    // Some ranks are much slower than others, and the network may be slower than many rounds.
    let (paces, latency): (Vec<u32>, _) = ((0..size).map(|_| 1 << rng.u32(..4)).collect(), 1 << rng.u32(..7));
    for tick in 0..20_000 {
        for (me, &pace) in paces.iter().enumerate() {
            if !model.ranks[me].has_exited && rng.u32(..pace) == 0 {
                model.run(me);
            }
            for channel in model.channels[me].iter_mut().filter(|it| it.arrived < it.sent) {
                channel.arrived += u64::from(rng.u32(..latency) == 0);
            }
            let rank = &mut model.ranks[me];
            match rng.bool().then(|| rank.answers.pop_front()).flatten() {
                Some(Some(summary)) => {
                    rank.is_known = true;
                    detector.add(me, summary);
                }
                Some(None) => {
                    living -= 1;
                    detector.forget(&me);
                }
                None => {}
            }
        }
        match detector.step(living, TICK * tick) {
            Some(Step::Ask(round)) => {
                model
                    .ranks
                    .iter_mut()
                    .filter(|it| it.is_known)
                    .for_each(|it| it.probes.push_back(Some(round)));
            }
            Some(verdict) => verdicts.push((verdict, model.ranks.iter().map(|rank| rank.done).collect())),
            None => {}
        }
        if living == 0 || matches!(verdicts.last(), Some((Step::End, _))) {
            break;
        }
    }
    verdicts
}

#[test]
fn a_job_is_ended_if_and_only_if_it_cannot_go_on() {
    let mut deadlocks = 0;
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let mut model = Model::new(&mut rng);
        let ends = ends(&model.programs);
        let is_stuck = ends.iter().zip(&model.programs).any(|(&end, program)| end < program.len());
        let expected =
            Vec::from_iter(is_stuck.then(|| (model.exemption.map_or(Step::End, Step::Warn), ends)));
        assert_eq!(verdicts(&mut model, &mut rng), expected, "seed {seed}: {:?}", model.programs);
        deadlocks += u32::from(is_stuck);
    }
    assert!((200..1300).contains(&deadlocks), "{deadlocks}");
}

#[test]
fn possible_progress_or_a_partner_outside_rules_out_a_verdict() {
    let has_verdict = |summary: Summary| {
        let mut detector = Detector::default();
        detector.add((), summary.clone());
        (0..400).any(|tick| match detector.step(1, TICK * tick) {
            Some(Step::Ask(round)) => {
                detector.add((), Summary { round: Some(round), ..summary.clone() });
                false
            }
            verdict => verdict.is_some(),
        })
    };
    let stuck = Summary { job: JOB, ..Summary::default() };
    assert!(has_verdict(stuck.clone()));
    assert!(!has_verdict(Summary { may_progress: true, ..stuck.clone() }));
    assert!(!has_verdict(Summary { partners: vec![JOB + 1], ..stuck }));
}

#[test]
fn threads_exempt_a_job_only_if_a_session_is_awaited() {
    let verdict = |awaits_session, has_threads| {
        let summaries =
            [Summary { awaits_session, ..Summary::default() }, Summary { has_threads, ..Summary::default() }];
        let (mut detector, mut round) = (Detector::default(), None);
        (0..400).find_map(|tick| {
            (0..)
                .zip(&summaries)
                .for_each(|(rank, summary)| detector.add(rank, Summary { round, ..summary.clone() }));
            match detector.step(2, TICK * tick)? {
                Step::Ask(next) => round.replace(next).and(None),
                verdict => Some(verdict),
            }
        })
    };
    assert_eq!([verdict(true, false), verdict(false, true)], [Some(Step::End); 2]);
    assert_eq!(verdict(true, true), Some(Step::Warn(Exemption::Threads)));
}
