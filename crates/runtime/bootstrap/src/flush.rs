//! The output that a program's C, C++, Fortran and Python runtimes hold in their buffers.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::Duration;
use std::{mem, thread};

use tutti_sys::{c_streams, crash, dynamic, named_thread, signal};

/// The name of each thread that flushes one runtime.
pub(crate) const WORKER: &CStr = c"tutti-stream";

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
        c_streams::buffer_stdout_by_lines();
        tutti_site::run_python_soon(PYTHON_BY_LINES);
    });
}

/// Flushes every stream and unit of a process that is about to be ended. It may leave C's list of streams locked, on
/// which `exit` would hang.
pub fn flush_output() {
    let python = || tutti_site::run_python(PYTHON_FLUSH);
    if take_turn() && flush_each([c_streams::flush_standard, c_streams::flush_all, cpp, fortran, python]) {
        IS_FLUSHING.store(false, SeqCst);
    }
}

/// Flushes C's standard output and error, in a process that goes on.
pub(crate) fn flush_standard_streams() {
    flush_each([c_streams::flush_standard]);
}

fn take_turn() -> bool {
    await_flush(|| !IS_FLUSHING.swap(true, SeqCst))
}

/// Says whether all have finished. Each runtime gets a thread, since any may wait for ever for a lock, such as that
/// of a blocked `fgets`.
fn flush_each<const N: usize>(runtimes: [fn(); N]) -> bool {
    let threads = runtimes.map(start_worker);
    await_flush(|| threads.iter().flatten().all(|thread| thread.is_finished()))
}

/// Runs something in a thread that may crash or hang, or if there is none to be had, in this one.
pub(crate) fn start_worker(work: fn()) -> Option<JoinHandle<()>> {
    let run = move || {
        _ = named_thread::set_name(WORKER);
        // The program may have overwritten a stream. A crash whose signal is blocked would bypass the handler.
        signal::unblock(&crash::SIGNALS);
        work();
    };
    let thread = tutti_sys::thread::without_signals(|| thread::Builder::new().stack_size(1 << 20).spawn(run));
    thread.inspect_err(|_| work()).ok()
}

/// Says whether `is_done` comes true in the time that a flush may take. It may run in a signal handler.
pub(crate) fn await_flush(is_done: impl Fn() -> bool) -> bool {
    for _ in 0..tutti_pmi::flush::TIMEOUT.as_millis() {
        if is_done() {
            return true;
        }
        tutti_sys::real_sleep(Duration::from_millis(1));
    }
    false
}

/// After `sync_with_stdio(false)`, `std::cout` and `std::clog` have buffers of their own.
fn cpp() {
    let find = |name| symbol(c"libstdc++.so.6", name);
    let Some(flush) = find(c"_ZNSo5flushEv") else { return };
    // SAFETY: this is `std::ostream::flush`.
    let flush: unsafe extern "C" fn(NonNull<c_void>) -> *mut c_void = unsafe { mem::transmute(flush) };
    for stream in [c"_ZSt4cout", c"_ZSt4clog"].into_iter().filter_map(find) {
        // SAFETY: these are two such streams, whose first word is null until they have been constructed. A stream has no
        // lock, so a thread that writes to it just now may repeat or lose bytes.
        _ = unsafe { (!stream.cast::<*const c_void>().read().is_null()).then(|| flush(stream)) };
    }
}

fn fortran() {
    if let Some(flush) = symbol(c"libgfortran.so.5", c"_gfortran_flush_i4") {
        // SAFETY: this is the intrinsic FLUSH, which without a unit flushes each one under its lock.
        unsafe { mem::transmute::<NonNull<c_void>, unsafe extern "C" fn(*const c_int)>(flush)(ptr::null()) }
    }
}

/// A symbol of the program, or else of a `library` that only a plug-in has loaded.
fn symbol(library: &CStr, name: &CStr) -> Option<NonNull<c_void>> {
    dynamic::symbol(name).or_else(|| dynamic::symbol_in(library, name))
}
