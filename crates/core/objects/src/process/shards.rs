//! What the holder of the library's lock does for the shards: it opens them, passes on what concerns two engines, and
//! makes progress in those that no thread attends to.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tutti_engine::{Engine, OpId};
use tutti_router::Router;
use tutti_transport::{Frames, Peer, SHARDS};

use crate::comm::buffered::LentBuffers;
use crate::shard::{Key, ServiceSlot, ShardState, now};
use crate::{Datatype, Object, Op, Process, Shard, lock};

/// The least nanoseconds between two rounds over the shards, each of which costs as much as many looks at the main engine.
const ROUND_INTERVAL: u64 = 5_000;

/// Sets of shards have a bit for each number.
pub(crate) struct Shards {
    /// The main engine counts as shard 0.
    pub open: Cell<u32>,
    refused: Cell<u32>,
    /// The shards that know each communicator, datatype and operation.
    known: RefCell<FxHashMap<u32, u32>>,
    /// The datatypes that they have copies of, by their handles.
    copied: RefCell<FxHashMap<u32, Original>>,
    /// Those that have been freed since. A user's operation is given the handle, and may ask about it for as long as a copy is in use.
    freed: RefCell<Vec<Original>>,
    /// Those whose plans wait for a call of a user's operation.
    calling: Cell<u32>,
    pub buffers: LentBuffers,
    /// The services of those that are not open.
    pub services: [RefCell<ServiceSlot>; SHARDS as usize + 1],
    next_round: Cell<u64>,
}

struct Original {
    _datatype: Rc<Datatype>,
    /// Each copy has a clone.
    in_use: Arc<()>,
}

impl Default for Shards {
    fn default() -> Self {
        Self {
            open: Cell::new(1),
            refused: Cell::new(0),
            known: RefCell::default(),
            copied: RefCell::default(),
            freed: RefCell::default(),
            calling: Cell::new(0),
            buffers: LentBuffers::default(),
            services: Default::default(),
            next_round: Cell::new(0),
        }
    }
}

pub(crate) fn shards_in(set: u32) -> impl Iterator<Item = &'static Shard> {
    (1..=SHARDS)
        .take_while(move |number| set >> number != 0)
        .filter(move |number| set >> number & 1 == 1)
        .filter_map(Shard::get)
}

impl Process {
    /// The shard with a number, which is opened if need be. `None` if it cannot be.
    pub fn open_shard(&self, number: u8) -> Option<&'static Shard> {
        let bit = 1 << number;
        if (self.shards.open.get() | self.shards.refused.get()) & bit != 0 {
            return Shard::get(number);
        }
        tutti_sys::stack::with_room(|| self.open_new_shard(number))
    }

    /// Its frame holds several copies of an engine, which are too much for a user-level thread.
    #[inline(never)]
    fn open_new_shard(&self, number: u8) -> Option<&'static Shard> {
        let (mut main, bit) = (self.engine(), 1 << number);
        // A peer invites only once, so a shard that is refused between sessions must stay so.
        let Some(router) = (self.open_sessions() > 0).then(|| main.transport().open_shard(number)).flatten()
        else {
            self.shards.refused.update(|refused| refused | bit);
            return None;
        };
        let address = router.shard_address();
        let mut engine = Engine::new(router, self.settings.buffer_limit);
        main.open_shard(number, &mut engine, address);
        self.shards.open.update(|open| open | bit);
        Some(Shard::publish(self.itself(), number, engine, self.shards.services[usize::from(number)].take()))
    }

    pub(crate) fn itself(&self) -> &'static Self {
        self.itself.get().expect("it has joined its job")
    }

    #[inline(always)]
    pub(crate) fn has_shards(&self) -> bool {
        self.shards.open.get() != 1
    }

    pub(crate) fn shards(&self) -> impl Iterator<Item = &'static Shard> + use<> {
        shards_in(self.shards.open.get())
    }

    /// Lends the main engine, or a shard's.
    pub(crate) fn with_engine_of<R>(
        &self,
        shard: Option<&Shard>,
        work: impl FnOnce(&mut Engine<Router>) -> R,
    ) -> R {
        match shard {
            Some(shard) => shard.with_locked(|state| work(&mut state.engine)),
            None => work(&mut self.engine()),
        }
    }

    /// What each engine gives, the main one first.
    pub fn engines<R>(&self, mut ask: impl FnMut(&mut Engine<Router>) -> R) -> impl Iterator<Item = R> {
        [None]
            .into_iter()
            .chain(self.shards().map(Some))
            .map(move |shard| self.with_engine_of(shard, &mut ask))
    }

    /// Does something to each engine.
    pub fn for_each_engine(&self, work: impl FnMut(&mut Engine<Router>)) {
        self.engines(work).for_each(drop);
    }

    /// Whether something holds for any engine.
    pub(crate) fn any_engine(&self, test: impl FnMut(&mut Engine<Router>) -> bool) -> bool {
        self.engines(test).any(|holds| holds)
    }

    /// Notes that a shard keeps a copy of what it needs of a communicator or datatype.
    pub(crate) fn note_known(&self, handle: u32, shard: &Shard) {
        *self.shards.known.borrow_mut().entry(handle).or_default() |= 1 << shard.number;
    }

    /// A copy of a committed datatype that has a handle.
    pub(crate) fn copy_for_shard(&self, datatype: &Rc<Datatype>) -> Rc<Datatype> {
        let (mut copied, new) = (self.shards.copied.borrow_mut(), || Original {
            _datatype: datatype.clone(),
            in_use: Arc::default(),
        });
        datatype.for_shard(copied.entry(datatype.metadata().handle.get()).or_insert_with(new).in_use.clone())
    }

    /// Gives a shard a user's operation, which it is to know by a handle.
    pub fn introduce_op(&self, shard: &Shard, handle: u32, op: &Op) {
        self.note_known(handle, shard);
        shard.with_locked(|state| state.user_ops.insert(handle, Rc::new(op.clone())));
    }

    /// Has the shards forget a handle that is about to be freed. Gives the requests and messages that must be
    /// [handed over](Shard::hand_over) first.
    pub fn forget_in_shards(&self, handle: u32) -> Vec<Key> {
        let Some(set) = self.has_shards().then(|| self.shards.known.borrow_mut().remove(&handle)).flatten()
        else {
            return Vec::new();
        };
        if self.shards.buffers.borrow().contains_key(&handle) {
            self.recall_buffers();
        }
        let keys = shards_in(set).flat_map(|shard| shard.forget(handle)).collect();
        let mut freed = self.shards.freed.borrow_mut();
        freed.extend(self.shards.copied.borrow_mut().remove(&handle));
        freed.retain(|original| Arc::strong_count(&original.in_use) > 1);
        keys
    }

    /// `MPI_Cancel` of one of the main engine's receives.
    pub(crate) fn cancel_receive(&self, receive: OpId) {
        let mut main = self.engine();
        match Shard::get(main.shard_of(receive)) {
            Some(shard) => shard.with_locked(|state| main.cancel_moved(&mut state.engine, receive)),
            None => main.cancel_receive(receive),
        }
    }

    /// Tells the shards what has happened in the main engine. Returns whether there was anything.
    pub(crate) fn pass_notices(&self) -> bool {
        let mut has_any = false;
        while let Some(notice) = { self.engine().take_notice() } {
            has_any = true;
            let Some(shard) = self.open_shard(notice.shard) else { continue };
            shard
                .with_locked(|state| self.engine().notify(&mut state.engine, notice, Router::add_shard_peer));
        }
        has_any
    }

    /// Takes the next step towards running plans with some partners in a shard.
    pub fn switch_all(&self, shard: &Shard, partners: impl IntoIterator<Item = Peer>) {
        self.engine().progress();
        self.pass_notices();
        shard.with_locked(|state| self.engine().switch_all(&mut state.engine, partners));
    }

    /// The shards' part of making progress. It may release the lock.
    #[inline(never)]
    pub(crate) fn serve_shards(&self) -> bool {
        let mut moved = self.pass_notices();
        if self.has_shards() && !lock::is_shared() {
            // A peer has opened one. Only calls on a shared lock try the shards first.
            lock::disown();
        }
        let awaited = self.engine().awaited_shards();
        shards_in(awaited).for_each(|shard| moved |= shard.with_locked(|state| self.advance(state)));
        let now = now();
        if now >= self.shards.next_round.get() {
            for shard in self.shards() {
                moved |= shard.if_unattended(now, |state| self.advance(state)) == Some(true);
            }
            self.shards.next_round.set(if moved { now } else { now + ROUND_INTERVAL });
        }
        for shard in shards_in(self.shards.calling.take()) {
            lock::unlocked(|| shard.work_unlocked());
            moved = true;
        }
        moved
    }

    /// Makes progress on behalf of a thread that waits or tests in a shard.
    pub(crate) fn progress_for(&self, shard: &Shard) {
        shard.with_locked(|state| self.follow_up(state));
        self.engine().notice_ends_sometimes();
        self.progress();
    }

    /// Makes progress in every shard. Returns whether any has had work since the last call.
    pub(crate) fn sweep_shards(&self) -> bool {
        let sweep = |state: &mut ShardState| {
            self.advance(state) | state.engine.notice_ends() | std::mem::take(&mut state.has_moved)
        };
        self.shards().fold(self.pass_notices(), |moved, shard| shard.with_locked(sweep) | moved)
    }

    /// Prepares the shards for a sleep, and tells how long that may last at most.
    pub(crate) fn longest_sleep_of_shards(&self) -> Duration {
        let limits = self.shards().map(|it| it.with_locked(|state| state.engine.transport().before_sleep()));
        limits.min().unwrap_or(Duration::MAX)
    }

    pub(crate) fn advance_if_unattended(&self, shard: &Shard) -> bool {
        shard.if_unattended(now(), |state| self.advance(state)) == Some(true)
    }

    fn advance(&self, state: &mut ShardState) -> bool {
        state.progress() | self.follow_up(state)
    }

    /// What the threads that make progress in a shard leave undone.
    fn follow_up(&self, state: &mut ShardState) -> bool {
        state.engine.notice_ends_sometimes();
        self.shards.calling.update(|set| set | u32::from(state.engine.has_user_op_calls()) << state.number);
        let moved = self.engine().finish_moved(&mut state.engine);
        let moved = moved | self.engine().poll_with(&mut state.engine);
        moved | (state.service.is_some() && state.serve(Some(self.itself())))
    }
}
