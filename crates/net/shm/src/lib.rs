//! The transport between processes on one host: a ring in shared memory for each ordered pair that talks.
//!
//! This crate knows no launcher, and does not number peers: the router tells it both.

mod affinity;
mod attach;
mod bounce;
mod cells;
mod channel;
mod connection;
mod cores;
mod deaths;
mod doorbell;
mod endpoint;
mod fd_server;
mod free_list;
mod home;
mod jobs;
mod lease;
mod overflow;
mod pool;
mod ready;
mod region;
mod ring;
mod segment;
mod sender;
mod shared_copy;
mod single_copy;
mod slots;
mod streaming;
mod sync;
mod wake_socket;

use std::array::from_fn;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

pub use attach::Config;
use bounce::MIN_BOUNCED;
use channel::{ChannelInfo, Inbound, LONG_FRAGMENT};
use connection::Connection;
use endpoint::{Endpoint, ShardPeers};
pub use fd_server::FdServerAddress;
pub use home::Home;
use home::Homes;
use jobs::Jobs;
use pool::Pools;
use ready::PollSet;
pub use region::Region;
use ring::NOTE;
use segment::{Inbox, Segment};
use sender::Sender;
pub use slots::HostSlots;

use tutti_transport::{
    Doorbell, EAGER_LIMIT, End, Frame, Frames, Header, Lease, Limits, Payload, Peer, PeerMap, Placement,
    Policy, ProcessId, RemoteMemory, SHORT, Transport,
};

/// This process's end of the shared-memory transport.
pub struct SharedMemory {
    me: ProcessId,
    segment: Arc<Segment>,
    inbox: &'static Inbox,
    endpoint: Endpoint<'static>,
    /// Its number as a shard, or 0.
    shard: u8,
    /// Present if this is a shard.
    shard_peers: Option<ShardPeers>,
    policy: Policy,
    /// How many times to look before yielding, when there are cores enough.
    spins: u32,
    jobs: Jobs,
    homes: Arc<Homes>,
    connections: PeerMap<Connection>,
    /// The peers that have died and been forgotten.
    dead: BTreeSet<Peer>,
    is_fault_tolerant: bool,
    poll_set: PollSet,
    /// Absent until they are needed.
    pools: Option<Pools>,
    /// The total of all senders' [`pool::Usage`].
    pool_usage: u64,
    /// The peers whose small rings have been continued.
    overflowing: Vec<Peer>,
    /// The channels from jobs that have not been attached yet.
    early_channels: Vec<(ChannelInfo, Inbound)>,
    newest_channel: u64,
    /// Absent until they are opened.
    slots: Option<HostSlots>,
    single_copy: bool,
    /// From this length on, a message is copied by the kernel even if its sender could stream it.
    single_copy_from: usize,
    fd_server: Option<FdServerAddress>,
}

/// With more ranks than cores, spinning only keeps the awaited rank from running.
fn policy(oversubscribed: bool, spins: u32) -> Policy {
    let (spins, yields) = if oversubscribed { (0, 64) } else { (spins, 4000) };
    Policy { short: SHORT, spins, yields }
}

/// As [`Config::abort`].
static ABORT: OnceLock<fn(&str) -> !> = OnceLock::new();

/// Running out of mappings or memory in the middle of a message leaves no way to go on.
fn or_abort<T>(result: std::io::Result<T>) -> T {
    result.unwrap_or_else(|cause| ABORT.wait()(&format!("cannot map a message ring: {cause}")))
}

impl SharedMemory {
    fn inbox_of(&self, peer: Peer) -> Option<&Inbox> {
        self.jobs.locate(peer).map(|(segment, rank)| segment.inbox(rank))
    }

    /// The sending end of the channel to a peer, which is opened if need be.
    #[inline(always)]
    fn sender(&mut self, to: Peer) -> Option<&mut Sender> {
        if self.connections.get(to).is_none_or(|connection| connection.sender.is_none()) {
            return self.open_sender(to);
        }
        self.connections.get(to)?.sender.as_mut()
    }

    #[cold]
    fn open_sender(&mut self, to: Peer) -> Option<&mut Sender> {
        let (segment, rank) = self
            .jobs
            .locate(to)
            .filter(|_| !self.is_dead(to))
            .map(|(segment, rank)| (segment.clone(), rank))?;
        let (me, is_own_job) = (self.me, Arc::ptr_eq(&segment, &self.segment));
        let share = self.pools().filter(|_| is_own_job).map(|it| or_abort(it.share(&segment, me.rank, rank)));
        let endpoint = self.endpoint_of(to)?;
        let sender = or_abort(Sender::open(segment, rank, endpoint, me, share));
        let connection = self.connections.get_or_insert_with(to, Connection::default);
        connection.open(sender);
        connection.sender.as_mut()
    }

    fn pools(&mut self) -> Option<&Pools> {
        let offset = self.segment.pools()?;
        let map = || or_abort(Pools::map(&self.segment, offset, self.shard, self.homes.local_ranks()));
        Some(self.pools.get_or_insert_with(map))
    }

    /// Takes up the channels that have been opened or marked.
    #[inline]
    fn accept_channels(&mut self) {
        if self.poll_set.is_outdated(&self.endpoint.channels.ready) {
            self.update_channels();
        }
    }

    #[cold]
    fn update_channels(&mut self) {
        self.poll_set.update(&self.endpoint.channels.ready);
        let newest = self.endpoint.channels.newest.load(Acquire);
        let mut offset = newest;
        while offset != self.newest_channel {
            let share = self.pools().and_then(|pools| pools.share_at(offset));
            let (inbound, info) =
                or_abort(Inbound::accept(&self.segment, self.me.rank, self.endpoint.cells, offset, share));
            self.add_channel(info, inbound);
            offset = info.older;
        }
        self.newest_channel = newest;
    }

    fn add_channel(&mut self, info: ChannelInfo, inbound: Inbound) {
        let Some(peer) = self.jobs.peer(info.sender) else {
            return self.early_channels.push((info, inbound));
        };
        if self.is_dead(peer) {
            return inbound.release();
        }
        self.connections.get_or_insert_with(peer, Connection::default).inbound = Some(inbound);
        self.poll_set.add(peer, info.mark);
    }

    fn recheck_channels(&mut self) {
        self.poll_set.recheck(|peer| self.connections.get(peer).is_some_and(|it| it.has_frame()));
    }

    #[cold]
    fn sweep(&mut self) {
        self.poll_set.sweep(&self.endpoint.channels.ready);
        self.recheck_channels();
    }

    #[cold]
    fn return_to_small_rings(&mut self) {
        self.overflowing.retain(|&peer| {
            let sender = self.connections.get(peer).and_then(|connection| connection.sender.as_mut());
            sender.is_some_and(|sender| !sender.try_return())
        });
    }
}

impl Transport for SharedMemory {
    type Doorbell = OwnDoorbell;
    type Slots = HostSlots;

    #[inline(always)]
    fn slots(&mut self) -> &mut HostSlots {
        match self.slots {
            Some(ref mut slots) => slots,
            None => self.map_slots(),
        }
    }

    fn reclaim_slots(&mut self, context: u64) {
        self.slots.iter_mut().for_each(|slots| slots.reclaim(context));
    }

    #[inline]
    fn policy(&self) -> &Policy {
        &self.policy
    }

    #[inline(always)]
    fn send<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool {
        let Some(sender) = self.sender(to) else { return self.is_dead(to) };
        if payload.size() < MIN_BOUNCED && !sender.is_in_pool {
            return sender.send(header, payload);
        }
        // Copied word by word, or the header of a short frame would have to go through the stack as well.
        self.send_large(to, from_fn(|at| header[at]), payload)
    }

    fn lease_outgoing(&mut self, to: Peer, header: Header, len: usize) -> Option<Lease> {
        self.reserve(to, header, len)
    }

    fn lease_incoming(&mut self, from: Peer, payload: *const u8) -> Option<Lease> {
        self.pin(from, payload)
    }

    fn end_lease(&mut self, peer: Peer, lease: Lease) {
        self.release_lease(peer, lease);
    }

    fn make_room(&mut self, to: Peer, limit: usize, is_urgent: bool) -> bool {
        let Some(sender) = self.sender(to) else { return false };
        let (was_small, has_continued) = (sender.is_in_pool, sender.make_room(limit, is_urgent));
        if was_small && has_continued {
            self.overflowing.push(to);
        }
        has_continued
    }

    fn has_stalled(&mut self, to: Peer) -> bool {
        self.connections
            .get(to)
            .and_then(|connection| connection.sender.as_ref())
            .is_some_and(Sender::has_stalled)
    }

    #[inline]
    fn path(&mut self, peer: Peer) -> (Placement, Limits) {
        let sender = self.connections.get(peer).and_then(|connection| connection.sender.as_ref());
        let fragment = sender.map_or(SHORT, |it| it.outbound.ring.max_payload().clamp(SHORT, LONG_FRAGMENT));
        let placement = match self.policy.spins {
            _ if peer == Peer(self.me.rank) => Placement::OwnProcess,
            0 => Placement::SharedCore { single_copy_from: self.single_copy_from },
            _ => Placement::OwnCore {
                single_copy_from: self.single_copy_from,
                pipeline_depth: tutti_sys::cpu::pipeline_depth(),
            },
        };
        (placement, Limits { eager: EAGER_LIMIT, fragment, long_fragment: fragment })
    }

    #[inline]
    fn doorbell(&self) -> OwnDoorbell {
        OwnDoorbell(self.inbox)
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        self.has_ended_cleanly(peer)
    }

    fn take_ended(&mut self) -> Vec<(Peer, End)> {
        // A process that sleeps polls too seldom to sweep.
        self.recheck_channels();
        self.find_ended()
    }
}

impl Frames for SharedMemory {
    #[inline]
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        self.accept_channels();
        while let Some(source) = self.poll_set.sources.get_mut(*cursor) {
            *cursor += 1;
            if self.connections.get(source.peer).is_some_and(|connection| connection.has_frame()) {
                // Its cache line may also hold what another thread reads.
                if !source.is_active {
                    source.is_active = true;
                }
                return Some(source.peer);
            }
        }
        if self.poll_set.count_round() {
            self.sweep();
        }
        if !self.overflowing.is_empty() {
            self.return_to_small_rings();
        }
        None
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer) -> Option<Frame> {
        let ring = match self.connections.get(from) {
            Some(Connection { inbound: Some(Inbound { ring, .. }), .. }) => ring,
            _ => {
                self.accept_channels();
                &mut self.connections.get(from)?.inbound.as_mut()?.ring
            }
        };
        let mut frame = ring.peek()?;
        tutti_sys::cpu::prefetch(ring.next_entry());
        if frame.len == NOTE {
            // Copied word by word, or every other frame would have to go through the stack as well.
            frame = self.follow_notes(from).map(|it| Frame { header: from_fn(|at| it.header[at]), ..it })?;
        }
        Some(frame)
    }

    #[inline(always)]
    fn consume(&mut self, from: Peer) {
        if let Some(connection) = self.connections.get(from)
            && connection.consume()
            && let Some(inbox) = self.inbox_of(from)
        {
            inbox.ring();
        }
    }

    fn forget(&mut self, peer: Peer) {
        self.forget_dead(peer);
    }

    fn remote_memory(&mut self, peer: Peer) -> Option<&mut dyn RemoteMemory> {
        if self.can_copy_with(peer) == Some(false) { None } else { Some(self) }
    }
}

/// The doorbell in this process's own inbox.
#[derive(Clone, Copy)]
pub struct OwnDoorbell(&'static Inbox);

impl OwnDoorbell {
    /// With several threads, the process may seem to be outside MPI while one still waits, but never the reverse.
    fn wait(self, pause: impl FnOnce()) {
        self.0.is_waiting.0.store(true, Relaxed);
        pause();
        self.0.is_waiting.0.store(false, Relaxed);
    }
}

impl Doorbell for OwnDoorbell {
    fn yield_now(self) {
        self.wait(affinity::yield_now);
    }

    fn arm(self) -> u32 {
        self.0.doorbell.arm()
    }

    fn sleep(self, ticket: u32, limit: Duration) {
        self.wait(|| self.0.sleep(ticket, limit));
    }

    fn ring(self) {
        self.0.ring();
    }
}
