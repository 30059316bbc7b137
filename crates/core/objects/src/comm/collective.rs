//! Binding collectives to a communicator, and the collectives that the library uses for itself.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use tutti_coll::{Collective, GpuPlan, Part, Plan, Root, Shape, Step};
use tutti_datatype::{Buffer, Operation, Predefined};
use tutti_engine::{Areas, CARD_LEN, Combiner, Flow, Reducer, Schedule};
use tutti_error::{Class, Error, Result};
use tutti_transport::Stamp;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Comm, Process, TypedOp};

/// Programs repeat their collectives, often with each rank as the root in turn. So a communicator keeps plans of
/// up to this many bytes for each rank, within the bounds, and at least so many plans however long they are.
const PLAN_BYTES_PER_RANK: usize = 4 << 10;
const PLAN_BYTES: (usize, usize) = (64 << 10, 4 << 20);
const LEAST_PLANS: usize = 16;

/// A simulation's coordinator times a collective's whole plan from this many ranks on, and up to this many bytes.
const SIMULATED_RANKS: u32 = 5;
const SIMULATED_LEN: usize = 4 << 10;

/// The tags that each series has.
const TAGS: u32 = 1 << 30;

/// The tag of the barrier in `MPI_Finalize`, which is in no series, so that it matches none of the program's.
pub(crate) const FINAL_TAG: u32 = 3 * TAGS;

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

/// The recent plans for one shape of communicator.
pub(super) struct Plans {
    shape: Shape,
    process: &'static Process,
    /// Whether its ranks are of one job and on one host, and so can agree on that host's hardware without messages.
    is_local: bool,
    recent: RefCell<Recent>,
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
        Self { shape, process, is_local, recent: RefCell::default() }
    }

    pub fn without_slots(&self) -> Self {
        Self::new(Shape { slots: None, ..self.shape.clone() }, self.process, self.is_local)
    }

    /// Whether a long collective must find out if its buffers lie on GPUs. All ranks give the same answer.
    fn may_use_gpus(&self) -> bool {
        let host_has_gpu = || self.process.engine().transport().shm().has_gpu(tutti_gpu::is_installed);
        !self.process.is_simulated && (!self.is_local || host_has_gpu())
    }

    #[inline(always)]
    fn get(&self, collective: &Collective) -> Rc<Plan> {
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

/// A value's bytes as a plan's one area. The plan must have ended before the borrow does.
fn area<T: IntoBytes + FromBytes + ?Sized>(value: &mut T) -> Areas {
    let bytes = value.as_mut_bytes();
    // SAFETY: the callers run their plans to the end while they hold the borrow.
    [unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }].into()
}

impl Comm {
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
        let exact = matches!(collective, Collective::Bcast { .. });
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
            (Gather { .. } | Gatherv { .. }, Series::Blocking) if self.peer_count() > 2 => {
                Flow::ManyToOne { is_wide: self.peer_count() > 8 }
            }
            (Scatter { .. } | Scatterv { .. }, _) if self.peer_count() > 4 => Flow::OneToMany,
            _ => Flow::Even,
        }
    }

    /// Only blocking calls, or the starts of one request, are sure to go on in order. So any other call is a series of its own.
    #[inline(always)]
    fn next_stamp(&self, series: Series) -> Stamp {
        let (context, call) = (self.team.local.1, self.collectives[series as usize].get());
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
        let counter = &self.collectives[series as usize];
        if matches!(series, Series::Blocking) && collective.may_have_idle_ranks() && self.remote.is_none() {
            return FINAL_TAG + 1 + counter.get() as u32 % UNCOUNTED_TAGS;
        }
        series as u32 * TAGS + counter.replace(counter.get() + 1) as u32 % TAGS
    }

    fn run(&self, collective: Collective, send: Areas, receive: Areas, reducer: Option<Reducer>) -> Result {
        self.run_schedule(&collective, &self.schedule(&collective, send, receive, reducer, Series::Blocking))
    }

    /// Runs a blocking collective to its end.
    #[inline(always)]
    pub fn run_schedule(&self, collective: &Collective, schedule: &Schedule) -> Result {
        if self.process.is_simulated
            && let Some(data_plan) = self.data_plan(collective, schedule)
        {
            return self.process.simulate_collective(schedule, data_plan);
        }
        self.process.run(schedule)
    }

    /// The plan of an oversubscribed host, which has the fewest waits and gives the same bits. A user's operation takes
    /// time, so it must be called where the real plan calls it.
    #[cold]
    fn data_plan(&self, collective: &Collective, schedule: &Schedule) -> Option<Plan> {
        let fits = match collective {
            Collective::Barrier => true,
            Collective::Allreduce { len: 1..=SIMULATED_LEN, .. } => {
                matches!(schedule.reducer, Some(Reducer { combiner: Combiner::Kernel(_), .. }))
            }
            _ => false,
        };
        let shape = Shape { oversubscribed: true, hosts: None, slots: None, ..self.plans.shape };
        (fits && shape.size >= SIMULATED_RANKS && shape.remote_size.is_none())
            .then(|| tutti_coll::plan(&shape, collective))
    }

    /// `MPI_Barrier`
    pub fn barrier(&self) -> Result {
        self.run(Collective::Barrier, Areas::new(), Areas::new(), None)
    }

    pub(crate) fn final_barrier(&self) -> Result {
        let barrier = self.schedule(&Collective::Barrier, Areas::new(), Areas::new(), None, Series::Blocking);
        // Those who wait for this rank in a collective must still see that it has not come.
        self.collectives[Series::Blocking as usize].update(|calls| calls - 1);
        let stamp = Cell::new(Schedule::stamp(self.team.local.1.derive(u64::MAX).0, 0));
        self.process.run(&Schedule { tag: FINAL_TAG, stamp, ..barrier })
    }

    /// The tag that the next collective of each series would have.
    pub(crate) fn next_tags(&self) -> [u32; 3] {
        std::array::from_fn(|series| series as u32 * TAGS + self.collectives[series].get() as u32 % TAGS)
    }

    /// `MPI_Bcast` of a value, on an intracommunicator.
    pub fn bcast<T: IntoBytes + FromBytes + ?Sized>(&self, value: &mut T, root: u32) -> Result {
        let collective = Collective::Bcast { root: Root::Rank(root), len: size_of_val(value) };
        self.run(collective, Areas::new(), area(value), None)
    }

    /// Every peer's value, in the order of their ranks.
    pub fn allgather<T: IntoBytes + FromBytes>(&self, mut value: T) -> Result<Vec<T>> {
        let mut all: Vec<T> = (0..self.peer_count()).map(|_| T::new_zeroed()).collect();
        let collective =
            Collective::Allgather { send: size_of::<T>(), receive: size_of::<T>(), in_place: false };
        self.run(collective, area(&mut value), area(&mut all[..]), None)?;
        Ok(all)
    }

    /// Sends each peer its list, and gives the list from each.
    pub fn alltoall<T: IntoBytes + FromBytes>(&self, mut lists: Vec<Vec<T>>) -> Result<Vec<Vec<T>>> {
        let mut lens: Vec<usize> = lists.iter().map(Vec::len).collect();
        let (mut theirs, word) = (lens.clone(), size_of::<usize>());
        let collective = Collective::Alltoall { send: word, receive: word, in_place: false };
        self.run(collective, area(&mut lens[..]), area(&mut theirs[..]), None)?;

        let mut got: Vec<Vec<T>> =
            theirs.iter().map(|&len| (0..len).map(|_| T::new_zeroed()).collect()).collect();
        let bytes = |lens: Vec<usize>| lens.into_iter().map(|len| len * size_of::<T>()).collect();
        let areas = |lists: &mut [Vec<T>]| lists.iter_mut().flat_map(|list| area(&mut list[..])).collect();
        let collective = Collective::Alltoallv { send: bytes(lens), receive: bytes(theirs), in_place: false };
        self.run(collective, areas(&mut lists), areas(&mut got), None)?;
        Ok(got)
    }

    /// `MPI_Allreduce` in place, on an intracommunicator.
    pub fn allreduce(&self, values: &mut [i64], operation: Operation) -> Result {
        let op = TypedOp::predefined(operation, Predefined::Int64T).expect("the operation reduces integers");
        // A plan in place would allocate room for this copy.
        let mut operands = SmallVec::<[i64; 4]>::from_slice(values);
        let (len, send, receive) = (size_of_val(values), area(&mut operands[..]), area(values));
        let base = |areas: &Areas| areas[0].contiguous().expect("a slice is contiguous");
        let (reduction, reducer) = op.set_up(base(&send), base(&receive));
        self.run(Collective::Allreduce { len, reduction, in_place: false }, send, receive, Some(reducer))
    }

    /// Gives every rank of an intracommunicator what `make` gives on the root, an error included.
    pub fn share<T: IntoBytes + FromBytes + Immutable>(
        &self,
        root: u32,
        make: impl FnOnce() -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        const SUCCESS: usize = usize::MAX;
        let (class, mut bytes) = match (self.rank == root).then(make) {
            None => (SUCCESS, Vec::new()),
            Some(Ok(values)) => (SUCCESS, values.as_bytes().to_vec()),
            Some(Err(error)) => (error.class() as usize, error.to_string().into_bytes()),
        };
        let mut head = [class, bytes.len()];
        self.bcast(&mut head, root)?;
        bytes.resize(head[1], 0);
        self.bcast(&mut bytes[..], root)?;
        match Class::ALL.get(head[0]) {
            Some(&class) => Err(Error::new(class, format_args!("{}", String::from_utf8_lossy(&bytes)))),
            None => Ok(bytes.chunks(size_of::<T>()).flat_map(T::read_from_bytes).collect()),
        }
    }

    /// Succeeds only if `result` is a success on every rank of an intracommunicator. A rank that did not fail
    /// itself gets the error of the last that did.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        let mut failed = [if result.is_err() { self.rank.into() } else { -1 }];
        self.allreduce(&mut failed, Operation::Max)?;
        let Ok(culprit) = u32::try_from(failed[0]) else { return result };
        let cause = |error: &Error| Error::new(error.class(), format_args!("on rank {culprit}: {error}"));
        let theirs = self.share::<u8>(culprit, || result.as_ref().map(|_| Vec::new()).map_err(cause));
        result.and_then(|value| theirs.map(|_| value))
    }
}
