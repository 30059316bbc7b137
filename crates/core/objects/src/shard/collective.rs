//! Collectives in a shard.

use std::rc::Rc;

use tutti_coll::{Collective, Neighbors};
use tutti_datatype::Operation;
use tutti_engine::{Patience, Schedule, Started};
use tutti_transport::Peer;

use super::{ShardState, Transfer};
use crate::{Collectives, Datatype, Op};

/// What a shard keeps of a communicator for its collectives.
pub struct CommCopy {
    /// It counts the calls together with the original.
    pub collectives: Collectives,
    /// This rank's neighbours, if it has a topology.
    pub neighbors: Option<Rc<Neighbors>>,
}

/// The `Rc`s that these give are the shard's, and must all be dropped or given back before its lock is released.
impl ShardState {
    /// A communicator that it has been [told](crate::Comm::introduce_collectives) of.
    #[inline]
    pub fn comm(&mut self, handle: u32) -> Option<Rc<CommCopy>> {
        self.comms.get(handle).cloned()
    }

    /// A datatype that it has been [told](crate::Comm::introduce) of.
    #[inline]
    pub fn datatype(&mut self, handle: u32) -> Option<Rc<Datatype>> {
        self.datatypes.get(handle).cloned()
    }

    /// A predefined operation.
    #[inline]
    pub fn op(&mut self, operation: Operation) -> Rc<Op> {
        self.ops[operation as usize].get_or_insert_with(|| Rc::new(Op::Predefined(operation))).clone()
    }

    /// Fails unless a collective can start here. The error is whom to [switch](crate::Process::switch_all) to first.
    #[inline]
    pub fn admit(&mut self, comm: &Collectives, collective: &Collective) -> Result<(), Vec<Peer>> {
        let plan = comm.plan(collective);
        if self.engine.can_run(&comm.team, &plan) && self.items.make_room() {
            return Ok(());
        }
        Err(comm.team.partners(&plan).collect())
    }

    /// Starts a collective that has been admitted.
    pub fn start_run(&mut self, schedule: &Schedule) -> Transfer {
        Transfer::Run(match self.engine.start(schedule, Patience::Once) {
            Started::Done(result) => result.err().map(|error| self.engine.failed(error)),
            Started::Pending(op) => Some(op),
        })
    }
}
