//! The rank's virtual clock, which is that of the thread that calls MPI. `tutti-sim-threads` keeps the time between calls.
//!
//! It is read without the library's lock, and by signal handlers, so it is all atomics.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tutti_sim_protocol::{Profile, RankConfig, SimulationMemory};
use tutti_sim_threads::{Entry, Setup, Timekeeper};

use crate::services;

static CLOCK: OnceLock<Clock> = OnceLock::new();

/// The clock, if this process is a simulated rank.
#[inline]
pub fn clock() -> Option<&'static Clock> {
    CLOCK.get()
}

/// A time that signal handlers may read.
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
    pub(crate) memory: &'static SimulationMemory,
    pub(crate) speed: f64,
    pub(crate) own_speed: f64,
    pub(crate) shares_allocations: bool,
    pub(crate) threads: &'static Timekeeper,
    pub(crate) speed_profile: Option<Profile>,
    mounts: Vec<String>,
    counts_cpu: bool,
    now: Seconds,
    computed: Seconds,
    thread_seconds: Seconds,
    /// When the computing began that has not been [taken](Self::take_work), and the two sums above before it.
    work_start: Seconds,
    taken: [Seconds; 2],
    /// Runs the engine up to the caller's time.
    catch_up: OnceLock<fn(&Self)>,
}

/// How long so many seconds of work take on one core, from some time on.
extern "C" fn duration(now: f64, seconds: f64) -> f64 {
    let Some(Clock { speed_profile: Some(profile), host, .. }) = clock() else { return seconds };
    let end = profile.finish(now, seconds);
    if end.is_infinite() {
        tutti_bootstrap::abort(
            1,
            &format!("the rank computes, but the profile of {host} leaves it no speed ever again"),
        );
    }
    end - now
}

extern "C" fn now() -> f64 {
    clock().map_or(0.0, Clock::now)
}

extern "C" fn catch_up() {
    clock().and_then(|clock| clock.catch_up.get().map(|catch_up| catch_up(clock)));
}

impl Clock {
    pub(crate) fn start(config: &RankConfig, memory: &'static SimulationMemory) {
        let RankConfig { cpu_scale, cores, clock_cost: reading_cost, .. } = *config;
        let clock = CLOCK.get_or_init(|| Self {
            host: config.host.clone(),
            memory,
            speed: config.speed,
            own_speed: config.own_speed,
            shares_allocations: config.shares_allocations,
            threads: services::timekeeper(),
            speed_profile: config.speed_profile.clone(),
            mounts: config.mounts.clone(),
            counts_cpu: cpu_scale > 0.0,
            now: Seconds::default(),
            computed: Seconds::default(),
            thread_seconds: Seconds::default(),
            work_start: Seconds::default(),
            taken: Default::default(),
            catch_up: OnceLock::new(),
        });
        let epoch = memory.epoch().load(Relaxed) as i64;
        let cpu_threshold = config.costs.as_ref().map_or(0.0, |costs| costs.cpu_threshold);
        (clock.threads.start)(&Setup {
            cpu_scale,
            cpu_threshold,
            cores,
            reading_cost,
            epoch,
            duration,
            now,
            catch_up,
        });
    }

    /// Says how a program that has slept has its engine run up to [the present](Self::now).
    pub fn on_sleep(&self, catch_up: fn(&Self)) {
        self.catch_up.get_or_init(|| catch_up);
    }

    /// The time of the call that is under way, or of the last one.
    pub fn now(&self) -> f64 {
        self.now.get()
    }

    /// The time, for the program. Asking takes a little.
    pub fn read(&self) -> f64 {
        (self.threads.read)()
    }

    /// The disk that holds a file, if the host has any: the one with the longest folder that the path starts with, or else the first.
    pub fn disk_of(&self, path: &Path) -> Option<u32> {
        let fit = |mount: &String| path.starts_with(mount).then(|| Path::new(mount).components().count());
        self.mounts.iter().enumerate().rev().max_by_key(|(_, mount)| fit(mount)).map(|(disk, _)| disk as u32)
    }

    /// Notes that this thread enters the library, and ends the job if another is there already.
    pub fn enter(&self) {
        let Entry { now, computed, thread_seconds, is_second } = (self.threads.enter)();
        if is_second {
            let cause =
                "two threads are in MPI calls at once, but a simulated rank can make only one at a time";
            tutti_bootstrap::abort(1, cause);
        }
        if self.computed() == self.taken[0].get() {
            self.work_start.set(self.now());
        }
        self.advance_to(now);
        self.thread_seconds.set(self.thread_seconds.get().max(thread_seconds));
        self.computed.set(self.computed().max(computed));
    }

    /// Notes that this thread goes back to the program.
    pub fn leave(&self) {
        (self.threads.leave)(self.now());
    }

    /// What has been computed since the last call, if anything: its start, its end and how many threads it had.
    pub(crate) fn take_work(&self) -> Option<(f64, f64, f64)> {
        let [seconds, thread_seconds] =
            [(&self.computed, &self.taken[0]), (&self.thread_seconds, &self.taken[1])].map(|(sum, taken)| {
                let more = sum.get() - taken.get();
                taken.set(sum.get());
                more
            });
        let start = self.work_start.get();
        (seconds > 0.0).then(|| (start, start + seconds, thread_seconds / seconds))
    }

    pub(crate) fn counts_cpu(&self) -> bool {
        self.counts_cpu
    }

    /// For how much of that time the program has computed.
    pub fn computed(&self) -> f64 {
        self.computed.get()
    }

    /// How long the computing of so many seconds from a time on would take without the host's speed profile.
    pub fn at_full_speed(&self, start: f64, seconds: f64) -> f64 {
        seconds * self.speed_profile.as_ref().map_or(1.0, |profile| profile.mean(start, start + seconds, 1.0))
    }

    pub(crate) fn advance_to(&self, time: f64) {
        self.now.set(self.now().max(time));
    }
}
