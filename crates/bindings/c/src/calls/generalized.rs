//! Generalized requests.

use std::ffi::c_int;
use std::rc::Rc;

use tutti_error::{Error, Result, error};
use tutti_objects::{Activity, Generalized, Request, RequestCallbacks, Status, lock};

use crate::args::{Callback, Out, StatusOut, read_status};
use crate::entry::Call;
use crate::handle::Handle;

/// A null function is taken to do nothing.
struct Functions {
    query: Option<extern "C" fn(usize, &mut abi::Status) -> c_int>,
    free: Option<extern "C" fn(usize) -> c_int>,
    cancel: Option<extern "C" fn(usize, c_int) -> c_int>,
    extra_state: usize,
}

fn call<F: Send>(name: &str, function: Option<F>, apply: impl FnOnce(F) -> c_int + Send) -> Result {
    match function.map(|function| lock::unlocked(|| apply(function))) {
        None | Some(abi::MPI_SUCCESS) => Ok(()),
        Some(code) => Err(Error::from_callback(code, name)),
    }
}

impl RequestCallbacks for Functions {
    fn query(&self) -> Status {
        let mut status = abi::Status::default();
        StatusOut::from(&mut status).write_empty();
        let result = call("query_fn", self.query, |query| query(self.extra_state, &mut status));
        Status { error: result.err(), ..read_status(&status) }
    }

    fn free(&self) -> Result {
        call("free_fn", self.free, |free| free(self.extra_state))
    }

    fn cancel(&self, complete: bool) -> Result {
        call("cancel_fn", self.cancel, |cancel| cancel(self.extra_state, complete.into()))
    }
}

pub fn grequest_start(
    cx: &Call,
    query_fn: Callback,
    free_fn: Callback,
    cancel_fn: Callback,
    extra_state: usize,
    request: Out<Handle<Request>>,
) -> Result {
    let process = cx.process()?;
    // SAFETY: the fields have the types that the standard gives these functions.
    let (query, free, cancel) = unsafe { (query_fn.function(), free_fn.function(), cancel_fn.function()) };
    let task = Generalized::new(process, Functions { query, free, cancel, extra_state });
    request.give_request(cx, Request::ownerless(Activity::Task(Rc::new(task))))
}

pub fn grequest_complete(cx: &Call, request: Handle<Request>) -> Result {
    let is_freed = cx.with_request(request, |request| {
        let task = request.task::<Generalized>();
        task.ok_or_else(|| error!(Request, "request is not a generalized request"))?.complete(cx.process()?)
    })?;
    if is_freed { cx.discard_request(request) } else { Ok(()) }
}
