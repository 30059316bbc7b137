//! Start-up, which waits for no other rank, and opening the fabric when ranks first need each other.
//!
//! `MPI_Init` has fences to do that with, and each rank puts and gets a few short values whatever the job's size.
//! Ranks that have only sessions post their addresses, and look for each other's until they find them.

use std::cell::RefCell;
use std::rc::Rc;

use siphasher::sip::SipHasher24;
use tutti_bootstrap::{Job, abort};
use tutti_error::{Result, ensure, error};
use tutti_settings::{FabricKind, Settings};
use tutti_shm::{Config, SharedMemory};
use tutti_sim_rank::Simulated;
use tutti_transport::fabric::Member;
use tutti_transport::trust::Secret;
use tutti_transport::{Directory, Peer, Policy, Transport};

use crate::far::{Far, Kit};
use crate::{Hosts, Network, choice};

/// Under this key rank 0 puts the fabric for all, and whether its user has asked for that.
const CHOICE_KEY: &str = "tutti-fabric";

/// A waiting process looks for 10 to 20 µs before it offers its core. Each look at a fabric is a system call.
const SPINS: u32 = 400;
const SPINS_ON_FABRIC: u32 = 50;

/// A choice of fabric as a number.
pub fn code(kind: Option<FabricKind>) -> u32 {
    kind.map_or(0, |kind| kind as u32 + 1)
}

impl Network {
    /// Enters the job. Only a simulated rank waits for the others, since they all start at one virtual time.
    pub fn join(shared: &Rc<RefCell<Job>>, settings: &Settings) -> Result<Self> {
        let mut job = shared.borrow_mut();
        let (rank, ranks) = (job.rank(), job.size());
        let simulated = Simulated::join(rank, ranks)?;
        let host = job.hosts()[rank as usize];
        let config = Config {
            rank,
            ranks,
            host,
            local_ranks: (0..ranks).filter(|&other| job.hosts()[other as usize] == host).collect(),
            topology: settings.topology,
            has_own_network: Job::has_own_network,
            abort: |message| abort(1, message),
            single_copy: settings.single_copy,
            single_copy_from: settings.single_copy_from,
            transport: code(settings.transport).into(),
        };
        let near = SharedMemory::attach(config, |offer| {
            let shared = if ranks > 1 { job.share(offer)? } else { None };
            Ok((shared, SipHasher24::new().hash(job.name().as_bytes())))
        })?;
        let me = Member { id: near.id(), ranks, secret: Secret::random() };
        let (hosts, kit) =
            (Hosts::new(me.id.job, job.hosts()), Kit::new(me, shared.clone(), settings.clone()));
        drop(job);
        let mut directory = Directory::default();
        directory.number(me.id.job, ranks);
        let network = Self { near, directory, far: None, hosts, kit };
        match simulated {
            Some(simulated) => network.simulate(simulated),
            None => Ok(network),
        }
    }

    /// Ends start-up with a simulated network. Shared memory is left for the windows that ask for it.
    fn simulate(mut self, simulated: Simulated) -> Result<Self> {
        self.kit.job.borrow_mut().fence()?;
        simulated.start();
        self.hosts = Hosts::new(self.kit.me.id.job, simulated.nodes());
        // One look more before each sleep stands in for the look after arming a doorbell.
        self.near.settle_with(Policy { short: 0, spins: 1, yields: 0 });
        self.far = Some(Box::new(Far::simulated(self.kit.clone(), simulated, self.near.doorbell())));
        Ok(self)
    }

    /// Whether any two ranks of the job talk through a fabric. All ranks agree on this.
    pub fn needs_fabric(&self) -> bool {
        self.kit.me.ranks > 1 && self.kit.is_forced()
            || self.kit.job.borrow().hosts().iter().any(|&node| node > 0)
    }

    /// The first of `MPI_Init`'s two steps if the job needs a fabric, each of which a fence follows.
    pub fn choose_fabric(&mut self) -> Result {
        if self.kit.me.id.rank > 0 {
            return Ok(());
        }
        let kind = self.far.as_ref().map_or_else(|| choice::choose(&self.kit), |far| far.kind);
        self.kit.job.borrow_mut().put(CHOICE_KEY, &format!("{kind} {}", code(self.kit.settings.transport)))
    }

    /// The second step.
    pub fn open_chosen_fabric(&mut self) -> Result {
        let chosen = self.kit.job.borrow_mut().get(0, CHOICE_KEY)?.unwrap_or_default();
        let chosen = chosen.split_once(' ').and_then(|(kind, asked)| Some((choice::named(kind)?, asked)));
        let (kind, asked) =
            chosen.ok_or_else(|| error!(Other, "rank 0 of this job does not use this version of Tutti"))?;
        ensure!(
            asked.parse() == Ok(code(self.kit.settings.transport)),
            Other,
            "TUTTI_TRANSPORT differs between rank 0 and rank {}, but must be the same on all ranks",
            self.kit.me.id.rank
        );
        self.fabric(|_| kind)?.put_address()
    }

    /// Ends `MPI_Init`, once all ranks have passed its fences.
    pub fn note_all_present(&mut self) -> Result {
        ensure!(
            self.near.has_all_neighbors(),
            Other,
            "some ranks that the launcher says are on this host have not found its shared memory: all must use \
             this version of Tutti, and under a foreign launcher share its network namespace or else /dev/shm"
        );
        self.far.iter_mut().for_each(|far| far.is_known = true);
        self.settle();
        Ok(())
    }

    /// Prepares to talk to some ranks of this job, which all call this with the same ones. The lowest chooses the
    /// fabric, if they need one. Until its choice is known this gives `false`, and must be called again.
    pub fn reach(&mut self, ranks: &[Peer]) -> Result<bool> {
        self.settle();
        let (me, lowest) = (Peer(self.kit.me.id.rank), ranks.iter().min().copied());
        if !ranks.iter().any(|&rank| rank != me && self.is_far(rank)) {
            return Ok(true);
        }
        let mut chosen = None;
        if let Some(lowest) = lowest.filter(|&it| it != me && self.far.is_none() && !self.kit.is_forced()) {
            let Some(address) = self.kit.look_up(lowest)? else { return Ok(false) };
            chosen = Some(address.kind);
        }
        let far = self.fabric(|kit| chosen.unwrap_or_else(|| choice::choose(kit)))?;
        far.expect_late_calls();
        far.post_address().map(|()| true)
    }

    /// Decides how to wait. That is put off until the first wait for another process, when more ranks have come.
    pub(crate) fn settle(&mut self) {
        if self.near.is_settled() {
            return;
        }
        if self.near.is_partitioned() {
            self.hosts.partition();
        }
        let near = (0..self.kit.me.ranks).filter(|&rank| !self.is_far(Peer(rank))).count();
        self.near.settle(if near <= 1 && self.needs_fabric() { SPINS_ON_FABRIC } else { SPINS });
    }

    /// The fabric, which is opened if need be.
    pub(crate) fn fabric(&mut self, choose: impl FnOnce(&Kit) -> FabricKind) -> Result<&mut Far> {
        let far = match self.far.take() {
            Some(far) => far,
            None => {
                let (kind, bell) = (choose(&self.kit), self.near.doorbell());
                Box::new(Far::open(self.kit.clone(), kind, bell, |peer| self.is_far(peer))?)
            }
        };
        let far = self.far.insert(far);
        far.misses_rings = far.has_neighbors && self.near.is_partitioned();
        Ok(far)
    }

    /// Whether frames for another process must take the fabric.
    pub(crate) fn is_far(&self, peer: Peer) -> bool {
        self.kit.is_forced() || self.host_of(peer) != self.host_of(Peer(self.kit.me.id.rank))
    }
}
