//! Parcels, alarms, and the hand-off to the coordinator.

use std::mem;

use tutti_sim_protocol::{Cargo, Dispatch, Notice, Pause, Reply, Request, Turn};
use tutti_transport::simulated::{
    Alarm, Delivery, Poll, PostedReceive, SimulatedCollective, SimulatedMessage, SimulatedNetwork,
};
use tutti_transport::{Header, Payload, Peer};

use crate::{Simulated, or_abort};

/// Where CPU time counts, every call moves the clock a little. So that calls in a row need no hand-off each, a
/// receive may count as posted this many seconds late.
const SLACK: f64 = 5e-6;

/// An alarm may ring early by less than this, together with something else.
const HAIR: f64 = 2e-9;

impl Simulated {
    /// Ends this rank's turn with a last request.
    pub(crate) fn hand_over(&mut self, last: Request) {
        self.ask(last);
        let turn = Turn { requests: mem::take(&mut self.requests), computed: self.clock().computed() };
        or_abort(self.hall.write(self.rank, &turn));
        self.requests = turn.requests;
        self.requests.clear();
        self.hall.hand_over(self.rank);
    }

    pub(crate) fn await_reply(&mut self) {
        self.hall.await_turn(self.rank, &mut self.patience);
        let (now, alarm, notices) = match or_abort(self.hall.read(self.rank)) {
            Reply::Resume { now, alarm, notices } => (now, alarm, notices),
            Reply::Standstill { now, notices } => {
                self.is_at_standstill = true;
                (now, self.alarm, notices)
            }
            Reply::Abort(cause) => tutti_bootstrap::abort(1, &cause),
        };
        (self.present, self.alarm) = (self.present.max(now), alarm);
        self.caught_up = self.present;
        self.clock().advance_to(now);
        for notice in notices {
            match notice {
                Notice::Frame { from, header, payload } => self.deliver(from, header, payload),
                Notice::Message { from, serial, cargo } => match self.claimed.remove(&(from, serial)) {
                    Some(header) => self.deliver(from, header, cargo),
                    None => _ = self.unclaimed.insert((from, serial), cargo),
                },
            }
        }
    }

    fn deliver(&mut self, from: u32, header: Header, cargo: Cargo) {
        self.inbox.push_back((Peer(from), header, cargo));
    }
}

impl SimulatedNetwork for Simulated {
    fn detaches(&self, len: usize) -> bool {
        (len as f64) < self.welcome.detached_below
    }

    fn dispatch(&mut self, Peer(to): Peer, message: SimulatedMessage<'_>, bytes: &dyn Payload) {
        let SimulatedMessage { serial, label, delivery, announcement: (header, payload), receipt } = message;
        let (announcement, cargo) = ((header, Cargo::Inline(payload.into())), self.hall.store().load(bytes));
        let dispatch =
            Dispatch { to, serial, label, delivery, announcement, receipt, cargo: or_abort(cargo) };
        self.ask(Request::Dispatch(Box::new(dispatch)));
    }

    fn make_quiet(&mut self) {
        if let Some((_, Request::Dispatch(dispatch))) = self.requests.last_mut() {
            dispatch.delivery = Delivery::Quiet;
        }
    }

    fn claim(&mut self, Peer(from): Peer, serial: u32, header: Header) {
        if let Some(cargo) = self.unclaimed.remove(&(from, serial)) {
            return self.deliver(from, header, cargo);
        }
        self.claimed.insert((from, serial), header);
        self.ask(Request::Claim { from, serial });
    }

    fn simulate_collective(&mut self, collective: SimulatedCollective) {
        self.ask(Request::Collective(collective));
    }

    fn sleep(&mut self, receives: Option<Vec<PostedReceive>>, quorum: usize) {
        if self.has_left {
            // Nobody keeps the time for a rank that has finished with MPI.
            self.present = self.clock().now();
            return;
        }
        let pause = Pause { receives, quorum, alarm: self.alarm, busy_until: self.clock().now() };
        self.hand_over(Request::Pause(pause));
        self.await_reply();
    }

    fn standstill(&self) -> Option<(f64, String)> {
        self.is_at_standstill.then(|| (self.present, self.welcome.host.clone()))
    }

    fn set_alarm(&mut self, alarm: Alarm) -> Alarm {
        mem::replace(&mut self.alarm, alarm)
    }

    fn alarm_has_expired(&self) -> bool {
        matches!(self.alarm, Alarm::At(time) if time <= self.present)
    }

    fn begin_call(&mut self, is_engine_idle: bool) -> Option<f64> {
        let (now, slack) = (self.clock().now(), if self.clock().counts_cpu() { SLACK } else { HAIR });
        if self.has_left || is_engine_idle && !self.shares_memory {
            self.caught_up = now;
        } else if now > self.caught_up + slack {
            return Some(now);
        }
        self.present = now;
        None
    }

    fn note_poll(&mut self, poll: Poll, is_hit: bool) {
        self.ask(Request::Polled { poll, is_hit });
    }

    fn wake(&mut self, Peer(rank): Peer) {
        self.ask(Request::Wake(rank));
    }

    fn serialize_ranks(&mut self) {
        self.shares_memory = true;
        self.ask(Request::SerializeRanks);
    }
}
