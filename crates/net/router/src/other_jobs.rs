//! Making processes of other jobs reachable. Two groups swap their [`Identity`] and, if shared memory will not do for
//! all of them, their [`FabricAddress`] too.

use tutti_error::{Result, ensure, error};
use tutti_shm::FdServerAddress;
use tutti_transport::fabric::{Contact, MAX_ADDRESS};
use tutti_transport::{JobId, Peer, ProcessId, Secret};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::join::code;
use crate::{Router, choice};

/// Who and where a process is.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Identity {
    job: u64,
    rank: u32,
    ranks: u32,
    host: u64,
    fd_server: u64,
    /// The fabric that its user has asked for.
    asked: u64,
    /// If it is fault tolerant, its launch and the number of its job there. Else zeros.
    launch: [u64; 2],
}

impl Identity {
    /// Whether two processes need the fabric to talk.
    pub fn needs_fabric_to(&self, other: &Self) -> bool {
        self.host != other.host || self.asked != 0 || other.asked != 0
    }
}

/// How to reach a process through the fabric.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct FabricAddress {
    secret: Secret,
    kind: u32,
    len: u32,
    address: [u8; MAX_ADDRESS],
}

impl Router {
    /// This process's identity. In a group, the first member of each job must serve its shared memory.
    pub fn identity(&mut self, serves_memory: bool) -> Result<Identity> {
        self.settle();
        let ProcessId { job, rank } = self.info.me.id;
        Ok(Identity {
            job: job.0,
            rank,
            ranks: self.info.me.ranks,
            host: self.host_of(Peer(rank)),
            fd_server: if serves_memory { self.shm.fd_server()?.0 } else { 0 },
            asked: code(self.info.settings.transport).into(),
            launch: tutti_bootstrap::deaths().map_or([0; 2], |it| [it.launch, it.me.job.into()]),
        })
    }

    /// The peer number of a process, which shared memory then reaches if it is on this host.
    pub fn add_peer(&mut self, identity: &Identity) -> Result<Peer> {
        ensure!(
            identity.asked == code(self.info.settings.transport).into(),
            Other,
            "TUTTI_TRANSPORT differs between the two groups, but must be the same for jobs that connect"
        );
        let (job, rank) = (JobId(identity.job), identity.rank);
        let peers = self.directory.number(job, identity.ranks);
        let peer = Peer(
            peers.clone().nth(rank as usize).ok_or_else(|| error!(Intern, "job {job} has no rank {rank}"))?,
        );
        if peer.0 >= self.info.me.ranks {
            self.hosts.place(peer, identity.host);
            if let Some(deaths) = &mut self.deaths {
                deaths.add_job(identity.launch[0], identity.launch[1] as u32, peers.clone());
            }
            if identity.host == self.host_of(Peer(self.info.me.id.rank)) {
                self.shm.attach_job(job, peers, FdServerAddress(identity.fd_server))?;
            }
        }
        Ok(peer)
    }

    /// Frees the numbers of each job that has ended, has no [`JobRef`](tutti_transport::JobRef), and for whose every
    /// peer `is_unused` holds. Returns them.
    pub fn recycle_peers(&mut self, is_unused: impl Fn(Peer) -> bool) -> Vec<Peer> {
        let network = &mut self.network;
        let peers = self.directory.remove_unused(|peer| {
            !self.shm.is_attached(peer)
                && is_unused(peer)
                && network.as_mut().is_none_or(|network| network.recycle(peer))
        });
        if let Some(network) = network {
            peers.iter().for_each(|&peer| network.reset(peer));
        }
        if let Some(deaths) = &mut self.deaths {
            peers.iter().for_each(|&peer| deaths.recycle(peer));
        }
        peers
    }

    /// Whether all has come that the job's ranks wrote to the fabric before they finished.
    pub fn has_received_all(&mut self) -> bool {
        self.network.as_mut().is_none_or(|network| network.fabric.has_received_all())
    }

    /// This process's address in the fabric, which is opened if need be.
    pub fn fabric_address(&mut self) -> Result<FabricAddress> {
        let secret = self.info.me.secret;
        let network = self.fabric(choice::choose)?;
        network.post_address()?;
        let (ours, mut address) = (network.fabric.address(), [0; MAX_ADDRESS]);
        address[..ours.len()].copy_from_slice(ours);
        Ok(FabricAddress { secret, kind: code(Some(network.kind)), len: ours.len() as u32, address })
    }

    /// Makes a peer that has been added reachable, wherever it is. Call [`Self::fabric_address`] first.
    pub fn add_fabric_address(&mut self, peer: Peer, theirs: &FabricAddress) -> Result {
        let (id, is_remote) = (self.identify(peer), self.is_remote(peer));
        let is_dead = self.deaths.as_ref().is_some_and(|deaths| deaths.has_reported(peer));
        let network = self.network.as_mut().expect("it has been opened");
        if !is_remote || is_dead || id.job == self.info.me.id.job {
            return Ok(());
        }
        ensure!(
            theirs.kind == code(Some(network.kind)),
            Other,
            "this job uses {} and the other does not: set TUTTI_TRANSPORT alike for both",
            network.kind
        );
        let address = theirs.address.get(..theirs.len as usize);
        let address =
            address.ok_or_else(|| error!(Other, "the other group's address makes no sense"))?.to_vec();
        network.introduce(peer, &Contact { id, secret: theirs.secret, address })
    }
}
