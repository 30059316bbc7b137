//! The stack of a thread that has crashed: noted by its signal handler, which may not allocate, and reported by another thread.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tutti_deadlock::Failure;
use tutti_site::{CallStack, ThreadStack, python_stack};
use tutti_sys::crash::Crash;
use tutti_sys::thread;

const DEPTH: usize = 128;

/// How far below the stack pointer a push or a stack probe may reach.
const BELOW_STACK: usize = 64 << 10;

/// The thread, and what it was told.
static CRASH: OnceLock<(usize, Crash)> = OnceLock::new();

/// From the faulting instruction outwards. Unused ones are 0.
static ADDRESSES: [AtomicUsize; DEPTH] = [const { AtomicUsize::new(0) }; DEPTH];

/// The stack pointers of the faulting function and of its caller.
static INNERMOST_FRAME: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// Notes this thread's stack. On an overwritten one it may crash again, and then keeps what it has.
pub fn record(crash: Crash) {
    _ = CRASH.set((thread::id(), crash));
    let mut depth = 0;
    tutti_site::walk(|frame| {
        // The first frames are the handler's.
        if depth > 0 || frame.is_interrupted {
            ADDRESSES[depth].store(frame.address, SeqCst);
            INNERMOST_FRAME.get(depth).inspect(|sp| sp.store(frame.sp, SeqCst));
            depth += 1;
        }
        if depth < DEPTH { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
}

pub fn has_happened() -> bool {
    CRASH.get().is_some()
}

/// What has been [recorded](record).
pub fn failure() -> Option<Failure> {
    let &(thread, Crash { fault, .. }) = CRASH.get()?;
    let [inner, outer] = INNERMOST_FRAME.each_ref().map(|sp| sp.load(SeqCst));
    let describe = |(address, cause)| match address {
        _ if (inner.saturating_sub(BELOW_STACK)..outer.max(inner)).contains(&address) => {
            format!("address {address:#x} is past the end of the stack: a stack overflow; see ulimit -s")
        }
        ..4096 => format!("address {address:#x} {cause}: a null pointer"),
        _ => format!("address {address:#x} {cause}"),
    };
    let compiled = CallStack::of(ADDRESSES.iter().map(|it| it.load(SeqCst)).take_while(|&it| it != 0));
    let stack = ThreadStack { compiled, script: python_stack(thread) };
    Some(Failure { stack, is_crash: true, detail: fault.map(describe) })
}
