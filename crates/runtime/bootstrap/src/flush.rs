//! The output that a program's C, C++, Fortran and Python runtimes hold in their buffers.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{mem, ptr, thread};

use rustix::thread::{Timespec, nanosleep};
use tutti_launch::flush::PATIENCE;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut stderr: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
}

pub(crate) const CRASHES: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];

/// The name of each thread that flushes one runtime.
const WORKER: &CStr = c"tutti-stream";

const LINE_BUFFER_BYTES: usize = 8 << 10;

/// Whether a flush is under way. Neither `exit` nor `std::cout` takes a lock, so a second would repeat the output.
static IS_FLUSHING: AtomicBool = AtomicBool::new(false);

/// This runs after the program's exit handlers, and before `exit` flushes the C streams.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn leave_flush_to_exit() {
        take_turn();
    }
    leave_flush_to_exit
};

const PYTHON_BY_LINES: &CStr = cr#"exec("""
import sys
for stream in sys.__stdout__, sys.stdout:
    try:
        stream.reconfigure(line_buffering=True)
    except Exception:
        pass
""", {})"#;

const PYTHON_FLUSH: &CStr = cr#"exec("""
import gc, io, sys
kinds = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom
def streams():
    yield from (sys.stdout, sys.stderr)
    yield from [it for it in gc.get_objects() if issubclass(type(it), kinds)]
for stream in streams():
    try:
        stream.flush()
    except Exception:
        pass
""", {})"#;

/// Has C and Python write each line of standard output at once, as to a terminal, so that not even SIGKILL loses one.
/// GNU Fortran does so anyway, except to a file.
pub fn buffer_by_lines() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: the C library never frees its standard streams, and the buffer is never freed either. Both glibc
        // and musl let a flushed stream change its buffer.
        unsafe {
            // An unbuffered stream has one byte. Any other needs a new buffer, or glibc goes on filling the old one.
            if __fbufsize(stdout) != 1 {
                libc::fflush(stdout);
                let buffer = vec![0 as c_char; LINE_BUFFER_BYTES].leak();
                libc::setvbuf(stdout, buffer.as_mut_ptr(), libc::_IOLBF, buffer.len());
            }
        }
        tutti_site::run_python_soon(PYTHON_BY_LINES);
    });
}

/// Flushes every stream and unit of a process that is about to be ended. It may leave C's list of streams locked, on
/// which `exit` would hang.
pub fn flush_output() {
    if take_turn() && flush_each([c_standard, c_files, cpp, fortran, || tutti_site::run_python(PYTHON_FLUSH)])
    {
        IS_FLUSHING.store(false, SeqCst);
    }
}

/// Flushes C's standard output and error, in a process that goes on.
pub(crate) fn flush_standard_streams() {
    flush_each([c_standard]);
}

fn take_turn() -> bool {
    await_flush(|| !IS_FLUSHING.swap(true, SeqCst))
}

/// Says whether all have finished. Each runtime gets a thread, since any may wait for ever for a lock, such as that
/// of a blocked `fgets`.
fn flush_each<const N: usize>(runtimes: [fn(); N]) -> bool {
    let start = |flush: fn()| {
        let thread = thread::Builder::new().stack_size(1 << 20).spawn(move || {
            become_worker();
            flush();
        });
        thread.inspect_err(|_| flush()).ok()
    };
    let threads = tutti_sys::thread::without_signals(|| runtimes.map(start));
    await_flush(|| threads.iter().flatten().all(|thread| thread.is_finished()))
}

/// The program may have overwritten a stream. A crash whose signal is blocked would bypass the handler.
fn become_worker() {
    _ = rustix::thread::set_name(WORKER);
    // SAFETY: zeros are the empty set, and only this thread's mask changes.
    unsafe {
        let mut set = mem::zeroed();
        CRASHES.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

/// Whether this thread flushes a runtime. A signal handler may ask, as it could not of a thread-local variable.
pub(crate) fn is_worker() -> bool {
    let mut name = [0u8; 16];
    // SAFETY: a thread's name has at most this many bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name.starts_with(WORKER.to_bytes_with_nul())
}

/// Says whether `is_done` comes true in the time that a flush may take. It calls no function of the C library, so it
/// may run in a signal handler, and a simulation's clock does not apply.
pub(crate) fn await_flush(is_done: impl Fn() -> bool) -> bool {
    for _ in 0..PATIENCE.as_millis() {
        if is_done() {
            return true;
        }
        _ = nanosleep(&Timespec { tv_sec: 0, tv_nsec: 1_000_000 });
    }
    false
}

fn c_standard() {
    // SAFETY: the C library never frees its standard streams.
    unsafe { _ = [stdout, stderr].map(|stream| libc::fflush(stream)) }
}

fn c_files() {
    // SAFETY: a null stream means all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// After `sync_with_stdio(false)`, `std::cout` and `std::clog` have buffers of their own.
fn cpp() {
    let find = |name| symbol(c"libstdc++.so.6", name);
    let Some(flush) = find(c"_ZNSo5flushEv") else { return };
    for stream in [c"_ZSt4cout", c"_ZSt4clog"].into_iter().filter_map(find) {
        // SAFETY: these are `std::ostream::flush` and two such streams, whose first word is null until they have
        // been constructed. A stream has no lock, so a thread that writes to it just now may repeat or lose bytes.
        unsafe {
            if !stream.cast::<*const c_void>().read().is_null() {
                mem::transmute::<*mut c_void, unsafe extern "C" fn(*mut c_void) -> *mut c_void>(flush)(
                    stream,
                );
            }
        }
    }
}

fn fortran() {
    if let Some(flush) = symbol(c"libgfortran.so.5", c"_gfortran_flush_i4") {
        // SAFETY: this is the intrinsic FLUSH, which without a unit flushes each one under its lock.
        unsafe { mem::transmute::<*mut c_void, unsafe extern "C" fn(*const c_int)>(flush)(ptr::null()) }
    }
}

/// A symbol of the program, or else of a `library` that only a plug-in has loaded.
fn symbol(library: &CStr, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: both are C strings, and no library is loaded that was not there.
    unsafe {
        let find = |scope| Some(libc::dlsym(scope, name.as_ptr())).filter(|address| !address.is_null());
        find(libc::RTLD_DEFAULT).or_else(|| {
            let library = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            Some(library).filter(|library| !library.is_null()).and_then(find)
        })
    }
}
