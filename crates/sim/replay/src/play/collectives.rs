//! Collectives, by the library's own plans. The model times a blocking one by itself, and a nonblocking one's steps are
//! messages of its rank.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tutti_coll::{Domains, Home, Levels, Party, Step};
use tutti_error::{Result, bail};
use tutti_sim_protocol::Request;
use tutti_simulator::{Placement, Platform};
use tutti_transport::simulated::{
    Alarm, CollectiveStep, Delivery, MatchKey, SendCall, SimulatedCollective, Work,
};

use super::rank::{Awaited, OpId, Rank};
use crate::Trace;
use crate::trace::{Call, Mode, Name};

/// A call's context and tag.
type CallId = (u64, u32);

pub struct Collectives {
    /// For each of the trace's communicators.
    hosts: Vec<Option<Rc<Domains>>>,
    has_slots: bool,
    /// The numbers of the communicators that have overlapped calls. All their calls are messages, so as to match those.
    overlapped: FxHashSet<u32>,
    /// How many calls a rank has made on a communicator, blocking or not.
    calls: FxHashMap<(u32, u32, bool), u32>,
    /// The calls whose sends and receives do not pair up so far.
    unmatched: FxHashMap<CallId, Unmatched>,
}

struct Unmatched {
    /// A hash of each send's ends and length, less that of each receive's.
    sum: u64,
    /// The first rank that has made the call and the last, each with its action.
    callers: [(u32, usize); 2],
}

impl Collectives {
    pub fn new(trace: &Trace, platform: &Platform, placement: &Placement) -> Self {
        let has_slots = platform.config.costs.as_ref().is_some_and(|costs| costs.has_slots);
        let hosts =
            trace.comms.iter().map(|comm| Domains::new(comm.local.iter().map(|&rank| placement.host(rank))));
        let overlapped = trace.calls.iter().filter(|call| call.is_overlapped);
        Self {
            hosts: hosts.collect(),
            has_slots,
            overlapped: overlapped.map(|call| trace.comms[call.comm as usize].number).collect(),
            calls: FxHashMap::default(),
            unmatched: FxHashMap::default(),
        }
    }

    /// A rank's steps in its next collective.
    fn steps(
        &mut self,
        trace: &Trace,
        caller: (u32, usize),
        call: &Call,
        is_blocking: bool,
    ) -> Result<SimulatedCollective> {
        let (comm, me) = (&trace.comms[call.comm as usize], caller.0);
        let (rank, hosts) = (comm.rank_of(me)?, &self.hosts[call.comm as usize]);
        let mut shape = comm.shape(rank, hosts.clone());
        if self.has_slots && shape.size > 2 {
            let (local_rank, count) = hosts.as_ref().map_or((rank, shape.size), |hosts| {
                (hosts.local_rank(rank), hosts.members(hosts.of(rank)).len() as u32)
            });
            shape.slots = Some(Levels::new(local_rank, count, |_| Home::default()));
        }
        let plan = tutti_coll::plan(&shape, &call.collective);
        let hash = |from, to, len: usize| FxBuildHasher.hash_one((from, to, len));
        let sent = |to, len| hash(me, comm.locate(to), len);
        let received = |from, len| hash(comm.locate(from), me, len).wrapping_neg();
        let in_slots = |transfer, term: &dyn Fn(Party, usize) -> u64| {
            let terms =
                plan.others_in(transfer, rank).map(|part| term(Party::Local(part.rank), plan.agreed_len));
            terms.fold(0, u64::wrapping_add)
        };
        let terms = plan.steps.iter().map(|step| match step {
            Step::Send { to, data } => sent(*to, data.len),
            Step::Receive { from, data } | Step::ReceiveReduce { from, into: data, .. } => {
                received(*from, data.len)
            }
            Step::Publish(to) => in_slots(to, &sent),
            Step::Collect(from) | Step::CollectReduce { from, .. } => in_slots(from, &received),
            _ => 0,
        });
        let (sum, steps) =
            (terms.fold(0, u64::wrapping_add), plan.simulated_steps(rank, |party| comm.locate(party)));

        // As in the library, a rank may leave out a blocking call in which it has no data.
        let calls = self.calls.entry((me, comm.number, is_blocking)).or_default();
        let id =
            (u64::from(comm.number) << 8 | 1 << 7 | u64::from(is_blocking) << 6 | call.kind as u64, *calls);
        *calls += u32::from(!is_blocking || !call.collective.may_have_idle_ranks());
        self.add(id, sum, caller);
        Ok(SimulatedCollective { id, steps })
    }

    fn add(&mut self, id: CallId, sum: u64, caller: (u32, usize)) {
        match self.unmatched.entry(id) {
            Entry::Occupied(known) if known.get().sum.wrapping_add(sum) == 0 => _ = known.remove(),
            Entry::Occupied(known) => {
                let known = known.into_mut();
                (known.sum, known.callers[1]) = (known.sum.wrapping_add(sum), caller);
            }
            Entry::Vacant(place) if sum != 0 => _ = place.insert(Unmatched { sum, callers: [caller; 2] }),
            Entry::Vacant(_) => {}
        }
    }

    /// Fails unless each message of each call has had a receive of its length.
    pub fn check(&self, trace: &Trace) -> Result {
        let first =
            self.unmatched.values().map(|it| it.callers).min_by_key(|&[(rank, action), _]| (action, rank));
        let Some(mut callers) = first.map(Vec::from) else { return Ok(()) };
        callers.dedup();
        let lines = String::from_iter(
            callers.into_iter().map(|(rank, action)| format!("\n  {}", trace.quote(rank, action))),
        );
        bail!(Arg, "the ranks do not all make this collective call with the same root and counts:{lines}")
    }
}

impl Rank<'_, '_> {
    pub fn start_collective(&mut self, call: u32, id: Option<u32>) -> Result {
        let (trace, caller) = (self.job.trace, (self.state.number, self.state.next - 1));
        let call = &trace.calls[call as usize];
        let steps = self.job.collectives.steps(trace, caller, call, id.is_none() || call.is_overlapped)?;
        if id.is_some() || self.job.collectives.overlapped.contains(&trace.comms[call.comm as usize].number) {
            let op = self.new_op();
            self.job.ops[op].steps = Some(steps.into());
            self.state.in_background += 1;
            self.take_steps(op);
            self.start(op, id.map(|id| Name::of_collective(call.kind, id)));
        } else {
            self.ask(Request::Collective(steps));
            self.await_alarm(Alarm::CollectiveEnd, Awaited::Alarm);
        }
        Ok(())
    }

    /// Takes the steps of a nonblocking collective until one must wait.
    pub fn take_steps(&mut self, op: OpId) {
        let mut run = self.job.ops[op].steps.take().expect("it has steps left");
        let ((context, tag), me) = (run.id, self.state.number);
        let own_key = MatchKey { context, source: me, tag };
        // A receive may end at once, which must not end the operation.
        self.begin_transfer(op);
        while let Some(step) = run.steps.pop_front() {
            match step {
                CollectiveStep::Send { to, len } => {
                    self.pay_overhead(self.job.model.cost_of(me, Work::Step, len));
                    self.send(op, to, own_key, len, (Mode::Standard, SendCall::Nonblocking))
                }
                CollectiveStep::Offer { to, len } => {
                    self.post(op, to, own_key, len, (Delivery::Published, true))
                }
                CollectiveStep::Work(work, len) => self.pay_overhead(self.job.model.cost_of(me, work, len)),
                CollectiveStep::Receive { from } => self.receive(op, MatchKey { context, source: from, tag }),
                CollectiveStep::Wait if self.job.ops[op].in_flight > 1 => break,
                CollectiveStep::Wait => {}
            }
        }
        match run.steps.is_empty() {
            true => self.state.in_background -= 1,
            false => self.job.ops[op].steps = Some(run),
        }
        self.end_transfer(op);
    }
}
