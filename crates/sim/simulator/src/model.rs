//! The model of the job: requests go in, time moves, and ranks come out to be woken. It does no I/O.

use std::collections::VecDeque;
use std::mem;

use crate::flow::{EventQueue, Network};
use crate::platform::{Platform, Point};
use rustc_hash::FxHashMap;
use tutti_error::Result;
use tutti_sim_protocol::{Batch, Notice, Overheads, Pause, Reply, Request, StoredPayload};
use tutti_transport::Header;
use tutti_transport::simulated::{Alarm, Delivery, Poll, SimulatedMessage};

use crate::Placement;
use crate::cores::{Charge, Sending};
use crate::disks::{DiskEvent, Disks};
use crate::energy::HostEnergy;
use crate::failures::{Failure, Failures};
use crate::rank::{Announced, Rank, State};

/// What a poll of a window costs at first, how much more each further one in a row, and at most, in seconds.
const WINDOW_POLL: f64 = 1e-7;
const WINDOW_POLL_GROWTH: f64 = 1e-8;
const WINDOW_POLL_LIMIT: f64 = 1e-4;

/// All frames that take time count as this long, which keeps them in order.
const CONTROL_LEN: usize = 48;

/// Quiet messages wake a rank once it has this many notices, which take memory.
const QUIET_NOTICES: usize = 256;

pub struct Message {
    from: u32,
    to: u32,
    serial: u32,
    fin: Option<Header>,
    delivery: Delivery,
    /// How many transfers had started when it was sent.
    number: u64,
    payload: StoredPayload,
}

/// What crosses the network.
pub struct Transfer {
    from: u32,
    to: u32,
    content: Content,
    charge: Option<Box<Charge>>,
}

impl Transfer {
    pub fn ranks(&self) -> [u32; 2] {
        [self.from, self.to]
    }
}

pub enum Content {
    /// A frame that takes time.
    Control(Header, StoredPayload),
    /// What a rank reads or writes on another host's disk.
    FileData,
    Message(Message),
    /// A message of a simulated collective, by its number at the receiver.
    Collective(u64, Sending),
}

impl Content {
    fn sending(&self) -> Sending {
        match self {
            Self::Message(Message { delivery: Delivery::Published, .. }) => Sending::Published,
            Self::Message(Message { fin: None, .. }) => Sending::Detached,
            Self::Message(_) | Self::Control(..) | Self::FileData => Sending::Attached,
            Self::Collective(_, sending) => *sending,
        }
    }
}

pub enum Event {
    Failure(Failure),
    Disk(DiskEvent),
    Request(Request),
    /// Expires unless the rank has been woken more often than this by then.
    Alarm(u64),
    /// The rank has paid for a message of its simulated collective.
    OverheadEnd,
}

pub struct Model<'a> {
    pub platform: &'a Platform,
    pub placement: &'a Placement,
    pub network: Network<'a, Transfer>,
    pub energy: HostEnergy,
    pub ranks: Vec<Rank>,
    pub now: f64,
    /// When a rank last finished with MPI.
    pub end: f64,
    pub messages: u64,
    /// The messages that have not started, by sender and serial number.
    waiting: FxHashMap<(u32, u32), Message>,
    pub events: EventQueue<(u32, Event)>,
    /// The ranks that are ready to run now, each with its alarm.
    pub ready: VecDeque<(u32, Alarm)>,
    /// How many of each kind of poll have missed in a row, in the whole job.
    misses: [u64; 3],
    /// The ranks that have set [`Alarm::Together`].
    pub together: Vec<u32>,
    is_serialized: bool,
    pub failures: Failures,
    pub disks: Disks,
}

impl<'a> Model<'a> {
    /// At time 0, with every rank running.
    pub fn new(platform: &'a Platform, placement: &'a Placement) -> Self {
        let mut model = Self {
            platform,
            placement,
            network: Network::new(platform),
            energy: HostEnergy::default(),
            ranks: (0..placement.ranks()).map(|_| Rank::default()).collect(),
            now: 0.0,
            end: 0.0,
            messages: 0,
            waiting: FxHashMap::default(),
            events: EventQueue::default(),
            ready: VecDeque::new(),
            misses: [0; 3],
            together: Vec::new(),
            is_serialized: false,
            failures: Failures::default(),
            disks: Disks::default(),
        };
        model.plan_failures();
        model
    }

    /// Takes the requests that a rank has submitted.
    pub fn add_requests(&mut self, rank: u32, batch: Batch) {
        self.ranks[rank as usize].computed = batch.computed;
        self.ranks[rank as usize].is_leaving = matches!(batch.requests.last(), Some((_, Request::Leave)));
        for (time, request) in batch.requests {
            self.add_request(rank, time, request);
        }
    }

    pub fn add_request(&mut self, rank: u32, time: f64, request: Request) {
        self.events.add(time, (rank, Event::Request(request)));
    }

    /// Readies a rank that had left, unless its leaving still lies ahead.
    pub fn rejoin(&mut self, rank: u32) -> bool {
        let has_left = matches!(self.ranks[rank as usize].state, State::Left);
        if has_left {
            self.ranks[rank as usize].state = State::Running;
            self.ready.push_back((rank, Alarm::Never));
        }
        has_left
    }

    /// Moves time on until some ranks can run, and gives them with their replies. If there are none, nothing more
    /// can happen. It fails if a message has no route, or if a failure ends the job.
    pub fn next_round(&mut self) -> Result<Vec<(u32, Reply)>> {
        loop {
            while let Some((time, (rank, event))) = self.events.take_due(self.now) {
                match event {
                    Event::Failure(failure) => self.suffer(rank, failure)?,
                    Event::Disk(event) => self.on_disk_event(event)?,
                    _ if self.is_dead(rank) => {}
                    Event::Request(request) => self.serve(rank, request)?,
                    Event::Alarm(wakeups) if wakeups == self.ranks[rank as usize].wakeups => {
                        self.expire_alarm(rank, time)
                    }
                    Event::Alarm(_) => {}
                    Event::OverheadEnd => self.end_overhead(rank)?,
                }
            }
            if !self.failures.last_replies.is_empty() {
                return Ok(mem::take(&mut self.failures.last_replies));
            } else if !self.ready.is_empty() {
                break;
            }
            let (transfer, event) = (self.network.next_event(), self.events.first().map(|(time, _)| time));
            let Some(next) = transfer.into_iter().chain(event).reduce(f64::min) else {
                self.wake_below_thresholds();
                break;
            };
            self.now = next;
            self.network.advance(next).into_iter().try_for_each(|transfer| self.end_transfer(transfer))?;
            self.stall_failed_transfers();
        }
        let count = if self.is_serialized { self.ready.len().min(1) } else { self.ready.len() };
        let reply = |(number, alarm): (u32, Alarm)| {
            let rank = &mut self.ranks[number as usize];
            (rank.must_wake, rank.completions, rank.wakeups) = (false, 0, rank.wakeups + 1);
            rank.announced.clear();
            (number, Reply::Resume { now: self.now, alarm, notices: mem::take(&mut rank.notices) })
        };
        Ok(self.ready.drain(..count).map(reply).collect())
    }

    /// Wakes the ranks that wait for more than has come, so that they are up to date if this is a deadlock.
    fn wake_below_thresholds(&mut self) {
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
            Request::Send { to, message, payload } => self.send(rank, to, *message, payload)?,
            Request::Control { to, header, payload } => {
                self.start_transfer(rank, to, CONTROL_LEN, Content::Control(header, payload))?
            }
            Request::Disk(access) => self.access_disk(rank, access)?,
            Request::Claim { from, serial } => self.start_message(from, serial)?,
            Request::Collective(collective) => self.simulate_collective(rank, collective)?,
            Request::Polled { poll, is_hit: true } => self.misses[poll as usize] = 0,
            Request::Polled { poll, .. } => {
                self.misses[poll as usize] += u64::from(self.platform.config.polls_grow)
            }
            Request::Compute { end, threads } => self.add_work(rank, end, threads),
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
        rank.must_wake |= rank.completions >= pause.wake_threshold;
        rank.state = State::Paused(pause);
        match alarm {
            Alarm::At(time) => self.events.add(time, (number, Event::Alarm(rank.wakeups))),
            Alarm::Together => self.join_together(number),
            Alarm::CollectiveEnd if rank.collective.has_ended() => self.expire_alarm(number, self.now),
            _ => {}
        }
        self.match_posted(number)?;
        if self.ranks[number as usize].must_wake {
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

    fn join_together(&mut self, rank: u32) {
        self.together.push(rank);
        self.end_together();
    }

    /// Ends [`Alarm::Together`] if all have set it that are not known to be dead.
    pub fn end_together(&mut self) {
        if self.together.len() + self.failures.announced == self.ranks.len() {
            mem::take(&mut self.together).into_iter().for_each(|rank| self.expire_alarm(rank, self.now));
        }
    }

    /// Ends a rank's alarm, which may have been set for just after the present.
    pub fn expire_alarm(&mut self, rank: u32, time: f64) {
        if let State::Paused(pause) = &mut self.ranks[rank as usize].state {
            pause.alarm = Alarm::At(time.min(self.now));
        }
        self.wake(rank);
    }

    /// Has a rank run as soon as it has paused.
    pub fn wake(&mut self, number: u32) {
        let rank = &mut self.ranks[number as usize];
        rank.must_wake = true;
        if let State::Paused(Pause { alarm, .. }) = rank.state {
            rank.count_time(self.now);
            rank.state = State::Running;
            if alarm == Alarm::Together {
                self.together.retain(|&other| other != number);
            }
            self.ready.push_back((number, alarm));
        }
    }

    /// Tells a rank of the end of a transfer.
    fn complete(&mut self, number: u32, notice: Notice) {
        let rank = &mut self.ranks[number as usize];
        rank.notices.push(notice);
        rank.completions += 1;
        if matches!(&rank.state, State::Paused(pause) if rank.completions >= pause.wake_threshold) {
            self.wake(number);
        }
    }

    fn send(&mut self, from: u32, to: u32, message: SimulatedMessage, payload: StoredPayload) -> Result {
        let SimulatedMessage { serial, key, delivery, rts: (header, rts), fin } = message;
        let (len, number) = (payload.size(), self.messages);
        let message = Message { from, to, serial, fin, delivery, number, payload };
        let rank = &mut self.ranks[to as usize];
        rank.notices.push(Notice::Frame { from, header, payload: StoredPayload::Inline(rts) });
        rank.announced.push(Announced { from, serial, key });
        match delivery {
            Delivery::Free => self.deliver(message, [0.0; 2]),
            Delivery::Claimed if !self.is_eager(len) => _ = self.waiting.insert((from, serial), message),
            _ => self.start_transfer(from, to, len, Content::Message(message))?,
        }
        self.match_posted(to)
    }

    /// Starts the messages that a paused rank would claim if it were woken. That saves the hand-off: its engine
    /// comes to the same matches later, since it sees the same RTS frames in the same order.
    fn match_posted(&mut self, number: u32) -> Result {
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
            let place = receives.iter().position(|receive| receive.accepts(&message.key));
            place.map(|place| receives.remove(place)).is_some()
        });
        announced.into_iter().try_for_each(|message| self.start_message(message.from, message.serial))
    }

    /// Starts a message, unless it has started already.
    fn start_message(&mut self, from: u32, serial: u32) -> Result {
        let Some(message) = self.waiting.remove(&(from, serial)) else { return Ok(()) };
        self.start_transfer(from, message.to, message.payload.size(), Content::Message(message))
    }

    pub fn overheads(&self, rank: u32) -> &'a Overheads {
        self.platform.overheads(self.placement.host(rank))
    }

    /// Has [`Self::end_overhead`] called at that time.
    pub fn end_overhead_at(&mut self, rank: u32, time: f64) {
        self.events.add(time, (rank, Event::OverheadEnd));
    }

    /// Whether a message starts without waiting for its receive.
    pub fn is_eager(&self, len: usize) -> bool {
        (len as f64) < self.platform.config.eager_below
    }

    pub fn start_transfer(&mut self, from: u32, to: u32, len: usize, content: Content) -> Result {
        if self.is_dead(from) || self.is_dead(to) {
            return Ok(());
        }
        self.count_transfer([from, to], 1);
        self.messages += 1;
        let (source, target) = (self.placement.host(from), self.placement.host(to));
        let charge = match content {
            Content::Control(..) => None,
            _ => self.charge_transfer([from, to], len, content.sending()),
        };
        let costs = charge.as_ref().map(|charge| charge.costs).unwrap_or_default();
        match (&content, content.sending()) {
            (Content::Collective(..), Sending::Detached) => self.begin_overhead(from, costs.send),
            // A process has paid for itself.
            (_, Sending::Detached) => self.ranks[from as usize].transferred += costs.send,
            _ => {}
        }
        self.network.start(source, target, len as u64, costs.delay, Transfer { from, to, content, charge })
    }

    /// Drops the transfers of a rank that has died. If its host lives, the messages whose sends were complete arrive now.
    pub fn cancel_transfers(&mut self, rank: u32, has_host: bool) {
        let mut messages = Vec::from_iter(self.waiting.extract_if(|_, it| it.from == rank).map(|(_, it)| it));
        for transfer in self.network.cancel(|transfer| transfer.ranks().contains(&rank)) {
            self.count_transfer(transfer.ranks(), -1);
            if let Content::Message(message) = transfer.content {
                messages.push(message);
            }
        }
        messages.retain(|message| has_host && message.from == rank && message.fin.is_none());
        messages.sort_unstable_by_key(|message| message.serial);
        messages.into_iter().for_each(|message| self.deliver(message, [0.0; 2]));
    }

    /// Starts a transfer between a rank's host and that of a disk.
    pub fn move_file_data(&mut self, rank: u32, source: Point, target: Point, len: u64) -> Result {
        self.count_transfer([rank; 2], 1);
        self.network.start(
            source,
            target,
            len,
            0.0,
            Transfer { from: rank, to: rank, content: Content::FileData, charge: None },
        )
    }

    fn end_transfer(&mut self, Transfer { from, to, content, charge }: Transfer) -> Result {
        self.count_transfer([from, to], -1);
        let work = charge.map_or([0.0; 2], |charge| self.settle([from, to], &charge));
        match content {
            Content::Control(header, payload) => {
                self.ranks[to as usize].notices.push(Notice::Frame { from, header, payload });
                self.wake(to);
            }
            Content::FileData => self.disk_arrival(to)?,
            Content::Message(message) => self.deliver(message, work),
            Content::Collective(number, _) => self.collective_arrival(to, number, work)?,
        }
        Ok(())
    }

    /// Its sender and its receiver have so much `work` left to do for it.
    fn deliver(
        &mut self,
        Message { from, to, serial, fin, delivery, number, payload }: Message,
        work: [f64; 2],
    ) {
        self.ranks[from as usize].transferred += work[0];
        self.ranks[to as usize].transferred += work[1];
        let overhead = match delivery {
            Delivery::Free => 0.0,
            _ => work[1] + self.overheads(to).after_receive(payload.size(), fin.is_none()),
        };
        let (rank, notice) =
            (&mut self.ranks[to as usize], Notice::Message { from, serial, payload, overhead });
        if delivery == Delivery::Expected {
            rank.last_expected = rank.last_expected.max(number);
        }
        if delivery == Delivery::Quiet && number >= rank.last_expected && rank.notices.len() < QUIET_NOTICES {
            rank.notices.push(notice);
        } else {
            self.complete(to, notice);
            // It pays for this one while it waits for the rest.
            if overhead > 0.0 {
                self.wake(to);
            }
        }
        if let Some(header) = fin {
            let payload = StoredPayload::Inline(Vec::new());
            self.complete(from, Notice::Frame { from: to, header, payload });
            if work[0] > 0.0 {
                self.ranks[from as usize].notices.push(Notice::Work(work[0]));
                self.wake(from);
            }
        }
    }

    pub fn count_transfer(&mut self, ends: [u32; 2], change: i32) {
        for end in ends {
            let rank = &mut self.ranks[end as usize];
            rank.count_time(self.now);
            (rank.transfers, rank.window_polls) = (rank.transfers.strict_add_signed(change), 0);
        }
    }
}
