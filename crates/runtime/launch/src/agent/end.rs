//! How a job ends on one host.

use std::io;
use std::time::{Duration, Instant};

use tutti_pmi::flush;
use tutti_sys::named_thread::ForeignThread;
use tutti_sys::process;

use super::Agent;
use crate::agent::detached;
use crate::head::ending;
use crate::protocol::Report;

/// How often to look for what has no event: the end of a flush, and a process that detaches itself.
const FLUSH_INTERVAL: Duration = Duration::from_millis(2);
const HELPER_INTERVAL: Duration = Duration::from_millis(20);

pub(super) enum Phase {
    Running,
    /// The ranks have exited, at this time. It waits for what they have left running.
    Finishing(Instant),
    /// The ranks are killed when these threads have flushed their output, or at this time.
    Flushing(Vec<ForeignThread>, Instant),
    /// It waits for the last output, and for the agents below.
    Draining,
    Done,
}

impl Phase {
    /// When to call [`Agent::advance_end`] even if nothing happens.
    pub fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Finishing(_) => Some(Instant::now() + HELPER_INTERVAL),
            Self::Flushing(..) => Some(Instant::now() + FLUSH_INTERVAL),
            _ => None,
        }
    }
}

impl Agent {
    /// With nobody left to report to, lets the ranks finish handling a request to end, if there was one, and flush
    /// their files.
    pub fn await_handlers(&mut self) -> io::Result<()> {
        let deadline = Instant::now() + ending::handlers_time(self.asked_at).unwrap_or_default();
        while !self.ranks.is_empty() {
            let is_due = Instant::now() >= deadline;
            if is_due {
                self.kill();
            }
            while self.next_report().is_some() {}
            if !self.ranks.is_empty() {
                self.wait([None; 3], Some(deadline).filter(|_| !is_due))?;
            }
        }
        Ok(())
    }

    /// The last thing that an agent does.
    pub fn leave(&mut self) {
        if self.ends_in_success {
            detached::relay(std::mem::take(&mut self.sources.held));
        }
    }

    pub(super) fn finish(&mut self, is_success: bool) {
        if matches!(self.phase, Phase::Running) {
            (self.phase, self.ends_in_success) = (Phase::Finishing(Instant::now()), is_success);
            self.advance_end();
        }
    }

    pub(super) fn kill(&mut self) {
        if matches!(self.phase, Phase::Running | Phase::Finishing(_)) {
            let wake = |(_, pid)| ForeignThread::signal(pid, flush::THREAD_NAME, flush::SIGNAL);
            let threads = self.ranks.programs().filter_map(wake).collect();
            self.phase = Phase::Flushing(threads, Instant::now() + flush::TIMEOUT);
            self.advance_end();
        }
    }

    pub(super) fn advance_end(&mut self) {
        let is_due = match self.phase {
            Phase::Finishing(since) => !self.awaits_helpers(since),
            Phase::Flushing(ref mut threads, deadline) => {
                while threads.pop_if(|thread| thread.has_ended()).is_some() {}
                threads.is_empty() || deadline <= Instant::now()
            }
            _ => false,
        };
        if is_due {
            self.drain();
        }
    }

    fn awaits_helpers(&self, since: Instant) -> bool {
        let left = || process::children(&self.subagents.pids());
        if !self.ends_in_success {
            return !left().is_empty();
        }
        since.elapsed() < detached::HELPER_GRACE
            && !self.sources.is_empty()
            && !left().into_iter().all(detached::is_detached)
    }

    fn drain(&mut self) {
        self.phase = Phase::Draining;
        self.ranks.kill(|_| true);
        self.subagents.drop_unreached();
        if !self.ends_in_success
            && let processes @ 1.. = process::kill_descendants(&self.subagents.pids())
        {
            self.reports.push_back(Report::KilledLeftovers { host: self.setup.host, processes });
        }
        self.sources.close();
        self.close_journals(|_| true);
    }
}
