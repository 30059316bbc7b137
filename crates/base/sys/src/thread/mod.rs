//! Telling threads apart, starting the library's own, and fencing them.

mod sibling;

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{Builder, JoinHandle};
use std::{io, ptr};

use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};
pub use sibling::Sibling;

pub use crate::cpu::thread_id as id;

static RUNNING: AtomicU32 = AtomicU32::new(0);

/// How many threads that [`spawn`] has started are at work.
pub fn count() -> u32 {
    RUNNING.load(SeqCst)
}

/// Starts a thread with signals blocked, so that the program's signals reach its own threads. Those of its own faults are not.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let counted = || {
        RUNNING.fetch_add(1, SeqCst);
        // A program may handle faults in its buffers. If these were blocked, the kernel would kill it instead.
        crate::signal::unblock(&[libc::SIGSEGV, libc::SIGBUS]);
        crate::sanitizers::unwatched(work);
        RUNNING.fetch_sub(1, SeqCst);
    };
    without_signals(|| Builder::new().name(name.into()).spawn(counted))
}

/// Runs something with every signal blocked. A thread that it starts inherits that.
pub fn without_signals<R>(work: impl FnOnce() -> R) -> R {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is written before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        result
    }
}

/// Whether the kernel offers [`fence_all`].
pub fn can_fence_all() -> bool {
    membarrier_query().contains_command(MembarrierCommand::PrivateExpedited)
}

/// Has every running thread of this process execute a full memory barrier.
pub fn fence_all() -> io::Result<()> {
    membarrier(MembarrierCommand::RegisterPrivateExpedited)?;
    Ok(membarrier(MembarrierCommand::PrivateExpedited)?)
}
