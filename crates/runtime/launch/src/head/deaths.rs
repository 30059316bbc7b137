//! The head's part in a fault-tolerant launch: it alone declares a rank dead, and only one that has ended or is lost
//! with its host. So all survivors hear of the same deaths.

use std::collections::{HashMap, HashSet};

use super::{Head, Stage};
use crate::death_log::MAX_ENTRIES;
use crate::protocol::{Failure, HostId, JobId, Order, RankId};

#[derive(Default)]
pub(super) struct Deaths {
    dead: HashSet<RankId>,
    /// Those of them whose exit is yet to be reported, since a wrapper may still run.
    pub lingering: HashSet<RankId>,
    /// The ranks whose end another has asked for, each with what is to be said of it.
    expelled: HashMap<RankId, Failure>,
    /// The lines on ranks that have exited without starting MPI. They are news only in a job whose others start it.
    absences: HashMap<JobId, Vec<String>>,
    /// The exit status of the last to die, which is the launch's unless some rank ends well.
    last_status: u8,
    survivors: usize,
}

impl Deaths {
    pub fn includes(&self, id: RankId) -> bool {
        self.dead.contains(&id)
    }
}

impl Head {
    pub(super) fn died(&mut self, id: RankId, failure: Failure) {
        if self.deaths.includes(id) {
            return;
        }
        if self.ending.has_begun() && failure.status != 0 {
            return self.failed(id, failure);
        }
        let Some(who) = self.describe(id) else { return };
        let expelled = self.deaths.expelled.remove(&id);
        let is_absent = expelled.is_none() && failure.status == 0;
        let Failure { status, cause, .. } = expelled.unwrap_or(failure);
        if is_absent {
            self.deaths.absences.entry(id.job).or_default().push(format!("{who} {cause}"));
        } else {
            self.notices.push(format!("{who} {cause}"));
            self.deaths.last_status = status;
        }
        self.deaths.lingering.insert(id);
        self.declare_dead(vec![id], false);
    }

    /// Many ranks may die, so each gets one line, which ends with the innermost place of its stack if that is known.
    pub(super) fn place_of_death(&self, id: RankId) -> String {
        let mut lines = self.collector.place_of_failure(id).lines().map(str::trim);
        lines.find(|line| line.starts_with("at ")).map_or_else(String::new, |place| format!(" {place}"))
    }

    /// Some ranks of a job have passed a fence.
    pub(super) fn report_absences(&mut self, job: JobId) {
        self.notices.extend(self.deaths.absences.remove(&job).into_iter().flatten());
    }

    fn declare_dead(&mut self, ranks: Vec<RankId>, are_lost: bool) {
        ranks.iter().for_each(|&id| self.collector.forget(id));
        self.deaths.dead.extend(&ranks);
        if self.log_has_room() {
            self.orders.push_back(Order::Died { ranks, are_lost });
        }
    }

    /// A rank has finalized and exited. No connection need tell the others of that, and a survivor may still wait for it.
    pub(super) fn survived(&mut self, id: RankId) {
        self.deaths.survivors += 1;
        match (self.log_has_room(), self.orders.back_mut()) {
            (true, Some(Order::Left(ranks))) => ranks.push(id),
            (true, _) => self.orders.push_back(Order::Left(vec![id])),
            (false, _) => {}
        }
    }

    fn log_has_room(&mut self) -> bool {
        let has_room = self.deaths.dead.len() + self.deaths.survivors <= MAX_ENTRIES;
        if !has_room {
            self.ending
                .stop(1, Some(format!("a fault-tolerant launch has at most {MAX_ENTRIES} ranks in all")));
        }
        has_room
    }

    /// Of two ranks that cannot reach each other, the first to ask stays.
    pub(super) fn expel(&mut self, by: RankId, mut ranks: Vec<RankId>, failure: Failure) {
        let Some(who) = self.describe(by).filter(|_| !self.deaths.expelled.contains_key(&by)) else { return };
        ranks.retain(|&id| self.is_running(id) && !self.deaths.includes(id));
        for &id in &ranks {
            let cause = &failure.cause;
            let cause = if id == by {
                format!("{cause}{}", self.place_of_death(id))
            } else {
                format!("was killed, since {who} {cause}")
            };
            self.deaths.expelled.entry(id).or_insert(Failure { cause, ..failure });
        }
        self.orders.push_back(Order::Expel(ranks));
    }

    fn is_running(&self, RankId { job, rank }: RankId) -> bool {
        self.jobs.get(&job).and_then(|job| job.exited.get(rank as usize)) == Some(&false)
    }

    /// The ranks on a host that is lost, and on those below it, are dead. A job that is still starting there fails.
    pub(super) fn survive_loss(&mut self, host: HostId, cause: &str) {
        let cut_off = self.tree.disconnect(host);
        self.tree.avoid(host);
        self.cancel_jobs_on(host, &cut_off, cause, |job| job.stage != Stage::Running);
        let mut lost = Vec::new();
        for (&job, state) in &self.jobs {
            let there = state.living().filter(|(_, place)| cut_off.contains(place));
            lost.extend(there.map(|(rank, place)| (place, RankId { job, rank })));
        }
        for &(place, id) in lost.iter().filter(|&&(_, id)| !self.deaths.includes(id)) {
            let way = if place == host { String::new() } else { format!(" with {}", self.tree.name(host)) };
            self.notices.extend(self.describe(id).map(|who| format!("{who} is lost{way}: {cause}")));
        }
        let new = Vec::from_iter(lost.iter().map(|&(_, id)| id).filter(|&id| !self.deaths.includes(id)));
        if !new.is_empty() {
            self.deaths.last_status = 1;
            self.declare_dead(new, true);
        }
        lost.into_iter().for_each(|(_, id)| self.exited(id, None));
    }

    /// A launch that no rank has survived has failed.
    pub(super) fn judge_deaths(&mut self) {
        if self.deaths.survivors == 0 && self.deaths.last_status != 0 {
            self.ending.note(self.deaths.last_status, Some("no rank has survived".into()));
        }
    }
}
