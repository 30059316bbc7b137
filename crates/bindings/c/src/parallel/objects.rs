//! Finding objects without the library's lock. A program must not free one while another thread's call is being given it.

use std::sync::OnceLock;

use tutti_datatype::{Buffer, TypeMap};
use tutti_engine::RankMap;
use tutti_objects::{Datatype, Group, elements};
use tutti_rma::{Targets, Window};

use crate::fast_path::{PredefinedTables, RawElements};
use crate::handle::Handle;
use crate::published::PublishedRefs;
use crate::state::Mpi;

/// Those of the committed datatypes that parallel calls have met.
static TYPE_MAPS: PublishedRefs<TypeMap> = PublishedRefs::new();

/// Those of the groups that they have met.
static MEMBERS: PublishedRefs<RankMap> = PublishedRefs::new();

/// Those of the windows that threads may use.
static TARGETS: PublishedRefs<Targets> = PublishedRefs::new();

/// Records which window a handle now stands for, if any. The caller holds the library's lock.
pub fn publish_window(handle: u32, window: Option<&Window>) {
    // SAFETY: the table of handles keeps the window until it is published to be gone.
    unsafe { TARGETS.set(handle, window.and_then(Window::shared_targets)) }
}

/// Call when a handle stands for no datatype any more, with the library's lock.
pub fn forget_datatype(handle: u32) {
    TYPE_MAPS.remove(handle);
}

/// Likewise for a group.
pub fn forget_group(handle: u32) {
    MEMBERS.remove(handle);
}

pub(super) fn members<'call>(group: Handle<Group>) -> Option<&'call RankMap> {
    // SAFETY: the C caller does not free the group during its call.
    let find = || unsafe { MEMBERS.get(group.bits()) };
    // SAFETY: the table of handles keeps the group until it is forgotten here.
    let publish =
        |mpi: &Mpi| mpi.live(group).map(|it| unsafe { MEMBERS.set(group.bits(), Some(&it.rank_map)) });
    find().or_else(|| Mpi::with(publish).and_then(|()| find()))
}

#[inline(always)]
pub(super) fn targets<'call>(win: Handle<Window>) -> Option<&'call Targets> {
    // SAFETY: the C caller does not free the window during its call.
    unsafe { TARGETS.get(win.bits()) }
}

#[inline(always)]
pub(super) fn type_map<'call>(datatype: Handle<Datatype>) -> Option<&'call TypeMap> {
    // SAFETY: the C caller does not free the datatype during its call.
    let find = || unsafe { TYPE_MAPS.get(datatype.bits()) };
    find().or_else(|| publish_datatype(datatype).and_then(|()| find()))
}

#[cold]
fn publish_datatype(handle: Handle<Datatype>) -> Option<()> {
    Mpi::with(|mpi| {
        let datatype = mpi.live(handle).filter(|it| it.is_committed())?;
        // SAFETY: the table of handles keeps the datatype until it is forgotten here.
        unsafe { TYPE_MAPS.set(handle.bits(), Some(&datatype.map)) };
        Some(())
    })
}

/// The memory of elements, if that is the host's.
pub(super) fn buffer(RawElements { address, count, datatype }: RawElements) -> Option<Buffer> {
    let map = type_map(datatype).filter(|_| !address.is_in_place())?;
    // SAFETY: the C caller vouches for the elements until the operation on them is complete.
    unsafe { elements(address.base, count, map) }.ok().filter(|it| !it.is_on_device())
}

#[inline(always)]
pub(super) fn predefined() -> &'static PredefinedTables {
    static COPY: OnceLock<Box<PredefinedTables>> = OnceLock::new();
    COPY.get_or_init(|| Mpi::with(|mpi| Box::new(mpi.predefined.clone())))
}
