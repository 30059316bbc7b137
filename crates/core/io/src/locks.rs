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

use std::fs::{self, File};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use std::{io, process};

use libc::{F_GETLK, F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_SETLK, F_UNLCK, F_WRLCK, c_int};
use parking_lot::{Mutex, MutexGuard};
use tutti_objects::{ClockHold, blocking};

const GUARDS: u64 = 1 << 62;

const FIRST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// What the kernel gives as the owner of a lock that belongs to a descriptor.
const NO_PROCESS: libc::pid_t = -1;

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Shared,
    Exclusive,
}

/// The locks of one descriptor. No range may be empty.
pub struct Locks {
    is_readable: bool,
    /// The kernel does not keep the threads that share a descriptor apart.
    guard_turn: Mutex<()>,
    atomic_turn: Mutex<()>,
}

/// Never wait for another rank's MPI call while holding one.
pub struct RangeLock<'a> {
    held: Held<'a>,
    /// Why the file system has refused it.
    pub refusal: Option<io::Error>,
    _turn: MutexGuard<'a, ()>,
    _clock_hold: Option<ClockHold>,
}

/// What the kernel holds for a [`RangeLock`]. It changes while the library's lock is released.
struct Held<'a> {
    file: &'a File,
    /// Nothing, if the kernel holds no lock.
    range: Option<Range<u64>>,
    /// The bytes that a guard has locked besides.
    bytes: Option<Range<u64>>,
    /// Parts of the program's read locks that are write locks for now.
    upgraded: Vec<Range<u64>>,
}

impl Locks {
    pub fn new(is_readable: bool) -> Self {
        Self { is_readable, guard_turn: Mutex::new(()), atomic_turn: Mutex::new(()) }
    }

    /// A shared lock needs a descriptor that can read.
    fn kind(&self, sharing: Sharing) -> c_int {
        if sharing == Sharing::Shared && self.is_readable { F_RDLCK } else { F_WRLCK }
    }

    /// Waits for other guards. The result [is not held](RangeLock::is_held) if a program's lock is in the way, or
    /// the file system refuses.
    pub fn guard<'a>(&'a self, file: &'a File, range: &Range<u64>, sharing: Sharing) -> RangeLock<'a> {
        let (mut lock, kind, range) =
            (RangeLock::new(file, &self.guard_turn), self.kind(sharing), guards(range));
        let is_held = poll(|_| {
            if try_set(file, F_OFD_SETLK, kind, &range)? {
                return Ok(Some(true));
            }
            Ok(conflict(file, F_OFD_GETLK, kind, &range)?.filter(|it| it.range.start < GUARDS).map(|_| false))
        });
        lock.held.range =
            is_held.map_err(|error| lock.refusal = Some(error)).unwrap_or(false).then_some(range);
        lock
    }

    /// Waits for all locks but those of the program's own process, which serve in its place.
    pub fn atomic<'a>(
        &'a self,
        file: &'a File,
        range: &Range<u64>,
        sharing: Sharing,
    ) -> io::Result<RangeLock<'a>> {
        let (mut lock, kind) = (RangeLock::new(file, &self.atomic_turn), self.kind(sharing));
        let range = range.start.min(GUARDS - 1)..range.end.min(GUARDS);
        poll(|has_waited_long| {
            lock.held.range = Some(range.clone());
            let is_claimed = lock.held.claim(kind, range.clone(), has_waited_long)?;
            if !is_claimed {
                lock.held.release();
            }
            Ok(is_claimed.then_some(()))
        })?;
        Ok(lock)
    }
}

/// Whether the file system takes these locks at all.
pub fn are_supported(file: &File) -> bool {
    blocking(|| conflict(file, F_OFD_GETLK, F_WRLCK, &guards(&(0..1))).is_ok())
}

/// Waits until no other process has a lock on these bytes.
pub fn await_other_processes(file: &File, range: &Range<u64>) -> io::Result<()> {
    poll(|_| {
        Ok(conflict(file, F_GETLK, F_WRLCK, range)?.is_none_or(|it| it.owner == NO_PROCESS).then_some(()))
    })
}

fn guards(range: &Range<u64>) -> Range<u64> {
    GUARDS + range.start.min(GUARDS - 2)..GUARDS + range.end.min(GUARDS - 1)
}

/// Tries until there is a value. Each try is told whether the pauses have reached their longest.
fn poll<T>(mut attempt: impl FnMut(bool) -> io::Result<Option<T>> + Send) -> io::Result<T> {
    blocking(|| {
        let mut pause = FIRST_PAUSE;
        loop {
            match attempt(pause == LONGEST_PAUSE) {
                Ok(Some(value)) => return Ok(value),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                // In a simulation, the C library's sleep would take virtual time.
                _ => _ = rustix::thread::nanosleep(&pause.try_into().expect("it is short")),
            }
            pause = LONGEST_PAUSE.min(pause + pause / 4);
        }
    })
}

impl<'a> RangeLock<'a> {
    fn new(file: &'a File, turn: &'a Mutex<()>) -> Self {
        let clock_hold = ClockHold::begin();
        let held = Held { file, range: None, bytes: None, upgraded: Vec::new() };
        Self { held, refusal: None, _turn: blocking(|| turn.lock()), _clock_hold: clock_hold }
    }

    pub fn is_held(&self) -> bool {
        self.held.range.is_some()
    }

    /// Adds the bytes themselves to a guard, unless any lock is in the way. No atomic lock may be held.
    pub fn try_lock_bytes(&mut self, range: &Range<u64>) -> bool {
        let is_locked = blocking(|| try_set(self.held.file, F_OFD_SETLK, F_WRLCK, range)).unwrap_or(false);
        self.held.bytes = is_locked.then(|| range.clone());
        is_locked
    }
}

impl Held<'_> {
    /// Locks what this process's own locks leave of a range. Returns `false` if another is in the way.
    fn claim(&mut self, kind: c_int, range: Range<u64>, has_waited_long: bool) -> io::Result<bool> {
        if range.is_empty() || try_set(self.file, F_OFD_SETLK, kind, &range)? {
            return Ok(true);
        }
        let Some(other) = conflict(self.file, F_OFD_GETLK, kind, &range)? else { return Ok(false) };
        let covered = other.range.start.max(range.start)..other.range.end.min(range.end);
        if other.owner == process::id() as libc::pid_t {
            if other.kind == F_RDLCK {
                if !try_set(self.file, F_SETLK, F_WRLCK, &covered)? {
                    return Ok(false);
                }
                self.upgraded.push(covered.clone());
            }
        } else if !(has_waited_long && is_of_own_descriptor(self.file, &other)) {
            return Ok(false);
        }
        Ok(self.claim(kind, range.start..covered.start, has_waited_long)?
            && self.claim(kind, covered.end..range.end, has_waited_long)?)
    }

    /// If this fails the file system is gone, which the next access will report.
    fn release(&mut self) {
        for range in [self.bytes.take(), self.range.take()].into_iter().flatten() {
            _ = control(self.file, F_OFD_SETLK, F_UNLCK, &range);
        }
        for range in self.upgraded.drain(..) {
            _ = control(self.file, F_SETLK, F_RDLCK, &range);
        }
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        blocking(|| self.held.release());
    }
}

/// A lock that is in the way.
struct Conflict {
    kind: c_int,
    /// It ends at `u64::MAX` if it reaches to the end of the file.
    range: Range<u64>,
    owner: libc::pid_t,
}

/// Whether one of this process's descriptors has the lock. The kernel lists each in a line such as
/// `lock: 1: OFDLCK ADVISORY WRITE -1 fe:00:INODE FIRST LAST`.
fn is_of_own_descriptor(file: &File, lock: &Conflict) -> bool {
    let (Ok(facts), Ok(descriptors)) = (file.metadata(), fs::read_dir("/proc/self/fdinfo")) else {
        return false;
    };
    let last = if lock.range.end == u64::MAX { "EOF".into() } else { (lock.range.end - 1).to_string() };
    let ending = format!(":{} {} {last}", facts.ino(), lock.range.start);
    let mut texts = descriptors.flatten().flat_map(|entry| fs::read_to_string(entry.path()));
    texts.any(|text| text.lines().any(|line| line.contains("OFDLCK") && line.ends_with(&ending)))
}

fn conflict(file: &File, command: c_int, kind: c_int, range: &Range<u64>) -> io::Result<Option<Conflict>> {
    let libc::flock { l_type, l_start, l_len, l_pid, .. } = control(file, command, kind, range)?;
    let range = l_start as u64..if l_len == 0 { u64::MAX } else { l_start as u64 + l_len as u64 };
    Ok(Some(Conflict { kind: l_type.into(), range, owner: l_pid }).filter(|it| it.kind != F_UNLCK))
}

/// Returns `false` if another lock is in the way.
fn try_set(file: &File, command: c_int, kind: c_int, range: &Range<u64>) -> io::Result<bool> {
    match control(file, command, kind, range) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
        result => result.map(|_| true),
    }
}

fn control(file: &File, command: c_int, kind: c_int, range: &Range<u64>) -> io::Result<libc::flock> {
    let mut lock = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: range.start as _,
        l_len: (range.end - range.start) as _,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and these commands take a `flock`.
    let returned = unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) };
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(lock) }
}
