//! Starting a program.
//!
//! `std::process::Command` would need a full fork for these settings, which copies the page tables of a large parent
//! for each child, and it takes the environment's lock.

use std::convert::Infallible;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::{io, ptr};

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{self, Pid, Signal};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::{kill_children, open_descriptors};
use crate::limits::{self, Resource};
use crate::signal;
use crate::thread::without_signals;

const STACK_BYTES: usize = 64 << 10;

/// A number above every descriptor that a new process is to inherit.
///
/// Without it, each child gets a copy of all the descriptors that we hold for earlier ones, only to close them again. So
/// starting many would take time in the square of their number.
#[derive(Clone, Copy)]
pub struct FdBound(RawFd);

impl FdBound {
    /// Leaves room for the descriptors that one process is started with. `None` if the kernel cannot make use of it.
    pub fn above_all_open() -> Option<Self> {
        close_from(RawFd::MAX, 0).ok()?;
        Some(Self(open_descriptors()?.into_iter().max()? + 16))
    }

    /// Moves a descriptor above it, if there is room.
    pub fn move_above(self, descriptor: OwnedFd) -> OwnedFd {
        fcntl_dupfd_cloexec(&descriptor, self.0).unwrap_or(descriptor)
    }
}

fn close_from(first: RawFd, flags: c_uint) -> io::Result<()> {
    // SAFETY: one caller names no open descriptor, and the other has a table of its own made first.
    let result = unsafe { libc::syscall(libc::SYS_close_range, first, c_uint::MAX, flags) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// How a process starts. It has no signal blocked, and the kernel kills it when the thread that started it ends.
#[derive(Default)]
pub struct Exec<'a> {
    /// The program.
    pub file: &'a CStr,
    /// Its name and arguments.
    pub argv: &'a [CString],
    /// Its variables, as lists of `NAME=value` to be joined.
    pub env: &'a [&'a [CString]],
    /// Its working directory, if not ours.
    pub directory: Option<&'a CStr>,
    /// Each descriptor and its number in the process. None of the former is among the latter.
    pub descriptors: &'a [(BorrowedFd<'a>, RawFd)],
    /// From where on it gets no copies of our descriptors.
    pub fd_bound: Option<FdBound>,
    /// Its affinity, if not ours.
    pub cpus: Option<&'a [usize]>,
    /// Its process group, if not ours.
    pub group: Option<Pid>,
    /// Its soft limit on descriptors, if not ours.
    pub file_limit: Option<u64>,
}

/// What the child shares with its suspended parent.
struct Shared<'a> {
    exec: &'a Exec<'a>,
    argv: Vec<*const c_char>,
    env: Vec<*const c_char>,
    cpus: Option<CpuSet>,
    parent: Pid,
    failure: Option<io::Error>,
}

fn null_terminated<'a>(strings: impl IntoIterator<Item = &'a CString>) -> Vec<*const c_char> {
    strings.into_iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

impl Exec<'_> {
    /// Returns once the program is loaded.
    pub fn start(&self) -> io::Result<Pid> {
        extern "C" fn child(shared: *mut c_void) -> c_int {
            // SAFETY: `start` passes its `Shared`, and is suspended until this process execs or exits.
            let shared = unsafe { &mut *shared.cast::<Shared>() };
            shared.failure = shared.exec().err();
            127
        }
        let cpus = self.cpus.map(|cpus| {
            let mut set = CpuSet::new();
            cpus.iter().for_each(|&cpu| set.set(cpu));
            set
        });
        let (argv, env) = (null_terminated(self.argv), null_terminated(self.env.iter().copied().flatten()));
        let mut shared = Shared { exec: self, argv, env, cpus, parent: process::getpid(), failure: None };
        let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let files = if self.fd_bound.is_some() { libc::CLONE_FILES } else { 0 };
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | files | libc::SIGCHLD;
        let pid = without_signals(|| {
            // SAFETY: the child has a stack of its own, and only makes system calls while this thread waits. No handler
            // runs in the memory that it shares, since it removes them all before it takes signals.
            let pid = unsafe { libc::clone(child, top.cast(), flags, (&raw mut shared).cast()) };
            Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
        })?;
        shared.failure.map_or(Ok(pid), Err).inspect_err(|_| _ = kill_children([pid]))
    }
}

impl Shared<'_> {
    fn exec(&self) -> io::Result<Infallible> {
        let exec = self.exec;
        if let Some(FdBound(bound)) = exec.fd_bound {
            let needed = exec.descriptors.iter().map(|(descriptor, _)| descriptor.as_raw_fd() + 1);
            close_from(needed.fold(bound, RawFd::max), libc::CLOSE_RANGE_UNSHARE)?;
        }
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if process::getppid() != Some(self.parent) {
            return Err(Errno::SRCH.into());
        }
        exec.group.map(|group| process::setpgid(None, Some(group))).transpose()?;
        for (descriptor, number) in exec.descriptors {
            // SAFETY: this only changes the child's own table of descriptors.
            if unsafe { libc::dup2(descriptor.as_raw_fd(), *number) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        self.cpus.as_ref().map(|cpus| sched_setaffinity(None, cpus)).transpose()?;
        exec.file_limit.map(|limit| limits::set_soft(Resource::Nofile, limit)).transpose()?;
        exec.directory.map(process::chdir).transpose()?;
        signal::reset_actions(&[]);
        signal::unblock_all();
        // SAFETY: both arrays end in null, and their strings are borrowed by `exec`.
        unsafe { libc::execve(exec.file.as_ptr(), self.argv.as_ptr(), self.env.as_ptr()) };
        Err(io::Error::last_os_error())
    }
}
