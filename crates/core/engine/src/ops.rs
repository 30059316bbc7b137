//! The places of the operations. Unlike a slab's, they are filled and emptied where they lie, with no copy.

use std::mem;
use std::ops::{Index, IndexMut};

use crate::op::{Op, Owner, Work};
use crate::{OpId, Outcome};

/// A vacant place looks like a plan that has ended.
#[derive(Default)]
pub(crate) struct Ops {
    places: Vec<Op>,
    vacant: Vec<OpId>,
}

impl Ops {
    #[inline(always)]
    pub fn insert(&mut self, work: Work, pending: usize) -> OpId {
        let id = self.vacant.pop().unwrap_or_else(|| self.grow());
        let op = &mut self[id];
        op.pending = pending;
        // It holds nothing, but only this tells the compiler so.
        mem::forget(mem::replace(&mut op.work, work));
        id
    }

    #[cold]
    fn grow(&mut self) -> OpId {
        self.places.push(Op {
            pending: 0,
            owner: Owner::Caller,
            outcome: Outcome::default(),
            work: Work::Tail,
        });
        OpId(self.places.len() as u32 - 1)
    }

    /// Forgets an operation that is complete.
    #[inline(always)]
    pub fn remove(&mut self, id: OpId) -> Outcome {
        let op = &mut self[id];
        let outcome = mem::take(&mut op.outcome);
        match &mut op.work {
            Work::Receive(receive) if receive.sink.address().is_some() => {
                mem::forget(mem::replace(&mut op.work, Work::Tail));
            }
            work => *work = Work::Tail,
        }
        op.owner = Owner::Caller;
        self.vacant.push(id);
        outcome
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.places.len() - self.vacant.len()
    }

    /// Those that are not complete.
    pub fn pending(&self) -> Vec<OpId> {
        self.iter().filter(|(_, op)| op.pending > 0).map(|(id, _)| id).collect()
    }

    /// All places, the vacant ones too.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (OpId, &Op)> {
        (0..self.places.len() as u32).map(OpId).zip(&self.places)
    }
}

impl Index<OpId> for Ops {
    type Output = Op;

    #[inline(always)]
    fn index(&self, id: OpId) -> &Op {
        &self.places[id.0 as usize]
    }
}

impl IndexMut<OpId> for Ops {
    #[inline(always)]
    fn index_mut(&mut self, id: OpId) -> &mut Op {
        &mut self.places[id.0 as usize]
    }
}
