//! How the launcher has a rank flush its output before it is killed.
//!
//! An MPI program has a thread for that, which waits for a signal and ends when it is done. The signal goes to that
//! thread alone, so the program never notices it, and no rank needs another descriptor.

use std::ffi::CStr;
use std::time::Duration;

/// The name by which the thread is found.
pub const THREAD_NAME: &CStr = c"tutti-flush";

/// What it waits for. Linux makes no use of this one.
pub const SIGNAL: i32 = tutti_sys::signal::SIGSTKFLT;

/// How long a flush may take.
pub const TIMEOUT: Duration = Duration::from_secs(2);

/// The thread also takes this signal, for which it does not end. The launcher asks by it for the rank's lines of Python, and
/// says that it has looked up those of a crash.
pub const STACK_SIGNAL: i32 = tutti_sys::signal::SIGPWR;
