//! Waits and tests, for requests that all lie in one shard and succeed.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;

use tutti_objects::RequestState::{self, Done, Inactive, Pending, Unusual};
use tutti_objects::{Comm, Key, Request, Shard, ShardState};

use super::DONE;
use super::persistent::lent_key;
use crate::args::{Array, Out, Requests, StatusOut, StatusesOut};
use crate::calls;
use crate::entry::{Routine, enter};
use crate::handle::Handle;

type Slot = Cell<Handle<Request>>;
type Int = Out<i32>;

/// What a look at some requests has found, if they are not pending.
enum Found {
    /// The call has its result.
    Result,
    /// One has failed, or has been handed over to the general path.
    Unusual,
}

/// One call that waits or tests.
#[derive(Clone, Copy)]
struct Completion<'a> {
    shard: &'static Shard,
    slots: &'a [Slot],
}

#[inline(always)]
fn key_of(handle: Handle<Request>) -> Option<Key> {
    if let key @ Some(_) = handle.key() { key } else { lent_key(handle) }
}

impl<'a> Completion<'a> {
    /// There is at least one request, and the rest may be null.
    #[inline(always)]
    fn new(slots: &'a [Slot]) -> Option<Self> {
        let mut keys = slots.iter().map(Cell::get).filter(|handle| !handle.is_null()).map(key_of);
        let shard = Shard::get(keys.next()??.shard())?;
        keys.all(|key| key.is_some_and(|key| key.shard() == shard.number)).then_some(Self { shard, slots })
    }

    #[inline(always)]
    fn state(self, state: &ShardState, index: usize) -> RequestState {
        match self.slots[index].get() {
            handle if handle.is_null() => Inactive,
            handle if let Some(key) = key_of(handle) => state.request_state(key),
            _ => Unusual,
        }
    }

    /// The first of some requests that is in either of two states.
    #[inline(always)]
    fn find(
        self,
        state: &ShardState,
        indices: Range<usize>,
        wanted: [RequestState; 2],
    ) -> Option<(usize, RequestState)> {
        for index in indices {
            let found = self.state(state, index);
            if found == wanted[0] || found == wanted[1] {
                return Some((index, found));
            }
        }
        None
    }

    /// Reports on a request that is done or inactive.
    #[inline(always)]
    fn finish(self, state: &mut ShardState, index: usize, status: StatusOut) {
        let handle = self.slots[index].get();
        if let Some(key) = key_of(handle)
            && let Some(ended) = state.finish(key)
        {
            status.write(&ended);
        } else {
            status.write_empty();
        }
        if handle.key().is_some() {
            self.slots[index].set(Handle::NULL);
        }
    }

    /// Looks until there is a result, or only once unless the call `waits`. Tells whether there is one.
    #[inline(always)]
    fn until(self, waits: bool, look: impl FnMut(&mut ShardState) -> Option<Found>) -> Option<bool> {
        match if waits { Some(self.shard.wait(look)?) } else { self.shard.test(look) } {
            Some(Found::Unusual) => None,
            found => Some(found.is_some()),
        }
    }

    #[inline(always)]
    fn all(self, waits: bool, status: impl Fn(usize) -> StatusOut) -> Option<bool> {
        let (mut next, count) = (0, self.slots.len());
        self.until(waits, |state| {
            // Those that an earlier look has passed may since have been cancelled by another thread.
            match self
                .find(state, next..count, [Pending, Unusual])
                .or_else(|| self.find(state, 0..next, [Unusual; 2]))
            {
                Some((index, Pending)) => (next = index, None).1,
                Some(_) => Some(Found::Unusual),
                None => {
                    (0..count).for_each(|index| self.finish(state, index, status(index)));
                    Some(Found::Result)
                }
            }
        })
    }

    /// Waits for all. With no statuses to write, each can end as soon as it is done, even if the general path must see to the rest.
    fn all_without_statuses(self) -> Option<bool> {
        let mut left = self.slots;
        self.until(true, |state| {
            for (index, slot) in left.iter().enumerate() {
                let handle = slot.get();
                let Some(key) = key_of(handle) else {
                    if handle.is_null() {
                        continue;
                    }
                    return Some(Found::Unusual);
                };
                match state.finish_if_done(key) {
                    Done if handle.key().is_some() => slot.set(Handle::NULL),
                    Done | Inactive => {}
                    Pending => return (left = &left[index..], None).1,
                    Unusual => return Some(Found::Unusual),
                }
            }
            Some(Found::Result)
        })
    }

    fn any(self, waits: bool, index: Int, status: StatusOut) -> Option<bool> {
        let (mut found, all) = (abi::MPI_UNDEFINED, 0..self.slots.len());
        let has_result = self.until(waits, |state| {
            match self.find(state, all.clone(), [Done, Unusual]) {
                Some((first, Done)) => {
                    self.finish(state, first, status);
                    found = first as i32;
                }
                Some(_) => return Some(Found::Unusual),
                None if self.find(state, all.clone(), [Pending; 2]).is_some() => return None,
                None => status.write_empty(),
            }
            Some(Found::Result)
        })?;
        _ = index.set(found);
        Some(has_result)
    }

    fn some(self, waits: bool, outcount: Int, indices: Array<i32>, statuses: StatusesOut) -> Option<c_int> {
        let (indices, mut count, all) = (indices.cells(self.slots.len()).ok()?, 0, 0..self.slots.len());
        // Progress comes first, so that a request which is always ready cannot starve the others.
        self.shard.with(ShardState::progress);
        let has_result = self.until(waits, |state| {
            if self.find(state, all.clone(), [Unusual; 2]).is_some() {
                return Some(Found::Unusual);
            }
            for index in all.clone() {
                if self.state(state, index) == Done {
                    self.finish(state, index, statuses.at(count));
                    indices[count].set(index as i32);
                    count += 1;
                }
            }
            (count > 0 || self.find(state, all.clone(), [Pending; 2]).is_none()).then_some(Found::Result)
        })?;
        _ = outcount.set(if has_result && count == 0 { abi::MPI_UNDEFINED } else { count as i32 });
        DONE
    }
}

/// Ends a blocking call that has started some requests, of which there are at most two. The status is the first's.
#[inline(always)]
pub(super) fn wait_for(
    routine: &'static Routine,
    shard: &'static Shard,
    keys: &[Key],
    status: StatusOut,
) -> Option<c_int> {
    let slots =
        [0, 1].map(|index| Cell::new(keys.get(index).map_or(Handle::NULL, |&key| Handle::of_key(key))));
    let (slots, status) = (&slots[..keys.len()], |index| if index == 0 { status } else { StatusOut::IGNORE });
    (Completion { shard, slots })
        .all(true, status)
        .and(DONE)
        .or_else(|| Some(wait_generally(routine, slots, &status)))
}

#[cold]
fn wait_generally(routine: &'static Routine, slots: &[Slot], status: &dyn Fn(usize) -> StatusOut) -> c_int {
    enter(routine, Handle::<Comm>::default(), |cx| {
        let results =
            slots.chunks(1).enumerate().map(|(index, slot)| calls::wait_for(cx, slot, status(index)));
        results.fold(Ok(()), Result::and)
    })
}

fn tell(flag: Int, has_result: Option<bool>) -> Option<c_int> {
    _ = flag.set(has_result?);
    DONE
}

pub fn wait(_: &Routine, request: Array<Handle<Request>>, status: StatusOut) -> Option<c_int> {
    Completion::new(request.cells(1).ok()?)?.all(true, |_| status).and(DONE)
}

pub fn test(_: &Routine, request: Array<Handle<Request>>, flag: Int, status: StatusOut) -> Option<c_int> {
    tell(flag, Completion::new(request.cells(1).ok()?)?.all(false, |_| status))
}

pub fn waitall(_: &Routine, requests: Requests, statuses: StatusesOut) -> Option<c_int> {
    let slots = requests.cells().ok()?;
    let completion = Completion::new(slots)?;
    if statuses.is_ignored() {
        return completion.all_without_statuses().and(DONE);
    }
    completion.all(true, |index| statuses.at(index))?;
    statuses.write_successes(slots.len());
    DONE
}

pub fn testall(_: &Routine, requests: Requests, flag: Int, statuses: StatusesOut) -> Option<c_int> {
    tell(flag, Completion::new(requests.cells().ok()?)?.all(false, |index| statuses.at(index)))
}

pub fn waitany(_: &Routine, requests: Requests, index: Int, status: StatusOut) -> Option<c_int> {
    Completion::new(requests.cells().ok()?)?.any(true, index, status).and(DONE)
}

pub fn testany(_: &Routine, requests: Requests, index: Int, flag: Int, status: StatusOut) -> Option<c_int> {
    tell(flag, Completion::new(requests.cells().ok()?)?.any(false, index, status))
}

pub fn waitsome(
    _: &Routine,
    requests: Requests,
    outcount: Int,
    indices: Array<i32>,
    statuses: StatusesOut,
) -> Option<c_int> {
    Completion::new(requests.cells().ok()?)?.some(true, outcount, indices, statuses)
}

pub fn testsome(
    _: &Routine,
    requests: Requests,
    outcount: Int,
    indices: Array<i32>,
    statuses: StatusesOut,
) -> Option<c_int> {
    Completion::new(requests.cells().ok()?)?.some(false, outcount, indices, statuses)
}
