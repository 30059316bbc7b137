//! Making and freeing windows. If any rank cannot make its part, all get an error.

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr;
use std::rc::Rc;

use tutti_error::{Result, ensure, error};
use tutti_objects::{Comm, Errhandler, Info, Metadata, ObjectKind};
use tutti_shm::Region;
use tutti_sys::cpu::is_under_valgrind;
use zerocopy::{FromBytes, IntoBytes};

use crate::control::Control;
use crate::epoch::{Epoch, TargetEpoch};
use crate::memory::{LARGE, Memory, require_available};
use crate::message::{Messaging, MessagingResources, new_window_id};
use crate::single_copy::kernel_can_copy;
use crate::targets::{AtomicCell, Target, Targets};
use crate::{Flavor, Part, Window, break_off_at_fault, fabric, hints};

/// What one rank brings to a new window, as the user gave it.
pub struct Contribution {
    /// The call.
    pub flavor: Flavor,
    /// The user's memory, for [`Flavor::Create`]; else null.
    pub base: *mut u8,
    /// In bytes.
    pub size: i64,
    /// The bytes in one step of a displacement.
    pub disp_unit: i64,
    /// What [`Heap::name_of`](crate::Heap::name_of) gives for the user's memory.
    pub name: Option<u64>,
}

impl Contribution {
    fn check(&self) -> Result {
        let Self { flavor, base, size, disp_unit, .. } = *self;
        ensure!(size >= 0, Size, "size is {size}, but must be 0 or more");
        ensure!(disp_unit > 0, Disp, "disp_unit is {disp_unit}, but must be 1 or more");
        ensure!(
            flavor != Flavor::Create || size == 0 || !base.is_null(),
            Base,
            "base is null, but size is {size}"
        );
        Ok(())
    }
}

/// What each rank tells the others.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Entry {
    size: usize,
    disp_unit: usize,
    alignment: usize,
    /// By which the user's memory can be mapped, or 0.
    name: u64,
    /// Of the user's memory.
    address: u64,
    id: u32,
    wants_messages: u8,
    allows_fabric: u8,
    allows_gaps: u8,
    allows_single_copy: u8,
    /// Whether its threads may call MPI at once.
    has_threads: u64,
}

impl Entry {
    /// Maps another rank's memory, if it has a name.
    fn mapping(&self, comm: &Comm, rank: u32) -> Result<Option<Region>> {
        let map = || {
            comm.process.engine().transport().shm().map_region(comm.group.peer(rank), self.name, self.size, 1)
        };
        let mapping = (self.name != 0 && rank != comm.rank).then(map).transpose();
        mapping.map_err(|cause| error!(NoMem, "cannot map the memory of rank {rank}: {cause}"))
    }
}

/// Where the words and the data of some ranks lie in a window's memory.
struct Offsets {
    /// The offsets of both, for each rank that has its words there.
    places: Vec<Option<(usize, usize)>>,
    /// Whether each rank's data starts where the one before ends.
    gapless: bool,
    alignment: usize,
    len: usize,
}

impl Offsets {
    fn new(flavor: Flavor, entries: &[Entry], is_included: impl Fn(usize) -> bool) -> Self {
        let alignment = entries.iter().map(|entry| entry.alignment).fold(Control::ALIGNMENT, usize::max);
        let gapless = flavor == Flavor::Shared && entries.iter().any(|entry| entry.allows_gaps == 0);
        let (stride, included) =
            (Control::len(entries.len() as u32), (0..entries.len()).filter(|&rank| is_included(rank)));
        let (mut places, mut len) =
            (vec![None; entries.len()], (included.clone().count() * stride).next_multiple_of(alignment));
        for (index, rank) in included.enumerate() {
            let start = if gapless { len } else { len.next_multiple_of(alignment) };
            places[rank] = Some((index * stride, start));
            len = start + if flavor == Flavor::Create { 0 } else { entries[rank].size };
        }
        Self { places, gapless, alignment, len }
    }
}

/// Collective. The memory for the words of all ranks, unless any cannot map it. Messages then do their work.
fn shared_words(comm: &Comm) -> Option<Memory> {
    let len = comm.size() as usize * Control::len(comm.size());
    comm.agree(Memory::shared(comm, len, Control::ALIGNMENT)).ok()
}

impl Window {
    /// Collective over `comm`.
    ///
    /// # Safety
    /// The memory that `contribution` names stays valid until the window is freed.
    pub unsafe fn new(
        comm: &Comm,
        contribution: &Contribution,
        info: &Info,
        errhandler: Rc<Errhandler>,
    ) -> Result<Rc<Self>> {
        comm.require_intra()?;
        let parent = comm.process.is_fault_tolerant().then(|| Rc::new(comm.dup_for_object()));
        // SAFETY: passed on from the caller.
        let made = unsafe {
            Self::create(parent.as_deref().unwrap_or(comm), parent.clone(), contribution, info, errhandler)
        };
        match parent {
            Some(parent) => break_off_at_fault(&parent, made),
            None => made,
        }
    }

    /// # Safety
    /// As for [`Self::new`].
    unsafe fn create(
        comm: &Comm,
        fault_tolerance: Option<Rc<Comm>>,
        contribution: &Contribution,
        info: &Info,
        errhandler: Rc<Errhandler>,
    ) -> Result<Rc<Self>> {
        // A free may then leave other ranks behind, which must not write to this one's memory.
        let is_sole_writer = fault_tolerance.is_some();
        let (mut comm, flavor, mut hints) =
            (comm.dup_for_object(), contribution.flavor, hints::initial(info));
        comm.set_hints(info);
        comm.agree(contribution.check())?;
        let allocates = matches!(flavor, Flavor::Allocate | Flavor::Shared);
        let forces_fabric = comm.process.engine().transport().forces_fabric()
            || !allocates && !comm.process.engine().transport().shm().can_map(comm.size() as usize);
        // Valgrind cannot see another process write, and would take what it has put for uninitialized.
        let allows_single_copy = !is_under_valgrind()
            && !is_sole_writer
            && (contribution.size == 0 || kernel_can_copy(contribution.base.addr()))
            && !comm.process.engine().transport().shm().is_limited();
        let entries = comm.allgather(Entry {
            size: contribution.size as usize,
            disp_unit: contribution.disp_unit as usize,
            alignment: hints.hint(hints::ALIGNMENT).unwrap_or(1),
            name: contribution.name.filter(|_| contribution.size > 0 && !is_sole_writer).unwrap_or(0),
            address: contribution.base as u64,
            id: new_window_id(comm.process),
            wants_messages: (forces_fabric || hints.hint(hints::MESSAGES) == Some(true)).into(),
            allows_fabric: (hints.hint(hints::MESSAGES) != Some(true)
                && !is_sole_writer
                && fabric::reaches(&comm))
            .into(),
            allows_gaps: (hints.hint(hints::NONCONTIGUOUS) == Some(true)).into(),
            allows_single_copy: allows_single_copy.into(),
            has_threads: comm.process.has_granted_threads().into(),
        })?;
        let hosts = comm.group.hosts();
        ensure!(
            flavor != Flavor::Shared || hosts.is_none(),
            RmaShared,
            "the communicator's ranks are on several hosts: split it by MPI_COMM_TYPE_SHARED first"
        );
        let is_named =
            entries.iter().any(|it| it.name != 0) && entries.iter().all(|it| it.name != 0 || it.size == 0);
        let can_share = hosts.is_none() && entries.iter().all(|it| it.wants_messages == 0);
        let all_mapped = flavor == Flavor::Shared || (allocates || is_named) && can_share;
        let host = |rank: usize| hosts.map(|hosts| hosts.of(rank as u32));
        let sizes = entries.iter().map(|entry| entry.size as u128);
        let is_large = allocates && sizes.clone().sum::<u128>() >= LARGE as u128;
        if is_large {
            // No rank may reserve memory while another is still counting what is left.
            let here = sizes.enumerate().filter(|&(rank, _)| host(rank) == host(comm.rank as usize));
            comm.agree(require_available(comm.process, here.map(|(_, size)| size).sum()))?;
        }
        hints.set(hints::MESSAGES, (!all_mapped).to_string());

        if all_mapped && comm.size() > 1 {
            comm.process.with_simulated_network(|network| network.serialize_ranks());
        }

        let (me, ranks) = (comm.rank as usize, comm.size());
        let may_copy = can_share && ranks > 1 && entries.iter().all(|it| it.allows_single_copy != 0);
        let words = (may_copy && !all_mapped).then(|| shared_words(&comm)).flatten();
        let shares_words = all_mapped || words.is_some();
        let offsets = Offsets::new(flavor, &entries, |rank| shares_words || rank == me);
        let mappings = entries.iter().zip(0..).map(|(entry, rank)| entry.mapping(&comm, rank));
        let mappings: Vec<_> =
            if all_mapped && is_named { comm.agree(mappings.collect())? } else { Vec::new() };
        let Offsets { len, alignment, .. } = offsets;
        let mut memory = match words {
            Some(words) => words,
            None if all_mapped => comm.agree(Memory::shared(&comm, len, alignment))?,
            None => {
                let own = is_large.then(|| Memory::own(comm.process, len, alignment)).flatten();
                comm.agree(own.map_or_else(|| Memory::private(len, alignment, Control::len(ranks)), Ok))?
            }
        };
        let held = entries.iter().zip(&offsets.places).filter(|(_, place)| allocates && place.is_some());
        let reserved = memory.reserve(held.map(|(entry, _)| entry.size).sum(), me == 0);
        let target = |(rank, entry): (usize, &Entry)| {
            let place = offsets.places[rank];
            let at = |offset| memory.base().wrapping_add(offset);
            let (base, size) = match place {
                Some(_) if allocates && entry.size == 0 && !offsets.gapless => (ptr::null_mut(), 0),
                Some((_, data)) if allocates => (at(data), entry.size),
                Some(_) if rank == me => (contribution.base, entry.size),
                Some(_) if let Some(Some(mapping)) = mappings.get(rank) => (mapping.base(), entry.size),
                _ => (ptr::null_mut(), 0),
            };
            Target {
                part: Part { base, size, disp_unit: entry.disp_unit },
                size: entry.size,
                address: entry.address,
                is_mapped: all_mapped || rank == me,
                // SAFETY: the words lie in zeroed memory, which goes only when the window is of no more use.
                control: place.map(|(words, _)| unsafe { Control::at(at(words), ranks) }),
                access: AtomicCell::new(TargetEpoch::Closed),
                id: entry.id,
            }
        };
        let targets = entries.iter().enumerate().map(target).collect();
        // Each shard with such windows has a dispatcher to poll, which a program without threads is spared.
        let wants_shard = all_mapped || entries.iter().any(|it| it.has_threads != 0);
        let shard = (wants_shard && fault_tolerance.is_none()).then(|| comm.assign_shard()).flatten();
        let payloads = (!all_mapped && ranks > 1).then(|| comm.dup_for_object());
        let messaging =
            payloads.as_ref().map(|payloads| Messaging::new(&comm, payloads, shard, shares_words));
        let window = Rc::new(Self {
            targets: Targets::new(targets, &comm, flavor, shard, messaging),
            polls: Cell::new(Self::first_poll(comm.process)),
            messaging: payloads
                .map(|payloads| MessagingResources { payloads, needs_thread: Cell::new(false) }),
            comm,
            is_direct: (all_mapped || ranks == 1) && fault_tolerance.is_none(),
            fault_tolerance,
            fabric: OnceCell::new(),
            memory: RefCell::new(Some(memory)),
            mappings: RefCell::new(mappings),
            hints: RefCell::new(hints),
            metadata: Metadata::new(ObjectKind::Win, Some(errhandler)),
            narrow_disp_unit: contribution.disp_unit.try_into().unwrap_or(i32::MAX),
        });
        let uses_fabric = window.messaging.is_some()
            && !can_share
            && flavor != Flavor::Dynamic
            && entries.iter().all(|it| it.allows_fabric != 0);
        let registered = if uses_fabric { window.register_with_fabric() } else { Ok(()) };
        let agreed = window.comm.agree(window.start_messaging().and(reserved).and(registered));
        break_off_at_fault(&window.comm, agreed).inspect_err(|_| window.release_resources())?;
        Ok(window)
    }

    /// Fails if this process is still in an epoch, in which case the window cannot be freed. A fault may have left one open.
    pub fn require_idle(&self) -> Result {
        if self.fault_tolerance.is_some() && self.require_all().is_err() {
            return Ok(());
        }
        self.targets.require_no_access().and(self.targets.require_no_exposure())
    }

    /// `MPI_Win_free`, of an idle window. It is of no more use afterwards, even if this fails.
    pub fn free(&self) -> Result {
        let drained = self.drain_messages();
        let barrier = break_off_at_fault(&self.comm, self.comm.barrier());
        self.release_resources();
        barrier.and(drained)
    }

    fn release_resources(&self) {
        self.targets.epoch.set(Epoch::Closed);
        self.stop_messaging();
        self.deregister_from_fabric();
        self.mappings.take();
        match self.memory.take() {
            Some(memory) if self.fault_tolerance.is_some() => self.leave_memory(memory),
            memory => memory.into_iter().for_each(|memory| memory.release(self.comm.rank == 0)),
        }
    }
}
