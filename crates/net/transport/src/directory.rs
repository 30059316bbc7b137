//! The jobs that this process knows, and the peer numbers of their ranks.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use crate::{JobId, JobRef, Peer, ProcessId};

struct KnownJob {
    reference: JobRef,
    peers: Range<u32>,
}

/// Gives each job a range of peer numbers.
#[derive(Default)]
pub struct Directory {
    /// In the order of their peer numbers. A job that has been removed leaves a gap in those.
    jobs: Vec<KnownJob>,
    peers: HashMap<JobId, Range<u32>>,
}

impl Directory {
    /// A job's peer numbers. A new job gets the lowest that are free, which keeps all tables of peers short.
    pub fn number(&mut self, id: JobId, ranks: u32) -> Range<u32> {
        let insert = || {
            let (mut index, mut first) = (0, 0);
            while let Some(next) = self.jobs.get(index).filter(|next| next.peers.start < first + ranks) {
                (index, first) = (index + 1, next.peers.end);
            }
            self.jobs.insert(index, KnownJob { reference: JobRef(Rc::new(id)), peers: first..first + ranks });
            first..first + ranks
        };
        self.peers.entry(id).or_insert_with(insert).clone()
    }

    /// Removes the jobs that have no [`JobRef`], and for whose every peer `is_unused` holds. Returns their peers.
    pub fn remove_unused(&mut self, mut is_unused: impl FnMut(Peer) -> bool) -> Vec<Peer> {
        let removed = self.jobs.extract_if(.., |job| {
            Rc::strong_count(&job.reference.0) == 1 && job.peers.clone().map(Peer).all(&mut is_unused)
        });
        removed.filter_map(|job| self.peers.remove(&job.reference.0)).flatten().map(Peer).collect()
    }

    fn job_of(&self, peer: Peer) -> &KnownJob {
        &self.jobs[self.jobs.partition_point(|job| job.peers.end <= peer.0)]
    }

    /// The name that every process knows a peer by.
    pub fn identify(&self, peer: Peer) -> ProcessId {
        let job = self.job_of(peer);
        ProcessId { job: *job.reference.0, rank: peer.0 - job.peers.start }
    }

    /// Keeps the numbers of a peer's job from being used again.
    pub fn job_ref(&self, peer: Peer) -> JobRef {
        self.job_of(peer).reference.clone()
    }
}
