//! Joining the ranks of one's own job on this host, and meeting other jobs here.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use tutti_error::{Class, Error, Result, ensure, error};
use tutti_topology::Synthetic;

use crate::fd_server::{FdServer, FdServerAddress};
use crate::home::{Home, Homes};
use crate::jobs::{self, Jobs};
use crate::ready::PollSet;
use crate::segment::Segment;
use crate::{ABORT, HostSlots, SharedMemory, policy, single_copy};
use tutti_sys::random;
use tutti_sys::stack::with_room;
use tutti_transport::{JobId, Peer, PeerMap, Policy, ProcessId, Transport};

fn failed(what: &str) -> impl Fn(io::Error) -> Error {
    move |cause| error!(Other, "cannot {what}: {cause}")
}

/// What a rank must be told to attach to its host's segment.
pub struct Config {
    /// Its rank in its job.
    pub rank: u32,
    /// The size of the job.
    pub ranks: u32,
    /// The launcher's number for its host.
    pub host: u32,
    /// The job's ranks on this host, in rising order.
    pub local_ranks: Vec<u32>,
    /// The host to decide by, if not the real one.
    pub topology: Option<Synthetic>,
    /// Tells whether it has left its launcher's network namespace.
    pub has_own_network: fn() -> bool,
    /// Ends the job with a message.
    pub abort: fn(&str) -> !,
    /// Whether the job goes on when a rank dies.
    pub is_fault_tolerant: bool,
    /// Whether it allows copies by the kernel.
    pub single_copy: bool,
    /// From which length it prefers them, if the user has said.
    pub single_copy_from: Option<usize>,
    /// Stands for `TUTTI_TRANSPORT`, which the ranks of a host must agree on.
    pub transport: u64,
}

impl SharedMemory {
    /// Waits for no other rank. Each makes a segment, and all take that of the first to come.
    ///
    /// `share` offers a segment to the launcher. It gives the one to take, if the launcher can tell, and a hash of the job's name.
    pub fn attach(
        config: Config,
        share: impl FnOnce(BorrowedFd) -> Result<(Option<OwnedFd>, u64)>,
    ) -> Result<Self> {
        let Config { rank, ranks, single_copy, transport, .. } = config;
        let local_ranks = config.local_ranks.len() as u32;
        let failed = failed("set up the job's shared memory");
        _ = ABORT.set(config.abort);
        let own = Segment::create(ranks, local_ranks, [random(), transport]).map_err(&failed)?;
        let (shared, name) = share(own.file().as_fd())?;
        let (shared, fd_server) = match shared {
            None if local_ranks > 1 => {
                let address = FdServerAddress(name.wrapping_add(config.host.into()));
                address
                    .fetch_or_take((config.has_own_network)())
                    .map(|(file, fd_server)| (file, Some(fd_server)))
                    .map_err(&failed)?
            }
            shared => (shared, None),
        };
        let segment = Arc::new(shared.map_or(Ok(own), Segment::open).map_err(&failed)?);
        // Doorbells and fd servers use it while the transport is out of reach, so it must never go.
        // SAFETY: this count is never given back. A leaked box would be a finding for LeakSanitizer.
        let immortal: &'static Segment = unsafe { &*Arc::into_raw(segment.clone()) };

        let [drawn, agreed] = segment.job_words();
        ensure!(
            agreed == transport,
            Other,
            "TUTTI_TRANSPORT differs between rank {rank} and another, but must be the same on all ranks"
        );
        // A launcher's names may repeat, but ranks on several hosts have nothing else in common.
        let id = JobId(if segment.local_ranks() == segment.ranks() { drawn } else { name });
        let inbox = immortal.inbox(rank);
        jobs::lock_own_byte(&segment, rank).map_err(&failed)?;
        single_copy::leave_proof(inbox);
        inbox.pid.store(std::process::id(), Release);
        if single_copy && local_ranks > 1 {
            tutti_sys::memory::remote::allow_siblings();
        }
        let homes = Arc::new(Homes::new(immortal, rank, config.local_ranks, config.topology));
        segment.arrive();
        if let Some(fd_server) = fd_server {
            if segment.is_full() { fd_server.close() } else { fd_server.start(immortal.file()) }
                .map_err(&failed)?;
        }

        Ok(Self {
            me: ProcessId { job: id, rank },
            homes,
            inbox,
            endpoint: inbox.endpoint(),
            shard: 0,
            shard_peers: None,
            policy: policy(true, 0),
            spins: 0,
            jobs: Jobs::new(id, segment.clone()),
            segment,
            early_channels: Vec::new(),
            connections: PeerMap::default(),
            dead: Default::default(),
            is_fault_tolerant: config.is_fault_tolerant,
            poll_set: PollSet::default(),
            pools: None,
            pool_usage: 0,
            overflowing: Vec::new(),
            newest_channel: 0,
            slots: None,
            single_copy,
            single_copy_from: config.single_copy_from.unwrap_or_else(tutti_sys::cpu::kernel_copies_from),
            fd_server: None,
        })
    }

    /// Decides how to wait, before the first wait for another process. Where it has a core, a waiting process looks `spins` times.
    pub fn settle(&mut self, spins: u32) {
        let spins = self.homes.limit_spins(spins);
        (self.policy, self.spins) = (policy(self.is_oversubscribed(), spins), spins);
        self.homes.go_home(self.me.rank);
    }

    /// Maps the slots of this job's ranks on this host, and tells whether there are any.
    pub fn open_slots(&mut self) -> bool {
        self.segment.slots().is_some() && (self.slots(), true).1
    }

    /// A shard does this when its first plan comes to them.
    #[cold]
    pub(crate) fn map_slots(&mut self) -> &mut HostSlots {
        // SAFETY: this job's segment is immortal.
        let segment = unsafe { &*Arc::as_ptr(&self.segment) };
        with_room(|| {
            self.slots.insert(HostSlots::open(segment, self.shard, self.homes.clone(), self.me.rank))
        })
    }

    /// The home of a peer that is of this job and on this host. All ranks get the same answer, whenever they ask.
    pub fn home_of(&self, peer: Peer) -> Option<Home> {
        self.homes.of(peer.0)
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
        self.segment.is_oversubscribed()
    }

    /// Whether the host has a GPU. The first of the job's ranks to ask has a `look`, and all give its answer.
    pub fn has_gpu(&self, look: fn() -> bool) -> bool {
        self.segment.has_gpu(look)
    }

    /// The job's ranks on this host that have not entered this segment.
    pub fn absent_ranks(&self) -> impl Iterator<Item = u32> {
        let ranks = if self.segment.is_full() { Vec::new() } else { self.homes.local_ranks() };
        ranks.into_iter().filter(|&rank| !self.has_come(rank))
    }

    /// Whether some of those are in another network namespace.
    pub fn is_partitioned(&self) -> bool {
        self.segment.is_partitioned()
    }

    /// The name of this process.
    pub fn id(&self) -> ProcessId {
        self.me
    }

    /// Where processes of other jobs can fetch this one's segment.
    pub fn fd_server(&mut self) -> Result<FdServerAddress> {
        let start = || {
            // SAFETY: this process's segment is immortal.
            let (segment, address) = (unsafe { &*Arc::as_ptr(&self.segment) }, FdServerAddress(random()));
            FdServer::open(address)?.start(segment.file()).map(|()| address)
        };
        let address =
            self.fd_server.map_or_else(start, Ok).map_err(failed("share memory with another job"))?;
        Ok(*self.fd_server.insert(address))
    }

    /// Makes a job that is all on this host reachable as these peers. If it is new, `server` gives its segment.
    pub fn attach_job(&mut self, id: JobId, peers: Range<u32>, server: FdServerAddress) -> Result {
        if self.jobs.peer(ProcessId { job: id, rank: 0 }).is_none() {
            let segment = server.fetch().and_then(|(file, _)| Segment::open(file));
            let segment = segment.map_err(|cause| match cause.kind() {
                io::ErrorKind::ConnectionRefused | io::ErrorKind::ConnectionReset => {
                    let class = if self.is_fault_tolerant { Class::ProcFailed } else { Class::ProcAborted };
                    Error::new(class, format_args!("a process of the other job has ended: {cause}"))
                }
                _ => failed("get the shared memory of another job on this host")(cause),
            })?;
            self.add_job(id, peers, segment);
        }
        Ok(())
    }
}
