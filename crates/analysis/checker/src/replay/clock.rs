//! Vector clocks: how far each process must have come before a step of one of them.

use std::rc::Rc;

/// Clones share the vector until one of them learns more.
#[derive(Clone)]
pub struct VectorClock {
    owner: usize,
    tick: u64,
    others: Rc<Vec<u64>>,
    /// Its owner may also have observed anything up to this time in a way that the replay cannot follow, such as through
    /// a flag in a window.
    observed_until: Option<u64>,
}

impl VectorClock {
    pub fn new(owner: usize) -> Self {
        Self { owner, tick: 0, others: Rc::default(), observed_until: None }
    }

    /// The number of its owner's current step.
    pub fn now(&self) -> u64 {
        self.tick
    }

    pub fn advance(&mut self) {
        self.tick += 1;
    }

    /// Whether it comes after that step of a process, in any run.
    pub fn follows(&self, process: usize, tick: u64) -> bool {
        tick <= if process == self.owner { self.tick } else { self.others.get(process).copied().unwrap_or(0) }
    }

    pub fn observed_until(&self) -> Option<u64> {
        self.observed_until
    }

    /// Its owner may have observed anything that happened by this time.
    pub fn observe(&mut self, time: u64) {
        self.observed_until = self.observed_until.max(Some(time));
    }

    pub fn join(&mut self, other: &Self) {
        let own = Rc::make_mut(&mut self.others);
        own.resize(own.len().max(other.others.len()).max(other.owner + 1), 0);
        own.iter_mut().zip(other.others.iter()).for_each(|(own, other)| *own = (*own).max(*other));
        own[other.owner] = own[other.owner].max(other.tick);
        self.observed_until = self.observed_until.max(other.observed_until);
    }
}
