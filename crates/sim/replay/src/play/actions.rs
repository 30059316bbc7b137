//! What each action does, and the requests that they leave.

use tutti_error::{Result, ensure};
use tutti_sim_protocol::Request;
use tutti_transport::simulated::{Alarm, Poll, ReceiveCall, SendCall};

use super::messages::key;
use super::rank::{Awaited, Named, Op, OpId, Rank};
use crate::trace::{Action, Mode, Name, Source};

const PARTIAL_WAITALL: &str =
    "the trace does not name the requests of a waitall, so it waits for all that are open";
const FAILED_TEST: &str = "a request fails its last test and has no wait, so its rank goes on without it";
const SHARED_CORES: &str = "ranks that outnumber their host's cores share them, even while some only wait";

impl Rank<'_, '_> {
    pub fn take_action(&mut self) -> Result {
        let me = self.state.number;
        let Some(&(action, _)) = self.job.trace.scripts[me as usize].actions.get(self.state.next) else {
            self.finalize();
            return Ok(());
        };
        self.state.next += 1;
        match action {
            Action::Compute(_) if !self.job.model.platform().config.computes => {}
            Action::Compute(flops) | Action::Reduce(flops) => {
                if self.job.model.shares_core(me) {
                    self.note(SHARED_CORES, self.state.next - 1);
                }
                let end = self.job.model.compute(me, self.state.clock, flops)?;
                (self.state.computed, self.state.clock) =
                    (self.state.computed + (end - self.state.clock), end);
            }
            Action::Sleep(seconds) => self.state.clock += seconds,
            Action::Send { to, tag, len, mode, id } => {
                let call = match (id, mode) {
                    (Some(_), _) => SendCall::Nonblocking,
                    (None, Mode::Synchronous) => SendCall::Synchronous,
                    (None, _) => SendCall::Blocking,
                };
                let op = self.new_op();
                to.inspect(|&to| self.send(op, to, key(Some(me), tag), len, (mode, call)));
                self.start(op, id.map(|id| Name { from: Some(me), to, tag, id }));
            }
            Action::Receive { from, tag, id } => {
                let op = self.new_op();
                if from != Source::ProcNull {
                    self.job.ops[op].receive_call = Some(match (id, from.rank()) {
                        (Some(_), _) => ReceiveCall::Nonblocking,
                        (None, Some(_)) => ReceiveCall::Blocking,
                        (None, None) => ReceiveCall::Wildcard,
                    });
                    self.receive(op, key(from.rank(), tag));
                }
                self.start(op, id.map(|id| Name { from: from.rank(), to: Some(me), tag, id }));
            }
            Action::Collective { call, id } => self.start_collective(call, id)?,
            Action::Wait(name) => self.take_request(name)?.into_iter().for_each(|it| self.start(it.op, None)),
            Action::Test(name) => self.take_request(name)?.into_iter().for_each(|it| self.test(it)),
            Action::Free(name) => self.take_request(name)?.into_iter().for_each(|it| self.free(it.op)),
            Action::WaitAll(count) => self.wait_all(count),
            Action::WaitAny => (self.state.awaited, self.state.has_guessed) = (Awaited::AnyRequest, true),
            Action::Poll => self.await_alarm(Alarm::After(Poll::Test), Awaited::Test { is_named: false }),
        }
        Ok(())
    }

    pub fn new_op(&mut self) -> OpId {
        self.job.ops.insert(Op { action: self.state.next - 1, ..Op::default() })
    }

    /// Waits for an operation, unless it has a name to be waited for by.
    pub fn start(&mut self, op: OpId, name: Option<Name>) {
        match name {
            Some(name) => self.state.requests.push_back(Named { name, op, test: None }),
            None => self.state.awaited = Awaited::Op(op),
        }
    }

    fn note(&mut self, text: &str, action: usize) {
        self.job.notes.add(text, || self.job.trace.place(self.state.number, action));
    }

    fn take_request(&mut self, name: Name) -> Result<Option<Named>> {
        let place = self.state.requests.iter().position(|request| request.name == name);
        ensure!(
            place.is_some() || self.state.has_guessed,
            Arg,
            "{}: no open request of this rank has that source, destination and tag",
            self.job.trace.quote(self.state.number, self.state.next - 1)
        );
        Ok(place.and_then(|place| self.state.requests.remove(place)))
    }

    /// A request outlives a test that succeeds, since it may have failed when the trace was recorded.
    fn test(&mut self, request: Named) {
        if request.test != Some(true) {
            self.await_alarm(Alarm::After(Poll::Test), Awaited::Test { is_named: true });
        }
        self.state.requests.push_back(request);
    }

    pub fn end_test(&mut self, is_named: bool) {
        let is_done = |request: &Named| self.job.ops[request.op].is_done();
        let is_hit = match self.state.requests.back_mut().filter(|_| is_named) {
            Some(request) => *request.test.insert(is_done(request)),
            None => self.state.requests.iter().all(is_done),
        };
        self.ask(Request::Polled { poll: Poll::Test, is_hit });
    }

    fn free(&mut self, op: OpId) {
        if !self.end_if_done(op) {
            self.job.ops[op].is_freed = true;
            self.state.in_background += 1;
        }
    }

    fn wait_all(&mut self, count: Option<u32>) {
        let untested = self.state.requests.iter().filter(|request| request.test.is_none()).count();
        if count.is_some_and(|count| (count as usize) < untested) {
            self.note(PARTIAL_WAITALL, self.state.next - 1);
            self.state.has_guessed = true;
        }
        self.state.awaited = Awaited::AllRequests;
    }

    pub fn end_if_done(&mut self, op: OpId) -> bool {
        let ended = self.job.ops[op].is_done().then(|| self.job.ops.remove(op));
        ended.map(|op| self.pay_overhead(op.overhead)).is_some()
    }

    pub fn end_all_requests(&mut self) -> bool {
        // Each is paid for while the others are awaited.
        let due = |request: &Named| std::mem::take(&mut self.job.ops[request.op].overhead);
        let seconds = self.state.requests.iter().map(due).sum();
        self.pay_overhead(seconds);
        while let Some(&Named { op, .. }) = self.state.requests.front()
            && self.end_if_done(op)
        {
            self.state.requests.pop_front();
        }
        self.state.requests.is_empty()
    }

    pub fn end_any_request(&mut self) -> bool {
        let place = self.state.requests.iter().position(|request| self.job.ops[request.op].is_done());
        let ended = place.and_then(|place| self.state.requests.remove(place));
        ended.map_or(self.state.requests.is_empty(), |request| self.end_if_done(request.op))
    }

    /// Waits for the open requests, and then for the other ranks, which may need its freed receives.
    fn finalize(&mut self) {
        if let Some(request) = self.state.requests.iter().find(|request| request.test == Some(false)) {
            self.note(FAILED_TEST, self.job.ops[request.op].action);
        }
        match self.state.requests.is_empty() {
            true => self.await_alarm(Alarm::Together, Awaited::OtherRanks),
            false => self.state.awaited = Awaited::AllRequests,
        }
    }
}
