//! The program's virtual clock. It is read without the library's lock, and by signal handlers, so it is all atomics.
//!
//! Only the thread that last called MPI lives in virtual time, and only that thread moves the clock.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rustix::time::{ClockId, clock_gettime};
use tutti_sim_link::{Hall, Welcome};
use tutti_transport::thread;

static CLOCK: OnceLock<Clock> = OnceLock::new();

/// The clock, if this process is a simulated rank.
#[inline]
pub fn clock() -> Option<&'static Clock> {
    CLOCK.get()
}

#[derive(Default)]
struct Seconds(AtomicU64);

impl Seconds {
    fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    fn set(&self, seconds: f64) {
        self.0.store(seconds.to_bits(), Relaxed);
    }
}

/// A rank's virtual time, and what else it knows of its place in the simulation.
pub struct Clock {
    /// The name of its simulated host.
    pub host: String,
    pub(crate) hall: &'static Hall,
    pub(crate) speed: f64,
    cpu_scale: f64,
    reading_cost: f64,
    /// The CPU time that it takes to ask for the CPU time.
    overhead: f64,
    now: Seconds,
    computed: Seconds,
    /// The thread's CPU time when it was last counted.
    mark: Seconds,
    thread: AtomicUsize,
    is_in_call: AtomicBool,
    /// Runs the engine until a time.
    catch_up: OnceLock<fn(f64)>,
}

fn cpu_time() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

impl Clock {
    pub(crate) fn start(welcome: &Welcome, hall: &'static Hall) {
        CLOCK.get_or_init(|| Self {
            host: welcome.host.clone(),
            hall,
            speed: welcome.speed,
            cpu_scale: welcome.cpu_scale,
            reading_cost: welcome.clock_cost,
            overhead: (0..8).map(|_| -cpu_time() + cpu_time()).fold(f64::MAX, f64::min),
            now: Seconds::default(),
            computed: Seconds::default(),
            mark: Seconds::default(),
            thread: thread::id().into(),
            is_in_call: true.into(),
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
        if self.is_in_call.swap(true, AcqRel) {
            let cause =
                "two threads are in MPI calls at once, but a simulated rank can make only one at a time";
            tutti_bootstrap::abort(1, cause);
        }
        if self.thread.swap(thread::id(), Relaxed) == thread::id() {
            self.count_cpu();
        }
    }

    /// Notes that this thread goes back to the program.
    pub fn leave(&self) {
        if self.counts_cpu() {
            self.mark.set(cpu_time());
        }
        self.is_in_call.store(false, Release);
    }

    pub(crate) fn counts_cpu(&self) -> bool {
        self.cpu_scale > 0.0
    }

    pub(crate) fn is_virtual_thread(&self) -> bool {
        self.thread.load(Relaxed) == thread::id()
    }

    /// Whether the caller is the program, in virtual time.
    pub(crate) fn is_program(&self) -> bool {
        self.is_virtual_thread() && !self.is_in_call.load(Relaxed)
    }

    pub(crate) fn count_cpu(&self) {
        if self.counts_cpu() {
            let time = cpu_time();
            self.compute((time - self.mark.get() - self.overhead).max(0.0) * self.cpu_scale);
            self.mark.set(time);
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

    pub(crate) fn sleep(&self, seconds: f64) {
        self.count_cpu();
        self.now.set(self.now() + seconds);
        self.catch_up.get().inspect(|catch_up| catch_up(self.now()));
    }
}
