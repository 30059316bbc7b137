//! The simulated world: requests go in, time moves, and ranks come out to be woken. It does no I/O.

use std::collections::VecDeque;
use std::mem;

use crate::flow::{Agenda, Network};
use crate::platform::Platform;
use rustc_hash::FxHashMap;
use tutti_error::Result;
use tutti_sim_protocol::{Cargo, Dispatch, Notice, Pause, Reply, Request, Turn};
use tutti_transport::Header;
use tutti_transport::simulated::{Alarm, Delivery, Poll};

use crate::Placement;
use crate::rank::{Announced, Rank, State};

/// What a poll of a window costs at first, how much more each further one in a row, and at most, in seconds.
const WINDOW_POLL: f64 = 1e-7;
const WINDOW_POLL_GROWTH: f64 = 1e-8;
const WINDOW_POLL_LIMIT: f64 = 1e-4;

/// Quiet messages wake a rank once it has this many notices, which take memory.
const QUIET_NOTICES: usize = 256;

pub struct Message {
    from: u32,
    to: u32,
    serial: u32,
    receipt: Option<Header>,
    delivery: Delivery,
    /// How many transfers had started when it was dispatched.
    number: u64,
    cargo: Cargo,
}

/// What crosses the network.
pub struct Transfer {
    from: u32,
    to: u32,
    load: Load,
}

pub enum Load {
    Message(Message),
    /// A message of a script, by its number at the receiver.
    CollectiveEnd(u64),
}

enum Event {
    Request(Request),
    /// Rings unless the rank has had more turns than this by then.
    Alarm(u64),
}

pub struct World<'a> {
    pub platform: &'a Platform,
    pub placement: &'a Placement,
    pub network: Network<'a, Transfer>,
    pub ranks: Vec<Rank>,
    pub now: f64,
    /// When a rank last finished with MPI.
    pub end: f64,
    pub messages: u64,
    /// The messages that have not set out, by sender and serial number.
    waiting: FxHashMap<(u32, u32), Message>,
    agenda: Agenda<(u32, Event)>,
    /// The ranks that have cause to run now, each with its alarm.
    ready: VecDeque<(u32, Alarm)>,
    /// How many of each kind of poll have missed in a row, in the whole job.
    misses: [u64; 3],
    /// The ranks that have set [`Alarm::Together`].
    gathered: Vec<u32>,
    is_serialized: bool,
}

impl<'a> World<'a> {
    /// At time 0, with every rank running.
    pub fn new(platform: &'a Platform, placement: &'a Placement) -> Self {
        Self {
            platform,
            placement,
            network: Network::new(platform),
            ranks: (0..placement.ranks()).map(|_| Rank::default()).collect(),
            now: 0.0,
            end: 0.0,
            messages: 0,
            waiting: FxHashMap::default(),
            agenda: Agenda::default(),
            ready: VecDeque::new(),
            misses: [0; 3],
            gathered: Vec::new(),
            is_serialized: false,
        }
    }

    /// Takes what a rank has done in its turn.
    pub fn hear(&mut self, rank: u32, turn: Turn) {
        self.ranks[rank as usize].computed = turn.computed;
        self.ranks[rank as usize].is_leaving = matches!(turn.requests.last(), Some((_, Request::Leave)));
        for (time, request) in turn.requests {
            self.agenda.add(time, (rank, Event::Request(request)));
        }
    }

    /// Gives another turn to a rank that had left, unless its leaving still lies ahead.
    pub fn readmit(&mut self, rank: u32) -> bool {
        let has_left = matches!(self.ranks[rank as usize].state, State::Left);
        if has_left {
            self.ranks[rank as usize].state = State::Running;
            self.ready.push_back((rank, Alarm::Never));
        }
        has_left
    }

    /// Moves time on until some ranks can run, and gives them with their replies. If there are none, nothing more
    /// can happen. It fails if a message has no route.
    pub fn next_round(&mut self) -> Result<Vec<(u32, Reply)>> {
        loop {
            while let Some((time, (rank, event))) = self.agenda.take_due(self.now) {
                match event {
                    Event::Request(request) => self.serve(rank, request)?,
                    Event::Alarm(turns) if turns == self.ranks[rank as usize].turns => self.ring(rank, time),
                    Event::Alarm(_) => {}
                }
            }
            if !self.ready.is_empty() {
                break;
            }
            let (transfer, event) = (self.network.next_event(), self.agenda.first().map(|(time, _)| time));
            let Some(next) = transfer.into_iter().chain(event).reduce(f64::min) else {
                self.give_up_quorums();
                break;
            };
            self.now = next;
            self.network.advance(next).into_iter().try_for_each(|transfer| self.end_transfer(transfer))?;
        }
        let count = if self.is_serialized { self.ready.len().min(1) } else { self.ready.len() };
        let reply = |(number, alarm): (u32, Alarm)| {
            let rank = &mut self.ranks[number as usize];
            (rank.has_cause, rank.completions, rank.turns) = (false, 0, rank.turns + 1);
            rank.announced.clear();
            (number, Reply::Resume { now: self.now, alarm, notices: mem::take(&mut rank.notices) })
        };
        Ok(self.ready.drain(..count).map(reply).collect())
    }

    /// Wakes the ranks that wait for more than has come, so that they are up to date if this is a deadlock.
    fn give_up_quorums(&mut self) {
        for rank in 0..self.placement.ranks() {
            if let Rank { state: State::Paused(_), completions: 1.., .. } = self.ranks[rank as usize] {
                self.wake(rank);
            }
        }
    }

    /// The replies for all ranks that wait, once nothing more can happen.
    pub fn stand_still(&mut self) -> Vec<(u32, Reply)> {
        let paused = (0..).zip(&mut self.ranks).filter(|(_, rank)| matches!(rank.state, State::Paused(_)));
        let reply =
            |rank: &mut Rank| Reply::Standstill { now: self.now, notices: mem::take(&mut rank.notices) };
        paused.map(|(number, rank)| (number, reply(rank))).collect()
    }

    fn serve(&mut self, rank: u32, request: Request) -> Result {
        match request {
            Request::Frame { to, header, payload } => {
                self.ranks[to as usize].notices.push(Notice::Frame { from: rank, header, payload });
                self.wake(to);
            }
            Request::Dispatch(dispatch) => self.dispatch(rank, *dispatch)?,
            Request::Claim { from, serial } => self.set_out(from, serial)?,
            Request::Collective(collective) => self.simulate_collective(rank, collective)?,
            Request::Polled { poll, is_hit: true } => self.misses[poll as usize] = 0,
            Request::Polled { poll, .. } => {
                self.misses[poll as usize] += u64::from(self.platform.config.polls_grow)
            }
            Request::Wake(other) => self.wake(other),
            Request::SerializeRanks => self.is_serialized = true,
            Request::Pause(pause) => self.pause(rank, pause)?,
            Request::Leave => (self.ranks[rank as usize].state, self.end) = (State::Left, self.now),
        }
        Ok(())
    }

    fn pause(&mut self, number: u32, mut pause: Pause) -> Result {
        if let Alarm::After(poll) = pause.alarm {
            pause.alarm = Alarm::At(pause.busy_until.max(self.now) + self.charge(number, poll));
        }
        let (rank, alarm) = (&mut self.ranks[number as usize], pause.alarm);
        rank.count_time(self.now);
        rank.has_cause |= rank.completions >= pause.quorum;
        rank.state = State::Paused(pause);
        match alarm {
            Alarm::At(time) => self.agenda.add(time, (number, Event::Alarm(rank.turns))),
            Alarm::Together => self.gather(number),
            Alarm::CollectiveEnd if rank.collective.has_ended() => self.ring(number, self.now),
            _ => {}
        }
        self.foresee(number)?;
        if self.ranks[number as usize].has_cause {
            self.wake(number);
        }
        Ok(())
    }

    /// What a poll costs.
    fn charge(&mut self, rank: u32, poll: Poll) -> f64 {
        let (config, times) = (&self.platform.config, (self.misses[poll as usize] + 1) as f64);
        match poll {
            Poll::Test => times * config.test_cost,
            Poll::Probe => times * config.probe_cost,
            Poll::Window => {
                let polls = &mut self.ranks[rank as usize].window_polls;
                *polls = polls.saturating_add(1);
                WINDOW_POLL_LIMIT.min(WINDOW_POLL + f64::from(*polls - 1) * WINDOW_POLL_GROWTH)
            }
        }
    }

    fn gather(&mut self, rank: u32) {
        self.gathered.push(rank);
        if self.gathered.len() == self.ranks.len() {
            mem::take(&mut self.gathered).into_iter().for_each(|rank| self.ring(rank, self.now));
        }
    }

    /// Ends a rank's alarm, which may have been set for a hair after the present.
    pub fn ring(&mut self, rank: u32, time: f64) {
        if let State::Paused(pause) = &mut self.ranks[rank as usize].state {
            pause.alarm = Alarm::At(time.min(self.now));
        }
        self.wake(rank);
    }

    /// Has a rank run as soon as it has paused.
    fn wake(&mut self, number: u32) {
        let rank = &mut self.ranks[number as usize];
        rank.has_cause = true;
        if let State::Paused(Pause { alarm, .. }) = rank.state {
            rank.count_time(self.now);
            rank.state = State::Running;
            if alarm == Alarm::Together {
                self.gathered.retain(|&other| other != number);
            }
            self.ready.push_back((number, alarm));
        }
    }

    /// Tells a rank of the end of a transfer.
    fn complete(&mut self, number: u32, notice: Notice) {
        let rank = &mut self.ranks[number as usize];
        rank.notices.push(notice);
        rank.completions += 1;
        if matches!(&rank.state, State::Paused(pause) if rank.completions >= pause.quorum) {
            self.wake(number);
        }
    }

    fn dispatch(&mut self, from: u32, dispatch: Dispatch) -> Result {
        let Dispatch { to, serial, label, delivery, announcement: (header, payload), receipt, cargo } =
            dispatch;
        let (len, number) = (cargo.size(), self.messages);
        let message = Message { from, to, serial, receipt, delivery, number, cargo };
        self.ranks[to as usize].notices.push(Notice::Frame { from, header, payload });
        self.ranks[to as usize].announced.push(Announced { from, serial, label });
        match delivery {
            Delivery::Free => self.deliver(message),
            Delivery::Claimed if !self.is_eager(len) => _ = self.waiting.insert((from, serial), message),
            _ => self.start_transfer(from, to, len, Load::Message(message))?,
        }
        self.foresee(to)
    }

    /// Starts the messages that a paused rank would claim if it were woken. That saves the hand-off: its engine
    /// comes to the same matches later, since it sees the same announcements in the same order.
    fn foresee(&mut self, number: u32) -> Result {
        let rank = &mut self.ranks[number as usize];
        let State::Paused(pause) = &mut rank.state else { return Ok(()) };
        let Some(receives) = &mut pause.receives else {
            if !rank.announced.is_empty() {
                self.wake(number);
            }
            return Ok(());
        };
        let mut announced = mem::take(&mut rank.announced);
        announced.retain(|message| {
            let place = receives.iter().position(|posted_receive| posted_receive.accepts(&message.label));
            place.map(|place| receives.remove(place)).is_some()
        });
        announced.into_iter().try_for_each(|message| self.set_out(message.from, message.serial))
    }

    /// Starts a message, unless it has set out already.
    fn set_out(&mut self, from: u32, serial: u32) -> Result {
        let Some(message) = self.waiting.remove(&(from, serial)) else { return Ok(()) };
        self.start_transfer(from, message.to, message.cargo.size(), Load::Message(message))
    }

    /// Whether a message sets out without waiting for its receive.
    pub fn is_eager(&self, len: usize) -> bool {
        (len as f64) < self.platform.config.eager_below
    }

    pub fn start_transfer(&mut self, from: u32, to: u32, len: usize, load: Load) -> Result {
        self.count_transfer([from, to], 1);
        self.messages += 1;
        let (source, target) = (self.placement.host(from), self.placement.host(to));
        self.network.start(source, target, len as u64, Transfer { from, to, load })
    }

    fn end_transfer(&mut self, Transfer { from, to, load }: Transfer) -> Result {
        self.count_transfer([from, to], -1);
        match load {
            Load::Message(message) => self.deliver(message),
            Load::CollectiveEnd(number) => self.feign_arrival(to, number)?,
        }
        Ok(())
    }

    fn deliver(&mut self, Message { from, to, serial, receipt, delivery, number, cargo }: Message) {
        let (rank, notice) = (&mut self.ranks[to as usize], Notice::Message { from, serial, cargo });
        if delivery == Delivery::Expected {
            rank.last_expected = rank.last_expected.max(number);
        }
        if delivery == Delivery::Quiet && number >= rank.last_expected && rank.notices.len() < QUIET_NOTICES {
            rank.notices.push(notice);
        } else {
            self.complete(to, notice);
        }
        if let Some(header) = receipt {
            self.complete(from, Notice::Frame { from: to, header, payload: Cargo::Inline(Vec::new()) });
        }
    }

    fn count_transfer(&mut self, ends: [u32; 2], change: i32) {
        for end in ends {
            let rank = &mut self.ranks[end as usize];
            rank.count_time(self.now);
            (rank.transfers, rank.window_polls) = (rank.transfers.strict_add_signed(change), 0);
        }
    }
}
