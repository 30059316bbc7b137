//! A thread's visit to the schedule. Its CPU time is counted up to the visit, and again from its end.

use std::cell::{Cell, UnsafeCell};
use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tutti_sys::thread::Sibling;
use tutti_sys::{futex, real_time, thread};

use crate::Setup;
use crate::schedule::{Schedule, State, Thread};
use crate::stopwatch::{Overheads, Stopwatch};

/// How long the watcher sleeps before it looks at the others: at first, and at most.
pub const FIRST_LOOK: Duration = Duration::from_micros(50);
const LAST_LOOK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Unknown,
    /// It is not the program's, and lives in real time.
    Foreign,
    Program(usize),
}

pub struct Local {
    pub role: Cell<Role>,
    /// Whether it is on a visit. Signal handlers and the visit's own calls then go past the schedule.
    is_visiting: Cell<bool>,
    pub stopwatch: Stopwatch,
    /// The time that it last read.
    pub last_time: Cell<f64>,
}

thread_local!(pub static LOCAL: Local = const {
    Local {
        role: Cell::new(Role::Unknown),
        is_visiting: Cell::new(false),
        stopwatch: Stopwatch::new(),
        last_time: Cell::new(0.0),
    }
});

struct Shared(UnsafeCell<Mutex<Schedule>>);

// SAFETY: the mutex is replaced only while the process has one thread.
unsafe impl Sync for Shared {}

static SCHEDULE: Shared = Shared(UnsafeCell::new(Mutex::new(Schedule::new())));
static STARTED: AtomicPtr<(Setup, Overheads)> = AtomicPtr::new(null_mut());

/// How many threads wait for the mutex.
static ENTERING: AtomicU32 = AtomicU32::new(0);

/// What parked threads sleep on. Those that share a word wake each other in vain.
static WORDS: [AtomicU32; 256] = [const { AtomicU32::new(0) }; 256];

fn lock() -> MutexGuard<'static, Schedule> {
    ENTERING.fetch_add(1, SeqCst);
    // SAFETY: see `Shared`.
    let guard = unsafe { &*SCHEDULE.0.get() }.lock().unwrap_or_else(PoisonError::into_inner);
    ENTERING.fetch_sub(1, SeqCst);
    guard
}

pub fn is_contended() -> bool {
    ENTERING.load(SeqCst) > 0
}

/// Present once virtual time has begun.
pub fn started() -> Option<&'static (Setup, Overheads)> {
    // SAFETY: it is null or leaked.
    unsafe { STARTED.load(Acquire).as_ref() }
}

pub fn set_started(started: &'static mut (Setup, Overheads)) {
    STARTED.store(started, Release);
}

/// Forgets all threads and virtual time, since a rank's fork is no rank.
///
/// # Safety
/// The process has one thread.
pub unsafe fn reset_after_fork() {
    if LOCAL.with(|local| local.is_visiting.get()) {
        return;
    }
    // SAFETY: no other thread exists, and this one has no guard.
    unsafe { SCHEDULE.0.get().write(Mutex::new(Schedule::new())) };
    STARTED.store(null_mut(), Relaxed);
    ENTERING.store(0, Relaxed);
    LOCAL.with(|local| local.role.set(Role::Unknown));
}

/// Whether the calling thread is none of the program's.
pub fn is_foreign() -> bool {
    LOCAL.with(|local| local.role.get() == Role::Foreign)
}

/// The schedule, locked by one of the program's threads.
pub struct Turn {
    /// Absent only while the thread is parked.
    guard: Option<MutexGuard<'static, Schedule>>,
    pub number: usize,
}

impl Turn {
    /// Counts the thread's CPU time. There is none for a foreign thread, or within another.
    pub fn begin() -> Option<Self> {
        LOCAL.with(|local| {
            if local.role.get() == Role::Foreign || local.is_visiting.replace(true) {
                return None;
            }
            let timing = started().filter(|(setup, _)| setup.cpu_scale > 0.0);
            let reading = timing.map(|timing| (local.stopwatch.read(), timing));
            let mut schedule = lock();
            let number = match local.role.get() {
                Role::Program(number) => number,
                _ => {
                    let (id, sibling, progress) = (thread::id(), Some(Sibling::current()), schedule.present);
                    let cpu = reading.map_or(0.0, |(reading, _)| reading.cpu);
                    schedule.add(Thread {
                        id,
                        sibling,
                        progress,
                        cpu,
                        state: State::Running,
                        ..Thread::default()
                    })
                }
            };
            local.role.set(Role::Program(number));
            let mut turn = Self { guard: Some(schedule), number };
            let is_back = turn.me().state == State::Absent && turn.me().key == 0;
            if let Some((reading, (setup, overheads))) = reading
                && (is_back || turn.me().state == State::Running)
            {
                let seconds = reading.since(turn.me().cpu, *overheads);
                turn.compute(if seconds < setup.cpu_threshold { 0.0 } else { seconds * setup.cpu_scale });
            }
            if is_back {
                turn.resume(number);
            }
            turn.me().uncounted = 0.0;
            Some(turn)
        })
    }

    /// The same, once it is the thread's turn. There is none unless it runs the program's own code.
    pub fn take() -> Option<Self> {
        let mut turn = Self::begin()?;
        turn.order().then_some(turn)
    }

    pub fn me(&mut self) -> &mut Thread {
        let number = self.number;
        &mut self.threads[number]
    }

    pub fn now(&self) -> f64 {
        self.time_at(self.threads[self.number].progress)
    }

    pub fn compute(&mut self, seconds: f64) {
        let Some((setup, _)) = started() else { return };
        let progress = self.me().progress + (setup.duration)(self.now(), seconds);
        self.me().move_to(progress);
    }

    /// Waits until no other thread can do anything earlier. It returns `false` unless the thread is running.
    pub fn order(&mut self) -> bool {
        let is_running = self.me().state == State::Running;
        if is_running {
            self.me().state = State::Ready;
            self.park();
            let progress = self.me().progress;
            self.advance(progress);
            self.me().state = State::Running;
        }
        is_running
    }

    /// Sleeps until a time, and returns `false` if that is interrupted.
    pub fn sleep_until(&mut self, deadline: f64) -> bool {
        self.me().suspend(State::Sleeping, 0);
        self.me().deadline = Some(deadline);
        self.park();
        let is_over = !self.me().is_notified;
        if is_over {
            self.expire(deadline);
        }
        let number = self.number;
        self.resume(number);
        is_over
    }

    /// Moves the present and this thread to its deadline.
    pub fn expire(&mut self, deadline: f64) {
        let progress = self.progress_at(deadline);
        self.advance(progress);
        self.me().move_to(progress);
    }

    fn park(&mut self) {
        let (number, mut pause) = (self.number, FIRST_LOOK);
        let word = &WORDS[number % WORDS.len()];
        while !self.has_turn(number, real_time) {
            (self.me().is_parked, self.me().is_signalled) = (true, true);
            self.pass_on();
            self.me().is_signalled = false;
            let (seen, is_watcher) = (word.load(Relaxed), self.watcher == Some(number));
            self.guard = None;
            futex::wait(word, seen, if is_watcher { pause } else { Duration::MAX });
            self.guard = Some(lock());
            if is_watcher && !self.me().is_signalled {
                self.watch();
                pause = LAST_LOOK.min(2 * pause);
            }
        }
        self.me().is_parked = false;
        self.watcher.take_if(|it| *it == number);
    }

    /// Wakes the parked threads whose turn has come, and has the first of the others watch.
    fn pass_on(&mut self) {
        if !self.threads.iter().any(|it| it.is_parked) {
            return;
        }
        let parked = (0..self.threads.len()).filter(|&it| self.threads[it].is_parked);
        let watcher = self.watcher.or_else(|| {
            parked.min_by(|&a, &b| {
                self.next_event(&self.threads[a]).total_cmp(&self.next_event(&self.threads[b]))
            })
        });
        let (is_new, horizon) = (std::mem::replace(&mut self.watcher, watcher) != watcher, self.horizon());
        for number in 0..self.threads.len() {
            let thread = &self.threads[number];
            if thread.is_parked
                && !thread.is_signalled
                && (is_new && watcher == Some(number) || self.is_first(thread, horizon))
            {
                self.threads[number].is_signalled = true;
                WORDS[number % WORDS.len()].fetch_add(1, Relaxed);
                futex::wake(&WORDS[number % WORDS.len()]);
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.pass_on();
        LOCAL.with(|local| {
            if self.me().state == State::Running && started().is_some_and(|(setup, _)| setup.cpu_scale > 0.0)
            {
                self.me().cpu = local.stopwatch.read().cpu;
            }
            self.guard = None;
            local.is_visiting.set(false);
        });
    }
}

impl Deref for Turn {
    type Target = Schedule;

    fn deref(&self) -> &Schedule {
        self.guard.as_ref().expect("the thread is not parked")
    }
}

impl DerefMut for Turn {
    fn deref_mut(&mut self) -> &mut Schedule {
        self.guard.as_mut().expect("the thread is not parked")
    }
}
