//! Processes: starting them, asking about them, and ending them.

mod children;
mod environment;
mod exec;
mod marker;
mod status;
mod timers;

use std::ffi::{CStr, OsString, c_int};
use std::fmt::Display;
use std::os::fd::{IntoRawFd, OwnedFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fs, io};

pub use children::{
    Exit, become_subreaper, children, children_of, kill_children, kill_descendants, reap, wait_for,
};
pub use environment::{add_variable, replace_variables};
pub use exec::{Exec, FdBound};
pub use marker::Marker;
pub use rustix::process::{Pid, getpid, getppid, setsid};
use rustix::process::{
    PidfdFlags, PidfdGetfdFlags, Signal, parent_process_death_signal, pidfd_getfd, pidfd_open, setpgid,
};
pub use status::{Status, ancestors, ancestry, first_variables};
pub use timers::has_timer;

use crate::thread::without_signals;

/// Runs `work` in a child process named `name`, with every signal blocked. The child then exits, with 1 after a panic.
///
/// # Safety
/// The child has only this thread, so `work` must take no lock that another could hold, except the C library's.
pub unsafe fn fork(name: &CStr, work: impl FnOnce()) -> io::Result<Pid> {
    without_signals(|| {
        // SAFETY: the caller vouches for `work`, the child never returns, and fork resets the C library's locks.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            _ = rustix::thread::set_name(name);
            exit_at_once(catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
    })
}

/// Ends this process without running its exit handlers or flushing its streams.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: _exit has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// Has `exit` call `handler`, before the handlers that were registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function, and the C library calls it before this code is unloaded.
    unsafe { libc::atexit(handler) };
}

/// Closes every descriptor but `keep` and the standard three.
///
/// # Safety
/// Whatever owns the others must never use or close them again, as in a child of [`fork`].
pub unsafe fn close_all_but(keep: &[RawFd]) {
    for fd in open_descriptors().into_iter().flatten().filter(|fd| *fd > 2 && !keep.contains(fd)) {
        // SAFETY: the caller vouches for it.
        unsafe { libc::close(fd) };
    }
}

/// Those of this process, and the one with which they were listed.
fn open_descriptors() -> Option<Vec<RawFd>> {
    let number = |entry: io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse().ok();
    fs::read_dir("/proc/self/fd").ok()?.map(number).collect()
}

/// The numbers of a process's descriptors that lead to `target`, as `/proc` names it.
fn descriptors_to(target: &str, process: impl Display) -> impl Iterator<Item = OsString> {
    let all = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    all.filter(move |fd| fs::read_link(fd.path()).is_ok_and(|file| file.as_os_str() == target))
        .map(|fd| fd.file_name())
}

/// A descriptor that becomes readable when a process ends. Old kernels have none.
pub fn pidfd(pid: Pid) -> Option<OwnedFd> {
    pidfd_open(pid, PidfdFlags::empty()).ok()
}

/// A copy of another process's descriptor. It takes the right to trace that process.
pub fn copy_descriptor(pid: Pid, fd: RawFd) -> io::Result<OwnedFd> {
    let _guard = crate::StdioGuard::hold();
    Ok(pidfd_getfd(pidfd_open(pid, PidfdFlags::empty())?, fd, PidfdGetfdFlags::empty())?)
}

/// Has the programs that this thread starts laid out alike in memory, where the kernel allows it.
pub fn disable_address_randomization() {
    // SAFETY: the first call only asks, and the second changes nothing but what later programs get.
    unsafe { libc::personality((libc::personality(0xffff_ffff) | libc::ADDR_NO_RANDOMIZE) as _) };
}

/// Whether there is a process with this id that we may signal.
pub fn exists(pid: u32) -> bool {
    Pid::from_raw((pid as i32).max(0)).is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
}

/// Whether a process has a thread that has not ended.
pub fn is_running(pid: Pid) -> bool {
    let status = Status::of(pid);
    status
        .field("State:")
        .is_some_and(|state| !state.starts_with('Z') || status.field("Threads:") != Some("1"))
}

/// Whether a process is in the same session as this one.
pub fn shares_session(pid: Pid) -> bool {
    // SAFETY: getsid takes any id. Unlike rustix's, it may answer 0, for a session of another pid namespace.
    unsafe { libc::getsid(pid.as_raw_pid()) == libc::getsid(0) }
}

/// Moves this process to a group of its own, and returns the one it has left. A group from another pid namespace has
/// no id here, so the process stays in that.
pub fn leave_group() -> Option<Pid> {
    // SAFETY: getpgrp has no preconditions.
    Pid::from_raw(unsafe { libc::getpgrp() }).filter(|_| setpgid(None, None).is_ok())
}

/// Whether the kernel kills this process when its parent ends, as it does one that [`Exec`] has started.
pub fn dies_with_parent() -> bool {
    parent_process_death_signal() == Ok(Some(Signal::KILL))
}

/// Has the kernel kill this process when the other end of a pipe is closed or written to.
pub fn die_with_writer(pipe: io::PipeReader) {
    /// Linux's value, which the `libc` crate lacks.
    const F_SETSIG: c_int = 10;
    let fd = pipe.into_raw_fd();
    // SAFETY: these commands take integers, and the descriptor is ours for good.
    unsafe {
        libc::fcntl(fd, libc::F_SETOWN, libc::getpid());
        libc::fcntl(fd, F_SETSIG, libc::SIGKILL);
        libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC);
    }
}

/// Whether a debugger is attached to this process.
pub fn is_traced() -> bool {
    Status::own().field("TracerPid:").is_some_and(|tracer| tracer != "0")
}
