//! Shards: engines beside the main one, through which threads communicate without the library's lock.
//!
//! A shard has its own lock, channels and requests, and its own copies of what it needs of communicators and datatypes.
//! The library's lock may be held while one shard's is taken, but never the reverse. `process::shards` has what needs both.

mod buffered;
mod collective;
mod route;
mod rule;
mod service;
mod spin_lock;
mod state;
mod sync;
mod tables;
mod task;
mod wait;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub(crate) use buffered::{Budget, Unfinished};
pub use collective::CommCopy;
pub(crate) use route::Route;
pub use route::{ReceiveFrom, SendTo};
pub use rule::ShardRule;
pub use service::{Engines, ServiceAccess, ServiceSlot, ServiceTransfer, ShardService};
pub use spin_lock::SpinLock;
pub(crate) use state::Start;
pub use state::{RequestState, ShardState};
pub(crate) use sync::take_own_name;
pub(crate) use sync::{back_off, pause};
pub use tables::{BYTES_PER_HANDLE, Key};
pub(crate) use task::ShardTask;
pub use task::{Handed, Transfer};
use tutti_engine::{DetachedCopy, Engine, UserOpCall};
use tutti_router::Router;
use tutti_transport::SHARDS;

use crate::process::{SharedProcess, watches_sends};
use crate::{Process, lock};

static OPEN: [OnceLock<Box<Shard>>; SHARDS as usize] = [const { OnceLock::new() }; SHARDS as usize];

/// One shard. It lasts until the process ends.
pub struct Shard {
    /// From 1 to [`SHARDS`].
    pub number: u8,
    process: SharedProcess,
    /// Until this time, in nanoseconds, other threads leave its progress to those that use it.
    attended_until: AtomicU64,
    /// Whether it may have sends that need the progress thread. This changes under its lock.
    has_sends: AtomicBool,
    state: OwnLines<SpinLock<ShardState>>,
}

/// What a shard's engine needs done while its lock is released.
enum UnlockedWork {
    Copy(DetachedCopy),
    UserOp(UserOpCall),
}

impl UnlockedWork {
    /// Copies come first, since frames may be held up behind theirs.
    fn take(state: &mut ShardState) -> Option<Self> {
        let copy = state.engine.take_detached_copy().map(Self::Copy);
        copy.or_else(|| state.engine.take_user_op_call().map(Self::UserOp))
    }

    fn perform(&mut self) {
        match self {
            Self::Copy(copy) => copy.perform(),
            Self::UserOp(call) => call.perform(),
        }
    }

    fn finish(self, state: &mut ShardState) {
        match self {
            Self::Copy(copy) => state.engine.finish_detached_copy(copy),
            Self::UserOp(call) => state.engine.finish_user_op_call(call),
        }
        state.has_moved = true;
    }
}

/// Keeps what is often written from what other threads read.
#[repr(align(128))]
struct OwnLines<T>(T);

impl Shard {
    /// The shard with a number, if it is open.
    #[inline]
    pub fn get(number: u8) -> Option<&'static Self> {
        Some(OPEN.get(usize::from(number).wrapping_sub(1))?.get()?)
    }

    /// Makes an engine a shard that any thread can get.
    pub(crate) fn publish(
        process: &'static Process,
        number: u8,
        engine: Engine<Router>,
        service: ServiceSlot,
    ) -> &'static Self {
        service.iter().for_each(|_| service::note_change(number));
        OPEN[usize::from(number) - 1].get_or_init(|| {
            Box::new(Self {
                number,
                process: SharedProcess::new(process),
                attended_until: AtomicU64::new(0),
                has_sends: AtomicBool::new(false),
                state: OwnLines(SpinLock::new(ShardState::new(number, engine, service))),
            })
        })
    }

    /// Lends its state to a thread that does not hold the library's lock.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut ShardState) -> R) -> R {
        let (result, needs_thread, has_work) = self.state.0.with(
            #[inline(always)]
            |state| {
                let is_crowded = state.is_crowded();
                state.engine.detach_copies(is_crowded);
                let result = work(state);
                state.engine.detach_copies(false);
                let has_work = state.engine.has_detached_copies() | state.engine.has_user_op_calls();
                (result, self.begins_to_need_thread(state), has_work)
            },
        );
        if has_work {
            self.work_unlocked();
        }
        if needs_thread {
            self.call_thread();
        }
        result
    }

    /// The same for work that makes no progress, matches no message, and leaves no send open.
    #[inline(always)]
    pub fn briefly<R>(&self, work: impl FnOnce(&mut ShardState) -> R) -> R {
        self.state.0.with(work)
    }

    #[cold]
    fn call_thread(&self) {
        lock::locked(|| self.process.get().watch_sends());
    }

    /// Makes copies and calls users' operations, until no more wait. Other threads take some of them meanwhile. The caller holds no lock.
    #[inline(never)]
    pub(crate) fn work_unlocked(&self) {
        let mut next = self.state.0.with(UnlockedWork::take);
        while let Some(mut work) = next {
            work.perform();
            next = self.state.0.with(|state| (work.finish(state), UnlockedWork::take(state)).1);
        }
    }

    /// Lends its state to the holder of the library's lock.
    pub(crate) fn with_locked<R>(&self, work: impl FnOnce(&mut ShardState) -> R) -> R {
        let (result, needs_thread) =
            self.state.0.with(|state| (work(state), self.begins_to_need_thread(state)));
        if needs_thread {
            self.process.get().watch_sends();
        }
        result
    }

    /// As [`Self::with_locked`], unless other threads see to its progress.
    pub(crate) fn if_unattended<R>(&self, now: u64, work: impl FnOnce(&mut ShardState) -> R) -> Option<R> {
        (now >= self.attended_until.load(Relaxed)).then(|| self.state.0.try_with(work))?
    }

    #[inline(always)]
    fn begins_to_need_thread(&self, state: &mut ShardState) -> bool {
        let is_watched = || self.has_sends.load(Relaxed) && watches_sends();
        let begins = std::mem::take(&mut state.needs_thread) && !is_watched();
        if begins {
            self.has_sends.store(true, Relaxed);
        }
        begins
    }

    /// Whether the progress thread may still have to move its sends.
    pub(crate) fn has_open_sends(&self) -> bool {
        let look = |state: &mut ShardState| {
            let has_sends = state.engine.has_open_sends() || state.engine.transport().has_overflow();
            self.has_sends.store(has_sends, Relaxed);
            has_sends
        };
        self.has_sends.load(Relaxed) && self.if_unattended(now(), look).unwrap_or(true)
    }
}

/// The time in nanoseconds.
#[inline]
pub(crate) fn now() -> u64 {
    let time = tutti_sys::monotonic_time();
    time.as_secs() * 1_000_000_000 + u64::from(time.subsec_nanos())
}
