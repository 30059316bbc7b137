//! The transport of real jobs: shared memory to the processes on this host, and one fabric to all others.
//!
//! A job on one host opens no fabric, and pays one predictable branch for its absence. This crate decides which
//! way leads to a peer, and never knows what a frame means.

mod choice;
mod far;
mod hosts;
mod join;
mod meet;
pub mod port;

use std::array::from_fn;
use std::time::Duration;

use far::{Far, Kit};
use hosts::Hosts;
pub use meet::{Card, Directions};
use tutti_shm::{OwnDoorbell, SharedMemory};
use tutti_transport::simulated::SimulatedNetwork;
use tutti_transport::{
    Directory, End, Exposure, Frame, Header, JobRef, Payload, Peer, Policy, ProcessId, Transport,
};

/// The bit of a cursor that tells that a round has gone on from shared memory to the fabric.
const IN_FABRIC: usize = 1 << (usize::BITS - 1);

/// This process's ways to all others.
pub struct Network {
    near: SharedMemory,
    far: Option<Box<Far>>,
    directory: Directory,
    hosts: Hosts,
    kit: Kit,
}

impl Network {
    /// Shared memory, for what only it can do.
    pub fn near(&self) -> &SharedMemory {
        &self.near
    }

    /// The name that every process knows a peer by.
    pub fn identify(&self, peer: Peer) -> ProcessId {
        self.directory.identify(peer)
    }

    /// Keeps the numbers of a peer's job from being used again.
    pub fn job_ref(&self, peer: Peer) -> JobRef {
        self.directory.job_ref(peer)
    }

    /// A number that processes have in common if they can share memory. Every process gives the same.
    pub fn host_of(&self, peer: Peer) -> u64 {
        self.hosts.of(peer)
    }

    /// Whether all processes that this one knows are on its host.
    pub fn is_one_host(&self) -> bool {
        self.hosts.is_one()
    }

    /// Whether all traffic is to take the fabric, even within a host.
    pub fn shuns_memory(&self) -> bool {
        self.kit.is_forced() || tutti_sim_rank::clock().is_some()
    }

    /// Wakes a peer that may be waiting for a word in shared memory. Call this after the word has changed.
    #[inline]
    pub fn ring(&mut self, peer: Peer) {
        match self.simulated_network() {
            Some(network) => network.wake(peer),
            None => self.near.ring(peer),
        }
    }

    /// Tells other processes whether this one's end would now be a clean one.
    pub fn set_finished(&mut self, finished: bool) {
        self.near.set_finished(finished);
        if let Some(far) = &mut self.far {
            far.set_finished(finished);
        }
    }

    /// How many frames have gone to each peer through the fabric, and have come from it, unless it has ended.
    pub fn far_frames(&self) -> impl Iterator<Item = (Peer, [u64; 2])> {
        self.far.iter().flat_map(|far| far.frames())
    }

    /// Whether messages to a peer can depend on this process making progress, even if they are contiguous.
    pub fn needs_progress_for(&mut self, peer: Peer) -> bool {
        self.far_to(peer).is_some() || !self.near.can_copy_with(peer)
    }

    /// Whether frames that count as sent are still waiting for the fabric.
    pub fn has_overflow(&self) -> bool {
        self.far.as_ref().is_some_and(|far| far.overflow.has_frames())
    }

    /// The fabric, if it is the way to a peer.
    #[inline(always)]
    fn far_to(&mut self, peer: Peer) -> Option<&mut Far> {
        let far = self.far.as_deref_mut()?;
        std::hint::cold_path();
        far.reaches(peer).then_some(far)
    }
}

impl Transport for Network {
    type Doorbell = OwnDoorbell;

    #[inline]
    fn policy(&self) -> &Policy {
        self.near.policy()
    }

    #[inline(always)]
    fn send<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool {
        match self.far_to(to) {
            Some(far) => far.send(to, header, &payload),
            None => self.near.send(to, header, payload),
        }
    }

    fn make_room(&mut self, to: Peer, limit: usize, is_urgent: bool) -> bool {
        match self.far_to(to) {
            Some(far) => far.overflow.make_room(to, limit, is_urgent),
            None => self.near.make_room(to, limit, is_urgent),
        }
    }

    fn has_stalled(&mut self, to: Peer) -> bool {
        self.near.has_stalled(to)
    }

    #[inline]
    fn eager_limit(&mut self, to: Peer) -> usize {
        match self.far_to(to) {
            Some(far) => far.fabric.limits().eager,
            None => self.near.eager_limit(to),
        }
    }

    #[inline]
    fn fragment(&mut self, to: Peer, len: usize, is_gathered: bool) -> usize {
        match self.far_to(to) {
            Some(far) => far.fabric.limits().fragment_of(len),
            None => self.near.fragment(to, len, is_gathered),
        }
    }

    #[inline]
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        let Some(far) = &mut self.far else { return self.near.poll(cursor) };
        std::hint::cold_path();
        if *cursor < IN_FABRIC {
            if let Some(peer) = self.near.poll(cursor) {
                return Some(peer);
            }
            *cursor = IN_FABRIC;
        }
        let mut place = *cursor - IN_FABRIC;
        let peer = far.poll(&mut place, self.near.policy());
        *cursor = IN_FABRIC + place;
        peer
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer) -> Option<Frame> {
        match self.far_to(from) {
            // Copied word by word, or a frame from shared memory would have to go through the stack as well.
            Some(far) => far.peek(from).map(|it| Frame { header: from_fn(|at| it.header[at]), ..it }),
            None => self.near.peek(from),
        }
    }

    #[inline(always)]
    fn consume(&mut self, from: Peer) {
        match self.far_to(from) {
            Some(far) => far.consume(from),
            None => self.near.consume(from),
        }
    }

    #[inline]
    fn doorbell(&self) -> OwnDoorbell {
        self.near.doorbell()
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        let is_here = self.host_of(peer) == self.host_of(Peer(self.kit.me.id.rank));
        self.far_to(peer).is_some_and(|far| far.has_left(peer)) || is_here && self.near.has_left(peer)
    }

    fn take_ended(&mut self) -> Vec<(Peer, End)> {
        let mut ended = self.near.take_ended();
        ended.extend(self.far.iter_mut().flat_map(|far| far.take_ended()));
        ended
    }

    fn forget(&mut self, peer: Peer) {
        if let Some(far) = self.far_to(peer) {
            far.forget(peer);
        }
    }

    fn before_sleep(&mut self) -> Duration {
        self.far.as_mut().map_or(Duration::MAX, |far| far.before_sleep())
    }

    fn is_flushed(&mut self) -> bool {
        self.far.as_mut().is_none_or(|far| !far.overflow.has_frames() && far.fabric.is_flushed())
    }

    unsafe fn expose(&mut self, to: Peer, bytes: *const u8, len: usize) -> Option<Exposure> {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.far_to(to) {
                Some(far) => far.fabric.expose(to, bytes, len),
                None => self.near.expose(to, bytes, len),
            }
        }
    }

    fn conceal(&mut self, to: Peer, what: Exposure) {
        if let Some(far) = self.far_to(to) {
            far.fabric.conceal(what);
        }
    }

    unsafe fn fetch(&mut self, from: Peer, what: Exposure, into: *mut u8, len: usize, token: u32) -> bool {
        // SAFETY: passed on from the caller.
        self.far_to(from).map(|far| unsafe { far.fetch(from, what, into, len, token) }).is_some()
    }

    #[inline(always)]
    fn glimpse(&mut self, from: Peer) -> Option<(Header, usize)> {
        self.far_to(from)?.fabric.glimpse(from)
    }

    unsafe fn divert(&mut self, from: Peer, to: Option<(*mut u8, u32)>) {
        let far = self.far_to(from).expect("only a fabric's frames are glimpsed");
        // SAFETY: passed on from the caller.
        unsafe { far.divert(from, to) }
    }

    fn take_fetched(&mut self) -> Option<u32> {
        self.far.as_mut()?.take_fetched()
    }

    unsafe fn read(
        &mut self,
        from: Peer,
        what: Exposure,
        into: *mut u8,
        len: usize,
        loan: Option<Exposure>,
    ) -> bool {
        // SAFETY: passed on from the caller. What is far is always fetched.
        unsafe { self.near.read(from, what, into, len, loan) }
    }

    fn prefers_read(&mut self, from: Peer, len: usize) -> bool {
        self.near.prefers_read(from, len)
    }

    fn can_read_in_turn(&mut self, peer: Peer) -> bool {
        self.far_to(peer).is_none() && self.near.can_read_in_turn(peer)
    }

    unsafe fn lend(&mut self, to: Peer, room: *mut u8, len: usize) -> Option<Exposure> {
        // SAFETY: passed on from the caller.
        unsafe { self.near.lend(to, room, len) }
    }

    unsafe fn help(&mut self, lender: Peer, room: Exposure, bytes: *const u8, len: usize) {
        // SAFETY: passed on from the caller.
        unsafe { self.near.help(lender, room, bytes, len) }
    }

    #[inline]
    fn simulated_network(&mut self) -> Option<&mut dyn SimulatedNetwork> {
        self.far.as_mut()?.fabric.simulated_network()
    }
}
