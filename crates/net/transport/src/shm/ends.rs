//! Noticing that processes of other jobs have ended, and freeing what their jobs held, so that a server's
//! cost does not grow with the clients that it has had.
//!
//! Each process locks its own byte of its segment's file, which the kernel unlocks when the process ends. Unlike a
//! process id, that means the same in every namespace and is never reused. A process must therefore close no
//! descriptor of its own segment, since that would unlock it too.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use super::segment::Segment;
use super::{SharedMemory, policy};
use crate::{End, JobId, JobRef, Peer};

/// A survey costs system calls for each process, so the next one waits this many times as long as it took.
const THRIFT: u32 = 100;

/// The longest that it waits.
const MAX_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Ends {
    /// The other jobs whose segments are mapped, each with its ranks that have not been seen to end.
    jobs: Vec<(JobId, Vec<u32>)>,
    next_survey: Option<Instant>,
}

impl SharedMemory {
    /// Tells other jobs whether this process's end would now be a clean one.
    pub fn set_finished(&self, finished: bool) {
        self.inbox.finished.store(finished, Release);
    }

    /// Whether a peer has finalized and exited, or its whole job has been let go of.
    pub(super) fn has_ended_cleanly(&self, peer: Peer) -> bool {
        let (job, rank) = self.directory.locate(peer);
        job.segment.as_ref().is_none_or(|segment| {
            segment.inbox(rank).finished.load(Acquire) && end_of(segment, rank).is_some()
        })
    }

    /// Starts to watch a job whose segment has just been mapped.
    pub(super) fn watch_job(&mut self, id: JobId) {
        let ranks = self.directory.job(id).map_or(0, |job| job.peers.len() as u32);
        self.ends.jobs.push((id, (0..ranks).collect()));
        self.ends.next_survey = None;
        self.adapt_policy();
    }

    /// The processes that have newly ended.
    pub(super) fn survey(&mut self) -> Vec<(Peer, End)> {
        let mut news = Vec::new();
        if self.ends.jobs.is_empty() || self.ends.next_survey.is_some_and(|next| Instant::now() < next) {
            return news;
        }
        let began = Instant::now();
        let mut jobs = std::mem::take(&mut self.ends.jobs);
        jobs.retain_mut(|(id, running)| {
            let job = self.directory.job(*id).expect("it has been met");
            let segment = job.segment.as_ref().expect("it has not been released");
            running.retain(|&rank| {
                let end = end_of(segment, rank);
                news.extend(end.map(|end| (Peer(job.peers.start + rank), end)));
                end.is_none()
            });
            // A rank that has not started MPI may never do so. If it does, it is met anew.
            !(running.iter().all(|&rank| !has_come(segment, rank)) && self.release(*id))
        });
        self.ends =
            Ends { jobs, next_survey: Some(Instant::now() + MAX_PAUSE.min(began.elapsed() * THRIFT)) };
        self.accept_channels();
        self.adapt_policy();
        news
    }

    /// Lets go of a job that has ended, unless some of its frames are still to be read.
    fn release(&mut self, id: JobId) -> bool {
        self.accept_channels();
        let job = self.directory.job_mut(id).expect("it has been met");
        if job.peers.clone().any(|peer| self.links.get(Peer(peer)).is_some_and(|link| link.has_frame())) {
            return false;
        }
        job.segment = None;
        self.sources.retain(|peer| !job.peers.contains(&peer.0));
        for inbound in job.peers.clone().filter_map(|peer| self.links.remove(Peer(peer))?.inbound) {
            inbound.release(&self.home);
        }
        true
    }

    /// Keeps the numbers of a peer's job from being used again.
    pub fn job_ref(&self, peer: Peer) -> JobRef {
        self.directory.locate(peer).0.reference.clone()
    }

    /// Frees the numbers of each job that shares no memory with this process, has no [`JobRef`], and for whose every
    /// peer `is_unused` holds. Returns them.
    pub fn recycle_peers(&mut self, mut is_unused: impl FnMut(Peer) -> bool) -> Vec<Peer> {
        self.directory.remove_unused(|peer| self.links.get(peer).is_none() && is_unused(peer))
    }

    /// Other jobs' processes need cores too.
    fn adapt_policy(&mut self) {
        let others: usize = self.ends.jobs.iter().map(|(_, running)| running.len()).sum();
        self.policy = policy(self.home.residents() + others as u32 > self.home.cores().count(), self.spins);
    }
}

/// Takes the lock on a rank's byte, or asks about it. Gives the kind of lock that the call has left in its request.
fn lock_byte(segment: &Segment, rank: u32, command: libc::c_int) -> io::Result<libc::c_int> {
    // SAFETY: the struct is all integers.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    (lock.l_type, lock.l_start, lock.l_len) = (libc::F_WRLCK as _, rank.into(), 1);
    // SAFETY: both commands take a pointer to such a struct.
    match unsafe { libc::fcntl(segment.file().as_raw_fd(), command, &raw mut lock) } {
        0 => Ok(lock.l_type.into()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// To be called before this process shows in its inbox that it has come.
pub fn show_life(home: &Segment, rank: u32) -> io::Result<()> {
    lock_byte(home, rank, libc::F_SETLK).map(drop)
}

fn has_come(segment: &Segment, rank: u32) -> bool {
    segment.inbox(rank).pid.load(Acquire) != 0
}

fn end_of(segment: &Segment, rank: u32) -> Option<End> {
    // The command for open files sees the caller's own lock too.
    let is_unlocked = || lock_byte(segment, rank, libc::F_OFD_GETLK).is_ok_and(|kind| kind == libc::F_UNLCK);
    let has_ended = has_come(segment, rank) && is_unlocked();
    has_ended.then(|| if segment.inbox(rank).finished.load(Acquire) { End::Clean } else { End::Aborted })
}
