//! Further routers of one process, so that its threads share nothing on the way of a message.
//!
//! A shard's router has its own endpoints, in shared memory and in the fabric. It reaches only the same shard of the
//! job's ranks, and never talks to the launcher.

use tutti_settings::FabricKind;
use tutti_transport::fabric::{Contact, Member};
use tutti_transport::{Directory, Frames, Peer, ProcessId, Secret, Transport};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Router;
use crate::deaths::DeathReader;
use crate::join::SPINS;
use crate::network::{JobInfo, Network};

/// The start of a shard's address. That in the fabric follows, if it has one.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct ShardAddress {
    shared_memory: u64,
    secret: Secret,
}

/// The descriptors that an endpoint in a fabric may need, besides one for each peer.
const DESCRIPTORS: u64 = 16;

impl Router {
    /// Opens the router of a shard, which is numbered from 1. Any thread may use it while others use this one. It waits
    /// for nobody. There is none in a simulation, or under a tight `ulimit`.
    pub fn open_shard(&mut self, shard: u8) -> Option<Self> {
        if self.simulated_network().is_some() || !self.shm.has_room_for_shards() {
            return None;
        }
        let me = Member { secret: Secret::random(), ..self.info.me };
        let (info, mut directory) = (self.info.for_shard(me), Directory::default());
        directory.number(me.id.job, me.ranks);
        // Without one, the shard still serves the ranks that share memory.
        let network =
            self.needs_fabric().then(|| self.open_shard_network(shard, info.clone())).flatten().map(Box::new);
        let (shm, shared_memory) = self.shm.open_shard(shard, SPINS)?;
        let address = Some(ShardAddress { shared_memory, secret: me.secret });
        let (hosts, deaths) = (self.hosts.clone(), DeathReader::new(me.ranks));
        Some(Self { shm, network, directory, hosts, info, address, watch: None, deaths })
    }

    fn open_shard_network(&mut self, shard: u8, info: JobInfo) -> Option<Network> {
        let main = self.network.as_ref()?;
        let descriptors = (u64::from(shard) + 1) * (u64::from(info.me.ranks) + DESCRIPTORS);
        // An endpoint of libfabric's can take tens of megabytes, and a share of the hardware.
        let is_worth_it = main.kind == FabricKind::Tcp || main.shards <= self.shm.cores_per_rank();
        (is_worth_it && tutti_tcp::allow_descriptors(descriptors)).then_some(())?;
        let mut network =
            Network::open(info, main.kind, self.doorbell(), |peer| self.is_remote(peer)).ok()?;
        network.losses = main.losses.for_shard();
        self.network.as_mut()?.shards += 1;
        Some(network)
    }

    /// What the same shard of other ranks needs to reach this one.
    pub fn shard_address(&self) -> Vec<u8> {
        let in_fabric = self.network.as_ref().map_or(&[][..], |network| network.fabric.address());
        [self.address.expect("this is a shard").as_bytes(), in_fabric].concat()
    }

    /// Lets this shard send to a rank of its job, whose shard has this address. That rank's frames may come before.
    /// Returns whether the two can reach each other, on which they agree.
    pub fn add_shard_peer(&mut self, peer: Peer, address: &[u8]) -> bool {
        let (ShardAddress { shared_memory, secret }, in_fabric) =
            ShardAddress::read_from_prefix(address).expect("a shard has made it");
        if self.deaths.as_ref().is_some_and(|deaths| deaths.has_reported(peer)) {
            return true;
        } else if peer.0 == self.info.me.id.rank || !self.is_remote(peer) {
            self.shm.add_shard_peer(peer, shared_memory);
            return true;
        }
        let Some(network) = self.network.as_mut().filter(|_| !in_fabric.is_empty()) else { return false };
        let contact =
            Contact { id: ProcessId { rank: peer.0, ..self.info.me.id }, secret, address: in_fabric.into() };
        network.introduce(peer, &contact).unwrap_or_else(|cause| network.abort_job(peer, &cause.to_string()));
        true
    }
}
