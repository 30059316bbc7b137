//! A rank's two times, and its hand-offs to the model.
//!
//! As in a simulated process, the *clock* is the program's and runs ahead while it computes, and the *engine time* dates
//! each request.

use std::collections::VecDeque;
use std::mem;

use tutti_error::Result;
use tutti_sim_protocol::{Batch, Notice, Pause, Request, Sender};
use tutti_transport::simulated::{Alarm, MatchKey, ReceiveCall, SimulatedCollective};

use super::Job;
use crate::trace::Name;

/// An alarm may expire early by less than this, together with something else.
const EPSILON: f64 = 2e-9;

/// A key of [`Job::ops`].
pub type OpId = usize;

/// A send, a receive or a nonblocking collective.
#[derive(Default)]
pub struct Op {
    /// The transfers that it waits for.
    pub in_flight: u32,
    /// The steps that a collective has left.
    pub steps: Option<Box<SimulatedCollective>>,
    pub is_freed: bool,
    /// Of a receive that the program has made itself.
    pub receive_call: Option<ReceiveCall>,
    /// What its rank must pay when it completes it.
    pub overhead: f64,
    /// The place of the action that started it.
    pub action: usize,
}

impl Op {
    pub fn is_done(&self) -> bool {
        self.in_flight == 0 && self.steps.is_none()
    }
}

/// An operation that the trace can name.
pub struct Named {
    pub name: Name,
    pub op: OpId,
    /// Whether its last test has succeeded, if it has had one.
    pub test: Option<bool>,
}

/// What keeps a rank from its next action.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Awaited {
    #[default]
    Nothing,
    Alarm,
    Op(OpId),
    AllRequests,
    AnyRequest,
    /// The alarm, after which it tests its last request, or none.
    Test {
        is_named: bool,
    },
    /// The alarm for the end of the job.
    OtherRanks,
    /// It has left.
    Never,
}

pub struct RankState {
    pub number: u32,
    /// How many actions it has begun.
    pub next: usize,
    pub awaited: Awaited,
    pub alarm: Alarm,
    pub clock: f64,
    pub engine_time: f64,
    /// Nothing that it sends leaves earlier.
    pub overheads_end: f64,
    pub sender: Sender,
    pub computed: f64,
    /// Oldest first.
    pub requests: VecDeque<Named>,
    /// Whether an action has ended requests that the program's call may have left open.
    pub has_guessed: bool,
    pub posted: VecDeque<(MatchKey, OpId)>,
    /// The serial numbers of the messages that no receive has matched.
    pub unexpected: VecDeque<(MatchKey, u32)>,
    /// The sum over its operations.
    pub in_flight: usize,
    /// How many of those are freed, or have steps left.
    pub in_background: usize,
    batch: Vec<(f64, Request)>,
}

impl RankState {
    pub fn new(number: u32) -> Self {
        let (next, awaited, clock, engine_time, overheads_end, computed) = Default::default();
        let (requests, has_guessed, posted, unexpected, in_flight, in_background, batch) = Default::default();
        Self {
            number,
            next,
            awaited,
            alarm: Alarm::Never,
            clock,
            engine_time,
            overheads_end,
            sender: Sender::default(),
            computed,
            requests,
            has_guessed,
            posted,
            unexpected,
            in_flight,
            in_background,
            batch,
        }
    }
}

/// A rank while it runs.
pub(super) struct Rank<'a, 'b> {
    pub job: &'a mut Job<'b>,
    pub state: &'a mut RankState,
}

impl Rank<'_, '_> {
    pub fn resume(&mut self, now: f64, alarm: Alarm, notices: Vec<Notice>) -> Result {
        let state = &mut *self.state;
        (state.engine_time, state.clock, state.alarm) =
            (state.engine_time.max(now), state.clock.max(now), alarm);
        notices.into_iter().for_each(|notice| self.take_notice(notice));
        self.run()
    }

    /// Takes actions until it must wait.
    pub fn run(&mut self) -> Result {
        while self.has_come() {
            let state = &mut *self.state;
            if state.awaited == Awaited::OtherRanks {
                state.awaited = Awaited::Never;
                self.submit(Request::Leave);
                return Ok(());
            }
            (state.awaited, state.alarm) = (Awaited::Nothing, Alarm::Never);
            // An engine that has work must first run through the time for which its program was busy.
            if state.in_flight > 0 && state.clock > state.engine_time + EPSILON {
                (state.awaited, state.alarm) = (Awaited::Alarm, Alarm::At(state.clock));
            } else {
                state.engine_time = state.clock;
                self.take_action()?;
            }
        }
        self.pause();
        Ok(())
    }

    /// Whether what it awaits has come. If so, that is dealt with.
    fn has_come(&mut self) -> bool {
        let has_expired = matches!(self.state.alarm, Alarm::At(time) if time <= self.state.engine_time);
        match self.state.awaited {
            Awaited::Nothing => true,
            Awaited::Alarm | Awaited::OtherRanks => has_expired,
            Awaited::Op(op) => self.end_if_done(op),
            Awaited::AllRequests => self.end_all_requests(),
            Awaited::AnyRequest => self.end_any_request(),
            Awaited::Test { is_named } => has_expired.then(|| self.end_test(is_named)).is_some(),
            Awaited::Never => false,
        }
    }

    fn pause(&mut self) {
        let RankState { awaited, alarm, clock, ref posted, in_flight, in_background, .. } = *self.state;
        let needs_all = awaited == Awaited::AllRequests && in_background == 0;
        let wake_threshold = if needs_all { in_flight } else { 1 };
        let receives = posted.is_empty().then(Vec::new);
        self.submit(Request::Pause(Pause { receives, wake_threshold, alarm, busy_until: clock }));
    }

    pub fn ask(&mut self, request: Request) {
        let RankState { engine_time, overheads_end, .. } = *self.state;
        let time = if matches!(request, Request::Send { .. }) {
            engine_time.max(overheads_end)
        } else {
            engine_time
        };
        self.state.batch.push((time, request));
    }

    fn submit(&mut self, last: Request) {
        self.ask(last);
        let batch = Batch { requests: mem::take(&mut self.state.batch), computed: self.state.computed };
        self.job.model.add_requests(self.state.number, batch);
    }

    /// Keeps the program busy, while its engine goes on.
    pub fn pay_overhead(&mut self, seconds: f64) {
        if seconds > 0.0 {
            self.state.overheads_end = self.state.overheads_end.max(self.state.engine_time) + seconds;
            self.state.clock += seconds;
        }
    }

    pub fn await_alarm(&mut self, alarm: Alarm, awaited: Awaited) {
        (self.state.alarm, self.state.awaited) = (alarm, awaited);
    }
}
