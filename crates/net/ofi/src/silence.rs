//! How long a peer has been silent, and what to do about that.
//!
//! A silent peer is first asked for an answer through the fabric, and then probed over TCP. The time for which the
//! probe finds it stopped does not count. One that runs, or that the probe cannot reach, is lost in the end.

use std::time::Duration;

use tutti_tcp::{Address, Finding, Probe};

/// The most probes at a time, since each takes descriptors.
const PROBES: usize = 64;

/// What is due.
#[derive(PartialEq)]
pub enum Due {
    Nothing,
    Question,
    Verdict,
}

#[derive(Default)]
pub struct Silence {
    length: Duration,
    /// With the length at which it started.
    probe: Option<(Probe, Duration)>,
}

impl Silence {
    pub fn is_probing(&self) -> bool {
        self.probe.is_some()
    }

    /// Lets time pass, while so many `probes` are under way in all.
    ///
    /// A peer that `is_untried` has exchanged nothing with this process, and would drop a question if it has not
    /// been told of this process yet. So it is asked only once probes have failed.
    pub fn pass(
        &mut self,
        elapsed: Duration,
        patience: Duration,
        responder: Option<&Address>,
        is_untried: bool,
        probes: usize,
    ) -> Due {
        match self.probe.as_mut().map(|(probe, _)| probe.finding()) {
            Some(Finding::Stopped) => return Due::Nothing,
            Some(Finding::Running) if is_untried => *self = Self::default(),
            _ => {}
        }
        let needs_probe = match &self.probe {
            None => self.length >= patience / 2,
            // The peer may have been stopped since.
            Some((_, start)) => self.length >= *start + patience / 8,
        };
        if let Some(responder) = responder.filter(|_| needs_probe) {
            if self.is_probing() || probes < PROBES {
                self.probe = Some((Probe::start(responder, patience / 2), self.length));
            } else {
                return Due::Nothing;
            }
        }
        let (before, question) = (self.length, if is_untried { patience * 7 / 8 } else { patience / 4 });
        self.length += elapsed.min(patience / 8);
        if before < question && self.length >= question {
            Due::Question
        } else if self.length > patience {
            Due::Verdict
        } else {
            Due::Nothing
        }
    }
}
