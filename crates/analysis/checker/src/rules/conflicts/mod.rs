//! Two accesses to the same bytes of a window conflict unless both read, both accumulate alike, an exclusive lock keeps
//! them apart, or one is complete before the other is issued.
//!
//! Ranks can also wait for each other through what they find in windows. The journals do not have those values, so
//! a rank that reads a window is taken to have observed every access that was issued by then.

mod assertions;
mod exposures;
mod owner;

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use assertions::Fences;
pub use exposures::Exposures;
use owner::{Owner, Use, Way};
use rustc_hash::{FxHashMap, FxHashSet};
use tutti_journal::routine::Row;
use tutti_journal::{Assertions, At, CommId, Handle, OpId, Record, Sync};

use crate::Kind;
use crate::context::Context;
use crate::elements::Elements;
use crate::findings::Note;
use crate::regions::{Key, Regions};
use crate::replay::VectorClock;

/// How many accesses of one process to one window are remembered, of the pending and of the complete.
const MAX_ACCESSES: usize = 1 << 14;

/// What a record means for the windows, once the replay has come to it.
pub enum Event {
    Access(CommId, Elements, Box<Access>),
    Use(CommId, Elements, Use),
    /// With the rank of the process in the window, and the time.
    Sync(CommId, u32, Sync, u64),
    /// The process, which has this rank in the window, is about to enter a fence.
    Asserted(CommId, u32, At, Assertions),
    /// The request of an access that fetches has completed, at this time.
    Fetched(OpId, u64),
    /// Every rank has entered `MPI_Win_free`.
    Freed(CommId),
}

#[derive(Clone, PartialEq)]
enum Effect {
    Get,
    Put,
    /// With the name of its operation, unless it has none that could clash.
    Accumulate {
        operation: Option<String>,
        writes: bool,
    },
    /// It is no access, but a use by the rank whose window it is.
    Own(Way),
}

impl Effect {
    fn writes(&self) -> bool {
        match *self {
            Self::Get => false,
            Self::Put => true,
            Self::Accumulate { writes, .. } => writes,
            Self::Own(way) => way.writes(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Lock {
    Shared,
    Exclusive,
}

pub struct Access {
    process: usize,
    at: At,
    rank: u32,
    effect: Effect,
    /// Then it is complete at the target as soon as it is at the origin.
    fetches: bool,
    request: Option<OpId>,
    lock: Option<Lock>,
    observed_until: Option<u64>,
    /// The step of its process that has completed it.
    completed: Cell<Option<u64>>,
}

/// Accesses, with their keys among those of their target.
type Pending = Vec<(Key, Rc<Access>)>;

/// One process's locks and accesses in a window.
#[derive(Default)]
struct Origin {
    /// By target, where `None` is all.
    locks: FxHashMap<Option<u32>, Lock>,
    /// By target: those that do not fetch, and those that do.
    pending: FxHashMap<u32, [Pending; 2]>,
    pending_count: usize,
    complete: VecDeque<(u32, Key)>,
}

#[derive(Default)]
struct Window {
    origins: FxHashMap<usize, Origin>,
    targets: FxHashMap<u32, Regions<Rc<Access>>>,
    /// By rank.
    owners: FxHashMap<u32, Owner>,
    fences: Fences,
    /// Then getting any lock may mean that another has been released.
    has_had_exclusive_lock: bool,
}

#[derive(Default)]
pub struct Conflicts {
    windows: FxHashMap<CommId, Window>,
    /// As far as the journals are read: the requests that fetch, and the calls of `MPI_Win_free`.
    fetching: FxHashSet<(usize, OpId)>,
    freeing: FxHashMap<(usize, Handle), CommId>,
    /// As far as the replay has come: the accesses of those requests.
    requests: FxHashMap<(usize, OpId), Rc<Access>>,
}

impl Conflicts {
    pub fn event(&mut self, cx: &Context, process: usize, record: &Record) -> Option<Event> {
        let window = |handle| cx.all[process].comm(handle).id();
        let rank = |handle| cx.all[process].comm(handle).rank;
        match record {
            Record::Access(access) => {
                let fetches = access.result.is_some();
                let request = access.op.filter(|_| fetches);
                self.fetching.extend(request.map(|op| (process, op)));
                let effect = match (access.at.routine.row(), &access.operation) {
                    (Row::Get | Row::Rget, _) => Effect::Get,
                    (_, None) => Effect::Put,
                    (row, operation) => {
                        let writes = access.origin.is_some();
                        let operation = operation.clone().filter(|_| writes && row != Row::CompareAndSwap);
                        Effect::Accumulate { operation, writes }
                    }
                };
                let (lock, observed_until, completed) = Default::default();
                let (at, rank) = (access.at, access.rank);
                let own =
                    Access { process, at, rank, effect, fetches, request, lock, observed_until, completed };
                let target = cx.elements(process, &access.target);
                Some(Event::Access(window(access.window), target, Box::new(own)))
            }
            // The others may go on as soon as this process is in the fence.
            Record::Collective(it) if it.at.routine.row() == Row::WinFence => {
                Some(Event::Sync(window(it.comm), rank(it.comm), Sync::Fence, it.at.time))
            }
            Record::Sync(at, handle, sync) if *sync != Sync::Fence => {
                Some(Event::Sync(window(*handle), rank(*handle), sync.clone(), at.time))
            }
            &Record::Asserted(at, handle, asserted) => {
                Some(Event::Asserted(window(handle), rank(handle), at, asserted))
            }
            Record::Completed(op, it) if self.fetching.remove(&(process, *op)) => {
                Some(Event::Fetched(*op, it.at.time))
            }
            Record::Collective(it) if it.at.routine.row() == Row::WinFree => {
                self.freeing.insert((process, it.comm), window(it.comm));
                None
            }
            Record::Freed(handle) => self.freeing.remove(&(process, *handle)).map(Event::Freed),
            _ => None,
        }
    }

    pub fn apply(&mut self, cx: &mut Context, process: usize, clock: &mut VectorClock, event: Event) {
        match event {
            Event::Access(window, target, access) => {
                let access = self.windows.entry(window).or_default().access(cx, clock, target, *access);
                self.requests.extend(access.request.map(|op| ((process, op), access)));
            }
            Event::Use(window, bytes, it) => {
                self.windows.entry(window).or_default().own_use(cx, process, clock, bytes, it)
            }
            Event::Sync(window, rank, sync, time) => {
                self.windows.entry(window).or_default().synchronize((process, rank), clock, &sync, time)
            }
            Event::Asserted(window, rank, at, asserted) => {
                self.windows.entry(window).or_default().fences.enter(cx, (process, rank), at, asserted)
            }
            Event::Fetched(op, time) => {
                self.requests.remove(&(process, op)).inspect(|access| access.complete(clock));
                clock.observe(time);
            }
            Event::Freed(window) => self.windows.remove(&window).into_iter().for_each(|it| it.finish(cx)),
        }
    }

    pub fn finish(&mut self, cx: &mut Context) {
        self.windows.drain().for_each(|(_, window)| window.finish(cx));
    }
}

impl Window {
    fn access(
        &mut self,
        cx: &mut Context,
        clock: &VectorClock,
        target: Elements,
        mut access: Access,
    ) -> Rc<Access> {
        let origin = self.origins.entry(access.process).or_default();
        access.lock = origin.lock(access.rank);
        access.observed_until = clock.observed_until();
        self.fences.access(cx, &target, &access);
        if let Some(owner) = self.owners.get_mut(&access.rank) {
            owner.check_access(cx, clock, &target, &access);
        }
        let (regions, access) = (self.targets.entry(access.rank).or_default(), Rc::new(access));

        let mut repeated = None;
        for (key, theirs, other) in regions.near(&target) {
            if access.conflicts_with(&target, other, theirs)
                && !access.is_ordered_after(clock, other)
                && let Some(bytes) = target.overlap(theirs)
            {
                let overlap = format!(", and both use its bytes {} to {}", bytes.start, bytes.end - 1);
                let is_shifted =
                    [&access, other].iter().all(|it| matches!(it.effect, Effect::Accumulate { .. }))
                        && !target.lines_up_with(theirs);
                let summary = match is_shifted {
                    true => "the elements of two accumulates do not line up, and nothing orders them",
                    false => "two accesses to a window conflict, and nothing orders them",
                };
                cx.report(Kind::Conflict, summary, [other.note(theirs, ""), access.note(&target, &overlap)]);
                self.owners.entry(access.rank).or_default().has_conflict = true;
                break;
            }
            if (other.process, &other.effect) == (access.process, &access.effect) && theirs.is(&target) {
                repeated = Some(key);
            }
        }
        if origin.pending_count < MAX_ACCESSES
            && let Some(key) = regions.insert(target, access.clone())
        {
            // So that a counter does not crowd out all else.
            repeated.inspect(|&key| regions.remove(key));
            origin.pending.entry(access.rank).or_default()[usize::from(access.fetches)]
                .push((key, access.clone()));
            origin.pending_count += 1;
        }
        access
    }

    fn own_use(&mut self, cx: &mut Context, process: usize, clock: &VectorClock, bytes: Elements, it: Use) {
        let Use { at, rank, way } = it;
        if matches!(way, Way::Store | Way::Written) {
            self.fences.store(process, || way.note(process, at, &bytes));
        }
        let own = Access {
            process,
            at,
            rank,
            effect: Effect::Own(way),
            fetches: false,
            request: None,
            lock: self.origins.get(&process).and_then(|origin| origin.lock(rank)),
            observed_until: clock.observed_until(),
            completed: Some(clock.now()).into(),
        };
        let near = self.targets.entry(rank).or_default().near(&bytes).map(|(_, target, it)| (target, &**it));
        self.owners.entry(rank).or_default().add(cx, clock, (bytes.clone(), own), near);
    }

    fn finish(self, cx: &mut Context) {
        self.owners.into_values().for_each(|owner| owner.finish(cx));
    }

    fn synchronize(
        &mut self,
        (process, rank): (usize, u32),
        clock: &mut VectorClock,
        sync: &Sync,
        time: u64,
    ) {
        self.fences.synchronize(process, sync);
        let origin = self.origins.entry(process).or_default();
        // What was complete at the last fence comes before all that anybody can still issue.
        let mut forgotten =
            if *sync == Sync::Fence { std::mem::take(&mut origin.complete) } else { VecDeque::new() };
        let (has_stored, has_fetched) = origin.complete(clock, sync);
        forgotten.extend(origin.complete.drain(..origin.complete.len().saturating_sub(MAX_ACCESSES)));
        for (rank, key) in forgotten {
            self.targets.entry(rank).or_default().remove(key);
        }
        let has_read = match *sync {
            Sync::Lock { rank, is_exclusive } => {
                origin.locks.insert(rank, if is_exclusive { Lock::Exclusive } else { Lock::Shared });
                self.has_had_exclusive_lock |= is_exclusive;
                self.has_had_exclusive_lock
            }
            // A flush that completes nothing is there for the sake of loads.
            Sync::Unlock(_) | Sync::Flush(_) | Sync::FlushLocal(_) => has_fetched || !has_stored,
            Sync::Memory => true,
            _ => false,
        };
        if has_read {
            clock.observe(time);
        }
        let owner = self.owners.entry(rank).or_default();
        match sync {
            Sync::Unlock(rank) => _ = origin.locks.remove(rank),
            Sync::Fence => owner.enter_fence(),
            Sync::Memory => owner.polls = true,
            _ => {}
        }
    }
}

impl Origin {
    fn lock(&self, rank: u32) -> Option<Lock> {
        self.locks.get(&Some(rank)).or(self.locks.get(&None)).copied()
    }

    /// Completes what a call does. Gives whether any accesses that only store were pending, and any that fetch.
    fn complete(&mut self, clock: &VectorClock, sync: &Sync) -> (bool, bool) {
        let ranks = match sync.completes_locally() {
            Some(Some(rank)) => vec![rank],
            Some(None) => self.pending.keys().copied().collect(),
            None => Vec::new(),
        };
        let (mut has_stored, mut has_fetched) = (false, false);
        for rank in ranks {
            let Some([mut stores, mut ended]) = self.pending.remove(&rank) else { continue };
            (has_stored, has_fetched) = (has_stored || !stores.is_empty(), has_fetched || !ended.is_empty());
            match sync {
                Sync::FlushLocal(_) => _ = self.pending.insert(rank, [stores, Vec::new()]),
                _ => ended.append(&mut stores),
            }
            self.pending_count -= ended.len();
            for (key, access) in ended {
                access.complete(clock);
                self.complete.push_back((rank, key));
            }
        }
        (has_stored, has_fetched)
    }
}

impl Access {
    fn complete(&self, clock: &VectorClock) {
        self.completed.set(self.completed.get().or(Some(clock.now())));
    }

    /// Whether the two may not touch the same bytes at once.
    fn conflicts_with(&self, target: &Elements, other: &Self, theirs: &Elements) -> bool {
        let are_atomic = match (&self.effect, &other.effect) {
            (Effect::Accumulate { operation: own, .. }, Effect::Accumulate { operation: others, .. }) => {
                // Those of one origin keep their order.
                let are_alike =
                    own.is_none() || others.is_none() || own == others || self.process == other.process;
                are_alike && target.basic_type() == theirs.basic_type() && target.lines_up_with(theirs)
            }
            _ => false,
        };
        !are_atomic && (self.effect.writes() || other.effect.writes())
    }

    /// Whether this one, which is being issued, may have been kept apart from an earlier one.
    fn is_ordered_after(&self, clock: &VectorClock, earlier: &Self) -> bool {
        let is_excluded =
            self.lock.zip(earlier.lock).is_some_and(|locks| locks != (Lock::Shared, Lock::Shared));
        let may_have_observed = |it: &Self, of: &Self| it.observed_until >= Some(of.at.time);
        earlier.completed.get().is_some_and(|tick| clock.follows(earlier.process, tick))
            || self.process != earlier.process
                && (is_excluded || may_have_observed(self, earlier) || may_have_observed(earlier, self))
    }

    fn note(&self, target: &Elements, more: &str) -> Note {
        let verb = match &self.effect {
            Effect::Own(way) => return way.note(self.process, self.at, target),
            Effect::Get | Effect::Accumulate { writes: false, .. } => "reads".into(),
            Effect::Put => "writes".into(),
            Effect::Accumulate { operation: None, .. } => "swaps".into(),
            Effect::Accumulate { operation: Some(operation), .. } => format!("applies {operation} to"),
        };
        let detail = format!("{verb} {target} in the window of rank {}{more}", self.rank);
        Note::new(self.process, self.at, detail)
    }
}
