//! Transports move frames, in order, from one process to another.
//!
//! [`Frames`] is what all of them have, and [`RemoteMemory`] what some have. A [`Fabric`](fabric::Fabric) adds what
//! a network needs, and a [`Transport`] what the engine needs. This crate never knows what a frame means: no tags, no
//! matching, no datatypes.

mod directory;
pub mod fabric;
mod payload;
mod peer;
mod remote_memory;
mod secret;
pub mod simulated;
mod slots;
mod stall;
mod windows;

use std::any::Any;
use std::time::Duration;

pub use directory::Directory;
pub use payload::{Bytes, Payload};
pub use peer::{JobId, JobRef, Peer, PeerMap, ProcessId};
pub use remote_memory::{GetRequest, GetStatus, Reader, RemoteKey, RemoteMemory};
pub use secret::Secret;
pub use slots::{Claim, Label, Publication, Slots, Stamp};
pub use stall::{STALL_TIME, Stall};
use tutti_sys::monotonic_time;
pub use windows::{Access, Atomic, Completion, RemoteWindows, WindowSupport, Word};

/// The part of a frame that is not payload. Its meaning belongs to the engine.
pub type Header = [u32; 7];

/// A frame that has arrived. The payload is lent until the frame is consumed.
#[derive(Clone, Copy)]
pub struct Frame {
    /// As it was sent.
    pub header: Header,
    /// The first of `len` readable bytes.
    pub payload: *const u8,
    /// The length of the payload.
    pub len: usize,
}

impl Frame {
    /// The payload.
    ///
    /// # Safety
    /// It is not used once the frame has been consumed.
    #[inline(always)]
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the transport lends the payload, unchanging, until then.
        unsafe { std::slice::from_raw_parts(self.payload, self.len) }
    }
}

/// The place of one frame's payload, which a thread may fill or read while others use the transport.
pub struct Lease {
    /// Its first byte.
    pub payload: *mut u8,
    /// What the transport needs to [end it](Transport::end_lease). It keeps the memory mapped.
    pub state: Box<dyn Any>,
}

/// The payload that a frame may have on every real transport.
pub const SHORT: usize = 8 << 10;

/// The longest message that a real transport sends without asking its receiver.
pub const EAGER_LIMIT: usize = 64 << 10;

/// The most shards of a process: further endpoints, numbered from 1, which its threads use in parallel.
pub const SHARDS: u8 = 16;

/// The sizes that suit the path to a peer. Fragments are multiples of 64, so that no cut splits a predefined
/// element.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Messages up to this size are sent without asking the receiver.
    pub eager: usize,
    /// The largest payload of a frame of such a message.
    pub fragment: usize,
    /// The largest payload of a frame of a longer one.
    pub long_fragment: usize,
}

/// Where a peer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Across a network.
    Network,
    /// It is this process. Its frames can be peeked at as soon as they are sent.
    OwnProcess,
    /// On this host, which is oversubscribed.
    SharedCore {
        /// As below.
        single_copy_from: usize,
    },
    /// On this host, with a core of its own.
    OwnCore {
        /// From this length on, a get is faster than frames. A shorter one is never [`GetStatus::Started`].
        single_copy_from: usize,
        /// The fragments that a contiguous message is best cut into, if they are neither too short nor too long.
        pipeline_depth: usize,
    },
}

/// How a transport wants to be used.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// A message up to this size goes in one frame to any peer, without asking.
    pub short: usize,
    /// How many times a waiting process looks before it offers its core to others.
    pub spins: u32,
    /// How many times it then offers its core before it sleeps.
    pub yields: u32,
}

/// How a peer has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It had finished, so nobody waits for it.
    Clean,
    /// It died.
    Aborted,
}

/// Reliable, ordered frames from each peer. No call waits.
pub trait Frames {
    /// The next peer with a frame or a header waiting. A round over all peers starts with `cursor` at 0.
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer>;

    /// The oldest frame from a peer. Called again and again, it finds one that comes, unless that waits for
    /// [`Self::receive_in_place`].
    fn peek(&mut self, from: Peer) -> Option<Frame>;

    /// Drops the frame that [`Self::peek`] returned. Until then, sends and gets leave its payload alone.
    fn consume(&mut self, from: Peer);

    /// The header and length of the oldest frame from a peer, if most of its payload is still to come. That comes
    /// no further until [`Self::receive_in_place`] is called.
    fn peek_header(&mut self, _from: Peer) -> Option<(Header, usize)> {
        None
    }

    /// Given a buffer and a token, consumes that frame, and has its payload arrive there. Else lets it arrive like any other.
    ///
    /// # Safety
    /// As for [`RemoteMemory::get`].
    unsafe fn receive_in_place(&mut self, _from: Peer, _to: Option<(*mut u8, u32)>) {
        unreachable!("no header comes ahead of its payload")
    }

    /// The means to copy from buffer to buffer between this process and a peer, if there is one.
    fn remote_memory(&mut self, _peer: Peer) -> Option<&mut dyn RemoteMemory> {
        None
    }

    /// The token of a get, or of a receive in place, that [`Self::poll`] or [`Self::peek`] has completed.
    fn take_completed(&mut self) -> Option<u32> {
        None
    }

    /// Lets go of a peer that has ended. Its gets never complete, and their buffers are not touched again. Frames for
    /// it are dropped, and no slot waits for it.
    fn forget(&mut self, _peer: Peer) {}

    /// Prepares for a sleep, and tells how long that may last at most.
    fn before_sleep(&mut self) -> Duration {
        Duration::MAX
    }

    /// Whether all that was sent would still arrive if this process exited, and no access to a window is under way.
    fn is_flushed(&mut self) -> bool {
        true
    }

    /// What carries messages and owns the time, if the network is simulated.
    fn simulated_network(&mut self) -> Option<&mut dyn simulated::SimulatedNetwork> {
        None
    }
}

/// What the engine runs on: frames to and from every peer, oneself included.
pub trait Transport: Frames {
    /// What a process sleeps on.
    type Doorbell: Doorbell;

    /// Where it publishes for the other processes of its host.
    type Slots: Slots;

    /// The present policy.
    fn policy(&self) -> &Policy;

    /// The facts from which the engine chooses a message's protocol.
    fn path(&mut self, peer: Peer) -> (Placement, Limits);

    /// Sends a frame, or returns `false` if there is no room for it yet.
    fn send<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool;

    /// Sends a frame whose payload is still to be written, if there is room and the transport can. The peer gets it, and those
    /// behind it, once the lease has ended.
    fn lease_outgoing(&mut self, _to: Peer, _header: Header, _len: usize) -> Option<Lease> {
        None
    }

    /// Keeps the frame that has been peeked at readable after it is consumed, if this is its payload and the transport can.
    fn lease_incoming(&mut self, _from: Peer, _payload: *const u8) -> Option<Lease> {
        None
    }

    /// Ends a lease of either kind. Leases may end in any order.
    fn end_lease(&mut self, _peer: Peer, _lease: Lease) {
        unreachable!("it gives no leases")
    }

    /// Finds more room for frames to a peer that has stopped taking them, unless `limit` bytes are waiting for it already.
    /// Unless it `is_urgent`, a peer first gets a moment to go on.
    fn make_room(&mut self, to: Peer, limit: usize, is_urgent: bool) -> bool;

    /// Whether a peer has taken nothing since room was made for it. Streams then leave that room to what needs it.
    fn has_stalled(&mut self, _to: Peer) -> bool {
        false
    }

    /// The slots, which only a plan that was told of them asks for.
    fn slots(&mut self) -> &mut Self::Slots;

    /// Frees the slots of this engine's publications in a context, which no reader will ever look at again.
    fn reclaim_slots(&mut self, _context: u64) {}

    /// This process's doorbell. It rings when a frame arrives or room to send returns.
    fn doorbell(&self) -> Self::Doorbell;

    /// The time, which never goes back.
    fn now(&self) -> Duration {
        monotonic_time()
    }

    /// Whether a peer, of any job, has finalized and exited.
    fn has_left(&mut self, _peer: Peer) -> bool {
        false
    }

    /// Whether the job goes on when one of its ranks dies. All of its ranks give the same answer, always.
    fn is_fault_tolerant(&self) -> bool {
        false
    }

    /// Whether [`Self::take_ended`] has a death to tell of. It is cheap, and the doorbell rings when it becomes true.
    fn has_new_deaths(&self) -> bool {
        false
    }

    /// Whether some peer is out of reach, which will soon end it or the job. No wait is then a deadlock.
    fn has_suspects(&self) -> bool {
        false
    }

    /// Peers that have ended since the last call, and whose end no launcher would act on. In a fault-tolerant job
    /// that includes each of its own ranks that has died. What a peer had sent can be taken until it is forgotten.
    fn take_ended(&mut self) -> Vec<(Peer, End)>;
}

/// The means to wait for a transport. It is used without the transport, which other threads may hold.
pub trait Doorbell: Copy + Sync {
    /// Offers the core to another process.
    fn yield_now(self);

    /// Asks to be woken by whatever happens from now on. The caller must look once more before it sleeps.
    fn arm(self) -> u32;

    /// Sleeps until the doorbell has rung since [`Self::arm`] gave this ticket, or for the time limit.
    fn sleep(self, ticket: u32, limit: Duration);

    /// Wakes this process's own sleeping threads.
    fn ring(self);
}
