//! The jobs that this process knows, and the peer numbers of their ranks.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::segment::Segment;
use crate::{JobId, Peer};

pub struct KnownJob {
    pub id: JobId,
    pub peers: Range<u32>,
    /// Missing for a job on other hosts, while only the job's frames have reached this process, and after the job has ended.
    pub segment: Option<Rc<Segment>>,
}

#[derive(Default)]
pub struct Directory {
    /// In the order of their peer numbers.
    jobs: Vec<KnownJob>,
    by_id: HashMap<JobId, usize>,
}

impl Directory {
    pub fn intern(&mut self, id: JobId, ranks: u32) -> &mut KnownJob {
        let index = *self.by_id.entry(id).or_insert_with(|| {
            let first = self.jobs.last().map_or(0, |job| job.peers.end);
            self.jobs.push(KnownJob { id, peers: first..first + ranks, segment: None });
            self.jobs.len() - 1
        });
        &mut self.jobs[index]
    }

    pub fn job(&self, id: JobId) -> Option<&KnownJob> {
        self.by_id.get(&id).map(|&index| &self.jobs[index])
    }

    pub fn job_mut(&mut self, id: JobId) -> Option<&mut KnownJob> {
        self.by_id.get(&id).map(|&index| &mut self.jobs[index])
    }

    /// A peer's job, and its rank there.
    pub fn locate(&self, peer: Peer) -> (&KnownJob, u32) {
        let job = &self.jobs[self.jobs.partition_point(|job| job.peers.end <= peer.0)];
        (job, peer.0 - job.peers.start)
    }
}
