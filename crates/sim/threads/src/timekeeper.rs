//! What the rank asks of its threads' time. It goes through C's ABI, since the two are in different libraries.

use std::ffi::CStr;
use std::time::Duration;

use tutti_sys::real_sleep;

use crate::schedule::State;
use crate::turn::{LOCAL, Turn, is_foreign, set_started, started};

/// Where CPU time counts, threads keep in step to within this many seconds. Less would cost more context switches.
const SLACK: f64 = 1e-5;

/// How often a call checks whether another thread has finished running the engine.
const CHECK_INTERVAL: Duration = Duration::from_micros(100);

/// The name under which the preloaded library exports a pointer to its [`TIMEKEEPER`].
pub const TIMEKEEPER_SYMBOL: &CStr = c"tutti_sim_timekeeper";

/// What a rank starts virtual time with.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Setup {
    /// The virtual seconds that a second of CPU time is worth.
    pub cpu_scale: f64,
    /// A shorter stretch of CPU time does not count.
    pub cpu_threshold: f64,
    /// The rank's share of its host's cores, which is 1 at least.
    pub cores: f64,
    /// What reading the clock costs.
    pub reading_cost: f64,
    /// What the monotonic clock shows at time 0, in nanoseconds.
    pub epoch: i64,
    /// How long so many seconds of work take on one core, from some time on.
    pub duration: extern "C" fn(now: f64, seconds: f64) -> f64,
    /// The time within an MPI call.
    pub now: extern "C" fn() -> f64,
    /// Enters the library, and runs the engine up to the caller's time.
    pub catch_up: extern "C" fn(),
}

/// When a call begins.
#[repr(C)]
#[derive(Default)]
pub struct Entry {
    /// The caller's time.
    pub now: f64,
    /// For how much of that some thread has computed.
    pub computed: f64,
    /// What all threads together have computed in that time.
    pub thread_seconds: f64,
    /// Whether another thread is in a call at that time.
    pub is_second: bool,
}

/// The functions of one instance of this crate.
#[repr(C)]
pub struct Timekeeper {
    /// Starts all clocks at 0. The caller is inside an MPI call.
    pub start: extern "C" fn(&Setup),
    /// The calling thread enters the library.
    pub enter: extern "C" fn() -> Entry,
    /// It goes back to the program, at this time.
    pub leave: extern "C" fn(now: f64),
    /// Its time. Asking takes a little.
    pub read: extern "C" fn() -> f64,
    /// It computes for so many seconds more.
    pub compute: extern "C" fn(seconds: f64),
    /// For how long some thread has computed.
    pub computed: extern "C" fn() -> f64,
}

/// This instance's.
pub static TIMEKEEPER: Timekeeper = Timekeeper { start, enter, leave, read, compute, computed };

extern "C" fn start(setup: &Setup) {
    let started = Box::leak(Box::new((*setup, LOCAL.with(|local| local.stopwatch.overheads()))));
    let Some(mut turn) = Turn::begin() else { return };
    for thread in &mut turn.threads {
        thread.cpu = thread.sibling.and_then(|it| it.cpu_time()).unwrap_or_default().as_secs_f64();
    }
    (turn.cores, turn.slack) = (setup.cores, if setup.cpu_scale > 0.0 { SLACK } else { 0.0 });
    (turn.main, turn.caller) = (turn.number, Some(turn.number));
    turn.me().suspend(State::Calling, 0);
    set_started(started);
}

extern "C" fn enter() -> Entry {
    loop {
        let Some(mut turn) = Turn::begin() else { return Entry::default() };
        let number = turn.number;
        // A signal handler may have jumped out of a wait.
        turn.resume(number);
        turn.order();
        if turn.sleeper.is_none_or(|it| it == number) {
            if turn.sleeper.is_none() {
                turn.main = number;
            }
            let is_second = turn.caller.replace(number).is_some_and(|it| it != number);
            turn.me().suspend(State::Calling, 0);
            return Entry {
                now: turn.now(),
                computed: turn.computed,
                thread_seconds: turn.thread_seconds,
                is_second,
            };
        }
        drop(turn);
        real_sleep(CHECK_INTERVAL);
    }
}

extern "C" fn leave(now: f64) {
    let Some(mut turn) = Turn::begin() else { return };
    if turn.me().state == State::Calling {
        // The other threads now do what they would have done during the call.
        while !turn.sleep_until(now) {}
        turn.caller = None;
    }
}

extern "C" fn read() -> f64 {
    let Some((setup, _)) = started() else { return 0.0 };
    let Some(mut turn) = Turn::begin() else {
        return LOCAL.with(|local| local.last_time.get()).max((setup.now)());
    };
    if turn.me().state == State::Calling {
        return (setup.now)();
    }
    let (is_running, now) = (turn.order(), turn.now());
    if is_running {
        let progress = turn.me().progress + setup.reading_cost;
        turn.me().move_to(progress);
        turn.present = turn.present.max(progress);
    }
    // The present's delay may grow while this thread lags within the slack, but its clock never goes back.
    LOCAL.with(|local| (local.last_time.set(now.max(local.last_time.get())), local.last_time.get()).1)
}

extern "C" fn compute(seconds: f64) {
    if let Some(mut turn) = Turn::begin()
        && turn.me().state == State::Running
    {
        turn.compute(seconds);
    }
}

extern "C" fn computed() -> f64 {
    Turn::begin().map_or(0.0, |mut turn| (turn.order(), turn.computed).1)
}

/// What the monotonic clock shows in nanoseconds, if the calling thread lives in virtual time.
pub fn monotonic() -> Option<i64> {
    let (setup, _) = started().filter(|_| !is_foreign())?;
    Some(setup.epoch.saturating_add((read() * 1e9).round() as i64))
}
