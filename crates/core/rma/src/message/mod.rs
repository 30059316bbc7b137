//! Reaching a target by messages, which any transport can carry.
//!
//! An `origin` sends each operation as a `command`. The target's `dispatcher` receives the commands, and the `target`
//! executes those of each origin in order. A short operand travels in its command; a long one follows as a *payload*,
//! a message straight from the origin's buffer into the window. Only a command that fetches gets a reply, which also
//! acknowledges all commands before it; so a flush sends a command that fetches nothing. A fence on one host
//! counts commands instead.
//!
//! All that changes is kept by the dispatcher of the window's shard, so threads on windows in different shards share no lock.

mod command;
#[expect(unsafe_code)]
mod dispatcher;
#[expect(unsafe_code)]
mod origin;
#[expect(unsafe_code)]
mod registry;
#[expect(unsafe_code)]
mod target;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use command::Failure;
use dispatcher::Dispatcher;
use origin::TargetState;
pub use origin::{Completion, ErrorSlot};
pub use registry::new_window_id;
use rustc_hash::FxHashMap;
use tutti_datatype::TypeMap;
use tutti_engine::Context;
use tutti_error::Result;
use tutti_objects::{Comm, Engines, ServiceAccess};

use crate::{Synchronizer, Targets, Window, hints};

/// What any thread may ask about a window's messages.
pub(crate) struct Messaging {
    /// The number of the shard whose contexts they have, or 0.
    shard: u8,
    /// That of the window's own communicator.
    replies: Context,
    /// That of whatever is too long for a command.
    payloads: Context,
    /// Whether all ranks are on one host, and map each other's control words.
    pub shares_words: bool,
    is_fault_tolerant: bool,
    /// Counts the short accesses that the kernel could copy, since the last call that completed any. Threads may miss some.
    pub short_copies: AtomicU32,
}

impl Messaging {
    pub fn new(comm: &Comm, payloads: &Comm, shard: Option<u8>, shares_words: bool) -> Self {
        let (shard, is_fault_tolerant) = (shard.unwrap_or(0), comm.process.is_fault_tolerant());
        let [replies, payloads] = [comm, payloads].map(|it| it.context().in_shard(shard));
        Self { shard, replies, payloads, shares_words, is_fault_tolerant, short_copies: AtomicU32::new(0) }
    }

    pub fn forget_short_copies(&self) {
        self.short_copies.store(0, Relaxed);
    }
}

/// What a window holds for its messages under the library's lock.
pub(crate) struct MessagingResources {
    /// The communicator whose context the payloads have.
    pub payloads: Comm,
    pub needs_thread: Cell<bool>,
}

/// The state of a window's messages.
#[derive(Default)]
struct WindowState {
    /// The targets that have been sent anything.
    outstanding: FxHashMap<u32, TargetState>,
    /// For each origin, the first failure of a command without a reply that it has not been told of.
    refused: FxHashMap<u32, Failure>,
    /// The last derived type that came, with its description. Programs repeat one.
    last_type: Option<(Box<[u8]>, TypeMap)>,
    /// The counted commands that this rank has sent, less those that it has executed.
    balance: i64,
    /// The ranks that have got this rank's lock by another's command, and have yet to be told.
    granted: Vec<u32>,
}

/// A window while its state is lent, with the engines for its messages. It never waits.
pub(crate) struct Messenger<'a, 'engines> {
    pub targets: &'a Targets,
    state: &'a mut WindowState,
    pub engines: &'a mut Engines<'engines>,
}

/// A window that is reached by messages, and how this thread gets at its state.
#[derive(Clone, Copy)]
pub struct ByMessages<'a> {
    pub(crate) targets: &'a Targets,
    pub(crate) access: ServiceAccess,
}

impl Targets {
    /// Whether any rank is reached by messages.
    #[inline(always)]
    pub fn has_messages(&self) -> bool {
        self.messaging.is_some()
    }

    /// Gives `None` unless that is so.
    #[inline(always)]
    pub fn by_messages(&self, access: impl FnOnce(u8) -> ServiceAccess) -> Option<ByMessages<'_>> {
        Some(ByMessages { targets: self, access: access(self.messaging.as_ref()?.shard) })
    }

    pub(crate) fn messaging(&self) -> &Messaging {
        self.messaging.as_ref().expect("the window is reached by messages")
    }

    fn id(&self) -> u32 {
        self[self.me as usize].id
    }
}

impl ByMessages<'_> {
    /// Lends its state. Messages can then be started to the rank `to`.
    #[inline]
    pub(crate) fn with<R>(self, to: Option<u32>, work: impl FnOnce(&mut Messenger) -> R) -> R {
        self.access.lend(to.map(|rank| self.targets.peer(rank)), |service, engines| {
            let messenger = Dispatcher::of(service).and_then(|it| it.messenger(self.targets.id(), engines));
            work(&mut messenger.expect("the window has not been freed"))
        })
    }

    /// The targets that may have something outstanding.
    pub(crate) fn busy_targets(self) -> Vec<u32> {
        self.with(None, |it| {
            it.state.outstanding.iter().filter(|(_, state)| !state.is_idle()).map(|(&rank, _)| rank).collect()
        })
    }

    /// A barrier that also waits until all ranks have executed their counted commands. No rank sends any meanwhile, so
    /// that is when the balances add up to zero. A command is in its ring before its origin comes, so a second
    /// round is mostly the last.
    pub(crate) fn finish_counted_commands(self, sum: &dyn Fn(i64) -> Result<i64>) -> Result {
        while sum(self.with(None, |it| it.state.balance))? != 0 {
            self.access.progress();
        }
        Ok(())
    }

    pub(crate) fn has_commands_for(self, rank: u32) -> bool {
        self.with(None, |it| it.has_commands_for(rank))
    }
}

impl Messenger<'_, '_> {
    /// Whether a rank may have commands of this process yet to execute, other than counted ones.
    pub fn has_commands_for(&self, rank: u32) -> bool {
        self.state.outstanding.get(&rank).is_some_and(|it| !it.is_idle())
    }
}

impl Window {
    /// Starts to receive commands.
    pub(crate) fn start_messaging(self: &Rc<Self>) -> Result {
        self.by_messages().inspect(|_| registry::add(self));
        self.update_progress_thread()
    }

    /// Only locks let an origin depend on a target that is not in an MPI call of its own. A simulated target
    /// needs no thread, as its engine catches up on the time for which it has computed.
    pub(crate) fn update_progress_thread(&self) -> Result {
        let locks = self.hints.borrow().hint(hints::NO_LOCKS) != Some(true);
        self.set_needs_thread(locks && !self.comm.process.is_simulated)
    }

    fn set_needs_thread(&self, needs: bool) -> Result {
        if let Some(resources) = self.messaging.as_ref().filter(|it| it.needs_thread.get() != needs) {
            resources.payloads.process.count_window_for_progress(needs)?;
            resources.needs_thread.set(needs);
        }
        Ok(())
    }

    /// Waits until every command of this process, signals included, has been executed.
    pub(crate) fn drain_messages(&self) -> Result {
        let Some(window) = self.by_messages() else { return Ok(()) };
        window.with(None, |it| it.state.outstanding.values_mut().for_each(|state| state.unconfirmed = true));
        window.complete_messages(&window.busy_targets(), Completion::Remote)
    }

    pub(crate) fn stop_messaging(&self) {
        _ = self.set_needs_thread(false);
        self.by_messages().inspect(|&window| registry::remove(self.comm.process, window));
    }
}
