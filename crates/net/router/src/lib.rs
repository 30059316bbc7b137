//! The transport of real jobs: shared memory to the processes on this host, and one fabric to all others.
//!
//! A job on one host opens no fabric, and pays one predictable branch for its absence. This crate decides which
//! way leads to a peer, and never knows what a frame means.

mod choice;
mod deaths;
mod hosts;
mod join;
mod network;
mod other_jobs;
pub mod port;
mod shard;
mod watch;

use std::array::from_fn;
use std::time::Duration;

use deaths::DeathReader;
use hosts::Hosts;
use network::{JobInfo, Network};
pub use other_jobs::{FabricAddress, Identity};
use shard::ShardAddress;
use tutti_shm::{HostSlots, OwnDoorbell, SharedMemory};
use tutti_transport::simulated::SimulatedNetwork;
use tutti_transport::{
    Directory, End, Frame, Frames, Header, JobRef, Lease, Limits, Payload, Peer, Placement, Policy,
    ProcessId, RemoteMemory, RemoteWindows, Transport,
};
use watch::Watch;

/// The bit of a cursor that tells that a round has gone on from shared memory to the fabric.
const IN_FABRIC: usize = 1 << (usize::BITS - 1);

/// This process's ways to all others.
pub struct Router {
    shm: SharedMemory,
    network: Option<Box<Network>>,
    directory: Directory,
    hosts: Hosts,
    info: JobInfo,
    /// Present if this is a shard.
    address: Option<ShardAddress>,
    /// Present under another maker's launcher, unless this is a shard.
    watch: Option<Box<Watch>>,
    /// Present if the job is fault tolerant.
    deaths: Option<Box<DeathReader>>,
}

impl Router {
    /// Shared memory, for what only it can do.
    pub fn shm(&self) -> &SharedMemory {
        &self.shm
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
    pub fn forces_fabric(&self) -> bool {
        self.info.is_forced() || tutti_sim_rank::clock().is_some()
    }

    /// Whether the ranks of its own job on this host have slots. All of those give the same answer.
    pub fn has_slots(&mut self) -> bool {
        !self.forces_fabric() && self.shm.open_slots()
    }

    /// Wakes a peer that may be waiting for a word in shared memory. Call this after the word has changed.
    #[inline]
    pub fn ring(&mut self, peer: Peer) {
        match self.simulated_network() {
            Some(network) => network.wake(peer),
            None => self.shm.ring(peer),
        }
    }

    /// Tells other processes whether this one's end would now be a clean one.
    pub fn set_finished(&mut self, finished: bool) {
        self.shm.set_finished(finished);
        if let Some(network) = &mut self.network {
            network.set_finished(finished);
        }
    }

    /// How many frames have gone to each peer through the fabric, and have come from it, unless it has ended.
    pub fn fabric_frames(&self) -> impl Iterator<Item = (Peer, [u64; 2])> {
        self.network.iter().flat_map(|network| network.frames())
    }

    /// Whether messages to a peer can depend on this process making progress, even if they are contiguous.
    pub fn needs_progress_for(&mut self, peer: Peer) -> bool {
        self.network_to(peer).is_some() || self.shm.can_copy_with(peer) != Some(true)
    }

    /// Whether frames that count as sent are still waiting for the fabric.
    pub fn has_overflow(&self) -> bool {
        self.network.as_ref().is_some_and(|network| network.overflow.has_frames())
    }

    /// The fabric's own means to access windows, if it has any.
    pub fn fabric_windows(&mut self) -> Option<&mut dyn RemoteWindows> {
        self.network.as_mut()?.fabric.windows()
    }

    /// The same for an access to a rank of this job, unless that rank's address is still to come.
    pub fn fabric_windows_of(&mut self, peer: Peer) -> Option<&mut dyn RemoteWindows> {
        self.network.as_mut()?.windows(peer)
    }

    /// The fabric, if it is the way to a peer.
    #[inline(always)]
    fn network_to(&mut self, peer: Peer) -> Option<&mut Network> {
        let network = self.network.as_deref_mut()?;
        std::hint::cold_path();
        network.reaches(peer).then_some(network)
    }
}

impl Transport for Router {
    type Doorbell = OwnDoorbell;
    type Slots = HostSlots;

    #[inline(always)]
    fn slots(&mut self) -> &mut HostSlots {
        self.shm.slots()
    }

    fn reclaim_slots(&mut self, context: u64) {
        self.shm.reclaim_slots(context);
    }

    #[inline]
    fn policy(&self) -> &Policy {
        self.shm.policy()
    }

    #[inline(always)]
    fn send<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool {
        match self.network_to(to) {
            Some(network) => network.send(to, header, &payload),
            None => self.shm.send(to, header, payload),
        }
    }

    fn lease_outgoing(&mut self, to: Peer, header: Header, len: usize) -> Option<Lease> {
        self.network_to(to).is_none().then(|| self.shm.lease_outgoing(to, header, len))?
    }

    fn lease_incoming(&mut self, from: Peer, payload: *const u8) -> Option<Lease> {
        self.shm.lease_incoming(from, payload)
    }

    fn end_lease(&mut self, peer: Peer, lease: Lease) {
        self.shm.end_lease(peer, lease);
    }

    fn make_room(&mut self, to: Peer, limit: usize, is_urgent: bool) -> bool {
        match self.network_to(to) {
            Some(network) => network.overflow.make_room(to, limit, is_urgent),
            None => self.shm.make_room(to, limit, is_urgent),
        }
    }

    fn has_stalled(&mut self, to: Peer) -> bool {
        self.shm.has_stalled(to)
    }

    #[inline]
    fn path(&mut self, peer: Peer) -> (Placement, Limits) {
        match self.network_to(peer) {
            Some(network) => (Placement::Network, network.fabric.limits()),
            None => self.shm.path(peer),
        }
    }

    #[inline]
    fn doorbell(&self) -> OwnDoorbell {
        self.shm.doorbell()
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        let is_here = self.host_of(peer) == self.host_of(Peer(self.info.me.id.rank));
        if let Some(deaths) = self.deaths.as_ref().filter(|deaths| deaths.rank_id(peer).is_some()) {
            // Shared memory lets go of a job whose ranks have died, perhaps before the launcher has told of that.
            let is_seen_here = is_here && self.shm.is_attached(peer) && self.shm.has_left(peer);
            let is_seen_there = self.network.as_ref().is_some_and(|it| it.reaches(peer) && it.has_left(peer));
            return !deaths.has_reported(peer) && (deaths.has_left(peer) || is_seen_here || is_seen_there);
        }
        self.network_to(peer).is_some_and(|network| network.has_left(peer))
            || is_here && self.shm.has_left(peer)
    }

    #[inline]
    fn is_fault_tolerant(&self) -> bool {
        self.deaths.is_some()
    }

    #[inline]
    fn has_new_deaths(&self) -> bool {
        self.deaths.as_ref().is_some_and(|deaths| deaths.has_news())
    }

    fn has_suspects(&self) -> bool {
        self.network.as_ref().is_some_and(|network| network.losses.has_suspects())
    }

    fn take_ended(&mut self) -> Vec<(Peer, End)> {
        self.look_for_dead_ranks();
        let mut ended = self.shm.take_ended();
        ended.extend(self.network.iter_mut().flat_map(|network| network.take_ended(self.deaths.as_deref())));
        self.add_logged_ends(&mut ended);
        ended
    }
}

impl Frames for Router {
    #[inline]
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        let Some(network) = &mut self.network else { return self.shm.poll(cursor) };
        std::hint::cold_path();
        if *cursor < IN_FABRIC {
            if let Some(peer) = self.shm.poll(cursor) {
                return Some(peer);
            }
            *cursor = IN_FABRIC;
        }
        let mut place = *cursor - IN_FABRIC;
        let peer = network.poll(&mut place, self.shm.policy());
        *cursor = IN_FABRIC + place;
        peer
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer) -> Option<Frame> {
        match self.network_to(from) {
            // Copied word by word, or a frame from shared memory would have to go through the stack as well.
            Some(network) => network.peek(from).map(|it| Frame { header: from_fn(|at| it.header[at]), ..it }),
            None => self.shm.peek(from),
        }
    }

    #[inline(always)]
    fn consume(&mut self, from: Peer) {
        match self.network_to(from) {
            Some(network) => network.consume(from),
            None => self.shm.consume(from),
        }
    }

    fn forget(&mut self, peer: Peer) {
        if self.deaths.as_mut().is_some_and(|deaths| deaths.note_forgotten(peer)) {
            self.shm.forget(peer);
            self.network.iter_mut().for_each(|network| network.forget_dead(peer));
        } else if let Some(network) = self.network_to(peer) {
            network.forget(peer);
        }
    }

    fn before_sleep(&mut self) -> Duration {
        self.network.as_mut().map_or(Duration::MAX, |network| network.before_sleep())
    }

    fn is_flushed(&mut self) -> bool {
        self.network.as_mut().is_none_or(|network| {
            !network.overflow.has_frames() && !network.losses.awaits_verdict() && network.fabric.is_flushed()
        })
    }

    #[inline(always)]
    fn peek_header(&mut self, from: Peer) -> Option<(Header, usize)> {
        self.network_to(from)?.fabric.peek_header(from)
    }

    unsafe fn receive_in_place(&mut self, from: Peer, to: Option<(*mut u8, u32)>) {
        let network = self.network_to(from).expect("only a fabric's headers come ahead");
        // SAFETY: passed on from the caller.
        unsafe { network.receive_in_place(from, to) }
    }

    fn take_completed(&mut self) -> Option<u32> {
        self.network.as_mut()?.take_completed()
    }

    #[inline]
    fn simulated_network(&mut self) -> Option<&mut dyn SimulatedNetwork> {
        self.network.as_mut()?.fabric.simulated_network()
    }

    fn remote_memory(&mut self, peer: Peer) -> Option<&mut dyn RemoteMemory> {
        match self.network.as_deref_mut().filter(|network| network.reaches(peer)) {
            Some(network) => network.remote_memory(peer),
            None => self.shm.remote_memory(peer),
        }
    }
}
