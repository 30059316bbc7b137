//! An agent's part in a fault-tolerant launch: it reports its ranks' deaths, and tells them of all others.

use std::os::fd::AsFd;

use tutti_error::{Result, bail};
use tutti_pmi::Message;

use super::Agent;
use crate::Fate;
use crate::protocol::{Failure, RankId, Report};

impl Agent {
    /// Reports a rank whose MPI program has ended badly.
    pub(super) fn report_end(&mut self, id: RankId, failure: Failure) {
        let report = if self.death_log.is_some() { Report::Died } else { Report::Failed };
        self.reports.push_back(report(id, failure));
    }

    pub(super) fn send_death_log(&self, id: RankId) -> Result {
        let (Some(launch), Some((_, file))) = (self.setup.fault_tolerance, &self.death_log) else {
            bail!(Other, "it asked for the deaths of a launch that is not fault tolerant")
        };
        let reply = Message::success("deaths_result").with("launch", launch).with("job", id.job);
        self.ranks.reply(id, &reply, Some(file.as_fd()))
    }

    pub(super) fn log(&self, ranks: &[RankId], fate: Fate) {
        self.death_log.iter().for_each(|(log, _)| log.append(ranks, fate));
    }

    /// The log comes first, so that a rank which passes a fence knows who was missing there.
    pub(super) fn note_deaths(&mut self, ranks: &[RankId], are_lost: bool) {
        self.log(ranks, Fate::Died);
        for &id in ranks {
            self.reports
                .extend(self.jobs.get_mut(&id.job).into_iter().flat_map(|job| job.note_death(id.rank)));
            if are_lost {
                self.count_gone(id);
            }
        }
    }
}
