//! The jobs that this process knows, and the peer numbers of their ranks.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::segment::Segment;
use crate::{JobId, JobRef, Peer};

pub struct KnownJob {
    pub id: JobId,
    pub reference: JobRef,
    pub peers: Range<u32>,
    /// Missing for a job on other hosts, while only the job's frames have reached this process, and after the job has ended.
    pub segment: Option<Rc<Segment>>,
}

#[derive(Default)]
pub struct Directory {
    /// In the order of their peer numbers. A job that has been removed leaves a gap in those.
    jobs: Vec<KnownJob>,
    first_peers: HashMap<JobId, Peer>,
}

impl Directory {
    pub fn intern(&mut self, id: JobId, ranks: u32) -> &mut KnownJob {
        let index = self.index_of(id).unwrap_or_else(|| self.insert(id, ranks));
        &mut self.jobs[index]
    }

    /// Gives a job the lowest numbers that are free, which keeps all tables of peers short. Returns its index.
    fn insert(&mut self, id: JobId, ranks: u32) -> usize {
        let (mut index, mut first) = (0, 0);
        while let Some(next) = self.jobs.get(index).filter(|next| next.peers.start < first + ranks) {
            (index, first) = (index + 1, next.peers.end);
        }
        let reference = JobRef(Rc::new(id));
        self.jobs.insert(index, KnownJob { id, reference, peers: first..first + ranks, segment: None });
        self.first_peers.insert(id, Peer(first));
        index
    }

    /// Removes the jobs that have neither a segment nor a reference, and for whose every peer `is_unused` holds.
    /// Returns their peers.
    pub fn remove_unused(&mut self, mut is_unused: impl FnMut(Peer) -> bool) -> Vec<Peer> {
        let removed = self.jobs.extract_if(.., |job| {
            job.segment.is_none()
                && Rc::strong_count(&job.reference.0) == 1
                && job.peers.clone().map(Peer).all(&mut is_unused)
        });
        removed
            .inspect(|job| _ = self.first_peers.remove(&job.id))
            .flat_map(|job| job.peers)
            .map(Peer)
            .collect()
    }

    fn index_of(&self, id: JobId) -> Option<usize> {
        self.first_peers.get(&id).map(|&first| self.index_at(first))
    }

    fn index_at(&self, peer: Peer) -> usize {
        self.jobs.partition_point(|job| job.peers.end <= peer.0)
    }

    pub fn job(&self, id: JobId) -> Option<&KnownJob> {
        self.index_of(id).map(|index| &self.jobs[index])
    }

    pub fn job_mut(&mut self, id: JobId) -> Option<&mut KnownJob> {
        self.index_of(id).map(|index| &mut self.jobs[index])
    }

    /// A peer's job, and its rank there.
    pub fn locate(&self, peer: Peer) -> (&KnownJob, u32) {
        let job = &self.jobs[self.index_at(peer)];
        (job, peer.0 - job.peers.start)
    }
}
