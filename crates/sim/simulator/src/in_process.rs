//! The model for ranks that have no processes, as in a replay. Their owner takes the coordinator's place.

use tutti_error::{Result, ensure};
use tutti_sim_protocol::{Batch, Overheads, PathCosts, Reply, Request};
use tutti_transport::simulated::Work;

use crate::model::Model;
use crate::{Placement, Platform, Report};

/// A simulation that its caller steps through.
pub struct InProcess<'a> {
    model: Model<'a>,
    hand_offs: u64,
}

impl<'a> InProcess<'a> {
    /// At time 0, with every rank running.
    pub fn new(platform: &'a Platform, placement: &'a Placement) -> Self {
        Self { model: Model::new(platform, placement), hand_offs: 0 }
    }

    /// What is simulated.
    pub fn platform(&self) -> &'a Platform {
        self.model.platform
    }

    /// The present.
    pub fn now(&self) -> f64 {
        self.model.now
    }

    /// Takes what a rank has requested since it was woken.
    pub fn add_requests(&mut self, rank: u32, batch: Batch) {
        self.model.add_requests(rank, batch);
    }

    /// Moves time on until some ranks can run, and gives them. If there are none, nothing more can happen.
    pub fn next_round(&mut self) -> Result<Vec<(u32, Reply)>> {
        self.model.next_round().inspect(|replies| self.hand_offs += replies.len() as u64)
    }

    /// Has a rank compute from a time on, and gives the time at which it is done.
    pub fn compute(&mut self, rank: u32, start: f64, flops: f64) -> Result<f64> {
        let Model { platform, placement, .. } = self.model;
        let (host, seconds) =
            (platform.host_info(placement.host(rank)), flops / placement.speed(platform, rank));
        let end =
            host.speed_profile.as_ref().map_or(start + seconds, |profile| profile.finish(start, seconds));
        let name = platform.name(placement.host(rank));
        ensure!(
            end.is_finite(),
            Other,
            "rank {rank} computes, but the profile of {name} leaves it no speed ever again"
        );
        if host.wattage.is_some() {
            self.model.add_request(rank, start, Request::Compute { end, threads: 1.0 });
        }
        Ok(end)
    }

    /// Whether a rank has less than a core.
    pub fn shares_core(&self, rank: u32) -> bool {
        self.model.placement.cores(self.model.platform, rank) < 1.0
    }

    /// Whether a standard send of so many bytes is complete at once.
    pub fn detaches(&self, len: usize) -> bool {
        self.model.detaches(len)
    }

    /// What a rank's messages cost it.
    pub fn overheads(&self, rank: u32) -> &'a Overheads {
        self.model.overheads(rank)
    }

    /// What the messages between two ranks cost their cores, if the platform says.
    pub fn path_costs(&self, from: u32, to: u32) -> Option<&'a PathCosts> {
        self.model.path_costs(from, to)
    }

    /// The seconds that work on so many bytes takes a rank.
    pub fn cost_of(&self, rank: u32, work: Work, len: usize) -> f64 {
        self.model.cost_of(rank, work, len)
    }

    /// The result, once all ranks have left.
    pub fn report(&self) -> Report {
        Report::new(&self.model, self.hand_offs)
    }
}
