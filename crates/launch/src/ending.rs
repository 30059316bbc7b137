//! When the ranks are killed, and which one cause is reported.

use std::time::{Duration, Instant};

use crate::signals;

/// How long a wrapper gets to exit after its MPI program, and so to tell how that ended.
const WRAPPER: Duration = Duration::from_millis(50);

/// Once the job has been asked to end, how long ranks may handle that after the first has gone.
const HANDLERS: Duration = Duration::from_secs(2);

/// The gaps between two requests to end that mean "now". `timeout` alone sends two at once.
const IMPATIENCE: std::ops::Range<Duration> = Duration::from_millis(100)..Duration::from_secs(5);

/// The exit status of `timeout`.
const TIMED_OUT: u8 = 124;

/// A stronger cause replaces a weaker one; of equals, the first stays.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Strength {
    Noted,
    Suspected,
    Certain,
}

pub(crate) struct Ending {
    cause: Option<(Strength, u8, Option<String>)>,
    kill_at: Option<Instant>,
    timeout: Option<(Instant, Duration)>,
    asked_at: Option<Instant>,
}

impl Ending {
    pub fn new(timeout: Option<Duration>) -> Self {
        let timeout = timeout.and_then(|timeout| Some((Instant::now().checked_add(timeout)?, timeout)));
        Self { cause: None, kill_at: None, timeout, asked_at: None }
    }

    /// A rank that was done with MPI exited with an error. The others may finish.
    pub fn note(&mut self, status: u8, message: String) {
        self.record(Strength::Noted, status, Some(message));
    }

    /// A rank is lost, and a better explanation may follow.
    pub fn suspect(&mut self, message: String) {
        self.record(Strength::Suspected, 1, Some(message));
        self.kill_in(self.grace().max(WRAPPER));
    }

    /// A rank is lost.
    pub fn fail(&mut self, status: u8, message: String) {
        self.record(Strength::Certain, status, Some(message));
        self.kill_in(self.grace());
    }

    /// The launcher cannot go on.
    pub fn stop(&mut self, status: u8, message: Option<String>) {
        self.record(Strength::Certain, status, message);
        self.kill_in(Duration::ZERO);
    }

    /// The ranks were sent a signal. They may well handle it and go on, as a debugger does.
    pub fn signalled(&mut self, signal: i32) {
        if signals::ENDING.contains(&signal)
            && let Some(before) = self.asked_at.replace(Instant::now())
            && IMPATIENCE.contains(&before.elapsed())
        {
            let message = format!("killed the job after a second {}", signals::describe(signal));
            self.stop(signals::exit_status(signal), Some(message));
        }
    }

    /// When to ask [`Ending::is_due`] again at the latest.
    pub fn deadline(&self) -> Option<Instant> {
        self.kill_at.into_iter().chain(self.timeout.map(|timeout| timeout.0)).min()
    }

    /// Whether it is time to kill the ranks.
    pub fn is_due(&mut self) -> bool {
        if let Some((_, timeout)) = self.timeout.filter(|timeout| timeout.0 <= Instant::now()) {
            self.stop(TIMED_OUT, Some(format!("the job timed out after {} s", timeout.as_secs_f64())));
        }
        self.kill_at.is_some_and(|time| time <= Instant::now())
    }

    /// From when on somebody is waiting for the launcher itself to go.
    pub fn urgent_since(&self) -> Option<Instant> {
        self.asked_at.or(self.timeout.map(|timeout| timeout.0))
    }

    /// The exit status, and the one message.
    pub fn verdict(&self) -> (u8, Option<String>) {
        self.cause.clone().map_or((0, None), |(_, status, message)| (status, message))
    }

    fn grace(&self) -> Duration {
        if self.asked_at.is_some() { HANDLERS } else { Duration::ZERO }
    }

    fn record(&mut self, strength: Strength, status: u8, message: Option<String>) {
        if self.cause.as_ref().is_none_or(|cause| cause.0 < strength) {
            self.cause = Some((strength, status, message));
        }
    }

    fn kill_in(&mut self, delay: Duration) {
        let time = Instant::now() + delay;
        self.kill_at = Some(self.kill_at.map_or(time, |earlier| earlier.min(time)));
    }
}
