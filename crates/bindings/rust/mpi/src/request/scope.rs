//! Scopes, in which nonblocking operations may borrow.

use std::marker::PhantomData;

use tutti_error::Error;

use super::Immediate;
use super::operation::{Completer, Operations};
use crate::Result;
use crate::ffi::lock;
use crate::runtime::without_unwinding;

/// What [`scope`] lends. Operations in it may borrow for `'s`, which includes whatever lives for `'env`.
pub struct Scope<'s, 'env: 's> {
    operations: Operations,
    /// Both lifetimes are invariant, as in a scope of threads. It stays on the thread that will complete it.
    marker: PhantomData<*mut (&'s (), &'env ())>,
}

impl<'s> Scope<'s, '_> {
    pub(crate) fn immediate(&'s self) -> Immediate<'s> {
        Immediate { completer: Completer::Scope(&self.operations), invariant: PhantomData }
    }
}

/// Runs `work`, and then completes every operation that it started in the scope and did not wait for.
///
/// Once `work` or an operation has failed, receives that no message has matched are cancelled. The first
/// error is returned. Sends and collectives cannot be cancelled, so even a failed scope waits for their
/// peers. If those may never come, use owned buffers or [`abort`](crate::Comm::abort).
pub fn scope<'env, T, E: From<Error>>(
    work: impl for<'s> FnOnce(&'s Scope<'s, 'env>) -> Result<T, E>,
) -> Result<T, E> {
    let scope = Scope { operations: Operations::default(), marker: PhantomData };
    without_unwinding(|| {
        let mut outcome = work(&scope);
        // Dropping a closure can start yet another operation, so the lock is not held meanwhile.
        let take = || std::mem::take(&mut *lock(&scope.operations));
        while let operations = take()
            && !operations.is_empty()
        {
            for (_, operation) in &operations {
                let finished = operation.finish(outcome.is_err());
                outcome = outcome.and_then(|value| Ok(finished.map(|()| value)?));
            }
        }
        outcome
    })
}
