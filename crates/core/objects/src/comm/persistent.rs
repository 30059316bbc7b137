//! Persistent sends, receives and collectives.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tutti_coll::Plan;
use tutti_datatype::Buffer;
use tutti_engine::{Combiner, Mode, Reducer, Schedule, Team};
use tutti_error::Result;

use crate::shard::Start;
use crate::{Activity, Comm, Key, Persistent, Shard, Source};

/// The arguments that only a send or only a receive has. `None` is `MPI_PROC_NULL` or `MPI_ANY_TAG`.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum Direction {
    Send { dest: Option<u32>, tag: u32, mode: Mode },
    Receive { source: Source, tag: Option<u32> },
}

/// What `MPI_Send_init` or `MPI_Recv_init` makes.
pub struct PersistentTransfer {
    comm: Rc<Comm>,
    buffer: Buffer,
    direction: Direction,
}

impl PersistentTransfer {
    /// Fails if there is no such rank.
    pub fn new(comm: Rc<Comm>, buffer: Buffer, direction: Direction) -> Result<Rc<Self>> {
        match direction {
            Direction::Send { dest, .. } => comm.check_ranks(dest, Source::ProcNull)?,
            Direction::Receive { source, .. } => comm.check_ranks(None, source)?,
        }
        Ok(Rc::new(Self { comm, buffer, direction }))
    }
}

impl Persistent for PersistentTransfer {
    fn shard(&self) -> Option<u8> {
        self.comm.shard_rule.shard(match self.direction {
            Direction::Send { tag, .. } => Some(tag),
            Direction::Receive { tag, .. } => tag,
        })
    }

    fn start_in(&self, shard: &Shard) -> Option<Key> {
        let (route, buffer) = (self.comm.route(shard), self.buffer.clone());
        let start = match self.direction {
            Direction::Send { dest, tag, mode } => Start::Send(route.send_to(dest, tag)?, buffer, mode),
            Direction::Receive { source, tag } => Start::Receive(route.receive_from(source, tag)?, buffer),
        };
        shard.with_locked(|state| state.add_persistent(start))
    }

    fn start(self: Rc<Self>) -> Result<Activity> {
        match self.direction {
            Direction::Send { dest, tag, mode } => self.comm.start_send(&self.buffer, dest, tag, mode),
            Direction::Receive { source, tag } => self.comm.start_receive(self.buffer.clone(), source, tag),
        }
    }
}

/// A schedule that is started again and again. Its copies count the starts together.
pub(crate) struct Repeated {
    pub schedule: Schedule,
    starts: Arc<AtomicU64>,
}

impl Repeated {
    /// Readies it for its next start.
    pub fn next(&self) -> &Schedule {
        let start = self.starts.load(Relaxed);
        self.starts.store(start + 1, Relaxed);
        self.schedule.stamp.update(|stamp| Schedule::stamp(stamp.series, start));
        &self.schedule
    }
}

/// What `MPI_Allreduce_init` and its kin make.
pub struct PersistentCollective {
    comm: Rc<Comm>,
    run: Repeated,
}

impl PersistentCollective {
    /// The schedule is of the communicator's persistent series.
    pub fn new(comm: Rc<Comm>, schedule: Schedule) -> Rc<Self> {
        Rc::new(Self { comm, run: Repeated { schedule, starts: Arc::default() } })
    }
}

impl Persistent for PersistentCollective {
    fn shard(&self) -> Option<u8> {
        let Schedule { plan, reducer, send, receive, .. } = &self.run.schedule;
        let is_users = matches!(reducer, Some(Reducer { combiner: Combiner::User(_), .. }));
        let is_on_host = plan.on_gpus.is_none() && !send.iter().chain(receive).any(Buffer::is_on_device);
        self.comm.shard_rule.shard(Some(0)).filter(|_| !is_users && is_on_host)
    }

    fn start_in(&self, shard: &Shard) -> Option<Key> {
        let Schedule { plan, team, .. } = &self.run.schedule;
        // Without a user's operation or a plan for GPUs, it has no other `Rc`s.
        let (own_plan, own_team) = (Rc::new(Plan::clone(plan)), Rc::new(Team::clone(team)));
        let schedule = Schedule { plan: own_plan, team: own_team, ..self.run.schedule.clone() };
        let start = Start::Run(Repeated { schedule, starts: self.run.starts.clone() });
        let key = shard.with_locked(|state| state.add_persistent(start));
        if key.is_none() {
            self.comm.process.switch_all(shard, team.partners(plan));
        }
        key
    }

    fn start(self: Rc<Self>) -> Result<Activity> {
        Ok(self.comm.process.start(self.run.next()))
    }
}
