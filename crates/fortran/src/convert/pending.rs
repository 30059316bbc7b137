//! The copies of array sections that operations still use, and the calls that start and end those operations.
//!
//! While there is no such copy, each of these calls only reads a flag.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use smallvec::SmallVec;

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

struct Held {
    scratch: Scratch,
    owners: SmallVec<[Owner; 2]>,
}

struct Pending {
    /// By serial number, so that a call can leave alone what another thread has started since it began.
    copies: BTreeMap<u64, Held>,
    owned: BTreeSet<(Owner, u64)>,
    serial: u64,
    /// Requests that the program has freed, and that are kept to learn when their copies may go.
    orphans: Vec<i32>,
}

static IS_ANY: AtomicBool = AtomicBool::new(false);

/// No C function may be called in here, since it may call back.
fn with<T>(change: impl FnOnce(&mut Pending) -> T) -> T {
    static PENDING: Mutex<Pending> = Mutex::new(Pending {
        copies: BTreeMap::new(),
        owned: BTreeSet::new(),
        serial: 0,
        orphans: Vec::new(),
    });
    let mut pending = PENDING.lock().expect("a panic ends the process");
    let result = change(&mut pending);
    IS_ANY.store(!pending.copies.is_empty(), Relaxed);
    result
}

pub fn hold(owners: &[Owner], scratch: Scratch) {
    with(|pending| {
        pending.serial += 1;
        pending.owned.extend(owners.iter().map(|&owner| (owner, pending.serial)));
        pending.copies.insert(pending.serial, Held { scratch, owners: owners.into() });
    });
    reap(is_complete);
}

impl Pending {
    /// The serial numbers of some owners' copies, up to a last one.
    fn copies_of(&self, owners: RangeInclusive<Owner>, last: u64) -> SmallVec<[u64; 4]> {
        let owned = self.owned.range((*owners.start(), 0)..=(*owners.end(), last));
        owned.map(|&(_, serial)| serial).filter(|&serial| serial <= last).collect()
    }

    fn scratch(&mut self, serial: u64) -> &mut Scratch {
        &mut self.copies.get_mut(&serial).expect("what is owned is held").scratch
    }

    /// Writes back the copies up to a serial number, and drops them if their operations have ended.
    fn settle(&mut self, owners: RangeInclusive<Owner>, last: u64, have_ended: bool) {
        for serial in self.copies_of(owners, last) {
            self.scratch(serial).write_back();
            if have_ended && let Some(held) = self.copies.remove(&serial) {
                for owner in held.owners {
                    self.owned.remove(&(owner, serial));
                }
            }
        }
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
    let has_copy = |pending: &mut Pending| !pending.copies_of(only(owner), u64::MAX).is_empty();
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
                for serial in pending.copies_of(only(owner), u64::MAX) {
                    pending.scratch(serial).read();
                }
            }
        });
    }
}

/// Which of its requests a call has found complete, by what it tells Fortran.
#[derive(Clone, Copy)]
enum Found {
    All,
    AllIf(Ref<i32>),
    /// An index.
    Any(Ref<i32>),
    /// A count and indices.
    Some(Ref<i32>, Ref<i32>),
}

pub fn waiting(request: Ref<i32>, call: impl FnMut() -> i32) -> i32 {
    completing(1, request, Found::All, call)
}

pub fn testing(request: Ref<i32>, flag: Ref<i32>, call: impl FnMut() -> i32) -> i32 {
    completing(1, request, Found::AllIf(flag), call)
}

pub fn waiting_all(count: Ref<i32>, requests: Ref<i32>, call: impl FnMut() -> i32) -> i32 {
    completing(count.get(), requests, Found::All, call)
}

pub fn testing_all(count: Ref<i32>, requests: Ref<i32>, flag: Ref<i32>, call: impl FnMut() -> i32) -> i32 {
    completing(count.get(), requests, Found::AllIf(flag), call)
}

pub fn completing_any(
    count: Ref<i32>,
    requests: Ref<i32>,
    index: Ref<i32>,
    call: impl FnMut() -> i32,
) -> i32 {
    completing(count.get(), requests, Found::Any(index), call)
}

pub fn completing_some(
    count: Ref<i32>,
    requests: Ref<i32>,
    outcount: Ref<i32>,
    indices: Ref<i32>,
    call: impl FnMut() -> i32,
) -> i32 {
    completing(count.get(), requests, Found::Some(outcount, indices), call)
}

#[inline(always)]
fn completing(count: i32, requests: Ref<i32>, found: Found, mut call: impl FnMut() -> i32) -> i32 {
    if IS_ANY.load(Relaxed) { settle_requests(requests.elements(count), found, &mut call) } else { call() }
}

#[cold]
fn settle_requests(requests: &[Cell<i32>], found: Found, call: &mut dyn FnMut() -> i32) -> i32 {
    let before: Vec<_> = requests.iter().map(Cell::get).collect();
    let serial = with(|pending| pending.serial);
    let code = call();
    with(|pending| {
        let settle = |place: usize| {
            pending.settle(only(Owner::Request(before[place])), serial, requests[place].get() == REQUEST_NULL)
        };
        // Fortran counts from 1, and MPI_UNDEFINED is negative.
        let places = |indices: Ref<i32>, count: i32| {
            indices.elements(count).iter().filter_map(|index| usize::try_from(index.get() - 1).ok())
        };
        // After a failure it is not known which are complete, and writing back early does no harm.
        match if code == abi::MPI_SUCCESS { found } else { Found::All } {
            Found::AllIf(flag) if flag.get() == 0 => {}
            Found::All | Found::AllIf(_) => (0..requests.len()).for_each(settle),
            Found::Any(index) => places(index, 1).for_each(settle),
            Found::Some(count, indices) => places(indices, count.get()).for_each(settle),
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
