//! The procedures of a generalized request, and their `extra_state`.

use std::ffi::c_void;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use tutti_sys::checked_copy;

use super::Procedure;
use super::callback::{call, with_ierror};
use crate::c::Callback;
use crate::reference::Ref;

struct RequestState {
    /// A copy, since the argument may be an expression, or a variable that is used again.
    value: AtomicI64,
    /// Where the argument was.
    argument: *mut i64,
    query: Procedure,
    free: Procedure,
    cancel: Procedure,
}

pub fn request_state(state: Ref<i64>, query: Procedure, free: Procedure, cancel: Procedure) -> *mut c_void {
    let state = RequestState { value: state.get().into(), argument: state.cast(), query, free, cancel };
    Box::into_raw(Box::new(state)).cast()
}

impl RequestState {
    /// Gives a procedure its `extra_state` and its `ierror`.
    fn with_state(&self, call: impl FnOnce(*mut i64, *mut i32)) -> i32 {
        let old = self.value.load(Relaxed);
        let mut new = old;
        let code = with_ierror(|ierror| call(&mut new, ierror));
        if new != old {
            self.value.store(new, Relaxed);
            self.update_argument(old, new);
        }
        code
    }

    /// MPICH and Open MPI lend the variable itself, and programs count in it. So a change is passed on to an
    /// argument that still has its value. The argument may be a constant, or no longer mapped.
    fn update_argument(&self, old: i64, new: i64) {
        let mut held = 0;
        // SAFETY: a procedure that assigns to its `extra_state` vouches that the argument is not a temporary.
        unsafe {
            if checked_copy(self.argument, &mut held).is_ok() && held == old {
                _ = checked_copy(&new, self.argument);
            }
        }
    }
}

pub fn query_callback(_: Procedure) -> Callback {
    extern "C" fn query(extra: &RequestState, status: *mut abi::Status) -> i32 {
        extra.with_state(|state, ierror| call!(extra.query, state, status, ierror))
    }
    query as Callback
}

pub fn free_callback(_: Procedure) -> Callback {
    extern "C" fn free(extra: Box<RequestState>) -> i32 {
        extra.with_state(|state, ierror| call!(extra.free, state, ierror))
    }
    free as Callback
}

pub fn cancel_callback(_: Procedure) -> Callback {
    extern "C" fn cancel(extra: &RequestState, complete: i32) -> i32 {
        extra.with_state(|state, ierror| call!(extra.cancel, state, &mut i32::from(complete != 0), ierror))
    }
    cancel as Callback
}
