//! The context pointers of callbacks, and their destructors.
//!
//! An object's last reference may go anywhere under the lock, where no code of the user's can run. So its destructor
//! waits for the end of a call.

use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tutti_error::Result;
use tutti_objects::lock;

use crate::args::Callback;

/// `MPIX_Destructor_function`
type Destructor = unsafe extern "C" fn(usize);

static DUE: Mutex<Vec<(Destructor, usize)>> = Mutex::new(Vec::new());
static ANY_IS_DUE: AtomicBool = AtomicBool::new(false);

/// A pointer that its callbacks share. Its destructor is due once they are all gone.
pub struct ExtraState {
    pub pointer: usize,
    destructor: OnceLock<Destructor>,
}

impl ExtraState {
    /// Lends a pointer to `create`. The destructor, which may be null, only counts if that succeeds.
    pub fn lend(pointer: usize, destructor: Callback, create: impl FnOnce(Arc<Self>) -> Result) -> Result {
        let state = Arc::new(Self { pointer, destructor: OnceLock::new() });
        create(state.clone())?;
        // SAFETY: the header gives the argument this type.
        unsafe { destructor.function::<Destructor>() }
            .inspect(|&function| _ = state.destructor.set(function));
        Ok(())
    }
}

impl Drop for ExtraState {
    fn drop(&mut self) {
        if let Some(&destructor) = self.destructor.get() {
            DUE.lock().unwrap_or_else(PoisonError::into_inner).push((destructor, self.pointer));
            ANY_IS_DUE.store(true, Relaxed);
        }
    }
}

/// Ends the body of a call, which holds the lock, by running the destructors that are due.
#[inline(always)]
pub fn destroy_after(result: Result) -> Result {
    if ANY_IS_DUE.load(Relaxed) {
        destroy();
    }
    result
}

#[cold]
fn destroy() {
    ANY_IS_DUE.store(false, Relaxed);
    let due = mem::take(&mut *DUE.lock().unwrap_or_else(PoisonError::into_inner));
    // SAFETY: the user vouches for the functions.
    lock::unlocked(|| due.into_iter().for_each(|(destructor, pointer)| unsafe { destructor(pointer) }));
}
