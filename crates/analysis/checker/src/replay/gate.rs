//! What a process waits for in the replay: that another process, or each member of a communicator, has come somewhere.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashSet;
use tutti_journal::{Comm, ProcessId};

use super::Clock;

enum Keepers {
    One(ProcessId),
    All {
        comm: Rc<Comm>,
        arrived: FxHashSet<ProcessId>,
        /// The place in the communicator of the first that has not.
        awaited: u32,
    },
    Gone,
}

pub struct Gate {
    keepers: RefCell<Keepers>,
    /// All that those knew who have come.
    clock: RefCell<Option<Clock>>,
}

fn member(comm: &Comm, place: u32) -> Option<ProcessId> {
    let Some(place) = place.checked_sub(comm.local.size()) else { return Some(comm.local.get(place)) };
    comm.remote.as_ref().filter(|remote| place < remote.size()).map(|remote| remote.get(place))
}

impl Gate {
    pub fn of_one(keeper: ProcessId) -> Rc<Self> {
        Self::new(Keepers::One(keeper))
    }

    pub fn of_all(comm: Rc<Comm>) -> Rc<Self> {
        Self::new(Keepers::All { comm, arrived: FxHashSet::default(), awaited: 0 })
    }

    fn new(keepers: Keepers) -> Rc<Self> {
        Rc::new(Self { keepers: RefCell::new(keepers), clock: RefCell::default() })
    }

    /// One who must still come before it opens.
    pub fn awaited(&self) -> Option<ProcessId> {
        match &*self.keepers.borrow() {
            Keepers::One(keeper) => Some(*keeper),
            Keepers::All { comm, awaited, .. } => member(comm, *awaited),
            Keepers::Gone => None,
        }
    }

    pub fn clock(&self) -> Option<Ref<'_, Clock>> {
        Ref::filter_map(self.clock.borrow(), Option::as_ref).ok()
    }

    pub(super) fn arrive(&self, keeper: ProcessId, clock: &Clock) {
        match &mut *self.clock.borrow_mut() {
            Some(known) => known.join(clock),
            nothing => *nothing = Some(clock.clone()),
        }
        match &mut *self.keepers.borrow_mut() {
            Keepers::All { comm, arrived, awaited } => {
                arrived.insert(keeper);
                while member(comm, *awaited).is_some_and(|member| arrived.remove(&member)) {
                    *awaited += 1;
                }
            }
            one => *one = Keepers::Gone,
        }
    }
}
