//! The copies of array sections that operations still use, and the calls that start and end those operations.
//!
//! While there is no such copy, each of these calls only reads a flag.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::scratch::Scratch;
use crate::c::{self, Handle, Request};
use crate::reference::Ref;

pub const REQUEST_NULL: i32 = abi::MPI_REQUEST_NULL as i32;

/// Whose end frees a copy, by Fortran's handles.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Request(i32),
    /// A window and a target.
    Epoch(i32, i32),
    /// A file.
    Access(i32),
}

struct Pending {
    /// With a serial number, so that a call leaves alone what another thread has started since it began.
    copies: BTreeMap<(Owner, u64), Scratch>,
    serial: u64,
    /// Requests that the program has freed, and that are kept to learn when their copies may go.
    orphans: Vec<i32>,
}

static IS_ANY: AtomicBool = AtomicBool::new(false);

/// No C function may be called in here, since it may call back.
fn with<T>(change: impl FnOnce(&mut Pending) -> T) -> T {
    static PENDING: Mutex<Pending> =
        Mutex::new(Pending { copies: BTreeMap::new(), serial: 0, orphans: Vec::new() });
    let mut pending = PENDING.lock().expect("a panic ends the process");
    let result = change(&mut pending);
    IS_ANY.store(!pending.copies.is_empty(), Relaxed);
    result
}

pub fn hold(owner: Owner, scratch: Scratch) {
    with(|pending| {
        pending.serial += 1;
        pending.copies.insert((owner, pending.serial), scratch);
    });
    reap(is_complete);
}

impl Pending {
    /// Writes back the copies up to a serial number, and drops them if their operations have ended.
    fn settle(&mut self, owners: RangeInclusive<Owner>, serial: u64, have_ended: bool) {
        let range = (*owners.start(), 0)..=(*owners.end(), serial);
        let settled = self.copies.extract_if(range, |&(_, own), scratch| {
            own <= serial && {
                scratch.write_back();
                have_ended
            }
        });
        settled.for_each(drop);
    }
}

fn only(owner: Owner) -> RangeInclusive<Owner> {
    owner..=owner
}

fn is_complete(request: i32) -> bool {
    let (request, mut flag) = (Request::from_fortran(request), 0);
    // SAFETY: it writes one integer.
    let code = unsafe { c::PMPI_Request_get_status(request, &mut flag, abi::MPI_STATUS_IGNORE as *mut _) };
    flag != 0 || code != abi::MPI_SUCCESS
}

/// Frees the orphans that may go. The copy of one that is still active must stay.
fn reap(may_go: fn(i32) -> bool) {
    for orphan in with(|pending| std::mem::take(&mut pending.orphans)) {
        if !may_go(orphan) {
            with(|pending| pending.orphans.push(orphan));
            continue;
        }
        let has_ended = is_complete(orphan);
        with(|pending| pending.settle(only(Owner::Request(orphan)), u64::MAX, has_ended));
        // SAFETY: it is given one handle.
        unsafe { c::PMPI_Request_free(&mut Request::from_fortran(orphan)) };
    }
}

pub fn finalizing(call: impl FnOnce() -> i32) -> i32 {
    reap(|_| true);
    call()
}

pub fn freeing(request: Ref<i32>, call: impl FnOnce() -> i32) -> i32 {
    let owner = Owner::Request(request.get());
    let has_copy =
        |pending: &mut Pending| pending.copies.range((owner, 0)..=(owner, u64::MAX)).next().is_some();
    if !IS_ANY.load(Relaxed) || !with(has_copy) {
        return call();
    }
    with(|pending| pending.orphans.push(request.get()));
    request.set(REQUEST_NULL);
    reap(is_complete);
    abi::MPI_SUCCESS
}

pub fn starting(request: Ref<i32>, call: impl FnOnce() -> i32) -> i32 {
    read_anew(request.elements(1));
    call()
}

pub fn starting_each(count: Ref<i32>, requests: Ref<i32>, call: impl FnOnce() -> i32) -> i32 {
    read_anew(requests.elements(count.get()));
    call()
}

fn read_anew(requests: &[Cell<i32>]) {
    if IS_ANY.load(Relaxed) {
        with(|pending| {
            for owner in requests.iter().map(|request| Owner::Request(request.get())) {
                pending
                    .copies
                    .range_mut((owner, 0)..=(owner, u64::MAX))
                    .for_each(|(_, scratch)| scratch.read());
            }
        });
    }
}

pub fn completing(request: Ref<i32>, mut call: impl FnMut() -> i32) -> i32 {
    if IS_ANY.load(Relaxed) { settle_requests(request.elements(1), &mut call) } else { call() }
}

pub fn completing_each(count: Ref<i32>, requests: Ref<i32>, mut call: impl FnMut() -> i32) -> i32 {
    if IS_ANY.load(Relaxed) { settle_requests(requests.elements(count.get()), &mut call) } else { call() }
}

/// Writing back early does no harm, so there is no need to ask which of the requests are complete.
#[cold]
fn settle_requests(requests: &[Cell<i32>], call: &mut dyn FnMut() -> i32) -> i32 {
    let (before, serial) =
        (requests.iter().map(Cell::get).collect::<Vec<_>>(), with(|pending| pending.serial));
    let code = call();
    with(|pending| {
        for (before, after) in before.into_iter().zip(requests) {
            pending.settle(only(Owner::Request(before)), serial, after.get() == REQUEST_NULL);
        }
    });
    reap(is_complete);
    code
}

fn ending(owners: RangeInclusive<Owner>, call: impl FnOnce() -> i32) -> i32 {
    let serial = IS_ANY.load(Relaxed).then(|| with(|pending| pending.serial));
    let code = call();
    if let Some(serial) = serial {
        with(|pending| pending.settle(owners, serial, code == abi::MPI_SUCCESS));
    }
    code
}

pub fn ending_epoch(win: Ref<i32>, call: impl FnOnce() -> i32) -> i32 {
    ending(Owner::Epoch(win.get(), i32::MIN)..=Owner::Epoch(win.get(), i32::MAX), call)
}

pub fn flushing(win: Ref<i32>, target: Ref<i32>, call: impl FnOnce() -> i32) -> i32 {
    ending(only(Owner::Epoch(win.get(), target.get())), call)
}

pub fn ending_access(file: Ref<i32>, call: impl FnOnce() -> i32) -> i32 {
    ending(only(Owner::Access(file.get())), call)
}
