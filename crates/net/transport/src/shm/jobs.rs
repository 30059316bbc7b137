//! Joining the ranks of one's own job on this host, and meeting other jobs here.

use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::Release;

use siphasher::sip::SipHasher24;
use tutti_bootstrap::Job;
use tutti_error::{Error, Result, ensure, error};

use super::directory::Directory;
use super::ends::{self, Ends};
use super::porter::{Porter, PorterAddress};
use super::segment::Segment;
use super::{SharedMemory, cross_memory, policy, seat};
use crate::trust::random;
use crate::{JobId, Peer, PeerMap, Policy, ProcessId};

fn failed(what: &str) -> impl Fn(io::Error) -> Error {
    move |cause| error!(Other, "cannot {what}: {cause}")
}

/// A rank on its way into its host's segment.
pub struct Newcomer {
    /// Whether it allows copies by the kernel.
    pub single_copy: bool,
    /// From which length it prefers them, if the user has said.
    pub single_copy_from: Option<usize>,
    /// Stands for `TUTTI_TRANSPORT`, which the ranks of a host must agree on.
    pub transport: u64,
}

impl Newcomer {
    /// Waits for no other rank. Each makes a segment, and all take that of the first to come.
    pub fn enter(self, job: &mut Job) -> Result<SharedMemory> {
        let Self { single_copy, single_copy_from, transport } = self;
        let (rank, failed) = (job.rank(), failed("set up the job's shared memory"));
        let node = |rank: u32| job.nodes()[rank as usize];
        let neighbors: Vec<u32> = (0..job.size()).filter(|&other| node(other) == node(rank)).collect();
        let own =
            Segment::create(job.size(), neighbors.len() as u32, [random(), transport]).map_err(&failed)?;
        let shared = if job.size() > 1 { job.share(own.file())? } else { None };
        let name = SipHasher24::new().hash(job.name().as_bytes());
        let (shared, porter) = match shared {
            None if neighbors.len() > 1 => {
                let address = PorterAddress(name.wrapping_add(job.nodes()[rank as usize].into()));
                address.fetch_or_take().map(|(file, porter)| (file, Some(porter))).map_err(&failed)?
            }
            shared => (shared, None),
        };
        let home = Rc::new(shared.map_or(Ok(own), Segment::open).map_err(&failed)?);
        // Doorbells and porters use it while the transport is out of reach, so it must never go.
        // SAFETY: this count is never given back. A leaked box would be a finding for LeakSanitizer.
        let immortal: &'static Segment = unsafe { &*Rc::into_raw(home.clone()) };

        let [drawn, agreed] = home.terms();
        ensure!(
            agreed == transport,
            Other,
            "TUTTI_TRANSPORT differs between rank {rank} and another, but must be the same on all ranks"
        );
        // A launcher's names may repeat, but ranks on several hosts have nothing else in common.
        let id = JobId(if home.residents() == home.ranks() { drawn } else { name });
        let inbox = immortal.inbox(rank);
        ends::show_life(&home, rank).map_err(&failed)?;
        cross_memory::leave_proof(inbox);
        inbox.pid.store(std::process::id() as i32, Release);
        if single_copy && neighbors.len() > 1 {
            cross_memory::allow_siblings();
        }
        home.arrive();
        if let Some(porter) = porter {
            if home.is_full() { porter.close() } else { porter.start(immortal.file()) }.map_err(&failed)?;
        }

        let mut directory = Directory::default();
        directory.intern(id, job.size()).segment = Some(home.clone());
        Ok(SharedMemory {
            me: ProcessId { job: id, rank },
            resident: neighbors.partition_point(|&other| other < rank) as u32,
            inbox,
            policy: policy(true, 0),
            spins: 0,
            home,
            directory,
            links: PeerMap::default(),
            sources: Vec::new(),
            newest_channel: 0,
            single_copy,
            single_copy_from: single_copy_from.unwrap_or_else(tutti_sys::cpu::kernel_copies_from),
            porter: None,
            ends: Ends::default(),
        })
    }
}

impl SharedMemory {
    /// Decides how to wait, before the first wait for another process. Where it has a core, a waiting process looks `spins` times.
    pub fn settle(&mut self, spins: u32) {
        (self.policy, self.spins) = (policy(self.is_oversubscribed(), spins), spins);
        if self.home.ranks() > 1 {
            // SAFETY: the home segment is immortal.
            let cores = unsafe { &*std::ptr::from_ref(self.home.cores()) };
            // Where ranks must share cores, neighbours do, since they are the likeliest to talk.
            let place = self.resident * cores.count().min(self.home.residents()) / self.home.residents();
            seat::sit_down(
                place + (self.me.job.0 >> 48) as u32,
                (!self.is_oversubscribed()).then_some(cores),
            );
        }
    }

    /// Whether [`Self::settle`] has been called.
    pub fn is_settled(&self) -> bool {
        self.spins > 0
    }

    /// Ends start-up in place of [`Self::settle`], for a process that waits in another way.
    pub fn settle_with(&mut self, policy: Policy) {
        self.policy = policy;
    }

    /// Whether this process's own job has more ranks on this host than cores. All of those agree on this.
    pub fn is_oversubscribed(&self) -> bool {
        self.home.is_oversubscribed()
    }

    /// Whether all of the job's ranks on this host have entered this segment.
    pub fn has_all_neighbors(&self) -> bool {
        self.home.is_full()
    }

    /// Whether some of those are in another network namespace.
    pub fn is_partitioned(&self) -> bool {
        self.home.is_partitioned()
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
            // SAFETY: the home segment is immortal.
            let (home, address) = (unsafe { &*Rc::as_ptr(&self.home) }, PorterAddress(random()));
            Porter::open(address)?.start(home.file()).map(|()| address)
        };
        let address = self.porter.map_or_else(start, Ok).map_err(failed("share memory with another job"))?;
        Ok(*self.porter.insert(address))
    }

    /// Makes a peer's job, which is all on this host, reachable. If that is new, `porter` gives its segment.
    pub fn meet(&mut self, peer: Peer, porter: PorterAddress) -> Result {
        let (job, _) = self.directory.locate(peer);
        if job.segment.is_none() {
            let (id, segment) = (job.id, porter.fetch().and_then(|(file, _)| Segment::open(file)));
            let segment = segment.map_err(failed("get the shared memory of another job on this host"))?;
            self.directory.job_mut(id).expect("it has a number").segment = Some(Rc::new(segment));
            self.watch_job(id);
        }
        Ok(())
    }
}
