//! Transports move frames, in order, from one process to another.
//!
//! This crate never knows what a frame means: no tags, no matching, no datatypes. A transport does set
//! the protocol [`Policy`], since only it knows what a message costs.

mod arch;
pub mod fabric;
mod peer;
pub mod shm;
pub mod thread;
pub mod trust;

use std::time::Duration;

pub use peer::{JobId, Peer, PeerMap, ProcessId};

/// The host's clock that is never set.
pub fn monotonic_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value, and every Linux has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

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

/// Bytes that can be written straight into a transport's own memory.
pub trait Payload {
    /// How many bytes there are.
    fn size(&self) -> usize;

    /// Where they lie, if they lie together.
    fn address(&self) -> Option<*const u8>;

    /// Writes them out.
    ///
    /// # Safety
    /// `to` has room for [`Self::size`] bytes.
    unsafe fn write(&self, to: *mut u8);
}

impl Payload for [u8] {
    fn size(&self) -> usize {
        self.len()
    }

    fn address(&self) -> Option<*const u8> {
        Some(self.as_ptr())
    }

    #[inline]
    unsafe fn write(&self, to: *mut u8) {
        // SAFETY: the caller gives room for the whole slice.
        unsafe { to.copy_from_nonoverlapping(self.as_ptr(), self.len()) }
    }
}

impl<P: Payload + ?Sized> Payload for &P {
    fn size(&self) -> usize {
        P::size(self)
    }

    fn address(&self) -> Option<*const u8> {
        P::address(self)
    }

    unsafe fn write(&self, to: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe { P::write(self, to) }
    }
}

/// The payload that a frame may have on every real transport.
pub const SHORT: usize = 8 << 10;

/// The sizes that suit the way to one peer. Fragments are multiples of 64, so that no cut splits a predefined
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

/// How a peer names bytes that it may fetch. Only the transport knows what the words mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exposure(pub [u64; 2]);

/// How a transport wants to be used.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Messages up to this size are sent without asking the receiver.
    pub eager_limit: usize,
    /// The payload that any frame may have: a multiple of 64, so that no cut splits a predefined element.
    pub fragment: usize,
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

/// Reliable, ordered frames to and from each peer, oneself included.
pub trait Transport {
    /// What a process sleeps on.
    type Doorbell: Doorbell;

    /// The present policy.
    fn policy(&self) -> &Policy;

    /// Sends a frame, or returns `false` if there is no room for it yet.
    fn send<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool;

    /// The payload of a frame in the middle of a long message, which may be more than the policy's.
    fn long_fragment(&mut self, _to: Peer) -> usize {
        self.policy().fragment
    }

    /// Sends a frame that carries protocol instead of a user's data.
    fn send_control(&mut self, to: Peer, header: Header, payload: &[u8]) -> bool {
        self.send(to, header, payload)
    }

    /// The next peer with a frame waiting. A round over all peers starts with `cursor` at 0.
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer>;

    /// The oldest frame from a peer.
    fn peek(&mut self, from: Peer) -> Option<Frame>;

    /// Drops the frame that [`Self::peek`] returned.
    fn consume(&mut self, from: Peer);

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

    /// Peers that have ended since the last call, and whose end no launcher would act on.
    fn take_ended(&mut self) -> Vec<(Peer, End)> {
        Vec::new()
    }

    /// Copies from a peer's address space, or returns `false` if this transport cannot.
    ///
    /// # Safety
    /// `local` has room for `len` bytes.
    unsafe fn read(&mut self, _from: Peer, _remote: u64, _local: *mut u8, _len: usize) -> bool {
        false
    }

    /// Whether a peer is waiting on a core of its own, and so would answer at once. Only a hint.
    fn is_attentive(&mut self, _peer: Peer) -> bool {
        false
    }
}

/// The means to wait for a transport. It is used without the transport, which other threads may hold.
pub trait Doorbell: Copy {
    /// Tells peers whether this process is looking for frames.
    fn set_attentive(self, attentive: bool);

    /// Offers the core to another process.
    fn yield_now(self);

    /// Asks to be woken by whatever happens from now on. The caller must look once more before it sleeps.
    fn arm(self) -> u32;

    /// Sleeps until the bell has rung since [`Self::arm`] gave this ticket, or for the time limit.
    fn sleep(self, ticket: u32, limit: Duration);

    /// Wakes this process's own sleeping threads.
    fn ring(self);
}
