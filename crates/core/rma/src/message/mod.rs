//! Reaching a target by messages, which any transport can carry.
//!
//! An `origin` sends each operation as a `command`. The target's `dispatcher` receives the commands, and the `target`
//! executes those of each origin in order. A short operand travels in its command; a long one follows as a *payload*,
//! a message straight from the origin's buffer into the window. Only a command that fetches gets a reply, which also
//! acknowledges all commands before it; so a flush sends a command that fetches nothing. A fence on one host
//! counts commands instead.

mod command;
#[expect(unsafe_code)]
mod dispatcher;
#[expect(unsafe_code)]
mod origin;
#[expect(unsafe_code)]
mod target;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use command::Failure;
pub use dispatcher::new_window_id;
use origin::TargetState;
pub use origin::{Completion, ErrorSlot};
use rustc_hash::FxHashMap;
use tutti_datatype::{Operation, TypeMap};
use tutti_error::Result;
use tutti_objects::Comm;

use crate::{Window, hints};

/// A window's state for messages. Replies travel on the window's own communicator.
pub(crate) struct Messaging {
    /// Carries whatever is too long for a command.
    payloads: Comm,
    /// The targets that have been sent anything.
    targets: RefCell<FxHashMap<u32, TargetState>>,
    /// For each origin, the first failure of a command without a reply that it has not been told of.
    refused: RefCell<FxHashMap<u32, Failure>>,
    /// The last derived type that came, with its description. Programs repeat one.
    last_type: RefCell<Option<(Box<[u8]>, TypeMap)>>,
    needs_thread: Cell<bool>,
    /// Whether all ranks are on one host, and map each other's control words.
    pub shares_words: bool,
    /// The counted commands that this rank has sent, less those that it has executed.
    balance: Cell<i64>,
}

impl Messaging {
    pub fn new(payloads: Comm, shares_words: bool) -> Self {
        let (targets, refused, last_type, needs_thread, balance) = Default::default();
        Self { payloads, targets, refused, last_type, needs_thread, shares_words, balance }
    }

    /// The targets that may have something outstanding.
    pub fn busy_targets(&self) -> Vec<u32> {
        self.targets.borrow().iter().filter(|(_, state)| !state.is_idle()).map(|(&rank, _)| rank).collect()
    }

    fn set_needs_thread(&self, needs: bool) -> Result {
        if self.needs_thread.get() != needs {
            self.payloads.process.count_window_for_progress(needs)?;
            self.needs_thread.set(needs);
        }
        Ok(())
    }
}

impl Window {
    pub(crate) fn messaging(&self) -> &Messaging {
        self.messaging.as_ref().expect("the window is reached by messages")
    }

    fn id(&self) -> u32 {
        self.targets[self.comm.rank as usize].id
    }

    /// Starts to receive commands.
    pub(crate) fn start_messaging(self: &Rc<Self>) -> Result {
        self.messaging.as_ref().inspect(|_| dispatcher::add(self));
        self.update_progress_thread()
    }

    /// Only locks let an origin depend on a target that is not in an MPI call of its own. A simulated target
    /// needs no thread, as its engine catches up on the time for which it has computed.
    pub(crate) fn update_progress_thread(&self) -> Result {
        let locks = self.hints.borrow().hint(hints::NO_LOCKS) != Some(true);
        self.messaging
            .as_ref()
            .map_or(Ok(()), |it| it.set_needs_thread(locks && !self.comm.process.is_simulated))
    }

    /// Whether a rank may have commands of this process yet to execute, other than counted ones.
    pub(crate) fn has_commands_for(&self, rank: u32) -> bool {
        self.messaging
            .as_ref()
            .is_some_and(|it| it.targets.borrow().get(&rank).is_some_and(|it| !it.is_idle()))
    }

    /// A barrier that also waits until all ranks have executed their counted commands. No rank sends any meanwhile, so
    /// that is when the balances add up to zero. A command is in its ring before its origin comes, so a second
    /// round is mostly the last.
    pub(crate) fn finish_counted_commands(&self) -> Result {
        loop {
            let mut sum = [self.messaging().balance.get()];
            self.comm.allreduce(&mut sum, Operation::Sum)?;
            if sum == [0] {
                return Ok(());
            }
            self.comm.process.progress();
        }
    }

    /// Waits until every command of this process, signals included, has been executed.
    pub(crate) fn drain_messages(&self) -> Result {
        let Some(messaging) = &self.messaging else { return Ok(()) };
        messaging.targets.borrow_mut().values_mut().for_each(|state| state.unconfirmed = true);
        self.complete_messages(&messaging.busy_targets(), Completion::Remote)
    }

    pub(crate) fn stop_messaging(&self) {
        if let Some(messaging) = &self.messaging {
            _ = messaging.set_needs_thread(false);
            dispatcher::remove(self);
        }
    }
}
