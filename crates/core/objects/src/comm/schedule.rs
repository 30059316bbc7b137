//! Binding a collective to a communicator: its plan, its team, and the tag and stamp that tell it from other calls.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tutti_coll::{Collective, Plan, Shape};
use tutti_engine::{Areas, FINAL_TAG, Flow, Reducer, Schedule, Team};
use tutti_error::{Result, ensure};
use tutti_transport::Stamp;

use super::plans::Plans;

/// The tags that each series has.
const TAGS: u32 = 1 << 30;

// The barrier in `MPI_Finalize` is in no series, so that it matches none of the program's.
const _: () = assert!(FINAL_TAG == 3 * TAGS);

/// The tags of blocking collectives that are not counted follow it. There are this many.
const UNCOUNTED_TAGS: u32 = TAGS / 2;

/// The three forms of collective never match one another, so each numbers its calls by itself. Ranks may then
/// start persistent ones in any order, and may differ in how they interleave the other two.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum Series {
    Blocking,
    Immediate,
    Persistent,
}

/// How many collectives of each [`Series`] have been called. The program orders its calls, so no two count at once.
#[derive(Default)]
#[repr(align(64))]
struct Calls([AtomicU64; 3]);

impl Calls {
    #[inline(always)]
    fn get(&self, series: Series) -> u64 {
        self.0[series as usize].load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, series: Series, calls: u64) {
        self.0[series as usize].store(calls, Relaxed);
    }
}

/// What a communicator's collectives need of it. A shard's copy has only the counts of calls in common with the original.
pub struct Collectives {
    /// This process's rank in its own group.
    pub rank: u32,
    /// The size of that group.
    pub size: u32,
    /// The number of ranks that it exchanges data with.
    pub peer_count: u32,
    /// Whether those are another group.
    pub is_inter: bool,
    pub(crate) team: Rc<Team>,
    pub(super) plans: Rc<Plans>,
    calls: Arc<Calls>,
}

impl Collectives {
    pub(super) fn new(team: Team, plans: Plans) -> Self {
        let Shape { rank, size, remote_size, .. } = plans.shape;
        let (peer_count, is_inter) = (remote_size.unwrap_or(size), remote_size.is_some());
        Self {
            rank,
            size,
            peer_count,
            is_inter,
            team: Rc::new(team),
            plans: Rc::new(plans),
            calls: Arc::default(),
        }
    }

    /// A copy for a shard, with a shape that is the same but shares nothing.
    pub(super) fn for_shard(&self, shape: Shape) -> Self {
        let (team, plans) = (Rc::new(Team::clone(&self.team)), Rc::new(self.plans.for_shard(shape)));
        Self { team, plans, calls: self.calls.clone(), ..*self }
    }

    /// Lets a shard take its messages.
    pub(super) fn assign_to(&mut self, shard: u8) {
        let team = Rc::make_mut(&mut self.team);
        for (_, context) in team.remote.iter_mut().chain([&mut team.local]) {
            *context = context.in_shard(shard);
        }
    }

    /// Fails if it is an intercommunicator.
    pub fn require_intra(&self) -> Result {
        ensure!(
            !self.is_inter,
            Comm,
            "comm is an intercommunicator, but this call needs an intracommunicator"
        );
        Ok(())
    }

    /// This rank's steps in a collective.
    #[inline(always)]
    pub(crate) fn plan(&self, collective: &Collective) -> Rc<Plan> {
        self.plans.get(collective)
    }

    /// Readies the next collective on this communicator.
    #[inline(always)]
    pub fn schedule(
        &self,
        collective: &Collective,
        send: Areas,
        receive: Areas,
        reducer: Option<Reducer>,
        series: Series,
    ) -> Schedule {
        let stamp = Cell::new(self.next_stamp(series));
        let tag = self.next_tag(collective, series);
        let exact = reducer.is_some() || matches!(collective, Collective::Bcast { .. });
        Schedule {
            exact,
            flow: self.flow(collective, series),
            plan: self.plans.get(collective),
            team: self.team.clone(),
            tag,
            stamp,
            send,
            receive,
            reducer,
        }
    }

    /// A few blocks are quicker through the rings than by the kernel, on processors whose kernel copies slowly.
    #[inline(always)]
    fn flow(&self, collective: &Collective, series: Series) -> Flow {
        use Collective::*;
        match (collective, series) {
            (Gather { .. } | Gatherv { .. }, Series::Blocking) if self.peer_count > 2 => {
                Flow::ManyToOne { is_wide: self.peer_count > 8 }
            }
            (Scatter { .. } | Scatterv { .. }, _) if self.peer_count > 4 => Flow::OneToMany,
            _ => Flow::Even,
        }
    }

    /// Only blocking calls, or the starts of one request, are sure to go on in order. So any other call is a series of its own.
    #[inline(always)]
    fn next_stamp(&self, series: Series) -> Stamp {
        let (context, call) = (self.team.local.1, self.calls.get(series));
        match series {
            Series::Blocking => Schedule::stamp(context.0, call),
            Series::Immediate => Schedule::stamp(Schedule::stamp(context.0 ^ 1 << 63, call).number, 0),
            Series::Persistent => Schedule::stamp(context.derive(call).0, 0),
        }
    }

    /// MPICH and Open MPI let a rank leave out a blocking collective in which it has no data, and programs do. So
    /// those are not counted, and only the order of their messages keeps them apart.
    #[inline(always)]
    fn next_tag(&self, collective: &Collective, series: Series) -> u32 {
        let call = self.calls.get(series);
        if matches!(series, Series::Blocking) && collective.may_have_idle_ranks() && !self.is_inter {
            return FINAL_TAG + 1 + call as u32 % UNCOUNTED_TAGS;
        }
        self.calls.set(series, call + 1);
        series as u32 * TAGS + call as u32 % TAGS
    }

    /// The tag that the next collective of each series would have.
    pub(crate) fn next_tags(&self) -> [u32; 3] {
        std::array::from_fn(|series| series as u32 * TAGS + self.calls.0[series].load(Relaxed) as u32 % TAGS)
    }

    /// Readies the barrier in `MPI_Finalize`.
    pub(super) fn final_barrier(&self) -> Schedule {
        let barrier = self.schedule(&Collective::Barrier, Areas::new(), Areas::new(), None, Series::Blocking);
        // Those who wait for this rank in a collective must still see that it has not come.
        self.calls.set(Series::Blocking, self.calls.get(Series::Blocking) - 1);
        let stamp = Cell::new(Schedule::stamp(self.team.local.1.derive(u64::MAX).0, 0));
        Schedule { tag: FINAL_TAG, stamp, ..barrier }
    }
}
