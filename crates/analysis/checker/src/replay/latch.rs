//! What a process waits for in the replay: that another process, or each member of a communicator, has reached a step.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashSet;
use tutti_journal::{Comm, ProcessId};

use super::VectorClock;

enum Waiting {
    One(ProcessId),
    All {
        comm: Rc<Comm>,
        arrived: FxHashSet<ProcessId>,
        /// The position in the communicator of the first member that has not arrived.
        awaited: u32,
    },
    Nobody,
}

pub struct Latch {
    waiting: RefCell<Waiting>,
    /// The join of the clocks of those that have arrived.
    clock: RefCell<Option<VectorClock>>,
}

fn member(comm: &Comm, place: u32) -> Option<ProcessId> {
    let Some(place) = place.checked_sub(comm.local.size()) else { return Some(comm.local.get(place)) };
    comm.remote.as_ref().filter(|remote| place < remote.size()).map(|remote| remote.get(place))
}

impl Latch {
    pub fn of_one(process: ProcessId) -> Rc<Self> {
        Self::new(Waiting::One(process))
    }

    pub fn of_all(comm: Rc<Comm>) -> Rc<Self> {
        Self::new(Waiting::All { comm, arrived: FxHashSet::default(), awaited: 0 })
    }

    fn new(waiting: Waiting) -> Rc<Self> {
        Rc::new(Self { waiting: RefCell::new(waiting), clock: RefCell::default() })
    }

    /// A process that must still arrive before it opens.
    pub fn awaited(&self) -> Option<ProcessId> {
        match &*self.waiting.borrow() {
            Waiting::One(process) => Some(*process),
            Waiting::All { comm, awaited, .. } => member(comm, *awaited),
            Waiting::Nobody => None,
        }
    }

    pub fn clock(&self) -> Option<Ref<'_, VectorClock>> {
        Ref::filter_map(self.clock.borrow(), Option::as_ref).ok()
    }

    pub(super) fn arrive(&self, process: ProcessId, clock: &VectorClock) {
        match &mut *self.clock.borrow_mut() {
            Some(known) => known.join(clock),
            nothing => *nothing = Some(clock.clone()),
        }
        match &mut *self.waiting.borrow_mut() {
            Waiting::All { comm, arrived, awaited } => {
                arrived.insert(process);
                while member(comm, *awaited).is_some_and(|member| arrived.remove(&member)) {
                    *awaited += 1;
                }
            }
            one => *one = Waiting::Nobody,
        }
    }
}
