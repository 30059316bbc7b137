//! What drops leave to the end of a run. A drop may be on the way out with an error, so it must not wait for
//! a peer, and it cannot report a failure.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::sync::{Mutex, OnceLock};

use tutti_error::{Error, Result, error};

use crate::Comm;
use crate::ffi::lock;
use crate::request::Dropped;

/// One runtime's. Its methods call MPI, so it is reachable only through the runtime and what borrows that.
#[derive(Default)]
pub struct Deferred {
    /// By the handle of their communicator, window or file.
    requests: Mutex<BTreeMap<usize, VecDeque<Dropped>>>,
    /// Each window and file that has not been freed, with its collective free once it is dropped.
    frees: Mutex<BTreeMap<FreeKey, Option<Free>>>,
    failure: OnceLock<Error>,
}

type Free = Box<dyn FnOnce() -> Result + Send>;

/// What the collective frees are sorted by. Any order will do if all ranks have the same, which that of
/// creation is not when threads create. So it is random.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FreeKey([u64; 2]);

/// A program that has come to its end has dealt with the deaths and revocations that its drops have met.
fn unless_fault(outcome: Result) -> Result {
    outcome.or_else(|error| if error.class().is_fault() { Ok(()) } else { Err(error) })
}

impl Deferred {
    /// Keeps the first failure, for `run` to return.
    pub fn record(&self, outcome: Result) {
        if let Err(error) = unless_fault(outcome) {
            _ = self.failure.set(error);
        }
    }

    /// Takes over a request that is under way.
    pub fn adopt(&self, object: usize, request: Dropped) {
        lock(&self.requests).entry(object).or_default().push_back(request);
        // Testing two for each that comes keeps finished ones from piling up.
        for _ in 0..2 {
            let Some(oldest) = self.next_request(object) else { break };
            if oldest.is_finished() {
                self.record(oldest.complete());
            } else {
                lock(&self.requests).entry(object).or_default().push_back(oldest);
            }
        }
    }

    /// Waits for the requests that were dropped on an object.
    pub fn complete(&self, object: usize) -> Result {
        std::iter::from_fn(|| self.next_request(object)).try_for_each(Dropped::complete)
    }

    fn next_request(&self, object: usize) -> Option<Dropped> {
        let mut requests = lock(&self.requests);
        let mut queue = requests.remove(&object)?;
        let oldest = queue.pop_front();
        if !queue.is_empty() {
            requests.insert(object, queue);
        }
        oldest
    }

    /// Notes a new window or file of the ranks of `comm`. Collective.
    pub fn expect_free<L>(&self, comm: &Comm<'_, L>) -> Result<FreeKey> {
        let free_key = FreeKey(comm.bcast([0, 1].map(|half| RandomState::new().hash_one(half)), 0)?);
        lock(&self.frees).insert(free_key, None);
        Ok(free_key)
    }

    /// Notes that a window or file is being freed now.
    pub fn forget_free(&self, free_key: FreeKey) {
        lock(&self.frees).remove(&free_key);
    }

    /// Leaves a collective free to the end of a successful run, which all ranks reach.
    pub fn defer_free(&self, free_key: FreeKey, free: impl FnOnce() -> Result + Send + 'static) {
        lock(&self.frees).insert(free_key, Some(Box::new(free)));
    }

    /// Does all that is left, unless something has failed.
    pub fn finish(mut self) -> Result {
        self.failure.take().map_or(Ok(()), Err)?;
        let frees: Option<Vec<_>> = mem::take(&mut *lock(&self.frees)).into_values().collect();
        let frees = frees.ok_or_else(|| {
            error!(Other, "MPI cannot be finalized: a window, its guard or a file has been forgotten")
        })?;
        let requests = mem::take(&mut *lock(&self.requests));
        requests.into_values().flatten().map(Dropped::complete).try_for_each(unless_fault)?;
        frees.into_iter().try_for_each(|free| unless_fault(free()))
    }
}
