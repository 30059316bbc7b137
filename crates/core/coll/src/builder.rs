//! Collects a plan's steps and hands out its scratch.

use std::ops::Range;
use std::rc::Rc;

use crate::span::Excerpt;
use crate::tuning::MOST_IN_A_ROUND;
use crate::{Area, Domains, Party, Plan, Reduction, Shape, Span, Step};

/// A plan under construction, as a series of rounds that each end in [`Self::wait`].
///
/// Steps that would move no bytes are dropped. Every algorithm ends its last round, so that they compose.
pub(crate) struct Builder {
    pub rank: u32,
    pub size: u32,
    pub remote_size: Option<u32>,
    pub oversubscribed: bool,
    /// Whether the ranks are on several hosts.
    pub spans_hosts: bool,
    /// `None` unless some ranks share a host and some do not.
    pub hosts: Option<Rc<Domains>>,
    /// If the ranks of this rank's host have slots, the levels of its caches that divide them, outermost first.
    pub levels: Option<Rc<[Rc<Domains>]>>,
    /// The number of the team's last round in slots.
    pub round: u64,
    pub plan: Plan,
    /// What this round sends from.
    sending: Vec<Span>,
    /// Held back until the round ends, because the executor may spin in a receive.
    receives: Vec<Step>,
    /// Reductions of what this round receives.
    after_wait: Vec<Step>,
    /// The scratch that outlives this round.
    kept: usize,
    /// The scratch in use, this round's temporaries included.
    used: usize,
}

impl Builder {
    pub fn new(&Shape { rank, size, remote_size, oversubscribed, ref hosts, ref slots }: &Shape) -> Self {
        Self {
            rank,
            size,
            remote_size,
            oversubscribed: oversubscribed && hosts.is_none(),
            spans_hosts: hosts.is_some(),
            hosts: hosts.clone().filter(|hosts| hosts.count() < size),
            levels: slots.as_ref().map(|levels| levels.0.clone()),
            round: 0,
            plan: Plan::default(),
            sending: Vec::new(),
            receives: Vec::new(),
            after_wait: Vec::new(),
            kept: 0,
            used: 0,
        }
    }

    pub fn finish(mut self) -> Plan {
        self.wait();
        self.plan.steps.pop_if(|step| *step == Step::Wait);
        self.plan
    }

    /// Whether the team's ranks meet in slots. Two have no use for them, as their ring moves each cache line only once.
    pub fn has_slots(&self) -> bool {
        self.levels.is_some() && !self.spans_hosts && self.size > 2
    }

    /// The caches or NUMA nodes that divide a team on one host.
    pub fn caches(&self) -> Option<Rc<Domains>> {
        self.levels.as_ref().filter(|_| self.has_slots())?.first().cloned()
    }

    /// The same, if the team is too large to meet in one round. Where ranks take turns, each round would cost a turn.
    pub fn level(&self) -> Option<Rc<Domains>> {
        self.caches().filter(|_| self.size > MOST_IN_A_ROUND && !self.oversubscribed)
    }

    /// The hosts that divide the team, or else its [level](Self::level).
    pub fn domains(&self) -> Option<Rc<Domains>> {
        self.hosts.clone().or_else(|| self.level())
    }

    /// How many ranks the user's blocks are for.
    pub fn peers(&self) -> u32 {
        self.remote_size.unwrap_or(self.size)
    }

    pub fn peer(&self, rank: u32) -> Party {
        if self.remote_size.is_some() { Party::Remote(rank) } else { Party::Local(rank) }
    }

    pub fn is_me(&self, peer: u32) -> bool {
        self.peer(peer) == Party::Local(self.rank)
    }

    /// Scratch for the rest of the plan.
    pub fn scratch(&mut self, len: usize) -> Span {
        let span = self.temporary(len);
        self.kept = self.used;
        span
    }

    /// Scratch for these bytes of a longer vector.
    pub fn excerpt(&mut self, bytes: Range<usize>) -> Excerpt {
        Excerpt { span: self.scratch(bytes.len()), start: bytes.start }
    }

    /// Scratch that is handed out again once this round has ended.
    pub fn temporary(&mut self, len: usize) -> Span {
        let span = Span { area: Area::Scratch, offset: self.used, len };
        self.used = self.used.saturating_add(len);
        self.plan.scratch = self.plan.scratch.max(self.used);
        span
    }

    pub fn send(&mut self, to: Party, data: Span) {
        if data.len > 0 {
            self.start_send(to, data);
        }
    }

    pub fn receive(&mut self, from: Party, data: Span) {
        if data.len > 0 {
            self.receives.push(Step::Receive { from, data });
        }
    }

    pub fn send_signal(&mut self, to: Party) {
        self.start_send(to, Span::EMPTY);
    }

    pub fn receive_signal(&mut self, from: Party) {
        self.receives.push(Step::Receive { from, data: Span::EMPTY });
    }

    fn start_send(&mut self, to: Party, data: Span) {
        self.sending.push(data);
        self.plan.steps.push(Step::Send { to, data });
    }

    pub fn copy(&mut self, from: Span, to: Span) {
        if from.len > 0 && from != to {
            self.plan.steps.push(Step::Copy { from, to });
        }
    }

    pub fn reduce(&mut self, op: Reduction, left: Span, right: Span, into: Span) {
        if into.len > 0 {
            self.plan.steps.push(reduce_step(op, left, right, into));
        }
    }

    /// Receives an operand and leaves its reduction with `mine` in `into` when the round ends.
    /// If the round also sends `into`, that send must have been added already.
    pub fn combine(&mut self, op: Reduction, from: Party, mine: Span, into: Span, theirs_first: bool) {
        if into.len == 0 {
            return;
        }
        let writable = !self.sending.contains(&into);
        if op.fusable && writable {
            return self.receives.push(Step::ReceiveReduce { from, mine, into, theirs_first });
        }
        let lands_on_result = writable && into != mine && (!theirs_first || op.takes_any_order());
        let theirs = if lands_on_result { into } else { self.temporary(into.len) };
        self.receive(from, theirs);
        let (left, right) = if theirs_first { (theirs, mine) } else { (mine, theirs) };
        self.after_wait.push(reduce_step(op, left, right, into));
    }

    /// Ends the round.
    pub fn wait(&mut self) {
        if !(self.sending.is_empty() && self.receives.is_empty()) {
            self.plan.steps.append(&mut self.receives);
            self.plan.steps.push(Step::Wait);
            self.plan.steps.append(&mut self.after_wait);
            self.sending.clear();
        }
        self.used = self.kept;
    }
}

/// Prefers a result on the right, which is where a user's operation leaves it.
fn reduce_step(op: Reduction, left: Span, right: Span, into: Span) -> Step {
    if into == left && op.takes_any_order() {
        Step::Reduce { left: right, right: left, into }
    } else {
        Step::Reduce { left, right, into }
    }
}
