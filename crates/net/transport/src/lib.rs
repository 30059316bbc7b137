//! Transports move frames, in order, from one process to another.
//!
//! This crate never knows what a frame means: no tags, no matching, no datatypes. A transport does set
//! the protocol [`Policy`], since only it knows what a message costs.

mod directory;
pub mod fabric;
mod peer;
pub mod simulated;
mod stall;
pub mod trust;

use std::time::Duration;

pub use directory::Directory;
pub use peer::{JobId, JobRef, Peer, PeerMap, ProcessId};
pub use stall::Stall;
use tutti_sys::monotonic_time;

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

/// A user's bytes that lie together. Unlike a slice, they may include padding, or be none at a null address.
pub struct Bytes {
    first: *const u8,
    len: usize,
}

impl Bytes {
    /// # Safety
    /// They are readable for as long as this value is used.
    #[inline(always)]
    pub unsafe fn new(first: *const u8, len: usize) -> Self {
        Self { first, len }
    }
}

impl Payload for Bytes {
    #[inline(always)]
    fn size(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn address(&self) -> Option<*const u8> {
        Some(self.first)
    }

    #[inline(always)]
    unsafe fn write(&self, to: *mut u8) {
        // SAFETY: its maker vouches for the bytes, and the caller for the room.
        unsafe { tutti_sys::cpu::copy_out(self.first, to, self.len) }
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

/// The longest message that a real transport sends without asking its receiver.
pub const EAGER_LIMIT: usize = 64 << 10;

/// The sizes that suit a fabric. Fragments are multiples of 64, so that no cut splits a predefined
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

impl Limits {
    /// As [`Transport::fragment`].
    pub fn fragment_of(&self, len: usize) -> usize {
        if len <= self.eager { self.fragment } else { self.long_fragment }
    }
}

/// How a peer names bytes that it may fetch. Only the transport knows what the words mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exposure(pub [u64; 2]);

impl Exposure {
    /// The same without its first bytes, for a [read](Transport::read).
    pub fn skip(self, bytes: usize) -> Self {
        Self([self.0[0] + bytes as u64, self.0[1]])
    }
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

/// Reliable, ordered frames to and from each peer, oneself included.
pub trait Transport {
    /// What a process sleeps on.
    type Doorbell: Doorbell;

    /// The present policy.
    fn policy(&self) -> &Policy;

    /// Sends a frame, or returns `false` if there is no room for it yet.
    fn send<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool;

    /// Finds more room for frames to a peer that has stopped taking them, unless `limit` bytes are waiting for it already.
    /// Unless it `is_urgent`, a peer first gets a moment to go on.
    fn make_room(&mut self, _to: Peer, _limit: usize, _is_urgent: bool) -> bool {
        false
    }

    /// Whether a peer has taken nothing since room was made for it. Streams then leave that room to what needs it.
    fn has_stalled(&mut self, _to: Peer) -> bool {
        false
    }

    /// Messages up to this size are sent to a peer without asking it.
    fn eager_limit(&mut self, to: Peer) -> usize;

    /// The largest payload of a frame of a message of `len` bytes, which may have to be gathered. No cut there splits a
    /// predefined element.
    fn fragment(&mut self, to: Peer, len: usize, is_gathered: bool) -> usize;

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

    /// Lets go of a peer that has ended, once its frames have been taken. Its fetches never complete.
    fn forget(&mut self, _peer: Peer) {}

    /// Prepares for a sleep on the doorbell, and tells how long that may last at most.
    fn before_sleep(&mut self) -> Duration {
        Duration::MAX
    }

    /// Whether all that was sent would still arrive if this process exited.
    fn is_flushed(&mut self) -> bool {
        true
    }

    /// Lets a peer [fetch](Self::fetch) or [read](Self::read) some bytes, if the way to it allows that.
    ///
    /// # Safety
    /// They stay readable until [`Self::conceal`].
    unsafe fn expose(&mut self, _to: Peer, _bytes: *const u8, _len: usize) -> Option<Exposure> {
        None
    }

    /// Ends an exposure to a peer.
    fn conceal(&mut self, _to: Peer, _what: Exposure) {}

    /// Starts to copy the first `len` bytes, at least one, that a peer has exposed. Returns `false` if that is
    /// not how bytes come from this peer.
    ///
    /// # Safety
    /// `into` has room for them until [`Self::take_fetched`] gives the token, or the peer is forgotten.
    unsafe fn fetch(
        &mut self,
        _from: Peer,
        _what: Exposure,
        _into: *mut u8,
        _len: usize,
        _token: u32,
    ) -> bool {
        false
    }

    /// The header and length of the oldest frame from a peer, if most of its payload is still to come. That comes
    /// no further until [`Self::divert`] is called.
    fn glimpse(&mut self, _from: Peer) -> Option<(Header, usize)> {
        None
    }

    /// Given room and a token, consumes the frame that has been glimpsed, and makes a fetch of its payload. Else lets it
    /// arrive like any other.
    ///
    /// # Safety
    /// As for [`Self::fetch`].
    unsafe fn divert(&mut self, _from: Peer, _to: Option<(*mut u8, u32)>) {
        unreachable!("no frame is glimpsed")
    }

    /// The token of a fetch that is complete.
    fn take_fetched(&mut self) -> Option<u32> {
        None
    }

    /// Copies the first `len` bytes that a peer has exposed, at once. Returns `false` if it cannot. This ends the `loan`
    /// of the same room, if there is one.
    ///
    /// # Safety
    /// `into` has room for them.
    unsafe fn read(
        &mut self,
        _from: Peer,
        _what: Exposure,
        _into: *mut u8,
        _len: usize,
        _loan: Option<Exposure>,
    ) -> bool {
        false
    }

    /// Whether a message of this length is better [read](Self::read) than streamed by a sender that is in MPI.
    fn prefers_read(&mut self, _from: Peer, _len: usize) -> bool {
        false
    }

    /// Whether a peer shares its core with other ranks, and could probably [read](Self::read) here.
    fn can_read_in_turn(&mut self, _peer: Peer) -> bool {
        false
    }

    /// Lets a peer [help](Self::help) to fill some room, if it has a core of its own and can write here.
    ///
    /// # Safety
    /// The room is writable, and a [read](Self::read) into it ends this loan before the next is made.
    unsafe fn lend(&mut self, _to: Peer, _room: *mut u8, _len: usize) -> Option<Exposure> {
        None
    }

    /// Writes those parts of the room that its lender has not come to yet, if any.
    ///
    /// # Safety
    /// `len` bytes are readable, and the room is as large.
    unsafe fn help(&mut self, _lender: Peer, _room: Exposure, _bytes: *const u8, _len: usize) {}

    /// What carries messages and owns the time, if the network is simulated.
    fn simulated_network(&mut self) -> Option<&mut dyn simulated::SimulatedNetwork> {
        None
    }
}

/// The means to wait for a transport. It is used without the transport, which other threads may hold.
pub trait Doorbell: Copy + Sync {
    /// Offers the core to another process.
    fn yield_now(self);

    /// Asks to be woken by whatever happens from now on. The caller must look once more before it sleeps.
    fn arm(self) -> u32;

    /// Sleeps until the bell has rung since [`Self::arm`] gave this ticket, or for the time limit.
    fn sleep(self, ticket: u32, limit: Duration);

    /// Wakes this process's own sleeping threads.
    fn ring(self);
}
