//! The threads' clocks, and whose turn it is. Nothing here blocks or reads a real clock.
//!
//! Threads that outnumber the cores share them evenly, so all that compute do so at one rate. A thread's clock therefore
//! counts *progress*, which is the time that it would show with a core for each, and only the present is converted.

use std::time::Duration;

use tutti_sys::thread::Sibling;

/// The key of a wait whose end no other thread announces.
pub const NO_KEY: usize = usize::MAX;

/// That of one which may be ended from outside, in real time.
pub const OUTSIDE: usize = NO_KEY - 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// There is no such thread, or it idles in a pool.
    #[default]
    Idle,
    /// It computes.
    Running,
    /// It has computed, and waits for its turn.
    Ready,
    /// It is in an MPI call, whose end is not known yet.
    Calling,
    /// It waits for its deadline.
    Sleeping,
    /// It is in a wait that is expected to end with no time passing.
    Waking,
    /// It waits for another thread to release its key, or for its deadline.
    Blocked,
    /// It has been found asleep in the kernel, though it was running or waking.
    Absent,
    /// It has ended for the program, but perhaps not yet for the kernel.
    Ended,
}

#[derive(Clone, Copy, Default)]
pub struct Thread {
    /// What [`tutti_sys::thread::id`] gives on it. It is 0 in a free place.
    pub id: usize,
    /// What other threads join and cancel it by.
    pub handle: usize,
    /// Known once it has started.
    pub sibling: Option<Sibling>,
    pub state: State,
    pub progress: f64,
    /// Its CPU time when `progress` was counted, and the progress that it has been seen to make since.
    pub cpu: f64,
    pub uncounted: f64,
    /// The address of what it waits for, and of the lock that it needs after that.
    pub key: usize,
    pub lock: usize,
    /// Tells the longest waiter.
    pub ticket: u64,
    /// The time at which its wait ends in any case.
    pub deadline: Option<f64>,
    pub is_notified: bool,
    /// Its progress when it last took a lock.
    pub acquired: f64,
    /// The progress at which it was first seen to make none, and the seconds of CPU or real time that it had then.
    pub stall: Option<(f64, f64)>,
    /// Whether the others have given up waiting for it to get past that.
    pub is_left_behind: bool,
    /// The real time at which it was found absent or left behind, or began to wait.
    pub since: Duration,
    /// The real time at which it was first found asleep, since it last looked at its deadline.
    pub found_asleep: Option<Duration>,
    /// Whether it sleeps until its turn, and has been told to look again.
    pub is_parked: bool,
    pub is_signalled: bool,
}

impl Thread {
    /// Whether the others must not get ahead of it.
    pub fn is_active(&self) -> bool {
        matches!(self.state, State::Running | State::Ready | State::Calling | State::Waking)
            && !self.is_left_behind
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Waking | State::Blocked | State::Absent)
    }

    /// Whether it lives, and has this handle or has not told its own yet.
    pub fn may_be(&self, handle: usize) -> bool {
        self.id != 0 && self.state != State::Ended && (self.handle == handle || self.sibling.is_none())
    }

    pub fn move_to(&mut self, progress: f64) {
        if progress > self.progress {
            (self.progress, self.is_left_behind) = (progress, false);
        }
    }

    /// Starts a state in which it does not compute.
    pub fn suspend(&mut self, state: State, key: usize) {
        (self.state, self.key, self.lock, self.deadline) = (state, key, 0, None);
        (self.is_notified, self.is_left_behind, self.stall) = (false, false, None);
    }

    pub fn notify(&mut self, progress: f64) {
        (self.state, self.is_notified) = (State::Waking, true);
        self.move_to(progress);
    }

    /// Takes back [`Self::notify`], since another thread has got what it waits for.
    pub fn block_again(&mut self) {
        (self.state, self.is_notified) = (State::Blocked, false);
    }
}

pub struct Schedule {
    pub threads: Vec<Thread>,
    pub cores: f64,
    /// How far a thread may be ahead of another and still take its turn, in seconds.
    pub slack: f64,
    /// The progress of the latest event, and how much longer than that it has taken for lack of cores.
    pub present: f64,
    delay: f64,
    /// The time for which some thread has computed, while none was in an MPI call.
    pub computed: f64,
    /// What all threads together have computed in that time.
    pub thread_seconds: f64,
    /// The thread that last called MPI.
    pub main: usize,
    /// The thread that is in an MPI call, and the one that runs the engine after a sleep.
    pub caller: Option<usize>,
    pub sleeper: Option<usize>,
    /// The parked thread that runs the watchdog.
    pub watcher: Option<usize>,
    pub tickets: u64,
    /// The key of the barrier at which tasks have last been offered.
    pub offered: usize,
}

impl Schedule {
    pub const fn new() -> Self {
        Self {
            threads: Vec::new(),
            cores: f64::INFINITY,
            slack: 0.0,
            present: 0.0,
            delay: 0.0,
            computed: 0.0,
            thread_seconds: 0.0,
            main: 0,
            caller: None,
            sleeper: None,
            watcher: None,
            tickets: 0,
            offered: 0,
        }
    }

    pub fn add(&mut self, thread: Thread) -> usize {
        if self.threads.capacity() == 0 {
            // Growing later could wait for an allocator's lock, whose holder waits for this schedule.
            self.threads.reserve(1024);
        }
        let is_gone =
            |it: &Thread| it.state == State::Ended && it.sibling.and_then(Sibling::cpu_time).is_none();
        let place =
            self.threads.iter().position(|it| it.id == 0 || is_gone(it)).unwrap_or(self.threads.len());
        self.threads.resize(self.threads.len().max(place + 1), Thread::default());
        self.threads[place] = thread;
        place
    }

    fn computing(&self) -> usize {
        self.threads.iter().filter(|it| it.is_active() && it.state != State::Calling).count()
    }

    /// The time that a second of progress takes at present.
    fn slowdown(&self) -> f64 {
        (self.computing() as f64 / self.cores).max(1.0)
    }

    pub fn time_at(&self, progress: f64) -> f64 {
        progress + self.delay + (progress - self.present).max(0.0) * (self.slowdown() - 1.0)
    }

    /// The inverse of [`Self::time_at`].
    pub fn progress_at(&self, time: f64) -> f64 {
        let progress = time - self.delay;
        progress - (progress - self.present).max(0.0) * (1.0 - 1.0 / self.slowdown())
    }

    pub fn advance(&mut self, progress: f64) {
        if progress > self.present {
            let (span, slowdown) = (progress - self.present, self.slowdown());
            if self.caller.is_none() && self.computing() > 0 {
                self.computed += span * slowdown;
                self.thread_seconds += span * self.computing() as f64;
            }
            (self.present, self.delay) = (progress, self.delay + span * (slowdown - 1.0));
        }
    }

    /// The earliest progress at which a thread can next do something by itself.
    pub fn next_event(&self, thread: &Thread) -> f64 {
        match thread.deadline {
            _ if thread.is_active() || thread.state == State::Ready => thread.progress + thread.uncounted,
            Some(deadline) => self.progress_at(deadline),
            None => f64::INFINITY,
        }
    }

    /// The earliest of all.
    pub fn horizon(&self) -> f64 {
        self.threads.iter().map(|it| self.next_event(it)).fold(f64::INFINITY, f64::min)
    }

    pub fn is_first(&self, thread: &Thread, horizon: f64) -> bool {
        self.next_event(thread) <= horizon + if thread.state == State::Ready { self.slack } else { 0.0 }
    }

    pub fn has_turn(&self, number: usize, real_time: impl FnOnce() -> Duration) -> bool {
        let thread = &self.threads[number];
        self.is_first(thread, self.horizon())
            && (thread.is_active() || thread.deadline.is_none_or(|it| self.may_expire(it, real_time)))
    }

    /// While the program may be waiting for a thread that lives in real time, deadlines come no faster than for that.
    fn may_expire(&self, deadline: f64, real_time: impl FnOnce() -> Duration) -> bool {
        let main = &self.threads[self.main];
        if main.is_active() || main.state == State::Sleeping {
            return true;
        }
        let now = real_time();
        let mut outside = self
            .threads
            .iter()
            .filter(|it| it.state == State::Absent && [0, OUTSIDE].contains(&it.key) || it.is_left_behind);
        outside.all(|it| {
            (now - it.since.max(main.since)).as_secs_f64()
                >= deadline - self.time_at(it.progress.max(main.progress))
        })
    }

    /// Those that wait for a key and have not been notified.
    pub fn waiters(&mut self, key: usize) -> impl Iterator<Item = &mut Thread> {
        self.threads.iter_mut().filter(move |it| it.key == key && it.is_waiting() && !it.is_notified)
    }

    /// Those that have been notified of a key, and have not come out of their wait.
    pub fn notified(&mut self, key: usize) -> impl Iterator<Item = &mut Thread> {
        self.threads.iter_mut().filter(move |it| it.key == key && it.state == State::Waking && it.is_notified)
    }

    /// Whether a thread may hold this lock only for a moment, on its way into a wait for a condition.
    pub fn is_being_released(&self, lock: usize) -> bool {
        self.threads.iter().any(|it| it.lock == lock && it.state == State::Blocked)
    }

    /// Has so many waiters go on from some progress, the longest first.
    pub fn notify(&mut self, key: usize, count: usize, progress: f64) {
        for _ in 0..count {
            let Some(waiter) = self.waiters(key).min_by_key(|it| it.ticket) else { break };
            waiter.notify(progress);
        }
    }

    /// Passes a lock on to one waiter.
    pub fn unlock(&mut self, lock: usize, holder: usize) {
        let (Thread { progress, acquired, .. }, slack) = (self.threads[holder], self.slack);
        // One that came a little before the holder, as the slack allows, has waited only as long as the lock was held.
        if let Some(waiter) = self.waiters(lock).min_by_key(|it| it.ticket) {
            let lead = acquired - waiter.progress;
            waiter.notify(progress - if (0.0..=2.0 * slack).contains(&lead) { lead } else { 0.0 });
        } else if let Some(waiter) = self.threads.iter_mut().find(|it| it.lock == lock && it.is_notified) {
            waiter.notify(progress);
        }
    }

    /// Ends a thread's wait, if it is in one.
    pub fn resume(&mut self, number: usize) {
        let Thread { state, key, .. } = self.threads[number];
        if matches!(state, State::Blocked | State::Absent | State::Idle) {
            // The kernel may have woken this thread in place of the one that was notified.
            let other = self.notified(key).next().filter(|_| state == State::Blocked);
            let progress = other.map(|other| (other.block_again(), other.progress).1);
            let present = self.present;
            self.threads[number].move_to(progress.unwrap_or(present));
        }
        let thread = &mut self.threads[number];
        (thread.state, thread.key, thread.lock, thread.deadline) = (State::Running, 0, 0, None);
    }
}
