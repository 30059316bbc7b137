//! When the ranks are killed, and which one cause is reported.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use tutti_sys::signal::{describe, exit_status};

use crate::protocol::{FailureKind, RankId};
use crate::signals;

/// How long a wrapper gets to exit after its MPI program, and so to tell how that ended.
const WRAPPER_GRACE: Duration = Duration::from_millis(50);

/// How long the report of a death on another host gets to overtake the abort of a rank that noticed it.
const ABORT_GRACE: Duration = Duration::from_millis(250);

/// Once the job has been asked to end, how long ranks may handle that after the first has gone.
const HANDLER_GRACE: Duration = Duration::from_secs(2);

/// For how long after such a request a rank's exit counts as its answer, and how long a wrapper's trap may run.
/// A checkpoint takes time.
const RESPONSE_WINDOW: Duration = Duration::from_secs(30);

/// How long helpers that ranks leave behind, such as a `gzip`, get to finish in a job that did not end well.
const LEFTOVER_GRACE: Duration = Duration::from_secs(5);

/// The gaps between two requests to end that mean "now". `timeout` alone sends two at once.
const REPEAT_GAP: std::ops::Range<Duration> = Duration::from_millis(100)..Duration::from_secs(5);

/// The exit status of `timeout`.
const TIMED_OUT: u8 = 124;

/// A cause replaces one of lower priority; of equals, the first stays.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Priority {
    Noted,
    Suspected,
    Aborted,
    Certain,
}

/// The time that handlers get now, if the job was asked to end and that was not long ago.
pub(crate) fn handlers_time(asked_at: Option<Instant>) -> Option<Duration> {
    asked_at.filter(|time| time.elapsed() <= RESPONSE_WINDOW).map(|_| HANDLER_GRACE)
}

#[derive(Default)]
pub(crate) struct Ending {
    cause: Option<(Priority, u8, Option<String>)>,
    kill_at: Option<Instant>,
    timeout: Option<(Instant, Duration)>,
    /// When the front end, and when an agent, was last asked to end. Only the former counts as a repeat.
    asked_at: Option<Instant>,
    agent_asked_at: Option<Instant>,
    /// When a request to end took effect. One that the ranks handle and survive never does.
    effective_at: Option<Instant>,
    /// The wrappers whose programs have gone at such a request, and which may be saving their results.
    trapping: HashSet<RankId>,
    ranks_gone: bool,
}

impl Ending {
    pub fn new(timeout: Option<Duration>) -> Self {
        let timeout = timeout.and_then(|timeout| Some((Instant::now().checked_add(timeout)?, timeout)));
        Self { timeout, ..Self::default() }
    }

    /// A rank that was done with MPI exited with an error. The others may finish.
    pub fn note(&mut self, status: u8, message: Option<String>) {
        self.record(Priority::Noted, status, message);
    }

    /// A rank or a host is lost. An abort counts as [`FailureKind::Aborted`] only in a job on several hosts.
    pub fn fail(&mut self, kind: FailureKind, status: u8, message: String) {
        // Handlers that have been given time keep it, even after a crash or an abort.
        let is_first = self.effective_at.is_none();
        let (priority, delay) = match kind {
            FailureKind::Vanished { .. } => (Priority::Suspected, Some(self.grace().max(WRAPPER_GRACE))),
            FailureKind::Left => (Priority::Certain, Some(self.grace())),
            FailureKind::Aborted => (Priority::Aborted, is_first.then_some(ABORT_GRACE)),
            FailureKind::Crashed => (Priority::Certain, is_first.then_some(Duration::ZERO)),
        };
        self.record(priority, status, Some(message));
        delay.into_iter().for_each(|delay| self.kill_in(delay));
    }

    /// The wrapper of a program that has just vanished has a trap, which may be running.
    pub fn await_trap(&mut self, id: RankId) {
        self.trapping.extend(self.effective_at.map(|_| id));
    }

    /// A rank has exited, with its wrapper.
    pub fn exited(&mut self, id: RankId) {
        self.trapping.remove(&id);
    }

    /// No rank is left to handle a signal, and only what they started is still waited for.
    pub fn ranks_gone(&mut self) {
        self.ranks_gone = true;
        self.kill_in(LEFTOVER_GRACE);
    }

    /// The launcher cannot go on.
    pub fn stop(&mut self, status: u8, message: Option<String>) {
        self.record(Priority::Certain, status, message);
        self.trapping.clear();
        self.kill_in(Duration::ZERO);
    }

    /// The front end has gone, so nobody waits for the rest of the output.
    pub fn abandon(&mut self) {
        self.effective_at.get_or_insert_with(Instant::now);
        self.stop(1, None);
    }

    /// The ranks were sent a signal. They may well handle it and go on, as a debugger does.
    pub fn signalled(&mut self, signal: i32) {
        if !signals::ENDING.contains(&signal) {
            return;
        }
        let now = Instant::now();
        if self.ranks_gone {
            self.effective_at.get_or_insert(now);
            // The ranks may have gone at the first of two that were sent at once.
            if self.asked_at.is_none_or(|before| now - before >= REPEAT_GAP.start) {
                self.kill_in(Duration::ZERO);
            }
        } else if self.asked_at.replace(now).is_some_and(|before| REPEAT_GAP.contains(&(now - before))) {
            self.effective_at = Some(now);
            let message = format!("killed the job after a second {}", describe(signal));
            self.stop(exit_status(signal), Some(message));
        }
    }

    /// An agent was asked to end. Says whether that is a new request, as a batch system asks every process at once.
    pub fn agent_signalled(&mut self) -> bool {
        let before = self.agent_asked_at.replace(Instant::now()).max(self.asked_at);
        before.is_none_or(|time| time.elapsed() >= REPEAT_GAP.end)
    }

    /// When to ask [`Ending::is_due`] again at the latest.
    pub fn deadline(&self) -> Option<Instant> {
        self.kill_time().into_iter().chain(self.timeout.map(|timeout| timeout.0)).min()
    }

    /// Whether it is time to kill the ranks.
    pub fn is_due(&mut self) -> bool {
        if let Some((_, timeout)) = self.timeout.filter(|timeout| timeout.0 <= Instant::now()) {
            self.stop(TIMED_OUT, Some(format!("the job timed out after {} s", timeout.as_secs_f64())));
        }
        self.kill_time().is_some_and(|time| time <= Instant::now())
    }

    fn kill_time(&self) -> Option<Instant> {
        let traps =
            self.effective_at.filter(|_| !self.trapping.is_empty()).map(|time| time + RESPONSE_WINDOW);
        self.kill_at.map(|time| traps.map_or(time, |traps| traps.max(time)))
    }

    /// From when on somebody is waiting for the launcher itself to go.
    pub fn urgent_since(&self) -> Option<Instant> {
        self.effective_at.or(self.timeout.map(|timeout| timeout.0))
    }

    /// Whether the job was cut short, whatever its exit status.
    pub fn is_fatal(&self) -> bool {
        self.cause.as_ref().is_some_and(|cause| cause.0 > Priority::Noted)
    }

    /// Whether no rank has failed in any way.
    pub fn is_success(&self) -> bool {
        self.cause.is_none()
    }

    /// The exit status, and the one message.
    pub fn outcome(&self) -> (u8, Option<String>) {
        self.cause.clone().map_or((0, None), |(_, status, message)| (status, message))
    }

    /// Whether a rank that ends now does so because the job is ending, or has been asked to.
    pub fn has_begun(&self) -> bool {
        self.is_fatal() || handlers_time(self.asked_at.max(self.agent_asked_at)).is_some()
    }

    /// How long the others get after a rank has left.
    fn grace(&mut self) -> Duration {
        let Some(grace) = handlers_time(self.asked_at.max(self.agent_asked_at)) else {
            return Duration::ZERO;
        };
        self.effective_at.get_or_insert_with(Instant::now);
        grace
    }

    fn record(&mut self, priority: Priority, status: u8, message: Option<String>) {
        if self.cause.as_ref().is_none_or(|cause| cause.0 < priority) {
            self.cause = Some((priority, status, message));
        }
    }

    fn kill_in(&mut self, delay: Duration) {
        let time = Instant::now() + delay;
        self.kill_at = Some(self.kill_at.map_or(time, |earlier| earlier.min(time)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handled_signal_delays_neither_a_crash_nor_a_late_failure() {
        let asked = |ago| Ending { asked_at: Some(Instant::now() - ago), ..Ending::new(None) };
        let [mut answered, mut crashed, mut late] =
            [Duration::ZERO, Duration::ZERO, 2 * RESPONSE_WINDOW].map(asked);
        answered.fail(FailureKind::Left, 1, String::new());
        crashed.fail(FailureKind::Crashed, 139, String::new());
        late.fail(FailureKind::Left, 1, String::new());
        let state = |mut ending: Ending| (ending.is_due(), ending.urgent_since().is_some());
        assert_eq!([answered, crashed, late].map(state), [(false, true), (true, false), (true, false)]);
    }
}
