//! Start-up. It takes two fences of the job, and each rank puts and gets a few short values whatever its size.

use std::cell::RefCell;
use std::rc::Rc;

use tutti_bootstrap::Job;
use tutti_error::{Result, ensure, error};
use tutti_settings::{FabricKind, Settings};
use tutti_sim_rank::Simulated;
use tutti_transport::fabric::Member;
use tutti_transport::shm::Newcomer;
use tutti_transport::trust::{Secret, random};
use tutti_transport::{JobId, Peer, Policy, ProcessId, Transport};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::far::{Far, Kit};
use crate::{Hosts, Network, choice};

const CHARTER_KEY: &str = "tutti-job";

/// A waiting process looks for 10 to 20 µs before it offers its core. Each look at a fabric is a system call.
const SPINS: u32 = 400;
const SPINS_ON_FABRIC: u32 = 50;

/// What rank 0 decides for all.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Charter {
    id: u64,
    secret: Secret,
    /// The fabric that the job starts with, and the one that the user has asked for, as by [`code`].
    fabric: u32,
    asked: u32,
}

/// A choice of fabric as a number.
pub fn code(kind: Option<FabricKind>) -> u32 {
    kind.map_or(0, |kind| kind as u32 + 1)
}

impl Charter {
    fn draw_up(job: &Job, settings: &Settings) -> Self {
        let needs_fabric = settings.transport.is_some() || job.nodes().iter().any(|&node| node > 0);
        let fabric = (needs_fabric && job.size() > 1).then(|| choice::choose(settings));
        Self { id: random(), secret: Secret::random(), fabric: code(fabric), asked: code(settings.transport) }
    }

    fn get(job: &mut Job) -> Result<Self> {
        let bytes = job.get(0, CHARTER_KEY)?.and_then(|text| hex::decode(text).ok());
        let charter = bytes.and_then(|bytes| Self::read_from_bytes(&bytes).ok());
        charter.ok_or_else(|| error!(Other, "rank 0 of this job does not use this version of Tutti"))
    }
}

impl Network {
    /// Joins the other ranks of a job; all of them call this.
    pub fn join(shared: &Rc<RefCell<Job>>, settings: &Settings) -> Result<Self> {
        let mut job = shared.borrow_mut();
        let (rank, ranks) = (job.rank(), job.size());
        let simulated = Simulated::join(rank, ranks)?;
        let newcomer = Newcomer::arrive(&mut job)?;
        let ours = (rank == 0).then(|| Charter::draw_up(&job, settings));
        if let Some(charter) = &ours {
            job.put(CHARTER_KEY, &hex::encode(charter.as_bytes()))?;
        }
        job.fence()?;

        let charter = ours.map_or_else(|| Charter::get(&mut job), Ok)?;
        ensure!(
            charter.asked == code(settings.transport),
            Other,
            "TUTTI_TRANSPORT differs between rank 0 and rank {rank}, but must be the same on all ranks"
        );
        let me = Member { id: ProcessId { job: JobId(charter.id), rank }, ranks, secret: charter.secret };
        let mut network = Self {
            near: newcomer.enter(&mut job, me.id.job, settings.single_copy)?,
            far: None,
            hosts: Hosts::new(me.id.job, job.nodes()),
            kit: Kit { me, job: shared.clone(), settings: settings.clone() },
        };
        drop(job);
        if let Some(simulated) = simulated {
            return network.simulate(simulated);
        }
        if let Some(kind) = FabricKind::ALL.into_iter().find(|&kind| code(Some(kind)) == charter.fabric) {
            network.open_fabric(kind)?.publish()?;
        }
        shared.borrow_mut().fence()?;
        let is_alone = network.far.as_ref().is_some_and(|far| !far.has_neighbors);
        network.near.settle(if is_alone { SPINS_ON_FABRIC } else { SPINS });
        Ok(network)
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

    pub(crate) fn open_fabric(&mut self, kind: FabricKind) -> Result<&mut Far> {
        let far = Far::open(self.kit.clone(), kind, self.near.doorbell(), |peer| self.is_far(peer))?;
        Ok(self.far.insert(Box::new(far)))
    }

    /// Whether frames for another process must take the fabric.
    pub(crate) fn is_far(&self, peer: Peer) -> bool {
        self.kit.is_forced() || self.host_of(peer) != self.host_of(Peer(self.kit.me.id.rank))
    }
}
