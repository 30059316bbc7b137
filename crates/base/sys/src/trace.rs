//! Stopping another process's main thread for a moment, to read its registers and memory.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::process::Pid;

/// DWARF's number for the stack pointer,
pub const STACK_POINTER: usize = if cfg!(target_arch = "x86_64") { 7 } else { 31 };
/// and for the frame pointer.
pub const FRAME_POINTER: usize = if cfg!(target_arch = "x86_64") { 6 } else { 29 };

/// A thread in the kernel, as on a file server that does not answer, may never stop.
const STOP_TIMEOUT: Duration = Duration::from_millis(200);

/// Those that unwinding needs.
#[derive(Clone, Default)]
pub struct Registers {
    /// By DWARF's numbers.
    pub general: [u64; 32],
    /// The address of the next instruction.
    pub instruction: u64,
}

/// A process whose main thread is stopped.
pub struct Tracee {
    /// That thread's.
    pub registers: Registers,
    memory: File,
    mappings: Vec<Mapping>,
}

struct Mapping {
    span: Range<u64>,
    offset: u64,
    path: PathBuf,
}

impl Mapping {
    /// Reads a line of `/proc/PID/maps` that names a file.
    fn parse(line: &str) -> Option<Self> {
        let number = |hex| u64::from_str_radix(hex, 16).ok();
        let mut fields = line.split(' ');
        let ((start, end), offset) = (fields.next()?.split_once('-')?, number(fields.nth(1)?)?);
        Some(Self { span: number(start)?..number(end)?, offset, path: line[line.find('/')?..].into() })
    }
}

impl Tracee {
    /// Eight bytes of its memory.
    pub fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| u64::from_ne_bytes(bytes))
    }

    /// The file that is mapped at an address, and the address of that file's first byte.
    pub fn file_at(&self, address: u64) -> Option<(&Path, u64)> {
        let index = self.mappings.iter().position(|it| it.span.contains(&address))?;
        let path = &self.mappings[index].path;
        let first = self.mappings[..=index].iter().rfind(|it| it.offset == 0 && it.path == *path)?;
        Some((path, first.span.start))
    }
}

/// Runs `work` while the main thread of a process is stopped, unless the system forbids that or a debugger is attached.
pub fn with_stopped<R: Send>(pid: Pid, work: impl FnOnce(&Tracee) -> R + Send) -> Option<R> {
    let trace = || {
        let signal = stop(pid)?;
        let result = open(pid).map(|tracee| work(&tracee));
        request(libc::PTRACE_DETACH as _, pid, 0, signal);
        result
    };
    // The end of its tracer also releases a thread that has not stopped in time.
    thread::scope(|scope| thread::Builder::new().spawn_scoped(scope, trace).ok()?.join().ok()?)
}

/// Makes a request that changes none of this process's memory, unless `data` points to it.
fn request(kind: libc::c_long, pid: Pid, address: usize, data: usize) -> bool {
    // SAFETY: the one caller that passes a pointer has room behind it.
    unsafe { libc::syscall(libc::SYS_ptrace, kind, libc::c_long::from(pid.as_raw_pid()), address, data) == 0 }
}

/// Gives the signal that the thread was about to take, or 0.
fn stop(pid: Pid) -> Option<usize> {
    let is_asked =
        [libc::PTRACE_SEIZE, libc::PTRACE_INTERRUPT].iter().all(|&kind| request(kind as _, pid, 0, 0));
    let deadline = Instant::now() + STOP_TIMEOUT;
    while is_asked && Instant::now() < deadline {
        // SAFETY: zeros are a valid record. An exit is not asked for, and so is left to the process's parent.
        let status = unsafe {
            let (mut info, flags) = (mem::zeroed(), libc::WSTOPPED | libc::WNOHANG | libc::__WALL);
            libc::waitid(libc::P_PID, pid.as_raw_pid() as _, &mut info, flags);
            (info.si_pid() != 0).then(|| info.si_status())
        };
        match status {
            Some(status) => return Some(if status >> 8 == 0 { status as usize } else { 0 }),
            None => thread::sleep(Duration::from_micros(100)),
        }
    }
    None
}

/// The kernel resumes most calls after a stop, but has these fail with `EINTR`. They get the result by which they too start
/// again unless a handler runs, though with their whole time limit.
#[cfg(target_arch = "x86_64")]
fn restart_interrupted_call(pid: Pid, words: &[u64]) {
    use libc::*;
    const ERESTARTNOHAND: isize = 514;
    const WAITS: [c_long; 7] = [
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_epoll_pwait2,
        SYS_rt_sigtimedwait,
        SYS_semop,
        SYS_semtimedop,
        SYS_io_getevents,
    ];
    // On a socket with a time limit.
    const INPUT: [c_long; 6] = [SYS_accept, SYS_accept4, SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg];
    const OUTPUT: [c_long; 4] = [SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg];
    let [result, call] = [RAX, ORIG_RAX].map(|register| words[register as usize] as c_long);
    if result == -c_long::from(EINTR) && WAITS.iter().chain(&INPUT).chain(&OUTPUT).any(|&it| it == call) {
        request(PTRACE_POKEUSER as _, pid, RAX as usize * size_of::<u64>(), -ERESTARTNOHAND as usize);
    }
}

fn open(pid: Pid) -> Option<Tracee> {
    let mut words = [0u64; 64];
    let mut room = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(&words) };
    let address = (&raw mut room).expose_provenance();
    request(libc::PTRACE_GETREGSET as _, pid, libc::NT_PRSTATUS as usize, address).then_some(())?;
    #[cfg(target_arch = "x86_64")]
    restart_interrupted_call(pid, &words);
    let mut registers = Registers::default();
    if cfg!(target_arch = "x86_64") {
        // Where the kernel's `user_regs_struct` has rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp and r8 to r15.
        const PLACES: [usize; 16] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0];
        registers.general[..16].copy_from_slice(&PLACES.map(|place| words[place]));
        registers.instruction = words[16];
    } else {
        cfg!(target_arch = "aarch64").then_some(())?;
        registers.general.copy_from_slice(&words[..32]);
        registers.instruction = words[32];
    }
    let maps = fs::read(format!("/proc/{pid}/maps")).ok()?;
    let mappings = String::from_utf8_lossy(&maps).lines().filter_map(Mapping::parse).collect();
    Some(Tracee { registers, memory: File::open(format!("/proc/{pid}/mem")).ok()?, mappings })
}
