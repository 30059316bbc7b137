//! The requests that only Tutti's launcher serves. Under any other, they do nothing.

use std::env;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tutti_error::{Result, ensure, error};
use tutti_pmi::{MAX_NAME, Message, escape, unescape, variable};

use crate::Job;

impl Job {
    /// The first memory that a rank on this host has offered. Each program asks once.
    pub fn share(&mut self, offer: BorrowedFd) -> Result<Option<OwnedFd>> {
        let Some(launcher) = self.own_launcher() else { return Ok(None) };
        launcher.send_with(&Message::new("share").to_string(), Some(offer))?;
        // How many programs each rank has run before this one.
        let run: u32 = launcher.receive("share_result")?.require("run")?;
        let lacking = || error!(Other, "no descriptor is left for the job's shared memory; see `ulimit -n`");
        let memory = launcher.attached.take().ok_or_else(lacking)?;
        self.name += &format!(".{run}");
        Ok(Some(memory))
    }

    /// Shows a name to the ranks on other hosts until this rank exits. This host's names are the caller's business.
    pub fn publish(&mut self, service: &[u8], port: &[u8]) -> Result {
        let Some(launcher) = self.own_launcher() else { return Ok(()) };
        let reply =
            launcher.ask(&about("publish_name", service).with("port", word(port)), "publish_result")?;
        ensure!(reply.succeeded(), Service, "{}", reply.text("msg"));
        Ok(())
    }

    /// Undoes [`Job::publish`].
    pub fn unpublish(&mut self, service: &[u8]) -> Result {
        self.own_launcher()
            .map_or(Ok(()), |it| it.require(&about("unpublish_name", service), "unpublish_result"))
    }

    /// The port that a rank on another host has published.
    pub fn look_up(&mut self, service: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(launcher) = self.own_launcher() else { return Ok(None) };
        Ok(launcher.ask(&about("lookup_name", service), "lookup_result")?.get("port").map(unescape))
    }

    /// The launcher's version, if it has a tool that wants this rank to keep a journal.
    pub fn wants_journal(&mut self) -> Option<String> {
        self.own_launcher().and_then(|_| env::var(variable::JOURNAL).ok())
    }

    /// Gives the launcher the journal's memory.
    pub fn hand_over_journal(&mut self, journal: OwnedFd) -> Result {
        let Some(launcher) = self.own_launcher() else { return Ok(()) };
        launcher.send_with(&Message::new("journal").to_string(), Some(journal.as_fd()))?;
        launcher.receive("journal_result").map(drop)
    }

    /// The oldest deadlock probe from the launcher, without waiting. It sends none before it has had an answer.
    pub fn take_probe(&mut self) -> Option<Vec<u8>> {
        self.own_launcher()?.take_probe()
    }

    /// Answers a probe. If the launcher is gone, so will this process be.
    pub fn answer_probe(&mut self, body: &[u8]) {
        let message = Message::new("answer").with("body", escape(body));
        _ = self.own_launcher().map(|launcher| launcher.send(&message.to_string()));
    }
}

fn about(command: &str, service: &[u8]) -> Message {
    Message::new(command).with("service", word(service))
}

/// One byte over the limit shows the launcher that a name is too long, and keeps the line short.
fn word(name: &[u8]) -> String {
    escape(&name[..name.len().min(MAX_NAME + 1)])
}
