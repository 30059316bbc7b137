//! Joining the ranks of one's own job on this host, and meeting other jobs here.

use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use tutti_bootstrap::Job;
use tutti_error::{Error, Result, error};

use super::directory::Directory;
use super::ends::Ends;
use super::porter::{Porter, PorterAddress};
use super::segment::Segment;
use super::{SharedMemory, cross_memory, policy, seat};
use crate::{JobId, Peer, PeerMap, Policy, ProcessId};

const PORTER_KEY: &str = "tutti-porter";

fn failed(what: &str) -> impl Fn(io::Error) -> Error {
    move |cause| error!(Other, "cannot {what}: {cause}")
}

/// A rank on its way into its host's segment. Its three steps are parted by two fences of the whole job.
pub struct Newcomer {
    /// The job's ranks on this host. The first makes the segment.
    neighbors: Vec<u32>,
    porter: Option<Porter>,
}

impl Newcomer {
    /// The first step.
    pub fn arrive(job: &mut Job) -> Result<Self> {
        let node = |rank: u32| job.nodes()[rank as usize];
        let neighbors: Vec<u32> = (0..job.size()).filter(|&rank| node(rank) == node(job.rank())).collect();
        let serves = neighbors.len() > 1 && neighbors[0] == job.rank();
        let porter =
            serves.then(Porter::open).transpose().map_err(failed("set up the job's shared memory"))?;
        if let Some(porter) = &porter {
            job.put(PORTER_KEY, &porter.address.0.to_string())?;
        }
        Ok(Self { neighbors, porter })
    }

    /// The second step. `single_copy` allows copies by the kernel. The third is [`SharedMemory::settle`].
    pub fn enter(self, job: &mut Job, id: JobId, single_copy: bool) -> Result<SharedMemory> {
        let (rank, first) = (job.rank(), self.neighbors[0]);
        let home = Rc::new(if rank == first {
            self.create_and_share(job.size()).map_err(failed("set up the job's shared memory"))?
        } else {
            fetch_from(first, job)?
        });
        let inbox = home.inbox(rank);
        inbox.pid.store(std::process::id() as i32, Relaxed);
        cross_memory::leave_proof(inbox);
        home.cores().contribute();
        if single_copy && self.neighbors.len() > 1 {
            cross_memory::allow_siblings();
        }

        let mut directory = Directory::default();
        directory.intern(id, job.size()).segment = Some(home.clone());
        // Doorbells are used while the transport is out of reach, so this mapping must never go.
        std::mem::forget(home.clone());
        Ok(SharedMemory {
            me: ProcessId { job: id, rank },
            resident: self.neighbors.partition_point(|&other| other < rank) as u32,
            // SAFETY: the segment has just been made immortal.
            inbox: unsafe { &*std::ptr::from_ref(inbox) },
            policy: policy(true, 0),
            spins: 0,
            home,
            directory,
            links: PeerMap::default(),
            sources: Vec::new(),
            newest_channel: 0,
            single_copy,
            porter: None,
            ends: Ends::default(),
        })
    }

    fn create_and_share(&self, ranks: u32) -> io::Result<Segment> {
        let segment = Segment::create(ranks, self.neighbors.len() as u32)?;
        if let Some(porter) = &self.porter {
            self.neighbors[1..].iter().try_for_each(|_| porter.serve_one(segment.file()))?;
        }
        Ok(segment)
    }
}

fn fetch_from(first: u32, job: &mut Job) -> Result<Segment> {
    let address = job.get(first, PORTER_KEY)?.and_then(|address| address.parse().ok());
    let address = address.ok_or_else(|| error!(Other, "rank {first} of this job does not use Tutti"))?;
    let what = format!("get shared memory from rank {first}, which the launcher says is on this host");
    PorterAddress(address).fetch().and_then(Segment::open).map_err(failed(&what))
}

impl SharedMemory {
    /// Ends start-up, once all ranks have entered. Where it has a core, a waiting process looks `spins` times.
    pub fn settle(&mut self, spins: u32) {
        (self.policy, self.spins) = (policy(self.is_crowded(), spins), spins);
        if self.home.ranks() > 1 {
            // SAFETY: the home segment is immortal.
            let cores = unsafe { &*std::ptr::from_ref(self.home.cores()) };
            // Where ranks must share cores, neighbours do, since they are the likeliest to talk.
            let place = self.resident * cores.count().min(self.home.residents()) / self.home.residents();
            seat::sit_down(place + (self.me.job.0 >> 48) as u32, (!self.is_crowded()).then_some(cores));
        }
    }

    /// Ends start-up in place of [`Self::settle`], for a process that waits in another way.
    pub fn settle_with(&mut self, policy: Policy) {
        self.policy = policy;
    }

    /// Whether this process's own job has more ranks on this host than cores. All of those agree on this.
    pub fn is_crowded(&self) -> bool {
        self.home.is_crowded()
    }

    /// The name that every process knows a peer by.
    pub fn identify(&self, peer: Peer) -> ProcessId {
        let (job, rank) = self.directory.locate(peer);
        ProcessId { job: job.id, rank }
    }

    /// The peer number of a process, on any host, whose job has so many ranks.
    pub fn number(&mut self, process: ProcessId, ranks: u32) -> Result<Peer> {
        let peer = self.directory.intern(process.job, ranks).peers.clone().nth(process.rank as usize);
        peer.map(Peer).ok_or_else(|| error!(Intern, "job {} has no rank {}", process.job, process.rank))
    }

    /// Where processes of other jobs can fetch this one's segment.
    pub fn porter(&mut self) -> Result<PorterAddress> {
        let start = || {
            let (porter, file) = (Porter::open()?, self.home.file().try_clone_to_owned()?);
            let address = porter.address;
            crate::thread::spawn("tutti-porter", || porter.serve_all(file)).map(|_| address)
        };
        let address = self.porter.map_or_else(start, Ok).map_err(failed("share memory with another job"))?;
        Ok(*self.porter.insert(address))
    }

    /// Makes a peer's job, which is all on this host, reachable. If that is new, `porter` gives its segment.
    pub fn meet(&mut self, peer: Peer, porter: PorterAddress) -> Result {
        let (job, _) = self.directory.locate(peer);
        if job.segment.is_none() {
            let (id, segment) = (job.id, porter.fetch().and_then(Segment::open));
            let segment = segment.map_err(failed("get the shared memory of another job on this host"))?;
            self.directory.job_mut(id).expect("it has a number").segment = Some(Rc::new(segment));
            self.watch_job(id);
        }
        Ok(())
    }
}
