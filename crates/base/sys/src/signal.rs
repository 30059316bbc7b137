//! Sending signals, blocking them, and reading them from a descriptor.

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;
use std::{io, mem, ptr};

pub use libc::{
    SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGPWR, SIGQUIT, SIGSTKFLT, SIGSTOP, SIGSYS,
    SIGTERM, SIGTSTP, SIGURG, SIGUSR1, SIGUSR2,
};

use crate::process::Pid;
use crate::thread::without_signals;

/// The shell's exit status for a death by this signal.
pub fn exit_status(signal: i32) -> u8 {
    128 | signal as u8
}

/// Such as `signal 11 (Segmentation fault)`.
pub fn describe(signal: i32) -> String {
    // SAFETY: strsignal returns a C string for any number, valid until this thread's next call.
    let text = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    format!("signal {signal} ({})", text.to_string_lossy())
}

/// Sends any signal to one process.
pub fn send(pid: Pid, signal: i32) {
    // SAFETY: kill has no preconditions, and a `Pid` is positive, so it names one process.
    unsafe { libc::kill(pid.as_raw_pid(), signal) };
}

/// Stops this thread in its debugger.
pub fn trap() {
    unblock(&[libc::SIGTRAP]);
    // SAFETY: raise has no preconditions.
    unsafe { libc::raise(libc::SIGTRAP) };
}

/// What this process does on a signal.
pub(crate) fn action(signal: i32) -> libc::sigaction {
    // SAFETY: nothing changes.
    unsafe { replace_action(signal, None) }
}

/// Gives the action of a signal, and replaces it if there is a `new` one.
///
/// # Safety
/// The new action's handler must be fit to run on that signal.
pub(crate) unsafe fn replace_action(signal: i32, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and the caller vouches for the new one.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

/// Whether this process ignores a signal.
pub fn is_ignored(signal: i32) -> bool {
    action(signal).sa_sigaction == libc::SIG_IGN
}

/// Removes every handler, and stops ignoring the `needed` signals.
pub fn reset_actions(needed: &[i32]) {
    let has_handler = |signal| ![libc::SIG_DFL, libc::SIG_IGN].contains(&action(signal).sa_sigaction);
    for signal in (1..=libc::SIGRTMAX()).filter(|signal| needed.contains(signal) || has_handler(*signal)) {
        // SAFETY: the default action runs no code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Runs `work`, and removes the handlers that it installs. Threads that it starts have every signal blocked.
pub fn keeping_actions<T>(work: impl FnOnce() -> T) -> T {
    without_signals(|| {
        let before: Vec<_> = (1..32).map(|signal| (signal, action(signal))).collect();
        let result = work();
        for (signal, old) in before.iter().filter(|it| action(it.0).sa_sigaction != it.1.sa_sigaction) {
            // SAFETY: the signal had this action a moment ago.
            unsafe { replace_action(*signal, Some(old)) };
        }
        result
    })
}

fn set_of(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: zeros are the empty set, and sigaddset checks the number.
    unsafe {
        let mut set = mem::zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

fn change_mask(how: i32, signals: &[i32]) {
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(how, &set_of(signals), ptr::null_mut()) };
}

/// Keeps these signals from this thread.
pub(crate) fn block(signals: &[i32]) {
    change_mask(libc::SIG_BLOCK, signals);
}

/// Lets these signals reach this thread.
pub fn unblock(signals: &[i32]) {
    change_mask(libc::SIG_UNBLOCK, signals);
}

/// Lets every signal reach this thread.
pub fn unblock_all() {
    change_mask(libc::SIG_SETMASK, &[]);
}

/// Sleeps until one of some signals that this thread has blocked is pending, and takes it.
pub fn take(signals: &[i32], limit: Option<Duration>) -> Option<i32> {
    let limit = limit.map(|it| libc::timespec { tv_sec: it.as_secs() as _, tv_nsec: it.subsec_nanos() as _ });
    let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the pointers are null or to live values.
    Some(unsafe { libc::sigtimedwait(&set_of(signals), ptr::null_mut(), limit) }).filter(|&signal| signal > 0)
}

/// A descriptor that is readable while one of some signals is pending. It needs no handler.
pub struct SignalFd(OwnedFd);

/// A signal that a [`SignalFd`] has taken.
pub struct Received {
    /// Which signal it is.
    pub number: i32,
    /// Whether it came from a key such as Ctrl-C.
    pub typed: bool,
}

impl SignalFd {
    /// Blocks these signals in this thread, so that they stay pending.
    pub fn new(signals: &[i32]) -> io::Result<Self> {
        change_mask(libc::SIG_BLOCK, signals);
        // SAFETY: the set is valid.
        match unsafe { libc::signalfd(-1, &set_of(signals), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new.
            fd => Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) })),
        }
    }

    /// Takes a pending signal, without waiting.
    pub fn take(&self) -> Option<Received> {
        // SAFETY: zeros are a valid record, and the read stays within it.
        let (length, record) = unsafe {
            let mut record: libc::signalfd_siginfo = mem::zeroed();
            (libc::read(self.0.as_raw_fd(), (&raw mut record).cast(), size_of_val(&record)), record)
        };
        let number = record.ssi_signo as i32;
        let typed = record.ssi_code == libc::SI_KERNEL && [SIGINT, SIGQUIT, SIGTSTP].contains(&number);
        (length > 0).then_some(Received { number, typed })
    }
}

impl AsFd for SignalFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
