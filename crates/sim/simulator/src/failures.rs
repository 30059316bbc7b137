//! Hosts and links that fail, and ranks that die. Survivors learn of it as late as they would in a real job.

use std::mem;

use tutti_error::{Result, bail};
use tutti_sim_protocol::{Notice, Reply};

use crate::Seconds;
use crate::flow::Stopped;
use crate::model::{Event, Model, Transfer};
use crate::platform::{LinkId, Platform, Point};
use crate::rank::State;

/// What a job makes of failures.
#[derive(Clone, Copy)]
pub struct Tolerance {
    /// Whether the other ranks go on when one dies.
    pub survives_deaths: bool,
    /// The seconds of silence after which a host counts as lost.
    pub link_timeout: f64,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { survives_deaths: false, link_timeout: 30.0 }
    }
}

#[derive(Default)]
pub struct Failures {
    pub tolerance: Tolerance,
    /// How many deaths the survivors have been told of.
    pub announced: usize,
    /// For the ranks whose processes are still to be ended.
    pub last_replies: Vec<(u32, Reply)>,
}

/// Something that is to happen to a rank.
pub enum Failure {
    HostFails,
    /// The others learn of its death.
    Announcement,
    /// A transfer that waits for a link goes on, or is given up. It has waited since the time.
    LinkIsBack(Box<Stopped<Transfer>>),
    LinkTimesOut(Box<Stopped<Transfer>>, LinkId, f64),
}

/// When a host first fails. Its ranks do not come back with it.
pub fn failure_of(platform: &Platform, host: Point) -> Option<f64> {
    platform.host_info(host).state_profile.as_ref()?.next_off(0.0)
}

impl Model<'_> {
    pub fn plan_failures(&mut self) {
        for rank in 0..self.placement.ranks() {
            if let Some(time) = failure_of(self.platform, self.placement.host(rank)) {
                self.events.add(time, (rank, Event::Failure(Failure::HostFails)));
            }
        }
    }

    pub fn is_dead(&self, rank: u32) -> bool {
        matches!(self.ranks[rank as usize].state, State::Dead)
    }

    /// It fails if the job must end.
    pub fn suffer(&mut self, rank: u32, failure: Failure) -> Result {
        let Tolerance { survives_deaths, link_timeout } = self.failures.tolerance;
        match failure {
            Failure::HostFails if self.can_die(rank) => {
                let (host, time) = (self.platform.name(self.placement.host(rank)), Seconds(self.now));
                let cause = format!("is lost: host {host} has failed at {time} of simulated time");
                if !survives_deaths {
                    bail!(Other, "rank {rank} {cause}");
                }
                self.kill(rank, Some(cause), link_timeout);
            }
            Failure::HostFails => {}
            Failure::Announcement => self.announce_death(rank),
            Failure::LinkIsBack(transfer) | Failure::LinkTimesOut(transfer, ..)
                if transfer.token.ranks().iter().any(|&rank| self.is_dead(rank)) =>
            {
                self.count_transfer(transfer.token.ranks(), -1)
            }
            Failure::LinkIsBack(transfer) => self.network.resume(*transfer)?,
            Failure::LinkTimesOut(transfer, link, since) => self.give_up(*transfer, link, since)?,
        }
        Ok(())
    }

    fn can_die(&self, rank: u32) -> bool {
        !self.ranks[rank as usize].is_leaving && !self.is_dead(rank)
    }

    /// Ends a rank, and has the others told so much later. With no `cause`, its process has ended already.
    pub fn kill(&mut self, rank: u32, cause: Option<String>, delay: f64) {
        if self.is_dead(rank) {
            return;
        }
        self.ranks[rank as usize].count_time(self.now);
        self.ranks[rank as usize].state = State::Dead;
        self.ready.retain(|&(other, _)| other != rank);
        self.together.retain(|&other| other != rank);
        self.cancel_transfers(rank, cause.is_none());
        self.failures.last_replies.extend(cause.map(|cause| (rank, Reply::Die(cause))));
        self.events.add(self.now + delay, (rank, Event::Failure(Failure::Announcement)));
    }

    fn announce_death(&mut self, dead: u32) {
        self.failures.announced += 1;
        self.end_together();
        for rank in 0..self.placement.ranks() {
            if !self.is_dead(rank) {
                self.ranks[rank as usize].notices.push(Notice::Death(dead));
                self.wake(rank);
            }
        }
    }

    /// Has the transfers that have met a link which is off wait for it, as TCP's do.
    pub fn stall_failed_transfers(&mut self) {
        for (transfer, link) in self.network.take_failed() {
            let (rank, limit) = (transfer.token.ranks()[0], self.now + self.failures.tolerance.link_timeout);
            let state = self.platform.link_state(link).expect("it has failed");
            let mut spans = state.spans(self.now, 1.0).take_while(|&(start, ..)| start <= limit);
            let (time, failure) = match spans.find(|&(start, _, value)| value > 0.0 && start > self.now) {
                Some((start, ..)) => (start, Failure::LinkIsBack(transfer.into())),
                None => (limit, Failure::LinkTimesOut(transfer.into(), link, self.now)),
            };
            self.events.add(time, (rank, Event::Failure(failure)));
        }
    }

    /// Of the two hosts, the one that reaches fewer of the job's is lost, or else the receiver's.
    fn give_up(&mut self, transfer: Stopped<Transfer>, link: LinkId, since: f64) -> Result {
        let ((from, to), ranks) = (transfer.ends, transfer.token.ranks());
        self.count_transfer(ranks, -1);
        if !ranks.iter().any(|&rank| self.can_die(rank)) {
            return Ok(());
        }
        let (lost, other) = if self.reach(from) < self.reach(to) { (from, to) } else { (to, from) };
        let on_it = Vec::from_iter((0..self.placement.ranks()).filter(|&it| self.placement.host(it) == lost));
        let cause = format!(
            "host {} has been cut off from {} since {} of simulated time, by the link {}",
            self.platform.name(lost),
            self.platform.name(other),
            Seconds(since),
            self.platform.link_name(link)
        );
        // The host of a disk may have no rank whose death would end the wait.
        if !self.failures.tolerance.survives_deaths || !ranks.iter().any(|rank| on_it.contains(rank)) {
            bail!(Other, "{cause}");
        }
        for rank in on_it {
            if self.can_die(rank) {
                self.kill(rank, Some(format!("is lost: {cause}")), 0.0);
            }
        }
        Ok(())
    }

    /// With how many living ranks a host can exchange messages at present.
    fn reach(&self, host: Point) -> usize {
        let mut links = Vec::new();
        let can_reach = |&rank: &u32| {
            let other = self.placement.host(rank);
            let has_route = [(host, other), (other, host)]
                .into_iter()
                .all(|(from, to)| self.platform.route(from, to, &mut links).is_ok());
            let is_on = |link| self.platform.link_state(link).is_none_or(|state| state.is_on(self.now));
            mem::take(&mut links).iter().all(|link| is_on(link.id)) && has_route
        };
        (0..self.placement.ranks()).filter(|&rank| !self.is_dead(rank)).filter(can_reach).count()
    }
}
