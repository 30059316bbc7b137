//! Noticing that processes of other jobs have ended, and freeing what their jobs held, so that a server's
//! cost does not grow with the clients that it has had.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, test_kill_process};

use super::segment::Inbox;
use super::{SharedMemory, policy};
use crate::{End, JobId, Peer};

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
                let end = end_of(segment.inbox(rank));
                news.extend(end.map(|end| (Peer(job.peers.start + rank), end)));
                end.is_none()
            });
            !(running.is_empty() && self.release(*id))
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

    /// Other jobs' processes need cores too.
    fn adapt_policy(&mut self) {
        let others: usize = self.ends.jobs.iter().map(|(_, running)| running.len()).sum();
        self.policy = policy(self.home.residents() + others as u32 > self.home.cores().count(), self.spins);
    }
}

pub fn end_of(inbox: &Inbox) -> Option<End> {
    let pid = Pid::from_raw(inbox.pid.load(Relaxed))?;
    // A process that its parent has not reaped yet still takes signals, but its descriptor is readable.
    let has_ended = match pidfd_open(pid, PidfdFlags::empty()) {
        Ok(process) => poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&Timespec::default())) == Ok(1),
        Err(_) => test_kill_process(pid) == Err(Errno::SRCH),
    };
    has_ended.then(|| if inbox.finished.load(Acquire) { End::Clean } else { End::Aborted })
}
