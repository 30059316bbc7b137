//! A thread's CPU time. The kernel takes longer to tell it than many MPI calls take, so it is asked only after a
//! span of real time in which the thread may have been off its core.

use std::cell::Cell;

use tutti_sys::{real_time, thread_cpu_time};

/// No thread loses its core and gets it back within this many seconds.
const MIN_PREEMPTION: f64 = 1e-6;

/// What lies between two readings with nothing in between, when the kernel is not asked and when it is.
pub type Overheads = [f64; 2];

#[derive(Clone, Copy)]
pub struct Reading {
    pub cpu: f64,
    is_from_kernel: bool,
}

impl Reading {
    /// The CPU time since an earlier reading.
    pub fn since(self, cpu: f64, overheads: Overheads) -> f64 {
        (self.cpu - cpu - overheads[usize::from(self.is_from_kernel)]).max(0.0)
    }
}

/// The real time and the CPU time of the last reading.
pub struct Stopwatch(Cell<(f64, f64)>);

impl Stopwatch {
    pub const fn new() -> Self {
        Self(Cell::new((0.0, 0.0)))
    }

    pub fn overheads(&self) -> Overheads {
        let least = |read: fn(&Self) -> Reading| {
            (0..8).map(|_| -read(self).cpu + read(self).cpu).fold(f64::MAX, f64::min)
        };
        [least(Self::read), least(Self::ask_kernel)]
    }

    pub fn read(&self) -> Reading {
        let (now, (real, cpu)) = (real_time().as_secs_f64(), self.0.get());
        if now - real >= MIN_PREEMPTION {
            return self.ask_kernel();
        }
        self.0.set((now, cpu + (now - real)));
        Reading { cpu: cpu + (now - real), is_from_kernel: false }
    }

    fn ask_kernel(&self) -> Reading {
        let cpu = thread_cpu_time().as_secs_f64();
        self.0.set((real_time().as_secs_f64(), cpu));
        Reading { cpu, is_from_kernel: true }
    }
}
