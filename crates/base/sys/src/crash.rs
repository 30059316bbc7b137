//! Running a hook when the process crashes, and then letting it die as it would have.

use std::cell::OnceCell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

use corosensei::stack::{DefaultStack, Stack};

use crate::signal::{action, block, replace_action, unblock};
use crate::{dynamic, thread};

/// The signals of a crash.
pub const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];

/// The program's own handlers may use it too.
const SIGNAL_STACK_BYTES: usize = 256 << 10;

/// What each did before, if [`on_crash`] has ever taken its place.
static BEFORE: [OnceLock<Before>; SIGNALS.len()] = [const { OnceLock::new() }; SIGNALS.len()];

struct Before {
    action: libc::sigaction,
    /// Whether it [may be Rust's](may_be_rusts), and so must run first.
    runs_first: bool,
}

const FLAGS: c_int = libc::SA_SIGINFO | libc::SA_ONSTACK;

static HOOK: OnceLock<fn(Crash)> = OnceLock::new();

/// The thread that has crashed first, and its signal.
static FIRST: OnceLock<(usize, c_int)> = OnceLock::new();

/// What the hook is told.
#[derive(Clone, Copy)]
pub struct Crash {
    /// Whether it is the process's first. Another thread may crash too, and so may the hook, as on an overwritten stack.
    pub is_first: bool,
    /// The address of a bad access, and what is wrong with it, such as "is not mapped".
    pub fault: Option<(usize, &'static str)>,
}

/// Runs `hook` on each of the [`SIGNALS`] that would end the process, even if this thread overflows its stack. The first hook
/// stays for good.
///
/// # Safety
/// The hook must be fit to run in a signal handler.
pub unsafe fn intercept(hook: fn(Crash)) {
    _ = HOOK.set(hook);
    for (signal, before) in SIGNALS.into_iter().zip(&BEFORE) {
        let current = action(signal);
        let runs_first = may_be_rusts(signal, &current);
        let first = || before.get_or_init(|| Before { action: current, runs_first });
        if (runs_first || only_dies(&current)) && first().action.sa_sigaction == current.sa_sigaction {
            let new = libc::sigaction { sa_sigaction: handler(), sa_flags: FLAGS, ..current };
            // SAFETY: the handler has the form that the flags ask for, and the caller vouches for the hook.
            unsafe { replace_action(signal, Some(&new)) };
        }
    }
    if action(libc::SIGSEGV).sa_sigaction == handler() {
        thread_local!(static STACK: OnceCell<Option<SignalStack>> = const { OnceCell::new() });
        _ = STACK.try_with(|stack| _ = stack.get_or_init(SignalStack::install));
    }
}

/// Undoes [`intercept`], except for signals that the program has taken since.
pub fn restore() {
    for (signal, before) in SIGNALS.into_iter().zip(&BEFORE) {
        if action(signal).sa_sigaction == handler() {
            // SAFETY: the signal had this action before.
            unsafe { replace_action(signal, before.get().map(|it| &it.action)) };
        }
    }
}

fn before(signal: c_int) -> Option<&'static Before> {
    SIGNALS.iter().zip(&BEFORE).find(|it| *it.0 == signal)?.1.get()
}

/// The stack on which a thread's handlers run, until that thread ends.
struct SignalStack(DefaultStack);

impl SignalStack {
    fn current() -> libc::stack_t {
        // SAFETY: zeros are a valid record, and nothing changes.
        unsafe {
            let mut current = mem::zeroed();
            libc::sigaltstack(ptr::null(), &mut current);
            current
        }
    }

    /// Gives none if the thread has one, except for Rust's, which is too small to unwind on.
    fn install() -> Option<Self> {
        let (current, is_rust) = (Self::current(), before(libc::SIGSEGV).is_some_and(|it| it.runs_first));
        let is_too_small = is_rust && current.ss_flags == 0 && current.ss_size < SIGNAL_STACK_BYTES;
        (current.ss_flags == libc::SS_DISABLE || is_too_small).then_some(())?;
        let stack = Self(DefaultStack::new(SIGNAL_STACK_BYTES).ok()?);
        // SAFETY: the memory stays until the thread no longer has it as its stack.
        unsafe { libc::sigaltstack(&stack.description(0), ptr::null_mut()) };
        Some(stack)
    }

    fn description(&self, ss_flags: c_int) -> libc::stack_t {
        let ss_sp = (self.0.base().get() - SIGNAL_STACK_BYTES) as *mut c_void;
        libc::stack_t { ss_sp, ss_flags, ss_size: SIGNAL_STACK_BYTES }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        // SAFETY: the thread is left with no such stack.
        let is_in_use = Self::current().ss_sp == self.description(0).ss_sp
            && unsafe { libc::sigaltstack(&self.description(libc::SS_DISABLE), ptr::null_mut()) } != 0;
        // A handler has called `exit`, and is running on it.
        if is_in_use && let Ok(other) = DefaultStack::new(0) {
            mem::forget(mem::replace(&mut self.0, other));
        }
    }
}

fn handler() -> libc::sighandler_t {
    on_crash as *const () as libc::sighandler_t
}

extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // A program may have put this handler back without its flags, or may call it from its own.
    let current = action(signal);
    if let Some(before) = before(signal).filter(|it| it.runs_first) {
        type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
        // SAFETY: its flags ask for this form, and it gets what it would have got in this one's place.
        unsafe { mem::transmute::<usize, Handler>(before.action.sa_sigaction)(signal, info, context) };
        if action(signal).sa_sigaction != libc::SIG_DFL {
            return;
        }
        // SAFETY: the signal had this action a moment ago.
        unsafe { replace_action(signal, Some(&current)) };
    }
    let has_info = current.sa_sigaction == handler() && current.sa_flags & libc::SA_SIGINFO != 0;
    // SAFETY: with SA_SIGINFO the kernel has filled in the record.
    let fault = has_info.then(|| unsafe { fault(signal, &*info) }).flatten();
    let is_first = FIRST.set((thread::id(), signal)).is_ok();
    let run_hook = || {
        if is_first {
            unblock(&SIGNALS);
        }
        HOOK.get().inspect(|hook| hook(Crash { is_first, fault }));
    };
    match fault {
        // SAFETY: the context has come with the record.
        Some((address, _)) => unsafe { before_wild_call(context.cast(), address, run_hook) },
        None => run_hook(),
    }
    // If the hook has crashed, the process still dies of its own signal.
    let interrupted = FIRST.get().filter(|first| !is_first && first.0 == thread::id());
    let signal = interrupted.map_or(signal, |first| first.1);
    let default = libc::sigaction { sa_sigaction: libc::SIG_DFL, ..current };
    // SAFETY: the action is the default, or one that the signal had before.
    unsafe {
        replace_action(signal, before(signal).map(|it| if it.runs_first { &default } else { &it.action }));
        // A bad access happens again on return, and so a core file has its address. But the hook may have had memory
        // mapped, perhaps just where the program had freed some.
        if !(interrupted.is_none() && fault.is_some_and(|(address, _)| is_unmapped(address))) {
            // Blocked, it comes once the handler has returned, so that a core file shows the program's own frame.
            block(&[signal]);
            libc::raise(signal);
        }
    }
}

fn fault(signal: c_int, info: &libc::siginfo_t) -> Option<(usize, &'static str)> {
    const SEGV_MAPERR: c_int = 1;
    let cause = match (signal, info.si_code) {
        // A process has sent it, or the processor does not tell the address.
        (_, ..=0 | libc::SI_KERNEL) => return None,
        (libc::SIGSEGV, SEGV_MAPERR) => "is not mapped",
        (libc::SIGSEGV, _) => "does not permit this access",
        (libc::SIGBUS, libc::BUS_ADRALN) => "is not aligned",
        (libc::SIGBUS, _) => "has no memory behind it, as past the end of a mapped file",
        _ => return None,
    };
    // SAFETY: these signals have an address.
    Some((unsafe { info.si_addr() }.addr(), cause))
}

/// Runs `work`. If the thread has called a bad `address`, where no unwinder can start, it seems meanwhile to be at that call.
///
/// # Safety
/// The context is that of the running handler.
#[cfg(target_arch = "x86_64")]
unsafe fn before_wild_call(context: *mut libc::ucontext_t, address: usize, work: impl FnOnce()) {
    // SAFETY: the caller vouches for the context, and the top of the stack is read only if it is mapped.
    unsafe {
        let registers = (&raw mut (*context).uc_mcontext.gregs).cast::<usize>();
        let [instruction, stack] = [libc::REG_RIP, libc::REG_RSP].map(|it| registers.add(it as usize));
        let top = *stack;
        if *instruction != address || is_unmapped(top) {
            return work();
        }
        instruction.write_volatile((top as *const usize).read_unaligned().wrapping_sub(1));
        stack.write_volatile(top + size_of::<usize>());
        work();
        (*instruction, *stack) = (address, top);
    }
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn before_wild_call(_: *mut libc::ucontext_t, _: usize, work: impl FnOnce()) {
    work();
}

fn is_unmapped(address: usize) -> bool {
    let page = address - address % rustix::param::page_size();
    // SAFETY: mincore takes any page, and writes one byte for it.
    unsafe { libc::mincore(page as *mut c_void, 1, &mut 0) != 0 }
}

/// Whether an action looks like that of Rust's runtime, in a program that has this library built in. It aborts on a stack
/// overflow, and leaves any other fault to the default action. A program's own may look the same, and survive.
fn may_be_rusts(signal: c_int, action: &libc::sigaction) -> bool {
    const OTHER_FLAGS: c_int = libc::SA_NODEFER | libc::SA_RESETHAND | libc::SA_RESTART;
    [libc::SIGSEGV, libc::SIGBUS].contains(&signal)
        && action.sa_flags & (FLAGS | OTHER_FLAGS) == FLAGS
        && action.sa_sigaction != handler()
        && dynamic::file_at(action.sa_sigaction).is_some_and(|file| Some(file) == dynamic::file_at(handler()))
}

/// Whether an action is the default, or GNU Fortran's backtrace. Other runtimes, such as Java's, survive these signals.
fn only_dies(action: &libc::sigaction) -> bool {
    action.sa_sigaction == libc::SIG_DFL
        || dynamic::file_at(action.sa_sigaction)
            .is_some_and(|it| it.to_string_lossy().contains("libgfortran"))
}
