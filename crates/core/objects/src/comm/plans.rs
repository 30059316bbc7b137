//! The cache of a communicator's plans.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tutti_coll::{Collective, GpuPlan, Part, Plan, Shape, Step};
use tutti_engine::CARD_LEN;

use crate::Process;

/// Programs repeat their collectives, often with each rank as the root in turn. So a communicator keeps plans of
/// up to this many bytes for each rank, within the bounds, and at least so many plans however long they are.
const PLAN_BYTES_PER_RANK: usize = 4 << 10;
const PLAN_BYTES: (usize, usize) = (64 << 10, 4 << 20);
const LEAST_PLANS: usize = 16;

/// The recent plans for one shape of communicator.
pub(super) struct Plans {
    pub shape: Shape,
    gpus: MayUseGpus,
    recent: RefCell<Recent>,
}

/// Whether a long collective must find out if its buffers lie on GPUs. All ranks give the same answer.
#[derive(Clone, Copy)]
enum MayUseGpus {
    Known(bool),
    /// Its ranks are of one job and on one host, and so can agree on that host's hardware without messages.
    IfHostHasOne(&'static Process),
}

#[derive(Default)]
struct Recent {
    plans: IndexMap<Collective, Rc<Plan>, FxBuildHasher>,
    last_used: usize,
    last_evicted: usize,
    bytes: usize,
}

impl Recent {
    /// Drops plans, roughly the oldest first, until the rest fit. Those in use live on in their schedules.
    fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes && self.plans.len() >= LEAST_PLANS {
            self.last_evicted = (self.last_evicted + 1) % self.plans.len();
            let (collective, plan) = self.plans.swap_remove_index(self.last_evicted).expect("it is an index");
            self.bytes -= bytes_kept(&collective, &plan);
        }
    }
}

impl Plans {
    pub fn new(shape: Shape, process: &'static Process, is_local: bool) -> Self {
        let gpus = match (process.is_simulated, is_local) {
            (false, true) => MayUseGpus::IfHostHasOne(process),
            (is_simulated, _) => MayUseGpus::Known(!is_simulated),
        };
        Self { shape, gpus, recent: RefCell::default() }
    }

    pub fn without_slots(&self) -> Self {
        Self {
            shape: Shape { slots: None, ..self.shape.clone() },
            gpus: self.gpus,
            recent: RefCell::default(),
        }
    }

    /// A cache for the same plans, which needs nothing that the library's lock guards. Nor may the shape.
    pub fn for_shard(&self, shape: Shape) -> Self {
        Self { shape, gpus: MayUseGpus::Known(self.may_use_gpus()), recent: RefCell::default() }
    }

    fn may_use_gpus(&self) -> bool {
        match self.gpus {
            MayUseGpus::Known(answer) => answer,
            MayUseGpus::IfHostHasOne(process) => {
                process.engine().transport().shm().has_gpu(tutti_gpu::is_installed)
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, collective: &Collective) -> Rc<Plan> {
        if let recent = self.recent.borrow()
            && let Some((known, plan)) = recent.plans.get_index(recent.last_used)
            && known == collective
        {
            return plan.clone();
        }
        self.find(collective)
    }

    #[inline(never)]
    fn find(&self, collective: &Collective) -> Rc<Plan> {
        let mut recent = self.recent.borrow_mut();
        recent.last_used = recent.plans.get_index_of(collective).unwrap_or_else(|| {
            recent.shrink_to(
                (self.shape.size as usize * PLAN_BYTES_PER_RANK).clamp(PLAN_BYTES.0, PLAN_BYTES.1),
            );
            let on_gpus =
                GpuPlan::new(&self.shape, collective, CARD_LEN).filter(|_| self.may_use_gpus()).map(Rc::new);
            let plan = Plan { on_gpus, ..tutti_coll::plan(&self.shape, collective) };
            recent.bytes += bytes_kept(collective, &plan);
            recent.plans.insert_full(collective.clone(), Rc::new(plan)).0
        });
        recent.plans[recent.last_used].clone()
    }
}

fn bytes_kept(collective: &Collective, plan: &Plan) -> usize {
    use Collective::*;
    let lengths = match collective {
        Gatherv { receive, .. } | Allgatherv { receive, .. } => receive.len(),
        ReduceScatter { receive, .. } | NeighborAllgatherv { receive, .. } => receive.len(),
        Scatterv { send, .. } => send.len(),
        Alltoallv { send, receive, .. } | NeighborAlltoallv { send, receive, .. } => {
            send.len() + receive.len()
        }
        _ => 0,
    };
    let lists = plan.steps.capacity() * size_of::<Step>() + plan.parts.capacity() * size_of::<Part>();
    let on_gpus = plan.on_gpus.iter().flat_map(|it| it.plans()).map(|plan| bytes_kept(collective, plan));
    size_of::<(Collective, Plan)>() + lengths * size_of::<usize>() + lists + on_gpus.sum::<usize>()
}
