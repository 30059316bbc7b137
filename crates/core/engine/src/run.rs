//! The executor of collective plans, for blocking, nonblocking and persistent calls alike.

use std::rc::Rc;

use tutti_coll::{Area, Party, Plan, Span, Step};
use tutti_datatype::Buffer;
use tutti_error::{Class, Error, Result, error};
use tutti_transport::simulated::Work as CoreWork;
use tutti_transport::{Doorbell, Peer, Stamp, Transport};

use crate::gpu::reduce_on;
use crate::host_copies::HostCopies;
use crate::op::{Owner, Work, in_collective};
use crate::send::Outgoing;
use crate::sink::Fusion;
use crate::slots::Round;
use crate::{
    Combiner, Engine, Envelope, Mode, OpId, Patience, Pattern, Reducer, Schedule, Scratch, Sink, UserFunction,
};

/// What came of starting a plan.
pub enum Started {
    /// It ran to its end.
    Done(Result),
    /// It goes on as this operation.
    Pending(OpId),
}

/// A plan in progress.
pub(crate) struct Run {
    pub schedule: Schedule,
    pub cursor: Cursor,
}

impl Run {
    /// Whether it has more to do than to wait for its last transfers.
    pub fn has_steps_left(&self) -> bool {
        self.cursor.next < self.schedule.plan.steps.len()
    }

    /// Gives it another plan from now on. Tells how many steps of the old one it has taken.
    pub fn restart_with(&mut self, plan: Rc<Plan>) -> usize {
        self.schedule.plan = plan;
        std::mem::take(&mut self.cursor.next)
    }

    /// Its next step, if that is in slots.
    pub fn round(&self) -> Option<Round<'_>> {
        match self.schedule.plan.steps.get(self.cursor.next)? {
            Step::Publish(transfer)
            | Step::Collect(transfer)
            | Step::CollectReduce { from: transfer, .. } => {
                Some(Round::new(&self.schedule, &self.cursor, transfer))
            }
            _ => None,
        }
    }

    /// The same, if it reads there.
    pub fn collection(&self) -> Option<Round<'_>> {
        self.round().filter(|_| !matches!(self.schedule.plan.steps[self.cursor.next], Step::Publish(_)))
    }

    /// The processes that its steps may name.
    pub fn peers(&self) -> impl Iterator<Item = Peer> {
        let team = &self.schedule.team;
        team.remote.iter().chain([&team.local]).flat_map(|(rank_map, _)| rank_map.peers())
    }
}

pub(crate) struct Cursor {
    next: usize,
    scratch: Scratch,
    /// Made when the run first has to wait. It counts the transfers in flight, plus one while the cursor is needed.
    op: Option<OpId>,
    /// The first failure. The run goes on, sending word of it in place of data, so that no rank is left
    /// waiting, or holding a wrong result.
    pub error: Option<Error>,
    pub stamp: Stamp,
    /// Whether another rank has proved to have another plan, so that what this one awaits may never come.
    pub is_out_of_step: bool,
    /// Copies of the operands of a reduction in slots, while some are on their way as messages.
    pub operands: Option<Box<Scratch>>,
    /// What the schedule has in place of the user's buffers on a GPU.
    host_copies: Option<Box<HostCopies>>,
}

/// A call of a user's operation, which must be made while the engine is released.
pub struct UserOpCall {
    run: OpId,
    function: UserFunction,
    input: *const u8,
    inout: *mut u8,
    count: usize,
    /// If the result is made in temporary memory: that memory, and the result's real place.
    detour: Option<(Scratch, Buffer)>,
}

// SAFETY: a shared reference can only call the function, which is `Sync`. No count of an `Rc` changes.
unsafe impl Sync for UserOpCall {}

impl UserOpCall {
    /// Calls the user's operation. Then hand the call to [`Engine::finish_user_op_call`].
    pub fn perform(&self) {
        (self.function)(self.input, self.inout, self.count);
    }
}

fn copy(from: &Buffer, to: &Buffer) -> Result {
    // SAFETY: a plan writes only to receive areas and scratch, and copies only between disjoint spans.
    unsafe { to.try_copy_from(from) }
}

impl Cursor {
    #[inline(always)]
    pub fn area<'a>(&'a self, schedule: &'a Schedule, area: Area) -> &'a Buffer {
        match area {
            Area::Send(index) => &schedule.send[index as usize],
            Area::Receive(index) => &schedule.receive[index as usize],
            Area::Scratch => &self.scratch.buffer,
        }
    }

    #[inline]
    pub fn buffer(&self, schedule: &Schedule, span: Span) -> Buffer {
        self.area(schedule, span.area).slice(span.offset, span.len)
    }

    /// The address of a span's first element in a reduction.
    #[inline]
    pub fn address(&self, reducer: &Reducer, span: Span) -> *mut u8 {
        let base = match span.area {
            Area::Send(_) => reducer.send,
            Area::Receive(_) => reducer.receive,
            Area::Scratch => self.scratch.base,
        };
        match span.offset {
            0 => base,
            offset if reducer.map.extent() == reducer.map.size() as isize => base.wrapping_add(offset),
            offset => base.wrapping_offset((offset / reducer.map.size()) as isize * reducer.map.extent()),
        }
    }

    /// The message of a send step.
    #[inline(always)]
    fn outgoing(&self, schedule: &Schedule, to: Party, data: Span) -> (Peer, Envelope, Buffer, Mode) {
        let (peer, context, _) = schedule.team.locate(to);
        let (data, mode) = match &self.error {
            None if schedule.reducer.is_some() => (self.buffer(schedule, data), Mode::Reduction),
            None => (self.buffer(schedule, data), Mode::Collective(schedule.flow)),
            Some(error) => (Buffer::EMPTY, Mode::Failure(error.class())),
        };
        (peer, Envelope { context, source: schedule.team.rank, tag: schedule.tag }, data, mode)
    }

    pub fn fail(&mut self, error: Option<Error>) {
        self.error = self.error.take().or(error);
    }
}

impl<T: Transport> Engine<T> {
    /// Starts a plan. A caller that is going to wait for it anyway has the `patience` to spin in its receives.
    #[inline(always)]
    pub fn start(&mut self, schedule: &Schedule, patience: Patience) -> Started {
        match &schedule.plan.on_gpus {
            Some(plan) => self.start_with_vote(schedule, plan, patience),
            None => self.start_plan(schedule, patience),
        }
    }

    /// Starts the steps of a plan.
    #[inline(always)]
    pub(crate) fn start_plan(&mut self, schedule: &Schedule, patience: Patience) -> Started {
        let stamp = schedule.take_stamp();
        if tutti_gpu::is_loaded() && HostCopies::are_needed(schedule) {
            return self.start_on_host_copies(schedule, stamp, patience);
        }
        self.start_run(schedule, stamp, Scratch::of(schedule), None, patience)
    }

    /// An operation that has ended with an error.
    pub fn failed(&mut self, error: Error) -> OpId {
        let op = self.begin(Work::Run(None), 1);
        self.leave_tail(op, Some(error));
        op
    }

    #[cold]
    fn start_on_host_copies(&mut self, schedule: &Schedule, stamp: Stamp, patience: Patience) -> Started {
        match HostCopies::new(schedule) {
            Ok((copies, on_host)) => {
                self.start_run(&on_host, stamp, Scratch::of(schedule), Some(Box::new(copies)), patience)
            }
            Err(error) => self.start_run(schedule, stamp, Err(error), None, patience),
        }
    }

    /// A run that has no scratch only passes its failure on.
    #[inline(always)]
    pub(crate) fn start_run(
        &mut self,
        schedule: &Schedule,
        stamp: Stamp,
        scratch: Result<Scratch>,
        host_copies: Option<Box<HostCopies>>,
        patience: Patience,
    ) -> Started {
        if self.faults.any
            && let Some(error) = self.refuse_run(schedule)
        {
            return Started::Done(Err(error));
        }
        let (scratch, error) = scratch.map_or_else(|error| (Scratch::NONE, Some(error)), |it| (it, None));
        let mut cursor = Cursor {
            next: 0,
            scratch,
            op: None,
            error,
            stamp,
            is_out_of_step: false,
            operands: None,
            host_copies,
        };
        let is_spent = self.advance(schedule, &mut cursor, patience);
        let Some(op) = cursor.op else { return Started::Done(cursor.error.map_or(Ok(()), Err)) };
        if is_spent {
            self.leave_tail(op, cursor.error);
        } else {
            self.op(op).work = Work::Run(Some(Box::new(Run { schedule: schedule.clone(), cursor })));
        }
        Started::Pending(op)
    }

    /// Takes steps until one must wait. Returns whether the run has no more need of its schedule and cursor.
    fn advance(&mut self, schedule: &Schedule, cursor: &mut Cursor, patience: Patience) -> bool {
        while let Some(step) = schedule.plan.steps.get(cursor.next) {
            cursor.next += 1;
            match *step {
                Step::Send { to, data } if self.defers(schedule.team.local.1) => {
                    self.send_late(schedule, cursor, to, data)
                }
                Step::Send { to, data } => {
                    let (peer, envelope, data, mode) = cursor.outgoing(schedule, to, data);
                    if let Some(send) = self.send(peer, envelope, &data, mode).op {
                        self.adopt(cursor, send);
                    }
                }
                Step::Receive { from, .. } | Step::ReceiveReduce { from, .. } if cursor.error.is_some() => {
                    self.receive_step(schedule, cursor, from, Buffer::EMPTY.into(), Patience::Once);
                }
                Step::Copy { .. } | Step::Reduce { .. } if cursor.error.is_some() => {}
                Step::Receive { from, data } => {
                    let mut sink = Sink::new(cursor.buffer(schedule, data), schedule.exact);
                    sink.flow = schedule.flow;
                    self.receive_step(schedule, cursor, from, sink, patience);
                }
                Step::ReceiveReduce { from, mine, into, theirs_first } => {
                    let Some(reducer @ &Reducer { combiner: Combiner::Kernel(kernel), .. }) =
                        schedule.reducer.as_ref()
                    else {
                        unreachable!("only predefined operations are fused")
                    };
                    let (unit, mine) = (reducer.map.size(), cursor.address(reducer, mine));
                    let sink = Sink::fused(
                        cursor.buffer(schedule, into),
                        Fusion { kernel, unit, mine, theirs_first },
                    );
                    self.receive_step(schedule, cursor, from, sink, patience);
                }
                Step::Wait | Step::Publish(_) if !self.end_transfers(cursor) => {
                    cursor.next -= 1;
                    return false;
                }
                Step::Wait => {}
                Step::Collect(_) | Step::CollectReduce { .. }
                    if cursor.is_out_of_step && cursor.operands.is_none() => {}
                Step::Publish(ref to) => {
                    if !self.publish(Round::new(schedule, cursor, to), cursor) {
                        return self.try_again(cursor);
                    }
                }
                Step::Collect(ref from) => {
                    if !self.collect(Round::new(schedule, cursor, from), cursor, patience) {
                        return self.try_again(cursor);
                    }
                }
                Step::CollectReduce { ref from, fold, into } => {
                    if !self.collect_reduce(
                        Round::new(schedule, cursor, from),
                        cursor,
                        (fold, into),
                        patience,
                    ) {
                        return self.try_again(cursor);
                    }
                }
                Step::Copy { from, to } => {
                    self.charge(CoreWork::Copy, from.len);
                    cursor.fail(copy(&cursor.buffer(schedule, from), &cursor.buffer(schedule, to)).err());
                    let (sent, room) = (from.len, to.len);
                    cursor.fail((sent > room).then(|| {
                        error!(Truncate, "this rank sends itself {sent} bytes, but receives only {room}")
                    }));
                }
                Step::Reduce { left, right, into } => {
                    match self.reduce_step(schedule, cursor, [left, right, into]) {
                        Ok(None) => {}
                        Ok(Some(call)) => {
                            self.op(call.run).pending += 1;
                            self.user_op_calls.push(call);
                            return false;
                        }
                        Err(error) => cursor.fail(Some(error)),
                    }
                }
            }
        }
        if cursor.host_copies.is_some() {
            return self.copy_back(cursor);
        }
        schedule.plan.scratch == 0 || !self.is_in_flight(cursor)
    }

    /// Ends a run on host copies, unless it still has transfers in flight.
    #[cold]
    fn copy_back(&mut self, cursor: &mut Cursor) -> bool {
        let has_ended = self.end_transfers(cursor);
        if has_ended && cursor.error.is_none() {
            cursor.error = cursor.host_copies.take().and_then(|copies| copies.copy_back().err());
        }
        has_ended
    }

    #[cold]
    fn send_late(&mut self, schedule: &Schedule, cursor: &mut Cursor, to: Party, data: Span) {
        let (peer, envelope, data, mode) = cursor.outgoing(schedule, to, data);
        self.defer_send(cursor, peer, envelope, Outgoing::Lent(data, mode));
    }

    #[inline(always)]
    pub(crate) fn receive_step(
        &mut self,
        schedule: &Schedule,
        cursor: &mut Cursor,
        from: Party,
        sink: Sink,
        patience: Patience,
    ) {
        let (peer, context, rank) = schedule.team.locate(from);
        let pattern = Pattern::new(context, Some(rank), Some(schedule.tag));
        if self.receive_now(peer, pattern, &sink, patience).is_some() {
            return;
        }
        let receive = self.begin_receive(Some(peer), pattern, sink);
        if self.defers(context) {
            self.defer_receive(receive)
        } else {
            self.post(pattern, receive)
        }
        self.adopt(cursor, receive);
    }

    fn reduce_step(
        &mut self,
        schedule: &Schedule,
        cursor: &mut Cursor,
        spans: [Span; 3],
    ) -> Result<Option<UserOpCall>> {
        let reducer = schedule.reducer.as_ref().expect("a plan reduces only in a reduction");
        let [left, right, into] = spans;
        let [input, other, mut inout] = spans.map(|span| cursor.address(reducer, span));
        let count = into.len / reducer.map.size();
        let function = match &reducer.combiner {
            Combiner::User(function) => function.clone(),
            Combiner::Kernel(kernel) => {
                self.charge(CoreWork::Reduce, into.len);
                // SAFETY: the plan keeps its spans within their areas, and equal or disjoint. All areas lie in one memory.
                unsafe {
                    match cursor.area(schedule, into.area).gpu() {
                        None => kernel.apply(input, other, inout, count),
                        Some(gpu) => reduce_on(gpu, *kernel, [input, other, inout], count, into.len)?,
                    }
                }
                return Ok(None);
            }
        };
        // A user's operation overwrites its right operand.
        let mut detour = None;
        if into == left {
            let scratch = Scratch::elements(count, &reducer.map)?;
            copy(&cursor.buffer(schedule, right), &scratch.buffer)?;
            inout = scratch.base;
            detour = Some((scratch, cursor.buffer(schedule, into)));
        } else if into != right {
            copy(&cursor.buffer(schedule, right), &cursor.buffer(schedule, into))?;
        }
        Ok(Some(UserOpCall { run: self.op_of(cursor), function, input, inout, count, detour }))
    }

    fn op_of(&mut self, cursor: &mut Cursor) -> OpId {
        *cursor.op.get_or_insert_with(|| self.begin(Work::Run(None), 1))
    }

    #[inline]
    fn is_in_flight(&mut self, cursor: &Cursor) -> bool {
        cursor.op.is_some_and(|op| self.op(op).pending > 1)
    }

    /// Whether the run's transfers are all complete. If so, it takes on their failure.
    #[inline(always)]
    pub(crate) fn end_transfers(&mut self, cursor: &mut Cursor) -> bool {
        let Some(op) = cursor.op.map(|op| self.op(op)) else { return true };
        if op.pending == 1 {
            cursor.fail(op.outcome.error.take());
        }
        op.pending == 1
    }

    /// Has [`Self::poll_runs`] take the last step again. That counts as one more thing that the run waits for.
    fn try_again(&mut self, cursor: &mut Cursor) -> bool {
        let run = self.op_of(cursor);
        cursor.next -= 1;
        self.op(run).pending += 1;
        self.polled.push_back(run);
        self.unfinished += 1;
        false
    }

    /// Tries each run that waits in slots again. Returns whether any has gone on.
    #[inline(never)]
    pub(crate) fn poll_runs(&mut self) -> bool {
        let (mut moved, count) = (false, self.polled.len());
        for _ in 0..count {
            let run = self.polled.pop_front().expect("only this takes any away");
            self.unfinished -= 1;
            self.op(run).pending -= 1;
            moved |= self.resume(run);
        }
        moved
    }

    /// The class of a run's first failure so far.
    pub(crate) fn error_of_run(&self, run: OpId) -> Option<Class> {
        let op = &self.ops[run];
        let earlier = if let Work::Run(Some(run)) = &op.work { run.cursor.error.as_ref() } else { None };
        earlier.or(op.outcome.error.as_ref()).map(Error::class)
    }

    /// Whether an operation is a run whose present step in slots needs a rank that has died.
    pub(crate) fn waits_for_dead_in_slots(&mut self, id: OpId) -> bool {
        let Work::Run(place) = &mut self.op(id).work else { return false };
        let Some(run) = place.take() else { return false };
        let (is_reading, has_read) = (run.collection().is_some(), run.cursor.operands.is_some());
        let is_stuck = run.round().filter(|_| !has_read).is_some_and(|round| {
            round.partners().any(|(peer, pattern)| {
                self.has_died(peer) && !(is_reading && self.has_come(round, peer, pattern))
            })
        });
        self.op(id).work = Work::Run(Some(run));
        is_stuck
    }

    /// Makes a transfer the run's own.
    pub(crate) fn adopt(&mut self, cursor: &mut Cursor, transfer: OpId) {
        if let Some(outcome) = self.finish(transfer) {
            return cursor.fail(outcome.error.map(in_collective));
        }
        let run = self.op_of(cursor);
        self.op(transfer).owner = Owner::Run(run);
        self.op(run).pending += 1;
    }

    /// Counts off one of the things that a run waits for.
    #[inline]
    pub(crate) fn settle_run(&mut self, run: OpId, error: Option<Error>) {
        let op = self.op(run);
        op.pending -= 1;
        if op.outcome.error.is_none() {
            op.outcome.error = error;
        }
        match (op.pending, &op.work, op.owner) {
            // A run that is being advanced just now will see the count for itself.
            (1, Work::Run(Some(_)), _) => self.resumable.push(run),
            (0, _, Owner::Nobody) => _ = self.ops.remove(run),
            _ => {}
        }
    }

    pub(crate) fn resume_runs(&mut self) {
        while let Some(op) = self.resumable.pop() {
            self.resume(op);
        }
    }

    /// Returns whether it has taken a step.
    fn resume(&mut self, op: OpId) -> bool {
        let Work::Run(Some(mut run)) = std::mem::replace(&mut self.op(op).work, Work::Run(None)) else {
            unreachable!("only a waiting run is resumed")
        };
        let before = run.cursor.next;
        let is_spent = self.advance(&run.schedule, &mut run.cursor, Patience::Once);
        let moved = run.cursor.next > before;
        if is_spent {
            self.leave_tail(op, run.cursor.error);
        } else {
            self.op(op).work = Work::Run(Some(run));
        }
        moved
    }

    pub(crate) fn leave_tail(&mut self, run: OpId, error: Option<Error>) {
        self.op(run).work = Work::Tail;
        self.settle_run(run, error);
    }

    /// Whether [`Self::take_user_op_call`] has any.
    #[inline]
    pub fn has_user_op_calls(&self) -> bool {
        !self.user_op_calls.is_empty()
    }

    /// A call of a user's operation that some plan is waiting for.
    #[inline]
    pub fn take_user_op_call(&mut self) -> Option<UserOpCall> {
        self.user_op_calls.pop()
    }

    /// Lets a plan go on after its call has been performed.
    pub fn finish_user_op_call(&mut self, call: UserOpCall) {
        if let Some((scratch, into)) = &call.detour {
            copy(&scratch.buffer, into).expect("a user's operation works in the host's memory");
        }
        self.op(call.run).pending -= 1;
        self.resume(call.run);
        self.transport.doorbell().ring();
    }
}
