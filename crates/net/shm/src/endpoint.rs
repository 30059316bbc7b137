//! Where frames for a process arrive. Its first endpoint lies in its inbox, and each of its shards has another.
//!
//! A shard's endpoint talks only to those of the same shard in its job. It writes to nothing that another one uses, but
//! they all ring the one doorbell of their process.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU32, AtomicU64};

use tutti_sys::limits::{self, Resource};
use tutti_transport::Peer;

use crate::cells::Cells;
use crate::jobs::Jobs;
use crate::ready::{PollSet, ReadyMarks};
use crate::segment::{CachePadded, Inbox, Segment};
use crate::shared_copy::SharedCopy;
use crate::{SharedMemory, affinity, or_abort, policy};

/// The channels that lead to an endpoint.
#[repr(C)]
pub struct ChannelList {
    pub ready: ReadyMarks,
    /// The offset of the one most recently opened, or 0. Each links to the one before.
    pub newest: AtomicU64,
    /// How many senders have been promoted from its pool.
    pub promotions: AtomicU32,
}

#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub channels: &'a ChannelList,
    pub shared_copy: &'a SharedCopy,
    pub cells: &'a Cells,
}

impl Inbox {
    pub fn endpoint(&self) -> Endpoint<'_> {
        Endpoint { channels: &self.channels, shared_copy: &self.shared_copy.0, cells: &self.cells.0 }
    }
}

/// What a shard allocates in the segment.
#[repr(C)]
struct ShardInbox {
    channels: ChannelList,
    shared_copy: CachePadded<SharedCopy>,
    cells: CachePadded<Cells>,
}

impl ShardInbox {
    /// Maps one for good.
    fn map(segment: &Segment, offset: u64) -> io::Result<Endpoint<'static>> {
        let mapping = std::mem::ManuallyDrop::new(segment.map(offset, size_of::<Self>())?);
        // SAFETY: it is never unmapped, and is all atomics, for which any bytes are valid.
        let Self { channels, shared_copy, cells } = unsafe { &*mapping.base().cast() };
        Ok(Endpoint { channels, shared_copy: &shared_copy.0, cells: &cells.0 })
    }
}

/// The endpoints of the peers that have been added to a shard.
pub type ShardPeers = HashMap<Peer, Endpoint<'static>>;

impl SharedMemory {
    /// Whether no `ulimit` restricts the shared memory or the addresses that further rings would take.
    pub fn has_room_for_shards(&self) -> bool {
        !self.segment.is_limited() && limits::soft(Resource::As) == u64::MAX
    }

    /// This host's cores for each of the job's ranks on it.
    pub fn cores_per_rank(&self) -> u32 {
        self.segment.cores().count() / self.segment.local_ranks()
    }

    /// A further endpoint, which other threads may use beside this one, and its address. Where it has a core, it looks
    /// `spins` times in a wait, unless this one has settled on another number.
    pub fn open_shard(&self, number: u8, spins: u32) -> Option<(Self, u64)> {
        let address = self.segment.allocate(size_of::<ShardInbox>()).ok()?;
        let endpoint = ShardInbox::map(&self.segment, address).ok()?;
        affinity::allow_any_cpu();
        let unsettled = || policy(self.is_oversubscribed(), self.homes.limit_spins(spins));
        let shard = Self {
            endpoint,
            shard: number,
            shard_peers: Some(ShardPeers::new()),
            policy: if self.is_settled() { self.policy } else { unsettled() },
            segment: self.segment.clone(),
            homes: self.homes.clone(),
            jobs: Jobs::new(self.me.job, self.segment.clone()),
            connections: Default::default(),
            dead: Default::default(),
            poll_set: PollSet::default(),
            pools: None,
            pool_usage: 0,
            overflowing: Vec::new(),
            early_channels: Vec::new(),
            newest_channel: 0,
            slots: None,
            ..*self
        };
        Some((shard, address))
    }

    /// Lets a shard send to the same shard of a rank on this host, which has this address.
    pub fn add_shard_peer(&mut self, peer: Peer, address: u64) {
        let peers = self.shard_peers.as_mut().expect("this is a shard");
        peers.insert(peer, or_abort(ShardInbox::map(&self.segment, address)));
    }

    /// The endpoint of a peer that this one talks to.
    pub(crate) fn endpoint_of(&self, peer: Peer) -> Option<Endpoint<'_>> {
        match &self.shard_peers {
            Some(peers) => peers.get(&peer).copied(),
            None => self.inbox_of(peer).map(Inbox::endpoint),
        }
    }
}
