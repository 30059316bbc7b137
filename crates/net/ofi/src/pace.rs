//! How long the owner may sleep, and when the keeper takes over.
//!
//! No descriptor tells that a provider is due to resend a packet, or would now take what it has put off. So sleeps
//! start short and grow while nothing happens, and stay short while a transfer is under way.

use std::mem;
use std::time::Duration;

use tutti_sys::StdioGuard;
use tutti_sys::monotonic_time;

use crate::station::Station;

const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// The longest that a provider goes without being driven.
pub const LONGEST_SLEEP: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Pace {
    /// Whether anything has completed, or the provider has put anything off, since the last sleep.
    pub has_news: bool,
    pub is_put_off: bool,
    /// The sum of the sleeps since anything was sent or completed.
    pub idle: Duration,
    /// Whether the owner has driven the provider since the keeper last looked.
    is_attended: bool,
    /// When the owner's sleep ends.
    wakes_at: Duration,
}

impl Pace {
    fn next_sleep(&mut self, shortest: Duration, longest: Duration) -> Duration {
        let sleep = (self.idle / 4).clamp(shortest, longest);
        self.idle += sleep;
        sleep
    }
}

impl Station {
    /// Drives the provider for the owner.
    pub fn attend(&mut self) {
        self.pace.is_attended = true;
        self.drive();
    }

    /// A peer's read may need this side's provider too, and completes nothing here.
    fn longest_sleep(&mut self) -> Duration {
        let is_busy =
            mem::take(&mut self.pace.is_put_off) || self.transmits > 0 || !self.exposures.is_empty();
        if is_busy { LONGEST_NAP } else { LONGEST_SLEEP }
    }

    pub fn before_sleep(&mut self) -> Duration {
        self.attend();
        let longest = self.longest_sleep();
        // Asking whether it is safe to sleep also drives the provider, which may accept a connection.
        let _guard = self.opens_sockets.then(StdioGuard::hold);
        let limit = match self.endpoint.try_wait() {
            _ if mem::take(&mut self.pace.has_news) => Duration::ZERO,
            Some(false) => Duration::ZERO,
            Some(true) => self.pace.next_sleep(LONGEST_NAP, longest),
            None => self.pace.next_sleep(SHORTEST_NAP, LONGEST_NAP),
        };
        self.pace.wakes_at = monotonic_time() + limit;
        limit
    }

    /// Drives the provider if the owner has ceased to, and tells when to look again. An owner that sleeps is left
    /// its completions, since they are what wakes it.
    pub fn stand_in(&mut self) -> Duration {
        self.watch.responder.respond();
        if mem::take(&mut self.pace.is_attended) || monotonic_time() < self.pace.wakes_at {
            return LONGEST_SLEEP;
        }
        self.drive();
        let longest = self.longest_sleep();
        self.pace.next_sleep(SHORTEST_NAP, longest)
    }
}
