//! The program's virtual clock. It is read without the library's lock, and by signal handlers, so it is all atomics.
//!
//! Only the thread that last called MPI lives in virtual time, and only that thread moves the clock.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use tutti_sim_protocol::{RankConfig, SimulationMemory};
use tutti_sys::thread;

use crate::stopwatch::{Seconds, Stopwatch};

/// No thread has this id.
const NOBODY: usize = 0;

/// How often a call checks whether another thread's sleep has ended.
const CHECK_INTERVAL: Duration = Duration::from_micros(100);

static CLOCK: OnceLock<Clock> = OnceLock::new();

/// The clock, if this process is a simulated rank.
#[inline]
pub fn clock() -> Option<&'static Clock> {
    CLOCK.get()
}

/// A rank's virtual time, and what else it knows of its place in the simulation.
pub struct Clock {
    /// The name of its simulated host.
    pub host: String,
    pub(crate) memory: &'static SimulationMemory,
    pub(crate) speed: f64,
    pub(crate) own_speed: f64,
    pub(crate) shares_allocations: bool,
    cpu_scale: f64,
    reading_cost: f64,
    /// Present if CPU time counts.
    stopwatch: Option<Stopwatch>,
    now: Seconds,
    computed: Seconds,
    thread: AtomicUsize,
    is_in_call: AtomicBool,
    /// The thread that runs the engine while it sleeps. That is no call, so a call waits for it and does not fail.
    sleeper: AtomicUsize,
    /// Runs the engine until a time.
    catch_up: OnceLock<fn(f64)>,
}

impl Clock {
    pub(crate) fn start(config: &RankConfig, memory: &'static SimulationMemory) {
        CLOCK.get_or_init(|| Self {
            host: config.host.clone(),
            memory,
            speed: config.speed,
            own_speed: config.own_speed,
            shares_allocations: config.shares_allocations,
            cpu_scale: config.cpu_scale,
            reading_cost: config.clock_cost,
            stopwatch: (config.cpu_scale > 0.0).then(Stopwatch::calibrated),
            now: Seconds::default(),
            computed: Seconds::default(),
            thread: thread::id().into(),
            is_in_call: true.into(),
            sleeper: NOBODY.into(),
            catch_up: OnceLock::new(),
        });
    }

    /// Says how a sleeping program has its engine run until a time.
    pub fn on_sleep(&self, catch_up: fn(f64)) {
        self.catch_up.get_or_init(|| catch_up);
    }

    /// The time as it was last counted.
    pub fn now(&self) -> f64 {
        self.now.get()
    }

    /// The time, for the program. Asking takes a little.
    pub fn read(&self) -> f64 {
        if !self.is_program() {
            return self.now();
        }
        self.count_cpu();
        let now = self.now();
        self.now.set(now + self.reading_cost);
        now
    }

    /// Notes that this thread enters the library, and ends the job if another is there already.
    pub fn enter(&self) {
        if !self.is_sleeper() {
            self.admit_call();
        }
        if self.thread.swap(thread::id(), Relaxed) == thread::id() {
            self.count_cpu();
        } else if let Some(stopwatch) = &self.stopwatch {
            stopwatch.restart();
        }
    }

    fn admit_call(&self) {
        if self.is_in_call.swap(true, SeqCst) {
            let cause =
                "two threads are in MPI calls at once, but a simulated rank can make only one at a time";
            tutti_bootstrap::abort(1, cause);
        }
        while self.sleeper.load(SeqCst) != NOBODY {
            std::thread::sleep(CHECK_INTERVAL);
        }
    }

    /// Notes that this thread goes back to the program.
    pub fn leave(&self) {
        if let Some(stopwatch) = &self.stopwatch {
            stopwatch.lap();
        }
        if !self.is_sleeper() {
            self.is_in_call.store(false, Release);
        }
    }

    fn is_sleeper(&self) -> bool {
        self.sleeper.load(Relaxed) == thread::id()
    }

    pub(crate) fn counts_cpu(&self) -> bool {
        self.stopwatch.is_some()
    }

    pub(crate) fn is_virtual_thread(&self) -> bool {
        self.thread.load(Relaxed) == thread::id()
    }

    /// Whether the caller is the program, in virtual time.
    pub(crate) fn is_program(&self) -> bool {
        self.is_virtual_thread() && !self.is_in_call.load(Relaxed) && !self.is_sleeper()
    }

    pub(crate) fn count_cpu(&self) {
        if let Some(stopwatch) = &self.stopwatch {
            self.compute(stopwatch.lap() * self.cpu_scale);
        }
    }

    pub(crate) fn compute(&self, seconds: f64) {
        self.now.set(self.now() + seconds);
        self.computed.set(self.computed() + seconds);
    }

    pub(crate) fn computed(&self) -> f64 {
        self.computed.get()
    }

    pub(crate) fn advance_to(&self, time: f64) {
        self.now.set(self.now().max(time));
    }

    /// Returns `false` if the caller must sleep in real time.
    pub(crate) fn sleep(&self, seconds: f64) -> bool {
        if !self.is_program() || self.sleeper.compare_exchange(NOBODY, thread::id(), SeqCst, SeqCst).is_err()
        {
            return false;
        }
        // Another thread's call either shows by now, or will wait.
        let is_virtual = !self.is_in_call.load(SeqCst) && self.is_virtual_thread();
        if is_virtual {
            self.count_cpu();
            self.now.set(self.now() + seconds);
            self.catch_up.get().inspect(|catch_up| catch_up(self.now()));
        }
        self.sleeper.store(NOBODY, SeqCst);
        is_virtual
    }
}
