//! Persistent sends, receives and collectives. A start by the general path *lends* one to its shard, and hides its entry in the table
//! of requests. Any other use by the general path takes it back.

use std::cell::Cell;
use std::ffi::c_int;

use tutti_objects::{Comm, Key, Request, Shard};

use super::{DONE, is_second_thread};
use crate::args::{Array, Requests};
use crate::calls;
use crate::entry::{Routine, enter};
use crate::handle::Handle;
use crate::published::Published;
use crate::state::Mpi;

/// The key of each request that is lent. Its handle stands above it, since an entry may pass to another while it is read.
static LENT: Published = Published::new();

/// The key of a request, if it is lent. That ends only under its shard's lock.
#[inline]
pub(super) fn lent_key(handle: Handle<Request>) -> Option<Key> {
    let word = LENT.get(handle.bits())?;
    ((word >> 32) as u32 == handle.bits()).then_some(Key(word as u32))
}

impl Mpi {
    /// Starts a request in its shard, if it can be.
    #[inline(never)]
    pub fn start_in_shard(&self, handle: Handle<Request>) -> Option<()> {
        let mut table = self.requests.borrow_mut();
        let request = table.get_made(handle.bits()).filter(|request| request.activity.is_none())?;
        let transfer = request.persistent.clone()?;
        let number = transfer.shard()?;
        let open = || self.joined().filter(|_| is_second_thread())?.open_shard(number);
        let key = transfer.start_in(Shard::get(number).or_else(open)?)?;
        table.hide(handle.bits());
        LENT.set(handle.bits(), Some(u64::from(handle.bits()) << 32 | u64::from(key.0)));
        Some(())
    }

    pub(super) fn take_back(&self, handle: Handle<Request>, key: Key) {
        let shard = Shard::get(key.shard()).expect("a shard stays open");
        let activity = shard.take_back(key, || LENT.set(handle.bits(), None));
        self.requests.borrow_mut().reveal(handle.bits()).expect("it has been hidden").activity = activity;
    }
}

fn start_lent(slot: &Cell<Handle<Request>>) -> Option<()> {
    let key = lent_key(slot.get())?;
    Shard::get(key.shard())?.with(|state| state.start(key))
}

fn start_each(routine: &'static Routine, slots: &[Cell<Handle<Request>>]) -> Option<c_int> {
    match slots.iter().position(|slot| start_lent(slot).is_none()) {
        None => DONE,
        Some(0) => None,
        Some(first) => {
            Some(enter(routine, Handle::<Comm>::default(), |cx| calls::start_each(cx, &slots[first..])))
        }
    }
}

pub fn start(routine: &'static Routine, request: Array<Handle<Request>>) -> Option<c_int> {
    start_each(routine, request.cells(1).ok()?)
}

pub fn startall(routine: &'static Routine, requests: Requests) -> Option<c_int> {
    start_each(routine, requests.cells().ok()?)
}
