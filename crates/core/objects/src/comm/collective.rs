//! Running collectives on a communicator, and the collectives that the library uses for itself.

use smallvec::SmallVec;
use tutti_coll::{Collective, Plan, Root, Shape};
use tutti_datatype::{Buffer, Operation, Predefined};
use tutti_engine::{Areas, Combiner, Reducer, Schedule};
use tutti_error::{Class, Error, Result};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Comm, Series, TypedOp};

/// A simulation's coordinator times a collective's whole plan from this many ranks on, and up to this many bytes.
const SIMULATED_RANKS: u32 = 5;
const SIMULATED_LEN: usize = 4 << 10;

/// A value's bytes as a plan's one area. The plan must have ended before the borrow does.
fn area<T: IntoBytes + FromBytes + ?Sized>(value: &mut T) -> Areas {
    let bytes = value.as_mut_bytes();
    // SAFETY: the callers run their plans to the end while they hold the borrow.
    [unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }].into()
}

/// Has `run` run an allreduce in place to its end, given its send and receive areas.
#[inline]
pub(crate) fn with_allreduce<R>(
    values: &mut [i64],
    operation: Operation,
    run: impl FnOnce(Collective, Areas, Areas, Reducer) -> R,
) -> R {
    let op = TypedOp::predefined(operation, Predefined::Int64T).expect("the operation reduces integers");
    // A plan in place would allocate room for this copy.
    let mut operands = SmallVec::<[i64; 4]>::from_slice(values);
    let (len, send, receive) = (size_of_val(values), area(&mut operands[..]), area(values));
    let base = |areas: &Areas| areas[0].contiguous().expect("a slice is contiguous");
    let (reduction, reducer) = op.set_up(base(&send), base(&receive));
    run(Collective::Allreduce { len, reduction, in_place: false }, send, receive, reducer)
}

impl Comm {
    fn run(&self, collective: Collective, send: Areas, receive: Areas, reducer: Option<Reducer>) -> Result {
        self.run_schedule(
            &collective,
            &self.collectives.schedule(&collective, send, receive, reducer, Series::Blocking),
        )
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
        let shape = Shape { oversubscribed: true, hosts: None, slots: None, ..self.collectives.plans.shape };
        (fits && shape.size >= SIMULATED_RANKS && shape.remote_size.is_none())
            .then(|| tutti_coll::plan(&shape, collective))
    }

    /// `MPI_Barrier`
    pub fn barrier(&self) -> Result {
        self.run(Collective::Barrier, Areas::new(), Areas::new(), None)
    }

    pub(crate) fn final_barrier(&self) -> Result {
        self.process.run(&self.collectives.final_barrier())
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
        with_allreduce(values, operation, |collective, send, receive, reducer| {
            self.run(collective, send, receive, Some(reducer))
        })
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
