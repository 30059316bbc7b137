//! A thread's CPU time. The kernel takes longer to tell it than many MPI calls take, so it is asked only after a
//! span of real time in which the thread may have been off its core.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tutti_sys::{real_time, thread_cpu_time};

/// No thread loses its core and gets it back within this many seconds.
const MIN_PREEMPTION: f64 = 1e-6;

/// A time that signal handlers may read.
#[derive(Default)]
pub struct Seconds(AtomicU64);

impl Seconds {
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    pub fn set(&self, seconds: f64) {
        self.0.store(seconds.to_bits(), Relaxed);
    }
}

#[derive(Default)]
pub struct Stopwatch {
    /// The real time and the CPU time at the end of the last lap.
    real: Seconds,
    cpu: Seconds,
    /// What a lap takes with nothing in it, when the kernel is not asked and when it is.
    overheads: [f64; 2],
}

impl Stopwatch {
    pub fn calibrated() -> Self {
        let watch = Self::default();
        let least = |lap: &dyn Fn() -> f64| (0..8).map(|_| lap()).fold(f64::MAX, f64::min);
        let slow = least(&|| watch.ask_kernel());
        Self { overheads: [least(&|| watch.lap()), slow], ..watch }
    }

    /// The CPU time since the last lap, which means nothing if that was another thread's.
    pub fn lap(&self) -> f64 {
        let now = real_time().as_secs_f64();
        let span = now - self.real.get();
        if span >= MIN_PREEMPTION {
            return (self.ask_kernel() - self.overheads[1]).max(0.0);
        }
        self.real.set(now);
        self.cpu.set(self.cpu.get() + span);
        (span - self.overheads[0]).max(0.0)
    }

    /// Starts to time the calling thread.
    pub fn restart(&self) {
        self.ask_kernel();
    }

    fn ask_kernel(&self) -> f64 {
        let before = self.cpu.get();
        self.cpu.set(thread_cpu_time().as_secs_f64());
        self.real.set(real_time().as_secs_f64());
        self.cpu.get() - before
    }
}
