//! The jobs whose segments are mapped. When another job has ended, what it held is freed, so that a server's cost does not
//! grow with the clients that it has had.
//!
//! Each process locks its own byte of its segment's file, which the kernel unlocks when the process ends. Unlike a
//! process id, that means the same in every namespace and is never reused. A process must therefore close no
//! descriptor of its own segment, since that would unlock it too.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use crate::segment::Segment;
use crate::{SharedMemory, policy};
use tutti_sys::file::lock::{Owner, Sharing};
use tutti_transport::{End, JobId, Peer, ProcessId};

/// A check for ended processes costs system calls for each process, so the next one waits this many times as long as it took.
const PAUSE_FACTOR: u32 = 100;

/// The longest that it waits.
const MAX_PAUSE: Duration = Duration::from_secs(1);

struct LocalJob {
    id: JobId,
    peers: Range<u32>,
    segment: Arc<Segment>,
    /// Its ranks that have not been seen to end. Those of this process's own job are not watched.
    running: Vec<u32>,
}

pub struct Jobs {
    /// In the order of their peer numbers, so this process's own is the first.
    all: Vec<LocalJob>,
    next_check: Option<Instant>,
}

impl Jobs {
    pub fn new(id: JobId, segment: Arc<Segment>) -> Self {
        Self {
            all: vec![LocalJob { id, peers: 0..segment.ranks(), segment, running: Vec::new() }],
            next_check: None,
        }
    }

    /// A peer's segment, and its rank there.
    pub fn locate(&self, Peer(peer): Peer) -> Option<(&Arc<Segment>, u32)> {
        let job = self.all.get(self.all.partition_point(|job| job.peers.end <= peer))?;
        Some((&job.segment, peer.checked_sub(job.peers.start)?))
    }

    pub fn peer(&self, process: ProcessId) -> Option<Peer> {
        self.all.iter().find(|job| job.id == process.job).map(|job| Peer(job.peers.start + process.rank))
    }
}

impl SharedMemory {
    /// Tells other jobs whether this process's end would now be a clean one.
    pub fn set_finished(&self, finished: bool) {
        self.inbox.finished.store(finished, Release);
    }

    /// Whether a peer has finalized and exited, or its whole job has been let go of.
    pub(crate) fn has_ended_cleanly(&self, peer: Peer) -> bool {
        self.jobs.locate(peer).is_none_or(|(segment, rank)| {
            segment.inbox(rank).finished.load(Acquire) && end_of(segment, rank).is_some()
        })
    }

    /// Whether a rank of this job on this host has started MPI.
    pub fn has_come(&self, rank: u32) -> bool {
        has_come(&self.segment, rank)
    }

    /// A rank of this job on this host that has ended with MPI still in use.
    pub fn dead_rank(&self) -> Option<u32> {
        self.homes.local_ranks().into_iter().find(|&rank| end_of(&self.segment, rank) == Some(End::Aborted))
    }

    /// Whether the segment of a peer's job is mapped.
    pub fn is_attached(&self, peer: Peer) -> bool {
        self.jobs.locate(peer).is_some()
    }

    pub(crate) fn add_job(&mut self, id: JobId, peers: Range<u32>, segment: Segment) {
        let place = self.jobs.all.partition_point(|job| job.peers.start < peers.start);
        let running = (0..segment.ranks()).collect();
        self.dead.retain(|peer| !peers.contains(&peer.0));
        self.jobs.all.insert(place, LocalJob { id, peers, segment: Arc::new(segment), running });
        self.jobs.next_check = None;
        for (label, inbound) in std::mem::take(&mut self.early_channels) {
            self.add_channel(label, inbound);
        }
        self.adapt_policy();
    }

    /// The processes that have newly ended.
    pub(crate) fn find_ended(&mut self) -> Vec<(Peer, End)> {
        let mut news = Vec::new();
        if self.jobs.all.len() == 1 || self.jobs.next_check.is_some_and(|next| Instant::now() < next) {
            return news;
        }
        let began = Instant::now();
        for place in (1..self.jobs.all.len()).rev() {
            let LocalJob { peers, segment, running, .. } = &mut self.jobs.all[place];
            running.retain(|&rank| {
                let end = end_of(segment, rank);
                news.extend(end.map(|end| (Peer(peers.start + rank), end)));
                end.is_none()
            });
            // A rank that has not started MPI may never do so. If it does, it is met anew.
            if running.iter().all(|&rank| !has_come(segment, rank)) {
                self.release(place);
            }
        }
        self.jobs.next_check = Some(Instant::now() + MAX_PAUSE.min(began.elapsed() * PAUSE_FACTOR));
        self.accept_channels();
        self.adapt_policy();
        news
    }

    /// Lets go of a job that has ended, unless some of its frames are still to be read.
    fn release(&mut self, place: usize) {
        self.accept_channels();
        let peers = self.jobs.all[place].peers.clone();
        if peers.clone().any(|peer| self.connections.get(Peer(peer)).is_some_and(|it| it.has_frame())) {
            return;
        }
        self.jobs.all.remove(place);
        self.poll_set.remove(|peer| peers.contains(&peer.0));
        for inbound in peers.filter_map(|peer| self.connections.remove(Peer(peer))?.inbound) {
            inbound.release();
        }
    }

    /// Other jobs' processes need cores too.
    fn adapt_policy(&mut self) {
        let others: usize = self.jobs.all.iter().map(|job| job.running.len()).sum();
        self.policy =
            policy(self.segment.local_ranks() + others as u32 > self.segment.cores().count(), self.spins);
    }
}

fn byte_of(rank: u32) -> Range<u64> {
    rank.into()..u64::from(rank) + 1
}

/// To be called before this process shows in its inbox that it has come.
pub fn lock_own_byte(segment: &Segment, rank: u32) -> io::Result<()> {
    let is_locked = Owner::Process.try_lock(segment.file(), Sharing::Exclusive, &byte_of(rank))?;
    if is_locked { Ok(()) } else { Err(io::Error::other(format!("another process is rank {rank} already"))) }
}

fn has_come(segment: &Segment, rank: u32) -> bool {
    segment.inbox(rank).pid.load(Acquire) != 0
}

fn end_of(segment: &Segment, rank: u32) -> Option<End> {
    // Asking for a descriptor shows the caller's own lock too.
    let is_unlocked =
        || matches!(Owner::Descriptor.conflict(segment.file(), Sharing::Exclusive, &byte_of(rank)), Ok(None));
    let has_ended = has_come(segment, rank) && is_unlocked();
    has_ended.then(|| if segment.inbox(rank).finished.load(Acquire) { End::Clean } else { End::Aborted })
}
