//! The processor's watchpoints, which the kernel lends through `perf_event_open`.
//!
//! A hit raises no signal and changes nothing in the process. The kernel only notes the instruction, and ignores its own
//! accesses and those of other threads.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use crate::memory::{Mapping, page_size};

/// How many a thread can have. Other processors than x86-64 also report accesses that only come near the byte.
pub const COUNT: usize = if cfg!(target_arch = "x86_64") { 4 } else { 0 };

/// After this many hits a watchpoint turns itself off, since each costs some microseconds.
const MAX_HITS: usize = 4;

// From `linux/perf_event.h`.
const TYPE_BREAKPOINT: u32 = 5;
const SAMPLE_IP: u64 = 1;
const SAMPLE_STACK_USER: u64 = 1 << 13;
const DISABLED: u64 = 1;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
const FD_CLOEXEC: libc::c_ulong = 8;
const IOC_REFRESH: u32 = 0x2402;
const RECORD_SAMPLE: u32 = 9;
const DATA_HEAD_OFFSET: usize = 1024;

/// `perf_event_attr`, in its fourth version.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_events: u32,
    bp_type: u32,
    bp_addr: u64,
    bp_len: u64,
    branch_sample_type: u64,
    sample_regs_user: u64,
    sample_stack_user: u32,
    clockid: i32,
}

/// A record of a hit, with the fields that [`Watchpoint::new`] asks for.
#[repr(C)]
struct Sample {
    kind: u32,
    misc: u16,
    size: u16,
    next_instruction: u64,
    stack_size: u64,
    top_of_stack: u64,
    copied_size: u64,
}

/// What sets a watchpoint off. The processor has none for loads alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Trigger {
    Store = 2,
    LoadOrStore = 3,
}

/// An instruction that has touched the byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    /// An address within it.
    pub instruction: usize,
    /// The word at the stack pointer. In a function that uses no stack, that is the return address.
    pub top_of_stack: usize,
}

/// Watches one byte for the thread that has made it.
pub struct Watchpoint {
    /// A page of the kernel's counters, and one of samples. It keeps the event open.
    pages: Mapping,
    owner: u32,
}

impl Watchpoint {
    /// Containers and some distributions forbid this, so failure is ordinary.
    pub fn new(address: usize, trigger: Trigger) -> io::Result<Self> {
        let attributes = Attributes {
            kind: TYPE_BREAKPOINT,
            size: size_of::<Attributes>() as u32,
            sample_period: 1,
            sample_type: SAMPLE_IP | SAMPLE_STACK_USER,
            flags: DISABLED | EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR,
            bp_type: trigger as u32,
            bp_addr: address as u64,
            bp_len: 1,
            sample_stack_user: size_of::<u64>() as u32,
            ..Attributes::default()
        };
        let (this_thread, any_cpu, no_group) = (0, -1, -1);
        // SAFETY: the kernel only reads the attributes, and a descriptor that it returns is new.
        let event = unsafe {
            let call = libc::SYS_perf_event_open;
            match libc::syscall(call, &raw const attributes, this_thread, any_cpu, no_group, FD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                fd => File::from_raw_fd(fd as i32),
            }
        };
        let pages = Mapping::new(&event, 0, 2 * page_size())?;
        // SAFETY: the request takes a number.
        match unsafe { libc::ioctl(event.as_raw_fd(), IOC_REFRESH as _, MAX_HITS) } {
            0 => Ok(Self { pages, owner: std::process::id() }),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Ends it, and gives its first few hits.
    pub fn into_hits(self) -> Vec<Hit> {
        // The child of a `fork` does not inherit the pages, and may have mapped something else there.
        if self.owner != std::process::id() {
            std::mem::forget(self);
            return Vec::new();
        }
        // SAFETY: the first page has this counter, which tells how many bytes of the second the kernel has written.
        let written =
            unsafe { AtomicU64::from_ptr(self.pages.base().add(DATA_HEAD_OFFSET).cast()) }.load(Acquire);
        // SAFETY: so few records fit the page. They are aligned, and the kernel never changes them.
        let sample = |index| unsafe { self.pages.base().add(page_size()).cast::<Sample>().add(index).read() };
        (0..MAX_HITS.min(written as usize / size_of::<Sample>()))
            .map(sample)
            .take_while(|it| it.kind == RECORD_SAMPLE && usize::from(it.size) == size_of::<Sample>())
            .map(|it| Hit {
                instruction: it.next_instruction as usize - 1,
                top_of_stack: it.top_of_stack as usize,
            })
            .collect()
    }
}
