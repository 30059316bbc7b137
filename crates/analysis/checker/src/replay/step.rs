//! What a process does in the replay.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use tutti_journal::routine::Row;
use tutti_journal::{At, Choice, Comm, Completion, OpId, Transfer};

use super::Latch;

pub enum Step<E> {
    Start(Rc<Operation>),
    Finish(Finish),
    /// A signal to another process, such as that of `MPI_Win_post`.
    Signal(Rc<Latch>),
    /// A wait for one, which really ended at this time.
    Await(Rc<Latch>, u64),
    /// Something that only a rule needs.
    Event(E),
}

/// A send, a receive, or a part in a collective. It displays as `to rank 1 with tag 0 on MPI_COMM_WORLD`.
pub struct Operation {
    pub process: usize,
    pub op: OpId,
    pub at: At,
    pub comm: Rc<Comm>,
    pub role: Role,
    /// It opens when the operation has started, on all ranks if it is a collective.
    pub latch: Rc<Latch>,
}

#[derive(Clone, Copy)]
pub enum Role {
    Send(Envelope),
    /// With what a probe asked for, if that chose the message.
    Receive(Envelope, Option<Choice>),
    Collective,
}

/// The other rank and the tag, unless they are wildcards.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub peer: Option<u32>,
    pub tag: Option<u32>,
}

impl Envelope {
    pub fn of(transfer: &Transfer) -> Self {
        Self { peer: transfer.peer, tag: transfer.tag }
    }
}

impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = |noun, it: Option<u32>| it.map_or(format!("any {noun}"), |it| format!("{noun} {it}"));
        write!(f, "{} with {}", named("rank", self.peer), named("tag", self.tag))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.role {
            Role::Send(envelope) => write!(f, "to {envelope} ")?,
            Role::Receive(envelope, _) => write!(f, "from {envelope} ")?,
            Role::Collective => {}
        }
        write!(f, "on {}", self.comm)
    }
}

impl Operation {
    /// Whether it is a send that a library may complete before its receive is posted.
    pub fn may_be_buffered(&self) -> bool {
        matches!(self.role, Role::Send(_)) && self.at.routine.row() != Row::Ssend
    }
}

/// What an operation's end depends on.
pub enum Partner {
    /// The start of the message's other end. A collective is its own partner.
    Known(Rc<Operation>),
    Nobody,
    Untraceable,
}

/// The program learns of the end of an operation.
pub struct Finish {
    pub operation: Rc<Operation>,
    pub completion: Completion,
    /// Empty until the partner's journal has been read that far.
    pub partner: Rc<OnceCell<Partner>>,
}

impl Finish {
    pub fn partner(&self) -> Option<&Rc<Operation>> {
        if let Partner::Known(partner) = self.partner.get()? { Some(partner) } else { None }
    }
}

impl<E> Step<E> {
    pub fn as_finish(&self) -> Option<&Finish> {
        if let Self::Finish(finish) = self { Some(finish) } else { None }
    }

    pub(super) fn latch(&self) -> Option<&Latch> {
        match self {
            Self::Finish(finish) => Some(&finish.partner()?.latch),
            Self::Await(latch, _) => Some(latch),
            _ => None,
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        let is_unknown = matches!(self, Self::Finish(finish) if finish.partner.get().is_none());
        !is_unknown && self.latch().is_none_or(|latch| latch.awaited().is_none())
    }

    /// When a wait really ended, unless its end does not order it after any other process.
    pub(super) fn sync_time(&self) -> Option<u64> {
        match self {
            Self::Finish(finish) if !finish.operation.may_be_buffered() => Some(finish.completion.at.time),
            Self::Await(_, time) => Some(*time),
            _ => None,
        }
    }
}
