//! The executor of collective plans, for blocking, nonblocking and persistent calls alike.

use tutti_datatype::Buffer;
use tutti_error::{Error, Result, error};
use tutti_plan::{Area, Party, Span, Step};
use tutti_transport::{Doorbell, Transport};

use crate::op::{Owner, Work};
use crate::sink::Fusion;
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
    schedule: Schedule,
    cursor: Cursor,
}

impl Run {
    /// Whether it has more to do than to wait for its last transfers.
    pub fn has_steps_left(&self) -> bool {
        self.cursor.next < self.schedule.plan.steps.len()
    }
}

struct Cursor {
    next: usize,
    scratch: Scratch,
    /// Made when the run first has to wait. It counts the transfers in flight, plus one until the run ends.
    op: Option<OpId>,
    /// The first failure. The run goes on, sending word of it in place of data, so that no rank is left
    /// waiting, or holding a wrong result.
    error: Option<Error>,
}

/// A call of a user's operation, which must be made while the engine is released.
pub struct Chore {
    run: OpId,
    function: UserFunction,
    input: *const u8,
    inout: *mut u8,
    count: usize,
    /// If the result is made in temporary memory: that memory, and the result's real place.
    detour: Option<(Scratch, Buffer)>,
}

impl Chore {
    /// Calls the user's operation. Then hand the chore to [`Engine::finish_chore`].
    pub fn perform(&self) {
        (self.function)(self.input, self.inout, self.count);
    }
}

fn copy(from: &Buffer, to: &Buffer) {
    // SAFETY: a plan writes only to receive areas and scratch, and copies only between disjoint spans.
    unsafe { to.copy_from(from) }
}

impl Cursor {
    #[inline]
    fn buffer(&self, schedule: &Schedule, span: Span) -> Buffer {
        let area = match span.area {
            Area::Send(index) => &schedule.send[index as usize],
            Area::Receive(index) => &schedule.receive[index as usize],
            Area::Scratch => &self.scratch.buffer,
        };
        area.slice(span.offset, span.len)
    }

    /// The address of a span's first element in a reduction.
    #[inline]
    fn address(&self, reducer: &Reducer, span: Span) -> *mut u8 {
        let base = match span.area {
            Area::Send(_) => reducer.send,
            Area::Receive(_) => reducer.receive,
            Area::Scratch => self.scratch.base,
        };
        match span.offset {
            0 => base,
            offset => base.wrapping_offset((offset / reducer.map.size()) as isize * reducer.map.extent()),
        }
    }

    fn fail(&mut self, error: Option<Error>) {
        self.error = self.error.take().or(error);
    }
}

impl<T: Transport> Engine<T> {
    /// Starts a plan. If the caller is going to wait for it anyway, its `patience` lets receives take short cuts.
    #[inline(always)]
    pub fn start(&mut self, schedule: &Schedule, patience: Option<Patience>) -> Started {
        let scratch = match (schedule.plan.scratch, &schedule.reducer) {
            (0, _) => Ok(Scratch::NONE),
            (len, Some(reducer)) => Scratch::elements(len / reducer.map.size(), &reducer.map),
            (len, None) => Scratch::bytes(len),
        };
        let mut cursor = match scratch {
            Ok(scratch) => Cursor { next: 0, scratch, op: None, error: None },
            Err(error) => Cursor { next: 0, scratch: Scratch::NONE, op: None, error: Some(error) },
        };
        let ended = self.advance(schedule, &mut cursor, patience);
        let Some(op) = cursor.op else { return Started::Done(cursor.error.map_or(Ok(()), Err)) };
        if ended {
            self.end_run(op, cursor.error);
        } else {
            self.op(op).work = Work::Run(Some(Box::new(Run { schedule: schedule.clone(), cursor })));
        }
        Started::Pending(op)
    }

    /// Takes steps until one must wait. Returns whether the plan has ended.
    fn advance(&mut self, schedule: &Schedule, cursor: &mut Cursor, patience: Option<Patience>) -> bool {
        while let Some(step) = schedule.plan.steps.get(cursor.next) {
            cursor.next += 1;
            match *step {
                Step::Send { to, data } => {
                    let (peer, context, _) = schedule.team.locate(to);
                    let envelope = Envelope { context, source: schedule.team.rank, tag: schedule.tag };
                    let (data, mode) = match &cursor.error {
                        None => (cursor.buffer(schedule, data), Mode::Standard),
                        Some(error) => (Buffer::EMPTY, Mode::Failure(error.class())),
                    };
                    if let Some(send) = self.send(peer, envelope, &data, mode).op {
                        self.adopt(cursor, send);
                    }
                }
                Step::Receive { from, .. } | Step::ReceiveReduce { from, .. } if cursor.error.is_some() => {
                    self.receive_step(schedule, cursor, from, Buffer::EMPTY.into(), None);
                }
                Step::Copy { .. } | Step::Reduce { .. } if cursor.error.is_some() => {}
                Step::Receive { from, data } => {
                    let sink = Sink::new(cursor.buffer(schedule, data), schedule.exact);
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
                Step::Wait if self.is_in_flight(cursor) => {
                    cursor.next -= 1;
                    return false;
                }
                Step::Wait => cursor.fail(cursor.op.and_then(|op| self.op(op).outcome.error.take())),
                Step::Copy { from, to } => {
                    copy(&cursor.buffer(schedule, from), &cursor.buffer(schedule, to));
                    let (sent, room) = (from.len, to.len);
                    cursor.fail((sent > room).then(|| {
                        error!(Truncate, "this rank sends itself {sent} bytes, but receives only {room}")
                    }));
                }
                Step::Reduce { left, right, into } => {
                    match self.reduce_step(schedule, cursor, [left, right, into]) {
                        Ok(None) => {}
                        Ok(Some(chore)) => {
                            self.op(chore.run).pending += 1;
                            self.chores.push(chore);
                            return false;
                        }
                        Err(error) => cursor.fail(Some(error)),
                    }
                }
            }
        }
        !self.is_in_flight(cursor)
    }

    #[inline(always)]
    fn receive_step(
        &mut self,
        schedule: &Schedule,
        cursor: &mut Cursor,
        from: Party,
        sink: Sink,
        patience: Option<Patience>,
    ) {
        let (peer, context, rank) = schedule.team.locate(from);
        let pattern = Pattern::new(context, Some(rank), Some(schedule.tag));
        if patience.and_then(|patience| self.receive_now(peer, pattern, &sink, patience)).is_some() {
            return;
        }
        let receive = self.receive(Some(peer), pattern, sink);
        self.adopt(cursor, receive);
    }

    fn reduce_step(
        &mut self,
        schedule: &Schedule,
        cursor: &mut Cursor,
        spans: [Span; 3],
    ) -> Result<Option<Chore>> {
        let reducer = schedule.reducer.as_ref().expect("a plan reduces only in a reduction");
        let [left, right, into] = spans;
        let [input, other, mut inout] = spans.map(|span| cursor.address(reducer, span));
        let count = into.len / reducer.map.size();
        let function = match &reducer.combiner {
            Combiner::User(function) => function.clone(),
            Combiner::Kernel(kernel) => {
                // SAFETY: the plan keeps its spans within their areas, and equal or disjoint.
                unsafe { kernel.apply(input, other, inout, count) };
                return Ok(None);
            }
        };
        // A user's operation overwrites its right operand.
        let mut detour = None;
        if into == left {
            let scratch = Scratch::elements(count, &reducer.map)?;
            copy(&cursor.buffer(schedule, right), &scratch.buffer);
            inout = scratch.base;
            detour = Some((scratch, cursor.buffer(schedule, into)));
        } else if into != right {
            copy(&cursor.buffer(schedule, right), &cursor.buffer(schedule, into));
        }
        Ok(Some(Chore { run: self.op_of(cursor), function, input, inout, count, detour }))
    }

    fn op_of(&mut self, cursor: &mut Cursor) -> OpId {
        *cursor.op.get_or_insert_with(|| self.begin(Work::Run(None), 1))
    }

    #[inline]
    fn is_in_flight(&mut self, cursor: &Cursor) -> bool {
        cursor.op.is_some_and(|op| self.op(op).pending > 1)
    }

    /// Makes a transfer the run's own.
    fn adopt(&mut self, cursor: &mut Cursor, transfer: OpId) {
        if let Some(outcome) = self.finish(transfer) {
            return cursor.fail(outcome.error);
        }
        let run = self.op_of(cursor);
        self.op(transfer).owner = Owner::Run(run);
        self.op(run).pending += 1;
    }

    pub(crate) fn transfer_ended(&mut self, run: OpId, error: Option<Error>) {
        let op = self.op(run);
        op.pending -= 1;
        op.outcome.error = op.outcome.error.take().or(error);
        // A run that is being advanced just now will see the count for itself.
        if op.pending == 1 && matches!(op.work, Work::Run(Some(_))) {
            self.resumable.push(run);
        }
    }

    pub(crate) fn resume_runs(&mut self) {
        while let Some(op) = self.resumable.pop() {
            self.resume(op);
        }
    }

    fn resume(&mut self, op: OpId) {
        let Work::Run(Some(mut run)) = std::mem::replace(&mut self.op(op).work, Work::Run(None)) else {
            unreachable!("only a waiting run is resumed")
        };
        if self.advance(&run.schedule, &mut run.cursor, None) {
            self.end_run(op, run.cursor.error);
        } else {
            self.op(op).work = Work::Run(Some(run));
        }
    }

    fn end_run(&mut self, run: OpId, error: Option<Error>) {
        let op = self.op(run);
        op.pending = 0;
        op.outcome.error = op.outcome.error.take().or(error);
        if let Owner::Nobody = op.owner {
            self.finish(run);
        }
    }

    /// A call of a user's operation that some plan is waiting for.
    #[inline]
    pub fn take_chore(&mut self) -> Option<Chore> {
        self.chores.pop()
    }

    /// Lets a plan go on after its chore has been performed.
    pub fn finish_chore(&mut self, chore: Chore) {
        if let Some((scratch, into)) = &chore.detour {
            copy(&scratch.buffer, into);
        }
        self.op(chore.run).pending -= 1;
        self.resume(chore.run);
        self.transport.doorbell().ring();
    }
}
