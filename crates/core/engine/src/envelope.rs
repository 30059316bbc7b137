//! What a message is matched by.

use tutti_transport::simulated::MatchKey;

/// A space of messages that no other can be mistaken for. Contexts are never reused.
///
/// Its highest bits name the shard that takes its messages once that is open. They are 0 for the main engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context(pub u64);

impl Context {
    /// The context of the commands to all windows, for which a target always has a receive posted.
    pub const RMA: Self = Self(u64::from_be_bytes(*b"\0windows"));

    /// The context of the engines' own messages about revocations and agreements.
    pub(crate) const CONTROL: Self = Self(u64::from_be_bytes(*b"\0control"));

    const SHARD_SHIFT: u32 = 59;

    /// A new context of the main engine, which everyone who knows this one and `salt` arrives at without a message.
    pub const fn derive(self, salt: u64) -> Self {
        Self(mix(mix(self.0).wrapping_add(salt))).in_shard(0)
    }

    /// A part of the communicator that it stands for.
    pub const fn sub(self, subcontext: Subcontext) -> Self {
        self.derive(subcontext as u64)
    }

    /// The number of its shard.
    #[inline(always)]
    pub const fn shard(self) -> u8 {
        (self.0 >> Self::SHARD_SHIFT) as u8
    }

    /// The context that differs only in its shard.
    #[inline(always)]
    pub const fn in_shard(self, shard: u8) -> Self {
        Self(self.0 & ((1 << Self::SHARD_SHIFT) - 1) | (shard as u64) << Self::SHARD_SHIFT)
    }
}

/// What a communicator's context is divided into. Its point-to-point messages use the context itself.
#[derive(Clone, Copy)]
pub enum Subcontext {
    /// Collectives within its own group.
    LocalCollective,
    /// Collectives between the groups of an intercommunicator.
    RemoteCollective,
    /// The contexts of communicators that all of this one's members create together.
    Children,
    /// The messages of constructors that only some members call.
    Construction,
    /// The contexts of pairs of partitioned requests.
    Partitioned,
    /// The contexts of communicators that its survivors create together.
    Shrunk,
    /// The agreement in `MPI_Finalize`.
    Final,
}

impl Subcontext {
    /// Those that carry messages themselves.
    pub const WITH_MESSAGES: [Self; 3] = [Self::LocalCollective, Self::RemoteCollective, Self::Construction];
}

/// The tag of the barrier in `MPI_Finalize`, which no other message has.
pub const FINAL_TAG: u32 = 3 << 30;

/// The finalizer of SplitMix64.
const fn mix(mut word: u64) -> u64 {
    word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// What a receive matches a message by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// It stands for the communicator.
    pub context: Context,
    /// The sender's rank in that communicator.
    pub source: u32,
    /// Any value but `u32::MAX`.
    pub tag: u32,
}

/// The envelopes that a receive accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub(crate) context: Context,
    source: u32,
    tag: u32,
}

const ANY: u32 = MatchKey::ANY;

/// A pattern's shape says which of its two fields are wildcards.
pub(crate) const SHAPES: usize = 4;

impl Pattern {
    /// `None` is a wildcard.
    #[inline]
    pub fn new(context: Context, source: Option<u32>, tag: Option<u32>) -> Self {
        Self { context, source: source.unwrap_or(ANY), tag: tag.unwrap_or(ANY) }
    }

    /// Its space.
    pub fn context(&self) -> Context {
        self.context
    }

    /// The same in another space.
    pub fn with_context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// Its source, unless that is a wildcard.
    pub(crate) fn source(&self) -> Option<u32> {
        (self.source != ANY).then_some(self.source)
    }

    /// Its tag, unless that is a wildcard.
    pub fn tag(&self) -> Option<u32> {
        (self.tag != ANY).then_some(self.tag)
    }

    #[inline]
    pub(crate) fn accepts(&self, envelope: &Envelope) -> bool {
        self.context == envelope.context
            && (self.source == envelope.source || self.source == ANY)
            && (self.tag == envelope.tag || self.tag == ANY)
    }

    pub(crate) fn key(&self) -> MatchKey {
        MatchKey { context: self.context.0, source: self.source, tag: self.tag }
    }

    pub(crate) fn shape(&self) -> usize {
        usize::from(self.source == ANY) | usize::from(self.tag == ANY) << 1
    }

    /// The one pattern of a shape that accepts an envelope.
    pub(crate) fn of(envelope: &Envelope, shape: usize) -> Self {
        let Envelope { context, source, tag } = *envelope;
        Self::new(context, (shape & 1 == 0).then_some(source), (shape & 2 == 0).then_some(tag))
    }
}
