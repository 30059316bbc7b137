//! Messages, alarms, and the hand-off to the coordinator.

use std::mem;
use std::time::Duration;

use tutti_sim_protocol::{Batch, Notice, Pause, Reply, Request, StoredPayload};
use tutti_transport::simulated::{
    Alarm, Delivery, DiskAccess, MatchKey, Poll, ReceiveCall, SendCall, SimulatedCollective,
    SimulatedMessage, SimulatedNetwork, Work,
};
use tutti_transport::{Header, Payload, Peer};

use crate::{Simulated, or_abort};

/// Where CPU time counts, every call moves the clock a little. So that calls in a row need no hand-off each, a
/// receive may count as posted this many seconds late.
const SLACK: f64 = 5e-6;

/// A writer of slots never waits, so after so many bytes it lets its readers catch up and free their copies.
const MOST_PUBLISHED: usize = 16 << 20;

/// An alarm may expire early by less than this, together with something else.
const EPSILON: f64 = 2e-9;

/// Has the launcher report this rank's death, and kill it.
fn die(cause: &str) -> ! {
    let deaths = tutti_bootstrap::deaths().expect("the job is fault tolerant");
    deaths.expel(deaths.me, cause);
    loop {
        tutti_sys::real_sleep(Duration::from_secs(1));
    }
}

impl Simulated {
    /// Submits this rank's requests, with a last one.
    pub(crate) fn submit(&mut self, last: Request) {
        self.ask(last);
        let batch = Batch { requests: mem::take(&mut self.requests), computed: self.clock().computed() };
        or_abort(self.memory.write(self.rank, &batch));
        self.requests = batch.requests;
        self.requests.clear();
        self.memory.submit(self.rank);
    }

    pub(crate) fn await_reply(&mut self) {
        self.memory.await_release(self.rank, &mut self.waiter);
        let (now, alarm, notices) = match or_abort(self.memory.read(self.rank)) {
            Reply::Resume { now, alarm, notices } => (now, alarm, notices),
            Reply::Standstill { now, notices } => {
                self.is_at_standstill = true;
                (now, self.alarm, notices)
            }
            Reply::Abort(cause) => tutti_bootstrap::abort(1, &cause),
            Reply::Die(cause) => die(&cause),
        };
        (self.engine_time, self.alarm) = (self.engine_time.max(now), alarm);
        self.caught_up = self.engine_time;
        self.clock().advance_to(now);
        for notice in notices {
            match notice {
                Notice::Death(rank) => self.deaths.push(Peer(rank)),
                Notice::DiskAccessed => self.disk_accesses.1 += 1,
                Notice::Frame { from, header, payload } => self.deliver(from, header, payload),
                Notice::Work(seconds) => self.pay_overhead(seconds),
                Notice::Message { from, serial, payload, overhead } => {
                    match self.claimed.remove(&(from, serial)) {
                        Some(claim) => self.receive(from, claim, payload, overhead),
                        None => _ = self.unclaimed.insert((from, serial), (payload, overhead)),
                    }
                }
            }
        }
    }

    /// Keeps the program busy, while its engine goes on matching the receives that are posted.
    fn pay_overhead(&mut self, seconds: f64) {
        if seconds > 0.0 {
            self.overheads_end = self.overheads_end.max(self.engine_time) + seconds;
            self.clock().advance_to(self.clock().now() + seconds);
        }
    }

    fn receive(
        &mut self,
        from: u32,
        (header, request): (Header, Option<u32>),
        payload: StoredPayload,
        overhead: f64,
    ) {
        self.sender.note_arrival();
        // SMPI charges the call that completes a receive. Calibrated costs are paid whenever the engine runs.
        match request.filter(|_| overhead > 0.0 && self.config.costs.is_none()) {
            Some(request) => *self.unpaid.entry(request).or_default() += overhead,
            None => self.pay_overhead(overhead),
        }
        self.deliver(from, header, payload);
    }

    fn is_on_own_host(&self, rank: u32) -> bool {
        self.nodes()[rank as usize] == self.nodes()[self.rank as usize]
    }

    /// The core's part of a send, which the coordinator sees to unless the send is detached.
    fn pay_for_send(&mut self, to: u32, len: usize, is_detached: bool) {
        let Some(costs) = &self.config.costs else { return };
        let (path, now) = (costs.path(self.is_on_own_host(to)), self.engine_time.max(self.overheads_end));
        let seconds = self.sender.send(path, to, len, is_detached, now).send;
        self.pay_overhead(if is_detached { seconds } else { 0.0 });
    }

    fn deliver(&mut self, from: u32, header: Header, payload: StoredPayload) {
        self.inbox.push_back((Peer(from), header, payload));
    }
}

impl SimulatedNetwork for Simulated {
    fn detaches(&self, len: usize) -> bool {
        (len as f64) < self.config.detached_below
    }

    fn set_send_call(&mut self, call: SendCall) {
        self.send_call = call;
    }

    fn set_receive_call(&mut self, call: ReceiveCall) {
        self.receive_call = call;
    }

    fn finish_receive(&mut self, Peer(from): Peer, len: usize) {
        if let Some(costs) = &self.config.costs {
            self.pay_overhead(costs.path(self.is_on_own_host(from)).after_receive(self.receive_call, len));
        }
    }

    fn work(&mut self, work: Work, len: usize) {
        if let Some(costs) = self.config.costs.as_ref().filter(|_| !self.is_in_collective) {
            self.pay_overhead(costs.of_work(work, len, self.config.cores));
        }
    }

    fn has_slots(&self) -> bool {
        self.config.costs.as_ref().is_some_and(|costs| costs.has_slots)
    }

    fn send_message(&mut self, Peer(to): Peer, message: SimulatedMessage, bytes: &dyn Payload) {
        let (payload, call) = (or_abort(self.memory.store().put(bytes)), mem::take(&mut self.send_call));
        let (len, is_detached) = (payload.size(), message.fin.is_none());
        let is_charged = !matches!(message.delivery, Delivery::Free | Delivery::Published);
        self.published += if message.delivery == Delivery::Published { len } else { 0 };
        if is_charged {
            self.pay_overhead(self.config.overheads.before_send(call, len, is_detached));
        }
        self.ask(Request::Send { to, message: message.into(), payload });
        if is_charged {
            self.pay_for_send(to, len, is_detached);
        }
        if is_detached && tutti_bootstrap::deaths().is_some() {
            // The send is complete, so its message must not be lost if this process now dies.
            let alarm = self.set_alarm(Alarm::Never);
            self.sleep(None, 0);
            self.alarm = alarm;
        }
    }

    fn make_quiet(&mut self) {
        if let Some((_, Request::Send { message, .. })) = self.requests.last_mut() {
            message.delivery = Delivery::Quiet;
        }
    }

    fn take_arrived(&mut self, Peer(from): Peer, serial: u32) -> Option<Vec<u8>> {
        let (payload, _) = self.unclaimed.remove(&(from, serial))?;
        Some(or_abort(self.memory.store().take(payload)).bytes().into())
    }

    fn claim(&mut self, Peer(from): Peer, serial: u32, header: Header, request: Option<u32>) {
        if let Some((payload, overhead)) = self.unclaimed.remove(&(from, serial)) {
            return self.receive(from, (header, request), payload, overhead);
        }
        self.claimed.insert((from, serial), (header, request));
        self.ask(Request::Claim { from, serial });
    }

    fn unpaid_requests(&self) -> Vec<u32> {
        self.unpaid.keys().copied().collect()
    }

    fn pay_for_request(&mut self, request: u32) {
        let seconds = self.unpaid.remove(&request).unwrap_or(0.0);
        self.pay_overhead(seconds);
    }

    fn simulate_collective(&mut self, collective: SimulatedCollective) {
        self.is_in_collective = true;
        self.ask(Request::Collective(collective));
    }

    fn sleep(&mut self, receives: Option<Vec<MatchKey>>, wake_threshold: usize) {
        if self.has_left {
            // Nobody keeps the time for a rank that has finished with MPI.
            self.engine_time = self.clock().now();
            return;
        }
        let pause = Pause { receives, wake_threshold, alarm: self.alarm, busy_until: self.clock().now() };
        self.submit(Request::Pause(pause));
        self.await_reply();
    }

    fn standstill(&self) -> Option<(f64, String)> {
        self.is_at_standstill.then(|| (self.engine_time, self.config.host.clone()))
    }

    fn set_alarm(&mut self, alarm: Alarm) -> Alarm {
        mem::replace(&mut self.alarm, alarm)
    }

    fn alarm_has_expired(&self) -> bool {
        matches!(self.alarm, Alarm::At(time) if time <= self.engine_time)
    }

    fn begin_call(&mut self, is_engine_idle: bool) -> Option<f64> {
        (self.send_call, self.receive_call, self.is_in_collective) = Default::default();
        let (now, slack) = (self.clock().now(), if self.clock().counts_cpu() { SLACK } else { EPSILON });
        if self.published > MOST_PUBLISHED && !self.has_left {
            self.published = 0;
            return Some(now);
        }
        // A rank must not get past its host's failure, nor past the news of another's death.
        let may_miss_death =
            self.config.fails_at.is_some_and(|time| time <= now) || tutti_bootstrap::deaths().is_some();
        if self.has_left || is_engine_idle && !self.shares_memory && !may_miss_death {
            self.caught_up = now;
        } else if now > self.caught_up + slack {
            return Some(now);
        }
        self.engine_time = now;
        None
    }

    fn note_poll(&mut self, poll: Poll, is_hit: bool) {
        self.ask(Request::Polled { poll, is_hit });
    }

    fn wake(&mut self, Peer(rank): Peer) {
        self.ask(Request::Wake(rank));
    }

    fn wake_after(&mut self, span: Duration) {
        self.requests.push((self.clock().now() + span.as_secs_f64() + EPSILON, Request::Wake(self.rank)));
    }

    fn set_frames_timed(&mut self, are_timed: bool) {
        self.are_frames_timed = are_timed;
    }

    fn take_deaths(&mut self) -> Vec<Peer> {
        mem::take(&mut self.deaths)
    }

    fn access_disk(&mut self, access: DiskAccess) {
        self.disk_accesses.0 += 1;
        self.ask(Request::Disk(access));
    }

    fn disk_accesses(&self) -> (u64, u64) {
        self.disk_accesses
    }

    fn serialize_ranks(&mut self) {
        self.shares_memory = true;
        self.ask(Request::SerializeRanks);
    }
}
