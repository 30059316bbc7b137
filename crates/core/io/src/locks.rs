//! Byte-range locks, which must never wait for a lock of the program's own process.
//!
//! There are two kinds. An *atomic lock* covers the bytes of an access in atomic mode. A *write guard* keeps a
//! read-modify-write apart from other writes, and covers the same range moved up by [`GUARDS`]. No file has bytes
//! there, so a program's lock gets in a guard's way only if it reaches to the end of the file, and can be told by
//! its start from another guard, even on another host. A read-modify-write also locks the bytes themselves, if it can
//! at once, since a program that writes without MPI knows nothing of guards.
//!
//! Both belong to the descriptor. A lock that belongs to the process would replace the program's, and would end when
//! any thread closes the file. A wait in the kernel could not tell whom it waits for, so each wait here polls.

use std::fs::File;
use std::ops::Range;
use std::time::Duration;
use std::{io, process};

use parking_lot::{Mutex, MutexGuard};
use tutti_objects::{ClockHold, blocking};
use tutti_sys::file::lock::Conflict;
use tutti_sys::file::lock::Owner::{Descriptor, Process};
use tutti_sys::file::lock::Sharing::{self, Exclusive, Shared};

const GUARDS: u64 = 1 << 62;

const FIRST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// The locks of one descriptor. No range may be empty.
pub struct Locks {
    is_readable: bool,
    /// The kernel does not keep the threads that share a descriptor apart.
    guard_mutex: Mutex<()>,
    atomic_mutex: Mutex<()>,
}

/// Never wait for another rank's MPI call while holding one.
pub struct RangeLock<'a> {
    held: Held<'a>,
    /// Why the file system has refused it.
    pub error: Option<io::Error>,
    _mutex: MutexGuard<'a, ()>,
    _clock_hold: Option<ClockHold>,
}

/// What the kernel holds for a [`RangeLock`]. It changes while the library's lock is released.
struct Held<'a> {
    file: &'a File,
    /// The descriptor's locks, oldest first.
    ranges: Vec<Range<u64>>,
    /// Parts of the program's read locks that are write locks for now.
    upgraded: Vec<Range<u64>>,
}

impl Locks {
    pub fn new(is_readable: bool) -> Self {
        Self { is_readable, guard_mutex: Mutex::new(()), atomic_mutex: Mutex::new(()) }
    }

    /// A shared lock needs a descriptor that can read.
    fn usable(&self, sharing: Sharing) -> Sharing {
        if self.is_readable { sharing } else { Exclusive }
    }

    /// Waits for other guards. The result [is not held](RangeLock::is_held) if a program's lock is in the way, or
    /// the file system refuses.
    pub fn guard<'a>(&'a self, file: &'a File, range: &Range<u64>, sharing: Sharing) -> RangeLock<'a> {
        let mut lock = RangeLock::new(file, &self.guard_mutex);
        let (sharing, range) = (self.usable(sharing), guards(range));
        let result = retry(|_| {
            let is_programs = |other: Conflict| other.range.start < GUARDS;
            Ok(lock.held.try_lock(sharing, &range)?
                || Descriptor.conflict(file, sharing, &range)?.is_some_and(is_programs))
        });
        lock.error = result.err();
        lock
    }

    /// Waits for all locks but those of the program's own process, which serve in its place.
    pub fn atomic<'a>(
        &'a self,
        file: &'a File,
        range: &Range<u64>,
        sharing: Sharing,
    ) -> io::Result<RangeLock<'a>> {
        let (mut lock, sharing) = (RangeLock::new(file, &self.atomic_mutex), self.usable(sharing));
        let range = range.start.min(GUARDS - 1)..range.end.min(GUARDS);
        retry(|has_waited_long| {
            let is_locked = lock.held.lock_around_own(sharing, range.clone(), has_waited_long)?;
            if !is_locked {
                lock.held.release();
            }
            Ok(is_locked)
        })?;
        Ok(lock)
    }
}

/// Whether the file system takes these locks at all.
pub fn are_supported(file: &File) -> bool {
    blocking(|| Descriptor.conflict(file, Exclusive, &guards(&(0..1))).is_ok())
}

/// Waits until no other process has a lock on these bytes.
pub fn await_other_processes(file: &File, range: &Range<u64>) -> io::Result<()> {
    retry(|_| Ok(Process.conflict(file, Exclusive, range)?.is_none_or(|other| other.process.is_none())))
}

fn guards(range: &Range<u64>) -> Range<u64> {
    GUARDS + range.start.min(GUARDS - 2)..GUARDS + range.end.min(GUARDS - 1)
}

/// Tries until an attempt gives `true`. Each is told whether the pauses have reached their longest.
fn retry(mut attempt: impl FnMut(bool) -> io::Result<bool> + Send) -> io::Result<()> {
    blocking(|| {
        let mut pause = FIRST_PAUSE;
        loop {
            match attempt(pause == LONGEST_PAUSE) {
                Ok(true) => return Ok(()),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => tutti_sys::real_sleep(pause),
            }
            pause = LONGEST_PAUSE.min(pause + pause / 4);
        }
    })
}

impl<'a> RangeLock<'a> {
    fn new(file: &'a File, mutex: &'a Mutex<()>) -> Self {
        let clock_hold = ClockHold::begin();
        let held = Held { file, ranges: Vec::new(), upgraded: Vec::new() };
        Self { held, error: None, _mutex: blocking(|| mutex.lock()), _clock_hold: clock_hold }
    }

    pub fn is_held(&self) -> bool {
        !self.held.ranges.is_empty()
    }

    /// Adds the bytes themselves to a guard, unless any lock is in the way. No atomic lock may be held.
    pub fn try_lock_bytes(&mut self, range: &Range<u64>) -> bool {
        blocking(|| self.held.try_lock(Exclusive, range)).unwrap_or(false)
    }
}

impl Held<'_> {
    fn try_lock(&mut self, sharing: Sharing, range: &Range<u64>) -> io::Result<bool> {
        let is_locked = Descriptor.try_lock(self.file, sharing, range)?;
        self.ranges.extend(is_locked.then(|| range.clone()));
        Ok(is_locked)
    }

    /// Locks what this process's own locks leave of a range. Returns `false` if another is in the way.
    fn lock_around_own(
        &mut self,
        sharing: Sharing,
        range: Range<u64>,
        has_waited_long: bool,
    ) -> io::Result<bool> {
        if range.is_empty() || self.try_lock(sharing, &range)? {
            return Ok(true);
        }
        let Some(other) = Descriptor.conflict(self.file, sharing, &range)? else { return Ok(false) };
        let covered = other.range.start.max(range.start)..other.range.end.min(range.end);
        if other.process == Some(process::id()) {
            if other.sharing == Shared {
                if !Process.try_lock(self.file, Exclusive, &covered)? {
                    return Ok(false);
                }
                self.upgraded.push(covered.clone());
            }
        } else if !(has_waited_long && other.is_of_own_descriptor(self.file)) {
            return Ok(false);
        }
        Ok(self.lock_around_own(sharing, range.start..covered.start, has_waited_long)?
            && self.lock_around_own(sharing, covered.end..range.end, has_waited_long)?)
    }

    /// If this fails the file system is gone, which the next access will report.
    fn release(&mut self) {
        self.ranges.drain(..).rev().for_each(|range| _ = Descriptor.unlock(self.file, &range));
        self.upgraded.drain(..).for_each(|range| _ = Process.try_lock(self.file, Shared, &range));
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        blocking(|| self.held.release());
    }
}
