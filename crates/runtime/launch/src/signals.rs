//! Signals as a descriptor to read, with no handler anywhere.

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem, ptr};

use libc::{SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};

/// The signals that ask a job to end.
pub(crate) const ENDING: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Asks what the ranks are doing. Its default is to be ignored, so it is harmless to a whole process group.
pub(crate) const PICTURE: i32 = libc::SIGURG;

/// The signals that go on to the ranks. Under `nohup`, SIGHUP stays ignored.
pub(crate) fn passed_on() -> Vec<i32> {
    let all = ENDING.into_iter().chain([SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT]);
    all.filter(|&signal| signal != SIGHUP || !is_ignored(signal)).collect()
}

/// The shell's exit status for a death by this signal.
pub(crate) fn exit_status(signal: i32) -> u8 {
    128 | signal as u8
}

/// Such as `signal 11 (Segmentation fault)`.
pub(crate) fn describe(signal: i32) -> String {
    // SAFETY: strsignal returns a C string for any number, valid until this thread's next call.
    let text = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    format!("signal {signal} ({})", text.to_string_lossy())
}

/// Removes the owner's handlers, and stops ignoring the signals that a job depends on.
pub(crate) fn reset_actions() {
    for signal in 1..=libc::SIGRTMAX() {
        if !is_ignored(signal) || [SIGCHLD, SIGPIPE, SIGINT, SIGQUIT, SIGTERM].contains(&signal) {
            // SAFETY: the default action runs no code of ours.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid sigaction, and with a null new action the call only writes the old one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    // SAFETY: zeros are the empty set, and sigaddset checks the number.
    unsafe {
        let mut set = mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

fn change_mask(how: i32, set: &libc::sigset_t) -> libc::sigset_t {
    let mut before = set_of([]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

pub(crate) fn unblock_all() {
    change_mask(libc::SIG_SETMASK, &set_of([]));
}

/// A descriptor that is readable while one of some signals is pending.
pub(crate) struct Signals(OwnedFd);

pub(crate) struct Received {
    pub number: i32,
    /// It came from a key such as Ctrl-C.
    pub typed: bool,
}

impl Signals {
    pub fn catch(signals: &[i32]) -> io::Result<Self> {
        let set = set_of(signals.iter().copied());
        change_mask(libc::SIG_BLOCK, &set);
        // SAFETY: the set is valid.
        match unsafe { libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new.
            fd => Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) })),
        }
    }

    pub fn next(&self) -> Option<Received> {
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

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Sends any signal; rustix has no safe form for one that is only known by number.
pub(crate) fn send(pid: rustix::process::Pid, signal: i32) {
    // SAFETY: kill has no preconditions, and a `Pid` is positive, so it names one process.
    unsafe { libc::kill(pid.as_raw_pid(), signal) };
}

/// Sends a signal that only one thread of a process can take.
pub(crate) fn send_to_thread(pid: rustix::process::Pid, thread: libc::pid_t, signal: i32) {
    // SAFETY: tgkill takes only integers.
    unsafe { libc::syscall(libc::SYS_tgkill, pid.as_raw_pid(), thread, signal) };
}
