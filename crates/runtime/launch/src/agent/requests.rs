//! The agent as the PMI server of its host's ranks.

use std::os::fd::AsFd;

use tutti_error::{Result, bail, error};
use tutti_pmi::Message;
use tutti_sys::process::Exit;

use super::Agent;
use crate::agent::job::Action;
use crate::agent::ranks::Event;
use crate::agent::store::{Lookup, Requester};
use crate::protocol::{Failure, FailureKind, HostId, JobId, Order, RankId, Report};

impl Agent {
    pub(super) fn serve_ranks(&mut self) {
        for event in self.ranks.events() {
            match event {
                Event::Request(id) => self.answer(id),
                Event::WrappedExit(id) => self.wrapped_exit(id),
                Event::Callers => self.ranks.admit_callers(),
            }
        }
    }

    pub(super) fn exited(&mut self, id: RankId, exit: Exit) {
        self.answer(id);
        self.ranks.remove(id);
        self.close_journals(|open| open == id);
        let Some(job) = self.jobs.get(&id.job) else { return };
        let code = job.exit_code(id.rank, exit).map_err(|failure| self.report_end(id, failure));
        self.count_exit(id, code.ok());
    }

    fn wrapped_exit(&mut self, id: RankId) {
        self.answer(id);
        if self.ranks.take_wrapped_exit(id)
            && self.jobs.get(&id.job).is_some_and(|job| job.is_active(id.rank))
        {
            let cause = "ended without finalizing MPI, though its wrapper still runs".to_owned();
            let kind = FailureKind::Vanished { has_trap: self.ranks.has_trap(id) };
            self.report_end(id, Failure { kind, status: 1, cause });
        }
    }

    fn answer(&mut self, id: RankId) {
        let outcome = self.try_answer(id);
        self.fail_on_error(id, outcome);
    }

    fn try_answer(&mut self, id: RankId) -> Result {
        while let Some(request) = self.ranks.receive(id)? {
            let Some(job) = self.jobs.get_mut(&id.job) else { break };
            match job.request(id.rank, &request)? {
                Action::Reply(reply) => self.ranks.reply(id, &reply, None)?,
                Action::Get(key) => self.get(id.job, key, Requester::Rank(id.rank)),
                Action::Post(entries) => {
                    self.reports.push_back(Report::Put { job: id.job, entries, is_posted: true });
                    self.ranks.reply(id, &Message::success("post_result"), None)?;
                }
                Action::Share => {
                    let offer = self.ranks.take_memory(id);
                    let offer = offer
                        .ok_or_else(|| error!(Other, "the agent has no descriptor left for its memory"))?;
                    let (run, memory) = job.share(id.rank, offer);
                    let reply = Message::new("share_result").with("run", run);
                    self.ranks.reply(id, &reply, Some(memory.as_fd()))?;
                }
                Action::EnterFence => self.enter_fence(id.job, None),
                Action::SendDeathLog => self.send_death_log(id)?,
                Action::OpenJournal => self.open_journal(id)?,
                Action::Report(report) => self.reports.push_back(report),
                Action::Answer(answer) => {
                    answer.into_iter().for_each(|answer| self.report_answer(id, answer))
                }
            }
        }
        Ok(())
    }

    fn open_journal(&mut self, id: RankId) -> Result {
        let Some((journals, descriptor)) = self.journals.as_mut().zip(self.ranks.take_memory(id)) else {
            bail!(Other, "its journal was not asked for, or the agent has no descriptor left for it")
        };
        journals.open(id, descriptor).map_err(|cause| error!(Other, "{cause}"))?;
        self.ranks.reply(id, &Message::success("journal_result"), None)
    }

    pub(super) fn close_journals(&mut self, which: impl Fn(RankId) -> bool) {
        if let Some(journals) = &mut self.journals {
            journals.close(which);
        }
    }

    pub(super) fn reply(&mut self, id: RankId, reply: &Message) {
        self.fail_on_error(id, self.ranks.reply(id, reply, None));
    }

    fn fail_on_error(&mut self, id: RankId, outcome: Result) {
        if let Err(cause) = outcome {
            let cause = format!("broke the PMI protocol: {cause}");
            self.reports
                .push_back(Report::Failed(id, Failure { kind: FailureKind::Crashed, status: 1, cause }));
        }
    }

    pub(super) fn get(&mut self, job: JobId, key: String, requester: Requester) {
        match self.jobs.get_mut(&job).map(|job| job.store.get(&key, requester)) {
            Some(Lookup::Known(value)) => self.send_value(job, key, Some(value), requester),
            Some(Lookup::Awaited { first: true }) => self.reports.push_back(Report::Fetch { job, key }),
            Some(Lookup::Awaited { first: false }) | None => {}
        }
    }

    pub(super) fn learn(&mut self, job: JobId, key: String, value: Option<String>) {
        let requesters = self.jobs.get_mut(&job).map(|job| job.store.learn(&key, value.clone()));
        for requester in requesters.into_iter().flatten() {
            self.send_value(job, key.clone(), value.clone(), requester);
        }
    }

    fn send_value(&mut self, job: JobId, key: String, value: Option<String>, requester: Requester) {
        match requester {
            Requester::Rank(rank) => {
                self.reply(RankId { job, rank }, &self.jobs[&job].get_result(rank, value.as_deref()))
            }
            Requester::Subagent(subagent) => {
                self.subagents.send([subagent], &Order::Value { job, key, value })
            }
        }
    }

    pub(super) fn enter_fence(&mut self, job: JobId, subagent: Option<HostId>) {
        self.reports.extend(self.jobs.get_mut(&job).into_iter().flat_map(|job| job.enter_fence(subagent)));
    }

    pub(super) fn release(&mut self, job: JobId) {
        let reply = Message::success("barrier_out");
        for rank in self.jobs.get_mut(&job).map(|job| job.release()).into_iter().flatten() {
            self.reply(RankId { job, rank }, &reply);
        }
    }
}
