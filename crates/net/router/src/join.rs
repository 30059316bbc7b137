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
use tutti_transport::{Directory, Peer, Policy, Secret, Transport};

use crate::deaths::DeathReader;
use crate::network::{JobInfo, Network};
use crate::watch::Watch;
use crate::{Hosts, Router, choice};

/// Under this key one rank puts the fabric for all, and whether its user has asked for that.
const CHOICE_KEY: &str = "tutti-fabric";

/// A waiting process looks for 10 to 20 µs before it offers its core. That takes fewer looks if each is a system call.
pub const SPINS: u32 = 400;
const SPINS_ON_FABRIC: u32 = 50;

/// A choice of fabric as a number.
pub fn code(kind: Option<FabricKind>) -> u32 {
    kind.map_or(0, |kind| kind as u32 + 1)
}

impl Router {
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
            is_fault_tolerant: job.is_fault_tolerant(),
            single_copy: settings.single_copy,
            single_copy_from: settings.single_copy_from,
            transport: code(settings.transport).into(),
        };
        let shm = SharedMemory::attach(config, |offer| {
            let shared = if ranks > 1 { job.share(offer)? } else { None };
            Ok((shared, SipHasher24::new().hash(job.name().as_bytes())))
        })?;
        let me = Member { id: shm.id(), ranks, secret: Secret::random() };
        let (hosts, info) =
            (Hosts::new(me.id.job, job.hosts()), JobInfo::new(me, shared.clone(), settings.clone()));
        let watch = (ranks > 1 && job.has_foreign_launcher()).then(Watch::new);
        drop(job);
        let mut directory = Directory::default();
        directory.number(me.id.job, ranks);
        let mut deaths = DeathReader::new(ranks);
        match &mut deaths {
            Some(deaths) if simulated.is_some() => deaths.ignore_log(),
            Some(deaths) => deaths.ring_at_deaths(shm.doorbell())?,
            None => {}
        }
        let router = Self { shm, directory, network: None, hosts, info, address: None, watch, deaths };
        match simulated {
            Some(simulated) => router.simulate(simulated),
            None => Ok(router),
        }
    }

    /// Ends start-up with a simulated network. Shared memory is left for the windows that ask for it.
    fn simulate(mut self, simulated: Simulated) -> Result<Self> {
        self.info.job().fence()?;
        simulated.start();
        self.hosts = Hosts::new(self.info.me.id.job, simulated.nodes());
        // One look more before each sleep stands in for the look after arming a doorbell.
        self.shm.settle_with(Policy { short: 0, spins: 1, yields: 0 });
        self.network = Some(Box::new(Network::simulated(self.info.clone(), simulated, self.shm.doorbell())));
        Ok(self)
    }

    /// Whether any two ranks of the job talk through a fabric. All ranks agree on this.
    pub fn needs_fabric(&self) -> bool {
        self.info.me.ranks > 1 && self.info.is_forced()
            || self.info.job().hosts().iter().any(|&node| node > 0)
    }

    /// The first of `MPI_Init`'s two steps if the job needs a fabric, each of which a fence follows. One rank is the
    /// `chooser`.
    pub fn choose_fabric(&mut self, chooser: u32) -> Result {
        if self.info.me.id.rank != chooser {
            return Ok(());
        }
        let kind = self.network.as_ref().map_or_else(|| choice::choose(&self.info), |network| network.kind);
        self.info.job().put(CHOICE_KEY, &format!("{kind} {}", code(self.info.settings.transport)))
    }

    /// The second step. It gives `false`, on all ranks, if the chooser has died too early.
    pub fn open_chosen_fabric(&mut self, chooser: u32) -> Result<bool> {
        let chosen = self.info.job().get(chooser, CHOICE_KEY)?;
        if chosen.is_none() && self.is_dead(chooser) {
            return Ok(false);
        }
        let chosen = chosen.unwrap_or_default();
        let chosen = chosen.split_once(' ').and_then(|(kind, asked)| Some((choice::named(kind)?, asked)));
        let (kind, asked) = chosen
            .ok_or_else(|| error!(Other, "rank {chooser} of this job does not use this version of Tutti"))?;
        ensure!(
            asked.parse() == Ok(code(self.info.settings.transport)),
            Other,
            "TUTTI_TRANSPORT differs between rank {chooser} and rank {}, but must be the same on all ranks",
            self.info.me.id.rank
        );
        self.fabric(|_| kind)?.put_address().map(|()| true)
    }

    /// Ends `MPI_Init`, once all ranks have passed its fences.
    pub fn note_all_present(&mut self) -> Result {
        ensure!(
            self.shm.absent_ranks().all(|rank| self.is_dead(rank)),
            Other,
            "some ranks that the launcher says are on this host have not found its shared memory: all must use \
             this version of Tutti, and under a foreign launcher share its network namespace or else /dev/shm"
        );
        self.network.iter_mut().for_each(|network| network.is_known = true);
        self.settle();
        Ok(())
    }

    /// Prepares to talk to some ranks of this job, which all call this with the same ones. The lowest chooses the
    /// fabric, if they need one. Until its choice is known this gives `false`, and must be called again.
    pub fn reach(&mut self, ranks: &[Peer]) -> Result<bool> {
        self.settle();
        let (me, lowest) =
            (Peer(self.info.me.id.rank), ranks.iter().filter(|it| !self.is_dead(it.0)).min().copied());
        if !ranks.iter().any(|&rank| rank != me && self.is_remote(rank)) {
            return Ok(true);
        }
        let mut chosen = None;
        if let Some(lowest) =
            lowest.filter(|&it| it != me && self.network.is_none() && !self.info.is_forced())
        {
            let Some(address) = self.info.look_up(lowest)? else { return Ok(false) };
            chosen = Some(address.kind);
        }
        let network = self.fabric(|info| chosen.unwrap_or_else(|| choice::choose(info)))?;
        network.expect_late_connections();
        network.post_address().map(|()| true)
    }

    /// Decides how to wait. That is put off until the first wait for another process, when more ranks have come.
    pub(crate) fn settle(&mut self) {
        if self.shm.is_settled() {
            return;
        }
        if self.shm.is_partitioned() {
            self.hosts.partition();
        }
        let local = (0..self.info.me.ranks).filter(|&rank| !self.is_remote(Peer(rank))).count();
        let polls_the_kernel =
            self.network.as_ref().map_or(self.needs_fabric(), |it| it.fabric.polls_the_kernel());
        self.shm.settle(if local <= 1 && polls_the_kernel { SPINS_ON_FABRIC } else { SPINS });
    }

    /// The fabric, which is opened if need be.
    pub(crate) fn fabric(&mut self, choose: impl FnOnce(&JobInfo) -> FabricKind) -> Result<&mut Network> {
        let network = match self.network.take() {
            Some(network) => network,
            None => {
                let (kind, doorbell) = (choose(&self.info), self.shm.doorbell());
                if kind == FabricKind::Ofi {
                    let homes = (0..=self.info.me.id.rank).filter_map(|rank| self.shm.home_of(Peer(rank)));
                    self.info.homes = homes.map(|home| home.cpu).collect();
                }
                let mut network =
                    Network::open(self.info.clone(), kind, doorbell, |peer| self.is_remote(peer))?;
                self.deaths
                    .iter()
                    .flat_map(|deaths| deaths.reported())
                    .for_each(|peer| network.forget_dead(peer));
                Box::new(network)
            }
        };
        let network = self.network.insert(network);
        network.misses_doorbells = network.has_local_peers && self.shm.is_partitioned();
        Ok(network)
    }

    /// Whether frames for another process must take the fabric.
    pub(crate) fn is_remote(&self, peer: Peer) -> bool {
        self.info.is_forced() || self.host_of(peer) != self.host_of(Peer(self.info.me.id.rank))
    }
}
