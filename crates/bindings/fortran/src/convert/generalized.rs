//! The procedures of a generalized request, and their `extra_state`.

use std::ffi::c_void;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::Procedure;
use super::callback::{call, with_ierror};
use crate::c::Callback;
use crate::reference::Ref;

struct RequestState {
    /// A copy, since the argument may be an expression, or a variable that is used again.
    value: AtomicI64,
    /// Where the argument was.
    argument: *mut c_void,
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
    fn lend(&self, call: impl FnOnce(*mut i64, *mut i32)) -> i32 {
        let old = self.value.load(Relaxed);
        let mut new = old;
        let code = with_ierror(|ierror| call(&mut new, ierror));
        if new != old {
            self.value.store(new, Relaxed);
            _ = self.update_argument(old, new);
        }
        code
    }

    /// MPICH and Open MPI lend the variable itself, and programs count in it. So a change is passed on to an
    /// argument that still has its value. A pipe does the copying, since it survives a constant or unmapped one.
    fn update_argument(&self, old: i64, new: i64) -> io::Result<()> {
        let (mut reader, mut writer) = io::pipe()?;
        let mut held = [0; size_of::<i64>()];
        // SAFETY: the kernel checks the address.
        if unsafe { libc::write(writer.as_raw_fd(), self.argument, held.len()) } != held.len() as isize {
            return Err(io::Error::last_os_error());
        }
        reader.read_exact(&mut held)?;
        if held == old.to_ne_bytes() {
            writer.write_all(&new.to_ne_bytes())?;
            // SAFETY: the kernel checks the address. A procedure that assigns to its `extra_state` vouches that the
            // argument is not a temporary.
            unsafe { libc::read(reader.as_raw_fd(), self.argument, held.len()) };
        }
        Ok(())
    }
}

pub fn querier(_: Procedure) -> Callback {
    extern "C" fn query(own: &RequestState, status: *mut abi::Status) -> i32 {
        own.lend(|state, ierror| call!(own.query, state, status, ierror))
    }
    query as Callback
}

pub fn freer(_: Procedure) -> Callback {
    extern "C" fn free(own: Box<RequestState>) -> i32 {
        own.lend(|state, ierror| call!(own.free, state, ierror))
    }
    free as Callback
}

pub fn canceller(_: Procedure) -> Callback {
    extern "C" fn cancel(own: &RequestState, complete: i32) -> i32 {
        own.lend(|state, ierror| call!(own.cancel, state, &mut i32::from(complete != 0), ierror))
    }
    cancel as Callback
}
