//! A thread that flushes the program's output when this rank crashes, or when the launcher is about to kill it.
//!
//! It sleeps until then. A signal handler could not do the work itself: it may have interrupted `malloc`, or a write
//! to the very stream.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{mem, process, ptr};

use tutti_launch::flush::{SIGNAL, THREAD_NAME};

use crate::flush::{CRASHES, await_flush, flush_output, is_worker};

const STACK_BYTES: usize = 1 << 20;

/// What each of the [`CRASHES`] did before, if [`on_crash`] has ever taken its place.
static BEFORE: [OnceLock<libc::sigaction>; CRASHES.len()] = [const { OnceLock::new() }; CRASHES.len()];

/// Whether there is a thread to join.
static IS_STARTED: Mutex<bool> = Mutex::new(false);

static PTHREAD: AtomicUsize = AtomicUsize::new(0);

/// The id of the process that has the thread, while it is wanted. A fork has copies of the buffers, which must stay
/// unwritten.
static OWNER: AtomicU32 = AtomicU32::new(0);

static HAS_FLUSHED: AtomicBool = AtomicBool::new(false);

/// Starts the thread, unless it runs. If the system has none left, a failure only loses what is not flushed.
pub fn start() {
    let mut is_started = IS_STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if *is_started {
        return;
    }
    let Some(thread) = tutti_sys::thread::without_signals(spawn) else { return };
    PTHREAD.store(thread as usize, SeqCst);
    OWNER.store(process::id(), SeqCst);
    *is_started = true;
    tutti_site::prepare_to_give_up_python();
    for (signal, before) in CRASHES.into_iter().zip(&BEFORE) {
        let current = exchange_action(signal, None);
        if only_dies(&current) && before.get_or_init(|| current).sa_sigaction == current.sa_sigaction {
            let sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            exchange_action(signal, Some(&libc::sigaction { sa_sigaction: handler(), sa_flags, ..current }));
        }
    }
}

/// Undoes [`start`]. A process whose last thread calls `pthread_exit` would otherwise never end.
pub fn stop() {
    let mut is_started = IS_STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if !mem::take(&mut *is_started) || OWNER.swap(0, SeqCst) != process::id() {
        return;
    }
    for (signal, before) in CRASHES.into_iter().zip(&BEFORE) {
        if exchange_action(signal, None).sa_sigaction == handler() {
            exchange_action(signal, before.get());
        }
    }
    wake();
    // SAFETY: this process has started the thread, and joins it only here.
    unsafe { libc::pthread_join(PTHREAD.load(SeqCst) as libc::pthread_t, ptr::null_mut()) };
}

/// Whether one of the process's threads is this one.
pub fn is_running() -> bool {
    OWNER.load(SeqCst) == process::id() && !HAS_FLUSHED.load(SeqCst)
}

/// A thread of the standard library's would call `malloc`, which would set 64 MiB of addresses aside for it.
fn spawn() -> Option<libc::pthread_t> {
    // SAFETY: the attributes are initialized before their use, `serve` needs no argument, and the name is a C string.
    unsafe {
        let (mut thread, mut small) = (mem::zeroed(), mem::zeroed());
        libc::pthread_attr_init(&mut small);
        libc::pthread_attr_setstacksize(&mut small, STACK_BYTES);
        // The program's thread-local variables come out of the stack, and may need the default size.
        let has_started = [&raw const small, ptr::null()]
            .into_iter()
            .any(|attributes| libc::pthread_create(&mut thread, attributes, serve, ptr::null_mut()) == 0);
        libc::pthread_attr_destroy(&mut small);
        // The launcher looks for the name, perhaps before the thread has had a turn to set it.
        has_started
            .then_some(thread)
            .inspect(|&thread| _ = libc::pthread_setname_np(thread, THREAD_NAME.as_ptr()))
    }
}

/// The launcher takes the end of the thread as the answer.
extern "C" fn serve(_: *mut c_void) -> *mut c_void {
    // SAFETY: zeros are the empty set. The thread has every signal blocked.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigaddset(&mut set, SIGNAL);
        libc::sigwait(&set, &mut 0);
    }
    if is_running() {
        flush_output();
        HAS_FLUSHED.store(true, SeqCst);
    }
    ptr::null_mut()
}

fn wake() {
    // SAFETY: the callers have seen that this process has the thread, which only `stop` joins.
    unsafe { libc::pthread_kill(PTHREAD.load(SeqCst) as libc::pthread_t, SIGNAL) };
}

fn handler() -> libc::sighandler_t {
    on_crash as *const () as libc::sighandler_t
}

/// Waits for the flush, and then lets the signal do what it would have done.
extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // The process ends for the cause that started the flush, once that has had its time.
    while is_worker() {
        rustix::event::pause();
    }
    if is_running() {
        // SAFETY: the signal ends the process.
        unsafe { tutti_site::give_up_python() };
        wake();
        await_flush(|| HAS_FLUSHED.load(SeqCst));
    }
    let before = CRASHES.iter().zip(&BEFORE).find(|it| *it.0 == signal).and_then(|it| it.1.get());
    let replaced = exchange_action(signal, before);
    // A program may have put this handler back without its flags, or may call it from its own.
    let has_info = replaced.sa_sigaction == handler() && replaced.sa_flags & libc::SA_SIGINFO != 0;
    // SAFETY: with that flag the kernel has filled in the record, and raise has no preconditions.
    unsafe {
        let is_fault = has_info && signal == libc::SIGSEGV && (1..libc::SI_KERNEL).contains(&(*info).si_code);
        // A bad access happens again on return, and so a core file has its address. But the flush has mapped memory,
        // perhaps just where the program had freed some.
        if !(is_fault && is_unmapped((*info).si_addr())) {
            libc::raise(signal);
        }
    }
}

fn is_unmapped(address: *mut c_void) -> bool {
    // SAFETY: mincore takes any page, and writes one byte for it.
    unsafe {
        let page = address.map_addr(|it| it - it % libc::sysconf(libc::_SC_PAGESIZE) as usize);
        libc::mincore(page, 1, &mut 0) != 0
    }
}

/// Whether an action is the default, or GNU Fortran's backtrace. Other runtimes, such as Java's, survive these signals.
fn only_dies(action: &libc::sigaction) -> bool {
    // SAFETY: zeros are a valid record, dladdr takes any address, and on success the name is null or a C string.
    let is_fortrans = || unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        libc::dladdr(action.sa_sigaction as *const c_void, &mut found) != 0
            && !found.dli_fname.is_null()
            && CStr::from_ptr(found.dli_fname).to_string_lossy().contains("libgfortran")
    };
    action.sa_sigaction == libc::SIG_DFL || is_fortrans()
}

/// Gives the action of a signal, and replaces it if there is a `new` one.
fn exchange_action(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: zeros are a valid action. A new one is one that the kernel gave, or has `on_crash` as its handler.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}
