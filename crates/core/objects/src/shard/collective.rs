//! Collectives in a shard.

use std::rc::Rc;

use tutti_coll::{Collective, Neighbors};
use tutti_datatype::Operation;
use tutti_engine::{Areas, Patience, Reducer, Schedule, Started};
use tutti_error::Result;
use tutti_transport::Peer;

use super::{Shard, ShardState, ShardTask, Transfer};
use crate::comm::with_allreduce;
use crate::{Collectives, Datatype, Op, Series, lock};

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

    /// A user's operation that it has been [told](crate::Process::introduce_op) of.
    pub fn user_op(&mut self, handle: u32) -> Option<Rc<Op>> {
        self.user_ops.get(handle).cloned()
    }

    /// Fails unless a collective can start here. The error is whom to [switch](crate::Process::switch_all) to first.
    #[inline]
    pub fn admit(
        &mut self,
        comm: &Collectives,
        collective: &Collective,
    ) -> std::result::Result<(), Vec<Peer>> {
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

impl Shard {
    /// A barrier on a communicator that it has been told of, for a thread that holds no lock. Gives `None` if that is left
    /// to the general path.
    pub fn barrier(&'static self, comm: u32) -> Option<Result> {
        self.run(comm, Collective::Barrier, Areas::new(), Areas::new(), None)
    }

    /// Likewise for [`Comm::allreduce`](crate::Comm::allreduce).
    pub fn allreduce(&'static self, comm: u32, values: &mut [i64], operation: Operation) -> Option<Result> {
        with_allreduce(values, operation, |collective, send, receive, reducer| {
            self.run(comm, collective, send, receive, Some(reducer))
        })
    }

    fn run(
        &'static self,
        comm: u32,
        collective: Collective,
        send: Areas,
        receive: Areas,
        reducer: Option<Reducer>,
    ) -> Option<Result> {
        let started = self.with(|state| {
            let comm = &state.comm(comm)?.collectives;
            let schedule = || comm.schedule(&collective, send, receive, reducer, Series::Blocking);
            Some(state.admit(comm, &collective).map(|()| state.start_run(&schedule())))
        })?;
        let run = started
            .map_err(|partners| lock::locked(|| self.process.get().switch_all(self, partners)))
            .ok()?;
        let Some(op) = run.op() else { return Some(Ok(())) };
        let finish = |state: &mut ShardState| state.engine.is_done(op).then(|| run.finish(&mut state.engine));
        let sleep = || lock::locked(|| ShardTask::activity(self, run).wait(self.process.get()));
        Some(self.wait(finish).unwrap_or_else(sleep).error.map_or(Ok(()), Err))
    }

    /// Wakes a rank of this host, which may be waiting for a word in shared memory.
    pub fn ring(&self, peer: Peer) {
        self.briefly(|state| state.engine.transport().ring(peer));
    }
}
