//! Operations in flight, and how they end.
//!
//! Every operation counts what it still waits for: bytes to move, answers to come, or a plan's transfers.
//! Whatever happens settles part of the count, and at zero the operation is complete.

use tutti_datatype::Buffer;
use tutti_error::{COLLECTIVE_MISMATCH, Class, Error, error};
use tutti_transport::{Peer, RemoteKey, Transport};

use crate::run::Run;
use crate::wire::Serial;
use crate::{Context, Engine, Envelope, Mode, Pattern, Sink};

/// An operation, until it is finished or abandoned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpId(pub(crate) u32);

/// How an operation ended. Only a receive fills in the first three fields.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The sender's rank.
    pub source: u32,
    /// The message's tag.
    pub tag: u32,
    /// The bytes that were stored.
    pub len: usize,
    /// Whether it was withdrawn before any match.
    pub cancelled: bool,
    /// What went wrong.
    pub error: Option<Error>,
}

impl Outcome {
    #[inline(always)]
    pub(crate) fn received(envelope: &Envelope, len: usize, sink: &Sink) -> Self {
        let (Envelope { source, tag, .. }, capacity) = (*envelope, sink.capacity());
        let error = (!sink.fits(len)).then(|| misfit(source, len, capacity));
        Self { source, tag, len: len.min(capacity), cancelled: false, error }
    }

    /// Makes a matched receive fail, since its sender has.
    #[cold]
    pub(crate) fn fail_with_sender(&mut self, class: Class) {
        self.error = Some(Error::new(
            class,
            format_args!("the call has failed on rank {}: {}", self.source, class.text()),
        ));
    }
}

const TOO_SMALL: &str = "the receive buffer holds only";

#[cold]
pub(crate) fn misfit(source: u32, len: usize, capacity: usize) -> Error {
    if len > capacity {
        error!(Truncate, "rank {source} sent {len} bytes, but {TOO_SMALL} {capacity}")
    } else {
        error!(Count, "rank {source} sent {len} bytes, but {capacity} were expected")
    }
}

/// Rewords the error of a collective's transfer. Data that do not fit are no fault of a buffer there, but of another call.
#[cold]
pub(crate) fn in_collective(error: Error) -> Error {
    if !matches!(error.class(), Class::Truncate | Class::Count) {
        return error;
    }
    let cause = error.to_string().replace(TOO_SMALL, "this call expects");
    let question = "do all call the same collective, with counts and datatypes that agree?";
    Error::new(error.class(), format_args!("{COLLECTIVE_MISMATCH}: {cause}; {question}"))
}

pub(crate) struct Op {
    pub pending: usize,
    pub owner: Owner,
    pub outcome: Outcome,
    pub work: Work,
}

/// Who hears of an operation's end.
#[derive(Clone, Copy)]
pub(crate) enum Owner {
    Caller,
    Nobody,
    Run(OpId),
    /// An operation of another engine of this process, which this one stands for. Shard 0 is the main engine.
    Relay {
        shard: u8,
        receive: OpId,
    },
}

pub(crate) enum Work {
    Send(Send),
    Receive(Receive),
    /// Empty while the plan is being advanced.
    Run(Option<Box<Run>>),
    /// A plan that has taken its last step, and ends with its transfers.
    Tail,
}

pub(crate) struct Send {
    pub to: Peer,
    pub envelope: Envelope,
    pub serial: Serial,
    pub mode: Mode,
    pub data: Buffer,
    /// How much of it its RTS has announced, and the receiver may still want.
    pub unsent: usize,
    /// Present while its receiver can get at `data`.
    pub key: Option<RemoteKey>,
    pub cancelling: bool,
    /// Whether it is to arrive with no further call here: it is buffered, or is long and its receiver could take it alone.
    pub is_urgent: bool,
    /// The memory behind `data`, if the engine owns it.
    pub _copy: Option<Vec<u8>>,
}

impl Send {
    #[inline]
    pub fn new(to: Peer, envelope: Envelope, serial: Serial, mode: Mode, data: Buffer) -> Self {
        Self {
            to,
            envelope,
            serial,
            mode,
            data,
            unsent: 0,
            key: None,
            cancelling: false,
            is_urgent: false,
            _copy: None,
        }
    }
}

pub(crate) struct Receive {
    /// Unknown while a wildcard receive is unmatched.
    pub from: Option<Peer>,
    /// Present while it is in the queue of posted receives.
    pub pattern: Option<Pattern>,
    pub sink: Sink,
}

impl Op {
    /// The context that it communicates in. A receive forgets that once it is matched, and a plan with its last step.
    pub fn context(&self) -> Option<Context> {
        match &self.work {
            Work::Send(send) => Some(send.envelope.context),
            Work::Receive(receive) => receive.pattern.map(|it| it.context),
            Work::Run(run) => run.as_ref().map(|it| it.schedule.team.local.1),
            Work::Tail => None,
        }
    }

    /// The run that it is a transfer of.
    pub fn run(&self) -> Option<OpId> {
        if let Owner::Run(run) = self.owner { Some(run) } else { None }
    }

    #[inline]
    pub fn send(&mut self) -> &mut Send {
        let Work::Send(send) = &mut self.work else { unreachable!("not a send") };
        send
    }

    #[inline]
    pub fn receive(&mut self) -> &mut Receive {
        let Work::Receive(receive) = &mut self.work else { unreachable!("not a receive") };
        receive
    }
}

impl<T: Transport> Engine<T> {
    /// Whether an operation is complete.
    #[inline]
    pub fn is_done(&self, op: OpId) -> bool {
        self.ops[op].pending == 0
    }

    /// How an operation ended, if it has.
    pub fn outcome(&self, op: OpId) -> Option<&Outcome> {
        self.is_done(op).then(|| &self.ops[op].outcome)
    }

    /// If an operation is complete, forgets it and tells how it ended.
    #[inline(always)]
    pub fn finish(&mut self, op: OpId) -> Option<Outcome> {
        if self.is_done(op) { Some(self.ops.remove(op)) } else { None }
    }

    /// As [`Self::finish`], unless it has failed.
    #[inline(always)]
    pub fn finish_if_ok(&mut self, id: OpId) -> Option<Outcome> {
        let op = self.op(id);
        if op.pending == 0 && op.outcome.error.is_none() { Some(self.ops.remove(id)) } else { None }
    }

    /// Lets an operation go on with nobody to finish it.
    pub fn abandon(&mut self, op: OpId) {
        if self.finish(op).is_none() {
            self.op(op).owner = Owner::Nobody;
        }
    }

    /// Whether a send that was abandoned still needs this process.
    pub fn has_abandoned_sends(&self) -> bool {
        self.ops.iter().any(|(_, op)| matches!((op.owner, &op.work), (Owner::Nobody, Work::Send(_))))
    }

    /// Whether a send in a context, of any shard, still needs this process.
    pub fn is_sending(&self, context: Context) -> bool {
        let is_there =
            |work: &Work| matches!(work, Work::Send(send) if send.envelope.context.in_shard(0) == context);
        self.ops.iter().any(|(_, op)| op.pending > 0 && is_there(&op.work))
    }

    #[inline]
    pub(crate) fn op(&mut self, op: OpId) -> &mut Op {
        &mut self.ops[op]
    }

    #[inline(always)]
    pub(crate) fn begin(&mut self, work: Work, pending: usize) -> OpId {
        self.unfinished += usize::from(!matches!(work, Work::Run(_)));
        self.ops.insert(work, pending)
    }

    /// Counts off part of what a transfer waits for.
    #[inline(always)]
    pub(crate) fn settle(&mut self, transfer: OpId, amount: usize) {
        let op = &mut self.ops[transfer];
        op.pending -= amount;
        if op.pending == 0 {
            self.unfinished -= 1;
            if !matches!((op.owner, &op.work), (Owner::Caller, Work::Receive(_))) {
                self.complete(transfer);
            }
        }
    }

    /// Deregisters a complete transfer's buffer, and tells its owner.
    #[inline(never)]
    fn complete(&mut self, transfer: OpId) {
        let op = &mut self.ops[transfer];
        if let Work::Send(send) = &mut op.work {
            if !self.awaiting.is_empty() {
                self.awaiting.remove(&send.serial);
            }
            if send.data.is_on_device() {
                self.gpu.forget(transfer);
            }
            if let Some(key) = send.key.take()
                && let Some(memory) = self.transport.remote_memory(send.to)
            {
                memory.deregister(key);
            }
        }
        match op.owner {
            Owner::Caller => {}
            Owner::Nobody => _ = self.ops.remove(transfer),
            Owner::Run(run) => {
                let error = self.ops.remove(transfer).error.map(in_collective);
                self.settle_run(run, error);
            }
            Owner::Relay { shard, receive } => {
                let outcome = self.ops.remove(transfer);
                self.relay(shard, receive, outcome);
            }
        }
    }

    /// The send that a peer's answer is about, unless that has ended meanwhile.
    pub(crate) fn awaited_send(&mut self, from: Peer, serial: Serial) -> Option<OpId> {
        self.awaiting.get(&serial).copied().filter(|&send| self.op(send).send().to == from)
    }

    /// Cuts a transfer short with an error. A receive's status still names its sender, if it can.
    pub(crate) fn fail(&mut self, transfer: OpId, error: Error) {
        let op = self.op(transfer);
        let Outcome { mut source, mut tag, .. } = op.outcome;
        if let Work::Receive(receive) = &mut op.work
            && let Some(pattern) = receive.pattern.take()
        {
            (source, tag) = (pattern.source().unwrap_or(0), pattern.tag().unwrap_or(0));
        }
        self.cut_short(transfer, Outcome { source, tag, error: Some(error), ..Outcome::default() });
    }

    /// Ends a transfer early. Nothing else may still refer to it, but for its detached copies, which it outlasts.
    pub(crate) fn cut_short(&mut self, transfer: OpId, outcome: Outcome) {
        self.gpu.forget(transfer);
        let (held, op) = (self.detached.holds_on(transfer), &mut self.ops[transfer]);
        op.outcome = outcome;
        if let (Work::Send(send), 1..) = (&op.work, held) {
            self.awaiting.remove(&send.serial);
        }
        let pending = op.pending - held;
        self.settle(transfer, pending);
    }
}
