//! What a window is, and what can be asked of it.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use tutti_error::{Result, ensure};
use tutti_objects::{Comm, Info, Metadata, Object, Shard};
use tutti_shm::Region;

use crate::fabric::FabricAccess;
use crate::memory::Memory;
use crate::message::MessagingResources;
use crate::targets::Targets;

/// The call that made a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// `MPI_Win_create`
    Create,
    /// `MPI_Win_allocate`
    Allocate,
    /// `MPI_Win_allocate_shared`
    Shared,
    /// `MPI_Win_create_dynamic`
    Dynamic,
}

/// One rank's memory in a window, as far as this process can load from it and store to it.
#[derive(Clone, Copy)]
pub struct Part {
    /// Its address here.
    pub base: *mut u8,
    /// Its bytes, or 0 if it is not mapped.
    pub size: usize,
    /// The bytes in one step of a displacement.
    pub disp_unit: usize,
}

/// A window.
pub struct Window {
    /// Its ranks.
    pub targets: Targets,
    /// Counts the calls that a program may poll with.
    pub(crate) polls: Cell<u8>,
    /// A private duplicate of the user's communicator.
    pub comm: Comm,
    /// Present in a fault-tolerant job: the duplicate between the user's communicator and that one, which passes a revocation on.
    pub(crate) fault_tolerance: Option<Rc<Comm>>,
    /// Whether a memory barrier is all that a flush needs: all ranks are mapped, and none can die.
    pub(crate) is_direct: bool,
    /// Present if the other ranks are reached by messages.
    pub(crate) messaging: Option<MessagingResources>,
    /// Set if the fabric can reach them too.
    pub(crate) fabric: OnceCell<FabricAccess>,
    pub(crate) memory: RefCell<Option<Memory>>,
    /// The parts of other ranks' heaps that are mapped here.
    pub(crate) mappings: RefCell<Vec<Option<Region>>>,
    pub(crate) hints: RefCell<Info>,
    pub(crate) metadata: Metadata,
    /// This rank's displacement unit as the `int` that `MPI_WIN_DISP_UNIT` points to, or as near as that gets.
    pub narrow_disp_unit: i32,
}

impl Window {
    /// This rank's memory.
    pub fn own(&self) -> &Part {
        self.targets.own()
    }

    /// The bytes in one step of a displacement at a rank.
    pub fn disp_unit(&self, rank: u32) -> Result<usize> {
        Ok(self.targets.of(rank)?.part.disp_unit)
    }

    /// `MPI_Win_shared_query`. A `rank` of `None` is `MPI_PROC_NULL`.
    pub fn shared_query(&self, rank: Option<u32>) -> Result<Part> {
        ensure!(
            self.targets.flavor != Flavor::Dynamic,
            RmaFlavor,
            "win is dynamic, so it has no memory to share"
        );
        Ok(match rank {
            Some(rank) => self.targets.of(rank)?.part,
            // Where messages reach the other ranks, every rank answers for rank 0, shared or not.
            None if self.messaging.is_some() => self.targets[0].part,
            None => self.targets.iter().find(|it| it.part.size > 0).unwrap_or(&self.targets[0]).part,
        })
    }

    /// Its ranks, if threads may use them without the library's lock: none can die, and all are mapped unless it has a shard.
    pub fn shared_targets(&self) -> Option<&Targets> {
        (self.targets.shard.is_some() || self.is_direct && self.targets.flavor != Flavor::Dynamic)
            .then_some(&self.targets)
    }

    /// Lets threads open and close its epochs without the library's lock. They wait in its shard, which is to know it by a handle.
    pub fn admit_threads(&self, shard: &Shard, handle: u32) {
        self.comm.introduce_collectives(shard, handle);
        self.targets.admit_threads();
    }
}

impl Object for Window {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}
