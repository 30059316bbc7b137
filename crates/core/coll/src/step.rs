//! What a plan is made of, and the rules by which it runs.

/// One rank's part in a collective.
///
/// Steps run in order, and the end is an implicit [`Step::Wait`]. All messages of a plan share one tag and
/// match first in, first out for each pair of sender and receiver. No plan needs a message to be buffered,
/// sends one to its own rank, or touches a span in a way that conflicts with a transfer in flight.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// What to do. Empty if this rank has no part.
    pub steps: Vec<Step>,
    /// The bytes of [`Area::Scratch`] that the steps use. `usize::MAX` if they are too many to count.
    pub scratch: usize,
}

/// A buffer, seen as the packed stream of its datatype. [`Collective`](crate::Collective) says which exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    /// The user's send buffer, or one peer's block of it. Never written.
    Send(u32),
    /// The user's receive buffer, or one peer's block of it. May be read, and may hold partial results.
    Receive(u32),
    /// The plan's own memory, written before it is read. Plain bytes, except in a reduction, where it is laid
    /// out like the user's datatype and every span is a multiple of [`unit`](crate::Reduction::unit).
    Scratch,
}

/// A run of bytes in an area's packed stream. Outside reductions it may begin or end inside an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The buffer.
    pub area: Area,
    /// The packed bytes before the span.
    pub offset: usize,
    /// The packed bytes in the span.
    pub len: usize,
}

/// The other end of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    /// A rank of this rank's own group, on an intercommunicator too.
    Local(u32),
    /// A rank of an intercommunicator's remote group.
    Remote(u32),
}

/// One instruction to the executor. Transfers start without blocking; copies and reductions run at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Starts a send. An empty span is a bare signal, and its area is [`Area::Scratch`].
    Send {
        /// The receiver.
        to: Party,
        /// What to send.
        data: Span,
    },
    /// Starts a receive. A message longer than `data` is the user's truncation error.
    Receive {
        /// The sender.
        from: Party,
        /// Where the message goes.
        data: Span,
    },
    /// Starts a receive that reduces straight from the wire. Only if [`fusable`](crate::Reduction::fusable).
    ReceiveReduce {
        /// The sender.
        from: Party,
        /// This rank's operand.
        mine: Span,
        /// Where the result goes: exactly `mine`, or disjoint from it.
        into: Span,
        /// Whether the result is `theirs op mine`, not `mine op theirs`.
        theirs_first: bool,
    },
    /// Waits until all transfers started so far are complete.
    Wait,
    /// Copies between disjoint spans. Their lengths differ only if the user's did: a longer `from` is a
    /// truncation error.
    Copy {
        /// The source.
        from: Span,
        /// The destination.
        to: Span,
    },
    /// Computes `into = left op right`.
    Reduce {
        /// The left operand.
        left: Span,
        /// The right operand.
        right: Span,
        /// Exactly `left`, exactly `right` (the cheapest for a user's operation), or disjoint from both.
        into: Span,
    },
}
