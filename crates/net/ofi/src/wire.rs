//! What a message looks like, and who may send one.

use rustc_hash::FxHashMap;
use tutti_transport::fabric::Member;
use tutti_transport::{Header, Peer, ProcessId, Secret};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The size of an envelope. It leaves a payload 16 of the 64 bytes that `ofi_rxm` and `psm3` can inject.
pub const ENVELOPE: usize = size_of::<Envelope>();

/// The start of every message.
#[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Envelope {
    pub signature: Signature,
    /// The sender's, in its own job.
    pub rank: u32,
    /// How many messages the sender had sent this way before. All three counts wrap.
    pub number: u16,
    /// How many messages have reached it, with no gap, from the other way.
    pub arrived: u16,
    /// For how many of those with frames it has given the credit back.
    pub credited: u16,
    /// With none of the first four, the message is an ack, which has only the envelope to tell.
    pub flags: u16,
    pub header: Header,
}

/// The header and the payload are a frame.
pub const FRAME: u16 = 1;
/// The payload is frames, each of them a [`Record`] and a payload of its own.
pub const BATCH: u16 = 2;
/// The payload is the sender's address, and the header starts with the signature that it expects of the receiver. The
/// receiver needs both for its acks.
pub const HELLO: u16 = 4;
/// The header is a [`Pull`].
pub const PULL: u16 = 8;
/// The sender wants an ack.
pub const ACK_REQUEST: u16 = 16;
/// The sender's end would now be a clean one.
pub const FINISHED: u16 = 32;
/// This is the sender's last message.
pub const CLOSE: u16 = 64;

/// The start of a frame in a batch.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Record {
    pub header: Header,
    pub len: u32,
}

pub const RECORD: usize = size_of::<Record>();

/// The bytes that a frame takes in a batch, where every payload is aligned.
pub const fn record_len(payload: usize) -> usize {
    RECORD + payload.next_multiple_of(size_of::<u128>())
}

/// Asks for some registered bytes as a tagged message, whose receive is posted.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C, packed)]
pub struct Pull {
    pub key: u64,
    pub offset: u64,
    pub tag: u64,
    pub len: u32,
}

/// Shows that a sender knows the receiver's secret.
pub type Signature = u64;

/// The signature on every message from one process to another, which has this secret.
pub fn signature(secret: Secret, from: ProcessId, to: ProcessId) -> Signature {
    // The first word keeps it from being of use anywhere else, and stands for this layout and byte order.
    secret.sign(&[u64::from_ne_bytes(*b"ofi wir2"), from.job.0, from.rank.into(), to.job.0, to.rank.into()])
        [0]
}

impl Envelope {
    /// The signature for messages to the sender, if this is its hello.
    pub fn reply_signature(&self) -> Option<Signature> {
        let (signature, _) = Signature::read_from_prefix(self.header.as_bytes()).ok()?;
        (self.flags & HELLO != 0).then_some(signature)
    }
}

/// Knows who may send to a member.
pub struct Authenticator {
    member: Member,
    senders: FxHashMap<Signature, Peer>,
}

impl Authenticator {
    pub fn new(member: Member) -> Self {
        Self { member, senders: FxHashMap::default() }
    }

    fn expected_of(&self, sender: ProcessId) -> Signature {
        signature(self.member.secret, sender, self.member.id)
    }

    /// Lets a process in. The member's own job is in from the start.
    pub fn allow(&mut self, id: ProcessId, peer: Peer) {
        self.senders.insert(self.expected_of(id), peer);
    }

    /// Undoes [`Self::allow`].
    pub fn revoke(&mut self, peer: Peer) {
        self.senders.retain(|_, &mut other| other != peer);
    }

    /// All that have been allowed, or heard from.
    pub fn peers(&self) -> impl Iterator<Item = Peer> {
        self.senders.values().copied()
    }

    /// The header of a hello to a peer. Only a rank of this job needs it, since all others have been introduced.
    pub fn hello(&self, to: Peer) -> Header {
        let mut header = Header::default();
        if to.0 < self.member.ranks {
            let signature = self.expected_of(ProcessId { rank: to.0, ..self.member.id });
            header.as_mut_bytes()[..size_of::<Signature>()].copy_from_slice(signature.as_bytes());
        }
        header
    }

    /// The sender, envelope and payload of a message, unless it is a stranger's. Nothing is stored for such a one.
    #[inline]
    pub fn admit<'a>(&mut self, message: &'a [u8]) -> Option<(Peer, Envelope, &'a [u8])> {
        let (envelope, payload) = Envelope::read_from_prefix(message).ok()?;
        let known = self.senders.get(&envelope.signature).copied();
        Some((known.or_else(|| self.admit_rank(envelope.rank, envelope.signature))?, envelope, payload))
    }

    #[cold]
    fn admit_rank(&mut self, rank: u32, signature: Signature) -> Option<Peer> {
        let id = ProcessId { rank, ..self.member.id };
        (rank < self.member.ranks && signature == self.expected_of(id)).then(|| {
            self.allow(id, Peer(rank));
            Peer(rank)
        })
    }
}
