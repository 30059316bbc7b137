//! How long the program may sleep, and when the progress thread takes over.
//!
//! No descriptor tells that a provider is due to resend a packet, or would now take what it has refused. So sleeps
//! start short and grow while nothing happens, and stay short while a transfer is under way.

use std::mem;
use std::time::Duration;

use tutti_sys::monotonic_time;

use crate::worker::Worker;

const SHORTEST_SLEEP: Duration = Duration::from_micros(20);
const SHORT_SLEEP: Duration = Duration::from_millis(1);

/// The longest that a provider goes without progress.
pub const LONGEST_SLEEP: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Backoff {
    /// Whether anything has completed, or the provider has refused anything, since the last sleep.
    pub has_completions: bool,
    pub has_deferred: bool,
    /// The sum of the sleeps since anything was sent or completed.
    pub idle: Duration,
    /// When the program's sleep ends.
    wakes_at: Duration,
}

impl Backoff {
    fn next_sleep(&mut self, shortest: Duration, longest: Duration) -> Duration {
        let sleep = (self.idle / 4).clamp(shortest, longest);
        self.idle += sleep;
        sleep
    }
}

impl Worker {
    /// Makes progress in a thread of the program's.
    #[inline]
    pub fn foreground_progress(&mut self) {
        self.end_batch();
        self.activity.note_progress();
        self.progress();
    }

    /// A peer's read may need this side's provider too, and completes nothing here.
    fn longest_sleep(&mut self) -> Duration {
        let is_busy = mem::take(&mut self.backoff.has_deferred)
            || !self.batch.is_empty()
            || self.transmits + self.pulls > 0
            || self.registrations.has_messages();
        if is_busy { SHORT_SLEEP } else { LONGEST_SLEEP }
    }

    pub fn before_sleep(&mut self) -> Duration {
        self.foreground_progress();
        let longest = self.longest_sleep();
        // Asking whether it is safe to sleep also makes progress, which may accept a connection.
        let _guard = self.stdio.guard();
        let limit = match self.endpoint.try_wait() {
            _ if mem::take(&mut self.backoff.has_completions) => Duration::ZERO,
            Some(false) => Duration::ZERO,
            Some(true) => self.backoff.next_sleep(SHORT_SLEEP, longest),
            None => self.backoff.next_sleep(SHORTEST_SLEEP, SHORT_SLEEP),
        };
        self.backoff.wakes_at = monotonic_time() + limit;
        limit
    }

    /// Makes progress for a program that has ceased to, and tells when to look again. A program that sleeps is left
    /// its completions, since they are what wakes it.
    pub fn background_progress(&mut self) -> Duration {
        self.end_batch();
        if monotonic_time() < self.backoff.wakes_at {
            return LONGEST_SLEEP;
        }
        self.progress();
        let longest = self.longest_sleep();
        self.backoff.next_sleep(SHORTEST_SLEEP, longest)
    }
}
