//! Looking at another thread of this process, without allocating, and with no call at which `pthread_cancel` acts.

use std::ffi::CStr;
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

/// A thread, which may have ended.
#[derive(Clone, Copy)]
pub struct Sibling {
    id: i32,
    clock: libc::clockid_t,
}

impl Sibling {
    /// The calling thread.
    pub fn current() -> Self {
        let mut clock = 0;
        // SAFETY: the thread exists, and the pointer is to a live value.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        Self { id: rustix::thread::gettid().as_raw_nonzero().get(), clock }
    }

    /// How long it has run, unless it has ended.
    pub fn cpu_time(self) -> Option<Duration> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live value.
        let exists = unsafe { libc::clock_gettime(self.clock, &mut time) } == 0;
        exists.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    /// Whether it runs, waits for a core, or is in a part of the kernel that signals do not interrupt.
    pub fn is_busy(self) -> bool {
        let state = || {
            let (mut path, mut stat) = ([0; 48], [0; 64]);
            write!(&mut path[..], "/proc/self/task/{}/stat", self.id).ok()?;
            let path = CStr::from_bytes_until_nul(&path).ok()?;
            let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
            let len = rustix::io::read(&file, &mut stat[..]);
            // SAFETY: the descriptor is open, and is given up here. Dropping it would call the C library's `close`.
            unsafe { rustix::io::close(file.into_raw_fd()) };
            // The state follows the thread's name, which is in parentheses and may hold some.
            stat.get(stat[..len.ok()?].iter().rposition(|&byte| byte == b')')? + 2).copied()
        };
        matches!(state(), Some(b'R' | b'D'))
    }
}
