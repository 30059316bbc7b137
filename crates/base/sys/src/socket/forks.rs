//! Keeping sockets from a process's forks. One that outlived the process would make it look alive, but stopped.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

type Sockets = MutexGuard<'static, BTreeSet<RawFd>>;

fn sockets() -> Sockets {
    static SOCKETS: Mutex<BTreeSet<RawFd>> = Mutex::new(BTreeSet::new());
    SOCKETS.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    /// Held by a thread while it forks.
    static HELD: RefCell<Option<Sockets>> = const { RefCell::new(None) };
}

/// A socket that a fork does not keep.
pub struct CloseOnFork<T: AsFd>(pub T);

impl<T: AsFd> CloseOnFork<T> {
    /// Takes a socket, until this is dropped.
    pub fn new(socket: T) -> Self {
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| {
            // SAFETY: the handlers use only statics, and the child's makes only calls that are safe after a fork.
            unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
        });
        sockets().insert(socket.as_fd().as_raw_fd());
        Self(socket)
    }
}

impl<T: AsFd> Drop for CloseOnFork<T> {
    fn drop(&mut self) {
        sockets().remove(&self.0.as_fd().as_raw_fd());
    }
}

extern "C" fn before() {
    _ = HELD.try_with(|held| held.replace(Some(sockets())));
}

extern "C" fn in_parent() {
    _ = HELD.try_with(RefCell::take);
}

/// Each number stays taken, so that the socket's owner never uses or closes a file of the program's.
extern "C" fn in_child() {
    let Ok(Some(sockets)) = HELD.try_with(RefCell::take) else { return };
    // SAFETY: the path is a C string, and each descriptor in the set is open and the library's.
    unsafe {
        let placeholder = libc::open(c"/".as_ptr(), libc::O_PATH | libc::O_CLOEXEC);
        sockets.iter().for_each(|&socket| _ = libc::dup3(placeholder, socket, libc::O_CLOEXEC));
        libc::close(placeholder);
    }
}
