//! An order as bytes: a header, then the description of a derived type, then a short operand.

use tutti_datatype::{Operation, Predefined};
use zerocopy::{Immutable, IntoBytes, KnownLayout, TryFromBytes};

use crate::Verb;
use crate::signal::Signal;

/// The longest order that an agent takes. A longer one is announced, and comes as freight.
pub const LONGEST: usize = 8192;

/// Why a target did not carry out an order.
#[derive(Clone, Copy)]
pub enum Refusal {
    OutOfRange = 1,
    NoMemory = 2,
}

/// What the tag of an answer says.
pub struct Verdict {
    /// Of the order that is answered.
    pub own: Option<Refusal>,
    /// Of any order since the last answer.
    pub earlier: Option<Refusal>,
}

impl Verdict {
    pub fn to_tag(&self) -> u32 {
        let bits = |refusal: Option<Refusal>| refusal.map_or(0, |it| it as u32);
        bits(self.own) | bits(self.earlier) << 2
    }

    pub fn from_tag(tag: u32) -> Self {
        let refusal =
            |bits| [Refusal::OutOfRange, Refusal::NoMemory].into_iter().find(|&it| it as u32 == bits);
        Self { own: refusal(tag & 3), earlier: refusal(tag >> 2) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Immutable, IntoBytes, KnownLayout, TryFromBytes)]
#[repr(u8)]
pub enum Kind {
    Put,
    Get,
    Accumulate,
    GetAccumulate,
    CompareAndSwap,
    Flush,
    Signal,
    /// An order of `count` bytes follows as freight.
    Long,
}

/// Its place in [`Predefined::ALL`] stands for a named type, and this for a type that is described.
const DERIVED: u8 = u8::MAX;

#[derive(Clone, Copy, Immutable, IntoBytes, KnownLayout, TryFromBytes)]
#[repr(C)]
pub struct Header {
    pub kind: Kind,
    pub signal: Signal,
    operation: u8,
    element: u8,
    /// Whether the operand follows as freight.
    pub has_freight: bool,
    /// Of a long order, so that it can be refused unread.
    announced: Kind,
    _unused: [u8; 2],
    /// Of the target, in bytes from the window's base.
    pub offset: isize,
    pub count: usize,
}

impl Header {
    pub fn new(kind: Kind) -> Self {
        let (signal, has_freight) = (Signal::Posted, false);
        Self {
            kind,
            signal,
            operation: 0,
            element: DERIVED,
            has_freight,
            announced: kind,
            _unused: [0; 2],
            offset: 0,
            count: 0,
        }
    }

    pub fn signal(signal: Signal) -> Self {
        Self { signal, ..Self::new(Kind::Signal) }
    }

    /// Announces an order of `len` bytes that starts with this header.
    pub fn long(self, len: usize) -> Self {
        Self { kind: Kind::Long, announced: self.kind, count: len, ..self }
    }

    /// As much of a long order's own header as it takes to refuse it.
    pub fn announced(self) -> Self {
        Self { kind: self.announced, ..self }
    }

    /// With no `element`, the header must be followed by the length of a description, and the description.
    pub fn transfer(
        verb: Verb,
        fetches: bool,
        offset: isize,
        count: usize,
        element: Option<Predefined>,
    ) -> Self {
        let (kind, operation) = match verb {
            Verb::Put => (Kind::Put, 0),
            Verb::Get => (Kind::Get, 0),
            Verb::Accumulate(operation) if fetches => (Kind::GetAccumulate, operation as u8),
            Verb::Accumulate(operation) => (Kind::Accumulate, operation as u8),
            Verb::CompareAndSwap => (Kind::CompareAndSwap, 0),
        };
        Self { operation, element: element.map_or(DERIVED, |it| it as u8), offset, count, ..Self::new(kind) }
    }

    /// Of a transfer.
    pub fn verb(&self) -> Option<Verb> {
        Some(match self.kind {
            Kind::Put => Verb::Put,
            Kind::Get => Verb::Get,
            Kind::Accumulate | Kind::GetAccumulate => {
                Verb::Accumulate(*Operation::ALL.get(usize::from(self.operation))?)
            }
            Kind::CompareAndSwap => Verb::CompareAndSwap,
            Kind::Flush | Kind::Signal | Kind::Long => return None,
        })
    }

    pub fn element(&self) -> Option<Predefined> {
        Predefined::ALL.get(usize::from(self.element)).copied()
    }

    pub fn is_answered(&self) -> bool {
        matches!(self.kind, Kind::Get | Kind::GetAccumulate | Kind::CompareAndSwap | Kind::Flush)
    }
}

/// An order's kind, if a run of such orders may be under way at once. Puts have no order among themselves, nor
/// have gets; but an answer must wait for the puts before it, and anything else for both.
pub fn convoy(order: &[u8]) -> Option<Kind> {
    Kind::try_read_from_prefix(order)
        .ok()
        .map(|(kind, _)| kind)
        .filter(|kind| matches!(kind, Kind::Put | Kind::Get))
}
