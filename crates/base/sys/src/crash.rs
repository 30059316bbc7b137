//! Running a hook when the process crashes, and then letting it die as it would have.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use crate::dynamic;
use crate::signal::{action, replace_action};

/// The signals of a crash.
pub const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];

/// What each did before, if [`on_crash`] has ever taken its place.
static BEFORE: [OnceLock<libc::sigaction>; SIGNALS.len()] = [const { OnceLock::new() }; SIGNALS.len()];

static HOOK: OnceLock<fn()> = OnceLock::new();

/// Runs `hook` on each of the [`SIGNALS`] that would end the process. The first hook stays for good.
///
/// # Safety
/// The hook must be fit to run in a signal handler.
pub unsafe fn intercept(hook: fn()) {
    _ = HOOK.set(hook);
    for (signal, before) in SIGNALS.into_iter().zip(&BEFORE) {
        let current = action(signal);
        if only_dies(&current) && before.get_or_init(|| current).sa_sigaction == current.sa_sigaction {
            let sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            let new = libc::sigaction { sa_sigaction: handler(), sa_flags, ..current };
            // SAFETY: the handler has the form that the flags ask for, and the caller vouches for the hook.
            unsafe { replace_action(signal, Some(&new)) };
        }
    }
}

/// Undoes [`intercept`], except for signals that the program has taken since.
pub fn restore() {
    for (signal, before) in SIGNALS.into_iter().zip(&BEFORE) {
        if action(signal).sa_sigaction == handler() {
            // SAFETY: the signal had this action before.
            unsafe { replace_action(signal, before.get()) };
        }
    }
}

fn handler() -> libc::sighandler_t {
    on_crash as *const () as libc::sighandler_t
}

extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    HOOK.get().inspect(|hook| hook());
    let before = SIGNALS.iter().zip(&BEFORE).find(|it| *it.0 == signal).and_then(|it| it.1.get());
    // SAFETY: the signal had this action before. With SA_SIGINFO the kernel has filled in the record.
    unsafe {
        let replaced = replace_action(signal, before);
        // A program may have put this handler back without its flags, or may call it from its own.
        let has_info = replaced.sa_sigaction == handler() && replaced.sa_flags & libc::SA_SIGINFO != 0;
        let is_fault = has_info && signal == libc::SIGSEGV && (1..libc::SI_KERNEL).contains(&(*info).si_code);
        // A bad access happens again on return, and so a core file has its address. But the hook may have had memory
        // mapped, perhaps just where the program had freed some.
        if !(is_fault && is_unmapped((*info).si_addr())) {
            libc::raise(signal);
        }
    }
}

fn is_unmapped(address: *mut c_void) -> bool {
    let page = address.map_addr(|it| it - it % rustix::param::page_size());
    // SAFETY: mincore takes any page, and writes one byte for it.
    unsafe { libc::mincore(page, 1, &mut 0) != 0 }
}

/// Whether an action is the default, or GNU Fortran's backtrace. Other runtimes, such as Java's, survive these signals.
fn only_dies(action: &libc::sigaction) -> bool {
    action.sa_sigaction == libc::SIG_DFL
        || dynamic::file_at(action.sa_sigaction)
            .is_some_and(|it| it.to_string_lossy().contains("libgfortran"))
}
