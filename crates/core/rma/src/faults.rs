//! A window in a fault-tolerant job.
//!
//! | Call | Fails once |
//! |---|---|
//! | A fence, the other calls of active targets, and a flush or unlock of all | any rank has died |
//! | A lock, flush or unlock of one target | that target has died |
//! | All of these | the communicator that the window was made from has been revoked, or a rank has freed it after a death |
//!
//! A free that fails waits for nobody. So no rank may write to another's private memory by itself, and a window over such
//! memory uses only messages.

use std::sync::atomic::Ordering::SeqCst;

use tutti_error::{Class, Error, Result, ensure, error};
use tutti_objects::{Comm, NeedKind};

use crate::epoch::{SHARED_LOCK_DEFERRAL, TargetEpoch};
use crate::memory::Memory;
use crate::signal::Signal;
use crate::{Epochs, LockType, Synchronizer, Window};

/// A rank that gives up after a death revokes an object's own communicator, so that no other waits for it. This names the death.
pub fn blame_death(comm: &Comm, error: Error) -> Error {
    match error.class() {
        Class::Revoked if comm.failed().size() > 0 => error!(ProcFailed, "a member of the group has died"),
        _ => error,
    }
}

/// Passes on the result of a step that all ranks of an object's own communicator take. If a fault has cut it short here, the
/// others stop waiting too.
pub fn break_off_at_fault<T>(comm: &Comm, result: Result<T>) -> Result<T> {
    result.map_err(|error| {
        if error.class().is_fault() {
            comm.revoke();
        }
        blame_death(comm, error)
    })
}

impl Window {
    pub(crate) fn has_died(&self, rank: u32) -> bool {
        self.comm.process.engine().has_died(self.targets.peer(rank))
    }

    /// Fails if any rank has died, or the window has been revoked.
    pub(crate) fn require_all(&self) -> Result {
        self.comm.process.engine().notice_deaths();
        self.comm.require_healthy()
    }

    /// Fails if this rank has died, or the window has been revoked.
    pub(crate) fn require_target(&self, rank: u32) -> Result {
        self.comm.process.engine().notice_deaths();
        ensure!(!self.has_died(rank), ProcFailed, "rank {rank} of the window has died");
        ensure!(!self.comm.is_revoked(), Revoked, "the window has been revoked");
        Ok(())
    }

    /// Takes a target's lock from the ranks that have died, unless they are still only `known` many. Its words are mapped.
    pub(crate) fn evict_dead(&self, target: u32, known: &mut usize) {
        if self.comm.process.engine().dead_peers().is_empty() {
            return;
        }
        // The engine forgets dead peers that nothing uses, so only the count of the window's own never falls.
        let dead = || (0..self.comm.size()).filter(|&rank| self.has_died(rank));
        let count = dead().count();
        if std::mem::replace(known, count) != count {
            dead().for_each(|rank| self.deliver(rank, target, Signal::Died));
        }
    }

    /// Waits for a lock that has been asked for. Where its words are mapped, they tell: whoever passes it on may die before
    /// it has said so.
    pub(crate) fn await_lock(&self, lock_type: LockType, rank: u32) -> Result {
        let (me, own, mut known) = (self.comm.rank, self.targets.control(), 0);
        let mut is_over = || match self.targets[rank as usize].control {
            _ if self.require_target(rank).is_err() => true,
            Some(control) => (self.evict_dead(rank, &mut known), control.is_held_by(me)).1,
            None => own.has_grant(rank),
        };
        if lock_type == LockType::Shared && !is_over() {
            self.wait_at_most(SHARED_LOCK_DEFERRAL, &mut is_over);
            if !is_over() {
                self.deliver(me, rank, Signal::Overtake);
            }
        }
        self.wait_for(NeedKind::Lock, move || vec![rank], is_over);
        own.take_grant(rank);
        // Another rank may hold the lock, and an unlock would pass it to a third that has not yet heard of the fault.
        self.require_target(rank)
            .inspect_err(|_| self.targets[rank as usize].access.set(TargetEpoch::Unchecked))
    }

    /// Others may still use memory that all ranks map, so the last survivor gives it back.
    pub(crate) fn leave_memory(&self, memory: Memory) {
        let Memory::Shared(region) = &memory else { return memory.release(false) };
        region.unreserve();
        self.targets.control().words().is_freed.store(true, SeqCst);
        let has_left = |rank: u32| {
            self.targets[rank as usize].control.is_some_and(|it| it.words().is_freed.load(SeqCst))
                || self.has_died(rank)
        };
        if (0..self.comm.size()).all(has_left) {
            region.discard();
        }
    }
}
