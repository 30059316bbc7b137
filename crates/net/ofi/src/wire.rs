//! What a message looks like, and who may send one.

use rustc_hash::FxHashMap;
use tutti_transport::fabric::Member;
use tutti_transport::{Header, JobId, Peer, ProcessId, Secret};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The size of an envelope: one cache line, which most providers can inject.
pub const ENVELOPE: usize = size_of::<Envelope>();

/// The start of every message.
#[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Envelope {
    pub signature: Signature,
    pub job: u64,
    pub rank: u32,
    /// How many messages the sender had sent this way before. All three counts wrap.
    pub number: u16,
    /// How many messages have reached it, with no gap, from the other way.
    pub arrived: u16,
    /// How many frames among those it has consumed.
    pub consumed: u16,
    /// With neither [`FRAME`] nor [`HELLO`], the message is an ack, which has only the envelope to tell.
    pub flags: u16,
    pub header: Header,
}

/// The header and the payload are a frame.
pub const FRAME: u16 = 1;
/// The payload is the sender's address, and the header starts with the signature that it expects of the receiver. The
/// receiver needs both for its acks.
pub const HELLO: u16 = 2;
/// The sender wants an ack.
pub const ACK_REQUEST: u16 = 4;
/// The sender's end would now be a clean one.
pub const FINISHED: u16 = 8;
/// This is the sender's last message.
pub const CLOSE: u16 = 16;

/// Shows that a sender knows the receiver's secret.
pub type Signature = [u64; 2];

/// The signature on every message from one process to another, which has this secret.
pub fn signature(secret: Secret, from: ProcessId, to: ProcessId) -> Signature {
    // The first word keeps it from being of use anywhere else, and stands for this layout and byte order.
    secret.sign(&[u64::from_ne_bytes(*b"ofi wire"), from.job.0, from.rank.into(), to.job.0, to.rank.into()])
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
    senders: FxHashMap<ProcessId, (Peer, Signature)>,
}

impl Authenticator {
    pub fn new(member: Member) -> Self {
        Self { member, senders: FxHashMap::default() }
    }

    /// Lets a process in. The member's own job is in from the start.
    pub fn allow(&mut self, id: ProcessId, peer: Peer) {
        self.senders.insert(id, (peer, signature(self.member.secret, id, self.member.id)));
    }

    /// Undoes [`Self::allow`].
    pub fn revoke(&mut self, peer: Peer) {
        self.senders.retain(|_, &mut (other, _)| other != peer);
    }

    /// All that have been allowed, or heard from.
    pub fn peers(&self) -> impl Iterator<Item = Peer> {
        self.senders.values().map(|&(peer, _)| peer)
    }

    /// The header of a hello to a peer. Only a rank of this job needs it, since all others have been introduced.
    pub fn hello(&self, to: Peer) -> Header {
        let (mut header, me) = (Header::default(), self.member.id);
        if to.0 < self.member.ranks {
            let signature = signature(self.member.secret, ProcessId { rank: to.0, ..me }, me);
            header.as_mut_bytes()[..size_of::<Signature>()].copy_from_slice(signature.as_bytes());
        }
        header
    }

    /// The sender, envelope and payload of a message, unless it is a stranger's. Until the signature has been
    /// checked, only the sender's name is looked at, and nothing is stored.
    pub fn admit<'a>(&mut self, message: &'a [u8]) -> Option<(Peer, Envelope, &'a [u8])> {
        let (envelope, payload) = Envelope::read_from_prefix(message).ok()?;
        let (id, member) = (ProcessId { job: JobId(envelope.job), rank: envelope.rank }, &self.member);
        let known = self.senders.get(&id).copied();
        let (peer, right) = known.or_else(|| {
            let is_of_job = id.job == member.id.job && id.rank < member.ranks;
            is_of_job.then(|| (Peer(id.rank), signature(member.secret, id, member.id)))
        })?;
        // One comparison, so that the time tells nothing.
        if (right[0] ^ envelope.signature[0]) | (right[1] ^ envelope.signature[1]) != 0 {
            return None;
        }
        if known.is_none() {
            self.senders.insert(id, (peer, right));
        }
        Some((peer, envelope, payload))
    }
}
