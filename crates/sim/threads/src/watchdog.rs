//! Looking at the threads that hold the others back. They may be computing, which moves their clocks, or be waiting
//! in a way that has not been announced.

use std::time::Duration;

use tutti_sys::real_time;

use crate::schedule::{Schedule, State, Thread};
use crate::turn::{is_contended, started};

/// A thread that uses this many seconds of CPU time while its clock stands may be spinning until a later one acts.
const SPIN_LIMIT: f64 = 0.1;

/// An MPI call that takes this many real seconds may depend on another thread of its rank.
const CALL_LIMIT: f64 = 2.0;

/// A timed waiter that sleeps for so long without looking at its deadline is waiting for its lock.
const OVERDUE: Duration = Duration::from_millis(30);

fn is_busy(thread: &Thread) -> bool {
    thread.sibling.is_none_or(|it| it.is_busy())
}

impl Schedule {
    pub fn watch(&mut self) {
        let (now, horizon) = (real_time(), self.horizon());
        let mut has_moved = false;
        for number in 0..self.threads.len() {
            if self.next_event(&self.threads[number]) <= horizon + self.slack {
                has_moved |= self.count_unseen(number, now);
            }
        }
        if has_moved
            || self
                .caller
                .is_some_and(|it| self.threads[it].state == State::Calling && self.threads[it].is_active())
        {
            return;
        }
        // A thread that sleeps may only be waiting for a moment for one that runs.
        let me = tutti_sys::thread::id();
        let may_act = |it: &Thread| {
            it.id != me
                && !it.is_parked
                && (it.is_waiting()
                    || it.state == State::Ended
                    || self.next_event(it) <= horizon + self.slack)
        };
        let actors = || self.threads.iter().filter(|it| may_act(it));
        let cpu_time = || actors().filter_map(|it| it.sibling?.cpu_time()).sum::<Duration>();
        // They are looked at one by one, so one that has run meanwhile may have woken an earlier one.
        let before = cpu_time();
        if actors().any(is_busy) || cpu_time() != before || is_contended() {
            return;
        }
        for number in 0..self.threads.len() {
            let next = self.next_event(&self.threads[number]);
            let thread = &mut self.threads[number];
            if next > horizon + self.slack
                || thread.is_parked
                || thread.id == me && thread.state != State::Waking
            {
                continue;
            }
            match thread.state {
                State::Running | State::Waking => {
                    (thread.state, thread.since) = (State::Absent, now);
                    thread.is_notified &= thread.lock != 0;
                }
                State::Blocked if thread.lock != 0 && thread.deadline.is_some() && next == horizon => {
                    let since = *thread.found_asleep.get_or_insert_with(real_time);
                    if now.saturating_sub(since) > OVERDUE {
                        (thread.progress, thread.deadline, thread.key) = (next, None, thread.lock);
                    }
                }
                _ => {}
            }
        }
    }

    /// Notes what a thread has computed since its last visit, and tells whether that lets the others go further.
    fn count_unseen(&mut self, number: usize, now: Duration) -> bool {
        let (time, thread) = (self.time_at(self.threads[number].progress), &mut self.threads[number]);
        let Some(sibling) = thread.sibling.filter(|_| thread.is_active() && !thread.is_parked) else {
            return false;
        };
        let Some(cpu) = sibling.cpu_time().map(|it| it.as_secs_f64()) else {
            *thread = Thread::default();
            return true;
        };
        let before = thread.uncounted;
        if let (State::Running, Some((setup, _))) = (thread.state, started()) {
            thread.uncounted = (setup.duration)(time, (cpu - thread.cpu).max(0.0) * setup.cpu_scale);
        }
        let (spent, limit) = match thread.state {
            State::Calling => (now.as_secs_f64(), CALL_LIMIT),
            _ => (cpu, SPIN_LIMIT),
        };
        let reached = thread.progress + thread.uncounted;
        match thread.stall {
            Some((progress, since)) if progress == reached => {
                (thread.is_left_behind, thread.since) = (spent - since > limit, now);
            }
            _ => thread.stall = Some((reached, spent)),
        }
        thread.uncounted > before || thread.is_left_behind
    }
}
