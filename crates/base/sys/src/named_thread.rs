//! Threads that are known by their names: to a signal handler, or to another process.

use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::{fs, mem, process, ptr};

pub use rustix::thread::set_name;

use crate::process::Pid;
use crate::thread::without_signals;

/// Whether this thread has this name. A signal handler may ask, as it could not of a thread-local variable.
pub fn has_name(name: &CStr) -> bool {
    let mut own = [0u8; 16];
    // SAFETY: a thread's name has at most this many bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, own.as_mut_ptr()) };
    own.starts_with(name.to_bytes_with_nul())
}

/// A thread with every signal blocked. One of `std`'s would call `malloc`, which would set 64 MiB of addresses aside.
pub struct Pthread {
    thread: usize,
    /// A fork does not have the thread.
    process: u32,
}

impl Pthread {
    /// Starts one, unless the system has none left. It has its name on return.
    pub fn spawn(name: &CStr, stack_bytes: usize, work: fn()) -> Option<Self> {
        extern "C" fn run(work: *mut c_void) -> *mut c_void {
            // SAFETY: the argument is `spawn`'s `work`.
            unsafe { mem::transmute::<*mut c_void, fn()>(work)() };
            ptr::null_mut()
        }
        // SAFETY: the attributes are initialized before their use, and the name is a C string.
        without_signals(|| unsafe {
            let (mut thread, mut small) = (mem::zeroed(), mem::zeroed());
            libc::pthread_attr_init(&mut small);
            libc::pthread_attr_setstacksize(&mut small, stack_bytes);
            // The program's thread-local variables come out of the stack, and may need the default size.
            let has_started = [&raw const small, ptr::null()]
                .into_iter()
                .any(|attributes| libc::pthread_create(&mut thread, attributes, run, work as *mut _) == 0);
            libc::pthread_attr_destroy(&mut small);
            has_started.then(|| {
                libc::pthread_setname_np(thread, name.as_ptr());
                Self { thread: thread as usize, process: process::id() }
            })
        })
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: i32) {
        if self.process == process::id() {
            // SAFETY: this process has the thread, and has not joined it.
            unsafe { libc::pthread_kill(self.thread as libc::pthread_t, signal) };
        }
    }

    /// Waits for its end.
    pub fn join(self) {
        if self.process == process::id() {
            // SAFETY: this process has the thread, and has not joined it.
            unsafe { libc::pthread_join(self.thread as libc::pthread_t, ptr::null_mut()) };
        }
    }
}

/// A thread of another process.
pub struct ForeignThread(PathBuf);

impl ForeignThread {
    /// Sends a signal that only the thread with this name can take, if the process has one.
    pub fn signal(pid: Pid, name: &CStr, signal: i32) -> Option<Self> {
        let mut threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        let is_it = |comm: Vec<u8>| comm.trim_ascii_end() == name.to_bytes();
        let thread = threads.find(|it| fs::read(it.path().join("comm")).is_ok_and(is_it))?;
        let id: libc::pid_t = thread.file_name().to_str()?.parse().ok()?;
        // SAFETY: tgkill takes only integers.
        unsafe { libc::syscall(libc::SYS_tgkill, pid.as_raw_pid(), id, signal) };
        Some(Self(thread.path()))
    }

    /// Whether it has ended.
    pub fn has_ended(&self) -> bool {
        !self.0.exists()
    }
}
