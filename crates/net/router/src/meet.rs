//! Making processes of other jobs reachable. Two groups swap their [`Card`]s and, if shared memory will not do for
//! all of them, their [`Directions`] too.

use tutti_error::{Result, ensure, error};
use tutti_shm::FdServerAddress;
use tutti_transport::fabric::{Contact, MAX_ADDRESS};
use tutti_transport::trust::Secret;
use tutti_transport::{JobId, Peer, ProcessId};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::join::code;
use crate::{Network, choice};

/// Who and where a process is.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Card {
    job: u64,
    rank: u32,
    ranks: u32,
    host: u64,
    fd_server: u64,
    /// The fabric that its user has asked for.
    asked: u64,
}

impl Card {
    /// Whether two processes need the fabric to talk.
    pub fn is_far_from(&self, other: &Self) -> bool {
        self.host != other.host || self.asked != 0 || other.asked != 0
    }
}

/// How to reach a process through the fabric.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Directions {
    secret: Secret,
    kind: u32,
    len: u32,
    address: [u8; MAX_ADDRESS],
}

impl Network {
    /// This process's card. In a group, the first member of each job must hand out its shared memory.
    pub fn card(&mut self, hands_out: bool) -> Result<Card> {
        self.settle();
        let ProcessId { job, rank } = self.kit.me.id;
        Ok(Card {
            job: job.0,
            rank,
            ranks: self.kit.me.ranks,
            host: self.host_of(Peer(rank)),
            fd_server: if hands_out { self.near.fd_server()?.0 } else { 0 },
            asked: code(self.kit.settings.transport).into(),
        })
    }

    /// The peer number of a process, which shared memory then reaches if it is on this host.
    pub fn meet(&mut self, card: &Card) -> Result<Peer> {
        ensure!(
            card.asked == code(self.kit.settings.transport).into(),
            Other,
            "TUTTI_TRANSPORT differs between the two groups, but must be the same for jobs that connect"
        );
        let (job, rank) = (JobId(card.job), card.rank);
        let peers = self.directory.number(job, card.ranks);
        let peer = Peer(
            peers.clone().nth(rank as usize).ok_or_else(|| error!(Intern, "job {job} has no rank {rank}"))?,
        );
        if peer.0 >= self.kit.me.ranks {
            self.hosts.place(peer, card.host);
            if card.host == self.host_of(Peer(self.kit.me.id.rank)) {
                self.near.attach_job(job, peers, FdServerAddress(card.fd_server))?;
            }
        }
        Ok(peer)
    }

    /// Frees the numbers of each job that has ended, has no [`JobRef`](tutti_transport::JobRef), and for whose every
    /// peer `is_unused` holds. Returns them.
    pub fn recycle_peers(&mut self, is_unused: impl Fn(Peer) -> bool) -> Vec<Peer> {
        let far = &mut self.far;
        let peers = self.directory.remove_unused(|peer| {
            !self.near.is_attached(peer)
                && is_unused(peer)
                && far.as_mut().is_none_or(|far| far.recycle(peer))
        });
        if let Some(far) = far {
            peers.iter().for_each(|&peer| far.reset(peer));
        }
        peers
    }

    /// Whether all has come that the job's ranks wrote to the fabric before they finished.
    pub fn has_heard_all(&mut self) -> bool {
        self.far.as_mut().is_none_or(|far| far.fabric.has_heard_all())
    }

    /// The way to this process through the fabric, which is opened if need be.
    pub fn directions(&mut self) -> Result<Directions> {
        let secret = self.kit.me.secret;
        let far = self.fabric(choice::choose)?;
        far.post_address()?;
        let (ours, mut address) = (far.fabric.address(), [0; MAX_ADDRESS]);
        address[..ours.len()].copy_from_slice(ours);
        Ok(Directions { secret, kind: code(Some(far.kind)), len: ours.len() as u32, address })
    }

    /// Makes a peer that has been met reachable, wherever it is. Call [`Self::directions`] first.
    pub fn follow(&mut self, peer: Peer, directions: &Directions) -> Result {
        let (id, is_far) = (self.identify(peer), self.is_far(peer));
        let far = self.far.as_mut().expect("it has been opened");
        if !is_far || id.job == self.kit.me.id.job {
            return Ok(());
        }
        ensure!(
            directions.kind == code(Some(far.kind)),
            Other,
            "this job uses {} and the other does not: set TUTTI_TRANSPORT alike for both",
            far.kind
        );
        let address = directions.address.get(..directions.len as usize);
        let address =
            address.ok_or_else(|| error!(Other, "the other group's address makes no sense"))?.to_vec();
        far.introduce(peer, &Contact { id, secret: directions.secret, address })
    }
}
