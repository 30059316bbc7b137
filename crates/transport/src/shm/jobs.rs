//! Joining one's own job, and meeting other jobs.

use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use tutti_bootstrap::Job;
use tutti_error::{Error, Result, error};

use super::directory::Directory;
use super::ends::Ends;
use super::porter::{Porter, PorterAddress, Stock};
use super::segment::Segment;
use super::{SharedMemory, cores, cross_memory, policy};
use crate::trust::random;
use crate::{JobId, Peer, PeerMap, ProcessId};

const JOB_KEY: &str = "tutti-job";

fn failed(what: &str) -> impl Fn(io::Error) -> Error {
    move |cause| error!(Other, "cannot {what}: {cause}")
}

impl SharedMemory {
    /// Joins the other ranks of a job; all of them call this. `single_copy` allows copies by the kernel.
    pub fn join(job: &mut Job, single_copy: bool) -> Result<Self> {
        let (rank, ranks) = (job.rank(), job.size());
        let home = Rc::new(if rank == 0 { create_and_share(job)? } else { fetch_from_first(job)? });
        let inbox = home.inbox(rank);
        inbox.pid.store(std::process::id() as i32, Relaxed);
        cross_memory::leave_proof(inbox);
        home.cores().contribute();
        if single_copy && ranks > 1 {
            cross_memory::allow_siblings();
        }
        job.fence()?;
        if ranks > 1 {
            cores::spread(rank as usize + (home.job().0 >> 32) as usize);
        }

        let mut directory = Directory::default();
        directory.intern(home.job(), ranks).segment = Some(home.clone());
        // Doorbells are used while the transport is out of reach, so this mapping must never go.
        std::mem::forget(home.clone());
        Ok(Self {
            me: ProcessId { job: home.job(), rank },
            // SAFETY: the segment has just been made immortal.
            inbox: unsafe { &*std::ptr::from_ref(inbox) },
            policy: policy(ranks > home.cores().count()),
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

    /// Whether this process's own job has more ranks than cores. All its ranks agree on this.
    pub fn is_crowded(&self) -> bool {
        self.home.ranks() > self.home.cores().count()
    }

    /// The name that every process knows a peer by.
    pub fn identify(&self, peer: Peer) -> ProcessId {
        let (job, rank) = self.directory.locate(peer);
        ProcessId { job: job.id, rank }
    }

    /// Where other processes can fetch the segments of all jobs that this one has met.
    pub fn porter(&mut self) -> Result<PorterAddress> {
        self.start_porter().map_err(failed("share memory with another job"))
    }

    fn start_porter(&mut self) -> io::Result<PorterAddress> {
        let (address, stock) = match &self.porter {
            Some(running) => running,
            None => {
                let (address, stock) = (PorterAddress(random()), Stock::default());
                let porter = Porter::open(address, stock.clone())?;
                crate::thread::spawn("tutti-porter", || porter.serve_all())?;
                self.porter.insert((address, stock))
            }
        };
        let mut stock = stock.lock().expect("a panic ends the process");
        let others = self.directory.others().iter().filter_map(|job| job.segment.as_ref());
        for segment in others.chain([&self.home]) {
            stock.insert(segment.job(), segment.file().try_clone_to_owned()?);
        }
        Ok(*address)
    }

    /// The peer number of a process. If its job is new, its segment is fetched from `porter`.
    pub fn meet(&mut self, process: ProcessId, porter: PorterAddress) -> Result<Peer> {
        if self.directory.job(process.job).is_none_or(|job| job.segment.is_none()) {
            let segment = porter.fetch(process.job).and_then(Segment::open);
            let segment = segment.map_err(failed("get the shared memory of another job on this host"))?;
            let job = self.directory.intern(process.job, segment.ranks());
            job.segment = Some(Rc::new(segment));
            self.watch_job(process.job);
        }
        let rank = process.rank;
        self.directory.peer(process).ok_or_else(|| error!(Intern, "job {} has no rank {rank}", process.job))
    }
}

/// Rank 0's part of start-up. Its porter listens under the job's own id until everyone has called.
fn create_and_share(job: &mut Job) -> Result<Segment> {
    let (id, failed) = (JobId(random()), failed("set up the job's shared memory"));
    let segment = Segment::create(id, job.size()).map_err(&failed)?;
    if job.size() > 1 {
        let file = segment.file().try_clone_to_owned().map_err(&failed)?;
        let porter = Porter::open(PorterAddress(id.0), Stock::new(HashMap::from([(id, file)]).into()));
        let porter = porter.map_err(&failed)?;
        job.put(JOB_KEY, &id.to_string())?;
        job.fence()?;
        (1..job.size()).try_for_each(|_| porter.serve_one()).map_err(&failed)?;
    }
    Ok(segment)
}

fn fetch_from_first(job: &mut Job) -> Result<Segment> {
    job.fence()?;
    let id = job.get(0, JOB_KEY)?.and_then(|id| u64::from_str_radix(&id, 16).ok());
    let id = id.ok_or_else(|| error!(Other, "rank 0 of this job does not use Tutti"))?;
    let segment = PorterAddress(id).fetch(JobId(id)).and_then(Segment::open);
    segment.map_err(failed("get the job's shared memory from rank 0, which must be on this host"))
}
