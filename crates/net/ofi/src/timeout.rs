//! How long a peer has been silent, and what to do about that.
//!
//! A silent peer is first asked for an ack through the fabric, and then pinged over TCP. The time for which the
//! ping finds it stopped does not count. One that runs, or that the ping cannot reach, is lost in the end.

use std::time::Duration;

use tutti_tcp::{Address, Liveness, Ping};

/// The most pings at a time, since each takes descriptors.
const MAX_PINGS: usize = 64;

/// What is due.
#[derive(PartialEq)]
pub enum Due {
    Nothing,
    AckRequest,
    Timeout,
}

#[derive(Default)]
pub struct PeerTimer {
    silent_for: Duration,
    /// With the `silent_for` at which it started.
    ping: Option<(Ping, Duration)>,
}

impl PeerTimer {
    pub fn is_pinging(&self) -> bool {
        self.ping.is_some()
    }

    /// Lets time pass, while so many `pings` are under way in all.
    ///
    /// Until a hello has gone either way, the peer may not have been told of this process, and would drop an ack
    /// request. So it is asked only once pings have failed.
    pub fn advance(
        &mut self,
        elapsed: Duration,
        timeout: Duration,
        address: Option<&Address>,
        has_hello: bool,
        pings: usize,
    ) -> Due {
        match self.ping.as_mut().map(|(ping, _)| ping.liveness()) {
            Some(Liveness::Stopped) => return Due::Nothing,
            Some(Liveness::Running) if !has_hello => *self = Self::default(),
            _ => {}
        }
        let needs_ping = match &self.ping {
            None => self.silent_for >= timeout / 2,
            // The peer may have been stopped since.
            Some((_, start)) => self.silent_for >= *start + timeout / 8,
        };
        if let Some(address) = address.filter(|_| needs_ping) {
            if self.is_pinging() || pings < MAX_PINGS {
                self.ping = Some((Ping::start(address, timeout / 2), self.silent_for));
            } else {
                return Due::Nothing;
            }
        }
        let (before, request_at) = (self.silent_for, if has_hello { timeout / 4 } else { timeout * 7 / 8 });
        self.silent_for += elapsed.min(timeout / 8);
        if before < request_at && self.silent_for >= request_at {
            Due::AckRequest
        } else if self.silent_for > timeout {
            Due::Timeout
        } else {
            Due::Nothing
        }
    }
}
